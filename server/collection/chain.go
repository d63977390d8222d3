package collection

import (
	"slices"
	"sort"

	"github.com/picket-ha/picket/server/keyspace"
	"github.com/picket-ha/picket/server/listpack"
)

const (
	// maxLink bounds a listpack that a chain fills, and so the bytes that a push
	// or pop at its head moves. A larger element has one to itself.
	maxLink = 4 << 10
	// A chain of longChain links is likely to fill another, so it makes all the
	// room for that at once.
	longChain = 16

	chainOverhead = 96
	linkOverhead  = 40
)

// link is one listpack of a chain.
type link struct {
	pack listpack.Pack
	// first numbers its first element. Only differences between links have a
	// meaning, so a change renumbers the links on one side of it: at an end, none.
	first int
	size  int // len(pack) as last counted, which an edit in place leaves alone
}

// chain is a long list: an array of listpacks that can grow at both ends. An
// end takes constant time, and an index a binary search.
type chain struct {
	array []link // the links are array[start:]
	start int
	count int
	used  int           // the lengths of the listpacks
	held  int           // their capacities
	spare listpack.Pack // left by a drained link for the next, as in a queue
}

func (c *chain) Size() int {
	return chainOverhead + cap(c.array)*linkOverhead + c.held + cap(c.spare)
}

func (*chain) Encoding() string { return "quicklist" }

func (c *chain) Clone() keyspace.Object {
	out := &chain{}
	for _, l := range c.links() {
		out.pushCopy(l.pack)
	}
	return out
}

// Prefetch implements keyspace.Prefetcher, for both ends.
func (c *chain) Prefetch(lines *keyspace.Lines, step int, _ []byte, _ *uint64) (more bool) {
	head, tail := &c.array[c.start], &c.array[len(c.array)-1]
	if step == 0 {
		lines.Want(head)
		lines.Want(tail)
		return true
	}
	lines.Want(&head.pack[0])
	lines.Want(&tail.pack[0])
	lines.Want(&tail.pack[len(tail.pack)-1])
	return false
}

func (c *chain) links() []link { return c.array[c.start:] }

// locate returns the link that has element i, and the index there. The place
// after the last element belongs to the last link.
func (c *chain) locate(i int) (k, index int) {
	links := c.links()
	i += links[0].first
	if k = len(links) - 1; i < links[k].first {
		if k = 0; i >= links[1].first {
			k = sort.Search(len(links), func(k int) bool { return links[k].first > i }) - 1
		}
	}
	return k, i - links[k].first
}

// put records the new bytes of link k.
func (c *chain) put(k int, p listpack.Pack) {
	l := &c.links()[k]
	c.used += len(p) - l.size
	c.held += cap(p) - cap(l.pack)
	l.pack, l.size = p, len(p)
}

// resized records that link k has gained delta elements.
func (c *chain) resized(k, delta int) {
	links := c.links()
	c.count += delta
	side := links[k+1:]
	if k+1 < len(side) {
		side, delta = links[:k+1], -delta
	}
	for i := range side {
		side[i].first += delta
	}
}

// open makes an empty link k, whose first number is given.
func (c *chain) open(k, first int) {
	if k == 0 && c.start == 0 || k > 0 && len(c.array) == cap(c.array) {
		c.recenter()
	}
	if k == 0 {
		c.start--
		c.array[c.start] = link{first: first}
	} else {
		c.array = slices.Insert(c.array, c.start+k, link{first: first})
	}
}

// recenter moves the links to an array with room at both ends.
func (c *chain) recenter() {
	links := c.links()
	room := len(links)/2 + 1
	c.array, c.start = append(make([]link, room, len(links)+2*room), links...), room
}

// drop takes out the links from one number up to another, moving the fewer of the rest.
func (c *chain) drop(from, to int) {
	links := c.links()
	for k := from; k < to; k++ {
		if cap(links[k].pack) == maxLink && len(links) >= longChain {
			c.spare = links[k].pack[:0]
		}
		c.put(k, nil)
	}
	if n := to - from; from < len(links)-to {
		copy(links[n:], links[:from])
		clear(links[:n])
		c.start += n
	} else {
		c.array = slices.Delete(c.array, c.start+from, c.start+to)
	}
	if len(c.links())+1 < cap(c.array)/8 {
		c.recenter()
	}
}

func (c *chain) pushCopy(p listpack.Pack) {
	if p.Len() == 0 {
		return
	}
	k, first := len(c.links()), 0
	if k > 0 {
		first = c.links()[0].first + c.count
	}
	c.open(k, first)
	c.put(k, slices.Clone(p))
	c.count += p.Len()
}

