package dict

import (
	"bytes"
	"math"
	"slices"
)

const (
	chunkLen = 256
	// maxInline is the most that a key and its value take in a chunk's data,
	// which keeps a full chunk and its slack within a span's offset.
	maxInline = 200
	maxData   = math.MaxUint16

	chunkOverhead = 88
	nodeSize      = 16
	recordSize    = 32
)

// span locates a key and the value after it in a chunk's data. With a key of
// largeMark, offset is an index of the chunk's large records instead.
type span struct {
	offset     uint16
	key, value uint8
}

const largeMark = math.MaxUint8

func (s span) isLarge() bool { return s.key == largeMark }
func (s span) size() int     { return int(s.key) + int(s.value) }

// record is a key and value that have an allocation of their own.
type record struct {
	bytes []byte // nil if the record is vacant
	key   int
}

// chunk is up to chunkLen consecutive entries. Writes go to the end of data,
// and when that is full the live bytes move to a new buffer. So the cost of
// tidying is bounded by a chunk, however large the table.
type chunk struct {
	nodes      []node
	data       []byte
	large      []record
	live       int // the bytes of data that are in use
	largeBytes int
}

func (c *chunk) size() int {
	return cap(c.nodes)*nodeSize + cap(c.data) + cap(c.large)*recordSize + c.largeBytes
}

func (c *chunk) read(s span) (key, value []byte) {
	if s.isLarge() {
		r := &c.large[s.offset]
		return r.bytes[:r.key:r.key], slices.Clip(r.bytes[r.key:])
	}
	b := c.data[s.offset:]
	return b[:s.key:s.key], b[s.key:s.size():s.size()]
}

// push adds a node. If the chunk is likely to fill, it makes all the room at once.
func (c *chunk) push(hash uint32, key, value []byte, likelyToFill bool) {
	if c.nodes == nil && likelyToFill {
		c.nodes = make([]node, 0, chunkLen)
		c.repack(chunkLen / 4 * min(len(key)+len(value), maxInline))
	}
	c.nodes = append(c.nodes, node{hash: hash})
	c.write(&c.nodes[len(c.nodes)-1], key, value)
	if len(c.nodes) == chunkLen && cap(c.data) > c.live+c.live/2 {
		c.repack(0)
	}
}

func (c *chunk) pop() {
	last := len(c.nodes) - 1
	c.release(&c.nodes[last])
	c.nodes = c.nodes[:last]
}

// release frees the key and value of n, whose bytes stay readable.
func (c *chunk) release(n *node) {
	if s := n.span; s.isLarge() {
		c.largeBytes -= cap(c.large[s.offset].bytes)
		c.large[s.offset] = record{}
	} else {
		c.live -= s.size()
	}
	n.span = span{}
}

// write gives n a key and a value. The key may be the one that it has.
func (c *chunk) write(n *node, key, value []byte) {
	size, old := len(key)+len(value), n.span
	if size > maxInline {
		c.writeLarge(n, key, value)
		return
	}
	c.release(n)
	offset := int(old.offset)
	if old.isLarge() || size > old.size() {
		if len(c.data)+size > cap(c.data) {
			c.repack(c.slack(size))
		}
		offset = len(c.data)
		c.data = c.data[:offset+size]
	}
	copy(c.data[offset+copy(c.data[offset:], key):], value)
	n.span = span{uint16(offset), uint8(len(key)), uint8(len(value))}
	c.live += size
}

// slack returns the room to make for a write: enough to spread the cost of
// repacking, and for a chunk that is filling, no more than it looks set to need.
func (c *chunk) slack(size int) int {
	toCome := (chunkLen - len(c.nodes)) * (c.live + size) / len(c.nodes)
	return size + max(min(toCome, c.live), c.live/4)
}

func (c *chunk) writeLarge(n *node, key, value []byte) {
	size := len(key) + len(value)
	var room []byte
	if n.span.isLarge() {
		room = c.large[n.span.offset].bytes
	}
	if cap(room) < size || cap(room) > size+size/4 {
		room = slices.Grow([]byte(nil), size)
	}
	c.release(n)
	n.span = c.adopt(record{append(append(room[:0], key...), value...), len(key)})
}

func (c *chunk) adopt(r record) span {
	i := len(c.large)
	// While entries are only being added there is no vacant record to look for.
	if i >= len(c.nodes) || i > 0 && i == cap(c.large) {
		if vacant := slices.IndexFunc(c.large, func(r record) bool { return r.bytes == nil }); vacant >= 0 {
			i = vacant
		}
	}
	if i == len(c.large) {
		c.large = append(c.large, record{})
	}
	c.large[i] = r
	c.largeBytes += cap(r.bytes)
	return span{offset: uint16(i), key: largeMark}
}

// repack moves the live bytes to a new buffer that has room for more.
func (c *chunk) repack(room int) {
	data := slices.Grow([]byte(nil), min(c.live+room, maxData))
	data = data[:0:min(cap(data), maxData)]
	for i := range c.nodes {
		if s := &c.nodes[i].span; !s.isLarge() {
			from := c.data[s.offset:][:s.size()]
			s.offset, data = uint16(len(data)), append(data, from...)
		}
	}
	c.data = data
}

func (c *chunk) clone() chunk {
	out := chunk{nodes: slices.Clone(c.nodes), data: slices.Clip(bytes.Clone(c.data)), large: slices.Clone(c.large), live: c.live}
	for i := range out.large {
		r := &out.large[i]
		r.bytes = bytes.Clone(r.bytes)
		out.largeBytes += cap(r.bytes)
	}
	return out
}
