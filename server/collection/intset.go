package collection

import (
	"encoding/binary"
	"slices"

	"github.com/picket-ha/picket/server/listpack"
)

// intset is Redis's packed set of integers. All numbers are little-endian.
//
//	width    4 bytes: 2, 4 or 8
//	count    4 bytes
//	members  count signed integers of that width, ascending
//
// No bytes at all count as an empty one.
type intset []byte

const intsetHeader = 8

// isIntset tells an intset from a listpack with entries, which begins with a
// size above any width.
func isIntset(b []byte) bool { return len(b) == 0 || binary.LittleEndian.Uint32(b) <= 8 }

func widthOf(n int64) int {
	switch {
	case n == int64(int16(n)):
		return 2
	case n == int64(int32(n)):
		return 4
	}
	return 8
}

func (s intset) width() int { return int(s[0]) }

func (s intset) len() int {
	if len(s) == 0 {
		return 0
	}
	return int(binary.LittleEndian.Uint32(s[4:]))
}

func (s intset) at(i int) int64 {
	switch b := s[intsetHeader+i*s.width():]; s.width() {
	case 2:
		return int64(int16(binary.LittleEndian.Uint16(b)))
	case 4:
		return int64(int32(binary.LittleEndian.Uint32(b)))
	default:
		return int64(binary.LittleEndian.Uint64(b))
	}
}

func (s intset) put(i, width int, n int64) {
	var b [8]byte
	binary.LittleEndian.PutUint64(b[:], uint64(n))
	copy(s[intsetHeader+i*width:], b[:width])
}

// search returns where n is or belongs.
func (s intset) search(n int64) (i int, found bool) {
	for end := s.len(); i < end; {
		switch mid := (i + end) / 2; {
		case s.at(mid) < n:
			i = mid + 1
		default:
			end = mid
		}
	}
	return i, i < s.len() && s.at(i) == n
}

func (s intset) insert(i int, n int64) intset {
	if len(s) == 0 {
		s = append(s, 2, 0, 0, 0, 0, 0, 0, 0)
	}
	count, width := s.len(), max(s.width(), widthOf(n))
	size := intsetHeader + (count+1)*width
	s = slices.Grow(s, size-len(s))[:size]
	if width > s.width() {
		for j := count - 1; j >= 0; j-- {
			s.put(j, width, s.at(j))
		}
		s[0] = byte(width)
	}
	from := intsetHeader + i*width
	copy(s[from+width:], s[from:])
	s.put(i, width, n)
	binary.LittleEndian.PutUint32(s[4:], uint32(count+1))
	return s
}

func (s intset) remove(i int) intset {
	binary.LittleEndian.PutUint32(s[4:], uint32(s.len()-1))
	from := intsetHeader + i*s.width()
	return append(s[:from], s[from+s.width():]...)
}

// SetFromIntset returns the set that untrusted bytes hold, if they are a sound
// intset. It keeps them.
func SetFromIntset(b []byte, limits *Limits) (Set, bool) {
	if len(b) < intsetHeader {
		return Set{}, false
	}
	ints, width := intset(b), binary.LittleEndian.Uint32(b)
	if width != 2 && width != 4 && width != 8 || len(b) != intsetHeader+ints.len()*ints.width() {
		return Set{}, false
	}
	for i := 1; i < ints.len(); i++ {
		if ints.at(i-1) >= ints.at(i) {
			return Set{}, false
		}
	}
	s := Set{packed: b}
	if ints.len() > limits.IntsetEntries || len(b) > MaxPacked {
		s.unpack()
	}
	return s, true
}

// pack returns the members as a listpack.
func (s intset) pack() listpack.Pack {
	var p listpack.Pack
	if s.len() == 0 {
		return listpack.Pack(s[:0])
	}
	for i := range s.len() {
		p = p.Append(listpack.Int(s.at(i)))
	}
	return p
}
