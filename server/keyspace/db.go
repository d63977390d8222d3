package keyspace

import "time"

// DB is one numbered database. Its methods copy the names and bytes they keep,
// and treat a key whose time has passed as Keyspace.Expiry says.
type DB struct {
	ks    *Keyspace
	index int
	t     *table
	// lapsed holds the expired keys that a Scan has met so far.
	lapsed []Key
	// stretch is where the next samples for eviction come from.
	stretch stretch
	// surplus is how many more keys have been sampled than were wanted.
	surplus int
}

// Index returns the database's number.
func (db *DB) Index() int { return db.index }

// Len returns the number of keys, counting expired ones not yet deleted.
func (db *DB) Len() int { return db.t.count }

// Expiring returns how many of those keys have an expiry time.
func (db *DB) Expiring() int { return db.t.expiring }

// Flush empties the database, in constant time.
func (db *DB) Flush() { db.install(newTable()) }

// find returns the place and cell of a key, or a nil cell if it is absent or expired.
func (db *DB) find(k Key) (place, cell) {
	p, c := db.t.find(k)
	if c != nil && db.ks.lapsed(c) {
		if db.ks.Expiry == DeleteExpired {
			db.expire(p, c)
			db.t.shrink(k.hash.prefix())
		}
		return place{}, nil
	}
	return p, c
}

// Get returns what k holds, and counts as an access to it.
func (db *DB) Get(k Key) (it Item, ok bool) {
	ok = db.Read(k, &it)
	return it, ok
}

// Read is Get into a zero Item. Copying an Item that has just been written
// stalls the processor, so this is the form for frequent commands.
func (db *DB) Read(k Key, it *Item) bool {
	_, c := db.find(k)
	if c == nil {
		return false
	}
	if !db.ks.NoTouch {
		c.touch(db.ks.stamp(c, k))
	}
	db.t.read(c, it)
	return true
}

// Peek is Get without counting as an access.
func (db *DB) Peek(k Key) (it Item, ok bool) {
	_, c := db.find(k)
	if c == nil {
		return it, false
	}
	db.t.read(c, &it)
	return it, true
}

// Idle returns the time since k was last accessed, in whole seconds. Like
// Redis's, the count starts over after 194 days.
func (db *DB) Idle(k Key) (time.Duration, bool) {
	_, c := db.find(k)
	if c == nil {
		return 0, false
	}
	return db.ks.idle(c), true
}

// SetIdle makes Idle count on from idle, or from the most that it can.
func (db *DB) SetIdle(k Key, idle time.Duration) {
	if _, c := db.find(k); c != nil {
		c.touch((db.ks.clock - min(uint64(idle/time.Second), accessMask)) & accessMask << accessShift)
	}
}

// Set makes k hold it, whose Type must not be None, and reports whether it
// replaced a live key.
func (db *DB) Set(k Key, it Item) (replaced bool) { return db.Put(k, &it) }

// Put is to Set as Read is to Get.
func (db *DB) Put(k Key, it *Item) (replaced bool) {
	t := db.t
	p, c := t.find(k)
	if c == nil {
		db.ks.inUse = max(db.ks.inUse, db.index+1)
		t.insert(k, it, db.ks.stamp(nil, k))
		db.noteCreated(k)
		return false
	}
	replaced = !db.ks.lapsed(c)
	if !replaced && db.ks.Expiry == DeleteExpired {
		db.noteExpired(c)
	}
	t.preserve(p, c)
	if replaced {
		t.overwrite(p, c, k, it, db.ks.stamp(c, k))
	} else {
		t.overwrite(p, c, k, it, db.ks.stamp(nil, k))
	}
	if !replaced {
		db.noteCreated(k)
	}
	return replaced
}

func (db *DB) noteCreated(k Key) {
	if db.ks.OnCreate != nil {
		db.ks.OnCreate(db.index, k.Name)
	}
}

// Delete removes k and reports whether it was live.
func (db *DB) Delete(k Key) bool {
	p, c := db.t.find(k)
	if c == nil {
		return false
	}
	live := !db.ks.lapsed(c)
	if !live && db.ks.Expiry == DeleteExpired {
		db.noteExpired(c)
	}
	db.t.remove(p, c)
	db.t.shrink(k.hash.prefix())
	return live
}

// SetExpiry changes k's ExpireAt, and reports whether k exists.
func (db *DB) SetExpiry(k Key, at int64) bool {
	p, c := db.find(k)
	if c == nil {
		return false
	}
	db.t.preserve(p, c)
	db.t.reschedule(p, c, at, db.ks.stamp(c, k))
	return true
}

// WriteAt writes data at offset in the value of k, padding with zeros up to
// there, and returns the value's new length. A missing key becomes a String;
// an existing one must hold bytes. Appending takes amortised time in
// proportion to len(data).
func (db *DB) WriteAt(k Key, offset int, data []byte) int {
	t := db.t
	p, c := db.find(k)
	it := Item{Type: String}
	if c != nil {
		t.preserve(p, c)
		if c.has(flagBlob) {
			c.mark(flagEdited)
			c.touch(db.ks.stamp(c, k))
			return t.writeBlob(c, offset, data)
		}
		t.read(c, &it)
	}
	if end := offset + len(data); end > maxCell {
		it.Value = patch(append(make([]byte, 0, end), it.Value...), offset, data)
		it.Shared = true
	} else {
		t.scratch = patch(append(t.scratch[:0], it.Value...), offset, data)
		it.Value = t.scratch
	}
	it.Edited = true
	db.Set(k, it)
	if it.Shared {
		_, c = t.find(k)
		t.blob(c).shared = false // the buffer was made above, so nobody else has it
	}
	return len(it.Value)
}

// Edit lets change modify the Object that k holds, and reports whether it
// holds one. An Object must be modified in no other way, or snapshots and the
// memory account would miss the change. change must not use the Keyspace.
func (db *DB) Edit(k Key, change func(Object)) bool {
	p, c := db.find(k)
	if c == nil || !c.has(flagBlob) {
		return false
	}
	b := db.t.blob(c)
	if b.object == nil {
		return false
	}
	db.t.preserve(p, c)
	c.touch(db.ks.stamp(c, k))
	change(b.object)
	db.t.account(c, b)
	return true
}

// Move gives what k holds, with its expiry, to the key dst of database to, and
// reports whether k exists. It does not copy a large value.
func (db *DB) Move(k Key, to *DB, dst Key) bool {
	p, c := db.find(k)
	if c == nil {
		return false
	}
	if to == db && string(k.Name) == string(dst.Name) {
		return true
	}
	db.t.preserve(p, c)
	var it Item
	db.t.share(c, &it)
	to.Set(dst, it)
	return db.Delete(k)
}
