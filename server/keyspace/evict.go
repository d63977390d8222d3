package keyspace

import (
	"math/bits"
	"math/rand/v2"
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
	// Samples is how many keys of each database an eviction looks at, on average.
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
	// order is the key's rank above luckBits of luck. The lowest goes first. Luck
	// decides ties, which would else go against old keys and database 0.
	order             uint64
	entry             slot
	db, bucket, index uint8
}

const (
	luckBits = 16
	maxRank  = 1<<(64-luckBits) - 1 // as an expiry, it is after the year 10000
)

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
	for i := range ks.dbs[:ks.inUse] {
		if n := ks.evictable(ks.dbs[i].t); n > 0 {
			cost += ks.dbs[i].sample(min(n, max(ks.policy.Samples, 1)))
		}
	}
	if len(ks.pool) == 0 && ks.dbs[0].Hidden() > 0 {
		return 0 // the search may never end
	}
	for len(ks.pool) > 0 {
		best := &ks.pool[len(ks.pool)-1]
		ks.pool = ks.pool[:len(ks.pool)-1]
		db := &ks.dbs[best.db]
		p, c := db.stillRanks(best)
		if c == nil {
			continue
		}
		if ks.lapsed(c) {
			db.noteExpired(c)
		} else {
			evicted(db.index, db.t.name(c))
		}
		db.t.remove(p, c)
		db.t.shrink(best.entry.prefix())
		break
	}
	return cost
}

// stillRanks returns the cell of a candidate, unless it has gone, moved or been used.
func (db *DB) stillRanks(cand *candidate) (place, cell) {
	t := db.t
	if t.count == 0 {
		return place{}, nil
	}
	p := place{t.segment(cand.entry.prefix()), cand.bucket, cand.index}
	if p.seg.bucket(p.bucket).tag(p.index) == 0 || *p.slot() != cand.entry {
		return place{}, nil
	}
	c := t.slab.cell(cand.entry.ref())
	if db.ks.policy.Volatile && !c.has(flagExpiry) || db.ks.rank(c) > cand.order>>luckBits || t.hides(c) {
		return place{}, nil
	}
	return p, c
}

func (ks *Keyspace) rank(c cell) uint64 {
	var rank int64
	switch ks.policy.Order {
	case LeastRecent:
		rank = accessMask + ks.now/1000 - ks.idleSeconds(c)
	case LeastFrequent:
		rank = int64(ks.frequency(c))
	case SoonestExpiry:
		rank = c.expireAt()
	}
	return uint64(min(max(rank, 0), maxRank))
}

// sample offers the pool want keys from a random place on, if it finds them within
// searchLimit. It takes whole buckets, so the next call makes do with fewer. Among
// volatile keys, the bounds that expiry keeps tell which segments and buckets to
// pass over.
func (db *DB) sample(want int) (cost int) {
	t, volatile := db.t, db.ks.policy.Volatile
	if len(db.ks.pool) > 0 {
		want -= db.surplus
	}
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
	db.surplus = max(-want, 0)
	return max(cost, 1)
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
			if db.t.hides(c) {
				continue
			}
			luck = luck*luckMultiplier + 1
			if order := ks.rank(c)<<luckBits | luck>>(64-luckBits); len(ks.pool) < poolSize || order < ks.pool[0].order {
				cand := ks.admit(order)
				cand.entry, cand.db, cand.bucket, cand.index = *p.slot(), uint8(db.index), at, p.index
			}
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

// admit adds a candidate to the pool, which is in falling order. If that is full,
// the candidate must be better than its first, which makes room.
func (ks *Keyspace) admit(order uint64) *candidate {
	pool, worse := ks.pool, 0
	for i := range pool {
		_, less := bits.Sub64(order, pool[i].order, 0) // a branch would be a guess
		worse += int(less)
	}
	if len(pool) == poolSize {
		worse--
		copy(pool, pool[1:worse+1])
	} else {
		pool = append(pool, candidate{})
		copy(pool[worse+1:], pool[worse:])
		ks.pool = pool
	}
	pool[worse].order = order
	return &pool[worse]
}
