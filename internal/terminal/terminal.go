// Package terminal prints for people: colour where it is wanted, aligned tables,
// and other people's text in a form that can drive neither a terminal nor a shell.
package terminal

import (
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"
	"unicode/utf16"

	"golang.org/x/term"
	"golang.org/x/text/width"
)

// Style is the parameter of an ANSI "select graphic rendition" sequence.
type Style string

// The styles.
const (
	Plain  Style = ""
	Bold   Style = "1"
	Faint  Style = "2"
	Red    Style = "1;31"
	Green  Style = "1;32"
	Yellow Style = "1;33"
	Cyan   Style = "36"
)

// Size returns the size of out, if it is a terminal that takes control sequences.
func Size(out io.Writer) (columns, rows int, isTerminal bool) {
	file, ok := out.(*os.File)
	if !ok || os.Getenv("TERM") == "dumb" {
		return 0, 0, false
	}
	columns, rows, err := term.GetSize(int(file.Fd()))
	return columns, rows, err == nil
}

// Painter is true if it uses colour.
type Painter bool

// PainterFor uses colour on a terminal, unless NO_COLOR is set.
func PainterFor(out io.Writer) Painter {
	_, _, isTerminal := Size(out)
	return Painter(isTerminal && os.Getenv("NO_COLOR") == "")
}

// Paint returns text in a style. It does not [Escape] it.
func (p Painter) Paint(style Style, text string) string {
	if !p || style == Plain {
		return text
	}
	return "\x1b[" + string(style) + "m" + text + "\x1b[0m"
}

// Escape writes whatever does not print, such as a newline or a change of
// direction, as \uXXXX. A line of JSON keeps its meaning.
func Escape(text string) string {
	var b strings.Builder
	b.Grow(len(text))
	for _, r := range text {
		if unicode.IsGraphic(r) {
			b.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&b, `\u%04x`, unit)
		}
	}
	return b.String()
}

// ShellWord makes s one word of a command that somebody may paste.
func ShellWord(s string) string {
	special := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-_.:/@", r)
	}
	if s != "" && !strings.ContainsFunc(s, special) {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}

// Cell is one field of a table.
type Cell struct {
	Style Style
	Text  string
}

// Table returns rows in aligned columns, each line after indent. It escapes the
// cells.
func (p Painter) Table(indent string, rows [][]Cell) string {
	const gap = 2
	var widths []int
	for _, row := range rows {
		for i, cell := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], columnsOf(Escape(cell.Text)))
		}
	}
	var b strings.Builder
	for _, row := range rows {
		b.WriteString(indent)
		padding := 0
		for i, cell := range row {
			text := Escape(cell.Text)
			if text != "" {
				b.WriteString(strings.Repeat(" ", padding) + p.Paint(cell.Style, text))
				padding = 0
			}
			padding += widths[i] - columnsOf(text) + gap
		}
		b.WriteByte('\n')
	}
	return b.String()
}

func columnsOf(text string) (columns int) {
	for _, r := range text {
		switch kind := width.LookupRune(r).Kind(); {
		case unicode.Is(unicode.Mn, r):
		case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
			columns += 2
		default:
			columns++
		}
	}
	return columns
}
