package operator

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/status"
	"github.com/picket-ha/picket/internal/terminal"
	"github.com/picket-ha/picket/notify"
)

const outcomePeriod = 20 * time.Millisecond

// Switchover asks for a new master, and waits at most patience to say how that
// ended. It fails unless the group got one, or already has the one asked for.
func (t *Tool) Switchover(ctx context.Context, name string, request group.Request, patience time.Duration) error {
	a, g, err := t.askAbout(ctx, name)
	if err != nil {
		return err
	}
	if request.Target == g.Master && g.Phase == group.Steady && g.Nodes[0].State == status.Up {
		t.say(terminal.Plain, "%s: %s is the master already.", name, g.Master)
		return nil
	}
	before, err := t.history(ctx, a.addr, status.Query{Last: 1})
	if err != nil {
		return err
	}
	words := []string{"FAILOVER", name}
	if to := request.Target; !to.IsZero() {
		words = append(words, "TO", to.Host, strconv.Itoa(to.Port))
	}
	if request.Force {
		words = append(words, "FORCE")
	}
	if err := t.change(ctx, a.addr, words...); err != nil {
		if refused(err, "NOGOODSLAVE") || refused(err, "NOQUORUM") {
			fmt.Fprint(t.opt.Out, t.groupTable(g))
		}
		return fmt.Errorf("%s: %w", name, err)
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	f, err := t.outcome(ctx, a.addr, status.Query{Group: name, After: before.Newest})
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	t.say(terminal.Green, "%s: %s.", name, f)
	if len(f.Steps) > 0 {
		t.say(terminal.Plain, "Steps: %s.", f.Timing())
	}
	if !request.Target.IsZero() && f.To != request.Target {
		return fmt.Errorf("%s: the master is %s, and not %s as was asked", name, f.To, request.Target)
	}
	return nil
}

// outcome follows the history until the request has led to a master, or has been
// given up. An attempt that is rolled back may be followed by another.
func (t *Tool) outcome(ctx context.Context, addr group.Addr, q status.Query) (status.Failover, error) {
	for settled := false; ctx.Err() == nil; pause(ctx, outcomePeriod) {
		h, err := t.history(ctx, addr, q)
		if err != nil {
			continue
		}
		givenUp := false
		for _, e := range h.Entries {
			if f := e.Failover; f != nil && (f.From != f.To || f.Cause == group.CauseRecovered || f.Lossy) {
				return *f, nil
			}
			givenUp = givenUp || e.Failover != nil || e.Type == string(notify.AbortNoGoodReplica)
		}
		if settled {
			return status.Failover{}, errors.New("the switchover was given up, as no replica caught up in time; the master stays")
		}
		if givenUp {
			a := t.ask(ctx, addr, []string{q.Group})
			settled = a.err == nil && !slices.ContainsFunc(a.Groups, changing)
		}
	}
	return status.Failover{}, errors.New("the request was accepted, but its outcome is not known yet: see picket status")
}

func changing(g status.Group) bool {
	return g.Phase != group.Steady || slices.ContainsFunc(g.Readiness.Obstacles, func(o status.Obstacle) bool { return o.Kind == status.Changing })
}
