// Package bloom keeps scalable Bloom filters, with the sizes and hashes of
// RedisBloom. Nothing in a filter is random or depends on the processor, so
// equal commands leave equal bytes on every node.
//
// A filter is a run of bytes, the same in memory and in snapshots. Numbers are
// little-endian. This is version 1 of the form:
//
//	4 bytes   the expansion: how many times larger each layer's capacity is
//	          than the last's, or 0 for a filter of one layer for good
//	layers
//
// Each layer has half the error rate of the one before, and is:
//
//	8 bytes   its capacity
//	8 bytes   its error rate, as a float64
//	4 bytes   the length of its bits, in bytes
//	4 bytes   how many bits an item sets
//	8 bytes   how many items it holds
//	bits      lowest first
//
// An item sets the bits (a + i*b) mod n, for i from 0, where a is its
// MurmurHash64A with the seed 0xc6a4a7935bd1e995 and b that with the seed a.
package bloom

import (
	"encoding/binary"
	"errors"
	"math"

	"github.com/picket-ha/picket/server/murmur"
)

const (
	// Version numbers the form that the package comment describes.
	Version = 1
	// MaxSize bounds a filter, in bytes. It is no setting, since a replica must
	// be able to hold whatever its master does.
	MaxSize = 512 << 20
	// MaxExpansion bounds [Shape.Expansion].
	MaxExpansion = 32768

	headerSize = 4

	rateAt      = 8
	lengthAt    = 16
	hashesAt    = 20
	itemsAt     = 24
	layerHeader = 32

	hashSeed = 0xc6a4a7935bd1e995
)

// Why an item cannot be added, or a filter made or loaded.
var (
	ErrFull     = errors.New("non scaling filter is full")
	ErrTooLarge = errors.New("a Bloom filter cannot grow past 512 MB")
	ErrTooDeep  = errors.New("the Bloom filter has too many layers")
	ErrCorrupt  = errors.New("a Bloom filter is damaged")
)

var le = binary.LittleEndian

// Filter is the stored form. Its methods need one that passes [Filter.Check].
type Filter []byte

// Shape is what a filter is made for.
type Shape struct {
	Capacity  int64   // positive
	ErrorRate float64 // between 0 and 1
	Expansion int64   // 0 for a filter that never grows
}

// New makes an empty filter, in the zeros that allocate returns.
func New(s Shape, allocate func(size int) []byte) (Filter, error) {
	if s.Expansion > 0 {
		s.ErrorRate /= 2 // the layers' rates then add up to the one asked for
	}
	header, err := planLayer(uint64(s.Capacity), s.ErrorRate, headerSize)
	if err != nil {
		return nil, err
	}
	f := allocate(headerSize + layer(header[:]).size())
	le.PutUint32(f, uint32(s.Expansion))
	copy(f[headerSize:], header[:])
	return f, nil
}

// layer starts with one layer, and runs to the filter's end.
type layer []byte

func (l layer) capacity() uint64 { return le.Uint64(l) }
func (l layer) rate() float64    { return math.Float64frombits(le.Uint64(l[rateAt:])) }
func (l layer) items() uint64    { return le.Uint64(l[itemsAt:]) }
func (l layer) size() int        { return layerHeader + int(le.Uint32(l[lengthAt:])) }

// planLayer returns the header of an empty layer that would follow used bytes.
func planLayer(capacity uint64, rate float64, used int) (header [layerHeader]byte, err error) {
	// RedisBloom's roundings of ln 2 and its square, which decide borderline sizes.
	const ln2, ln2Squared = 0.693147180559945, 0.480453013918201
	if rate == 0 {
		return header, ErrTooDeep
	}
	bitsPerItem := -log(rate) / ln2Squared
	words := max(math.Ceil(math.Floor(float64(capacity)*bitsPerItem)/64), 1)
	if words*8 > float64(MaxSize-used-layerHeader) {
		return header, ErrTooLarge
	}
	le.PutUint64(header[:], capacity)
	le.PutUint64(header[rateAt:], math.Float64bits(rate))
	le.PutUint32(header[lengthAt:], uint32(words)*8)
	le.PutUint32(header[hashesAt:], uint32(math.Ceil(ln2*bitsPerItem)))
	return header, nil
}

