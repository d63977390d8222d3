package keyspace

import "slices"

// maxScratch bounds the buffer that a table keeps for Open.
const maxScratch = 64 << 10

// Open is Read for a caller that may change the value, if it is of type want. The
// Object, or the bytes of Value, can then be edited in place, and Value has
// capacity for room more bytes, even if k is absent. After any edit the caller
// must Set or Delete k, before it opens or uses another key. Value may be a
// copy, which the next Open overwrites.
func (db *DB) Open(k Key, want Type, room int, it *Item) {
	t := db.t
	*it = Item{}
	p, c := db.find(k)
	if c != nil {
		c.touch(db.ks.stamp(c, k))
		if t.read(c, it); it.Type != want {
			return
		}
		t.preserve(p, c)
		if it.Object != nil {
			return
		}
		if own := t.ownBytes(c); own != nil && cap(own)-len(own) >= room {
			it.Value = own
			return
		}
	}
	if size := len(it.Value) + room; size > maxScratch {
		it.Value = append(make([]byte, 0, size), it.Value...)
	} else {
		t.scratch = append(slices.Grow(t.scratch[:0], size), it.Value...)
		it.Value = t.scratch
	}
}

// ownBytes returns the value of c with the spare room after it, or nil if
// others rely on those bytes.
func (t *table) ownBytes(c cell) []byte {
	if !c.has(flagBlob) {
		_, value, end := layout(c.header())
		return c[value:end:classSizes[classFor(end)]]
	}
	if b := t.blob(c); !b.shared {
		return b.value
	}
	return nil
}
