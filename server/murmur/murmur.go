// Package murmur computes Austin Appleby's MurmurHash64A. Stored HyperLogLogs
// and Bloom filters are defined by it, so its results must never change.
package murmur

import "encoding/binary"

const (
	multiplier = 0xc6a4a7935bd1e995
	shift      = 47
)

// Sum64 returns the hash of data, which is the same on every platform.
func Sum64(data []byte, seed uint64) uint64 {
	h := seed ^ uint64(len(data))*multiplier
	for ; len(data) >= 8; data = data[8:] {
		word := binary.LittleEndian.Uint64(data) * multiplier
		h = (h ^ (word^word>>shift)*multiplier) * multiplier
	}
	if len(data) > 0 {
		for i, b := range data {
			h ^= uint64(b) << (8 * i)
		}
		h *= multiplier
	}
	h = (h ^ h>>shift) * multiplier
	return h ^ h>>shift
}
