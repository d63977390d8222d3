package rdb

import (
	"iter"

	"github.com/picket-ha/picket/server/keyspace"
)

// piecemeal is a large collection that is being encoded a chunk at a time, beside
// the dump's other work. Its record joins the file once it is whole.
type piecemeal struct {
	dump   *Dump
	db     int
	head   []byte // the record, up to the value
	typeAt int    // where that has the record's type
	chunks [][]byte
	next   func() (struct{}, bool)
	stop   func()
}

// abandoned unwinds an encoder whose dump has been aborted.
type abandoned struct{}

// borrow is a [keyspace.BorrowFunc].
func (d *Dump) borrow(db int, name []byte, it keyspace.Item) keyspace.Loan {
	p := &piecemeal{dump: d, db: db}
	p.head, p.typeAt = appendHead(nil, name, it.ExpireAt)
	p.next, p.stop = iter.Pull(func(yield func(struct{}) bool) {
		defer func() {
			if cause := recover(); cause != nil && cause != (abandoned{}) {
				panic(cause)
			}
		}()
		w := d.encoder
		w.rest = func(b []byte) []byte {
			if p.chunks = append(p.chunks, b); !yield(struct{}{}) {
				panic(abandoned{})
			}
			return make([]byte, 0, len(b)+len(b)/8)
		}
		last, op := w.value(nil, &it)
		p.chunks, p.head[p.typeAt] = append(p.chunks, last), op
	})
	return p
}

// Step implements [keyspace.Loan].
func (p *piecemeal) Step() (done bool) {
	if _, more := p.next(); more {
		return false
	}
	d := p.dump
	d.use(p.db)
	d.open = append(d.open, p.head...)
	d.seal(p.chunks...)
	return true
}

// Cancel implements [keyspace.Loan].
func (p *piecemeal) Cancel() { p.stop() }
