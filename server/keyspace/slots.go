package keyspace

import (
	hashslot "github.com/picket-ha/picket/internal/slot"
)

// hiddenRecheck is how long, in milliseconds, expiry leaves a hidden key alone
// before it looks again.
const hiddenRecheck = 1000

// census counts a table's keys by hash slot. There is no index by slot, which
// would cost memory for every key: [DB.Walk] finds a slot's keys.
type census struct {
	counts [hashslot.Count]uint32
	hidden hashslot.Set
	// hiddenKeys is the sum of the hidden slots' counts.
	hiddenKeys int
}

func (c *census) note(name []byte, change int) {
	n := hashslot.Of(name)
	c.counts[n] += uint32(change)
	if c.hidden.Has(n) {
		c.hiddenKeys += change
	}
}

// CountSlots makes the database count its keys by hash slot from now on, through
// Flush and Replace. The first call takes time in proportion to the keys.
func (db *DB) CountSlots() { db.t.takeCensus() }

func (t *table) takeCensus() {
	if t.census != nil {
		return
	}
	t.census = new(census)
	for prefix := 0; prefix < prefixEnd; {
		prefix = t.walk(prefix, func(name []byte) { t.census.note(name, 1) })
	}
}

// install makes t the database's contents.
func (db *DB) install(t *table) {
	old := db.t.census
	if db.t = t; old != nil {
		t.takeCensus()
		db.Hide(old.hidden)
	}
}

// InSlot returns the number of keys in a slot. Like the methods below, it needs CountSlots.
func (db *DB) InSlot(n hashslot.Slot) int { return int(db.t.census.counts[n]) }

// InSlots returns the number of keys in a set of slots.
func (db *DB) InSlots(slots *hashslot.Set) (sum int) {
	for n := range slots.All {
		sum += db.InSlot(n)
	}
	return sum
}

// Hide sets the slots whose keys are stored for another node. Those keys are
// found by name and saved like others, but are never listed, evicted or expired unasked.
func (db *DB) Hide(slots hashslot.Set) {
	db.t.census.hidden, db.t.census.hiddenKeys = slots, db.InSlots(&slots)
}

// Hidden returns how many keys are hidden. It needs no CountSlots.
func (db *DB) Hidden() int { return db.t.hiddenKeys() }

func (t *table) hiddenKeys() int {
	if t.census == nil {
		return 0
	}
	return t.census.hiddenKeys
}

func (t *table) hides(c cell) bool { return t.hiddenKeys() > 0 && t.hidesName(t.name(c)) }

func (t *table) hidesName(name []byte) bool { return t.census.hidden.Has(hashslot.Of(name)) }

// Walk looks at about a thousand keys from cursor on, and visits those that are in
// slots, hidden or expired as they may be. It returns the cursor to continue from.
// A walk starts and ends at 0, and visits once each key that exists throughout.
// visit must not use the Keyspace.
func (db *DB) Walk(cursor int, slots *hashslot.Set, visit func(name []byte)) int {
	return db.t.walk(cursor, func(name []byte) {
		if slots.Has(hashslot.Of(name)) {
			visit(name)
		}
	}) % prefixEnd
}

// walk visits the keys from prefix to the end of its segment, and returns that end.
func (t *table) walk(prefix int, visit func(name []byte)) int {
	if t.count == 0 {
		return prefixEnd
	}
	s := t.segment(prefix)
	for p := range s.places {
		if entry := *p.slot(); entry.prefix() >= prefix {
			visit(t.name(t.slab.cell(entry.ref())))
		}
	}
	_, end := s.span(prefix)
	return end
}

// Only makes the snapshot leave out the keys of all other slots.
func (s *Snapshot) Only(slots *hashslot.Set) { s.only = slots }

func (s *Snapshot) omits(name []byte) bool { return s.only != nil && !s.only.Has(hashslot.Of(name)) }
