package engine

import (
	"github.com/picket-ha/picket/internal/slot"
	"github.com/picket-ha/picket/server/insync"
	"github.com/picket-ha/picket/server/keyspace"
)

// discardSteps is a turn's share of the walk, which covers about a thousand keys a step.
const discardSteps = 4

// discards is the deleting of keys that a move has left on a shard which does not
// own them. Other keys of foreign slots are only hidden: nothing says that they exist elsewhere.
type discards struct {
	slots slot.Set
	// pending is set until the in-sync set has none of the slots' keys.
	pending bool
	cursor  int
	// gate is that of the last deletion. The next waits for it, so that
	// clients' writes never queue behind much.
	gate insync.Gate
	// unstored counts the changes of the shard's slots that are on their way to the
	// node file. A map that is recovered from there must know where the keys went.
	unstored int
}

// settleDiscards works out which slots to empty: those that the map names, and
// those that are about to be received.
func (e *Engine) settleDiscards() {
	v, d := e.cluster.view, &e.cluster.discards
	var slots slot.Set
	for _, move := range v.Moves() {
		if move.Discarder() == v.Name() || e.incoming(move.ID) != nil && e.cluster.intakes[move.ID] == nil {
			slots = slots.Union(move.Slots)
		}
	}
	if !v.Serving {
		d.gate = insync.Gate{} // it may never open
	}
	d.slots, d.pending = slots, !slots.IsZero()
}

func (e *Engine) discardsAreDue() bool {
	if e.cluster == nil {
		return false
	}
	d := &e.cluster.discards
	return d.pending && d.unstored == 0 && e.passes(d.gate) && e.streams() && e.node.Admit(e.uptime()) == insync.Run
}

func (e *Engine) tendDiscards() {
	if !e.discardsAreDue() {
		return
	}
	d, db := &e.cluster.discards, e.slotted()
	if db.InSlots(&d.slots) == 0 {
		d.pending, e.news = false, true
		return
	}
	e.keys.Expiry, e.writes.changed = keyspace.KeepExpired, false
	for range discardSteps {
		d.cursor = e.data.Discard(d.cursor, &d.slots)
	}
	if e.writes.changed {
		d.gate = e.wrote()
	}
}
