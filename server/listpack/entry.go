package listpack

import (
	"encoding/binary"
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

	// MaxEntryOverhead is the most that an entry takes beyond its text.
	MaxEntryOverhead = 10
)

// intWidths has the bytes that follow int16Tag to int64Tag.
var intWidths = [...]int{2, 3, 4, 8}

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

// Size returns the bytes that e takes in a Pack.
func (e Entry) Size() int {
	if n := len(e.Text); 0 < n && n < 1<<6 {
		return n + 2
	}
	size := headSize(e.tag()) + len(e.Text)
	return size + backSize(size)
}

// tag returns the first byte of e, without the bits of its number.
func (e Entry) tag() byte {
	n := e.Int
	fits := func(bits int) bool { return n<<(64-bits)>>(64-bits) == n }
	switch {
	case !e.IsInt() && len(e.Text) < 1<<6:
		return string6
	case !e.IsInt() && len(e.Text) < 1<<12:
		return string12
	case !e.IsInt():
		return string32
	case uint64(e.Int) < 1<<7:
		return 0
	case fits(13):
		return int13
	}
	tag := byte(int16Tag)
	for !fits(8 * intWidths[tag-int16Tag]) {
		tag++
	}
	return tag
}

// encode writes e at the start of b, and returns its size.
func (e Entry) encode(b []byte) int {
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

// decode returns the entry at the start of b, and its bodySize.
func decode(b []byte) (Entry, int) {
	tag := b[0]
	switch {
	case tag < string6:
		return Int(int64(tag)), 1
	case tag < int13:
		size := 1 + int(tag&0x3f)
		return Entry{Text: b[1:size:size]}, size
	case tag < string12:
		return Int((int64(tag)<<8 | int64(b[1])) << 51 >> 51), 2
	case tag <= string32:
		size := bodySize(b)
		return Entry{Text: b[headSize(tag):size:size]}, size
	}
	width := intWidths[tag-int16Tag]
	return Int(SignedInt(b[1 : 1+width])), 1 + width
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
