package demo

import (
	"fmt"
	"io"
	"strings"

	"github.com/picket-ha/picket/internal/lab"
	"github.com/picket-ha/picket/internal/terminal"
)

// milestones are the events that stand out from the rest.
var milestones = map[string]terminal.Style{"+sdown": terminal.Red, "+odown": terminal.Red, "+promoted-slave": terminal.Bold, "+switch-master": terminal.Green}

// screen prints the demo, in colour on a terminal.
type screen struct {
	terminal.Painter
	out   io.Writer
	steps int
}

func newScreen(out io.Writer) *screen { return &screen{Painter: terminal.PainterFor(out), out: out} }

func (s *screen) step(format string, args ...any) {
	if s.steps++; s.steps > 1 {
		s.blank()
	}
	fmt.Fprintln(s.out, s.Paint(terminal.Bold, fmt.Sprintf("%d. %s", s.steps, fmt.Sprintf(format, args...))))
}

func (s *screen) line(format string, args ...any) {
	fmt.Fprintf(s.out, "   %s\n", fmt.Sprintf(format, args...))
}

func (s *screen) blank() { fmt.Fprintln(s.out) }

func (s *screen) event(when string, e lab.Event) {
	channel := s.Paint(milestones[e.Channel], fmt.Sprintf("%-34s", e.Channel))
	s.line("%s  %s %s", s.Paint(terminal.Faint, fmt.Sprintf("%8s", when)), channel, abridge(e.Payload))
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
