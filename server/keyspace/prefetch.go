package keyspace

import "slices"

const (
	cacheLine = 64
	// prefetchGroup is how many keys have their misses overlap.
	prefetchGroup = 32
	// prefetchedBytes is how much of a cell is drawn in. The processor follows a
	// longer one by itself.
	prefetchedBytes = 8 * cacheLine
)

// Prefetch draws the memory that holds keys into the processor's cache. The
// misses of a batch overlap here, where the operations would suffer them one
// after another. It changes nothing, and suits batches of up to about 64 keys.
// It reports whether [DB.PrefetchMembers] may have more to do for them.
func (db *DB) Prefetch(keys []Key) (deeper bool) {
	if db.t.count == 0 {
		return false
	}
	var room [prefetchGroup]cell
	for group := range slices.Chunk(keys, prefetchGroup) {
		cells, sum := db.t.likelyCells(room[:0], group)
		var flags uint64
		for _, c := range cells {
			flags |= c.header()
			sum += uint64(c[min(cacheLine, len(c))-1])
		}
		// The lengths have been joined too, so this finds most batches of short cells.
		if _, _, size := layout(flags); size > cacheLine {
			sum += prefetchTails(cells)
		}
		db.ks.touched += sum
		deeper = deeper || flags&flagBlob != 0
	}
	return deeper
}

// likelyCells loads the keys' home buckets, and appends the cells that those
// point to. The addresses are worked out first, so that each loop of loads is
// short enough for the processor to have many in flight. The sum is meaningless.
func (t *table) likelyCells(cells []cell, keys []Key) (_ []cell, sum uint64) {
	var homes [prefetchGroup]*bucket
	for i := range keys {
		h := keys[i].hash
		homes[i] = &t.segment(h.prefix()).buckets[h.home()]
	}
	for _, b := range homes[:len(keys)] {
		sum += b.control
	}
	for i, b := range homes[:len(keys)] {
		h := keys[i].hash
		m := b.tagged(h.tag())
		if m == 0 && b.overflow() != 0 {
			b = &t.segment(h.prefix()).buckets[h.home()+1]
			m = b.tagged(h.tag())
		}
		if m != 0 {
			cells = append(cells, t.slab.cell(b.slots[m.first()].ref()))
		}
	}
	return cells, sum
}

func prefetchTails(cells []cell) (sum uint64) {
	for _, c := range cells {
		c = c[:min(c.size(), prefetchedBytes)]
		for i := len(c) - 1; i >= cacheLine; i -= cacheLine {
			sum += uint64(c[i])
		}
	}
	return sum
}

// PrefetchSteps is how many steps a [Prefetcher] gets.
const PrefetchSteps = 4

// Prefetcher is an Object that can draw in what a command is about to use.
type Prefetcher interface {
	// Prefetch is called for each step from 0 in turn. A step should load what
	// the one before has given it the address of, return any sum of that, and
	// not branch on it. member is nil if the command names none. note lasts from
	// step to step.
	Prefetch(step int, member []byte, note *uint64) (sum uint64)
}

// Visit is a key that is about to be used, and the member or field, if any.
type Visit struct {
	Key    Key
	Member []byte

	blob   *blob
	object Prefetcher
	note   uint64
}

// PrefetchMembers follows [DB.Prefetch] into the values that are Objects. A Visit
// serves once.
func (db *DB) PrefetchMembers(visits []Visit) {
	var sum uint64
	for i := range visits {
		v := &visits[i]
		if _, c := db.t.find(v.Key); c != nil && c.has(flagBlob) {
			v.blob = db.t.blob(c)
		}
	}
	for i := range visits {
		if b := visits[i].blob; b != nil {
			sum += uint64(b.size + len(b.value))
		}
	}
	for i := range visits {
		if v := &visits[i]; v.blob != nil {
			v.object, _ = v.blob.object.(Prefetcher)
		}
	}
	for step := range PrefetchSteps {
		for i := range visits {
			if v := &visits[i]; v.object != nil {
				sum += v.object.Prefetch(step, v.Member, &v.note)
			}
		}
	}
	db.ks.touched += sum
}

// touchCells loads the first n bytes of each cell in buckets, n being at most a
// cache line, so that the misses overlap.
func (db *DB) touchCells(buckets []*bucket, n int) {
	var sum uint64
	for _, b := range buckets {
		sum += b.control
	}
	var room [prefetchGroup * bucketSlots]ref
	for group := range slices.Chunk(buckets, prefetchGroup) {
		refs := room[:0]
		for _, b := range group {
			for m := b.occupied(); m != 0; m = m.rest() {
				refs = append(refs, b.slots[m.first()].ref())
			}
		}
		for _, r := range refs {
			c := db.t.slab.cell(r)
			sum += uint64(c[0]) + uint64(c[min(n, len(c))-1])
		}
	}
	db.ks.touched += sum
}
