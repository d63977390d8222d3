package rdb

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"

	"github.com/picket-ha/picket/server/collection"
)

// decoder reads the primitives of the format straight from a bufio.Reader's
// buffer. Its first error sticks, and every read after it yields zeros.
type decoder struct {
	src     *bufio.Reader // nil if window is all that there is
	window  []byte        // what src has buffered
	pos     int           // how much of window has been read
	before  int64         // how many bytes came before window
	sum     uint64        // their checksum
	err     error
	limits  *collection.Limits
	version uint64

	fixedRoom  [16]byte
	compressed []byte
	scratch    []byte
}

func faultAt(offset int64, err error) error {
	return fmt.Errorf("RDB data at byte %d: %w", offset, err)
}

func (d *decoder) offset() int64 { return d.before + int64(d.pos) }

func (d *decoder) fail(err error) {
	if d.err == nil {
		d.err = faultAt(d.offset(), err)
		d.window, d.pos = nil, 0
	}
}

func (d *decoder) failf(format string, args ...any) { d.fail(fmt.Errorf(format, args...)) }

// commit takes what has been read out of src, and into the checksum.
func (d *decoder) commit() {
	d.sum = checksum(d.sum, d.window[:d.pos])
	d.before += int64(d.pos)
	_, _ = d.src.Discard(d.pos) // cannot fail, for the bytes are buffered
	d.window, d.pos = nil, 0
}

func (d *decoder) refill() {
	if d.src == nil {
		d.fail(io.ErrUnexpectedEOF)
		return
	}
	d.commit()
	if _, err := d.src.Peek(1); errors.Is(err, io.EOF) {
		d.fail(io.ErrUnexpectedEOF)
	} else if err != nil {
		d.fail(err)
	} else {
		d.window, _ = d.src.Peek(d.src.Buffered()) // cannot fail either
	}
}

// bytes appends the next n bytes to dst, which grows only as they arrive.
func (d *decoder) bytes(dst []byte, n int) []byte {
	for n > 0 && d.err == nil {
		if d.pos == len(d.window) {
			d.refill()
		}
		got := min(n, len(d.window)-d.pos)
		dst = append(grow(dst, got, n), d.window[d.pos:d.pos+got]...)
		d.pos, n = d.pos+got, n-got
	}
	return dst
}

// grow makes room for need more bytes. It doubles b, but not past the most
// that is still to come, so that a large value ends up with little spare room.
func grow(b []byte, need, most int) []byte {
	if cap(b)-len(b) >= need {
		return b
	}
	return append(slices.Grow([]byte(nil), len(b)+max(need, min(len(b), most))), b...)
}

// fixed returns the next n bytes, at most 16. They are valid until the next read.
func (d *decoder) fixed(n int) []byte {
	if d.pos+n <= len(d.window) {
		d.pos += n
		return d.window[d.pos-n : d.pos]
	}
	if d.bytes(d.fixedRoom[:0], n); d.err != nil {
		clear(d.fixedRoom[:])
	}
	return d.fixedRoom[:n]
}

func (d *decoder) byte() byte { return d.fixed(1)[0] }

func (d *decoder) length() int { return d.lengthFrom(d.byte()) }

func (d *decoder) lengthFrom(first byte) int {
	var n uint64
	switch {
	case first < length14:
		return int(first)
	case first < length32:
		return int(first&^length14)<<8 | int(d.byte())
	case first == length32:
		n = uint64(binary.BigEndian.Uint32(d.fixed(4)))
	case first == length64:
		n = binary.BigEndian.Uint64(d.fixed(8))
	default:
		d.failf("0x%02x starts no length", first)
	}
	if n > math.MaxInt {
		d.failf("the length %d is out of range", n)
		return 0
	}
	return int(n)
}

// string reads a string in any encoding, reusing buf.
func (d *decoder) string(buf []byte) []byte {
	buf = buf[:0]
	switch first := d.byte(); first {
	case stringInt8:
		return strconv.AppendInt(buf, int64(int8(d.byte())), 10)
	case stringInt16:
		return strconv.AppendInt(buf, int64(int16(binary.LittleEndian.Uint16(d.fixed(2)))), 10)
	case stringInt32:
		return strconv.AppendInt(buf, int64(int32(binary.LittleEndian.Uint32(d.fixed(4)))), 10)
	case stringLZF:
		packed, plain := d.length(), d.length()
		d.compressed = d.bytes(d.compressed[:0], packed)
		out, ok := expandLZF(buf, d.compressed, plain)
		if !ok {
			d.failf("a compressed string is damaged")
		}
		return out
	default:
		return d.bytes(buf, d.lengthFrom(first))
	}
}
