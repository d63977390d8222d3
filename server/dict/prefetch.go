package dict

import "runtime"

// Prefetch draws in what a search for key will read, as a keyspace.Prefetcher.
func (d *Dict) Prefetch(step int, key []byte, note *uint64) (sum uint64) {
	const none = 1 << 32
	switch {
	case key == nil:
	case step == 0:
		*note = uint64(hashOf(key))
		return uint64(len(d.chunks) + d.count)
	case d.count == 0:
	case step == 1:
		h := hash(*note)
		return uint64(d.index.segment(h).probe(h, 0).overflow)
	case step == 2:
		h := hash(*note)
		b := d.index.segment(h).probe(h, 0)
		*note = none
		if m := b.tagged(h.tag()); m != 0 {
			*note = uint64(b.entries[m.first()])
			return uint64(d.span(int(*note)).offset)
		}
	case *note != none:
		return d.touch(int(*note))
	}
	return 0
}

// PrefetchEntries draws in a few dozen entries, so that their misses overlap.
func (d *Dict) PrefetchEntries(entries []uint32) {
	var sum uint64
	for _, i := range entries {
		sum += uint64(d.span(int(i)).offset)
	}
	for _, i := range entries {
		sum += d.touch(int(i))
	}
	runtime.KeepAlive(sum)
}

// touch loads both ends of entry i.
func (d *Dict) touch(i int) uint64 {
	c, s := d.chunk(i), *d.span(i)
	switch {
	case s.isLarge():
		return uint64(c.large[s.offset].bytes[0])
	case s.size() == 0:
		return 0
	}
	return uint64(c.data[s.offset] + c.data[int(s.offset)+s.size()-1])
}
