package xstream

import "slices"

// chunkItems is the most items that a chunk of an index holds.
const chunkItems = 64

type item[V any] struct {
	value V // first, so that an empty one takes no room
	id    ID
}

// index is a map in order of ID: a sorted array cut into chunks. Adding at the
// end and removing at the start, which is what streams mostly do, take constant
// time and leave the chunks full.
type index[V any] struct {
	// No chunk is empty unless it is the only one, which is kept for its room.
	chunks [][]item[V]
	len    int
}

// spot is the position of an item, or the end. Any change of the index voids it.
type spot struct{ chunk, at int }

// seek returns the spot of the first item that is not less than id.
func (x *index[V]) seek(id ID) spot {
	if x.len == 0 || x.last().id.Less(id) {
		return spot{chunk: len(x.chunks)}
	}
	lo, hi := 0, len(x.chunks)-1
	for lo < hi {
		mid := (lo + hi) / 2
		if c := x.chunks[mid]; c[len(c)-1].id.Less(id) {
			lo = mid + 1
		} else {
			hi = mid
		}
	}
	c := x.chunks[lo]
	at, end := 0, len(c)-1
	for at < end {
		if mid := (at + end) / 2; c[mid].id.Less(id) {
			at = mid + 1
		} else {
			end = mid
		}
	}
	return spot{lo, at}
}

// get returns the item at p, or nil for a spot before the first or past the last.
func (x *index[V]) get(p spot) *item[V] {
	if uint(p.chunk) >= uint(len(x.chunks)) || x.len == 0 {
		return nil
	}
	return &x.chunks[p.chunk][p.at]
}

func (x *index[V]) next(p spot) spot {
	if p.at+1 < len(x.chunks[p.chunk]) {
		return spot{p.chunk, p.at + 1}
	}
	return spot{chunk: p.chunk + 1}
}

func (x *index[V]) prev(p spot) spot {
	switch {
	case p.at > 0:
		return spot{p.chunk, p.at - 1}
	case p.chunk > 0:
		return spot{p.chunk - 1, len(x.chunks[p.chunk-1]) - 1}
	}
	return spot{chunk: -1}
}

func (x *index[V]) first() *item[V] { return x.get(spot{}) }
func (x *index[V]) last() *item[V]  { return x.get(x.prev(spot{chunk: len(x.chunks)})) }

// find returns the item with this id and its spot, or nil.
func (x *index[V]) find(id ID) (*item[V], spot) {
	p := x.seek(id)
	if it := x.get(p); it != nil && it.id == id {
		return it, p
	}
	return nil, p
}

// insert adds an id that the index lacks, and returns its item.
func (x *index[V]) insert(id ID, value V) *item[V] {
	p := x.seek(id)
	if p.chunk == len(x.chunks) {
		if p.chunk > 0 && len(x.chunks[p.chunk-1]) < chunkItems {
			p = spot{p.chunk - 1, len(x.chunks[p.chunk-1])}
		} else {
			x.chunks = append(x.chunks, make([]item[V], 0, min(x.len+1, chunkItems)))
		}
	} else if full := x.chunks[p.chunk]; len(full) == chunkItems {
		const half = chunkItems / 2
		x.chunks = slices.Insert(x.chunks, p.chunk+1, slices.Clone(full[half:]))
		x.chunks[p.chunk] = slices.Delete(full, half, chunkItems)
		if p.at >= half {
			p = spot{p.chunk + 1, p.at - half}
		}
	}
	x.chunks[p.chunk] = slices.Insert(x.chunks[p.chunk], p.at, item[V]{value, id})
	x.len++
	return &x.chunks[p.chunk][p.at]
}

// remove deletes the item at p. Sparse neighbours merge, so that memory follows len.
func (x *index[V]) remove(p spot) {
	c := slices.Delete(x.chunks[p.chunk], p.at, p.at+1)
	x.chunks[p.chunk] = c
	x.len--
	fits := func(other int) bool {
		return 0 <= other && other < len(x.chunks) && len(c)+len(x.chunks[other]) <= chunkItems/2
	}
	switch {
	case len(c) == 0 && x.len > 0:
		x.dropChunk(p.chunk)
	case fits(p.chunk - 1):
		x.chunks[p.chunk-1] = append(x.chunks[p.chunk-1], c...)
		x.dropChunk(p.chunk)
	case fits(p.chunk + 1):
		x.chunks[p.chunk] = append(c, x.chunks[p.chunk+1]...)
		x.dropChunk(p.chunk + 1)
	}
}

// dropChunk closes the gap from the nearer end.
func (x *index[V]) dropChunk(i int) {
	if i >= len(x.chunks)/2 {
		x.chunks = slices.Delete(x.chunks, i, i+1)
		return
	}
	copy(x.chunks[1:], x.chunks[:i])
	x.chunks[0], x.chunks = nil, x.chunks[1:]
}

// all yields the items in order. The loop must not add or remove any.
func (x *index[V]) all(yield func(*item[V]) bool) {
	for p := (spot{}); x.get(p) != nil && yield(x.get(p)); {
		p = x.next(p)
	}
}

func (x *index[V]) clone() index[V] {
	chunks := make([][]item[V], len(x.chunks))
	for i, c := range x.chunks {
		chunks[i] = slices.Clone(c)
	}
	return index[V]{chunks, x.len}
}
