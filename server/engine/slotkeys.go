package engine

import (
	"slices"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/internal/slot"
	"github.com/picket-ha/picket/server/keyspace"
)

// listingSteps is a turn's share of a listing's walk, which covers about a thousand keys a step.
const listingSteps = 4

// listing is a CLUSTER GETKEYSINSLOT on its way through the database.
type listing struct {
	slot   slot.Slot
	wanted int
	cursor int
	names  [][]byte
}

// newListing returns nil, and the error, for arguments that are not valid.
func newListing(args [][]byte) (*listing, string) {
	n, isSlot := resp.ParseInt(args[2])
	wanted, isCount := resp.ParseInt(args[3])
	switch {
	case !isSlot || !isCount:
		return nil, command.NotAnInteger
	case n < 0 || n >= slot.Count || wanted < 0:
		return nil, "ERR Invalid slot or number of keys"
	}
	return &listing{slot: slot.Slot(n), wanted: int(wanted)}, ""
}

// keysInSlot counts none in another shard's slot, whose keys are on their way in or out.
func (e *Engine) keysInSlot(n slot.Slot) int {
	if v := e.cluster.view; v.Layout != nil && !v.Owned.Has(n) {
		return 0
	}
	return e.slotted().InSlot(n)
}

// advance does a turn's share of a listing, and reports whether it is complete.
func (e *Engine) advance(l *listing) (done bool) {
	db, slots := e.slotted(), slot.Span(l.slot, l.slot)
	enough, ended := min(l.wanted, e.keysInSlot(l.slot)), false
	for step := 0; step < listingSteps && !ended && len(l.names) < enough; step++ {
		l.cursor = db.Walk(l.cursor, &slots, func(name []byte) { l.names = append(l.names, slices.Clone(name)) })
		ended = l.cursor == 0
	}
	if !ended && len(l.names) < enough {
		return false
	}
	e.keys.Expiry = keyspace.KeepExpired
	l.names = slices.DeleteFunc(l.names, func(name []byte) bool {
		_, found := db.Peek(keyspace.NewKey(name))
		return !found
	})
	l.names = l.names[:min(len(l.names), enough)]
	return ended || len(l.names) == enough
}

// awaitsListing stalls a client until the keys for its GETKEYSINSLOT are found,
// so that others are served meanwhile.
func (e *Engine) awaitsListing(c *Client, r *request) bool {
	if r.spec == nil || r.spec.FullName != "cluster|getkeysinslot" {
		return false
	}
	l := c.listing
	c.listing, e.cluster.listed = nil, nil
	if c.multi.open || e.loading != nil || !c.session.Admitted(e.auth) || !c.session.User.Allows(r.spec.ID, r.args) {
		return false
	}
	if l == nil {
		l, _ = newListing(r.args)
	}
	if l == nil || e.advance(l) {
		e.cluster.listed = l
		return false
	}
	c.listing = l
	c.stallFor(stall{reason: forTurn})
	return true
}

func getKeysInSlot(c *Client, args [][]byte) {
	e := c.e
	l, problem := newListing(args)
	switch {
	case l == nil:
		c.out.Error(problem)
		return
	case e.request == e.topLevel && e.cluster.listed != nil:
		l, e.cluster.listed = e.cluster.listed, nil
	default: // a transaction or a script cannot wait
		for done := false; !done; {
			done = e.advance(l)
		}
	}
	e.writes.revealed = true
	c.out.Buf = resp.AppendCommand(c.out.Buf, l.names...)
}

func countKeysInSlot(c *Client, args [][]byte) {
	switch n, ok := resp.ParseInt(args[2]); {
	case !ok:
		c.out.Error(command.NotAnInteger)
	case n < 0 || n >= slot.Count:
		c.out.Error("ERR Invalid slot")
	default:
		c.e.writes.revealed = true
		c.out.Int(int64(c.e.keysInSlot(slot.Slot(n))))
	}
}
