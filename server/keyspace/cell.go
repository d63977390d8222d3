package keyspace

import (
	"encoding/binary"
	"slices"
)

// cell is a key and its value in a page. The slice runs past the cell's end.
//
//	header   8 bytes; from the lowest bit: Type (8), flags (5), spare classes (3),
//	         name length (12), value length (12), last access (24)
//	expiry   8 bytes, with flagExpiry only
//	name
//	value
//
// With flagBlob the value is the index of a blob. With flagLongName the name is
// empty, and the blob has that too. A collection that has shrunk may lie in a
// class that is a few above the least that fits: see open.go.
type cell []byte

const (
	headerSize    = 8
	expirySize    = 8
	blobIndexSize = 4
	// maxInline bounds the name and value in a cell. It leaves room for an expiry,
	// so that adding one never turns the value into a blob.
	maxInline = maxCell - headerSize - expirySize

	flagExpiry = 1 << 8
	flagBlob   = 1 << 9
	flagEdited = 1 << 10
	// flagCounted gives the form of the last access: see usage.go.
	flagCounted  = 1 << 11
	flagLongName = 1 << 12

	spareShift  = 13
	spareMask   = 1<<3 - 1
	nameShift   = 16
	valueShift  = 28
	lengthMask  = 1<<12 - 1
	accessShift = 40
	accessMask  = 1<<24 - 1
)

func (c cell) header() uint64       { return binary.LittleEndian.Uint64(c) }
func (c cell) setHeader(h uint64)   { binary.LittleEndian.PutUint64(c, h) }
func (c cell) kind() Type           { return Type(c[0]) }
func (c cell) has(flag uint64) bool { return c.header()&flag != 0 }
func (c cell) mark(flag uint64)     { c.setHeader(c.header() | flag) }
func (c cell) access() uint64       { return c.header() >> accessShift }

// touch records an access, without dirtying the cache line for nothing.
func (c cell) touch(stamp uint64) {
	if h := c.header(); h&stampMask != stamp {
		c.setHeader(h&^stampMask | stamp)
	}
}

func (c cell) expireAt() int64 {
	if !c.has(flagExpiry) {
		return 0
	}
	return int64(binary.LittleEndian.Uint64(c[headerSize:]))
}

// layout returns where the name starts, where the value starts, and the size of
// a cell with header h.
func layout(h uint64) (name, value, size int) {
	name = headerSize + int(h&flagExpiry/flagExpiry)*expirySize
	value = name + int(h>>nameShift&lengthMask)
	return name, value, value + int(h>>valueShift&lengthMask)
}

func (c cell) size() int {
	_, _, size := layout(c.header())
	return size
}

func (c cell) class() uint8 { return classFor(c.size()) + uint8(c.header()>>spareShift&spareMask) }

// capacity returns the bytes that c takes of its page.
func (c cell) capacity() int { return classSizes[c.class()] }

func (c cell) blob() uint32 {
	_, value, _ := layout(c.header())
	return binary.LittleEndian.Uint32(c[value:])
}

// fill writes the header and the expiry, if it has one, and returns the rest.
func (c cell) fill(h uint64, expireAt int64) []byte {
	c.setHeader(h)
	if h&flagExpiry == 0 {
		return c[headerSize:]
	}
	binary.LittleEndian.PutUint64(c[headerSize:], uint64(expireAt))
	return c[headerSize+expirySize:]
}

// headerFor returns the header of a cell for it.
func headerFor(name []byte, it *Item, stamp uint64) uint64 {
	h := uint64(it.Type) | stamp
	if it.ExpireAt != 0 {
		h |= flagExpiry
	}
	if it.Edited {
		h |= flagEdited
	}
	switch {
	case it.Object == nil && len(name)+len(it.Value) <= maxInline:
		return h | uint64(len(name))<<nameShift | uint64(len(it.Value))<<valueShift
	case len(name)+blobIndexSize <= maxInline:
		return h | flagBlob | uint64(len(name))<<nameShift | blobIndexSize<<valueShift
	}
	return h | flagBlob | flagLongName | blobIndexSize<<valueShift
}

// patch writes data into value at offset, extending it with zeros as needed.
func patch(value []byte, offset int, data []byte) []byte {
	if short := offset + len(data) - len(value); short > 0 {
		value = slices.Grow(value, short)[:len(value)+short]
		clear(value[len(value)-short:])
	}
	copy(value[offset:], data)
	return value
}

func (t *table) name(c cell) []byte {
	h := c.header()
	name, value, _ := layout(h)
	if h&flagLongName != 0 {
		return t.blob(c).named.name
	}
	return c[name:value:value]
}

func (t *table) read(c cell, it *Item) {
	h := c.header()
	it.Type, it.Edited, it.ExpireAt = Type(h), h&flagEdited != 0, c.expireAt()
	if h&flagBlob != 0 {
		b := t.blob(c)
		it.Value, it.Object = slices.Clip(b.value), b.object
		return
	}
	_, value, end := layout(h)
	it.Value = c[value:end:end]
}

// share is read for a caller that would rather keep a large value than copy it.
func (t *table) share(c cell, it *Item) {
	t.read(c, it)
	if c.has(flagBlob) {
		t.blob(c).shared, it.Shared = true, true
	}
}

// store writes a new cell.
func (t *table) store(name []byte, it *Item, stamp uint64) ref {
	h := headerFor(name, it, stamp)
	_, _, size := layout(h)
	r := t.slab.alloc(size)
	c := t.slab.cell(r)
	body := c.fill(h, it.ExpireAt)
	if h&flagBlob != 0 {
		t.newBlob(c, name, it)
	} else {
		copy(body[copy(body, name):], it.Value)
	}
	return r
}

// discard frees a cell and its blob.
func (t *table) discard(r ref, c cell) {
	if c.has(flagBlob) {
		t.dropBlob(c)
	}
	t.slab.free(r, c.capacity())
}

// overwrite replaces the value at p, in place if the cell keeps its shape.
// it.Value may point into the old value.
func (t *table) overwrite(p place, c cell, k Key, it *Item, stamp uint64) {
	t.trackExpiry(p, c.expireAt(), it.ExpireAt)
	h := headerFor(k.Name, it, stamp)
	_, value, size := layout(h)
	if (h^c.header())&(flagExpiry|flagBlob) != 0 || classFor(size) != c.class() {
		old := *p.slot()
		*p.slot() = old.with(t.store(k.Name, it, stamp))
		t.discard(old.ref(), c)
		return
	}
	c.fill(h, it.ExpireAt)
	if h&flagBlob != 0 {
		t.assign(c, it)
	} else {
		copy(c[value:], it.Value)
	}
}

// reschedule changes the expiry at p without copying a blob.
func (t *table) reschedule(p place, c cell, at int64, stamp uint64) {
	t.trackExpiry(p, c.expireAt(), at)
	c.touch(stamp)
	h := c.header()
	if (at != 0) == c.has(flagExpiry) {
		c.fill(h, at)
		return
	}
	name, _, oldSize := layout(h)
	_, _, size := layout(h ^ flagExpiry)
	old, r := *p.slot(), t.slab.alloc(size)
	copy(t.slab.cell(r).fill((h^flagExpiry)&^(spareMask<<spareShift), at), c[name:oldSize])
	*p.slot() = old.with(r)
	t.slab.free(old.ref(), c.capacity())
}
