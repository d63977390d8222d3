package xstream

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"strconv"
)

// ID names an entry: a time in Unix milliseconds, and a number within it.
type ID struct{ Millis, Seq uint64 }

// MaxID is the greatest ID. The least is the zero ID, which no entry has.
var MaxID = ID{math.MaxUint64, math.MaxUint64}

// IDText is room for the text of any ID. It remembers the time that it last held,
// since neighbouring IDs often share that.
type IDText struct {
	text   [41]byte
	seqAt  uint8 // 0 while it is empty
	millis uint64
}

// Less reports whether id comes before other.
func (id ID) Less(other ID) bool {
	return id.Millis < other.Millis || id.Millis == other.Millis && id.Seq < other.Seq
}

// Next returns the ID after id, unless id is MaxID.
func (id ID) Next() (ID, bool) {
	seq, carry := bits.Add64(id.Seq, 1, 0)
	return ID{id.Millis + carry, seq}, id != MaxID
}

// Prev returns the ID before id, unless id is zero.
func (id ID) Prev() (ID, bool) {
	seq, borrow := bits.Sub64(id.Seq, 1, 0)
	return ID{id.Millis - borrow, seq}, id != ID{}
}

// Text returns id as "millis-seq", in room.
func (id ID) Text(room *IDText) []byte {
	if room.seqAt == 0 || room.millis != id.Millis {
		room.millis, room.seqAt = id.Millis, uint8(len(append(strconv.AppendUint(room.text[:0], id.Millis, 10), '-')))
	}
	return strconv.AppendUint(room.text[:room.seqAt], id.Seq, 10)
}

// RawSize is the size of an ID in binary.
const RawSize = 16

// AppendRaw appends id in binary, as RDB has it.
func (id ID) AppendRaw(b []byte) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(b, id.Millis), id.Seq)
}

// RawID reads the RawSize bytes that AppendRaw wrote.
func RawID(b []byte) ID { return ID{binary.BigEndian.Uint64(b), binary.BigEndian.Uint64(b[8:])} }

// ParseID reads "millis-seq", or "millis" with the given seq.
func ParseID(text []byte, seq uint64) (id ID, ok bool) {
	const longest = 127
	if len(text) > longest {
		return id, false
	}
	id.Seq = seq
	if dash := bytes.IndexByte(text, '-'); dash >= 0 {
		if id.Seq, ok = parsePart(text[dash+1:]); !ok {
			return id, false
		}
		text = text[:dash]
	}
	id.Millis, ok = parsePart(text)
	return id, ok
}

// parsePart allows the leading space, plus sign and zeros that Redis does.
func parsePart(text []byte) (uint64, bool) {
	if len(text) > 0 && text[0] < '0' {
		text = bytes.TrimPrefix(bytes.TrimLeft(text, " \t\n\v\f\r"), []byte("+"))
	}
	n, err := strconv.ParseUint(string(text), 10, 64)
	return n, err == nil
}
