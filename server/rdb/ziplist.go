package rdb

import (
	"encoding/binary"

	"github.com/picket-ha/picket/server/listpack"
)

// A ziplist is the listpack's forerunner, which Redis wrote up to 6.2:
//
//	size     4 bytes, of the whole
//	tail     4 bytes, the offset of the last entry
//	count    2 bytes; 65535 means that the entries must be counted
//	entries
//	0xff
//
// An entry is the size of the one before it, in a byte or in 0xfe and 4 bytes,
// and then one of the following. A string's length is big-endian.
//
//	00xxxxxx, 01xxxxxx + 1 byte, 0x80 + 4 bytes   a length, and the string
//	0xfe, 0xc0, 0xf0, 0xd0, 0xe0                  an integer of 1, 2, 3, 4 or 8 bytes
//	0xf1 to 0xfd                                  the integers 0 to 12
const (
	ziplistHeader   = 10
	ziplistEnd      = 0xff
	ziplistLongSize = 0xfe
	ziplistZero     = 0xf1
	ziplistTwelve   = 0xfd
	uncounted       = 1<<16 - 1
)

var ziplistIntWidths = [256]int{0xfe: 1, 0xc0: 2, 0xf0: 3, 0xd0: 4, 0xe0: 8}

// ziplist is [decoder.listpack] for a ziplist, which it converts.
func (d *decoder) ziplist() listpack.Pack {
	p, ok := convertZiplist(d.text())
	if !ok {
		d.failf("a ziplist is damaged")
	}
	return p
}

func convertZiplist(b []byte) (p listpack.Pack, ok bool) {
	end := len(b) - 1
	if end < ziplistHeader || int(binary.LittleEndian.Uint32(b)) != len(b) || b[end] != ziplistEnd {
		return nil, false
	}
	last, n := ziplistHeader, 0
	for pos := ziplistHeader; pos < end; n++ {
		before, head := int(b[pos]), 1
		if before == ziplistEnd || before == ziplistLongSize && end-pos < 5 {
			return nil, false
		}
		if before == ziplistLongSize {
			before, head = int(binary.LittleEndian.Uint32(b[pos+1:])), 5
		}
		e, size := ziplistEntry(b[pos+head : end])
		if size == 0 || before != pos-last {
			return nil, false
		}
		p, last, pos = p.Append(e), pos, pos+head+size
	}
	if count := int(binary.LittleEndian.Uint16(b[8:])); count != n && count != uncounted || int(binary.LittleEndian.Uint32(b[4:])) != last {
		return nil, false
	}
	return p, true
}

// ziplistEntry returns the entry at the start of b and its size, which is 0 if it is damaged.
func ziplistEntry(b []byte) (e listpack.Entry, size int) {
	if len(b) == 0 {
		return e, 0
	}
	var head, length int
	switch tag, width := b[0], ziplistIntWidths[b[0]]; {
	case tag < length14:
		head, length = 1, int(tag)
	case tag < length32 && len(b) >= 2:
		head, length = 2, int(tag&^length14)<<8|int(b[1])
	case tag == length32 && len(b) >= 5:
		head, length = 5, int(binary.BigEndian.Uint32(b[1:]))
	case ziplistZero <= tag && tag <= ziplistTwelve:
		return listpack.Int(int64(tag - ziplistZero)), 1
	case width > 0 && len(b) > width:
		return listpack.Int(listpack.SignedInt(b[1 : 1+width])), 1 + width
	}
	if head == 0 || length > len(b)-head {
		return e, 0
	}
	return listpack.Parse(b[head : head+length]), head + length
}
