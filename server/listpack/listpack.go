// Package listpack edits Redis's listpack: a sequence of strings and integers
// in one run of bytes. Small collections are kept in this form, and RDB files
// carry it as it is.
//
//	size     4 bytes, of the whole
//	count    2 bytes; 65535 means that the entries must be counted
//	entries
//	0xff
//
// An entry is one of the following, and then its own length so far, in groups
// of seven bits that are read backwards. Numbers are little-endian, except for
// those that begin in the first byte.
//
//	0xxxxxxx             an unsigned integer of 7 bits
//	10xxxxxx             a string's length in 6 bits, and the string
//	110xxxxx + 1 byte    a signed integer of 13 bits
//	1110xxxx + 1 byte    a string's length in 12 bits, and the string
//	0xf0 + 4 bytes       a string's length, and the string
//	0xf1 to 0xf4         a signed integer of 2, 3, 4 or 8 bytes
package listpack

import (
	"encoding/binary"
	"slices"
)

const (
	// First is the position of a Pack's first entry.
	First = 6
	// Overhead is the size of a listpack with no entries.
	Overhead = First + 1

	terminator   = 0xff
	unknownCount = 1<<16 - 1
)

// Pack is a listpack. No bytes at all count as one with no entries.
//
// A position is an entry's offset, or End. Methods trust both the bytes and
// the positions, so bytes from outside must pass [Check] first. Those that
// edit work in place and grow the slice as append does; what they insert must
// not point into it.
type Pack []byte

// End returns the position after the last entry.
func (p Pack) End() int { return max(len(p)-1, First) }

// Len returns the number of entries.
func (p Pack) Len() int {
	if len(p) == 0 {
		return 0
	}
	n := int(binary.LittleEndian.Uint16(p[4:]))
	if n == unknownCount {
		n = p.count()
	}
	return n
}

func (p Pack) count() (n int) {
	for pos := First; pos < p.End(); pos = p.Next(pos) {
		n++
	}
	return n
}

// Next returns the position after the entry at pos.
func (p Pack) Next(pos int) int {
	if size := sizes[p[pos]]; size != 0 {
		return pos + int(size)
	}
	return p.afterLong(pos)
}

func (p Pack) afterLong(pos int) int {
	size := bodySize(p[pos:])
	return pos + size + backSize(size)
}

// Prev returns the position of the entry before pos, which must not be First.
func (p Pack) Prev(pos int) int {
	size := 0
	for shift := 0; ; shift += 7 {
		pos--
		if size |= int(p[pos]&0x7f) << shift; p[pos] < 0x80 {
			return pos - size
		}
	}
}

// Skip returns the position n entries after pos.
func (p Pack) Skip(pos, n int) int {
	for range n {
		pos = p.Next(pos)
	}
	return pos
}

// Seek returns the position of entry i, or End for Len, from the nearer end.
func (p Pack) Seek(i int) int {
	if i == 0 {
		return First
	}
	n := p.Len()
	if i <= n/2 {
		return p.Skip(First, i)
	}
	pos := p.End()
	for range n - i {
		pos = p.Prev(pos)
	}
	return pos
}

// At returns the entry at pos.
func (p Pack) At(pos int) Entry {
	e, _ := p.Read(pos)
	return e
}

// Read returns the entry at pos and the position after it.
func (p Pack) Read(pos int) (e Entry, next int) {
	if b := p[pos]; b&0xc0 == string6 {
		end := pos + 1 + int(b&0x3f)
		return Entry{Text: p[pos+1 : end : end]}, end + 1
	}
	b := p[pos:]
	if n, ok := intAt(b); ok {
		return Int(n), pos + int(sizes[b[0]])
	}
	size := bodySize(b)
	return Entry{Text: b[headSize(b[0]):size:size]}, pos + size + backSize(size)
}

// All yields the entries in order.
func (p Pack) All(yield func(Entry) bool) {
	for pos, end := First, p.End(); pos < end; {
		var e Entry
		if e, pos = p.Read(pos); !yield(e) {
			return
		}
	}
}

// Positions appends to dst the position of every stride-th entry.
func (p Pack) Positions(dst []int, stride int) []int {
	for pos, end := First, p.End(); pos < end; pos = p.Skip(pos, stride) {
		dst = append(dst, pos)
	}
	return dst
}

