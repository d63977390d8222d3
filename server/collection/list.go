package collection

import (
	"iter"
	"math"

	"github.com/picket-ha/picket/server/keyspace"
	"github.com/picket-ha/picket/server/listpack"
)

// List is a list in either form. The zero value is empty. Indexes must be in
// range, and elements as listpack.Parse makes them.
type List struct {
	packed listpack.Pack
	chain  *chain
}

// capacity is what one listpack of a list may hold.
type capacity struct{ elements, bytes int }

func (l *Limits) listCapacity() capacity {
	const smallest, largestShift, countedBytes = 4 << 10, 4, 8 << 10
	if l.ListSize >= 0 {
		return capacity{max(l.ListSize, 1), countedBytes}
	}
	return capacity{math.MaxInt, smallest << min(-l.ListSize-1, largestShift)}
}

func (c capacity) holds(elements, bytes int) bool { return elements <= c.elements && bytes <= c.bytes }

// takes reports whether p has room for another element of this size.
func (c capacity) takes(p listpack.Pack, size int) bool { return c.holds(p.Len()+1, len(p)+size) }

// ListOf returns the list that it holds, or an empty one for a missing key.
func ListOf(it *keyspace.Item) List {
	chain, _ := it.Object.(*chain)
	return List{it.Value, chain}
}

// Store makes it hold l, and leaves its expiry alone.
func (l *List) Store(it *keyspace.Item) {
	it.Type, it.Value, it.Object = keyspace.List, l.packed, nil
	if l.chain != nil {
		it.Object = l.chain
	}
}

// Len returns the number of elements.
func (l *List) Len() int {
	if l.chain != nil {
		return l.chain.count
	}
	return l.packed.Len()
}

// Packs yields the listpacks that make up l, none of which is empty.
func (l *List) Packs(yield func(listpack.Pack) bool) {
	if l.chain == nil {
		_ = l.packed.Len() > 0 && yield(l.packed)
		return
	}
	for _, link := range l.chain.links() {
		if !yield(link.pack) {
			return
		}
	}
}

// locate returns the listpack that has element i, its number, and the index there.
func (l *List) locate(i int) (p listpack.Pack, k, index int) {
	if l.chain == nil {
		return l.packed, 0, i
	}
	k, index = l.chain.locate(i)
	return l.chain.links()[k].pack, k, index
}

// seek is locate with a position for the index.
func (l *List) seek(i int) (p listpack.Pack, k, pos int) {
	p, k, i = l.locate(i)
	return p, k, p.Seek(i)
}

// Run returns the listpack that has element i, the position there, and how many
// elements it has from there on.
func (l *List) Run(i int) (p listpack.Pack, pos, n int) {
	p, _, i = l.locate(i)
	return p, p.Seek(i), p.Len() - i
}

// At returns element i.
func (l *List) At(i int) listpack.Entry {
	p, _, pos := l.seek(i)
	return p.At(pos)
}

// Walk yields n elements with their indexes, from the one at start towards the
// tail, or backward towards the head.
func (l *List) Walk(start, n int, backward bool) iter.Seq2[int, listpack.Entry] {
	return func(yield func(int, listpack.Entry) bool) {
		switch {
		case n == 0:
		case backward:
			l.walkBack(start, n, yield)
		default:
			l.walk(start, n, yield)
		}
	}
}

func (l *List) walk(start, n int, yield func(int, listpack.Entry) bool) {
	p, k, pos := l.seek(start)
	for i := start; i < start+n; i++ {
		if pos == p.End() {
			k++
			p, pos = l.chain.links()[k].pack, listpack.First
		}
		var e listpack.Entry
		if e, pos = p.Read(pos); !yield(i, e) {
			return
		}
	}
}

func (l *List) walkBack(start, n int, yield func(int, listpack.Entry) bool) {
	p, k, pos := l.seek(start)
	for i := start; yield(i, p.At(pos)) && i > start-n+1; i-- {
		if pos == listpack.First {
			k--
			p = l.chain.links()[k].pack
			pos = p.End()
		}
		pos = p.Prev(pos)
	}
}

// Push adds e at the tail.
func (l *List) Push(e listpack.Entry, limits *Limits) { l.Insert(l.Len(), e, limits) }

// Insert makes e element i, which may be Len.
func (l *List) Insert(i int, e listpack.Entry, limits *Limits) {
	most := limits.listCapacity()
	if l.chain == nil {
		if most.takes(l.packed, e.Size()) {
			l.packed = l.packed.Insert(l.packed.Seek(i), e)
			return
		}
		c := &chain{}
		for old := range l.packed.All {
			c.insert(c.count, old, most)
		}
		*l = List{chain: c}
	}
	l.chain.insert(i, e, most)
}

// Replace makes e the value of element i.
func (l *List) Replace(i int, e listpack.Entry, limits *Limits) {
	p, k, pos := l.seek(i)
	most, size := limits.listCapacity(), len(p)+e.Size()-(p.Next(pos)-pos)
	switch {
	case l.chain == nil && size <= most.bytes:
		l.packed = p.Replace(pos, e)
	case l.chain != nil && size <= maxLink && size >= len(p)/2:
		l.chain.put(k, p.Replace(pos, e))
		l.repack(most)
	default:
		l.Delete(i, 1, limits)
		l.Insert(i, e, limits)
	}
}

// Delete removes n elements from i on.
func (l *List) Delete(i, n int, limits *Limits) {
	switch {
	case n == 0:
	case l.chain == nil:
		l.packed = l.packed.Delete(l.packed.Seek(i), n)
	default:
		l.chain.delete(i, n)
		l.repack(limits.listCapacity())
	}
}

// Remove deletes up to most elements that equal e, from the head or else from
// the tail, and returns how many.
func (l *List) Remove(e listpack.Entry, most int, fromTail bool, limits *Limits) (removed int) {
	if l.chain == nil {
		l.packed, removed = l.packed.Remove(e, most, fromTail)
		return removed
	}
	removed = l.chain.remove(e, most, fromTail, limits.listCapacity())
	l.repack(limits.listCapacity())
	return removed
}

// repack turns a chain back into one listpack. It waits until that would be
// half full, so that no single element makes the forms alternate.
func (l *List) repack(most capacity) {
	if !most.holds(2*l.chain.count, 2*l.chain.used) {
		return
	}
	p := make(listpack.Pack, 0, l.chain.used)
	for part := range l.Packs {
		p = p.Extend(part, listpack.First, part.End(), part.Len())
	}
	*l = List{packed: p}
}

// PushPack adds the elements of a sound listpack from outside at the tail.
func (l *List) PushPack(p listpack.Pack, limits *Limits) {
	most := limits.listCapacity()
	if !most.holds(p.Len(), len(p)) || p.Len() == 0 || !isCanonical(p, math.MaxInt) {
		for e := range p.All {
			l.Push(canonical(e), limits)
		}
		return
	}
	if l.chain == nil && most.holds(l.packed.Len()+p.Len(), len(l.packed)+len(p)) {
		l.packed = l.packed.Extend(p, listpack.First, p.End(), p.Len())
		return
	}
	if l.chain == nil {
		c := &chain{}
		c.pushCopy(l.packed)
		*l = List{chain: c}
	}
	l.chain.pushCopy(p)
}
