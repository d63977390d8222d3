// Package bitmap treats bytes as an array of bits. Bit 0 is the highest bit of
// the first byte, and bits past the end read as zero.
package bitmap

import (
	"crypto/subtle"
	"encoding/binary"
	"math/bits"
)

// Bit reports whether bit i is set.
func Bit(b []byte, i int64) bool { return i>>3 < int64(len(b)) && b[i>>3]&(0x80>>(i&7)) != 0 }

// SetBit sets or clears bit i, which must be within b.
func SetBit(b []byte, i int64, on bool) {
	if on {
		b[i>>3] |= 0x80 >> (i & 7)
	} else {
		b[i>>3] &^= 0x80 >> (i & 7)
	}
}

// Count returns how many of the bits from first to last are set. Both must be
// within b, and in order.
func Count(b []byte, first, last int64) int64 {
	b = b[first>>3 : last>>3+1]
	n := -bits.OnesCount8(b[0]&^(0xff>>(first&7))) - bits.OnesCount8(b[len(b)-1]&(0x7f>>(last&7)))
	for ; len(b) >= 32; b = b[32:] {
		n += bits.OnesCount64(word(b)) + bits.OnesCount64(word(b[8:])) + bits.OnesCount64(word(b[16:])) + bits.OnesCount64(word(b[24:]))
	}
	for _, c := range b {
		n += bits.OnesCount8(c)
	}
	return int64(n)
}

// Find returns the first of the bits from first to last that is set, or clear,
// or else -1. Both must be within b.
func Find(b []byte, first, last int64, set bool) int64 {
	var flip uint64
	if !set {
		flip = ^flip
	}
	i, end := first>>3, last>>3
	c := (b[i] ^ byte(flip)) & (0xff >> (first & 7))
	for c == 0 && i < end {
		for i++; i+8 <= end && word(b[i:]) == flip; {
			i += 8
		}
		c = b[i] ^ byte(flip)
	}
	if at := i<<3 + int64(bits.LeadingZeros8(c)); c != 0 && at <= last {
		return at
	}
	return -1
}

func word(b []byte) uint64       { return binary.LittleEndian.Uint64(b) }
func putWord(b []byte, w uint64) { binary.LittleEndian.PutUint64(b, w) }

// And leaves in dst the bits that src has too. It returns the part of dst that
// may still have any, so that the next source need not clear the rest again.
func And(dst, src []byte) []byte {
	n := min(len(dst), len(src))
	clear(dst[n:])
	i := 0
	for ; i+8 <= n; i += 8 {
		putWord(dst[i:], word(dst[i:])&word(src[i:]))
	}
	for ; i < n; i++ {
		dst[i] &= src[i]
	}
	return dst[:n]
}

// Or adds the bits of src to dst, which is no shorter, and returns dst.
func Or(dst, src []byte) []byte {
	i := 0
	for ; i+8 <= len(src); i += 8 {
		putWord(dst[i:], word(dst[i:])|word(src[i:]))
	}
	for ; i < len(src); i++ {
		dst[i] |= src[i]
	}
	return dst
}

// Xor flips the bits of src in dst, which is no shorter, and returns dst.
func Xor(dst, src []byte) []byte {
	subtle.XORBytes(dst, dst[:len(src)], src)
	return dst
}

// Not flips every bit.
func Not(b []byte) {
	for ; len(b) >= 8; b = b[8:] {
		putWord(b, ^word(b))
	}
	for i := range b {
		b[i] = ^b[i]
	}
}

// AndNot clears the bits of src in dst, which is no shorter, and returns dst.
func AndNot(dst, src []byte) []byte {
	i := 0
	for ; i+8 <= len(src); i += 8 {
		putWord(dst[i:], word(dst[i:])&^word(src[i:]))
	}
	for ; i < len(src); i++ {
		dst[i] &^= src[i]
	}
	return dst
}

// One sets in dst, which is all zero and the longest, the bits that exactly one
// source has.
func One(dst []byte, sources [][]byte) {
	several := make([]byte, len(dst))
	for _, src := range sources {
		for i, b := range src {
			several[i] |= dst[i] & b
			dst[i] |= b
		}
	}
	AndNot(dst, several)
}
