package collection

import (
	"hash/maphash"
	"math/bits"

	"github.com/picket-ha/picket/server/listpack"
)

// A listpack from outside can be kept as it is only if it is just what adding
// its elements would have made. Otherwise they are added one at a time.

func canonical(e listpack.Entry) listpack.Entry {
	if e.IsInt() {
		return e
	}
	return listpack.Parse(e.Text)
}

// isCanonical reports whether every entry has its shortest form, and no more
// than longest bytes of text.
func isCanonical(p listpack.Pack, longest int) bool {
	for pos := listpack.First; pos < p.End(); {
		e, next := p.Read(pos)
		if len(e.Text) > longest || canonical(e).IsInt() != e.IsInt() || e.Size() != next-pos {
			return false
		}
		pos = next
	}
	return true
}

var seed = maphash.MakeSeed()

// surelyDistinct reports whether every stride-th entry has a hash of its own.
func surelyDistinct(p listpack.Pack, stride int) bool {
	var room [64]uint64
	seen := room[:]
	if n := p.Len() / stride; 2*n > len(seen) {
		seen = make([]uint64, 2<<bits.Len(uint(n)))
	}
	var digits listpack.Digits
	for pos := listpack.First; pos < p.End(); pos = p.Skip(pos, stride) {
		hash, mask := maphash.Bytes(seed, p.At(pos).Bytes(&digits))|1<<63, uint64(len(seen)-1)
		i := hash & mask
		for ; seen[i] != 0; i = (i + 1) & mask {
			if seen[i] == hash {
				return false
			}
		}
		seen[i] = hash
	}
	return true
}

func keepable(p listpack.Pack, stride, entries, longest int) bool {
	return p.Len() > 0 && p.Len()/stride <= entries && len(p) <= MaxPacked && isCanonical(p, longest) && surelyDistinct(p, stride)
}

// SetFromPack returns the set that a sound listpack holds, unless a member is
// repeated. It may keep the bytes.
func SetFromPack(p listpack.Pack, limits *Limits) (s Set, ok bool) {
	if keepable(p, 1, limits.SetEntries, limits.SetValue) {
		return Set{packed: p}, true
	}
	var room listpack.Digits
	for e := range p.All {
		if !s.Add(e.Bytes(&room), limits) {
			return Set{}, false
		}
	}
	return s, true
}

// HashFromPack returns the hash that a sound listpack holds, unless a field is
// repeated or has no value. It may keep the bytes.
func HashFromPack(p listpack.Pack, limits *Limits) (h Hash, ok bool) {
	if p.Len()%2 != 0 {
		return h, false
	}
	if keepable(p, 2, limits.HashEntries, limits.HashValue) {
		return Hash{packed: p}, true
	}
	var rooms [2]listpack.Digits
	for field, value := range (&Hash{packed: p}).All {
		if !h.Set(field.Bytes(&rooms[0]), value.Bytes(&rooms[1]), 0, limits) {
			return Hash{}, false
		}
	}
	return h, true
}
