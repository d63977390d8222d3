package conf

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
)

// Source is a configuration as it was given, before any of it is judged.
type Source struct {
	// Path is the absolute path of the config file, or empty without one.
	Path string
	// File holds the lines of that file, then those of standard input.
	File []Line
	// Flags holds the directives of the command line.
	Flags []Line
}

// Blame reports err at the last line that gives a directive.
func (s *Source) Blame(name string, err error) error {
	for _, line := range slices.Backward(slices.Concat(s.File, s.Flags)) {
		if line.Name == name {
			return line.Fail(err)
		}
	}
	return fmt.Errorf("%s: %w", name, err)
}

// Read takes the arguments of redis-server, less the program's name:
//
//	[FILE] [--directive value ...] [-]
//
// A "-" in the first or last place reads further lines from stdin. A bare
// "--sentinel" only chooses the program, and is passed over.
func Read(args []string, stdin io.Reader) (*Source, error) {
	src, p := new(Source), new(parser)
	if len(args) > 0 && !strings.HasPrefix(args[0], "-") {
		err := p.file(args[0])
		if err == nil {
			src.Path, err = filepath.Abs(args[0])
		}
		if err != nil {
			return nil, err
		}
		args = args[1:]
	}
	args, piped := cutDash(args)
	if piped {
		if stdin == nil {
			return nil, errors.New("there is no standard input to read the configuration from")
		}
		if err := p.read("standard input", stdin); err != nil {
			return nil, err
		}
	}
	src.File, p.lines = p.lines, nil
	for len(args) > 0 {
		l, rest, err := cutFlag(args)
		if err == nil && (l.Name != "sentinel" || len(l.Args) > 0) {
			err = p.add(l)
		}
		if err != nil {
			return nil, err
		}
		args = rest
	}
	src.Flags = p.lines
	return src, nil
}

func cutDash(args []string) (rest []string, found bool) {
	switch {
	case len(args) > 0 && args[0] == "-":
		return args[1:], true
	case len(args) > 0 && args[len(args)-1] == "-":
		return args[:len(args)-1], true
	}
	return args, false
}

// cutFlag takes one directive off the command line. As in Redis, the word after
// a flag is its value even if it starts with "--", for a password may; the two
// flags that may stand alone are the exception.
func cutFlag(args []string) (l Line, rest []string, err error) {
	l.Pos = Pos{File: "command line"}
	flag, ok := strings.CutPrefix(args[0], "--")
	if !ok {
		return l, nil, l.Pos.Errorf("want [FILE] [--directive value ...], with the file first")
	}
	var words []string
	if name, value, ok := strings.Cut(flag, "="); ok && !strings.ContainsAny(name, " \t") {
		words = []string{name, value}
	} else if words, err = split(flag); err != nil {
		return l, nil, &Error{Pos: l.Pos, Err: err}
	}
	if len(words) == 0 {
		return l, nil, l.Pos.Errorf(`"--" names no directive`)
	}
	l.Name, l.Args = strings.ToLower(words[0]), words[1:]
	standsAlone := l.Name == "save" || l.Name == "sentinel"
	for rest = args[1:]; len(rest) > 0; rest = rest[1:] {
		if strings.HasPrefix(rest[0], "--") && (len(l.Args) > 0 || standsAlone) {
			break
		}
		l.Args = append(l.Args, rest[0])
	}
	if l.Name == "save" && len(l.Args) == 0 {
		l.Args = []string{""}
	}
	return l, rest, nil
}