// log is the natural logarithm. Unlike math.Log it rounds alike on all processors.
func log(x float64) float64 {
	mantissa, exponent := math.Frexp(x)
	if mantissa < math.Sqrt2/2 {
		mantissa, exponent = float64(mantissa*2), exponent-1
	}
	s, series := (mantissa-1)/(mantissa+1), 0.0
	for k := 25.0; k > 0; k -= 2 {
		series = float64(series*s*s) + 1/k
	}
	return float64(float64(exponent)*math.Ln2) + float64(2*s*series)
}

// Item is the hash of an item.
type Item struct{ a, b uint64 }

// Hash prepares an item for any filter.
func Hash(item []byte) Item {
	a := murmur.Sum64(item, hashSeed)
	return Item{a, murmur.Sum64(item, a)}
}

// probe reports whether all the item's bits are set, after setting them if asked.
func (l layer) probe(it Item, set bool) bool {
	bits := l[layerHeader:l.size()]
	for range le.Uint32(l[hashesAt:]) {
		at := it.a % (uint64(len(bits)) * 8)
		if set {
			bits[at/8] |= 1 << (at % 8)
		} else if bits[at/8]&(1<<(at%8)) == 0 {
			return false
		}
		it.a += it.b
	}
	return true
}

// Has reports whether the item may have been added.
func (f Filter) Has(it Item) bool {
	for l := layer(f[headerSize:]); len(l) > 0; l = l[l.size():] {
		if l.probe(it, false) {
			return true
		}
	}
	return false
}

func (f Filter) expansion() uint64 { return uint64(le.Uint32(f)) }

func (f Filter) lastLayer() layer {
	l := layer(f[headerSize:])
	for l.size() < len(l) {
		l = l[l.size():]
	}
	return l
}

// Add adds an item that f does not have. writable must return the filter's
// bytes, padded with zeros to size; f is not used after that call, and after an
// error nothing has changed.
func (f Filter) Add(it Item, writable func(size int) []byte) error {
	l, end := f.lastLayer(), len(f)
	switch {
	case l.items() < l.capacity():
		l = writable(end)[end-len(l):]
	case f.expansion() == 0:
		return ErrFull
	default:
		header, err := planLayer(l.capacity()*f.expansion(), l.rate()/2, end)
		if err != nil {
			return err
		}
		l = writable(end + layer(header[:]).size())[end:]
		copy(l, header[:])
	}
	l.probe(it, true)
	le.PutUint64(l[itemsAt:], l.items()+1)
	return nil
}

// Info describes a filter.
type Info struct {
	Capacity, Layers, Items, Expansion int64
	// Size is in bytes, with the overheads that RedisBloom counts.
	Size int64
}

// Info sums up the layers.
func (f Filter) Info() Info {
	const filterOverhead, layerOverhead = 32, 64
	info := Info{Expansion: int64(f.expansion()), Size: filterOverhead}
	for l := layer(f[headerSize:]); len(l) > 0; l = l[l.size():] {
		info.Layers++
		info.Capacity += int64(l.capacity())
		info.Items += int64(l.items())
		info.Size += int64(l.size() - layerHeader + layerOverhead)
	}
	return info
}

// Check reports whether untrusted bytes are a filter that this package could have made.
func (f Filter) Check() error {
	if len(f) < headerSize+layerHeader || f.expansion() > MaxExpansion {
		return ErrCorrupt
	}
	l := layer(f[headerSize:])
	capacity, rate := l.capacity(), l.rate()
	for len(l) > 0 {
		if capacity == 0 || !(rate > 0 && rate <= 0.5) {
			return ErrCorrupt
		}
		header, err := planLayer(capacity, rate, len(f)-len(l))
		if err != nil || len(l) < layer(header[:]).size() || string(l[:itemsAt]) != string(header[:itemsAt]) || l.items() > capacity {
			return ErrCorrupt
		}
		l, capacity, rate = l[l.size():], capacity*f.expansion(), rate/2
	}
	return nil
}
