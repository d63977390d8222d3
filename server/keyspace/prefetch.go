package keyspace

import (
	"reflect"
	"slices"
)

const (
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
			db.ks.lines.loadTails(cells)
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
		homes[i] = t.route(h.prefix()).bucket(h.home())
	}
	for _, b := range homes[:len(keys)] {
		sum += b.control
	}
	for i, b := range homes[:len(keys)] {
		h := keys[i].hash
		m := b.tagged(h.tag())
		if m == 0 && b.overflow() != 0 {
			b = t.route(h.prefix()).bucket(h.home() + 1)
			m = b.tagged(h.tag())
		}
		if m != 0 {
			cells = append(cells, t.slab.cell(b.slots[m.first()].ref()))
		}
	}
	return cells, sum
}

func (l *Lines) loadTails(cells []cell) {
	for _, c := range cells {
		if size := c.size(); size > cacheLine {
			l.WantBytes(c[cacheLine:min(size, prefetchedBytes)])
		}
	}
	l.load()
}

// Prefetcher is an Object that can draw in what a command is about to use. It must
// be a pointer.
type Prefetcher interface {
	// Prefetch is called with each step from 0, for as long as it asks for more. A
	// step should read only the lines that the one before has wanted, which for
	// step 0 is the Object's first. member is nil if the command names none. note
	// lasts from step to step.
	Prefetch(lines *Lines, step int, member []byte, note *uint64) (more bool)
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
	lines := &db.ks.lines
	for i := range visits {
		v := &visits[i]
		if i > 0 && v.Key.hash == visits[i-1].Key.hash {
			v.blob = visits[i-1].blob
		} else if _, c := db.t.find(v.Key); c != nil && c.has(flagBlob) {
			v.blob = db.t.blob(c)
			lines.Want(v.blob)
		}
	}
	lines.load()
	for i := range visits {
		if v := &visits[i]; v.blob != nil {
			if v.object, _ = v.blob.object.(Prefetcher); v.object != nil {
				lines.want(reflect.ValueOf(v.blob.object).UnsafePointer())
			}
		}
	}
	for step, more := 0, true; more; step++ {
		lines.load()
		more = false
		for i := range visits {
			switch v := &visits[i]; {
			case v.object == nil:
			case v.object.Prefetch(lines, step, v.Member, &v.note):
				more = true
			default:
				v.object = nil
			}
		}
	}
	lines.load()
}

// touchCells loads the first n bytes of each cell in buckets, n being at most a
// cache line, so that the misses overlap.
func (db *DB) touchCells(buckets []*bucket, n int) {
	var sum uint64
	for _, b := range buckets {
		sum += b.control
	}
	lines := &db.ks.lines
	for _, b := range buckets {
		for m := b.occupied(); m != 0; m = m.rest() {
			c := db.t.slab.cell(b.slots[m.first()].ref())
			if lines.Want(&c[0]); n > cellAlign {
				lines.Want(&c[min(n, len(c))-1])
			}
		}
		if lines.n > maxLines/2 {
			lines.load()
		}
	}
	lines.load()
	db.ks.touched += sum
}
