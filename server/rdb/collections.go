package rdb

import (
	"cmp"
	"encoding/binary"

	"github.com/picket-ha/picket/server/collection"
	"github.com/picket-ha/picket/server/keyspace"
	"github.com/picket-ha/picket/server/listpack"
)

// The record types of lists, sets and hashes. A count is a length, and a packed
// form is a string.
const (
	typeList         = 1 // a count, and the elements
	typeSet          = 2 // a count, and the members
	typeHash         = 4 // a count, and a field and a value for each
	typeHashZipmap   = 9
	typeListZiplist  = 10 // one ziplist
	typeSetIntset    = 11
	typeHashZiplist  = 13
	typeListZiplists = 14 // a count, and that many ziplists
	typeHashListpack = 16
	typeListNodes    = 18 // a count, and for each nodePlain and an element, or nodePacked and a listpack
	typeSetListpack  = 20

	// Hashes with expiry times. Valkey gives 22 a meaning of its own: a count, and
	// for each a field, a value, and a time of 8 bytes that is -1 for none.
	typeHashExpiringEarly = 22 // a count, and for each a time as a length, a field and a value
	typeHashTriplesEarly  = 23 // a listpack of field, value and time
	typeHashExpiring      = 24 // the earliest time in 8 bytes, then as 22 with times counted from 1 at that
	typeHashTriples       = 25 // the earliest time in 8 bytes, then as 23

	nodePlain  = 1
	nodePacked = 2
)

var listCodec = codec{writeList, readers{
	typeList:         listOfNodes((*decoder).plainNode),
	typeListZiplists: listOfNodes((*decoder).ziplistNode),
	typeListNodes:    listOfNodes((*decoder).taggedNode),
	typeListZiplist: func(d *decoder) keyspace.Item {
		var l collection.List
		d.ziplistNode(&l)
		return itemOf(&l)
	},
}}

var setCodec = codec{writeSet, readers{
	typeSet: readSet,
	typeSetIntset: func(d *decoder) keyspace.Item {
		s, ok := collection.SetFromIntset(d.text(), d.limits)
		d.require(ok, "an intset is damaged")
		return itemOf(&s)
	},
	typeSetListpack: func(d *decoder) keyspace.Item {
		s, ok := collection.SetFromPack(d.listpack(), d.limits)
		d.require(ok, repeatedMember)
		return itemOf(&s)
	},
}}

var hashCodec = codec{writeHash, readers{
	typeHash:         func(d *decoder) keyspace.Item { return d.hashFields(nil, nil) },
	typeHashZipmap:   func(d *decoder) keyspace.Item { return d.hashPairs(d.zipmap()) },
	typeHashZiplist:  func(d *decoder) keyspace.Item { return d.hashPairs(d.ziplist()) },
	typeHashListpack: func(d *decoder) keyspace.Item { return d.hashPairs(d.listpack()) },
	typeHashExpiringEarly: func(d *decoder) keyspace.Item {
		if d.version == valkeyVersion {
			return d.hashFields(nil, d.valkeyFieldTime)
		}
		return d.hashWithTimesFrom(1)
	},
	typeHashTriplesEarly: (*decoder).hashTriples,
	typeHashExpiring:     func(d *decoder) keyspace.Item { return d.hashWithTimesFrom(d.uint64()) },
	typeHashTriples: func(d *decoder) keyspace.Item {
		d.uint64()
		return d.hashTriples()
	},
}}

const (
	repeatedMember = "a set has the same member twice"
	badFields      = "a hash has the same field twice, or one that is incomplete"
)

func (d *decoder) require(ok bool, problem string) {
	if !ok {
		d.failf("%s", problem)
	}
}

// itemOf returns the Item for a collection, or the zero one if it is empty.
func itemOf(c interface {
	Len() int
	Store(*keyspace.Item)
}) (it keyspace.Item) {
	if c.Len() > 0 {
		c.Store(&it)
	}
	return it
}

func writeList(w *encoder, b []byte, it *keyspace.Item) ([]byte, byte) {
	l, n := collection.ListOf(it), 0
	for range l.Packs {
		n++
	}
	b = appendLength(b, n)
	for p := range l.Packs {
		b = w.text(append(b, nodePacked), p)
	}
	return b, typeListNodes
}

func listOfNodes(node func(*decoder, *collection.List)) func(*decoder) keyspace.Item {
	return func(d *decoder) keyspace.Item {
		var l collection.List
		for n := d.length(); n > 0 && d.err == nil; n-- {
			node(d, &l)
		}
		return itemOf(&l)
	}
}

func (d *decoder) plainNode(l *collection.List)   { l.Push(listpack.Parse(d.text()), d.limits) }
func (d *decoder) ziplistNode(l *collection.List) { l.PushPack(d.ziplist(), d.limits) }

func (d *decoder) taggedNode(l *collection.List) {
	switch kind := d.length(); kind {
	case nodePlain:
		d.plainNode(l)
	case nodePacked:
		l.PushPack(d.listpack(), d.limits)
	default:
		d.failf("a list has a node of the unknown kind %d", kind)
	}
}

