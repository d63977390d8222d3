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
	b = binary.LittleEndian.AppendUint16(b, versionFor(op == typeHashExpiring))
	return binary.LittleEndian.AppendUint64(b, checksum(0, b))
}

// ParsePayload returns the value in a payload, which may come from anyone.
func ParsePayload(b []byte, limits *collection.Limits) (keyspace.Item, error) {
	body := len(b) - footerSize
	if body < 0 {
		return keyspace.Item{}, ErrPayloadFooter
	}
	d := decoder{window: b[:body], limits: limits, version: uint64(binary.LittleEndian.Uint16(b[body:]))}
	if d.version > newestRedis && d.version != valkeyVersion || checksum(0, b[:body+2]) != binary.LittleEndian.Uint64(b[body+2:]) {
		return keyspace.Item{}, ErrPayloadFooter
	}
	op := d.byte()
	if readerOf[op] == nil {
		d.failf("%w a value of type %d", ErrUnsupported, op)
		return keyspace.Item{}, d.err
	}
	it := readerOf[op](&d)
	if it.Type == keyspace.None {
		d.failf("the collection is empty")
	}
	if d.err != nil {
		return keyspace.Item{}, d.err
	}
	return it, nil
}
