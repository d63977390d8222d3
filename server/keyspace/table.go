package keyspace

// table is the contents of a database: an extendible hash table over a slab.
// It can reach 2^prefixBits segments, which is over 1.4 billion keys.
type table struct {
	// dir maps the first depth bits of a prefix to its segment. It is empty
	// until the first key arrives.
	dir      []route
	depth    uint8
	atDepth  [prefixBits + 1]int // how many segments have each depth
	segments int
	count    int
	spare    *[segmentBuckets]bucket // left by the last split for the next

	slab      slab
	blobs     blobs
	blobBytes int64
	scratch   []byte

	expiring   int
	scheduled  int // segments that have a due array
	sweep      sweep
	perishable dueQueue

	// version counts snapshots. cut is the one that still needs this table, if any.
	version uint64
	cut     *cut

	census *census // nil outside cluster mode
}

// route is a segment with a copy of its pointer to the buckets, which spares each
// search a cache miss.
type route struct {
	seg     *segment
	buckets *[segmentBuckets]bucket
}

func (r route) bucket(at uint8) *bucket { return &present(r.buckets)[at] }

func newTable() *table { return &table{sweep: sweep{earliest: never, seen: never}} }

func (t *table) indexBytes() int64 {
	const segmentHeader, savedBytes, dueBytes = 48, segmentBuckets, segmentBuckets * 8
	n := t.segments*(segmentBytes+segmentHeader) + t.scheduled*dueBytes +
		8*(2*cap(t.dir)+cap(t.blobs.blocks))
	if t.version > 0 {
		n += t.segments * savedBytes
	}
	if t.spare != nil {
		n += segmentBytes
	}
	return int64(n)
}

func (t *table) route(prefix int) route      { return t.dir[prefix>>((prefixBits-t.depth)&31)] }
func (t *table) segment(prefix int) *segment { return t.route(prefix).seg }

// find returns the place and cell of k, or a nil cell.
func (t *table) find(k Key) (place, cell) {
	if t.count == 0 {
		return place{}, nil
	}
	r := t.route(k.hash.prefix())
	at, tag := k.hash.home(), k.hash.tag()
	for step := uint8(1); ; step++ {
		b := r.bucket(at)
		for m := b.tagged(tag); m != 0; m = m.rest() {
			i := m.first()
			if entry := b.slots[i]; (entry^slot(k.hash))>>refBits == 0 {
				if c := t.slab.cell(entry.ref()); string(t.name(c)) == string(k.Name) {
					return place{r.seg, at, i}, c
				}
			}
		}
		if b.overflow() == 0 || step == 0 {
			return place{}, nil
		}
		at += step
	}
}

// insert adds k, which must be absent.
func (t *table) insert(k Key, it *Item, stamp uint64) {
	prefix := k.hash.prefix()
	if t.dir == nil {
		t.dir = make([]route, 1)
		t.install(newSegment(0), 0)
	}
	for t.segment(prefix).count >= splitLoad {
		t.split(prefix)
	}
	p := t.segment(prefix).add(slot(k.hash).with(t.store(k.Name, it, stamp)), k.hash.tag())
	if t.count++; t.census != nil {
		t.census.note(k.Name, 1)
	}
	t.trackExpiry(p, 0, it.ExpireAt)
	if t.cut != nil {
		t.markSaved(p)
	}
}

// remove deletes the entry at p. It leaves merging to shrink, so the places of
// other entries stay valid.
func (t *table) remove(p place, c cell) {
	t.preserve(p, c)
	t.trackExpiry(p, c.expireAt(), 0)
	if t.census != nil {
		t.census.note(t.name(c), -1)
	}
	t.discard(p.slot().ref(), c)
	p.vacate()
	t.count--
}

// relocate points the index at a cell that compaction has copied.
func (t *table) relocate(to ref) {
	p, _ := t.find(NewKey(t.name(t.slab.cell(to))))
	*p.slot() = p.slot().with(to)
}

// install points the directory at s for all of the span around prefix.
func (t *table) install(s *segment, prefix int) {
	start, end := s.span(prefix)
	shift := prefixBits - t.depth
	for i := start >> shift; i < end>>shift; i++ {
		t.dir[i] = route{s, s.buckets}
	}
	t.atDepth[s.depth]++
	t.segments++
}

// retire forgets a segment whose entries have moved.
func (t *table) retire(s *segment) {
	t.atDepth[s.depth]--
	t.segments--
	if s.due != nil {
		t.scheduled--
	}
}

// split replaces the segment at prefix with two. One of them takes the spare
// buckets, so that growth makes no garbage to speak of.
func (t *table) split(prefix int) {
	old := t.segment(prefix)
	if old.depth == prefixBits {
		panic("keyspace: a database has outgrown its index")
	}
	if old.depth == t.depth {
		t.resize(t.depth + 1)
	}
	if t.spare == nil {
		t.spare = new([segmentBuckets]bucket)
	}
	clear(t.spare[:])
	halves := [2]*segment{{buckets: t.spare, depth: old.depth + 1, earliest: never}, newSegment(old.depth + 1)}
	shift := prefixBits - 1 - old.depth
	for p := range old.places {
		t.transfer(p, halves[p.slot().prefix()>>shift&1])
	}
	start, end := old.span(prefix)
	t.retire(old)
	t.install(halves[0], start)
	t.install(halves[1], end-1)
	t.spare = old.buckets
}

// shrink merges the segment at prefix with its sibling while both are sparse.
func (t *table) shrink(prefix int) {
	for {
		s := t.segment(prefix)
		if s.count > mergeLoad/2 || s.depth == 0 {
			return
		}
		sibling := t.segment(prefix ^ prefixEnd>>s.depth)
		if sibling.depth != s.depth || s.count+sibling.count > mergeLoad {
			return
		}
		for p := range s.places {
			t.transfer(p, sibling)
		}
		t.retire(s)
		t.atDepth[sibling.depth]--
		t.segments--
		sibling.depth--
		t.install(sibling, prefix)
		if t.atDepth[t.depth] == 0 {
			t.resize(t.depth - 1)
		}
	}
}

// transfer adds the entry at from to another segment, along with what expiry
// and the snapshot know of it.
func (t *table) transfer(from place, to *segment) {
	p := to.add(*from.slot(), from.seg.bucket(from.bucket).tag(from.index))
	if due := from.seg.due; due != nil && due[from.bucket] != never {
		t.schedule(p, due[from.bucket])
	}
	if t.cut != nil {
		t.setSaved(p, t.isSaved(from))
	}
}

// resize rebuilds the directory, which has one route for about a thousand keys.
func (t *table) resize(depth uint8) {
	dir := make([]route, 1<<depth)
	for i := range dir {
		dir[i] = t.route(i << (prefixBits - depth))
	}
	t.dir, t.depth = dir, depth
}
