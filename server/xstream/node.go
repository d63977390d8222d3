package xstream

import (
	"encoding/binary"
	"sync"

	"github.com/picket-ha/picket/server/listpack"
)

// node is a run of entries. Its data is a series of varints and text:
//
//	the number of field names that entries share, and those elements
//	for each entry:
//	  the size of the rest of it, shifted past flagDeleted and flagOwnNames
//	  its ID less the node's base: millis, then seq (signed)
//	  its values; or with flagOwnNames their number, and each name and value
//
// An element is twice its length and then its text, or else an odd number that
// stands for an integer. A deleted entry keeps its bytes until the node goes.
type node struct {
	data []byte
	base ID
	head int // the offset of the first live entry, or the end

	live, dead int
	// packed is what the node would take as Redis's listpack, less the two counts.
	// Nodes end where Redis's do, so that approximate trims remove the same entries.
	packed int
}

const (
	flagDeleted  = 1
	flagOwnNames = 2
	flagBits     = 2
)

// uvarint reads a number that this package wrote.
func uvarint(b []byte) (uint64, []byte) {
	if b[0] < 0x80 {
		return uint64(b[0]), b[1:]
	}
	n, size := binary.Uvarint(b)
	return n, b[size:]
}

func zigzag(n int64) uint64   { return uint64(n<<1 ^ n>>63) }
func unzigzag(n uint64) int64 { return int64(n>>1) ^ -int64(n&1) }

func appendElement(b []byte, e listpack.Entry) []byte {
	text := e.Text
	if e.IsInt() {
		if z := zigzag(e.Int); z < 1<<63 {
			return binary.AppendUvarint(b, z<<1|1)
		}
		text = e.Bytes(new(listpack.Digits))
	}
	return append(binary.AppendUvarint(b, uint64(len(text))<<1), text...)
}

func readElement(b []byte) (listpack.Entry, []byte) {
	n, b := uvarint(b)
	if n&1 != 0 {
		return listpack.Int(unzigzag(n >> 1)), b
	}
	return listpack.Entry{Text: b[: n/2 : n/2]}, b[n/2:]
}

func packedInt(n int) int { return listpack.IntSize(int64(n)) }

// newNode starts a node in buf, with every stride-th of fields as its shared names.
func newNode(buf []byte, base ID, fields []listpack.Entry, stride int) node {
	count := len(fields) / stride
	n := node{base: base, packed: listpack.Overhead + packedInt(count) + packedInt(0)}
	n.data = binary.AppendUvarint(buf[:0], uint64(count))
	for i := 0; i < len(fields); i += stride {
		n.data = appendElement(n.data, fields[i])
		n.packed += fields[i].Size()
	}
	n.head = len(n.data)
	return n
}

func (n *node) packedSize() int { return n.packed + packedInt(n.live) + packedInt(n.dead) }

// hasNames reports whether pairs of name and value have the shared names.
func (n *node) hasNames(pairs []listpack.Entry) bool {
	count, names := uvarint(n.data)
	if int(count) != len(pairs)/2 {
		return false
	}
	for i := 0; i < len(pairs); i += 2 {
		var name listpack.Entry
		if name, names = readElement(names); !name.Equal(pairs[i]) {
			return false
		}
	}
	return true
}

// usualNode is the room for a node of the default size.
const usualNode = 4 << 10

// buffers passes the room of trimmed nodes to new ones, so that streams of a steady
// length make no garbage.
var buffers = sync.Pool{New: func() any { return new([usualNode]byte) }}

func usualBuffer() []byte { return buffers.Get().(*[usualNode]byte)[:0] }

// recycle takes the data of a node that has gone.
func recycle(data []byte) {
	if cap(data) == usualNode {
		buffers.Put((*[usualNode]byte)(data[:usualNode]))
	}
}

// reserve doubles a node that lacks room for about size more bytes. Left to append,
// it would move twice as often on its way to the usual size of a full one.
func (n *node) reserve(size int) {
	const least = 512
	if room := cap(n.data); least <= room && room < usualNode && len(n.data)+size > room {
		n.data = append(make([]byte, 0, min(2*room, usualNode)), n.data...)
	}
}

// push appends an entry that is made of every stride-th of elements.
func (n *node) push(id ID, ownNames bool, elements []listpack.Entry, stride int) {
	millis, seq := id.Millis-n.base.Millis, int64(id.Seq-n.base.Seq)
	start, b := len(n.data), n.data
	b = append(b, 0) // the header's place, which is made wider below if need be
	if len(elements[len(elements)-1].Text)<<flagBits >= 0x80 {
		b = append(b, 0)
	}
	body := len(b)
	b = binary.AppendUvarint(binary.AppendUvarint(b, millis), zigzag(seq))
	flags, count := uint64(0), packedPrefix
	if ownNames {
		flags, count = flagOwnNames, count+1
		b = binary.AppendUvarint(b, uint64(len(elements)/2))
		n.packed += packedInt(len(elements) / 2)
	}
	for i := 0; i < len(elements); i, count = i+stride, count+1 {
		b = appendElement(b, elements[i])
		n.packed += elements[i].Size()
	}
	n.packed += packedInt(0) + packedInt(int(millis)) + packedInt(int(seq)) + packedInt(count)

	var room [binary.MaxVarintLen64]byte
	header := binary.AppendUvarint(room[:0], uint64(len(b)-body)<<flagBits|flags)
	if short := len(header) - (body - start); short > 0 {
		b = append(b, header[:short]...)
		copy(b[body+short:], b[body:])
	}
	copy(b[start:], header)
	n.data = b
	n.live++
}

func (n *node) deleted(pos int) bool { return n.data[pos]&flagDeleted != 0 }

// at returns the ID of the entry at pos, what follows the ID, and the next offset.
func (n *node) at(pos int) (id ID, rest []byte, next int) {
	header, rest := uvarint(n.data[pos:])
	next = len(n.data) - len(rest) + int(header>>flagBits)
	millis, rest := uvarint(rest)
	seq, rest := uvarint(rest)
	return ID{n.base.Millis + millis, n.base.Seq + uint64(unzigzag(seq))}, rest, next
}

// entry returns the entry at pos, and the next offset.
func (n *node) entry(pos int) (e Entry, next int) {
	var count uint64
	if e.ID, e.rest, next = n.at(pos); n.data[pos]&flagOwnNames != 0 {
		count, e.rest = uvarint(e.rest)
	} else {
		count, e.names = uvarint(n.data)
	}
	e.Fields = int(count)
	return e, next
}

// kill deletes the live entry at pos.
func (n *node) kill(pos int) {
	n.data[pos] |= flagDeleted
	n.live--
	n.dead++
	for n.head < len(n.data) && n.deleted(n.head) {
		_, _, n.head = n.at(n.head)
	}
}

// Entry is an entry being read. It is valid until its stream next changes.
type Entry struct {
	ID ID
	// Fields is how many times Next may be called.
	Fields int

	names []byte // nil if the names are among rest
	rest  []byte
}

// Next returns the next field.
func (e *Entry) Next() (name, value listpack.Entry) {
	if e.names != nil {
		name, e.names = readElement(e.names)
	} else {
		name, e.rest = readElement(e.rest)
	}
	value, e.rest = readElement(e.rest)
	return name, value
}
