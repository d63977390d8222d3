package keyspace

import (
	"bytes"
	"container/heap"
)

// Perishable is an Object with parts that expire, as the fields of a hash can.
// The keyspace keeps track of when, and leaves removing them to its owner.
type Perishable interface {
	// Due returns the earliest expiry time of a part, or 0 if none has one.
	Due() int64
}

// DueKey returns the name of a key that has a part whose time has passed.
func (db *DB) DueKey() (name []byte, ok bool) {
	for q := &db.t.perishable; len(*q) > 0 && (*q)[0].due < db.ks.now; {
		first := (*q)[0]
		if db.Hidden() == 0 || !db.t.hidesName(first.name) {
			return first.name, true
		}
		q.move(first, db.ks.now+hiddenRecheck)
	}
	return nil, false
}

// Perishable returns how many keys have a part with an expiry time.
func (db *DB) Perishable() int { return len(db.t.perishable) }

// named is what few blobs need: the key's name, because it does not fit the
// cell, or because the blob is perishable.
type named struct {
	name   []byte
	due    int64
	queued int // its index in table.perishable, if due is not 0
}

const namedOverhead = 48

// dueQueue is a heap of blobs, by their due times.
type dueQueue []*named

func (q dueQueue) Len() int           { return len(q) }
func (q dueQueue) Less(i, j int) bool { return q[i].due < q[j].due }

func (q dueQueue) Swap(i, j int) {
	q[i], q[j] = q[j], q[i]
	q[i].queued, q[j].queued = i, j
}

func (q *dueQueue) Push(x any) {
	b := x.(*named)
	b.queued, *q = len(*q), append(*q, b)
}

func (q *dueQueue) Pop() any {
	last := len(*q) - 1
	(*q)[last], *q = nil, (*q)[:last]
	return nil
}

// trackDue brings the place of b, the blob of c, in the queue up to date.
func (t *table) trackDue(c cell, b *blob) {
	var due int64
	if p, ok := b.object.(Perishable); ok {
		due = p.Due()
	}
	if b.named == nil {
		if due == 0 {
			return
		}
		b.named = &named{name: bytes.Clone(t.name(c))}
	}
	t.perishable.move(b.named, due)
}

func (q *dueQueue) move(b *named, due int64) {
	was := b.due
	switch b.due = due; {
	case due == was:
	case was == 0:
		heap.Push(q, b)
	case due == 0:
		heap.Remove(q, b.queued)
	default:
		heap.Fix(q, b.queued)
	}
}
