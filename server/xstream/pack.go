package xstream

import (
	"errors"

	"github.com/picket-ha/picket/server/listpack"
)

// In RDB a node is a listpack of these items, beside its base ID:
//
//	the counts of live and of deleted entries
//	the number of shared names, those names, and 0
//	for each entry:
//	  flags, and its millis and seq less the base's
//	  its values; or without packedSharedNames their number, and each name and value
//	  how many items that made
const (
	packedDeleted     = 1
	packedSharedNames = 2

	packedPrefix = 3 // the items that every entry starts with
)

func intItem(n int) listpack.Entry { return listpack.Int(int64(n)) }

// PackCount returns how many listpacks Packs yields.
func (s *Stream) PackCount() int {
	if first := s.nodes.first(); first != nil && first.value.live == 0 {
		return s.nodes.len - 1 // only a trim leaves a node empty, and so only the first
	}
	return s.nodes.len
}

// Packs yields the live entries as listpacks, each valid until the next.
func (s *Stream) Packs(yield func(base ID, p listpack.Pack) bool) {
	var p listpack.Pack
	var items []listpack.Entry
	for it := range s.nodes.all {
		if n := &it.value; n.live > 0 {
			items = n.appendItems(items[:0])
			if p = p[:0].Append(items...); !yield(n.base, p) {
				return
			}
		}
	}
}

func (n *node) appendItems(items []listpack.Entry) []listpack.Entry {
	copyElements := func(b []byte, count int) {
		for range count {
			var e listpack.Entry
			e, b = readElement(b)
			items = append(items, e)
		}
	}
	shared, names := uvarint(n.data)
	items = append(items, intItem(n.live), intItem(0), intItem(int(shared)))
	copyElements(names, int(shared))
	items = append(items, intItem(0))
	for pos := n.head; pos < len(n.data); {
		e, next := n.entry(pos)
		if start := len(items); !n.deleted(pos) {
			items = append(items, intItem(packedSharedNames), intItem(int(e.ID.Millis-n.base.Millis)), intItem(int(e.ID.Seq-n.base.Seq)))
			if e.names == nil {
				items[start] = intItem(0)
				items = append(items, intItem(e.Fields))
				e.Fields *= 2
			}
			copyElements(e.rest, e.Fields)
			items = append(items, intItem(len(items)-start))
		}
		pos = next
	}
	return items
}

var (
	errLayout = errors.New("a stream's node is damaged")
	errOrder  = errors.New("a stream's entries are out of order")
)

// itemReader goes through a listpack. A missing or unfit item sets bad for good.
type itemReader struct {
	pack  listpack.Pack
	pos   int
	bad   bool
	taken []listpack.Entry
}

// take returns the next n items, which are valid until the next call.
func (r *itemReader) take(n int64) []listpack.Entry {
	r.taken = r.taken[:0]
	for ; n > 0 && r.pos < r.pack.End(); n-- {
		var e listpack.Entry
		e, r.pos = r.pack.Read(r.pos)
		r.taken = append(r.taken, e)
	}
	r.bad = r.bad || n != 0
	return r.taken
}

func (r *itemReader) number() int64 {
	if item := r.take(1); !r.bad && item[0].IsInt() {
		return item[0].Int
	}
	r.bad = true
	return 0
}

// fieldCount reads a number of fields, which is small enough to be doubled.
func (r *itemReader) fieldCount() int64 {
	n := r.number()
	r.bad = r.bad || n < 1 || n > int64(len(r.pack))
	return n
}

// AddPack appends the live entries of a node from an RDB file. p must be a sound
// listpack, but what it holds is not trusted. After an error, s is of no use.
func (s *Stream) AddPack(base ID, p listpack.Pack) error {
	r := itemReader{pack: p, pos: listpack.First}
	live, dead, shared := r.number(), r.number(), r.fieldCount()
	n := newNode(make([]byte, 0, len(p)), base, r.take(shared), 1)
	if r.number() != 0 || r.bad {
		return errLayout
	}
	if s.len > 0 && !s.LastID.Less(base) {
		return errOrder
	}
	for r.pos < p.End() && !r.bad {
		flags := r.number()
		id := ID{base.Millis + uint64(r.number()), base.Seq + uint64(r.number())}
		elements, items, ownNames := shared, packedPrefix+shared, flags&packedSharedNames == 0
		if ownNames {
			elements = 2 * r.fieldCount()
			items = packedPrefix + 1 + elements
		}
		switch fields := r.take(elements); {
		case r.bad:
		case flags&packedDeleted != 0:
			n.dead++
		case id.Less(base) || !s.LastID.Less(id):
			return errOrder
		default:
			n.push(id, ownNames, fields, 1)
			s.LastID = id
		}
		if r.number() != items {
			return errLayout
		}
	}
	if r.bad || int64(n.live) != live || int64(n.dead) != dead {
		return errLayout
	}
	if n.live > 0 {
		n.packed = len(p) - packedInt(n.live) - packedInt(n.dead)
		s.bytes += cap(n.data)
		s.len += n.live
		recycle(s.seal(s.addNode(s.LastID, n)))
	}
	return nil
}
