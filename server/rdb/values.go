package rdb

import (
	"encoding/binary"

	"github.com/picket-ha/picket/server/keyspace"
	"github.com/picket-ha/picket/server/listpack"
)

// codec is the encodings of one type of value.
type codec struct {
	// write appends a value, and returns the record type that it chose.
	write func(w *encoder, b []byte, it *keyspace.Item) ([]byte, byte)
	read  readers
}

// readers has a reader for each record type. The bytes may come from any client,
// so a reader checks all that commands rely on, allocates only as bytes arrive,
// and stops once the decoder has failed. It returns the zero Item for an empty
// collection. The Item's Value may be the decoder's scratch.
type readers map[byte]func(*decoder) keyspace.Item

// codecs is indexed by keyspace.Type. Its size keeps every Type in range.
var codecs = [256]codec{
	keyspace.String:    {writeString, readers{typeString: readString}},
	keyspace.List:      listCodec,
	keyspace.Set:       setCodec,
	keyspace.Hash:      hashCodec,
	keyspace.Stream:    {writeStream, streamReaders()},
	keyspace.SortedSet: sortedSetCodec,
	keyspace.Bloom:     bloomCodec,
}

// readerOf is indexed by record type.
var readerOf = func() (all [256]func(*decoder) keyspace.Item) {
	for _, c := range codecs {
		for op, read := range c.read {
			all[op] = read
		}
	}
	return all
}()

// A string of at least handOver bytes is given to the keyspace, not copied.
const handOver = 1 << 20

func writeString(w *encoder, b []byte, it *keyspace.Item) ([]byte, byte) {
	return w.text(b, it.Value), typeString
}

func readString(d *decoder) keyspace.Item {
	it := keyspace.Item{Type: keyspace.String, Value: d.text()}
	if len(it.Value) >= handOver {
		it.Shared, d.scratch = true, nil
	}
	return it
}

// text reads a string into the scratch buffer, where it lasts until the next.
func (d *decoder) text() []byte {
	d.scratch = d.string(d.scratch)
	return d.scratch
}

// uint64 reads eight bytes, as times and binary scores are kept.
func (d *decoder) uint64() uint64 { return binary.LittleEndian.Uint64(d.fixed(8)) }

// listpack reads a sound listpack into the scratch buffer, or else fails and
// returns an empty one. Its entries need not be as listpack.Parse makes them.
func (d *decoder) listpack() listpack.Pack {
	p, ok := listpack.Check(d.text())
	if !ok {
		d.failf("a listpack is damaged")
	}
	return p
}
