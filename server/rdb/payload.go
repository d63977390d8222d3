package rdb

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/picket-ha/picket/server/collection"
	"github.com/picket-ha/picket/server/keyspace"
	"github.com/picket-ha/picket/server/peer"
)

// A payload is one value, as DUMP gives it and RESTORE takes it: its record
// type, the value, the version in 2 bytes, and the checksum of all that.
const footerSize = 2 + 8

// ErrPayloadFooter is returned for a payload of an unknown version, or with the wrong checksum.
var ErrPayloadFooter = errors.New("the payload's version or checksum is wrong")

// The versions that payloads are written in.
const (
	plainVersion      = 9
	functionsVersion  = 10
	usualVersion      = 11
	fieldTimesVersion = 12
)

// Payload returns the payload for a value. Version 11 has no place for the expiry
// of fields, and a server that lacks 12 had better refuse the value than lose that.
func Payload(it keyspace.Item) []byte { return payloadFor(peer.Picket, it) }

func payloadFor(reader peer.Kind, it keyspace.Item) []byte {
	const room = 32
	b, op := writeFor(reader, make([]byte, 1, len(it.Value)+room), &it)
	switch b[0] = op; {
	case reader == peer.Redis62:
		return appendFooter(b, plainVersion)
	case op == typeHashExpiring:
		return appendFooter(b, fieldTimesVersion)
	}
	return appendFooter(b, usualVersion)
}

// IsPortable reports whether a sound payload of this type has no later version
// than [PortablePayload] gives it.
func IsPortable(b []byte, t keyspace.Type) bool {
	version := binary.LittleEndian.Uint16(b[len(b)-footerSize:])
	return version <= plainVersion || version <= usualVersion && (t == keyspace.Stream || t == keyspace.Bloom)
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
	read := d.readerFor(op)
	if read == nil {
		d.unsupported("%s", cmp.Or(d.typeName(op), fmt.Sprint("a value of the unknown type ", op)))
		return keyspace.Item{}, d.err
	}
	it := read(d)
	if it.Type == keyspace.None {
		d.failf("the collection is empty")
	}
	if d.err != nil {
		return keyspace.Item{}, d.err
	}
	return it, nil
}