func writeSet(w *encoder, b []byte, it *keyspace.Item) ([]byte, byte) {
	s := collection.SetOf(it)
	switch {
	case s.IsIntset():
		return w.text(b, it.Value), typeSetIntset
	case it.Object == nil:
		return w.text(b, it.Value), typeSetListpack
	}
	return writePlainSet(w, b, it)
}

func writePlainSet(w *encoder, b []byte, it *keyspace.Item) ([]byte, byte) {
	s := collection.SetOf(it)
	b = appendLength(b, s.Len())
	for e := range s.All {
		b = w.entry(b, e)
	}
	return b, typeSet
}

func readSet(d *decoder) keyspace.Item {
	var s collection.Set
	n := d.length()
	limits := d.limitsFor(n, max(d.limits.SetEntries, d.limits.IntsetEntries))
	for ; n > 0 && d.err == nil; n-- {
		d.require(s.Add(d.text(), limits), repeatedMember)
	}
	return itemOf(&s)
}

var neverPacked collection.Limits

// limitsFor spares a collection of n elements the packed form that it would outgrow.
func (d *decoder) limitsFor(n, mostPacked int) *collection.Limits {
	if n > mostPacked {
		return &neverPacked
	}
	return d.limits
}

func writeHash(w *encoder, b []byte, it *keyspace.Item) ([]byte, byte) {
	h := collection.HashOf(it, 0)
	earliest := h.Due()
	switch {
	case !h.IsTable():
		return w.text(b, it.Value), typeHashListpack
	case earliest == 0:
		return writePlainHash(w, b, it)
	}
	b = appendLength(binary.LittleEndian.AppendUint64(b, uint64(earliest)), h.Stored())
	for place := range h.Stored() {
		b = appendLength(b, int(max(h.ExpireAt(place)-earliest+1, 0)))
		b = w.entry(w.entry(b, h.Field(place)), h.Value(place))
	}
	return b, typeHashExpiring
}

// writeValkeyHash is writeHash for Valkey's format.
func writeValkeyHash(w *encoder, b []byte, it *keyspace.Item) ([]byte, byte) {
	h := collection.HashOf(it, 0)
	if h.Due() == 0 {
		return writeHash(w, b, it)
	}
	b = appendLength(b, h.Stored())
	for place := range h.Stored() {
		b = w.entry(w.entry(b, h.Field(place)), h.Value(place))
		b = binary.LittleEndian.AppendUint64(b, uint64(cmp.Or(h.ExpireAt(place), -1)))
	}
	return b, typeHashExpiringEarly
}

func (d *decoder) hashPairs(p listpack.Pack) keyspace.Item {
	h, ok := collection.HashFromPack(p, d.limits)
	d.require(ok, badFields)
	return itemOf(&h)
}

// hashFields reads a count and as many fields. Each may have a time before or after it.
func (d *decoder) hashFields(before, after func() int64) keyspace.Item {
	var h collection.Hash
	var field []byte
	n := d.length()
	limits := d.limitsFor(n, d.limits.HashEntries)
	for ; n > 0 && d.err == nil; n-- {
		var at int64
		if before != nil {
			at = before()
		}
		field = d.string(field)
		value := d.text()
		if after != nil {
			at = after()
		}
		d.require(h.Set(field, value, at, limits), badFields)
	}
	return itemOf(&h)
}

const badFieldTime = "the expiry time of a field is out of range"

// hashWithTimesFrom reads fields whose times are 0 for none, and 1 for earliest.
func (d *decoder) hashWithTimesFrom(earliest uint64) keyspace.Item {
	return d.hashFields(func() int64 {
		n := uint64(d.length())
		if n == 0 {
			return 0
		}
		at := earliest + n - 1
		d.require(max(earliest, at) <= collection.LatestFieldExpiry, badFieldTime)
		return max(int64(at), 1)
	}, nil)
}

// valkeyFieldTime reads a time that may be later than Redis and picket allow.
// That becomes the latest that they do.
func (d *decoder) valkeyFieldTime() int64 {
	at := int64(d.uint64())
	if at == -1 {
		return 0
	}
	d.require(at >= 0, badFieldTime)
	return min(max(at, 1), collection.LatestFieldExpiry)
}

func (d *decoder) hashTriples() keyspace.Item {
	var h collection.Hash
	var rooms [2]listpack.Digits
	p := d.listpack()
	d.require(p.Len()%3 == 0, badFields)
	for pos := listpack.First; pos < p.End() && d.err == nil; pos = p.Skip(pos, 3) {
		field, value, at := p.At(pos), p.At(p.Next(pos)), p.At(p.Skip(pos, 2))
		d.require(at.IsInt() && uint64(at.Int) <= collection.LatestFieldExpiry, badFieldTime)
		d.require(h.Set(field.Bytes(&rooms[0]), value.Bytes(&rooms[1]), max(at.Int, 0), d.limits), badFields)
	}
	return itemOf(&h)
}
