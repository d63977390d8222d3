package rdb

import (
	"encoding/binary"

	"github.com/picket-ha/picket/server/listpack"
)

// A zipmap is a small hash as Redis wrote it up to 2.4:
//
//	count    1 byte; 254 means that the fields must be counted
//	for each field: its size, the field, the value's size, 1 byte that counts
//	  the unused bytes after the value, the value, and those bytes
//	0xff
//
// A size is a byte, or 254 and 4 bytes.
const (
	zipmapMany = 254
	zipmapEnd  = 0xff
)

// zipmap is [decoder.listpack] for a zipmap, which it converts.
func (d *decoder) zipmap() listpack.Pack {
	p, ok := convertZipmap(d.text())
	d.require(ok, "a zipmap is damaged")
	return p
}

func convertZipmap(b []byte) (p listpack.Pack, ok bool) {
	if len(b) < 2 || b[len(b)-1] != zipmapEnd {
		return nil, false
	}
	n := 0
	for rest := b[1 : len(b)-1]; len(rest) > 0; n++ {
		var text []byte
		if text, rest, ok = zipmapString(rest, n%2 == 1); !ok {
			return nil, false
		}
		p = p.Append(listpack.Parse(text))
	}
	return p, b[0] == zipmapMany || 2*int(b[0]) == n
}

// zipmapString cuts a field or a value off b, which is not empty.
func zipmapString(b []byte, isValue bool) (text, rest []byte, ok bool) {
	size, unused, b := uint64(b[0]), uint64(0), b[1:]
	switch {
	case size == zipmapMany && len(b) >= 4:
		size, b = uint64(binary.LittleEndian.Uint32(b)), b[4:]
	case size >= zipmapMany:
		return nil, nil, false
	}
	if isValue {
		if len(b) == 0 {
			return nil, nil, false
		}
		unused, b = uint64(b[0]), b[1:]
	}
	if size+unused > uint64(len(b)) {
		return nil, nil, false
	}
	return b[:size], b[size+unused:], true
}
