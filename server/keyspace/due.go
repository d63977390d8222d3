package keyspace

import "container/heap"

// Perishable is an Object with parts that expire, as the fields of a hash can.
// The keyspace keeps track of when, and leaves removing them to its owner.
type Perishable interface {
	// Due returns the earliest expiry time of a part, or 0 if none has one.
	Due() int64
}

// DueKey returns the name of a key that has a part whose time has passed.
func (db *DB) DueKey() (name []byte, ok bool) {
	if q := db.t.perishable; len(q) > 0 && q[0].due < db.ks.now {
		return q[0].name, true
	}
	return nil, false
}

// Perishable returns how many keys have a part with an expiry time.
func (db *DB) Perishable() int { return len(db.t.perishable) }

// dueQueue is a heap of blobs, by their due times.
type dueQueue []*blob

func (q dueQueue) Len() int           { return len(q) }
func (q dueQueue) Less(i, j int) bool { return q[i].due < q[j].due }

func (q dueQueue) Swap(i, j int) {
	q[i], q[j] = q[j], q[i]
	q[i].queued, q[j].queued = uint32(i), uint32(j)
}

func (q *dueQueue) Push(x any) {
	b := x.(*blob)
	b.queued, *q = uint32(len(*q)), append(*q, b)
}

func (q *dueQueue) Pop() any {
	last := len(*q) - 1
	(*q)[last], *q = nil, (*q)[:last]
	return nil
}

// track brings the place of b in the queue up to date.
func (q *dueQueue) track(b *blob) {
	var due int64
	if p, ok := b.object.(Perishable); ok {
		due = p.Due()
	}
	q.move(b, due)
}

func (q *dueQueue) move(b *blob, due int64) {
	was := b.due
	switch b.due = due; {
	case due == was:
	case was == 0:
		heap.Push(q, b)
	case due == 0:
		heap.Remove(q, int(b.queued))
	default:
		heap.Fix(q, int(b.queued))
	}
}
