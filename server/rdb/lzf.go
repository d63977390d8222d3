package rdb

import (
	"encoding/binary"
	"math/bits"
)

// An LZF instruction starts with a byte whose top three bits are a count. If that
// is 0, the rest plus one is the number of literal bytes that follow. Otherwise
// count+2 bytes of earlier output repeat: a count of 7 is extended by the next
// byte, and the low five bits and one more byte give the distance back, less one.
const (
	maxLiterals = 32
	maxDistance = 1 << 13
	longCount   = 7
	maxRepeat   = 2 + longCount + 255
	// leastRepeat is one more than the format's least, which saves next to nothing.
	leastRepeat = 4

	compressorBits = 13
)

// compressor remembers where each group of four bytes was last seen. What is left
// from an earlier string does no harm, since every match is verified.
type compressor struct {
	seen [1 << compressorBits]uint32
	out  []byte
}

// compress returns src as LZF, valid until the next call, or nil if that would
// take more than limit bytes.
func (z *compressor) compress(src []byte, limit int) []byte {
	const spread, missesPerStride = 0x9e3779b1, 16
	out, written, misses := z.out[:0], 0, 0
	for at := 0; at+leastRepeat <= len(src); {
		word := binary.LittleEndian.Uint32(src[at:])
		slot := &z.seen[word*spread>>(32-compressorBits)]
		from := int(*slot)
		*slot = uint32(at)
		if from >= at || at-from > maxDistance || binary.LittleEndian.Uint32(src[from:]) != word {
			// Data that does not compress is passed over ever faster.
			at += 1 + misses/missesPerStride
			misses++
			continue
		}
		n := commonPrefix(src[from:], src[at:min(at+maxRepeat, len(src))])
		out = appendRepeat(appendLiterals(out, src[written:at]), n, at-from)
		at += n
		written, misses = at, 0
	}
	if z.out = out; len(out)+len(src)-written > limit {
		return nil
	}
	if z.out = appendLiterals(out, src[written:]); len(z.out) > limit {
		return nil
	}
	return z.out
}

// commonPrefix needs a to be no shorter than b.
func commonPrefix(a, b []byte) (n int) {
	for ; n+8 <= len(b); n += 8 {
		if diff := binary.LittleEndian.Uint64(a[n:]) ^ binary.LittleEndian.Uint64(b[n:]); diff != 0 {
			return n + bits.TrailingZeros64(diff)/8
		}
	}
	for n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}

func appendLiterals(out, literals []byte) []byte {
	for len(literals) > 0 {
		n := min(len(literals), maxLiterals)
		out, literals = append(append(out, byte(n-1)), literals[:n]...), literals[n:]
	}
	return out
}

func appendRepeat(out []byte, n, distance int) []byte {
	count, high, low := n-2, byte((distance-1)>>8), byte(distance-1)
	if count < longCount {
		return append(out, byte(count)<<5|high, low)
	}
	return append(out, longCount<<5|high, byte(count-longCount), low)
}

// expandLZF decompresses src into the empty dst, and reports whether that gave
// exactly size bytes.
func expandLZF(dst, src []byte, size int) ([]byte, bool) {
	for len(src) > 0 {
		count, low := int(src[0]>>5), int(src[0]&0x1f)
		src = src[1:]
		if count == 0 {
			n := low + 1
			if n > len(src) || n > size-len(dst) {
				return dst, false
			}
			dst, src = append(grow(dst, n, size-len(dst)), src[:n]...), src[n:]
			continue
		}
		if count == longCount && len(src) > 0 {
			count, src = count+int(src[0]), src[1:]
		}
		if len(src) == 0 {
			return dst, false
		}
		n, from := count+2, len(dst)-(low<<8|int(src[0]))-1
		src = src[1:]
		if from < 0 || n > size-len(dst) {
			return dst, false
		}
		dst = grow(dst, n, size-len(dst))
		for n > 0 { // the source may run into the bytes being written
			part := min(n, len(dst)-from)
			dst, n = append(dst, dst[from:from+part]...), n-part
		}
	}
	return dst, len(dst) == size
}