func (c *chain) insert(i int, e listpack.Entry, most capacity) {
	most.bytes = maxLink
	k, index := c.makeRoom(i, e.Size(), most)
	p := c.links()[k].pack
	if need := max(len(p), listpack.Overhead) + e.Size(); need > cap(p) {
		p = append(c.buffer(need), p...)
	}
	c.put(k, p.Insert(p.Seek(index), e))
	c.resized(k, 1)
}

// buffer returns empty room for a link of at least need bytes.
func (c *chain) buffer(need int) (p listpack.Pack) {
	switch {
	case need > maxLink/2 && need < maxLink && len(c.links()) < longChain:
		return slices.Grow(p, min(need+need/4, maxLink))
	case need >= maxLink:
		return slices.Grow(p, need)
	case c.spare != nil:
		p, c.spare = c.spare, nil
		return p
	case len(c.links()) < longChain:
		return slices.Grow(p, 2*need)
	}
	return make(listpack.Pack, 0, maxLink)
}

// makeRoom returns the link and index at which an element of this size can
// become element i.
func (c *chain) makeRoom(i, size int, most capacity) (k, index int) {
	if len(c.links()) == 0 {
		c.open(0, 0)
		return 0, 0
	}
	k, index = c.locate(i)
	l := c.links()[k]
	if most.takes(l.pack, size) {
		return k, index
	}
	if index > 0 {
		c.split(k, index)
		k++
	}
	// The element now goes between links k-1 and k, either of which may be missing.
	links := c.links()
	switch {
	case k > 0 && most.takes(links[k-1].pack, size):
		return k - 1, links[k-1].pack.Len()
	case k < len(links) && most.takes(links[k].pack, size):
		return k, 0
	}
	c.tighten(max(k-1, 0))
	c.open(k, l.first+index)
	return k, 0
}

// split moves the elements of link k from index on, if there are any, to a new link.
func (c *chain) split(k, index int) {
	l := c.links()[k]
	if n := l.pack.Len() - index; n > 0 {
		pos := l.pack.Seek(index)
		c.open(k+1, l.first+index)
		c.put(k+1, listpack.Pack(nil).Extend(l.pack, pos, l.pack.End(), n))
		c.put(k, l.pack.Delete(pos, n))
		c.tighten(k)
	}
}

// tighten frees the spare room of a link that is not likely to grow.
func (c *chain) tighten(k int) {
	if p := c.links()[k].pack; cap(p) > len(p)+len(p)/8 {
		c.put(k, slices.Clone(p))
		if cap(p) == maxLink && len(c.links()) >= longChain {
			c.spare = p[:0]
		}
	}
}

func (c *chain) delete(i, n int) {
	for n > 0 {
		k, index := c.locate(i)
		links := c.links()
		p := links[k].pack
		if part := min(n, p.Len()-index); part < p.Len() {
			c.put(k, p.Delete(p.Seek(index), part))
			c.resized(k, -part)
			n -= part
			continue
		}
		end, whole := k, 0
		for ; end < len(links) && whole+links[end].pack.Len() <= n; end++ {
			whole += links[end].pack.Len()
		}
		// The last of them stands for all, which is right for the links that stay.
		c.resized(end-1, -whole)
		c.drop(k, end)
		n -= whole
	}
}

// remove is [List.Remove]. It merges the links that it has thinned out, and
// leaves alone those beyond its last match.
func (c *chain) remove(e listpack.Entry, most int, fromTail bool, room capacity) (removed int) {
	links := c.links()
	from, to := 0, 0
	if fromTail {
		from, to = len(links), len(links)
	}
	end := links[0].first + c.count
	for to-from < len(links) && removed < most {
		k := to
		if fromTail {
			from--
			k = from
		} else {
			to++
		}
		p, n := links[k].pack.Remove(e, most-removed, fromTail)
		c.put(k, p)
		removed += n
	}
	if removed == 0 {
		return 0
	}
	first := links[from].first
	if to < len(links) {
		end = links[to].first
	}
	room.bytes = maxLink
	kept, count := c.merge(from, to, room)
	if !fromTail {
		first = end - count
	}
	for k := from; k < kept; k++ {
		links[k].first, first = first, first+links[k].pack.Len()
	}
	c.count -= removed
	c.drop(kept, to)
	return removed
}

// merge joins neighbours in a range of links that fit together, and moves what
// results to its start. It returns where that ends, and the elements in it.
func (c *chain) merge(from, to int, room capacity) (end, count int) {
	links := c.links()
	end = from
	for k := from; k < to; k++ {
		p := links[k].pack
		count += p.Len()
		switch {
		case p.Len() == 0:
		case end > from && room.holds(links[end-1].pack.Len()+p.Len(), links[end-1].size+len(p)):
			c.put(end-1, links[end-1].pack.Extend(p, listpack.First, p.End(), p.Len()))
		default:
			links[end], links[k] = links[k], links[end]
			if cap(p) > 2*maxLink {
				c.tighten(end) // it has lost a large element
			}
			end++
		}
	}
	return end, count
}
