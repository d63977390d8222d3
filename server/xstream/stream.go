// Package xstream holds the value of a stream key: entries in order of ID, and
// the consumer groups that read them. (The write stream that feeds replicas is
// package stream.)
//
// Entries are packed into nodes of a few kilobytes (node.go), more tightly than
// in Redis's listpacks, to and from which nodes convert for RDB (pack.go).
// Nothing here reads a clock or takes a lock.
package xstream

import (
	"bytes"
	"iter"
	"slices"

	"github.com/picket-ha/picket/server/collection"
	"github.com/picket-ha/picket/server/keyspace"
	"github.com/picket-ha/picket/server/listpack"
)

// MaxEntryBytes bounds the names and values of one entry, and the size of a node.
const MaxEntryBytes = 1 << 30

// What the parts of a stream take, beyond their text.
const (
	streamBytes   = 176
	nodeBytes     = 96
	groupBytes    = 400
	consumerBytes = 136
	pendingBytes  = 64
)

// Stream is a keyspace.Object. Its zero value is an empty stream.
type Stream struct {
	// LastID is the greatest ID ever added. It must not be set below Newest.
	LastID ID
	// MaxDeleted is the greatest ID that Delete has removed.
	MaxDeleted ID
	// Added counts all the entries ever added.
	Added int64

	nodes  index[node] // by the ID of their last entry, live or not
	len    int
	bytes  int
	groups map[string]*Group
	mark   bookmark
	// The index starts in these, so that a short stream is two allocations, not four.
	firstChunks [1][]item[node]
	firstNode   [1]item[node]
}

// bookmark is where the last search ended. Readers tend to follow each other,
// so the next search is likely to go on from there.
type bookmark struct {
	base  ID // of the node
	after ID // that of the entry before pos
	pos   int
}

// Size implements keyspace.Object.
func (s *Stream) Size() int { return streamBytes + s.nodes.len*nodeBytes + s.bytes }

// Encoding implements keyspace.Object.
func (s *Stream) Encoding() string { return "stream" }

// Clone implements keyspace.Object.
func (s *Stream) Clone() keyspace.Object {
	c := &Stream{LastID: s.LastID, MaxDeleted: s.MaxDeleted, Added: s.Added, nodes: s.nodes.clone(), len: s.len}
	for n := range c.nodes.all {
		n.value.data = bytes.Clone(n.value.data)
		c.bytes += cap(n.value.data)
	}
	for _, g := range s.groups {
		g.copyTo(c)
	}
	return c
}

// Prefetch implements keyspace.Prefetcher, for both ends.
func (s *Stream) Prefetch(lines *keyspace.Lines, step int, _ []byte, _ *uint64) (more bool) {
	// A node up to wholeBytes is drawn in whole, and any has room for a usual entry.
	const wholeBytes, usualEntry = 512, 64
	switch {
	case step == 0:
		lines.Want(&s.len)
		lines.Want(&s.firstChunks)
		lines.Want(&s.firstNode[0].id)
		return true
	case s.nodes.len == 0:
		return false
	case step == 1:
		last := s.nodes.last()
		lines.Want(s.nodes.first())
		lines.Want(last)
		lines.Want(&last.id)
		return true
	}
	tail := s.nodes.last().value.data
	if len(tail) > wholeBytes {
		lines.Want(&tail[0])
		tail = tail[len(tail)-1:]
	}
	lines.WantBytes(tail[:min(len(tail)+usualEntry, cap(tail))])
	return false
}

// Len returns the number of entries.
func (s *Stream) Len() int { return s.len }

// Nodes returns the number of nodes.
func (s *Stream) Nodes() int { return s.nodes.len }

