package keyspace

import (
	"math/rand/v2"
	"slices"
)

const cursorEnd = segmentBuckets << prefixBits

// Scan visits about count keys from cursor on, and returns the cursor to
// continue from. A scan starts and ends at 0. It visits exactly once each key
// that exists throughout, however the table grows or shrinks in between calls.
// Expired keys are passed over, and deleted as by a lookup. visit must not use the Keyspace.
//
// The cursor is a position in the order of (home bucket, prefix). That depends
// on a key's hash alone, and in it one segment's share of one home bucket, a
// handful of keys, is a contiguous range.
func (db *DB) Scan(cursor uint64, count int, visit func(name []byte, t Type)) uint64 {
	t := db.t
	if t.count == 0 {
		return 0
	}
	defer db.lookUpLapsed()
	cursor %= cursorEnd
	// Empty buckets cost little, but must not make a call unbounded.
	const stepsPerKey = 10
	steps := max(min(count, cursorEnd/stepsPerKey)*stepsPerKey, segmentBuckets)
	if count >= t.count {
		steps = cursorEnd
	}
	for seen, fetched := 0, 0; steps > 0 && (seen < count || count >= t.count); steps-- {
		if fetched == 0 {
			fetched = db.prefetchFrom(cursor, count-seen)
		}
		fetched--
		home, prefix := uint8(cursor>>prefixBits), int(cursor%prefixEnd)
		s := t.segment(prefix)
		seen += db.visitHome(s, home, prefix, visit)
		_, end := s.span(prefix)
		if cursor += uint64(end - prefix); cursor == cursorEnd {
			return 0
		}
	}
	return cursor
}

// prefetchFrom draws in about keys keys from cursor on, and returns how many
// steps of a scan they take.
func (db *DB) prefetchFrom(cursor uint64, keys int) (steps int) {
	const keysPerStep, usualName = 3, 24
	var homes [16]*bucket
	for ; steps < min(max(keys/keysPerStep, 1), len(homes)) && cursor < cursorEnd; steps++ {
		prefix := int(cursor % prefixEnd)
		s := db.t.segment(prefix)
		homes[steps] = s.bucket(uint8(cursor >> prefixBits))
		_, end := s.span(prefix)
		cursor += uint64(end - prefix)
	}
	db.touchCells(homes[:steps], headerSize+usualName)
	return steps
}

// visitHome visits the keys of s that have this home and at least this prefix.
func (db *DB) visitHome(s *segment, home uint8, prefix int, visit func([]byte, Type)) (seen int) {
	for at, step := home, uint8(1); ; at, step = at+step, step+1 {
		b := s.bucket(at)
		for m := b.occupied(); m != 0; m = m.rest() {
			entry := b.slots[m.first()]
			if entry.home() != home || entry.prefix() < prefix {
				continue
			}
			seen++
			switch c := db.t.slab.cell(entry.ref()); {
			case db.t.hides(c):
			case db.ks.lapsed(c):
				db.noteLapsed(c)
			default:
				visit(db.t.name(c), c.kind())
			}
		}
		if b.overflow() == 0 || step == 0 {
			return seen
		}
	}
}

// noteLapsed keeps an expired key for when the table may be changed again.
func (db *DB) noteLapsed(c cell) {
	if db.ks.Expiry == DeleteExpired {
		db.lapsed = append(db.lapsed, NewKey(slices.Clone(db.t.name(c))))
	}
}

func (db *DB) lookUpLapsed() {
	for _, k := range db.lapsed {
		db.find(k)
	}
	db.lapsed = nil
}

// All yields every live key, in no particular order. The loop must not change
// the Keyspace.
func (db *DB) All(yield func(name []byte, it Item) bool) {
	t := db.t
	for _, r := range slices.Compact(slices.Clone(t.dir)) {
		for p := range r.seg.places {
			c := t.slab.cell(p.slot().ref())
			if db.ks.lapsed(c) || t.hides(c) {
				continue
			}
			var it Item
			t.read(c, &it)
			if !yield(t.name(c), it) {
				return
			}
		}
	}
}

// RandomKey returns the name of a live key, if there is one. When nearly all
// keys have expired and await deletion, it has to search for it.
func (db *DB) RandomKey() (name []byte, ok bool) {
	const tries = 256
	t := db.t
	if t.count == t.hiddenKeys() {
		return nil, false
	}
	for range tries {
		switch c := t.sample(); {
		case c == nil || t.hides(c):
		case !db.ks.lapsed(c):
			return t.name(c), true
		default:
			db.noteLapsed(c)
			db.lookUpLapsed()
		}
	}
	for name := range db.All {
		return name, true
	}
	return nil, false
}

// sample returns a random cell of a random segment, or nil if that is empty.
func (t *table) sample() cell {
	s := t.dir[rand.IntN(len(t.dir))].seg
	if s.count == 0 {
		return nil
	}
	// Guessing is uniform, and even with one key in the segment it takes under
	// two thousand guesses on average.
	for {
		n := rand.IntN(segmentBuckets * bucketSlots)
		if b, i := s.bucket(uint8(n/bucketSlots)), uint8(n%bucketSlots); b.tag(i) != 0 {
			return t.slab.cell(b.slots[i].ref())
		}
	}
}
