package rdb

import (
	"github.com/picket-ha/picket/server/collection"
	"github.com/picket-ha/picket/server/keyspace"
	"github.com/picket-ha/picket/server/peer"
)

// headers has the start of a file for each kind of stock server.
var headers = [...]string{
	peer.Valkey9: "VALKEY080", peer.Redis74: "REDIS0012", peer.Redis72: header, peer.Redis70: "REDIS0010", peer.Redis62: "REDIS0009",
}

// headerFor gives picket's own files the version that the most servers load.
func headerFor(reader peer.Kind, fieldsExpire bool) string {
	switch {
	case reader != peer.Picket:
		return headers[reader]
	case fieldsExpire:
		return headers[peer.Redis74]
	}
	return header
}

// FieldsExpire reports whether any field of a hash has an expiry time.
func FieldsExpire(ks *keyspace.Keyspace) bool {
	for i := range keyspace.Databases {
		if ks.DB(i).Perishable() > 0 {
			return true
		}
	}
	return false
}

// writeFor appends a value in a form that reader loads, and returns its record
// type. A reader without [peer.FieldExpiry] gets the fields without their times.
func writeFor(reader peer.Kind, b []byte, it *keyspace.Item) ([]byte, byte) {
	return (&encoder{reader: reader}).value(b, it)
}

func (w *encoder) value(b []byte, it *keyspace.Item) ([]byte, byte) {
	switch t, reader := it.Type, w.reader; {
	case t == keyspace.Hash && reader == peer.Valkey9:
		return writeValkeyHash(w, b, it)
	case reader < peer.Redis70:
	case t == keyspace.List:
		return writePlainList(w, b, it)
	case t == keyspace.Set:
		return writePlainSet(w, b, it)
	case t == keyspace.Hash:
		return writePlainHash(w, b, it)
	case t == keyspace.Stream && reader == peer.Redis70:
		return writeStreamAs(w, typeStreamCounted, b, it)
	case t == keyspace.Stream:
		return writeStreamAs(w, typeStream, b, it)
	}
	return codecs[it.Type].write(w, b, it)
}

func writePlainList(w *encoder, b []byte, it *keyspace.Item) ([]byte, byte) {
	l := collection.ListOf(it)
	b = appendLength(b, l.Len())
	for _, e := range l.Walk(0, l.Len(), false) {
		b = w.entry(b, e)
	}
	return b, typeList
}

func writePlainHash(w *encoder, b []byte, it *keyspace.Item) ([]byte, byte) {
	h := collection.HashOf(it, 0)
	b = appendLength(b, h.Stored())
	for field, value := range h.All {
		b = w.entry(w.entry(b, field), value)
	}
	return b, typeHash
}

// PortablePayload is [Payload] in version 9, which every server restores. It
// leaves out the expiry times of fields. A stream needs version 11 for its
// counters, and a Bloom filter needs picket.
func PortablePayload(it keyspace.Item) []byte {
	if it.Type == keyspace.Stream || it.Type == keyspace.Bloom {
		return Payload(it)
	}
	return payloadFor(peer.Redis62, it)
}
