package listpack

import (
	"encoding/binary"
	"math/bits"
	"strconv"

	"github.com/picket-ha/picket/internal/resp"
)

const (
	string6  = 0x80
	int13    = 0xc0
	string12 = 0xe0
	string32 = 0xf0
	int16Tag = 0xf1
	int64Tag = 0xf4

	// MaxIntSize is the most that an integer's entry takes.
	MaxIntSize = 10
)

// intWidths has the bytes that follow int16Tag to int64Tag.
var intWidths = [...]int{2, 3, 4, 8}

// sizes has the size of each entry whose first byte tells it, and otherwise 0.
var sizes = func() (sizes [256]uint8) {
	for tag := range byte(int64Tag + 1) {
		if tag < string12 || tag > string32 {
			sizes[tag] = uint8(bodySize([]byte{tag}) + 1)
		}
	}
	return sizes
}()

// intTags has the first byte of an integer by the bits that it needs, sign included.
var intTags = func() (tags [65]byte) {
	tag := byte(int16Tag)
	for n := range tags {
		if n > 8*intWidths[tag-int16Tag] {
			tag++
		}
		if tags[n] = tag; n <= 13 {
			tags[n] = int13
		}
	}
	return tags
}()

// Entry is a string: Text, or else the decimal digits of Int. One that was
// read from a Pack points into it. It has no third field, since the compiler
// keeps no more than four words in registers.
type Entry struct {
	Text []byte
	Int  int64
}

// intMark is where the empty Text of an integer points.
var intMark [1]byte

// IsInt reports whether e is an integer.
func (e Entry) IsInt() bool {
	return len(e.Text) == 0 && cap(e.Text) == 1 && &e.Text[:1][0] == &intMark[0]
}

// Digits is room for the text of any integer.
type Digits [20]byte

// Parse returns the entry for text, which is an integer if that loses nothing.
func Parse(text []byte) Entry {
	if n, ok := resp.ParseInt(text); ok {
		return Int(n)
	}
	return Entry{Text: text}
}

// Int returns the entry for n.
func Int(n int64) Entry { return Entry{intMark[:0], n} }

// Bytes returns the string, using room if it is an integer.
func (e Entry) Bytes(room *Digits) []byte {
	if e.IsInt() {
		return strconv.AppendInt(room[:0], e.Int, 10)
	}
	return e.Text
}

// Equal compares two entries that are as [Parse] makes them.
func (e Entry) Equal(other Entry) bool {
	return e.Int == other.Int && string(e.Text) == string(other.Text) && e.IsInt() == other.IsInt()
}

// isShort reports whether e is a string whose length is in its first byte, as most
// are. It leaves out the empty one, which costs more to tell from an integer.
func (e Entry) isShort() bool { return uint(len(e.Text)-1) < 1<<6-1 }

// Size returns the bytes that e takes in a Pack.
func (e Entry) Size() int {
	if e.isShort() {
		return len(e.Text) + 2
	}
	return e.sizeByTag()
}

func (e Entry) sizeByTag() int {
	size := headSize(e.tag()) + len(e.Text)
	return size + backSize(size)
}

// IntSize returns the Size of the entry for n.
func IntSize(n int64) int { return int(sizes[intTag(n)]) }

func intTag(n int64) byte {
	if uint64(n) < 1<<7 {
		return 0
	}
	return intTags[bits.Len64(uint64(n^n>>63))+1]
}

// tag returns the first byte of e, without the bits of its number.
func (e Entry) tag() byte {
	switch {
	case e.IsInt():
		return intTag(e.Int)
	case len(e.Text) < 1<<6:
		return string6
	case len(e.Text) < 1<<12:
		return string12
	}
	return string32
}

// encode writes e at the start of b, and returns its size.
func (e Entry) encode(b []byte) int {
	if n := len(e.Text); e.isShort() {
		b[0], b[n+1] = string6|byte(n), byte(n+1)
		return copy(b[1:], e.Text) + 2
	}
	tag, n := e.tag(), e.Int
	if !e.IsInt() {
		n = int64(len(e.Text))
	}
	size := headSize(tag)
	switch tag {
	case 0, string6:
		b[0] = tag | byte(n)
	case int13, string12:
		b[0], b[1] = tag|byte(n>>8)&0x1f, byte(n)
	default:
		b[0] = tag
		for i := 1; i < size; i, n = i+1, n>>8 {
			b[i] = byte(n)
		}
	}
	size += copy(b[size:], e.Text)
	return size + putBack(b[size:], size)
}

// intAt returns the entry at the start of b, if that is an integer.
func intAt(b []byte) (n int64, ok bool) {
	switch tag := b[0]; {
	case tag < string6:
		return int64(tag), true
	case tag&0xe0 == int13:
		return (int64(tag)<<8 | int64(b[1])) << 51 >> 51, true
	case tag == int64Tag:
		return int64(binary.LittleEndian.Uint64(b[1:])), true
	case tag > string32:
		// At least a backward length and one more byte follow the number.
		unused := (int64Tag - 1 - tag) * 8 & 31
		return int64(int32(binary.LittleEndian.Uint32(b[1:])) << unused >> unused), true
	}
	return 0, false
}

// SignedInt reads a little-endian integer of one to eight bytes.
func SignedInt(b []byte) int64 {
	n := int64(int8(b[len(b)-1]))
	for i := len(b) - 2; i >= 0; i-- {
		n = n<<8 | int64(b[i])
	}
	return n
}

// headSize returns the size of an entry up to its text, given its first byte.
func headSize(tag byte) int {
	switch {
	case tag < int13:
		return 1
	case tag < string32:
		return 2
	case tag == string32:
		return 5
	}
	return 1 + intWidths[tag-int16Tag]
}

// bodySize returns the size of the entry at the start of b, less its backward length.
func bodySize(b []byte) int {
	switch tag := b[0]; {
	case tag&0xc0 == string6:
		return 1 + int(tag&0x3f)
	case tag&0xf0 == string12:
		return 2 + (int(tag&0x0f)<<8 | int(b[1]))
	case tag == string32:
		return 5 + int(binary.LittleEndian.Uint32(b[1:]))
	default:
		return headSize(tag)
	}
}

// backSize returns the size of a backward length. The format takes one more
// byte a step earlier than it needs to, from the second step on.
func backSize(size int) int {
	switch {
	case size < 1<<7:
		return 1
	case size < 1<<14-1:
		return 2
	case size < 1<<21-1:
		return 3
	case size < 1<<28-1:
		return 4
	}
	return 5
}

func putBack(b []byte, size int) int {
	n := backSize(size)
	for i := n - 1; i > 0; i, size = i-1, size>>7 {
		b[i] = byte(size) | 0x80
	}
	b[0] = byte(size)
	return n
}
