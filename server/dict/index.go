package dict

import (
	"math/bits"
	"slices"
)

const (
	bucketSlots = 12
	bucketSize  = 64
	// A segment doubles until it has maxBuckets, and from then on splits. That
	// bounds the entries that one insert or removal has to hash again.
	maxBuckets      = 128
	maxLoad         = maxBuckets * bucketSlots * 7 / 8
	segmentOverhead = 32
)

// hash is a key's hash. Its top bits select a segment, the lowest byte is a tag,
// and those above that select the home bucket.
type hash uint64

// tag is never 0, which marks an empty slot.
func (h hash) tag() uint8 { return max(uint8(h), 1) }

// bucket fills one cache line. overflow counts the entries that found it full and
// probed on, so a search ends where that is 0, and removal needs no tombstones.
type bucket struct {
	tags     [3]uint32 // a byte for each slot
	overflow uint32
	entries  [bucketSlots]uint32
}

// slotSet has a bit for each slot, in the place where tagged finds it cheapest.
type slotSet uint32

func (s slotSet) rest() slotSet { return s & (s - 1) }

func (s slotSet) first() int {
	bit := bits.TrailingZeros32(uint32(s))
	return bit&3<<2 | bit>>3
}

const everyByte = 0x01010101

func zeroBytes(w uint32) slotSet {
	const low7 = 0x7f * everyByte
	return slotSet(^(w&low7 + low7 | w | low7))
}

func (b *bucket) tagged(tag uint8) slotSet {
	all := everyByte * uint32(tag)
	return zeroBytes(b.tags[0]^all)>>7 | zeroBytes(b.tags[1]^all)>>6 | zeroBytes(b.tags[2]^all)>>5
}

func (b *bucket) occupied() slotSet { return b.tagged(0) ^ 7*everyByte }

// flip sets the tag of an empty slot, or clears that of a full one.
func (b *bucket) flip(slot int, tag uint8) { b.tags[slot>>2] ^= uint32(tag) << (slot & 3 * 8) }

// segment indexes the entries whose hashes share their first depth bits. Its
// buckets are a power of two, and probing is triangular, which reaches them all.
type segment struct {
	buckets []bucket
	count   int32
	depth   uint8
}

// load returns how many entries so many buckets may index.
func load(buckets int) int32 { return int32(buckets * maxLoad / maxBuckets) }

func (s *segment) isFull() bool { return s.count >= load(len(s.buckets)) }

// probe returns the bucket that a search for h tries after so many others.
func (s *segment) probe(h hash, step int) *bucket {
	return &s.buckets[(int(h>>8)+step*(step+1)/2)&(len(s.buckets)-1)]
}

func (s *segment) add(h hash, entry int) {
	for step := 0; ; step++ {
		b := s.probe(h, step)
		if free := b.tagged(0); free != 0 {
			slot := free.first()
			b.flip(slot, h.tag())
			b.entries[slot] = uint32(entry)
			s.count++
			return
		}
		b.overflow++
	}
}

// locate returns the slot of an entry that s has, and the buckets probed before its own.
func (s *segment) locate(h hash, entry int) (b *bucket, slot, passed int) {
	for ; ; passed++ {
		b = s.probe(h, passed)
		for m := b.tagged(h.tag()); m != 0; m = m.rest() {
			if slot = m.first(); b.entries[slot] == uint32(entry) {
				return b, slot, passed
			}
		}
	}
}

func (s *segment) remove(h hash, entry int) {
	b, slot, passed := s.locate(h, entry)
	b.flip(slot, h.tag())
	for step := range passed {
		s.probe(h, step).overflow--
	}
	s.count--
}

// appendEntries appends the numbers of all that s indexes.
func (s *segment) appendEntries(dst []uint32) []uint32 {
	for i := range s.buckets {
		b := &s.buckets[i]
		for m := b.occupied(); m != 0; m = m.rest() {
			dst = append(dst, b.entries[m.first()])
		}
	}
	return dst
}

// index leads from a hash to the entries that may have it, by extendible hashing.
type index struct {
	// dir maps the first bits of a hash to its segment. While it is nil there
	// is only one.
	dir  []*segment
	only segment
	size int // of the segments
}

func (x *index) bytes() int { return x.size + 8*cap(x.dir) }

func (x *index) place(h hash) int {
	i, _ := bits.Mul64(uint64(h), uint64(len(x.dir)))
	return int(i)
}

func (x *index) segment(h hash) *segment {
	if x.dir == nil {
		return &x.only
	}
	return x.dir[x.place(h)]
}

// install makes s the segment of all hashes that share its first bits with h.
func (x *index) install(s *segment, h hash) {
	width := len(x.dir) >> s.depth
	start := x.place(h) &^ (width - 1)
	for i := range width {
		x.dir[start+i] = s
	}
}

// grow empties the segment of h, and makes twice its room.
func (x *index) grow(h hash) {
	s := x.segment(h)
	if n := len(s.buckets); n < maxBuckets {
		x.reset(max(2*n, 1))
		return
	}
	if x.dir == nil {
		s = &segment{buckets: s.buckets}
		x.dir, x.only, x.size = []*segment{s}, segment{}, x.size+segmentOverhead
	}
	if len(x.dir) == 1<<s.depth {
		dir := make([]*segment, 2*len(x.dir))
		for i := range dir {
			dir[i] = x.dir[i/2]
		}
		x.dir = dir
	}
	clear(s.buckets)
	s.count, s.depth = 0, s.depth+1
	x.install(&segment{buckets: make([]bucket, maxBuckets), depth: s.depth}, h)
	x.size += maxBuckets*bucketSize + segmentOverhead
}

func (x *index) reset(buckets int) {
	*x = index{only: segment{buckets: make([]bucket, buckets)}, size: buckets * bucketSize}
}

// shrink gives up the segment of h if it is sparse, and returns it, for its
// entries to be added again. What takes its place is at most half full.
func (x *index) shrink(h hash) (gone segment, shrunk bool) {
	s := x.segment(h)
	if s.count >= load(len(s.buckets))/4 || len(s.buckets) == 1 {
		return gone, false
	}
	if gone = *s; s.depth == 0 {
		x.reset(len(s.buckets) / 2)
		return gone, true
	}
	sibling := x.segment(h ^ 1<<(64-s.depth))
	if sibling.depth != s.depth || s.count+sibling.count > maxLoad/2 {
		return gone, false
	}
	sibling.depth--
	x.install(sibling, h)
	x.size -= maxBuckets*bucketSize + segmentOverhead
	return gone, true
}

func (x *index) clone() index {
	out := index{dir: slices.Clone(x.dir), only: x.only.clone(), size: x.size}
	for i, s := range x.dir {
		if i > 0 && s == x.dir[i-1] {
			out.dir[i] = out.dir[i-1]
		} else {
			out.dir[i] = new(s.clone())
		}
	}
	return out
}

func (s *segment) clone() segment { return segment{slices.Clone(s.buckets), s.count, s.depth} }
