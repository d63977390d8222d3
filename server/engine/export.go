package engine

import (
	"errors"
	"math"
	"slices"
	"time"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/shard"
	"github.com/picket-ha/picket/server/handover"
)

// export is the move of which this node is the source. It is kept, whatever
// becomes of it or of the node's role, for as long as the map says that it is
// copying: a move has one attempt, and one that is ready may have been switched.
type export struct {
	*handover.Export // nil if there is none
	move             uint64
	// wake is when it has work to do, or zero.
	wake time.Time
}

// settleExport ends or begins the export, as the view asks.
func (e *Engine) settleExport() {
	x, v := &e.cluster.export, e.cluster.view
	isCopying := func(m shard.Move) bool { return m.ID == x.move && m.Phase == shard.Copying }
	if x.Export != nil && (v.Layout == nil || !slices.ContainsFunc(v.Layout.Map.Moves, isCopying)) {
		x.Close()
		*x = export{}
	}
	moves := v.Moves()
	i := slices.IndexFunc(moves, func(m shard.Move) bool { return m.From == v.Name() && v.Live(&m) })
	switch {
	case i < 0:
		e.failExport(errors.New("a shard's master has changed"))
	case x.Export == nil:
		e.beginExport(&moves[i])
	}
}

func (e *Engine) beginExport(move *shard.Move) {
	v, transport := e.cluster.view, e.transport
	host := handover.Host{Go: e.background.Go, Wake: func() { transport.Post(func() {}) }, MaxChanges: math.MaxInt64}
	if limit := e.cfg.OutputLimits.Replica.Hard; limit > 0 {
		host.MaxChanges = max(limit, e.keys.Memory().Used)
	}
	to := handover.Target{Addr: v.Group(move.To).Master.Addr, Access: e.access(), Map: v.Layout.Map.ID, Move: move.ID}
	e.cluster.export = export{Export: handover.Begin(move.Slots, to, host, e.now), move: move.ID}
	e.log.Info().Str("to", move.To).Int("slots", move.Slots.Len()).Int("keys", e.slotted().InSlots(&move.Slots)).Msg("sending slots")
}

// exportsSnapshot reports whether a move has the keyspace's snapshot.
func (e *Engine) exportsSnapshot() bool {
	return e.cluster != nil && e.cluster.export.Export != nil && e.cluster.export.Snapshotting()
}

// capture passes a change of data on to the export, if it is to its slots.
func (e *Engine) capture(args [][]byte) {
	x := e.cluster.export
	if x.Export == nil || !x.Capturing() {
		return
	}
	r := request{args: args}
	if running := e.request; running != nil && len(running.args) > 0 && &running.args[0] == &args[0] {
		r.spec = running.spec
	} else if r.spec, r.err = e.table.ResolveOriginal(args); r.spec == nil {
		e.failExport(r.err)
		return
	}
	if n, spread := slotOf(&r); spread != noSlot && x.Slots.Has(n) {
		x.Changed(args)
	}
}

func (e *Engine) failExport(cause error) {
	if e.cluster != nil {
		e.changeExport(func(x *export) { x.Fail(cause) })
	}
}

func (e *Engine) tendExport() {
	e.changeExport(func(x *export) {
		othersFirst := e.snapshotting() || len(e.files.waiting) > 0 || slices.ContainsFunc(e.feeds.replicas, inState(awaitingSnapshot))
		x.wake = x.Tend(e.keys, !othersFirst, e.now)
	})
}

// changeExport calls change if there is an export, and follows up on what it did.
func (e *Engine) changeExport(change func(*export)) {
	x := &e.cluster.export
	if x.Export == nil {
		return
	}
	was, _ := x.State()
	wasFrozen := x.Frozen()
	if change(x); x.Frozen() != wasFrozen {
		e.settleHolds()
	}
	switch state, problem := x.State(); state {
	case was:
		return
	case group.MoveReady:
		e.spoilSlots(&x.Slots)
	default:
		e.log.Warn().Err(problem).Msg("cannot send slots; they stay here")
	}
	e.news = true
}
