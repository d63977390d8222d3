package rdb

import (
	"encoding/binary"
	"math"

	"github.com/picket-ha/picket/server/keyspace"
	"github.com/picket-ha/picket/server/peer"
	"github.com/picket-ha/picket/server/xstream"
)

// A stream is as follows. Each record type adds to the one before. An id is two
// lengths, a raw id 16 bytes, and a time 8.
//
//	the number of nodes, and each as two strings: a raw id and a listpack
//	the number of entries; the last id
//	from 19: the first id, the greatest deleted id, the entries ever added
//	the number of groups, and for each:
//	  its name and last id; from 19: the entries it has read
//	  the number pending, and for each a raw id, a time and a count of deliveries
//	  the number of consumers, and for each:
//	    its name, when it was seen, from 21 when it was active
//	    the number pending for it, and their raw ids
//	  from 27: the number pending for nobody (XNACK), and their raw ids
//	from 26: what XADD IDMP remembers of its producers
const (
	typeStream          = 15
	typeStreamCounted   = 19
	typeStreamActive    = 21
	typeStreamProducers = 26
	typeStreamReleased  = 27
)

func streamReaders() readers {
	all := readers{}
	for _, op := range []byte{typeStream, typeStreamCounted, typeStreamActive, typeStreamProducers, typeStreamReleased} {
		all[op] = func(d *decoder) keyspace.Item {
			r := streamReader{d, op, new(xstream.Stream)}
			r.read()
			return keyspace.Item{Type: keyspace.Stream, Object: r.stream}
		}
	}
	return all
}

// appendWide appends a length that may use all 64 bits.
func appendWide(b []byte, n uint64) []byte {
	if n > math.MaxInt {
		return binary.BigEndian.AppendUint64(append(b, length64), n)
	}
	return appendLength(b, int(n))
}

// wide reads such a length.
func (d *decoder) wide() uint64 {
	first := d.byte()
	if first == length64 {
		return binary.BigEndian.Uint64(d.fixed(8))
	}
	return uint64(d.lengthFrom(first))
}

func appendID(b []byte, id xstream.ID) []byte { return appendWide(appendWide(b, id.Millis), id.Seq) }

func appendTime(b []byte, at int64) []byte { return binary.LittleEndian.AppendUint64(b, uint64(at)) }

func writeStream(w *encoder, b []byte, it *keyspace.Item) ([]byte, byte) {
	return writeStreamAs(w, typeStreamActive, b, it)
}

func writeStreamAs(w *encoder, op byte, b []byte, it *keyspace.Item) ([]byte, byte) {
	s := it.Object.(*xstream.Stream)
	b = appendLength(b, s.PackCount())
	for base, pack := range s.Packs {
		b = w.text(base.AppendRaw(appendLength(b, xstream.RawSize)), pack)
	}
	if b = appendID(appendLength(b, s.Len()), s.LastID); op >= typeStreamCounted {
		oldest, _ := s.Oldest()
		b = appendWide(appendID(appendID(b, oldest.ID), s.MaxDeleted), uint64(s.Added))
	}
	return writeGroups(w, op, b, s), op
}

// GroupsPayload returns the payload of a stream that has the consumer groups of
// s, and has never had an entry.
func GroupsPayload(s *xstream.Stream) []byte {
	w := &encoder{reader: peer.Picket}
	b, op := writeStream(w, []byte{0}, &keyspace.Item{Object: new(xstream.Stream)})
	b[0] = op
	return appendFooter(writeGroups(w, op, b[:len(b)-1], s), usualVersion) // in place of its count of no groups
}

func writeGroups(w *encoder, op byte, b []byte, s *xstream.Stream) []byte {
	b = appendLength(b, s.GroupCount())
	for _, g := range s.Groups() {
		if b = appendID(w.text(b, []byte(g.Name)), g.LastID); op >= typeStreamCounted {
			b = appendWide(b, uint64(g.Read))
		}
		b = appendLength(b, g.PendingCount())
		for id, d := range g.Pending(nil, xstream.ID{}) {
			b = appendWide(appendTime(id.AppendRaw(b), d.At), uint64(d.Count))
		}
		b = appendLength(b, g.ConsumerCount())
		for _, c := range g.Consumers() {
			if b = appendTime(w.text(b, []byte(c.Name)), c.SeenAt); op >= typeStreamActive {
				b = appendTime(b, c.ActiveAt)
			}
			b = appendLength(b, c.PendingCount())
			for id := range g.Pending(c, xstream.ID{}) {
				b = id.AppendRaw(b)
			}
		}
	}
	return b
}

