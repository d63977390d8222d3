package keyspace

import (
	"math"
	"math/bits"
)

const (
	bucketSlots    = 7
	homeBits       = 8
	segmentBuckets = 1 << homeBits
	segmentBytes   = segmentBuckets * 64

	// A segment splits when five sixths full, before probes get long. Two merge
	// at half of that, so that no single key can make them alternate.
	splitLoad = segmentBuckets * bucketSlots * 5 / 6
	mergeLoad = splitLoad / 2

	prefixBits = 20
	prefixEnd  = 1 << prefixBits

	never = math.MaxInt64
)

// hash is a key's hash. From the top, it has a prefix that selects a segment
// and a home bucket in that segment; the lowest byte is a tag.
type hash uint64

func (h hash) prefix() int { return int(h >> (64 - prefixBits)) }
func (h hash) home() uint8 { return uint8(h >> refBits) }

// tag is never 0, which marks an empty slot.
func (h hash) tag() uint8 { return max(uint8(h), 1) }

// slot is a hash's prefix and home above the ref of a cell. With its tag it is
// all that is needed to move an entry, so splits and merges never touch cells.
type slot uint64

const refMask = 1<<refBits - 1

func (s slot) ref() ref        { return ref(s & refMask) }
func (s slot) with(r ref) slot { return s&^refMask | slot(r) }
func (s slot) prefix() int     { return hash(s).prefix() }
func (s slot) home() uint8     { return hash(s).home() }

// bucket fills one cache line. The low seven bytes of control are the slots'
// tags. The top byte counts the entries that found this bucket full and probed
// on, so a search ends where it is 0 and deletes need no tombstones. A count
// that reaches 255 stays there until the segment is rebuilt.
type bucket struct {
	control uint64
	slots   [bucketSlots]slot
}

const (
	tagLows     = 0x0001010101010101
	tagHighs    = tagLows << 7
	oneOverflow = 1 << 56
)

// slotSet has the top bit of byte i set if it contains slot i.
type slotSet uint64

func (s slotSet) first() uint8  { return uint8(bits.TrailingZeros64(uint64(s)) >> 3) }
func (s slotSet) rest() slotSet { return s & (s - 1) }

func nonzeroBytes(w uint64) slotSet {
	const low7 = tagHighs - tagLows
	return slotSet((w&low7 + low7 | w) & tagHighs)
}

func (b *bucket) occupied() slotSet { return nonzeroBytes(b.control) }
func (b *bucket) tagged(tag uint8) slotSet {
	return nonzeroBytes(b.control^tagLows*uint64(tag)) ^ tagHighs
}
func (b *bucket) tag(i uint8) uint8 { return uint8(b.control >> (8 * i)) }
func (b *bucket) overflow() uint8   { return uint8(b.control >> 56) }

// segment holds the keys whose hashes share their first depth bits. Probing is
// triangular, which reaches every bucket and depends on the home bucket alone.
type segment struct {
	buckets *[segmentBuckets]bucket
	count   int32
	depth   uint8

	// No key in bucket i expires before due[i], and none at all before
	// earliest. due is nil until a key has an expiry.
	due      *[segmentBuckets]int64
	earliest int64

	// saved has a bit for each slot that snapshot number version does not need
	// (any more). For a later snapshot, every bit counts as clear.
	saved   *[segmentBuckets]uint8
	version uint64
}

func newSegment(depth uint8) *segment {
	return &segment{buckets: new([segmentBuckets]bucket), depth: depth, earliest: never}
}

func (s *segment) bucket(at uint8) *bucket { return &present(s.buckets)[at] }

// span returns the range of prefixes that s covers, given one of them.
func (s *segment) span(prefix int) (start, end int) {
	width := prefixEnd >> s.depth
	start = prefix &^ (width - 1)
	return start, start + width
}

// place locates a slot. It is valid until a key is next added or removed.
type place struct {
	seg           *segment
	bucket, index uint8
}

func (p place) slot() *slot { return &p.seg.bucket(p.bucket).slots[p.index] }

// add puts an entry in s, which must have room.
func (s *segment) add(entry slot, tag uint8) place {
	at := entry.home()
	for step := uint8(1); ; step++ {
		b := s.bucket(at)
		if free := b.occupied() ^ tagHighs; free != 0 {
			i := free.first()
			b.control |= uint64(tag) << (8 * i)
			b.slots[i] = entry
			s.count++
			return place{s, at, i}
		}
		if b.overflow() != math.MaxUint8 {
			b.control += oneOverflow
		}
		at += step
	}
}

// vacate undoes add.
func (p place) vacate() {
	s := p.seg
	for at, step := p.slot().home(), uint8(1); at != p.bucket; at, step = at+step, step+1 {
		if b := s.bucket(at); b.overflow() != math.MaxUint8 {
			b.control -= oneOverflow
		}
	}
	s.bucket(p.bucket).control &^= 0xff << (8 * p.index)
	s.count--
}

// places yields every occupied slot.
func (s *segment) places(yield func(place) bool) {
	for at := range s.buckets {
		for m := s.buckets[at].occupied(); m != 0; m = m.rest() {
			if !yield(place{s, uint8(at), m.first()}) {
				return
			}
		}
	}
}
