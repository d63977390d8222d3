package conf

import (
	"fmt"
	"strconv"
	"strings"
)

// Pos is where a directive was given: a line of a file or, with Line zero, a
// flag or an environment variable.
type Pos struct {
	File string
	Line int
}

// String returns "file:line".
func (p Pos) String() string {
	if p.Line == 0 {
		return p.File
	}
	return p.File + ":" + strconv.Itoa(p.Line)
}

// Errorf returns an [Error] at p.
func (p Pos) Errorf(format string, args ...any) error {
	return &Error{Pos: p, Err: fmt.Errorf(format, args...)}
}

// Error is a fault in the configuration. It reads "file:line: cause".
type Error struct {
	Pos Pos
	Err error
}

func (e *Error) Error() string { return e.Pos.String() + ": " + e.Err.Error() }

func (e *Error) Unwrap() error { return e.Err }

// Line is one directive as it was given.
type Line struct {
	Pos  Pos
	Name string // in lower case
	Args []string
}

// Fail returns err as a fault of this line, under the directive's name.
func (l Line) Fail(err error) error { return l.Pos.Errorf("%s: %w", l.Name, err) }

// shown returns as much of an unknown word as looks like a directive's name.
// The rest may be a secret, as in "requirepass=hunter2".
func shown(word string) string {
	const maxShown = 64
	rest := strings.TrimLeft(word, "abcdefghijklmnopqrstuvwxyz0123456789-_.")
	name := word[:min(len(word)-len(rest), maxShown)]
	if name != word {
		name += "..."
	}
	return name
}
