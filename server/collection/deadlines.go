package collection

import (
	"maps"
	"slices"
)

// deadlines is the expiry times of a hash's fields: a binary heap, with an
// index from a field's place to its entry. Its cost is in proportion to the
// fields that have one. Methods that only read accept nil.
//
// container/heap would allocate for every push.
type deadlines struct {
	heap  []deadline
	index map[uint32]uint32
}

type deadline struct {
	at    int64
	place uint32
}

func (d *deadlines) size() int {
	const overhead, perSlot, perIndexed = 192, 16, 16
	if d == nil {
		return 0
	}
	return overhead + cap(d.heap)*perSlot + len(d.index)*perIndexed
}

func (d *deadlines) clone() *deadlines {
	if d == nil {
		return nil
	}
	return &deadlines{slices.Clone(d.heap), maps.Clone(d.index)}
}

func (d *deadlines) of(place int) int64 {
	if d != nil {
		if i, ok := d.index[uint32(place)]; ok {
			return d.heap[i].at
		}
	}
	return 0
}

func (d *deadlines) earliest() int64 {
	if d == nil || len(d.heap) == 0 {
		return 0
	}
	return d.heap[0].at
}

func (d *deadlines) first() int { return int(d.heap[0].place) }

// before yields the places under entry i whose time is before now.
func (d *deadlines) before(now int64, i int, yield func(int) bool) bool {
	if i >= len(d.heap) || d.heap[i].at >= now {
		return true
	}
	return yield(int(d.heap[i].place)) && d.before(now, 2*i+1, yield) && d.before(now, 2*i+2, yield)
}

// set gives a place a time, or with 0 none.
func (d *deadlines) set(place int, at int64) {
	entry := deadline{at, uint32(place)}
	i, had := d.index[entry.place]
	switch {
	case at != 0 && had:
		d.settle(int(i), entry)
	case at != 0:
		if d.index == nil {
			d.index = map[uint32]uint32{}
		}
		d.heap = append(d.heap, entry)
		d.settle(len(d.heap)-1, entry)
	case had:
		d.remove(int(i))
	}
}

func (d *deadlines) remove(i int) {
	delete(d.index, d.heap[i].place)
	n := len(d.heap) - 1
	last := d.heap[n]
	if d.heap = d.heap[:n]; i < n {
		d.settle(i, last)
	}
	// A map never shrinks by itself.
	const sparse = 16
	if n > 0 && n < cap(d.heap)/sparse {
		d.heap, d.index = slices.Clone(d.heap), make(map[uint32]uint32, n)
		for i, entry := range d.heap {
			d.put(i, entry)
		}
	}
}

// settle puts entry where it belongs, given that slot i is vacant.
func (d *deadlines) settle(i int, entry deadline) {
	for parent := (i - 1) / 2; i > 0 && d.heap[parent].at > entry.at; i, parent = parent, (parent-1)/2 {
		d.put(i, d.heap[parent])
	}
	for child := 2*i + 1; child < len(d.heap); i, child = child, 2*child+1 {
		if child+1 < len(d.heap) && d.heap[child+1].at < d.heap[child].at {
			child++
		}
		if d.heap[child].at >= entry.at {
			break
		}
		d.put(i, d.heap[child])
	}
	d.put(i, entry)
}

func (d *deadlines) put(i int, entry deadline) { d.heap[i], d.index[entry.place] = entry, uint32(i) }
