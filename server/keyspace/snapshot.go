package keyspace

import (
	"errors"

	hashslot "github.com/picket-ha/picket/internal/slot"
)

// ErrSnapshotRunning is returned for a snapshot begun before the last has ended.
var ErrSnapshotRunning = errors.New("a snapshot is already in progress")

// SaveFunc receives one key of a snapshot. It must not use the Keyspace, and
// must be done with name and it when it returns, except for a Shared Value.
type SaveFunc func(db int, name []byte, it Item)

// Snapshot delivers each key exactly once, as it was when the snapshot began,
// while the Keyspace goes on changing. Keys past their time are included.
//
// Step walks the tables and delivers the keys that have not been delivered yet.
// A write to such a key delivers it first, and only it, so a write's cost stays
// constant. A new key counts as delivered. One bit a slot records this, valid
// for one snapshot version, so neither starting nor cancelling visits a segment.
// A flushed or replaced table simply lives on until the walk is through with it.
type Snapshot struct {
	ks   *Keyspace
	cuts []*cut
	save SaveFunc
	// No cut ends while there are loans, so that writes still recall them.
	borrow BorrowFunc
	loans  []loan
	only   *hashslot.Set
}

// cut is a snapshot's hold on one table.
type cut struct {
	t        *table
	db       int // the table's number when the snapshot began
	prefix   int // every key with a lower prefix has been delivered
	snapshot *Snapshot
}

// Snapshot begins a snapshot, in constant time. Until Step reports it done or
// it is cancelled, save is called from Step and from within writes, for keys of
// any database in any order.
func (ks *Keyspace) Snapshot(save SaveFunc) (*Snapshot, error) {
	if ks.snapshot != nil {
		return nil, ErrSnapshotRunning
	}
	s := &Snapshot{ks: ks, save: save}
	for i := range ks.dbs {
		if t := ks.dbs[i].t; t.count > 0 {
			t.version++
			t.cut = &cut{t: t, db: i, snapshot: s}
			s.cuts = append(s.cuts, t.cut)
		}
	}
	ks.snapshot = s
	return s, nil
}

// Step delivers about budget bytes of keys and values, and reports whether the
// snapshot has ended. With a positive budget it always makes progress.
func (s *Snapshot) Step(budget int) (done bool) {
	for len(s.cuts) > 0 {
		if budget <= 0 || s.ks.StepLoans() {
			return false
		}
		c := s.cuts[0]
		if c.prefix < prefixEnd {
			budget = c.advance(budget)
		}
		if c.prefix == prefixEnd && len(s.loans) == 0 {
			c.t.cut, s.cuts[0], s.cuts = nil, nil, s.cuts[1:]
		}
	}
	s.Cancel()
	return true
}

// Cancel ends the snapshot. It does nothing to one that has ended.
func (s *Snapshot) Cancel() {
	for _, c := range s.cuts {
		c.t.cut = nil
	}
	for _, l := range s.loans {
		l.Cancel()
	}
	s.cuts, s.loans = nil, nil
	if s.ks.snapshot == s {
		s.ks.snapshot = nil
	}
}

// advance works on the segment at the cut's position, and returns the budget
// left. It starts the segment over each time, since a split or merge may have
// rearranged it; the saved bits make that cheap.
func (c *cut) advance(budget int) int {
	const segmentCost = 2048 // a look through a segment, in bytes' worth of work
	t := c.t
	s := t.segment(c.prefix)
	var room [2 * prefetchGroup]place
	batch := room[:0]
	for p := range s.places {
		if t.isSaved(p) {
			continue
		}
		if batch = append(batch, p); len(batch) == len(room) {
			if budget, batch = c.deliverWithin(budget, batch), room[:0]; budget <= 0 {
				return budget
			}
		}
	}
	if budget = c.deliverWithin(budget, batch); budget <= 0 {
		return budget
	}
	_, c.prefix = s.span(c.prefix)
	return budget - segmentCost
}

// deliverWithin saves the entries at places until the budget is spent, and returns
// what is left of it. It first loads their cells in a loop that is short enough for
// the cache misses to overlap.
func (c *cut) deliverWithin(budget int, places []place) int {
	t := c.t
	var sum uint64
	for _, p := range places {
		cell := t.slab.cell(p.slot().ref())
		sum += uint64(cell[0]) + uint64(cell[min(cacheLine, len(cell))-1])
	}
	c.snapshot.ks.touched += sum
	for _, p := range places {
		t.markSaved(p)
		if budget -= c.deliver(t.slab.cell(p.slot().ref())); budget <= 0 {
			break
		}
	}
	return budget
}

// deliver saves a cell and returns its size.
func (c *cut) deliver(cell cell) int {
	name := c.t.name(cell)
	if c.snapshot.omits(name) {
		return headerSize + len(name)
	}
	var it Item
	c.t.share(cell, &it)
	size := headerSize + len(name) + len(it.Value)
	if it.Object != nil {
		size += it.Object.Size()
	}
	if s := c.snapshot; s.lends(it.Object) {
		s.loans = append(s.loans, loan{s.borrow(c.db, name, it), it.Object})
	} else {
		s.save(c.db, name, it)
	}
	return size
}

// preserve must precede every change to the entry at p.
func (t *table) preserve(p place, c cell) {
	if t.cut != nil {
		t.saveBeforeChange(p, c)
	}
}

func (t *table) saveBeforeChange(p place, c cell) {
	t.saveOnce(p, c)
	t.recall(c)
}

func (t *table) saveOnce(p place, c cell) {
	if !t.isSaved(p) {
		t.markSaved(p)
		t.cut.deliver(c)
	}
}

func (t *table) isSaved(p place) bool {
	return p.seg.version == t.version && p.seg.saved[p.bucket]>>p.index&1 != 0
}

func (t *table) markSaved(p place) { t.setSaved(p, true) }

func (t *table) setSaved(p place, saved bool) {
	s := p.seg
	if s.version != t.version {
		s.version, s.saved = t.version, new([segmentBuckets]uint8)
	}
	if saved {
		s.saved[p.bucket] |= 1 << p.index
	} else {
		s.saved[p.bucket] &^= 1 << p.index
	}
}
