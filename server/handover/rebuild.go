package handover

import (
	"iter"
	"slices"

	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/server/collection"
	"github.com/picket-ha/picket/server/keyspace"
	"github.com/picket-ha/picket/server/listpack"
	"github.com/picket-ha/picket/server/rdb"
	"github.com/picket-ha/picket/server/xstream"
	"github.com/picket-ha/picket/server/zset"
)

// A command that rebuilds part of a large collection has about this many bytes of arguments.
const pieceSize = 16 << 10

// rebuild is a [keyspace.SaveFunc] that queues the one command which recreates a key.
func (q *queue) rebuild(_ int, name []byte, it keyspace.Item) {
	w := &q.out
	if it.Type != keyspace.String {
		q.restore(name, it.ExpireAt, rdb.Payload(it))
		return
	}
	if it.ExpireAt == 0 {
		w.Array(3)
	} else {
		w.Array(5)
	}
	w.BulkString("SET")
	if w.Bulk(name); it.Shared && len(it.Value) >= batchSize {
		q.bulkByReference(it.Value)
	} else {
		w.Bulk(it.Value)
	}
	if it.ExpireAt != 0 {
		w.BulkString("PXAT")
		w.BulkInt(it.ExpireAt)
	}
	q.endCommand()
}

func (q *queue) restore(name []byte, expireAt int64, payload []byte) {
	w := &q.out
	w.Array(5)
	w.BulkString("RESTORE")
	w.Bulk(name)
	w.BulkInt(expireAt)
	w.Bulk(payload)
	w.BulkString("ABSTTL")
	q.endCommand()
}

// piecewise is a [keyspace.Loan] that recreates a large collection by many small
// commands, so that neither the source nor the target pauses for it.
type piecewise struct {
	q    *queue
	name []byte
	// args holds the count arguments after the key of the command being built.
	args  resp.Writer
	count int
	room  listpack.Digits

	// worked counts the bytes since yield was last called, and stopped says that it refused.
	worked  int
	yield   func(struct{}) bool
	stopped bool
	next    func() (struct{}, bool)
	stop    func()
}

// borrow is a [keyspace.BorrowFunc].
func (q *queue) borrow(_ int, name []byte, it keyspace.Item) keyspace.Loan {
	p := &piecewise{q: q, name: slices.Clone(name)}
	p.next, p.stop = iter.Pull(func(yield func(struct{}) bool) {
		p.yield = yield
		p.rebuild(&it)
	})
	return p
}

// Step implements [keyspace.Loan].
func (p *piecewise) Step() (done bool) {
	_, more := p.next()
	return !more
}

// Cancel implements [keyspace.Loan].
func (p *piecewise) Cancel() { p.stop() }

func (p *piecewise) rebuild(it *keyspace.Item) {
	switch it.Type {
	case keyspace.List:
		p.list(collection.ListOf(it))
	case keyspace.Set:
		p.set(collection.SetOf(it))
	case keyspace.SortedSet:
		p.sortedSet(zset.Of(it))
	case keyspace.Hash:
		p.hash(collection.HashOf(it, 0))
	case keyspace.Stream:
		p.stream(it.Object.(*xstream.Stream))
	default:
		p.q.rebuild(0, p.name, *it)
		return
	}
	if it.ExpireAt != 0 {
		p.add(listpack.Int(it.ExpireAt))
		p.send("PEXPIREAT")
	}
}

func (p *piecewise) add(args ...listpack.Entry) {
	for _, arg := range args {
		p.args.Bulk(arg.Bytes(&p.room))
	}
	p.count += len(args)
}

func text(s []byte) listpack.Entry { return listpack.Entry{Text: s} }

// send queues a command with the arguments so far, if there are any, and reports
// whether to go on.
func (p *piecewise) send(command string) bool {
	if w := &p.q.out; p.count > 0 && !p.stopped {
		w.Array(2 + p.count)
		w.BulkString(command)
		w.Bulk(p.name)
		w.Buf = append(w.Buf, p.args.Buf...)
		p.q.endCommand()
		if p.worked += len(p.name) + len(p.args.Buf); p.worked >= batchSize {
			p.worked, p.stopped = 0, !p.yield(struct{}{})
		}
	}
	p.args.Buf, p.count = p.args.Buf[:0], 0
	return !p.stopped
}

// gather adds arguments to a command that takes any number, and reports whether to go on.
func (p *piecewise) gather(command string, args ...listpack.Entry) bool {
	p.add(args...)
	return len(p.args.Buf) < pieceSize || p.send(command)
}

func (p *piecewise) list(l collection.List) {
	for _, element := range l.Walk(0, l.Len(), false) {
		if !p.gather("RPUSH", element) {
			return
		}
	}
	p.send("RPUSH")
}

func (p *piecewise) set(s collection.Set) {
	for member := range s.All {
		if !p.gather("SADD", member) {
			return
		}
	}
	p.send("SADD")
}

func (p *piecewise) sortedSet(s zset.Set) {
	var room [32]byte
	for member, score := range s.All {
		if !p.gather("ZADD", text(resp.AppendDouble(room[:0], score)), member) {
			return
		}
	}
	p.send("ZADD")
}

func (p *piecewise) hash(h collection.Hash) {
	for field, value := range h.All {
		if !p.gather("HSET", field, value) {
			return
		}
	}
	if !p.send("HSET") || h.Due() == 0 {
		return
	}
	fields := text([]byte("FIELDS"))
	for place := range h.Stored() {
		if at := h.ExpireAt(place); at != 0 {
			if p.add(listpack.Int(at), fields, listpack.Int(1), h.Field(place)); !p.send("HPEXPIREAT") {
				return
			}
		}
	}
}

// stream restores the consumer groups whole, since no command sets all of their state.
func (p *piecewise) stream(s *xstream.Stream) {
	var room, deletedRoom xstream.IDText
	p.q.restore(p.name, 0, rdb.GroupsPayload(s))
	for entry := range s.Range(xstream.ID{}, xstream.MaxID, false) {
		p.add(text(entry.ID.Text(&room)))
		for range entry.Fields {
			p.add(entry.Next())
		}
		if !p.send("XADD") {
			return
		}
	}
	p.add(text(s.LastID.Text(&room)), text([]byte("ENTRIESADDED")), listpack.Int(s.Added))
	p.add(text([]byte("MAXDELETEDID")), text(s.MaxDeleted.Text(&deletedRoom)))
	p.send("XSETID")
}
