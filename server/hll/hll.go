// Package hll keeps HyperLogLog sketches in the bytes that Redis stores, so
// that a sketch can move between the two as a string and count the same.
//
// A sketch has 16,384 registers. It starts with a header:
//
//	"HYLL"
//	1 byte    0 for dense, 1 for sparse
//	3 bytes   unused
//	8 bytes   the last count, little-endian; stale if its highest bit is set
//
// In a dense sketch the registers follow, 6 bits each, lowest bit first. A
// sparse one has runs of equal registers:
//
//	00nnnnnn            n+1 zeros
//	01nnnnnn nnnnnnnn   the same, for a longer run
//	1vvvvvnn            n+1 registers that hold v+1
//
// Clients can store any bytes, so nothing beyond the header is trusted.
package hll

import (
	"encoding/binary"
	"math/bits"

	"github.com/picket-ha/picket/server/murmur"
)

const (
	indexBits = 14
	// Registers is how many a sketch has.
	Registers = 1 << indexBits
	// maxRank is the most that hashing can put in a register.
	maxRank = 64 - indexBits + 1

	registerBits = 6
	registerMask = 1<<registerBits - 1

	magic      = "HYLL"
	formAt     = 4
	countAt    = 8
	headerSize = 16
	denseSize  = headerSize + Registers*registerBits/8

	formDense  = 0
	formSparse = 1
	staleBit   = 0x80 // of the header's last byte

	hashSeed = 0xadc83b19
)

// Sketch is the stored form. Its methods need one that is [Sketch.Valid].
type Sketch []byte

// AppendEmpty appends a sparse sketch that has seen nothing.
func AppendEmpty(b []byte) Sketch {
	var header [headerSize]byte
	copy(header[:], magic)
	header[formAt] = formSparse
	return appendRun(append(b, header[:]...), 0, Registers)
}

// Valid reports whether s has the header of a sketch and, if dense, its length.
func (s Sketch) Valid() bool {
	return len(s) >= headerSize && string(s[:formAt]) == magic && (s[formAt] == formSparse || s.Dense() && len(s) == denseSize)
}

// Dense reports whether s has the dense form, which is changed in place.
func (s Sketch) Dense() bool { return s[formAt] == formDense }

// Cached returns the count in the header, and whether it is current.
func (s Sketch) Cached() (n int64, ok bool) {
	return int64(binary.LittleEndian.Uint64(s[countAt:])), s[headerSize-1]&staleBit == 0
}

// Cache puts a count in the header.
func (s Sketch) Cache(n int64) { binary.LittleEndian.PutUint64(s[countAt:], uint64(n)) }

// Invalidate marks the count in the header as stale.
func (s Sketch) Invalidate() { s[headerSize-1] |= staleBit }

// Locate returns the register of an element, and the least that it must hold.
func Locate(element []byte) (index int, rank uint8) {
	h := murmur.Sum64(element, hashSeed)
	return int(h % Registers), uint8(bits.TrailingZeros64(h>>indexBits|1<<(maxRank-1)) + 1)
}

// window returns where two bytes start that hold a dense register, and its
// shift within them. The last register ends with the sketch, so the pair is
// the one that ends with the register.
func window(index int) (at, shift int) {
	first := headerSize*8 + index*registerBits
	at = (first+registerBits-1)/8 - 1
	return at, first - at*8
}

// Register returns a register of a dense sketch.
func (s Sketch) Register(index int) uint8 {
	at, shift := window(index)
	return uint8(binary.LittleEndian.Uint16(s[at:]) >> shift & registerMask)
}

func (s Sketch) setRegister(index int, rank uint8) {
	at, shift := window(index)
	binary.LittleEndian.PutUint16(s[at:], binary.LittleEndian.Uint16(s[at:])&^(registerMask<<shift)|uint16(rank)<<shift)
}

// Outcome is what an attempt to raise a register came to.
type Outcome uint8

// The outcomes.
const (
	Unchanged Outcome = iota
	Raised
	Corrupt
)

// Raise makes a register hold at least rank, and returns the sketch, as append
// does. A sparse sketch turns dense rather than grow past maxSparse bytes.
func (s Sketch) Raise(index int, rank uint8, maxSparse int) (Sketch, Outcome) {
	if !s.Dense() {
		if sparse, outcome, fits := s.raiseSparse(index, rank, maxSparse); fits {
			return sparse, outcome
		}
		dense, ok := s.ToDense()
		if !ok {
			return s, Corrupt
		}
		s = dense
	}
	if s.Register(index) >= rank {
		return s, Unchanged
	}
	s.setRegister(index, rank)
	s.Invalidate()
	return s, Raised
}

// ToDense returns s if it is dense, and otherwise a dense copy. It reports
// false if s is corrupt.
func (s Sketch) ToDense() (Sketch, bool) {
	if s.Dense() {
		return s, true
	}
	dense := make(Sketch, denseSize)
	copy(dense, s[:headerSize])
	dense[formAt] = formDense
	return dense, s.eachSparse(dense.setRegister)
}

// Union is the registers of several sketches together.
type Union [Registers]uint8

// Add merges s into u, and reports false if s is corrupt.
func (u *Union) Add(s Sketch) bool {
	if !s.Dense() {
		return s.eachSparse(func(index int, rank uint8) { u[index] = max(u[index], rank) })
	}
	body := s[headerSize:]
	for i := 0; len(body) >= 3; i, body = i+4, body[3:] {
		four, to := fourRegisters(body), u[i:i+4]
		to[0], to[1] = max(to[0], uint8(four&registerMask)), max(to[1], uint8(four>>6&registerMask))
		to[2], to[3] = max(to[2], uint8(four>>12&registerMask)), max(to[3], uint8(four>>18))
	}
	return true
}

func fourRegisters(b []byte) uint32 { return uint32(b[0]) | uint32(b[1])<<8 | uint32(b[2])<<16 }
