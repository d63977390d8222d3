package operator

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/picket-ha/picket/internal/status"
	"github.com/picket-ha/picket/internal/terminal"
)

const (
	watchPeriod = time.Second
	waitPeriod  = 200 * time.Millisecond
)

// Control sequences of a terminal.
const home, clearLine, clearRest, noWrap, wrap = "\x1b[H", "\x1b[K", "\x1b[J", "\x1b[?7l", "\x1b[?7h"

// ErrNotReady is the verdict of a status that has been printed, and says why.
var ErrNotReady = errors.New("not every group could fail over")

// StatusOptions choose what [Tool.Status] shows.
type StatusOptions struct {
	Groups []string // all, if empty
	JSON   bool
	// Watch shows it again and again, until the context ends.
	Watch bool
	// Wait, if above 0, is how long to wait for nothing at all to be amiss.
	Wait time.Duration
}

// Status prints the status. It returns [ErrNotReady] unless there are groups and
// each could fail over, and their cluster, if they make one, is healthy.
func (t *Tool) Status(ctx context.Context, opt StatusOptions) error {
	if opt.Watch {
		return t.watch(ctx, opt)
	}
	deadline := time.Now().Add(opt.Wait)
	a, err := t.askAny(ctx, opt.Groups...)
	for (err != nil || !whole(a.Cluster)) && time.Now().Before(deadline) && pause(ctx, waitPeriod) {
		a, err = t.askAny(ctx, opt.Groups...)
	}
	if err != nil {
		return err
	}
	if _, err := io.WriteString(t.opt.Out, t.render(a, opt)); err != nil {
		return err
	}
	if opt.Wait > 0 && !whole(a.Cluster) {
		fmt.Fprintf(t.opt.Err, "picket: after %s, not everything is up, in sync and ready\n", opt.Wait)
		return ErrNotReady
	}
	if !ready(a.Cluster) {
		return ErrNotReady
	}
	return nil
}

// Document returns the status that [Tool.Status] would show.
func (t *Tool) Document(ctx context.Context) (status.Cluster, error) {
	a, err := t.askAny(ctx)
	return a.Cluster, err
}

func ready(c status.Cluster) bool {
	if c.SlotMap != nil && !c.SlotMap.Healthy() {
		return false
	}
	return len(c.Groups) > 0 && !slices.ContainsFunc(c.Groups, func(g status.Group) bool { return !g.Readiness.Ready })
}

// whole reports whether any one process could be stopped next.
func whole(c status.Cluster) bool {
	return ready(c) && (c.SlotMap == nil || len(c.SlotMap.Moves) == 0) && !slices.ContainsFunc(c.Groups, troubled) &&
		!slices.ContainsFunc(c.Sentinels, func(s status.Sentinel) bool { return !s.Up || !s.Voter })
}

func troubled(g status.Group) bool {
	return !g.Readiness.Ready || g.Enrolling || slices.ContainsFunc(g.Nodes, func(n status.Node) bool {
		return n.State != status.Up || n.Problem != "" || g.Protection == status.Sync && n.Picket && !n.InSync
	})
}

func (t *Tool) render(a answer, opt StatusOptions) string {
	if opt.JSON {
		return jsonLine(a.Cluster)
	}
	return t.tables(a, len(opt.Groups) > 0)
}

// watch redraws a terminal. Anything else gets the status whenever it changes, or
// a line of JSON each time.
func (t *Tool) watch(ctx context.Context, opt StatusOptions) error {
	var shown string
	for again := true; again; again = pause(ctx, watchPeriod) {
		a, err := t.askAny(ctx, opt.Groups...)
		if ctx.Err() != nil {
			break
		}
		out, text := t.opt.Out, t.line(terminal.Red, "%v", err)
		if err == nil {
			text = t.render(a, opt)
		}
		was, stamp := shown, t.line(terminal.Faint, "%s", time.Now().Format(time.DateTime))
		shown = text
		switch _, rows, isTerminal := terminal.Size(out); {
		case isTerminal && !opt.JSON:
			text = frame(stamp+text, rows)
		case text == was:
			continue
		case !opt.JSON:
			text = stamp + text + "\n"
		case err != nil:
			out = t.opt.Err
		}
		if _, err := io.WriteString(out, text); err != nil {
			return err
		}
	}
	return nil
}

// frame returns what puts as much of text as fits in place of a terminal's
// content, without flicker. Long lines are cut off.
func frame(text string, rows int) string {
	lines := strings.Split(strings.TrimSuffix(text, "\n"), "\n")
	if room := rows - 2; room > 0 && len(lines) > room+1 {
		lines = append(lines[:room], fmt.Sprintf("(%d more lines)", len(lines)-room))
	}
	return home + noWrap + clearLine + strings.Join(lines, "\n"+clearLine) + "\n" + wrap + clearRest
}
