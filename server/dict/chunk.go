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

	chunkOverhead = 96
	spanSize      = 4
	recordSize    = 40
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
	hash  hash
}

// chunk is up to chunkLen consecutive entries. Writes go to the end of data,
// and when that is full the live bytes move to a new buffer. So the cost of
// tidying is bounded by a chunk, however large the table.
type chunk struct {
	spans      []span
	data       []byte
	large      []record
	live       int // the bytes of data that are in use
	largeBytes int
}

func (c *chunk) size() int {
	return chunkOverhead + cap(c.spans)*spanSize + cap(c.data) + cap(c.large)*recordSize + c.largeBytes
}

func (c *chunk) read(s span) (key, value []byte) {
	if s.isLarge() {
		r := &c.large[s.offset]
		return r.bytes[:r.key:r.key], slices.Clip(r.bytes[r.key:])
	}
	b := c.data[s.offset:]
	return b[:s.key:s.key], b[s.key:s.size():s.size()]
}

func (c *chunk) push(key, value []byte) {
	c.spans = append(c.spans, span{})
	c.write(&c.spans[len(c.spans)-1], key, value)
	if len(c.spans) == chunkLen && cap(c.data) > c.live+c.live/2 {
		c.repack(0)
	}
}

func (c *chunk) pop() {
	last := len(c.spans) - 1
	c.release(&c.spans[last])
	c.spans = c.spans[:last]
}

// release frees the key and value at s, whose bytes stay readable.
func (c *chunk) release(s *span) {
	if s.isLarge() {
		c.largeBytes -= cap(c.large[s.offset].bytes)
		c.large[s.offset] = record{}
	} else {
		c.live -= s.size()
	}
	*s = span{}
}

// write gives s a key and a value. The key may be the one that it has.
func (c *chunk) write(s *span, key, value []byte) {
	size, old := len(key)+len(value), *s
	if size > maxInline {
		c.writeLarge(s, key, value)
		return
	}
	c.release(s)
	offset := int(old.offset)
	if old.isLarge() || size > old.size() {
		if len(c.data)+size > cap(c.data) {
			c.repack(c.slack(size))
		}
		offset = len(c.data)
		c.data = c.data[:offset+size]
	}
	copy(c.data[offset+copy(c.data[offset:], key):], value)
	*s = span{uint16(offset), uint8(len(key)), uint8(len(value))}
	c.live += size
}

// slack returns the room to make for a write: enough to spread the cost of
// repacking, and for a chunk that has only been added to, no more than it looks
// set to need.
func (c *chunk) slack(size int) int {
	if len(c.data) > c.live {
		return size + c.live/4
	}
	toCome := (chunkLen - len(c.spans)) * (c.live + size) / len(c.spans)
	return size + min(toCome, c.live/8)
}

func (c *chunk) writeLarge(s *span, key, value []byte) {
	size := len(key) + len(value)
	var room []byte
	if s.isLarge() {
		room = c.large[s.offset].bytes
	}
	if cap(room) < size || cap(room) > size+size/4 {
		room = slices.Grow([]byte(nil), size)
	}
	c.release(s)
	h := hashOf(key)
	*s = c.adopt(record{append(append(room[:0], key...), value...), len(key), h})
}

func (c *chunk) adopt(r record) span {
	i := len(c.large)
	// While entries are only being added there is no vacant record to look for.
	if i >= len(c.spans) || i > 0 && i == cap(c.large) {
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
	for i := range c.spans {
		if s := &c.spans[i]; !s.isLarge() {
			from := c.data[s.offset:][:s.size()]
			s.offset, data = uint16(len(data)), append(data, from...)
		}
	}
	c.data = data
}

func (c *chunk) clone() *chunk {
	out := &chunk{spans: slices.Clone(c.spans), data: slices.Clip(bytes.Clone(c.data)), large: slices.Clone(c.large), live: c.live}
	for i := range out.large {
		r := &out.large[i]
		r.bytes = bytes.Clone(r.bytes)
		out.largeBytes += cap(r.bytes)
	}
	return out
}
