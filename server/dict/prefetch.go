package dict

import (
	"runtime"

	"github.com/picket-ha/picket/server/keyspace"
)

// Prefetch draws in what a search for key will read, as a keyspace.Prefetcher.
// note is first the hash, and then the number of the likely entry.
func (d *Dict) Prefetch(lines *keyspace.Lines, step int, key []byte, note *uint64) (more bool) {
	switch step {
	case 0:
		if key == nil || d.index.size == 0 {
			return false
		}
		h := hashOf(key)
		*note = uint64(h)
		lines.Want(d.index.segment(h).probe(h, 0))
	case 1:
		h := hash(*note)
		s := d.index.segment(h)
		b := s.probe(h, 0)
		m := b.tagged(h.tag())
		if m == 0 && b.overflow != 0 {
			b = s.probe(h, 1)
			m = b.tagged(h.tag())
		}
		if m == 0 {
			return false
		}
		*note = uint64(b.entries[m.first()])
		lines.Want(d.chunk(int(*note)))
	case 2:
		lines.Want(d.span(int(*note)))
	default:
		if c, s := d.chunk(int(*note)), *d.span(int(*note)); s.isLarge() {
			lines.Want(&c.large[s.offset])
		} else {
			lines.WantBytes(c.data[s.offset:][:s.size()])
		}
		return false
	}
	return true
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
