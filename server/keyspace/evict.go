package keyspace

import (
	"math/rand/v2"
	"time"
)

// Order says which keys are evicted first.
type Order uint8

// The orders. Never evicts nothing.
const (
	Never Order = iota
	LeastRecent
	LeastFrequent
	AtRandom
	SoonestExpiry
)

// Policy is how keys are chosen for eviction.
type Policy struct {
	Order Order
	// Volatile spares the keys that have no expiry. SoonestExpiry needs it.
	Volatile bool
	// Samples is the fewest keys of each database that an eviction looks at.
	Samples int
	Counting
}

const (
	// poolSize is how many of the best candidates are remembered between evictions.
	poolSize = 16
	// searchLimit bounds the keys and segments that one sample of a database
	// looks at, when few keys have an expiry.
	searchLimit = 1024
)

// candidate is a key that may be evicted. It is checked again when its turn
// comes, so nothing has to tell the pool of changes.
type candidate struct {
	rank  int64  // the lowest goes first
	luck  uint32 // decides ties, which would else go against old keys and database 0
	db    int
	place place
	entry slot
}

func (c *candidate) before(other *candidate) bool {
	return c.rank < other.rank || c.rank == other.rank && c.luck < other.luck
}

// SetPolicy chooses how uses are recorded and keys evicted.
func (ks *Keyspace) SetPolicy(p Policy) {
	if p != ks.policy {
		ks.policy, ks.pool = p, nil
	}
}

func (ks *Keyspace) evictable(t *table) int {
	switch {
	case ks.policy.Order == Never:
		return 0
	case ks.policy.Volatile:
		return t.expiring
	}
	return t.count
}

// Evict tries to delete one key that the policy allows, and calls evicted just
// before, under the rules of OnExpire. It returns its cost, in the units of
// ExpireDue, or 0 if there is no such key. The cost is bounded, so where such
// keys are rare it can take several calls to find one.
func (ks *Keyspace) Evict(evicted func(db int, name []byte)) (cost int) {
	for i := range ks.dbs {
		if n := ks.evictable(ks.dbs[i].t); n > 0 {
			cost += ks.dbs[i].sample(min(n, max(ks.policy.Samples, 1)))
		}
	}
	for len(ks.pool) > 0 {
		last := len(ks.pool) - 1
		best := ks.pool[last]
		ks.pool[last].place.seg, ks.pool = nil, ks.pool[:last]
		db := &ks.dbs[best.db]
		c := db.stillRanks(&best)
		if c == nil {
			continue
		}
		if ks.lapsed(c) {
			db.noteExpired(c)
		} else {
			evicted(db.index, db.t.name(c))
		}
		db.t.remove(best.place, c)
		db.t.shrink(best.entry.prefix())
		break
	}
	return cost
}

// stillRanks returns the cell of a candidate, unless it has gone, moved or been used.
func (db *DB) stillRanks(cand *candidate) cell {
	t, p := db.t, cand.place
	if t.count == 0 || t.segment(cand.entry.prefix()) != p.seg || p.seg.bucket(p.bucket).tag(p.index) == 0 || *p.slot() != cand.entry {
		return nil
	}
	c := t.slab.cell(cand.entry.ref())
	if db.ks.policy.Volatile && !c.has(flagExpiry) || db.ks.rank(c) > cand.rank {
		return nil
	}
	return c
}

func (ks *Keyspace) rank(c cell) int64 {
	switch ks.policy.Order {
	case LeastRecent:
		return ks.now/1000 - int64(ks.idle(c)/time.Second)
	case LeastFrequent:
		return int64(ks.frequency(c))
	case SoonestExpiry:
		return c.expireAt()
	}
	return 0
}

// sample offers the pool at least want keys from a random place on, if it finds
// them within searchLimit. Among volatile keys, the bounds that expiry keeps
// tell which segments and buckets to pass over.
func (db *DB) sample(want int) (cost int) {
	t, volatile := db.t, db.ks.policy.Volatile
	db.drawStretch()
	prefix := db.stretch.prefix
	for left := t.segments; left > 0 && want > 0 && cost < searchLimit; left-- {
		s := t.segment(prefix)
		if cost++; s.count == 0 || volatile && s.earliest == never {
			db.stretch.left = 0
		} else {
			found, looked := db.sampleSegment(s, want)
			want, cost = want-found, cost+looked
		}
		_, prefix = s.span(prefix)
		prefix %= prefixEnd
	}
	return cost
}

// stretch is consecutive buckets from a random place, which hold keys as random as
// any. They are prefetched together, and serve several samples.
type stretch struct {
	prefix int
	next   uint8
	left   int
}

// drawStretch starts a new stretch if the last is used up.
func (db *DB) drawStretch() {
	const usualSample = 2
	if db.stretch.left >= usualSample {
		return
	}
	var buckets [16]*bucket
	db.stretch = stretch{rand.IntN(prefixEnd), uint8(rand.Uint32()), len(buckets)}
	s := db.t.segment(db.stretch.prefix)
	for i := range buckets {
		buckets[i] = s.bucket(db.stretch.next + uint8(i))
	}
	db.touchCells(buckets[:], headerSize)
}

func (db *DB) sampleSegment(s *segment, want int) (found, looked int) {
	// One random number serves for a sample, stepped by a congruential generator.
	const luckMultiplier = 6364136223846793005
	ks, earliest, luck := db.ks, int64(never), rand.Uint64()
	for range segmentBuckets {
		at, due := db.stretch.next, int64(never)
		db.stretch.next++
		db.stretch.left--
		if ks.policy.Volatile && s.due[at] == never {
			continue
		}
		for m := s.bucket(at).occupied(); m != 0; m, looked = m.rest(), looked+1 {
			p := place{s, at, m.first()}
			c := db.t.slab.cell(p.slot().ref())
			if c.has(flagExpiry) {
				due = min(due, c.expireAt())
			} else if ks.policy.Volatile {
				continue
			}
			luck = luck*luckMultiplier + 1
			ks.offer(&candidate{ks.rank(c), uint32(luck >> 32), db.index, p, *p.slot()})
			found++
		}
		if s.due != nil {
			s.due[at] = due // exact again, so that the next search is shorter
		}
		if earliest = min(earliest, due); found >= want {
			return found, looked
		}
	}
	s.earliest = earliest
	return found, looked
}

// offer keeps the pool in falling order of rank.
func (ks *Keyspace) offer(cand *candidate) {
	pool, at := ks.pool, 0
	switch {
	case len(pool) < poolSize:
		pool = append(pool, *cand)
		ks.pool = pool
		for at = len(pool) - 1; at > 0 && !cand.before(&pool[at-1]); at-- {
			pool[at] = pool[at-1]
		}
	case cand.before(&pool[0]):
		for ; at+1 < len(pool) && cand.before(&pool[at+1]); at++ {
			pool[at] = pool[at+1]
		}
	default:
		return
	}
	pool[at] = *cand
}