type streamReader struct {
	*decoder
	op     byte
	stream *xstream.Stream
}

// each reads a count, and calls read that often or until the decoder fails.
func (r *streamReader) each(read func()) {
	for n := r.length(); n > 0 && r.err == nil; n-- {
		read()
	}
}

func (r *streamReader) id() xstream.ID    { return xstream.ID{Millis: r.wide(), Seq: r.wide()} }
func (r *streamReader) rawID() xstream.ID { return xstream.RawID(r.fixed(xstream.RawSize)) }

func (r *streamReader) read() {
	s := r.stream
	r.each(r.node)
	length, lastID := r.length(), r.id()
	if length != s.Len() || lastID.Less(s.LastID) {
		r.failf("a stream's length or last id disagrees with its entries")
	}
	s.LastID, s.Added = lastID, int64(length)
	if r.op >= typeStreamCounted {
		r.id() // the first id, which the entries give
		if s.MaxDeleted, s.Added = r.id(), int64(r.wide()); uint64(s.Added) < uint64(length) {
			r.failf("a stream has more entries than were ever added")
		}
	}
	r.each(r.group)
	if r.op >= typeStreamProducers {
		r.skipProducers()
	}
}

func (r *streamReader) node() {
	raw := r.text()
	if len(raw) != xstream.RawSize {
		r.failf("a stream's node has an id of %d bytes", len(raw))
		return
	}
	base := xstream.RawID(raw)
	if err := r.stream.AddPack(base, r.listpack()); err != nil {
		r.fail(err)
	}
}

func (r *streamReader) group() {
	name := r.text()
	if r.stream.Group(name) != nil {
		r.failf("the consumer group %.100q appears twice", name)
		return
	}
	g := r.stream.AddGroup(string(name), r.id(), xstream.Unknown)
	if r.op >= typeStreamCounted {
		g.Read = int64(r.wide())
	} else {
		g.Read = r.stream.CountUpTo(g.LastID)
	}
	// Entries wait with a stand-in until their consumer is read.
	nobody := new(xstream.Consumer)
	r.each(func() {
		id, before := r.rawID(), g.PendingCount()
		if g.Assign(id, xstream.Delivery{Owner: nobody, At: int64(r.uint64()), Count: int64(r.wide())}); g.PendingCount() == before {
			r.failf("an entry is pending twice in the group %.100q", g.Name)
		}
	})
	claim := func(c *xstream.Consumer) {
		id := r.rawID()
		if d, _ := g.Delivery(id); d.Owner == nobody {
			d.Owner = c
			g.Assign(id, d)
		} else {
			r.failf("a consumer has an entry that the group %.100q lacks or gave to another", g.Name)
		}
	}
	r.each(func() {
		c := r.consumer(g)
		r.each(func() { claim(c) })
	})
	if r.op >= typeStreamReleased {
		// Version 11 has no entry without a consumer, so these go to one with no name.
		r.each(func() {
			c := g.Consumer(nil)
			if c == nil {
				c = g.AddConsumer("", 0)
			}
			claim(c)
		})
	}
	if nobody.PendingCount() > 0 {
		r.failf("an entry is pending for no consumer in the group %.100q", g.Name)
	}
}

func (r *streamReader) consumer(g *xstream.Group) *xstream.Consumer {
	name := r.text()
	if g.Consumer(name) != nil {
		r.failf("the consumer %.100q appears twice", name)
	}
	c := g.AddConsumer(string(name), int64(r.uint64()))
	if c.ActiveAt = c.SeenAt; r.op >= typeStreamActive {
		c.ActiveAt = int64(r.uint64())
	}
	return c
}

// skipProducers passes over the recent message ids by which Redis's XADD IDMP
// spots a repeat. They are no part of the entries, and no command here uses them.
func (r *streamReader) skipProducers() {
	_, _ = r.wide(), r.wide() // how long, and how many, are kept
	r.each(func() {
		r.text()
		r.each(func() { _, _ = r.text(), r.id() })
	})
	_, _ = r.wide(), r.wide() // statistics
}
