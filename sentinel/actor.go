package sentinel

import (
	"context"
	"errors"
	"time"

	"github.com/picket-ha/picket/election"
	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/task"
	"github.com/picket-ha/picket/monitor"
	"github.com/picket-ha/picket/sentinel/failover"
)

const (
	stepTimeout   = time.Second
	commitTimeout = 5 * time.Second
	// commitRetry follows a commit that failed for any reason but a conflict.
	commitRetry = 20 * time.Millisecond
	// A step that the plan asks for again and again waits twice as long each
	// time, up to one of these.
	changingRepeat = 16 * time.Millisecond
	steadyRepeat   = 250 * time.Millisecond
)

var errOutdated = errors.New("the record has moved on")

// actor carries a watch's decisions out: one commit at a time, and one step at
// a time on each node. Nothing is queued. What cannot start now is dropped, and
// planned afresh when it can.
type actor struct {
	committing bool
	// awaited is a version that has been committed, and not yet been handed to
	// the watch. To plan before then would only repeat a decision.
	awaited   uint64
	notBefore time.Time
	steps     map[group.Addr]*stepping
}

// stepping is the latest step on one node.
type stepping struct {
	action  group.Action
	version uint64
	running bool
	ended   time.Time
	pause   time.Duration // before the same step may run again
	problem string        // the last error that was logged
}

func (a *actor) idle() bool { return !a.committing && len(a.busy()) == 0 }

func (a *actor) busy() (busy map[group.Addr]bool) {
	for addr, st := range a.steps {
		if st.running && st.action != group.Probe {
			if busy == nil {
				busy = map[group.Addr]bool{}
			}
			busy[addr] = true
		}
	}
	return busy
}

func (a *actor) behind(w *watch) bool { return w.record != nil && w.record.Version < a.awaited }

func (a *actor) carryOut(w *watch, rec *group.Record, view failover.View, d failover.Decision, now time.Time) {
	if a.behind(w) {
		return
	}
	a.propose(w, d.Commit, now)
	for addr, st := range a.steps {
		if w.nodes[addr] == nil && !st.running {
			delete(a.steps, addr)
		}
	}
	for _, step := range d.Steps {
		if node := w.nodes[step.Addr]; node != nil && a.mayStart(w, rec, step, now) {
			a.start(w, rec, node, step, view.Nodes[step.Addr].Info)
		}
	}
}

// propose commits next, unless it is nil.
func (a *actor) propose(w *watch, next *group.Record, now time.Time) {
	if next != nil {
		a.write(w, isChore(w.record, next), now, func(ctx context.Context) error {
			_, err := w.s.raft.Commit(ctx, next)
			return err
		})
	}
}

func (a *actor) expire(w *watch, rec *group.Record, now time.Time) {
	a.write(w, true, now, func(ctx context.Context) error { return w.s.raft.Delete(ctx, rec.Name, rec.Version) })
}

// isChore reports whether a commit is only bookkeeping, for which no client waits.
func isChore(old, next *group.Record) bool {
	return old == nil || !old.Changing() && !next.Changing() && old.Epoch == next.Epoch && old.Set.Version == next.Set.Version
}

func (a *actor) write(w *watch, chore bool, now time.Time, change func(context.Context) error) {
	if a.committing || a.behind(w) || !w.lasted(a.notBefore, 0, now) || chore && !w.s.chores.take(w) {
		return
	}
	a.committing = true
	w.spawn(chore, commitTimeout, change, func(w *watch, err error) {
		a.committing = false
		if latest := w.s.raft.Record(w.name); latest != nil {
			a.awaited = latest.Version
		}
		if err != nil && (!errors.Is(err, election.ErrConflict) || !a.behind(w)) {
			w.log.Debug().Err(err).Msg("commit failed")
			a.notBefore = time.Now().Add(commitRetry)
		}
	})
}

// spawn runs work beside the watch, and then done on it. A chore must have
// taken its turn.
func (w *watch) spawn(chore bool, timeout time.Duration, work func(context.Context) error, done func(*watch, error)) {
	task.GoIn(&w.s.tasks, func() {
		if chore {
			defer w.s.chores.pass()
		}
		ctx, cancel := context.WithTimeout(w.s.ctx, timeout)
		defer cancel()
		err := work(ctx)
		w.post(func(m *mailbox) { m.results = append(m.results, func(w *watch) { done(w, err) }) })
	})
}

func (a *actor) mayStart(w *watch, rec *group.Record, step group.Step, now time.Time) bool {
	st := a.steps[step.Addr]
	switch {
	case st == nil:
		if a.steps == nil {
			a.steps = map[group.Addr]*stepping{}
		}
		a.steps[step.Addr] = new(stepping)
	case st.running:
		return false
	case st.action != step.Action || st.version != rec.Version || now.Sub(st.ended) > 2*steadyRepeat:
		st.pause = 0
	case !w.lasted(st.ended, st.pause, now):
		return false
	case rec.Changing() && rec.Failover.Phase != group.Relaying:
		st.pause = min(2*st.pause+time.Millisecond/2, changingRepeat)
	default:
		st.pause = min(2*st.pause+time.Millisecond/2, steadyRepeat)
	}
	return true
}

func (a *actor) start(w *watch, rec *group.Record, node *monitor.Node, step group.Step, before *group.Info) {
	chore := step.Action == group.Probe && !rec.Changing() && rec.Request == nil && !w.flagged
	if chore && !w.s.chores.take(w) {
		return
	}
	st := a.steps[step.Addr]
	st.action, st.version, st.running = step.Action, rec.Version, true
	// A stock node obeys whoever speaks last, so the authority to speak is checked
	// at the last moment.
	verify := func(ctx context.Context) error {
		if err := w.s.raft.Verify(ctx); err != nil {
			return err
		}
		latest := w.s.raft.Record(rec.Name)
		if latest == nil || latest.Deferred() && !latest.Ended || latest.Epoch != rec.Epoch || latest.Master.Addr != rec.Master.Addr || latest.Failover.Phase != rec.Failover.Phase {
			return errOutdated
		}
		return nil
	}
	do := func(ctx context.Context) error { return node.Do(ctx, step, verify) }
	w.spawn(chore, stepTimeout, do, func(w *watch, err error) {
		st.running, st.ended = false, time.Now()
		_, refused := errors.AsType[*monitor.ReplyError](err)
		switch {
		case err == nil:
			st.problem = ""
			w.herald.stepped(rec, step, before, node.Observation().Info)
		case refused && err.Error() != st.problem:
			st.problem = err.Error()
			w.log.Warn().Err(err).Stringer("node", step.Addr).Stringer("step", step.Action).Msg("a node refused a step")
		default:
			w.log.Debug().Err(err).Stringer("node", step.Addr).Stringer("step", step.Action).Msg("a step failed")
		}
	})
}
