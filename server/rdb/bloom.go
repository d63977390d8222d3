package rdb

import (
	"encoding/binary"
	"strings"

	"github.com/picket-ha/picket/server/bloom"
	"github.com/picket-ha/picket/server/keyspace"
)

// A Bloom filter is saved as a module's value, so that tools can step over it
// and a server that cannot hold it says what it is:
//
//	length   the id: nine letters of 6 bits, "picket-bf", and 10 bits of version
//	5        a string follows
//	string   the filter, as package bloom describes it
//	0        the end
const (
	typeModule   = 7
	moduleString = 5
	moduleEnd    = 0

	bloomModule   = "picket-bf"
	moduleLetters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"
	letterBits    = 6
	versionBits   = 10
)

var bloomCodec = codec{writeBloom, readers{typeModule: readModule}}

func writeBloom(w *encoder, b []byte, it *keyspace.Item) ([]byte, byte) {
	return append(w.text(appendBloomHead(b), it.Value), moduleEnd), typeModule
}

// appendBloomHead appends what comes before the filter's string.
func appendBloomHead(b []byte) []byte {
	var id uint64
	for _, letter := range bloomModule {
		id = id<<letterBits | uint64(strings.IndexRune(moduleLetters, letter))
	}
	b = binary.BigEndian.AppendUint64(append(b, length64), id<<versionBits|bloom.Version)
	return append(b, moduleString)
}

// moduleID reads an id, which unlike other lengths may use all 64 bits.
func (d *decoder) moduleID() (name string, version uint64) {
	id := d.wide()
	var letters [len(bloomModule)]byte
	for i := range letters {
		letters[i] = moduleLetters[id<<(i*letterBits)>>(64-letterBits)]
	}
	return string(letters[:]), id % (1 << versionBits)
}

func readModule(d *decoder) keyspace.Item {
	if name, version := d.moduleID(); name != bloomModule || version != bloom.Version {
		d.unsupported("a module value of the type %s, version %d", name, version)
	}
	framed := d.byte() == moduleString
	it := readString(d)
	if !framed || d.byte() != moduleEnd {
		d.fail(bloom.ErrCorrupt)
	} else if err := bloom.Filter(it.Value).Check(); err != nil {
		d.fail(err)
	}
	it.Type = keyspace.Bloom
	return it
}
