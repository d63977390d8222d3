package operator

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/status"
	"github.com/picket-ha/picket/internal/terminal"
)

const (
	followPeriod = 250 * time.Millisecond
	timeLayout   = "2006-01-02 15:04:05.000"
)

// EventsOptions choose what [Tool.Events] shows.
type EventsOptions struct {
	status.Query
	JSON bool
	// Follow goes on printing new entries, until the context ends.
	Follow bool
}

func (t *Tool) history(ctx context.Context, addr group.Addr, q status.Query) (status.History, error) {
	words := []string{"HISTORY", "AFTER", strconv.FormatUint(q.After, 10), "LAST", strconv.Itoa(q.Last), "GROUP", q.Group}
	if q.Failovers {
		words = append(words, "FAILOVERS")
	}
	return fetch[status.History](ctx, t, addr, words...)
}

// cursor is a place in one sentinel's history.
type cursor struct {
	addr group.Addr
	self group.SentinelID
	seq  uint64
	time time.Time // of the last entry that was printed
}

// Events prints a sentinel's history, oldest first.
func (t *Tool) Events(ctx context.Context, opt EventsOptions) error {
	var at cursor
	entries, err := t.readAny(ctx, &at, opt.Query)
	if err == nil && len(entries) == 0 && opt.Group != "" {
		err = t.ask(ctx, at.addr, []string{opt.Group}).err // the name may be misspelt
	}
	if err != nil {
		return err
	}
	if len(entries) == 0 && !opt.Follow && !opt.JSON {
		fmt.Fprintf(t.opt.Err, "Sentinel %s has none on record.\n", at.addr)
	}
	opt.Last = 0
	for lost := false; ; lost = err != nil {
		if err := t.print(entries, opt.JSON); err != nil || !opt.Follow || !pause(ctx, followPeriod) {
			return err
		}
		was := at.addr
		entries, err = t.readOn(ctx, &at, opt.Query)
		switch {
		case ctx.Err() != nil:
			return nil
		case err != nil && !lost:
			fmt.Fprintf(t.opt.Err, "picket: %s; trying again\n", terminal.Escape(err.Error()))
		case err == nil && (lost || at.addr != was):
			fmt.Fprintf(t.opt.Err, "picket: following sentinel %s\n", at.addr)
		}
	}
}

// readOn returns what has been added since the cursor.
func (t *Tool) readOn(ctx context.Context, at *cursor, q status.Query) ([]status.Entry, error) {
	next := q
	next.After = at.seq
	if h, err := t.history(ctx, at.addr, next); err == nil && h.Self == at.self && h.Newest >= at.seq {
		return at.advance(h), nil
	}
	return t.readAny(ctx, at, q)
}

// readAny moves the cursor to the first given sentinel that answers. Each numbers
// its entries for itself, so the place in another's history is found by time.
func (t *Tool) readAny(ctx context.Context, at *cursor, q status.Query) ([]status.Entry, error) {
	var failures []answer
	for _, addr := range t.given {
		h, err := t.history(ctx, addr, q)
		if err == nil {
			at.addr, at.self = addr, h.Self
			h.Entries = slices.DeleteFunc(h.Entries, func(e status.Entry) bool { return !e.Time.After(at.time) })
			return at.advance(h), nil
		}
		failures = append(failures, answer{addr: addr, err: err})
	}
	return nil, unanswered(failures)
}

func (c *cursor) advance(h status.History) []status.Entry {
	if c.seq = h.Newest; len(h.Entries) > 0 {
		c.time = h.Entries[len(h.Entries)-1].Time
	}
	return h.Entries
}

func (t *Tool) print(entries []status.Entry, asJSON bool) error {
	var text strings.Builder
	for _, e := range entries {
		if asJSON {
			text.WriteString(jsonLine(e))
		} else {
			text.WriteString(t.entry(e))
		}
	}
	_, err := io.WriteString(t.opt.Out, text.String())
	return err
}

func (t *Tool) entry(e status.Entry) string {
	const typeWidth = len("+convert-to-slave")
	style, text := terminal.Plain, e.Text
	switch {
	case e.Warning:
		style = terminal.Red
	case e.Failover != nil:
		style = terminal.Green
	}
	if e.Reason != "" {
		text += " (" + e.Reason + ")"
	}
	line := t.paint.Paint(terminal.Faint, e.Time.Local().Format(timeLayout)) + "  " +
		t.paint.Paint(style, fmt.Sprintf("%-*s", typeWidth, terminal.Escape(e.Type))) + t.line(terminal.Plain, "  %s", text)
	if f := e.Failover; f != nil && len(f.Steps) > 0 {
		line += t.line(terminal.Plain, "%*s%s", len(timeLayout)+typeWidth+4, "", f.Timing())
	}
	return line
}
