package sentinel

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/shard"
	"github.com/picket-ha/picket/internal/task"
	"github.com/picket-ha/picket/monitor"
	"github.com/picket-ha/picket/notify"
	"github.com/picket-ha/picket/sentinel/sharding"
)

// mapPatience is how long a wait of the slot map's must last to be told of.
// Failovers, and the first order to a new shard, take less.
const mapPatience = 3 * time.Second

// steward is the leader's task for the slot map: it commits what package sharding
// decides, and keeps the nodes' layouts up to date. It runs when the map changes and
// after each round of a shard's watch, and takes no turn behind other groups.
type steward struct {
	s      *supervisor
	rounds *task.Task

	// mu is held for a round, and to note the end of an errand.
	mu       sync.Mutex
	deadline time.Time
	layout   encodedLayout

	committing errand
	deliveries map[recipient]*errand
	waits      map[sharding.Reason]*wait
}

type recipient struct {
	shard string
	addr  group.Addr
}

// encodedLayout saves encoding a layout again while it stays the same.
type encodedLayout struct {
	of           *shard.Map
	groups       []shard.Group
	text, digest string
}

// errand is work of one kind that runs beside the steward, one piece at a time.
type errand struct {
	running bool
	// The same purpose again waits twice as long each time.
	purpose string
	ended   time.Time
	pause   time.Duration
	problem string // the last that was logged
}

type wait struct {
	since time.Time
	told  bool
}

func newSteward(s *supervisor) *steward {
	st := &steward{s: s, deliveries: map[recipient]*errand{}, waits: map[sharding.Reason]*wait{}}
	st.rounds = task.New(st.run)
	return st
}

func (st *steward) run() time.Duration {
	st.mu.Lock()
	defer st.mu.Unlock()
	if !st.s.cluster.Load().Leading || st.s.ctx.Err() != nil {
		clear(st.waits)
		return task.UntilKicked
	}
	state, view := st.s.survey()
	if state.Map == nil {
		return task.UntilKicked
	}
	now := time.Now()
	d := sharding.Plan(state, view, now)
	st.deadline = d.Wake
	if d.Commit != nil {
		st.commit(d.Commit, now)
	} else if d.Reason.Kind == sharding.NewerMap {
		st.absorb(d.Reason, now)
	}
	st.deliver(state, view, now)
	st.explain(append(d.Waits, d.Reason), now)
	if st.deadline.IsZero() {
		return task.UntilKicked
	}
	return time.Until(st.deadline)
}

// reached reports whether t has come, and if not asks for a round when it has.
func (st *steward) reached(t, now time.Time) bool {
	if now.Before(t) && (st.deadline.IsZero() || t.Before(st.deadline)) {
		st.deadline = t
	}
	return !now.Before(t)
}

// start runs work, unless e is busy or has only just been run for the same purpose.
func (st *steward) start(e *errand, purpose string, timeout time.Duration, now time.Time, work func(context.Context) error) {
	switch {
	case e.running:
		return
	case e.purpose != purpose || now.Sub(e.ended) > 2*steadyRepeat:
		e.purpose, e.pause = purpose, 0
	case !st.reached(e.ended.Add(e.pause), now):
		return
	default:
		e.pause = min(2*e.pause+time.Millisecond/2, steadyRepeat)
	}
	e.running = true
	st.s.tasks.Go(func() {
		ctx, cancel := context.WithTimeout(st.s.ctx, timeout)
		defer cancel()
		err := work(ctx)
		st.mu.Lock()
		defer st.mu.Unlock()
		e.running, e.ended = false, time.Now()
		st.note(e, err)
		st.rounds.Kick()
	})
}

// refusal is an error that trying again will not mend.
type refusal struct{ error }

// note logs a refusal once, and any other failure only for debugging.
func (st *steward) note(e *errand, err error) {
	_, byNode := errors.AsType[*monitor.ReplyError](err)
	_, byRule := errors.AsType[refusal](err)
	switch {
	case err == nil:
		e.problem = ""
	case (byNode || byRule) && err.Error() != e.problem:
		e.problem = err.Error()
		st.s.log.Warn().Err(err).Msg("the slot map cannot be brought up to date")
	default:
		st.s.log.Debug().Err(err).Msg("a step for the slot map failed")
	}
}

func (st *steward) commit(c *shard.Change, now time.Time) {
	// A conflict shows in the state by the time that it is returned, so the next
	// plan differs: in its serial, or in the versions that it rests on.
	purpose := fmt.Sprint(c.Replaces, c.Guards)
	st.start(&st.committing, purpose, commitTimeout, now, func(ctx context.Context) error { return st.s.raft.CommitMap(ctx, c) })
}

// absorb takes over the newer map of the node that from names.
func (st *steward) absorb(from sharding.Reason, now time.Time) {
	node := st.s.nodesOf(from.Shard)[from.Node]
	if node == nil {
		return
	}
	st.start(&st.committing, from.String(), commitTimeout, now, func(ctx context.Context) error {
		text, err := node.ReadLayout(ctx)
		if err != nil {
			return err
		}
		layout, err := shard.ParseLayout([]byte(text))
		var change *shard.Change
		if err == nil {
			change, err = sharding.Absorb(st.s.world(), layout)
		}
		if err != nil {
			return refusal{fmt.Errorf("take the newer slot map of %s: %w", from.Node, err)}
		} else if change == nil {
			return nil
		}
		return st.s.raft.CommitMap(ctx, change)
	})
}

// deliver sends the layout to each node that lacks it.
func (st *steward) deliver(state shard.State, view sharding.View, now time.Time) {
	if l := sharding.Layout(state, view); st.layout.of != state.Map || !slices.EqualFunc(l.Groups, st.layout.groups, shard.Group.Equal) {
		data := l.Encode()
		st.layout = encodedLayout{state.Map, l.Groups, string(data), shard.Digest(data)}
	}
	maps.DeleteFunc(st.deliveries, func(_ recipient, e *errand) bool {
		return !e.running && e.problem == "" && now.Sub(e.ended) > 2*steadyRepeat
	})
	text := st.layout.text
	for _, to := range sharding.Recipients(state, view, st.layout.digest) {
		node, key := st.s.nodesOf(to.Shard)[to.Addr], recipient{to.Shard, to.Addr}
		if node == nil {
			continue
		}
		if st.deliveries[key] == nil {
			st.deliveries[key] = new(errand)
		}
		st.start(st.deliveries[key], st.layout.digest+string(to.Run), stepTimeout, now, func(ctx context.Context) error { return node.SendLayout(ctx, text) })
	}
}

// explain tells once of each obstacle that lasts.
func (st *steward) explain(reasons []sharding.Reason, now time.Time) {
	maps.DeleteFunc(st.waits, func(r sharding.Reason, _ *wait) bool { return !slices.Contains(reasons, r) })
	for _, r := range reasons {
		if !r.Obstacle() {
			continue
		}
		if st.waits[r] == nil {
			st.waits[r] = &wait{since: now}
		}
		if w := st.waits[r]; !w.told && st.reached(w.since.Add(mapPatience), now) {
			w.told = true
			st.s.notifier.Emit(notify.MapBlocked(r.Shard, r.String()))
		}
	}
}
