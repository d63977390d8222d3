package engine

import (
	"strings"
	"time"

	"github.com/picket-ha/picket/internal/acl"
	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/internal/slot"
	"github.com/picket-ha/picket/server/cluster"
	"github.com/picket-ha/picket/server/keyspace"
)

// slotPatience is how long commands wait for a slot to change hands, or for a
// shard to get its master. Either takes milliseconds while the sentinels are well.
const slotPatience = time.Second

const undecidedError = "CLUSTERDOWN The slot is changing hands, and the sentinels have yet to decide"

// spread is how many slots some keys are in.
type spread uint8

const (
	noSlot spread = iota
	oneSlot
	manySlots
)

// reach is the slots of the keys that have been added to it.
type reach struct {
	slot   slot.Slot // the first key's
	spread spread
}

func (r *reach) add(n slot.Slot) {
	if r.spread == noSlot {
		r.slot, r.spread = n, oneSlot
	} else if n != r.slot {
		r.spread = manySlots
	}
}

// slotOf returns the slot of a request's keys, or of its shard channels.
func slotOf(r *request) (slot.Slot, spread) {
	var all reach
	if keys := &r.spec.Keys; keys.Find == nil && keys.First > 0 && keys.Last == keys.First && keys.First < len(r.args) {
		return slot.Of(r.args[keys.First]), oneSlot
	}
	for key := range r.spec.Keys.In(r.args) {
		all.add(slot.Of(r.args[key.Index]))
	}
	for _, channel := range shardChannels(r) {
		all.add(slot.Of(channel))
	}
	return all.slot, all.spread
}

func shardChannels(r *request) [][]byte {
	switch r.spec.Name {
	case "spublish":
		return r.args[1:2]
	case "ssubscribe":
		return r.args[1:]
	}
	return nil
}

// redirect returns the error for a command that is not for this node, or "".
func (e *Engine) redirect(c *Client, r *request, flags command.Flags, context acl.Context) string {
	n, spread := slotOf(r)
	if r.spec == e.exec && c.multi.open {
		n, spread = c.multi.reach.slot, c.multi.reach.spread
	}
	cl := e.cluster
	switch v := cl.view; {
	case spread == manySlots:
		return cluster.CrossSlot
	case spread == noSlot && flags&command.Write != 0 && !runsScript(r.spec) && !cl.held.IsZero():
		return undecidedError
	case spread == noSlot:
		return ""
	case !v.Owned.Has(n):
		return v.Redirect("MOVED", n)
	case cl.held.Has(n):
		return undecidedError
	case !v.Serving:
		if problem := e.redirectFromReplica(c, r, flags, n); problem != "" {
			return problem
		}
	}
	if c.multi.open && context == acl.TopLevel && flags&command.Immediate == 0 {
		c.multi.reach.add(n)
	}
	return ""
}

// redirectFromReplica is redirect for a slot of the node's own shard, of which it is not the master.
func (e *Engine) redirectFromReplica(c *Client, r *request, flags command.Flags, n slot.Slot) string {
	v := e.cluster.view
	switch {
	case e.isMaster():
		return cluster.Down
	case flags&subscribes == subscribes:
		return ""
	case !c.readsReplica || flags&(command.Write|command.PubSub) != 0:
		return v.Redirect("MOVED", n)
	case v.Leaving.Has(n) && e.lacksKey(r):
		return v.Redirect("ASK", n) // the master may know that the slot has moved, and have discarded it
	}
	return ""
}

func (e *Engine) lacksKey(r *request) bool {
	for key := range r.spec.Keys.In(r.args) {
		if e.typeOf(0, r.args[key.Index]) == keyspace.None {
			return true
		}
	}
	return false
}

// isRedirection reports whether an error is one on which cluster clients act.
func isRedirection(problem string) bool {
	code, _, _ := strings.Cut(problem, " ")
	return code == "MOVED" || code == "ASK" || code == "CROSSSLOT" || code == "CLUSTERDOWN"
}

// awaitsSlots stalls a client whose command is better answered in a moment.
func (e *Engine) awaitsSlots(c *Client, r *request) bool {
	cl := e.cluster
	if cl.patientUntil.IsZero() || !e.now.Before(cl.patientUntil) || r.spec == nil || c.intake != nil || c.isReplica() || !c.session.Admitted(e.auth) {
		return false
	}
	flags := e.flagsOf(c, r)
	n, spread := slotOf(r)
	var waits bool
	switch {
	case cl.view.Changing:
		waits = spread == oneSlot && cl.view.Owned.Has(n) || spread == noSlot && flags&touchesData != 0
	case runsScript(r.spec) || r.spec == e.exec: // a script may use keys that it has not named
		waits = true
	default:
		waits = spread == oneSlot && cl.held.Has(n) || spread == noSlot && flags&command.Write != 0
	}
	if waits {
		c.stallFor(stall{reason: forSlots, deadline: cl.patientUntil})
	}
	return waits
}

// settleHolds works out what commands wait for, and lets those that wait try again.
func (e *Engine) settleHolds() {
	cl, was := e.cluster, e.cluster.held
	cl.held = slot.Set{}
	if x := cl.export; x.Export != nil && x.Frozen() {
		cl.held = x.Slots
	}
	for _, in := range cl.intakes {
		if in.sealed {
			cl.held = cl.held.Union(in.slots)
		}
	}
	if cl.held.IsZero() && !cl.view.Changing {
		cl.patientUntil = time.Time{}
	} else if cl.patientUntil.IsZero() || !cl.held.Without(was).IsZero() {
		cl.patientUntil = e.now.Add(slotPatience)
	}
	for _, c := range e.stalled.items {
		if c.stall.reason == forSlots {
			c.stall.deadline = e.now
		}
	}
}
