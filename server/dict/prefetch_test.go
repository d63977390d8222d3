package dict

import (
	"strconv"
	"testing"

	"github.com/picket-ha/picket/server/keyspace"
)

// prefetched returns the entry that Prefetch is led to, if any.
func prefetched(d *Dict, lines *keyspace.Lines, key []byte) (entry int, reached bool) {
	const lastStep = 3
	var note uint64
	step := 0
	for d.Prefetch(lines, step, key, &note) {
		step++
	}
	return int(note), step == lastStep
}

func TestPrefetchLeadsToNearlyEveryEntry(t *testing.T) {
	var d Dict
	var lines keyspace.Lines
	if _, reached := prefetched(&d, &lines, []byte("absent")); reached {
		t.Fatal("an empty table has an entry")
	}
	d.Add([]byte{}, nil)
	for i := range 5000 {
		d.Add([]byte(strconv.Itoa(i)), make([]byte, i%(2*maxInline)))
	}
	hits := 0
	for i := range d.Len() {
		if entry, reached := prefetched(&d, &lines, d.Key(i)); reached && entry == i {
			hits++
		}
	}
	// The rest share a tag with a neighbour, or lie more than a bucket from home.
	if hits < d.Len()*9/10 {
		t.Errorf("%d of %d entries were reached", hits, d.Len())
	}
}
