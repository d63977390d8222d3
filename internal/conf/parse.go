package conf

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/picket-ha/picket/internal/resp"
)

// The limits on one configuration, with all that it includes.
const (
	maxIncludeDepth = 16
	maxFiles        = 10_000
	maxBytes        = 64 << 20
)

// parser gathers the lines of a configuration, with includes expanded in place.
type parser struct {
	lines []Line
	open  []string // the files being read, outermost first
	files int
	bytes int
	// dir is the latest "dir" line. Redis changes to that directory at once,
	// so it is where relative includes are looked for.
	dir string
}

func (p *parser) file(path string) error {
	abs, err := filepath.Abs(path)
	switch {
	case err != nil:
		return err
	case slices.Contains(p.open, abs):
		return fmt.Errorf("%s includes itself", path)
	case len(p.open) >= maxIncludeDepth:
		return fmt.Errorf("includes nest more than %d deep", maxIncludeDepth)
	case p.files >= maxFiles:
		return fmt.Errorf("more than %d files are included", maxFiles)
	}
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	p.files++
	p.open = append(p.open, abs)
	defer func() { p.open = p.open[:len(p.open)-1] }()
	return p.read(path, f)
}

func (p *parser) read(name string, r io.Reader) error {
	text, err := p.decode(name, r)
	if err != nil {
		return err
	}
	return p.text(name, text)
}

// decode honours a byte order mark. Without one, bytes stay as they are: a
// password need not be UTF-8.
func (p *parser) decode(name string, r io.Reader) (string, error) {
	decoded := transform.NewReader(r, unicode.BOMOverride(encoding.Nop.NewDecoder()))
	text, err := io.ReadAll(io.LimitReader(decoded, int64(maxBytes-p.bytes)+1))
	if p.bytes += len(text); p.bytes > maxBytes {
		return "", fmt.Errorf("%s: the configuration is larger than %d MB", name, maxBytes>>20)
	}
	return string(text), err
}

func (p *parser) text(name, text string) error {
	pos := Pos{File: name}
	for raw := range strings.Lines(text) {
		pos.Line++
		raw = strings.Trim(raw, " \t\r\n")
		// Read as one line, such a file would pass for a comment.
		if strings.Contains(raw, "\r") {
			return pos.Errorf("a line ends in a bare CR: save the file with LF or CRLF")
		}
		if raw == "" || raw[0] == '#' {
			continue
		}
		words, err := split(raw)
		if err != nil {
			return &Error{Pos: pos, Err: err}
		}
		if len(words) == 0 {
			continue
		}
		if err := p.add(Line{Pos: pos, Name: strings.ToLower(words[0]), Args: words[1:]}); err != nil {
			return err
		}
	}
	return nil
}

func (p *parser) add(l Line) error {
	if l.Name == "include" {
		err := p.include(l.Args)
		if _, placed := errors.AsType[*Error](err); err != nil && !placed {
			return l.Fail(err)
		}
		return err
	}
	if l.Name == "dir" && len(l.Args) == 1 {
		p.dir = l.Args[0]
	}
	p.lines = append(p.lines, l)
	return nil
}

// include reads a file, or all that match a pattern, in the order of their
// names. A pattern may match nothing.
func (p *parser) include(args []string) (err error) {
	if len(args) != 1 {
		return ErrArity
	}
	paths := []string{under(p.dir, args[0])}
	if strings.ContainsAny(args[0], "*?[") {
		if paths, err = filepath.Glob(paths[0]); err != nil {
			return err
		}
	}
	for _, path := range paths {
		// As in a shell, a wildcard passes over hidden files, such as an editor's.
		if strings.HasPrefix(filepath.Base(path), ".") && !strings.HasPrefix(filepath.Base(args[0]), ".") {
			continue
		}
		if err := p.file(path); err != nil {
			return err
		}
	}
	return nil
}

// under resolves a relative path against dir. An empty path stays empty.
func under(dir, path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// split cuts text into words by Redis's rules of quoting.
func split(text string) ([]string, error) {
	if strings.ContainsRune(text, 0) {
		return nil, errors.New("the line holds a NUL byte: save the file as UTF-8")
	}
	raw, err := resp.SplitArgs(nil, []byte(text))
	if err != nil {
		return nil, errors.New("unbalanced quotes")
	}
	words := make([]string, len(raw))
	for i, w := range raw {
		words[i] = string(w)
	}
	return words, nil
}
