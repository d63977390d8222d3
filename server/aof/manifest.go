package aof

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/picket-ha/picket/internal/resp"
)

// maxSeq leaves a sequence number room to grow.
const maxSeq = 1 << 62

// Entry is a file that a manifest lists.
type Entry struct {
	Name string
	Seq  int64
}

// Manifest says which files make up the data. Each of its lines is
//
//	file NAME seq NUMBER type (b|i|h)
//
// for the base, an incremental file, or one that only waits to be removed.
// Other pairs of words, and lines that begin with '#', are passed over.
type Manifest struct {
	Base       Entry // zero if there is none
	Increments []Entry
}

// Entries returns the files in the order in which they are loaded.
func (m Manifest) Entries() []Entry {
	if m.Base == (Entry{}) {
		return m.Increments
	}
	return slices.Concat([]Entry{m.Base}, m.Increments)
}

func (m Manifest) lists(name string) bool {
	return slices.ContainsFunc(m.Entries(), func(e Entry) bool { return e.Name == name })
}

// Encode returns the text of the manifest.
func (m Manifest) Encode() (text []byte) {
	for _, e := range m.Entries() {
		kind := 'i'
		if e == m.Base {
			kind = 'b'
		}
		text = fmt.Appendf(text, "file %s seq %d type %c\n", resp.Quote(e.Name), e.Seq, kind)
	}
	return text
}

// ParseManifest reads the text of a manifest. It takes what an editor may have
// added: a byte order mark, carriage returns and empty lines.
func ParseManifest(text []byte) (Manifest, error) {
	var m Manifest
	number, seen := 0, map[string]bool{}
	for line := range bytes.Lines(bytes.TrimPrefix(text, []byte("\ufeff"))) {
		number++
		if line = bytes.TrimSpace(line); len(line) == 0 || line[0] == '#' {
			continue
		}
		e, kind, err := parseEntry(line)
		if err == nil && kind != "h" {
			if err = m.add(e, kind); seen[e.Name] {
				err = fmt.Errorf("%q is listed twice", e.Name)
			}
			seen[e.Name] = true
		}
		if err != nil {
			return Manifest{}, fmt.Errorf("line %d: %w", number, err)
		}
	}
	if len(seen) == 0 {
		return Manifest{}, errors.New("the manifest lists no files")
	}
	return m, nil
}

func parseEntry(line []byte) (e Entry, kind string, err error) {
	if len(line) > maxLine {
		return e, "", fmt.Errorf("it is longer than %d bytes", maxLine)
	}
	words, err := resp.SplitArgs(nil, line)
	if err != nil {
		return e, "", err
	}
	for ; len(words) >= 2; words = words[2:] {
		switch value := words[1]; strings.ToLower(string(words[0])) {
		case "file":
			e.Name = string(value)
		case "seq":
			e.Seq, _ = resp.ParseInt(value)
		case "type":
			kind = string(value)
		}
	}
	if len(words) > 0 || e.Name == "" || e.Seq < 1 || e.Seq > maxSeq {
		return e, "", errors.New(`expected "file NAME seq NUMBER type LETTER"`)
	}
	return e, kind, CheckName(e.Name)
}

func (m *Manifest) add(e Entry, kind string) error {
	switch last := len(m.Increments) - 1; {
	case kind == "b" && m.Base != Entry{}:
		return errors.New("a second base")
	case kind == "b":
		m.Base = e
	case kind != "i":
		return fmt.Errorf("the type %.20q is not b, i or h", kind)
	case last >= 0 && e.Seq <= m.Increments[last].Seq:
		return errors.New("the incremental files are out of order")
	default:
		m.Increments = append(m.Increments, e)
	}
	return nil
}

// CheckName refuses a name that would lead out of its directory, or that no
// file can have.
func CheckName(name string) error {
	const maxName = 255
	if name == "" || name == "." || name == ".." || len(name) > maxName || strings.ContainsAny(name, "/\\\x00") {
		return fmt.Errorf("%.100q is not the plain name of a file", name)
	}
	return nil
}
