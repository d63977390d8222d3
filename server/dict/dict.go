// Package dict is the hash table of large collections, from bytes to bytes.
//
// Entries are numbered from 0 to Len-1 with no gaps: a new one takes the next
// number, and the last takes the number of one that is removed. So a random
// entry is a random number, and a walk from the last number down to 0 meets
// every entry that stays in the table, whatever changes between its steps.
//
// The entries lie in chunks that hold no pointers for the garbage collector to
// follow (chunk.go). An index of small segments leads to them (index.go). It
// grows and shrinks a segment at a time, so it never stops to rehash them all.
// Together they cost 10 to 16 bytes an entry.
//
// The keyspace's table would not serve: it starts at tens of kilobytes, and
// does not number its entries.
package dict

import (
	"hash/maphash"
	"slices"
)

// seed is secret, so that clients cannot choose keys that collide.
var seed = maphash.MakeSeed()

const tableOverhead = 112

// Dict is a table of up to 2^32-1 entries. The zero value is empty. It copies
// what it is given, which must not point into it; slices that it returns are
// valid until it next changes.
type Dict struct {
	chunks []*chunk
	index  index
	count  int
	bytes  int // what the chunks hold
}

// Len returns the number of entries.
func (d *Dict) Len() int { return d.count }

// Size returns the bytes that the table occupies.
func (d *Dict) Size() int { return tableOverhead + d.bytes + 8*cap(d.chunks) + d.index.bytes() }

func (d *Dict) chunk(i int) *chunk { return d.chunks[uint(i)/chunkLen] }
func (d *Dict) span(i int) *span   { return &d.chunk(i).spans[uint(i)%chunkLen] }

// At returns entry i. The caller may overwrite the bytes of the value.
func (d *Dict) At(i int) (key, value []byte) { return d.chunk(i).read(*d.span(i)) }

// Key returns the key of entry i.
func (d *Dict) Key(i int) []byte {
	key, _ := d.At(i)
	return key
}

// Value returns the value of entry i, whose bytes the caller may overwrite.
func (d *Dict) Value(i int) []byte {
	_, value := d.At(i)
	return value
}

// Find returns the number of the entry for key.
func (d *Dict) Find(key []byte) (i int, found bool) { return d.find(key, hashOf(key)) }

func hashOf(key []byte) hash { return hash(maphash.Bytes(seed, key)) }

// hashAt returns the hash of entry i, in a time that a long key does not add to.
func (d *Dict) hashAt(i int) hash {
	if s := *d.span(i); s.isLarge() {
		return d.chunk(i).large[s.offset].hash
	}
	return hashOf(d.Key(i))
}

func (d *Dict) find(key []byte, h hash) (i int, found bool) {
	s := d.index.segment(h)
	for step := range s.buckets {
		b := s.probe(h, step)
		for m := b.tagged(h.tag()); m != 0; m = m.rest() {
			if i = int(b.entries[m.first()]); string(d.Key(i)) == string(key) {
				return i, true
			}
		}
		if b.overflow == 0 {
			break
		}
	}
	return 0, false
}

// Add returns the number of the entry for key. It makes one with this value if
// there is none, and otherwise changes nothing.
func (d *Dict) Add(key, value []byte) (i int, added bool) {
	h := hashOf(key)
	if i, found := d.find(key, h); found {
		return i, false
	}
	for d.index.segment(h).isFull() {
		d.grow(h)
	}
	i = d.count
	if i == len(d.chunks)*chunkLen {
		d.addChunk()
	}
	c := d.chunk(i)
	d.bytes -= c.size()
	c.push(key, value)
	d.bytes += c.size()
	d.count++
	d.index.segment(h).add(h, i)
	return i, true
}

// addChunk expects the next chunk to be like the last. Room for a whole chunk
// is a small share only of a table that has many.
func (d *Dict) addChunk() {
	const many = 8
	c := new(chunk)
	if n := len(d.chunks); n >= many {
		c.spans = make([]span, 0, chunkLen)
		c.repack(d.chunks[n-1].live)
	}
	d.chunks = append(d.chunks, c)
	d.bytes += c.size()
}

func (d *Dict) grow(h hash) {
	entries := d.index.segment(h).appendEntries(make([]uint32, 0, maxLoad))
	d.index.grow(h)
	d.reindex(entries)
}

func (d *Dict) reindex(entries []uint32) {
	for group := range slices.Chunk(entries, 64) {
		d.PrefetchEntries(group)
		for _, i := range group {
			h := d.hashAt(int(i))
			d.index.segment(h).add(h, int(i))
		}
	}
}

// SetValue changes the value of entry i.
func (d *Dict) SetValue(i int, value []byte) { d.write(i, d.Key(i), value) }

func (d *Dict) write(i int, key, value []byte) {
	c := d.chunk(i)
	d.bytes -= c.size()
	c.write(d.span(i), key, value)
	d.bytes += c.size()
}

// Remove deletes entry i. Unless that was the last, the last becomes entry i.
func (d *Dict) Remove(i int) {
	last := d.count - 1
	if last == 0 {
		*d = Dict{}
		return
	}
	h := d.hashAt(i)
	d.index.segment(h).remove(h, i)
	if i != last {
		moved := d.hashAt(last)
		b, slot, _ := d.index.segment(moved).locate(moved, last)
		b.entries[slot] = uint32(i)
		d.move(last, i)
	}
	c := d.chunk(last)
	d.bytes -= c.size()
	c.pop()
	d.bytes += c.size()
	d.count--
	d.trim()
	if gone, shrunk := d.index.shrink(h); shrunk {
		d.reindex(gone.appendEntries(nil))
	}
}

// move gives entry to the key and value of entry from, which is about to go.
func (d *Dict) move(from, to int) {
	src, dst := d.chunk(from), d.chunk(to)
	a, b := d.span(from), d.span(to)
	switch {
	case src == dst:
		*a, *b = *b, *a
	case a.isLarge():
		d.bytes -= dst.size()
		dst.release(b)
		*b = dst.adopt(src.large[a.offset])
		d.bytes += dst.size()
	default:
		key, value := d.At(from)
		d.write(to, key, value)
	}
}

// trim lets go of an empty chunk, but late enough that one entry that comes and
// goes does not make and drop one each time.
func (d *Dict) trim() {
	n := len(d.chunks) - 1
	if d.count > n*chunkLen-chunkLen/2 {
		return
	}
	d.bytes -= d.chunks[n].size()
	d.chunks[n] = nil
	if d.chunks = d.chunks[:n]; n < cap(d.chunks)/4 {
		d.chunks = slices.Clone(d.chunks)
	}
}

// Clone returns a copy that shares nothing with d, with the same numbers.
func (d *Dict) Clone() Dict {
	out := Dict{chunks: make([]*chunk, len(d.chunks)), index: d.index.clone(), count: d.count}
	for i, c := range d.chunks {
		out.chunks[i] = c.clone()
		out.bytes += out.chunks[i].size()
	}
	return out
}