// Add appends an entry, whose id must be greater than LastID. fields are names
// and values in turn, MaxEntryBytes at most.
func (s *Stream) Add(id ID, fields [][]byte, limits *collection.Limits) {
	var room [16]listpack.Entry
	pairs, size := slices.Grow(room[:0], len(fields)), 0
	for _, text := range fields {
		pairs, size = append(pairs, listpack.Parse(text)), size+len(text)
	}
	tail := s.nodes.last()
	if tail != nil && !tail.id.Less(id) {
		s.dropDeletedTail()
		tail = s.nodes.last()
	}
	if tail == nil || tail.value.isFull(size, limits) {
		tail = s.addNode(id, newNode(s.seal(tail), id, pairs, 2))
	} else {
		s.bytes -= cap(tail.value.data)
	}
	n := &tail.value
	n.reserve(size + len(pairs))
	if n.hasNames(pairs) {
		n.push(id, false, pairs[1:], 2)
	} else {
		n.push(id, true, pairs, 1)
	}
	s.bytes += cap(n.data)
	tail.id, s.LastID = id, id
	s.len++
	s.Added++
}

func (s *Stream) addNode(last ID, n node) *item[node] {
	if s.nodes.chunks == nil {
		s.nodes.chunks = append(s.firstChunks[:0], s.firstNode[:0])
	}
	added := s.nodes.insert(last, n)
	// What the index has outgrown must not keep old nodes alive.
	if s.nodes.len > len(s.firstNode) {
		clear(s.firstNode[:])
	}
	if len(s.nodes.chunks) > len(s.firstChunks) {
		clear(s.firstChunks[:])
	}
	return added
}

func (n *node) isFull(adding int, limits *collection.Limits) bool {
	maxBytes := limits.StreamNodeBytes
	if maxBytes == 0 || maxBytes > MaxEntryBytes {
		maxBytes = MaxEntryBytes
	}
	return n.packedSize()+adding >= maxBytes || limits.StreamNodeEntries > 0 && n.live+n.dead >= limits.StreamNodeEntries
}

// seal leaves a full node in a buffer that fits, and returns one for the next node,
// unless that may be large.
func (s *Stream) seal(tail *item[node]) []byte {
	// Go has no size between belowUsual and usualNode.
	const maxReused, belowUsual = 8 << 10, 3456
	if tail == nil {
		return nil
	}
	old := tail.value.data
	if cap(old) == usualNode && len(old) > belowUsual {
		return usualBuffer()
	}
	if cap(old) > maxReused && cap(old)-len(old) < len(old)/8 {
		return nil
	}
	tail.value.data = bytes.Clone(old)
	if s.bytes += cap(tail.value.data) - cap(old); cap(old) > maxReused {
		return nil
	}
	return old
}

// dropDeletedTail cuts off the deleted entries after the last live one. They
// are in the way once LastID has been set back below them.
func (s *Stream) dropDeletedTail() {
	s.mark = bookmark{}
	tail := s.nodes.last()
	n := &tail.value
	if n.live == 0 {
		s.dropNode(s.nodes.seek(tail.id))
		return
	}
	end := n.head
	for pos := n.head; pos < len(n.data); {
		id, _, next := n.at(pos)
		if !n.deleted(pos) {
			tail.id, end = id, next
		}
		pos = next
	}
	n.data = n.data[:end]
}

func (s *Stream) dropNode(p spot) {
	n := &s.nodes.get(p).value
	s.len -= n.live
	s.bytes -= cap(n.data)
	s.mark = bookmark{}
	recycle(n.data)
	s.nodes.remove(p)
}

// skipTo returns the offset in n of the first entry that is not less than id.
func (s *Stream) skipTo(n *node, id ID) int {
	pos := n.head
	if m := &s.mark; m.base == n.base && m.after.Less(id) {
		pos = max(pos, m.pos)
	}
	for pos < len(n.data) {
		at, _, next := n.at(pos)
		if !at.Less(id) {
			break
		}
		pos, s.mark = next, bookmark{n.base, at, next}
	}
	return pos
}

// Range yields the entries between two IDs inclusive, oldest first unless
// reverse. The loop may change groups, but not the entries.
func (s *Stream) Range(from, to ID, reverse bool) iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		if reverse {
			s.backward(from, to, yield)
		} else {
			s.forward(from, to, yield)
		}
	}
}

