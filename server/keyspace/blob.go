package keyspace

import (
	"bytes"
	"encoding/binary"
	"slices"
)

// blob is a value that does not fit a cell. It fills one cache line.
type blob struct {
	value  []byte
	object Object
	named  *named
	size   int    // as last counted in table.blobBytes
	shared bool   // others rely on the bytes of value staying as they are
	next   uint32 // of a vacant blob: the next one's index plus one, or 0
}

const (
	blobSize = 64
	// blockBlobs leaves the allocator room for its header within 8 KiB.
	blockBlobs = 127
)

// block is padded so that, after that header, each blob starts a cache line.
type block struct {
	_     [cacheLine - 8]byte
	blobs [blockBlobs]blob
}

// blobs is an array that grows by blocks, so that it is never copied and the
// collector finds few objects in it.
type blobs struct {
	blocks []*block
	made   uint32
	used   int
	vacant uint32 // the first vacant blob's index plus one, or 0
}

func (s *blobs) at(i uint32) *blob { return &present(s.blocks[i/blockBlobs]).blobs[i%blockBlobs] }

func (s *blobs) vacantBytes() int64 { return int64(len(s.blocks)*blockBlobs-s.used) * blobSize }

func (s *blobs) alloc() (i uint32) {
	if s.used++; s.vacant != 0 {
		i = s.vacant - 1
		s.vacant = s.at(i).next
		return i
	}
	if s.made%blockBlobs == 0 {
		s.blocks = append(s.blocks, new(block))
	}
	s.made++
	return s.made - 1
}

func (s *blobs) free(i uint32) {
	*s.at(i), s.vacant = blob{next: s.vacant}, i+1
	if s.used--; s.used == 0 {
		*s = blobs{}
	}
}

func (t *table) blob(c cell) *blob { return t.blobs.at(c.blob()) }

// newBlob completes a cell that has its header.
func (t *table) newBlob(c cell, name []byte, it *Item) {
	start, value, _ := layout(c.header())
	copy(c[start:value], name)
	binary.LittleEndian.PutUint32(c[value:], t.blobs.alloc())
	if c.has(flagLongName) {
		t.blob(c).named = &named{name: bytes.Clone(name)}
	}
	t.assign(c, it)
}

func (t *table) dropBlob(c cell) {
	b := t.blob(c)
	if t.blobBytes -= int64(b.size); b.named != nil {
		t.perishable.move(b.named, 0)
	}
	t.blobs.free(c.blob())
}

// account follows a change to b, the blob of c.
func (t *table) account(c cell, b *blob) {
	t.trackDue(c, b)
	size := blobSize + cap(b.value)
	if b.object != nil {
		size += b.object.Size()
	}
	if b.named != nil {
		size += namedOverhead + cap(b.named.name)
	}
	t.blobBytes += int64(size - b.size)
	b.size = size
}

// assign gives the blob of c the value of it, in its own buffer if that is a close fit.
func (t *table) assign(c cell, it *Item) {
	b, n := t.blob(c), len(it.Value)
	switch {
	case it.Shared:
		b.value = slices.Clip(it.Value)
	case !b.shared && n <= cap(b.value) && cap(b.value) <= n+n/4:
		b.value = append(b.value[:0], it.Value...)
	default:
		b.value = bytes.Clone(it.Value)
	}
	b.object, b.shared = it.Object, it.Shared
	t.account(c, b)
}

// writeBlob is WriteAt for a blob. Bytes past the end are nobody else's, so an
// append to a shared value needs no copy.
func (t *table) writeBlob(c cell, offset int, data []byte) int {
	b := t.blob(c)
	if b.shared && offset < len(b.value) {
		b.value, b.shared = bytes.Clone(b.value), false
	}
	b.value = patch(b.value, offset, data)
	t.account(c, b)
	return len(b.value)
}
