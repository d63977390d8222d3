// Package dict is the hash table of large collections, from bytes to bytes.
//
// Entries are numbered from 0 to Len-1 with no gaps: a new one takes the next
// number, and the last takes the number of one that is removed. So a random
// entry is a random number, and a walk from the last number down to 0 meets
// every entry that stays in the table, whatever changes between its steps.
//
// The table uses linear hashing with as many buckets as entries. Each insert
// splits one bucket and each removal merges one, so it never stops to rehash,
// and it shrinks as it empties. It costs 16 bytes an entry, in chunks that hold
// no pointers for the garbage collector to follow (chunk.go).
//
// The keyspace's table would not serve: it starts at tens of kilobytes, and
// does not number its entries.
package dict

import (
	"hash/maphash"
	"math/bits"
	"slices"
)

// seed is secret, so that clients cannot choose keys that collide.
var seed = maphash.MakeSeed()

// link is an entry's number plus one, or 0 for none.
type link uint32

// node i is both entry i and bucket i.
type node struct {
	head link // the first entry of the bucket
	next link // the entry after this one in its own bucket
	hash uint32
	span span
}

// Dict is a table of up to 2^32-1 entries. The zero value is empty. It copies
// what it is given, which must not point into it; slices that it returns are
// valid until it next changes.
type Dict struct {
	chunks []chunk
	count  int
	bytes  int // what the chunks hold
}

// Len returns the number of entries.
func (d *Dict) Len() int { return d.count }

// Size returns the bytes that the table occupies.
func (d *Dict) Size() int { return d.bytes + cap(d.chunks)*chunkOverhead }

func (d *Dict) chunk(i int) *chunk { return &d.chunks[i/chunkLen] }
func (d *Dict) node(i int) *node   { return &d.chunk(i).nodes[i%chunkLen] }

// At returns entry i. The caller may overwrite the bytes of the value.
func (d *Dict) At(i int) (key, value []byte) { return d.chunk(i).read(d.node(i).span) }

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

func hashOf(key []byte) uint32 { return uint32(maphash.Bytes(seed, key)) }

func (d *Dict) find(key []byte, hash uint32) (i int, found bool) {
	if d.count == 0 {
		return 0, false
	}
	for at := *d.bucket(hash); at != 0; {
		i = int(at - 1)
		n := d.node(i)
		if n.hash == hash && string(d.Key(i)) == string(key) {
			return i, true
		}
		at = n.next
	}
	return 0, false
}

// bucket returns the head of the chain for a hash.
func (d *Dict) bucket(hash uint32) *link {
	mask := 1<<bits.Len(uint(d.count-1)) - 1
	i := int(hash) & mask
	if i >= d.count {
		i &= mask >> 1
	}
	return &d.node(i).head
}

// parent returns the bucket that bucket i, which is not 0, was split from.
func parent(i int) int { return i &^ (1 << (bits.Len(uint(i)) - 1)) }

// rechain moves the entries of a detached chain to the buckets they belong in.
func (d *Dict) rechain(at link) {
	for at != 0 {
		n := d.node(int(at - 1))
		head := d.bucket(n.hash)
		at, n.next, *head = n.next, *head, at
	}
}

// Add returns the number of the entry for key. It makes one with this value if
// there is none, and otherwise changes nothing.
func (d *Dict) Add(key, value []byte) (i int, added bool) {
	hash := hashOf(key)
	if i, found := d.find(key, hash); found {
		return i, false
	}
	i = d.count
	if i == len(d.chunks)*chunkLen {
		d.chunks = append(d.chunks, chunk{})
	}
	c := d.chunk(i)
	d.bytes -= c.size()
	// Room for a whole chunk is a small share only of a table that has many.
	c.push(hash, key, value, i >= 8*chunkLen)
	d.bytes += c.size()
	d.count++
	if i > 0 {
		split := d.node(parent(i))
		d.node(i).next, split.head = split.head, 0
	}
	d.rechain(link(i + 1))
	return i, true
}

// SetValue changes the value of entry i.
func (d *Dict) SetValue(i int, value []byte) { d.write(i, d.Key(i), value) }

func (d *Dict) write(i int, key, value []byte) {
	c := d.chunk(i)
	d.bytes -= c.size()
	c.write(d.node(i), key, value)
	d.bytes += c.size()
}

// linkTo returns the link that leads to entry i.
func (d *Dict) linkTo(i int) *link {
	at := d.bucket(d.node(i).hash)
	for *at != link(i+1) {
		at = &d.node(int(*at - 1)).next
	}
	return at
}

// Remove deletes entry i. Unless that was the last, the last becomes entry i.
func (d *Dict) Remove(i int) {
	last := d.count - 1
	if last == 0 {
		*d = Dict{}
		return
	}
	gone, moved := d.node(i), d.node(last)
	*d.linkTo(i) = gone.next
	if i != last {
		*d.linkTo(last) = link(i + 1)
		gone.next, gone.hash = moved.next, moved.hash
		d.move(last, i)
	}
	orphans := moved.head
	c := d.chunk(last)
	d.bytes -= c.size()
	c.pop()
	d.bytes += c.size()
	d.count--
	d.rechain(orphans)
	d.trim()
}

// move gives entry to the key and value of entry from, which is about to go.
func (d *Dict) move(from, to int) {
	src, dst := d.chunk(from), d.chunk(to)
	a, b := d.node(from), d.node(to)
	switch {
	case src == dst:
		a.span, b.span = b.span, a.span
	case a.span.isLarge():
		d.bytes -= dst.size()
		dst.release(b)
		b.span = dst.adopt(src.large[a.span.offset])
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
	d.chunks[n] = chunk{}
	if d.chunks = d.chunks[:n]; n < cap(d.chunks)/4 {
		d.chunks = slices.Clone(d.chunks)
	}
}

// Clone returns a copy that shares nothing with d, with the same numbers.
func (d *Dict) Clone() Dict {
	out := Dict{chunks: make([]chunk, len(d.chunks)), count: d.count}
	for i := range d.chunks {
		out.chunks[i] = d.chunks[i].clone()
		out.bytes += out.chunks[i].size()
	}
	return out
}
