package keyspace

// ExpiryMode says what becomes of a key whose time has passed.
type ExpiryMode uint8

const (
	// DeleteExpired deletes it and calls OnExpire. This is a master's mode.
	DeleteExpired ExpiryMode = iota
	// HideExpired treats it as absent but keeps it, for only the master decides
	// when a key goes. This is the mode for a replica's clients.
	HideExpired
	// KeepExpired treats it as live. This is the mode for applying a master's
	// stream and for loading, which must not depend on the local clock.
	KeepExpired
)

// Expired returns how many keys have been deleted because their time passed.
func (ks *Keyspace) Expired() int64 { return ks.expired }

// lapsed reports whether c counts as gone.
func (ks *Keyspace) lapsed(c cell) bool {
	return c.has(flagExpiry) && c.expireAt() < ks.now && ks.Expiry != KeepExpired
}

func (db *DB) noteExpired(c cell) {
	db.ks.expired++
	if db.ks.OnExpire != nil {
		db.ks.OnExpire(db.index, db.t.name(c))
	}
}

func (db *DB) expire(p place, c cell) {
	db.noteExpired(c)
	db.t.remove(p, c)
}

// sweep is a table's progress in active expiry. Tables, segments and buckets
// each keep a lower bound on their keys' expiry times. Writes only ever lower a
// bound; a sweep descends where one has passed, and makes it exact again. So
// finding a due key costs a look at a bucket, and an index of two bytes a key.
type sweep struct {
	earliest int64 // the table's bound
	prefix   int   // where the current pass resumes
	seen     int64 // the bound over what the pass has covered, and writes since it began
}

// trackExpiry records that the expiry at p changes from was to at.
func (t *table) trackExpiry(p place, was, at int64) {
	if was != 0 {
		t.expiring--
	}
	if at != 0 {
		t.expiring++
		if was == 0 || at < was {
			t.schedule(p, at)
		}
	}
}

func (t *table) schedule(p place, at int64) {
	s := p.seg
	if s.due == nil {
		s.due = new([segmentBuckets]int64)
		for i := range s.due {
			s.due[i] = never
		}
		t.scheduled++
	}
	due := &present(s.due)[p.bucket]
	*due = min(*due, at)
	s.earliest = min(s.earliest, at)
	t.sweep.earliest = min(t.sweep.earliest, at)
	t.sweep.seen = min(t.sweep.seen, at)
}

// Expires reports whether any key, or part of one, has an expiry time.
func (ks *Keyspace) Expires() bool {
	for i := range ks.dbs {
		if db := &ks.dbs[i]; db.Expiring() > 0 || db.Perishable() > 0 {
			return true
		}
	}
	return false
}

// ExpireDue deletes keys whose time has passed, and reports whether it stopped
// for lack of budget. A unit of budget is about one cache miss: a look at one
// key. It does nothing unless the mode is DeleteExpired, and next to nothing
// while no key is due.
func (ks *Keyspace) ExpireDue(budget int) (more bool) {
	if ks.Expiry != DeleteExpired {
		return false
	}
	for range ks.dbs {
		// Move on even when the budget runs out, so that no database starves.
		db := &ks.dbs[ks.sweeping]
		ks.sweeping = (ks.sweeping + 1) % Databases
		for db.t.sweep.earliest < ks.now {
			if budget <= 0 {
				return true
			}
			budget -= db.sweepNext(budget)
		}
	}
	return false
}

// sweepNext works on the segment at the sweep's position, moves on if it is
// finished, and returns the cost.
func (db *DB) sweepNext(budget int) (cost int) {
	t, now := db.t, db.ks.now
	prefix := t.sweep.prefix
	s := t.segment(prefix)
	if s.earliest < now {
		s.earliest = never
		db.prefetchDue(s, now, budget)
		for at := range s.due {
			if s.due[at] < now && cost < budget {
				cost += db.sweepBucket(s, uint8(at))
			}
			s.earliest = min(s.earliest, s.due[at])
		}
		const boundsCost = 4
		cost += boundsCost
	}
	if s.earliest >= now {
		t.sweep.seen = min(t.sweep.seen, s.earliest)
		if _, t.sweep.prefix = s.span(prefix); t.sweep.prefix == prefixEnd {
			t.sweep = sweep{earliest: t.sweep.seen, seen: never}
		}
	}
	t.shrink(prefix)
	return cost + 1
}

// prefetchDue draws in the keys that a sweep of s will look at within budget.
func (db *DB) prefetchDue(s *segment, now int64, budget int) {
	var due [segmentBuckets]*bucket
	n := 0
	for at := range s.due {
		if s.due[at] < now && n*bucketSlots/2 < budget {
			due[n] = s.bucket(uint8(at))
			n++
		}
	}
	db.touchCells(due[:n], headerSize+expirySize)
}

func (db *DB) sweepBucket(s *segment, at uint8) (cost int) {
	s.due[at] = never
	for m := s.bucket(at).occupied(); m != 0; m = m.rest() {
		p := place{s, at, m.first()}
		switch c := db.t.slab.cell(p.slot().ref()); {
		case db.ks.lapsed(c) && db.t.hides(c):
			s.due[at] = min(s.due[at], db.ks.now+hiddenRecheck)
		case db.ks.lapsed(c):
			db.expire(p, c)
		case c.has(flagExpiry):
			s.due[at] = min(s.due[at], c.expireAt())
		}
		cost++
	}
	return cost
}
