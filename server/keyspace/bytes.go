package keyspace

import "bytes"

// EditBytes returns the value of k for the caller to change in place, padded
// with zeros to at least size bytes. A missing key becomes a String; an
// existing one must hold bytes. The changes must be made before the next call
// that writes to the Keyspace or steps a snapshot.
func (db *DB) EditBytes(k Key, size int) []byte {
	t := db.t
	p, c := db.find(k)
	var it Item
	if c != nil {
		t.read(c, &it)
	}
	if c == nil || len(it.Value) < size {
		db.WriteAt(k, size, nil)
		p, c = t.find(k)
	}
	t.preserve(p, c)
	c.mark(flagEdited)
	c.touch(db.ks.stamp(c, k))
	if c.has(flagBlob) {
		if b := t.blob(c); b.shared {
			b.value, b.shared = bytes.Clone(b.value), false
			t.account(c, b)
		}
	}
	t.read(c, &it)
	return it.Value
}
