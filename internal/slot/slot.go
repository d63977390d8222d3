// Package slot is Redis Cluster's division of keys into hash slots.
package slot

import "bytes"

// Count is the number of slots.
const Count = 1 << 14

// Slot is a number below [Count].
type Slot uint16

// Of returns the slot of a key or a shard channel: the CRC-16/XMODEM of its hash
// tag, or of all of it if it has none.
func Of(key []byte) Slot {
	if tag, ok := Tag(key); ok {
		key = tag
	}
	var crc uint16
	for ; len(key) >= 4; key = key[4:] {
		crc = shifted[3][byte(crc>>8)^key[0]] ^ shifted[2][byte(crc)^key[1]] ^ shifted[1][key[2]] ^ shifted[0][key[3]]
	}
	for _, b := range key {
		crc = crc<<8 ^ shifted[0][byte(crc>>8)^b]
	}
	return Slot(crc % Count)
}

// Tag returns what stands between the first "{" of key and the next "}", unless
// that is nothing.
func Tag(key []byte) (tag []byte, ok bool) {
	open := bytes.IndexByte(key, '{')
	if open < 0 {
		return nil, false
	}
	tag, _, ok = bytes.Cut(key[open+1:], []byte("}"))
	return tag, ok && len(tag) > 0
}

// shifted[n][b] is the checksum of the byte b followed by n zero bytes.
var shifted = func() (t [4][256]uint16) {
	const polynomial = 0x1021
	for b := range 256 {
		crc := uint16(b) << 8
		for n := range t {
			for range 8 {
				crc = crc<<1 ^ (crc>>15)*polynomial
			}
			t[n][b] = crc
		}
	}
	return t
}()
