package rdb

import (
	"fmt"

	"github.com/picket-ha/picket/server/keyspace"
)

const (
	// A batch is handed over once it has this many keys or bytes.
	batchKeys  = 1024
	batchBytes = 256 << 10
	// batches bounds those that exist at once.
	batches = 4
	// lookahead is how many keys' cache misses overlap.
	lookahead = 32
	// A database's declared size is believed once one in this many of its keys has come.
	credit = 16
)

// inserter puts decoded keys in the keyspace. Once there is more than a batch of
// them it does so on a goroutine of its own, while the next are decoded.
type inserter struct {
	open       *batch
	full, free chan *batch // nil until the goroutine runs
	failure    error
	// declared is how many keys the file says that each database has, and added how
	// many have come.
	declared, added [keyspace.Databases]int
}

type batch struct {
	keys    []keyspace.Key
	records []pending
	bytes   []byte // of names and values
	size    int    // also of what is not among those
	failure error
}

type pending struct {
	db     *keyspace.DB
	item   keyspace.Item
	offset int64
	// reserve, unless 0, is how many keys to make room for after this one.
	reserve int
}

// declare takes a database's size, unless it comes after keys: making room walks the
// whole index, and so is done only once.
func (in *inserter) declare(db *keyspace.DB, keys int) {
	if i := db.Index(); in.added[i] == 0 {
		in.declared[i] = keys
	}
}

// add copies what it needs. An error may be that of an earlier key.
func (in *inserter) add(db *keyspace.DB, name []byte, it *keyspace.Item, offset int64) error {
	if in.open == nil {
		in.open = new(batch)
	}
	b := in.open
	b.size += len(name) + len(it.Value)
	if !it.Shared && len(it.Value) > 0 {
		it.Value = b.keep(it.Value)
	}
	reserve, i := 0, db.Index()
	if in.added[i]++; in.added[i] == in.declared[i]/credit {
		reserve = in.declared[i]
	}
	b.keys, b.records = append(b.keys, keyspace.NewKey(b.keep(name))), append(b.records, pending{db, *it, offset, reserve})
	if len(b.keys) == batchKeys || b.size >= batchBytes {
		in.handOver()
	}
	return in.failure
}

func (b *batch) keep(p []byte) []byte {
	b.bytes = append(b.bytes, p...)
	return b.bytes[len(b.bytes)-len(p) : len(b.bytes) : len(b.bytes)]
}

func (in *inserter) handOver() {
	if in.full == nil {
		full, free := make(chan *batch, batches), make(chan *batch, batches)
		in.full, in.free = full, free
		for range batches - 1 {
			free <- new(batch)
		}
		go func() {
			defer close(free)
			for b := range full {
				b.insert()
				free <- b
			}
		}()
	}
	in.full <- in.open
	in.open = <-in.free
	in.note(in.open)
}

func (in *inserter) note(b *batch) {
	if in.failure == nil {
		in.failure = b.failure
	}
}

// finish returns once every key is in.
func (in *inserter) finish() error {
	if in.full != nil {
		close(in.full)
		for b := range in.free {
			in.note(b)
		}
	}
	if in.open != nil {
		in.open.insert()
		in.note(in.open)
	}
	return in.failure
}

func (b *batch) insert() {
	for i, key := range b.keys {
		r := &b.records[i]
		if i%lookahead == 0 {
			r.db.Prefetch(b.keys[i:min(i+lookahead, len(b.keys))])
		}
		if r.db.Set(key, r.item) && b.failure == nil {
			b.failure = faultAt(r.offset, fmt.Errorf("the key %.100q appears twice in database %d", key.Name, r.db.Index()))
		}
		if r.reserve > 0 {
			r.db.Reserve(r.reserve)
		}
	}
	b.keys, b.records, b.bytes, b.size = b.keys[:0], b.records[:0], b.bytes[:0], 0
}
