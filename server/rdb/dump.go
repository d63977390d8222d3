package rdb

import (
	"encoding/binary"
	"fmt"
	"math"
	"strconv"

	"github.com/picket-ha/picket/server/keyspace"
	"github.com/picket-ha/picket/server/peer"
)

// chunkSize is where a Dump starts a new buffer, so that a burst of writes
// never makes it copy a large one.
const chunkSize = 256 << 10

// Dump turns a keyspace, as it was at one moment, into the bytes of an RDB file.
// It belongs to the keyspace's owner, who goes on writing between its steps.
type Dump struct {
	snapshot *keyspace.Snapshot
	// Bytes wait in queue, and then in open[taken:]. Large values are queued by reference.
	queue  [][]byte
	queued int
	open   []byte
	taken  int
	item   keyspace.Item // being written; a local one would be allocated for each key

	db     int
	sum    uint64
	walked bool // the end marker has been encoded
	done   bool

	encoder  encoder
	unsealed bool
	metBloom bool
}

// NewDump begins a dump of ks, in constant time. Only one can be under way.
func NewDump(ks *keyspace.Keyspace, aux Aux) (*Dump, error) {
	fieldsExpire := FieldsExpire(ks)
	switch {
	case fieldsExpire && !aux.For.Has(peer.FieldExpiry):
		return nil, fmt.Errorf("%s cannot load %s", aux.For, peer.FieldExpiry)
	case len(aux.Libraries) > 0 && !aux.For.Has(peer.Functions):
		return nil, fmt.Errorf("%s cannot load %s", aux.For, peer.Functions)
	}
	d := &Dump{open: []byte(headerFor(aux.For, fieldsExpire)), db: -1, encoder: encoder{reader: aux.For}, unsealed: aux.Unsealed}
	if aux.Compress {
		d.encoder.lzf = new(compressor)
	}
	var err error
	if d.snapshot, err = ks.Snapshot(d.save); err != nil {
		return nil, err
	}
	d.snapshot.LendTo(d.borrow)
	d.field("redis-bits", strconv.Itoa(strconv.IntSize))
	d.field("ctime", strconv.FormatInt(ks.Now()/1000, 10))
	if aux.ReplID != "" {
		d.field(auxStreamDB, strconv.Itoa(aux.StreamDB))
		d.field(auxReplID, aux.ReplID)
		d.field(auxReplOffset, strconv.FormatInt(aux.ReplOffset, 10))
	}
	if aux.Mark != "" {
		d.field(auxMark, aux.Mark)
	}
	if aux.LogEnd != "" {
		d.field(auxLogEnd, aux.LogEnd)
	}
	d.open = appendLibraries(d.open, aux.Libraries)
	for i := range keyspace.Databases {
		if db := ks.DB(i); db.Len() > 0 {
			d.use(i)
			d.open = appendLength(appendLength(append(d.open, opResize), db.Len()), db.Expiring())
		}
	}
	return d, nil
}

// MetBloomFilter reports whether a dump for a stock server has come upon a Bloom
// filter, which would make that server exit. Such a dump never completes.
func (d *Dump) MetBloomFilter() bool { return d.metBloom }

// Step appends about budget more bytes of the file to dst, and reports whether
// the file is complete. Its work is in proportion to budget, which must be
// positive, even in the middle of a large value. It may append nothing.
func (d *Dump) Step(dst []byte, budget int) (_ []byte, done bool) {
	if d.done {
		return dst, true
	}
	if short := budget - d.Buffered(); short > 0 && !d.walked && d.snapshot.Step(short) && !d.metBloom {
		d.open, d.walked = append(d.open, opEnd), true
	}
	start := len(dst)
	dst = d.drain(dst, budget)
	if d.done = d.walked && d.Buffered() == 0; d.unsealed {
		return dst, d.done
	}
	if d.sum = checksum(d.sum, dst[start:]); d.done {
		dst = binary.LittleEndian.AppendUint64(dst, d.sum)
	}
	return dst, d.done
}

// Buffered returns how many bytes await Step. A write to a key that the dump
// has not reached adds that key, so this grows while Step is not called.
func (d *Dump) Buffered() int { return d.queued + len(d.open) - d.taken }

// Abort gives up an unfinished dump. Step must not be called afterwards.
func (d *Dump) Abort() {
	d.snapshot.Cancel()
	*d = Dump{snapshot: d.snapshot, done: true}
}

func (d *Dump) drain(dst []byte, budget int) []byte {
	for len(d.queue) > 0 {
		head := d.queue[0]
		n := min(budget, len(head))
		dst, budget, d.queued = append(dst, head[:n]...), budget-n, d.queued-n
		if n < len(head) {
			d.queue[0] = head[n:]
			return dst
		}
		d.queue[0], d.queue = nil, d.queue[1:]
	}
	rest := d.open[d.taken:]
	n := min(budget, len(rest))
	dst = append(dst, rest[:n]...)
	if d.taken += n; len(rest)-n <= n {
		d.open, d.taken = append(d.open[:0], rest[n:]...), 0
	}
	return dst
}

// seal moves the open buffer to the queue, followed by shared.
func (d *Dump) seal(shared ...[]byte) {
	d.queue = append(append(d.queue, d.open[d.taken:]), shared...)
	d.queued += len(d.open) - d.taken
	for _, b := range shared {
		d.queued += len(b)
	}
	d.open, d.taken = nil, 0
}

// save encodes one key. Keys come in no order of databases, which the format allows.
func (d *Dump) save(db int, name []byte, it keyspace.Item) {
	if it.Type == keyspace.Bloom && !d.encoder.reader.Has(peer.BloomFilters) {
		d.metBloom = true
		return
	}
	d.use(db)
	b, head := appendHead(d.open, name, it.ExpireAt)
	switch byReference := it.Shared && !d.encoder.compresses(it.Value); {
	case byReference && it.Type == keyspace.String:
		d.open = appendLength(b, len(it.Value))
		d.seal(it.Value)
		return
	case byReference && it.Type == keyspace.Bloom:
		b[head] = typeModule
		d.open = appendLength(appendBloomHead(b), len(it.Value))
		d.seal(it.Value, []byte{moduleEnd})
		return
	}
	d.item = it
	b, op := d.encoder.value(b, &d.item)
	b[head] = op
	if d.open, d.item = b, (keyspace.Item{}); len(d.open)-d.taken > chunkSize {
		d.seal()
	}
}

// appendHead appends a key's record up to its value. The byte at typeAt says that
// it is a string.
func appendHead(b, name []byte, expireAt int64) (_ []byte, typeAt int) {
	if expireAt != 0 {
		b = binary.LittleEndian.AppendUint64(append(b, opExpireMillis), uint64(expireAt))
	}
	return appendString(append(b, typeString), name), len(b)
}

func (d *Dump) use(db int) {
	if db != d.db {
		d.open, d.db = appendLength(append(d.open, opSelect), db), db
	}
}

func (d *Dump) field(name, value string) {
	d.open = appendString(appendString(append(d.open, opAux), []byte(name)), []byte(value))
}

func appendString(b, s []byte) []byte { return append(appendLength(b, len(s)), s...) }

func appendLength(b []byte, n int) []byte {
	switch {
	case n < 1<<6:
		return append(b, byte(n))
	case n < 1<<14:
		return append(b, length14|byte(n>>8), byte(n))
	case uint64(n) <= math.MaxUint32:
		return binary.BigEndian.AppendUint32(append(b, length32), uint32(n))
	}
	return binary.BigEndian.AppendUint64(append(b, length64), uint64(n))
}
