// Package collection holds lists, sets and hashes.
//
// A small collection is bytes inside the keyspace's pages: a listpack, or for a
// set of integers an intset. Past its [Limits] it becomes a keyspace.Object.
// [List], [Set] and [Hash] each stand for either form, and convert as they
// grow. Their methods copy what they keep, and what they return is valid until
// the next change.
package collection

// Limits say how large a collection may be while it is packed. They are
// Redis's settings of the same names.
type Limits struct {
	HashEntries, HashValue int // hash-max-listpack-*
	SetEntries, SetValue   int // set-max-listpack-*
	IntsetEntries          int // set-max-intset-entries
	ZSetEntries, ZSetValue int // zset-max-listpack-*
	// ListSize is list-max-listpack-size: the elements in one listpack, or from
	// -1 to -5 its size, 4 to 64 KiB.
	ListSize int
	// StreamNodeEntries and StreamNodeBytes are stream-node-max-*.
	StreamNodeEntries, StreamNodeBytes int
	// SparseBytes is hll-sparse-max-bytes.
	SparseBytes int
}

// MaxPacked bounds the bytes of a packed collection, whatever the Limits.
const MaxPacked = 1 << 20

// DefaultLimits returns Redis's defaults.
func DefaultLimits() Limits {
	return Limits{
		HashEntries: 512, HashValue: 64,
		SetEntries: 128, SetValue: 64, IntsetEntries: 512,
		ZSetEntries: 128, ZSetValue: 64,
		ListSize:          -2,
		StreamNodeEntries: 100, StreamNodeBytes: 4096,
		SparseBytes: 3000,
	}
}