// Find looks for e at every stride-th entry: 1 for a set, 2 for the names
// among pairs. Both e and the entries must be as [Parse] makes them.
func (p Pack) Find(e Entry, stride int) (pos int, found bool) {
	var room [1<<6 + 1]byte // for any entry whose first byte tells its size
	if e.Size() > len(room) {
		for pos = First; pos < p.End() && !p.At(pos).Equal(e); {
			pos = p.Skip(pos, stride)
		}
		return pos, pos < p.End()
	}
	// Names tend to share their start and numbers their high bytes, so one byte at
	// the other end tells them apart soonest.
	want := room[:e.encode(room[:])]
	telling := max(len(e.Text), 1)
	first, mark := want[0], want[telling]
	for pos, end := First, p.End(); pos < end; {
		left := stride
		if p[pos] == first {
			if p[pos+telling] == mark && string(p[pos:pos+len(want)]) == string(want) {
				return pos, true
			}
			pos, left = pos+len(want), left-1
		}
		for ; left > 0; left-- {
			pos = p.Next(pos)
		}
	}
	return p.End(), false
}

// Append adds entries at the end.
func (p Pack) Append(entries ...Entry) Pack { return p.Splice(p.End(), 0, entries...) }

// Insert adds entries before pos.
func (p Pack) Insert(pos int, entries ...Entry) Pack { return p.Splice(pos, 0, entries...) }

// Replace puts e in place of the entry at pos.
func (p Pack) Replace(pos int, e Entry) Pack { return p.Splice(pos, 1, e) }

// Delete removes n entries from pos on.
func (p Pack) Delete(pos, n int) Pack { return p.Splice(pos, n) }

// Splice puts entries in place of the n from pos on.
func (p Pack) Splice(pos, n int, entries ...Entry) Pack {
	size := 0
	for i := range entries {
		size += entries[i].Size()
	}
	to := pos
	for range n {
		to = p.Next(to)
	}
	p = p.resize(pos, to, size, len(entries)-n)
	for i := range entries {
		pos += entries[i].encode(p[pos:])
	}
	return p
}

// Extend appends the n entries that other has between two positions.
func (p Pack) Extend(other Pack, from, to, n int) Pack {
	end := p.End()
	p = p.resize(end, end, to-from, n)
	copy(p[end:], other[from:to])
	return p
}

// resize makes the bytes between two positions size long, for added more entries.
func (p Pack) resize(from, to, size, added int) Pack {
	if len(p) == 0 {
		p = append(slices.Grow(p, Overhead+size), Overhead, 0, 0, 0, 0, 0, terminator)
	}
	if more := size - (to - from); more != 0 {
		old := len(p)
		p = slices.Grow(p, max(more, 0))
		copy(p[to+more:old+more], p[to:old])
		p = p[:old+more]
		binary.LittleEndian.PutUint32(p, uint32(len(p)))
	}
	if n := int(binary.LittleEndian.Uint16(p[4:])); n != unknownCount {
		binary.LittleEndian.PutUint16(p[4:], uint16(min(n+added, unknownCount)))
	}
	return p
}

// Check reports whether b is a sound listpack, which every method can be used on.
func Check(b []byte) (Pack, bool) {
	if len(b) < Overhead || uint64(binary.LittleEndian.Uint32(b)) != uint64(len(b)) || b[len(b)-1] != terminator {
		return nil, false
	}
	n := 0
	for rest := b[First : len(b)-1]; len(rest) > 0; n++ {
		if rest[0] > int64Tag || len(rest) < headSize(rest[0]) {
			return nil, false
		}
		var back [5]byte
		size := bodySize(rest)
		end := size + backSize(size)
		if end > len(rest) || string(rest[size:end]) != string(back[:putBack(back[:], size)]) {
			return nil, false
		}
		rest = rest[end:]
	}
	if count := int(binary.LittleEndian.Uint16(b[4:])); count != n && count != unknownCount {
		return nil, false
	}
	return b, true
}

// Remove deletes up to most entries that equal e, the first or else the last
// ones, in one pass. It returns how many.
func (p Pack) Remove(e Entry, most int, last bool) (_ Pack, removed int) {
	pos := First
	if last {
		pos = p.End()
		for found := 0; pos > First && found < most; {
			if pos = p.Prev(pos); p.At(pos).Equal(e) {
				found++
			}
		}
	}
	kept := pos
	for pos < p.End() && removed < most {
		entry, next := p.Read(pos)
		switch {
		case entry.Equal(e):
			removed++
		case removed > 0:
			kept += copy(p[kept:], p[pos:next])
		default:
			kept = next
		}
		pos = next
	}
	if removed == 0 {
		return p, 0
	}
	return p.resize(kept, pos, 0, -removed), removed
}
