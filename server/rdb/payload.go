package rdb

import (
	"encoding/binary"
	"errors"

	"github.com/picket-ha/picket/server/collection"
	"github.com/picket-ha/picket/server/keyspace"
)

// A payload is one value, as DUMP gives it and RESTORE takes it: its record
// type, the value, the version in 2 bytes, and the checksum of all that.
const footerSize = 2 + 8

// ErrPayloadFooter is returned for a payload of an unknown version, or with the wrong checksum.
var ErrPayloadFooter = errors.New("the payload's version or checksum is wrong")

// Payload returns the payload for a value.
func Payload(it keyspace.Item) []byte {
	const room = 32
	b, op := codecs[it.Type].write(make([]byte, 1, len(it.Value)+room), &it)
	b[0] = op
	return appendFooter(b, versionFor(op == typeHashExpiring))
}

func appendFooter(b []byte, version uint16) []byte {
	b = binary.LittleEndian.AppendUint16(b, version)
	return binary.LittleEndian.AppendUint64(b, checksum(0, b))
}

// openPayload returns a decoder of a payload's body, if its footer is sound.
func openPayload(b []byte) (*decoder, bool) {
	body := len(b) - footerSize
	if body < 0 {
		return nil, false
	}
	d := &decoder{window: b[:body], version: uint64(binary.LittleEndian.Uint16(b[body:]))}
	known := d.version <= newestRedis || d.version == valkeyVersion
	return d, known && checksum(0, b[:body+2]) == binary.LittleEndian.Uint64(b[body+2:])
}

// ParsePayload returns the value in a payload, which may come from anyone.
func ParsePayload(b []byte, limits *collection.Limits) (keyspace.Item, error) {
	d, ok := openPayload(b)
	if !ok {
		return keyspace.Item{}, ErrPayloadFooter
	}
	d.limits = limits
	op := d.byte()
	if readerOf[op] == nil {
		d.failf("%w a value of type %d", ErrUnsupported, op)
		return keyspace.Item{}, d.err
	}
	it := readerOf[op](d)
	if it.Type == keyspace.None {
		d.failf("the collection is empty")
	}
	if d.err != nil {
		return keyspace.Item{}, d.err
	}
	return it, nil
}
