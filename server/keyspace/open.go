package keyspace

import "slices"

// maxScratch bounds the buffer that a table keeps for Open.
const maxScratch = 64 << 10

// Open is Read for a caller that may change the value, if it is of type want. The
// Object, or the bytes of Value, can then be edited in place, and Value has
// capacity for room more bytes, even if k is absent. After any edit the caller
// must Commit or Delete k, before it opens or uses another key. Value may be a
// copy, which the next Open overwrites.
func (db *DB) Open(k Key, want Type, room int, it *Item) {
	c := db.open(k, want, it)
	if c != nil {
		if it.Type != want || it.Object != nil {
			return
		}
		if own := db.t.ownBytes(c); own != nil {
			it.Value = db.MakeRoom(own, room)
			return
		}
	}
	it.Value = db.t.copyWithRoom(it.Value, room)
}

// OpenToReplace is Open for a caller that leaves the bytes of Value alone, and
// commits others. It reports whether k exists.
func (db *DB) OpenToReplace(k Key, want Type, it *Item) bool { return db.open(k, want, it) != nil }

func (db *DB) open(k Key, want Type, it *Item) cell {
	*it = Item{}
	p, c := db.find(k)
	if c != nil {
		c.touch(db.ks.stamp(c, k))
		if db.t.read(c, it); it.Type == want {
			db.t.preserve(p, c)
			it.opened = p.slot().ref()
		}
	}
	return c
}

// MakeRoom gives a value from Open capacity for room more bytes. A caller that
// seldom lengthens a value asks for it here, and spares Open the copy.
func (db *DB) MakeRoom(value []byte, room int) []byte {
	if cap(value)-len(value) >= room {
		return value
	}
	return db.t.copyWithRoom(value, room)
}

func (t *table) copyWithRoom(value []byte, room int) []byte {
	const least = 256 // so that a new value has room for a header too
	if size := max(len(value)+room, least); size <= maxScratch {
		t.scratch = append(slices.Grow(t.scratch[:0], size), value...)
		return t.scratch
	}
	return slices.Grow(slices.Clip(value), max(room, 1))
}

// ownBytes returns the value of c with the spare room after it, or nil if
// others rely on those bytes.
func (t *table) ownBytes(c cell) []byte {
	if !c.has(flagBlob) {
		_, value, end := layout(c.header())
		return c[value:end:c.capacity()]
	}
	if b := t.blob(c); !b.shared {
		return b.value
	}
	return nil
}

// Commit is Put, and spares the search if the Item comes from Open and the value
// can stay where it is.
func (db *DB) Commit(k Key, it *Item) {
	if it.opened == 0 || !db.t.update(db.t.slab.cell(it.opened), k.Name, it) {
		db.Put(k, it)
	}
}

// update stores it in c, if that is still the key's cell and suits the value. A
// value that has shrunk a little keeps its room, so that one which gains and loses
// an element by turns does not move each time.
func (t *table) update(c cell, name []byte, it *Item) bool {
	h := c.header()
	start, value, _ := layout(h)
	if c.kind() != it.Type || c.has(flagEdited) != it.Edited || c.expireAt() != it.ExpireAt || string(c[start:value]) != string(name) {
		return false
	}
	if h&flagBlob != 0 {
		b := t.blob(c)
		if it.Object == nil || it.Object != b.object {
			return false
		}
		t.account(c, b)
		return true
	}
	const leastKept, keptShare = 32, 8
	class, size := c.class(), value+len(it.Value)
	if unused := classSizes[class] - size; it.Object != nil || size-start > maxInline || unused < 0 || unused > leastKept+size/keptShare {
		return false
	}
	spare := uint64(class - classFor(size))
	if spare > spareMask {
		return false
	}
	c.setHeader(h&^(spareMask<<spareShift|lengthMask<<valueShift) | spare<<spareShift | uint64(len(it.Value))<<valueShift)
	copy(c[value:], it.Value)
	return true
}
