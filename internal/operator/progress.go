package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/shard"
	"github.com/picket-ha/picket/internal/slot"
	"github.com/picket-ha/picket/internal/status"
	"github.com/picket-ha/picket/internal/terminal"
)

const (
	// The pause between polls grows with the groups, and so with the sentinel's work.
	leastPoll    = 40 * time.Millisecond
	pollPerGroup = 2 * time.Millisecond
	// logPeriod is how often progress is printed to what is no terminal.
	logPeriod = 5 * time.Second
	// lasting is how long a wait must go on before its reason is worth a line.
	lasting = time.Second
)

// progress is how far something has come.
type progress struct {
	done bool
	line string
	// waits say what holds it up now, and setbacks what has gone wrong so far.
	waits, setbacks []string
}

// await polls the sentinels until check says done. It outlasts their restarts and
// elections, and never looks at a map from before the run's last request.
func (c *change) await(ctx context.Context, check func(*status.SlotMap) progress) error {
	m := newMeter(c.opt.Out, c.paint, time.Now())
	defer m.clear()
	var p progress
	for again := true; again; again = pause(ctx, leastPoll+pollPerGroup*time.Duration(len(c.seen.Groups))) {
		a, err := c.askAny(ctx)
		if ctx.Err() != nil {
			break
		}
		switch {
		case err != nil:
			p.waits = []string{err.Error()}
		case a.Leader == "":
			p.waits = []string{"the sentinels have no leader"}
		case a.SlotMap == nil || a.SlotMap.Serial < c.serial:
			p.waits = []string{fmt.Sprintf("sentinel %s has yet to learn of the change", a.addr)}
		default:
			c.seen = a
			p = check(a.SlotMap)
		}
		if m.show(p, time.Now()); p.done {
			return nil
		}
	}
	return errors.New(cmp.Or(strings.Join(p.waits, "; "), p.line, "no answer from the sentinels"))
}

// settle waits until shards serve, and each of nodes is a master or in sync.
func (c *change) settle(ctx context.Context, names []string, nodes []group.Addr) error {
	return c.await(ctx, func(m *status.SlotMap) (p progress) {
		for _, r := range c.inspect(ctx, nodes) {
			if why := r.unsettled(m); why != "" {
				p.waits = append(p.waits, why)
			}
		}
		p.line = fmt.Sprintf("%d of %s ready", len(nodes)-len(p.waits), counted(len(nodes), "node"))
		for _, name := range names {
			switch s, g := m.Shard(name), c.seen.Group(name); {
			case s == nil || g == nil:
				p.waits = append(p.waits, name+" is not in the cluster")
			case !s.Serving:
				p.waits = append(p.waits, name+": "+s.Problem)
			case g.Protection != status.Sync && len(g.Nodes) > 1:
				p.waits = append(p.waits, name+" has no replica in sync yet")
			}
		}
		p.done = len(p.waits) == 0
		return p
	})
}

func (c *change) adoptionProgress(m *status.SlotMap) (p progress) {
	for _, s := range m.Shards {
		if g := c.seen.Group(s.Name); g != nil && g.Wait != "" {
			p.waits = append(p.waits, s.Name+": "+g.Wait)
		} else if !s.Serving {
			p.waits = append(p.waits, s.Name+": "+s.Problem)
		}
	}
	p.line = fmt.Sprintf("%d of %s taken over", len(m.Shards)-len(p.waits), counted(len(m.Shards), "shard"))
	if p.done = len(p.waits) == 0 && !m.Recovered; m.Wait != "" {
		p.waits = append(p.waits, m.Wait)
	}
	return p
}