func (s *Stream) forward(from, to ID, yield func(Entry) bool) {
	for p := s.nodes.seek(from); s.nodes.get(p) != nil; p = s.nodes.next(p) {
		n := &s.nodes.get(p).value
		for pos := s.skipTo(n, from); pos < len(n.data); {
			e, next := n.entry(pos)
			if to.Less(e.ID) || !n.deleted(pos) && !yield(e) {
				return
			}
			pos = next
		}
	}
}

func (s *Stream) backward(from, to ID, yield func(Entry) bool) {
	p := s.nodes.seek(to)
	if s.nodes.get(p) == nil {
		p = s.nodes.prev(p)
	}
	var room [128]int
	for ; s.nodes.get(p) != nil && !s.nodes.get(p).id.Less(from); p = s.nodes.prev(p) {
		n, offsets := &s.nodes.get(p).value, room[:0]
		for pos := s.skipTo(n, from); pos < len(n.data); {
			id, _, next := n.at(pos)
			if to.Less(id) {
				break
			}
			if !n.deleted(pos) {
				offsets = append(offsets, pos)
			}
			pos = next
		}
		for _, pos := range slices.Backward(offsets) {
			if e, _ := n.entry(pos); !yield(e) {
				return
			}
		}
	}
}

// Get returns the entry with this ID.
func (s *Stream) Get(id ID) (Entry, bool) { return s.edge(id, id, false) }

// After returns the oldest entry that is greater than id.
func (s *Stream) After(id ID) (Entry, bool) {
	if !id.Less(s.LastID) {
		return Entry{}, false
	}
	from, _ := id.Next()
	return s.edge(from, MaxID, false)
}

// Oldest returns the first entry, or else one with the zero ID.
func (s *Stream) Oldest() (Entry, bool) { return s.edge(ID{}, MaxID, false) }

// Newest returns the last entry, or else one with the zero ID.
func (s *Stream) Newest() (Entry, bool) { return s.edge(ID{}, MaxID, true) }

func (s *Stream) edge(from, to ID, reverse bool) (Entry, bool) {
	for e := range s.Range(from, to, reverse) {
		return e, true
	}
	return Entry{}, false
}

// Delete removes an entry, and reports whether it was there.
func (s *Stream) Delete(id ID) bool {
	p := s.nodes.seek(id)
	if s.nodes.get(p) == nil {
		return false
	}
	n := &s.nodes.get(p).value
	pos := s.skipTo(n, id)
	if pos == len(n.data) || n.deleted(pos) {
		return false
	}
	if at, _, _ := n.at(pos); at != id {
		return false
	}
	n.kill(pos)
	if s.len--; n.live == 0 {
		s.dropNode(p)
	}
	if s.MaxDeleted.Less(id) {
		s.MaxDeleted = id
	}
	return true
}

// Trim says which of the oldest entries to remove.
type Trim struct {
	// ByID removes those below MinID. Otherwise MaxLen are kept.
	ByID   bool
	MinID  ID
	MaxLen int64
	// Approximate removes whole nodes only.
	Approximate bool
	// Limit, unless zero, stops short of a node that would take the count past it.
	Limit int64
}

// Trim removes entries from the start, and returns how many.
func (s *Stream) Trim(t *Trim) int {
	before := s.len
	// surplus reports whether the first count entries, which end at id, can all go.
	surplus := func(count int, id ID) bool {
		if t.ByID {
			return id.Less(t.MinID)
		}
		return int64(s.len-max(count, 1)) >= t.MaxLen
	}
	for first := s.nodes.first(); first != nil; first = s.nodes.first() {
		n := &first.value
		if t.Limit > 0 && int64(before-s.len+n.live) > t.Limit {
			break
		}
		if surplus(n.live, first.id) {
			s.dropNode(spot{})
			continue
		}
		for ; !t.Approximate && n.live > 0; s.len-- {
			if id, _, _ := n.at(n.head); !surplus(1, id) {
				break
			}
			n.kill(n.head)
		}
		break
	}
	return before - s.len
}
