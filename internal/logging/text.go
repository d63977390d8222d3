package logging

import (
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/rs/zerolog"
	"golang.org/x/term"
)

// text turns zerolog's JSON into lines for people:
//
//	<time> <LVL> <message> error=<value> <name>=<value>...
//
// zerolog's console writer takes several times as long, which shows when many
// groups fail at once. Calls must not overlap.
type text struct {
	out     io.Writer
	colored bool

	entry   bytes.Buffer
	decoder jsontext.Decoder
	fields  []field
	line    []byte
}

type field struct {
	name, value string
	isString    bool
}

func newText(out io.Writer) *text {
	f, isFile := out.(*os.File)
	return &text{out: out, colored: isFile && term.IsTerminal(int(f.Fd())) && os.Getenv("NO_COLOR") == ""}
}

// Write takes one entry.
func (t *text) Write(entry []byte) (int, error) {
	if err := t.parse(entry); err != nil {
		return 0, err
	}
	const faint, cyan = 90, 36
	t.line = t.line[:0]
	t.add(faint, t.take(zerolog.TimestampFieldName))
	level, _ := zerolog.ParseLevel(t.take(zerolog.LevelFieldName)) // zerolog wrote it
	t.add(zerolog.LevelColors[level], " "+zerolog.FormattedLevels[level])
	if message := t.take(zerolog.MessageFieldName); message != "" {
		t.add(0, " "+quoteIf(message, isUnsafe))
	}
	slices.SortStableFunc(t.fields, func(a, b field) int { return cmp.Compare(a.rank(), b.rank()) })
	for _, f := range t.fields {
		if t.add(cyan, " "+f.name+"="); f.isString {
			t.add(0, quoteIf(f.value, splitsField))
		} else {
			t.add(0, quoteIf(f.value, isUnsafe))
		}
	}
	t.line = append(t.line, '\n')
	_, err := t.out.Write(t.line)
	return len(entry), err
}

func (t *text) parse(entry []byte) error {
	t.entry.Reset()
	t.entry.Write(entry)
	t.fields = t.fields[:0]
	d := &t.decoder
	d.Reset(&t.entry, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if _, err := d.ReadToken(); err != nil {
		return err
	}
	for d.PeekKind() != '}' {
		name, err := t.next()
		if err != nil {
			return err
		}
		f := field{name: name, isString: d.PeekKind() == '"'}
		if f.value, err = t.next(); err != nil {
			return err
		}
		t.fields = append(t.fields, f)
	}
	return nil
}

// next returns the text of a string, and any other value as it stands.
func (t *text) next() (string, error) {
	if t.decoder.PeekKind() != '"' {
		value, err := t.decoder.ReadValue()
		return string(value), err
	}
	token, err := t.decoder.ReadToken()
	return token.String(), err
}

// take removes the last field of this name, and returns its value.
func (t *text) take(name string) string {
	for i, f := range slices.Backward(t.fields) {
		if f.name == name {
			t.fields = slices.Delete(t.fields, i, i+1)
			return f.value
		}
	}
	return ""
}

func (t *text) add(color int, s string) {
	if t.colored && color != 0 {
		s = "\x1b[" + strconv.Itoa(color) + "m" + s + "\x1b[0m"
	}
	t.line = append(t.line, s...)
}

// rank puts the error first, and the rest in order of name.
func (f field) rank() string {
	if f.name == zerolog.ErrorFieldName {
		return ""
	}
	return f.name
}

func quoteIf(s string, needs func(rune) bool) string {
	if strings.ContainsFunc(s, needs) {
		return strconv.Quote(s)
	}
	return s
}

// isUnsafe reports whether a client's text could forge a line with r, or drive
// the terminal.
func isUnsafe(r rune) bool { return !unicode.IsGraphic(r) }

func splitsField(r rune) bool { return r <= ' ' || r > '~' || r == '\\' || r == '"' }
