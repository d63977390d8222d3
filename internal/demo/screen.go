package demo

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/mattn/go-isatty"

	"github.com/picket-ha/picket/internal/lab"
)

// style is the parameter of an ANSI "select graphic rendition" sequence.
type style string

const (
	plain style = ""
	bold  style = "1"
	faint style = "2"
	red   style = "1;31"
	green style = "1;32"
	cyan  style = "36"
)

// milestones are the events that stand out from the rest.
var milestones = map[string]style{"+sdown": red, "+odown": red, "+promoted-slave": bold, "+switch-master": green}

// screen prints the demo, in colour on a terminal.
type screen struct {
	out    io.Writer
	colour bool
	steps  int
}

func newScreen(out io.Writer) *screen {
	file, ok := out.(*os.File)
	terminal := ok && isatty.IsTerminal(file.Fd())
	return &screen{out: out, colour: terminal && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}
}

func (s *screen) paint(st style, text string) string {
	if !s.colour || st == plain {
		return text
	}
	return "\x1b[" + string(st) + "m" + text + "\x1b[0m"
}

func (s *screen) step(format string, args ...any) {
	if s.steps++; s.steps > 1 {
		s.blank()
	}
	fmt.Fprintln(s.out, s.paint(bold, fmt.Sprintf("%d. %s", s.steps, fmt.Sprintf(format, args...))))
}

func (s *screen) line(format string, args ...any) {
	fmt.Fprintf(s.out, "   %s\n", fmt.Sprintf(format, args...))
}

func (s *screen) blank() { fmt.Fprintln(s.out) }

func (s *screen) event(when string, e lab.Event) {
	channel := s.paint(milestones[e.Channel], fmt.Sprintf("%-34s", e.Channel))
	s.line("%s  %s %s", s.paint(faint, fmt.Sprintf("%8s", when)), channel, abridge(e.Payload))
}

// abridge shortens "slave NAME IP PORT @ MASTER IP PORT ..." to fit a line.
func abridge(payload string) string {
	const instanceWords = 8
	words := strings.Fields(payload)
	if len(words) < instanceWords || words[4] != "@" {
		return payload
	}
	return strings.Join(append([]string{words[0], words[2], words[3]}, words[instanceWords:]...), " ")
}