// follow waits until no move is left. It fails unless those of the plan were made.
func (c *change) follow(ctx context.Context, plan []shard.Move) error {
	start, total, moved := time.Now(), 0, 0
	routes := routesOf(plan)
	for _, r := range routes {
		total += r.Slots.Len()
	}
	err := c.await(ctx, func(m *status.SlotMap) progress {
		moved = total
		for _, r := range routes {
			var owned slot.Set
			if s := m.Shard(r.To); s != nil {
				owned = s.Slots
			}
			moved -= r.Slots.Without(owned).Len()
		}
		return moveProgress(m, fmt.Sprintf("Moved %s of %s", number(moved), counted(total, "slot")))
	})
	switch {
	case err != nil:
		return err
	case moved < total:
		why := cmp.Or(c.seen.SlotMap.Problem, "they were cancelled, or planned anew")
		return fmt.Errorf("the moves were given up after %s of %s: %s", number(moved), counted(total, "slot"), why)
	case total > 0:
		c.say(terminal.Plain, "Moved %s in %s.", counted(total, "slot"), time.Since(start).Round(10*time.Millisecond))
	}
	return nil
}

// moveProgress is done once no move is left, and no shard is leaving.
func moveProgress(m *status.SlotMap, headline string) progress {
	p := progress{line: headline}
	p.done = len(m.Moves) == 0 && !slices.ContainsFunc(m.Shards, func(s status.Shard) bool { return s.Leaving })
	var keys, copied int64
	for _, move := range m.Moves {
		keys, copied = keys+move.Keys, copied+move.Copied
		if move.Wait != "" {
			p.waits = append(p.waits, fmt.Sprintf("%s to %s: %s", move.From, move.To, move.Wait))
		}
		if move.Tries > 0 {
			p.setbacks = append(p.setbacks, fmt.Sprintf("%s to %s: attempt %d failed: %s", move.From, move.To, move.Tries, move.Problem))
		}
	}
	if keys > 0 {
		p.line += fmt.Sprintf("; copying, at %s of %s", number(min(copied, keys)), counted(keys, "key"))
	}
	if m.Wait != "" {
		p.waits = append(p.waits, m.Wait)
	}
	return p
}

// meter prints progress. Setbacks and lasting waits get a line each, once. Below them
// a terminal has one line that is rewritten, and a log gets that line now and then.
type meter struct {
	out     io.Writer
	paint   terminal.Painter
	live    bool
	logged  time.Time
	last    string               // the line that was printed last
	waiting map[string]time.Time // since when
	said    map[string]bool
}

func newMeter(out io.Writer, paint terminal.Painter, now time.Time) *meter {
	_, _, live := terminal.Size(out)
	return &meter{out: out, paint: paint, live: live, logged: now, said: map[string]bool{}}
}

func (m *meter) show(p progress, now time.Time) {
	for _, setback := range p.setbacks {
		m.once(setback)
	}
	waiting := map[string]time.Time{}
	for _, wait := range p.waits {
		key := withoutFigures(wait)
		if waiting[key] = cmp.Or(m.waiting[key], now); now.Sub(waiting[key]) >= lasting && !m.said[key] {
			m.said[key] = true
			m.note("Waiting: " + wait)
		}
	}
	m.waiting = waiting
	switch {
	case p.done || p.line == m.last:
	case m.live:
		fmt.Fprint(m.out, "\r"+clearLine+noWrap+terminal.Escape(p.line)+wrap)
		m.last = p.line
	case now.Sub(m.logged) >= logPeriod:
		fmt.Fprintln(m.out, terminal.Escape(p.line))
		m.last, m.logged = p.line, now
	}
}

// withoutFigures drops the durations from a reason, so that it stays the same as it ages.
func withoutFigures(reason string) string {
	return strings.Join(slices.DeleteFunc(strings.Fields(reason), func(word string) bool {
		_, err := time.ParseDuration(strings.Trim(word, "(),;:"))
		return err == nil
	}), " ")
}

func (m *meter) once(text string) {
	if !m.said[text] {
		m.said[text] = true
		m.note(text)
	}
}

func (m *meter) note(text string) {
	m.clear()
	fmt.Fprintln(m.out, m.paint.Paint(terminal.Yellow, terminal.Escape(text)))
}

// clear takes the rewritten line off a terminal.
func (m *meter) clear() {
	if m.live && m.last != "" {
		fmt.Fprint(m.out, "\r"+clearLine)
		m.last = ""
	}
}
