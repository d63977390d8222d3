package command

import (
	"iter"
	"slices"
	"strings"

	"github.com/picket-ha/picket/internal/resp"
)

// Access is what a command does with a key, and so what an ACL user needs.
type Access uint8

// The kinds of access. Zero stands for the safe guess: Reads for a [ReadOnly]
// command, and ReadsWrites for any other.
const (
	// Reads returns or copies the value, as GET does.
	Reads Access = 1 << iota
	// Writes changes the value without revealing it, as HSET and EXPIRE do.
	Writes
	// Inspects reveals only existence, type, size or membership, as EXISTS and
	// LLEN do. Either permission will do.
	Inspects
	// Inserts is a write that only adds, as LPUSH does.
	Inserts
	// Deletes is a write that only takes away, as SREM does.
	Deletes
	// whole marks a write that makes no use of the old value.
	whole

	// ReadsWrites does both, as INCR does.
	ReadsWrites = Reads | Writes
	// Pops returns what it takes away, as LPOP does.
	Pops = Reads | Deletes
	// Overwrites replaces the value, as SET does.
	Overwrites = Writes | whole
	// Creates writes only a key that is missing, as SETNX does.
	Creates = Inserts | whole
	// Removes deletes the key, as DEL does.
	Removes = Deletes | whole
)

// Permission returns what an ACL user needs: Reads, Writes, both, or zero for either.
func (a Access) Permission() Access {
	if a&(Inserts|Deletes) != 0 {
		a |= Writes
	}
	return a & ReadsWrites
}

// Keys says which arguments are keys. The zero value means none.
type Keys struct {
	First int
	Last  int // negative counts from the end: -1 is the last argument
	Step  int
	// Access applies to the first key, and to the others unless Rest is set.
	Access, Rest Access
	// Find is for a command whose keys, or their access, depend on its other
	// arguments. It returns all the keys, and First, Last and Step then only
	// describe those that never move. It gets arguments of the right arity, but
	// otherwise unchecked; an Index past their end is ignored.
	Find func(args [][]byte) []Key
	// Moving is the access that COMMAND INFO gives for the keys that move.
	Moving Access
	// Steady says that Find varies only the access, and no key moves.
	Steady bool
	// Member is the argument that is likely to name a member or field of the first
	// key, or 0 for none; -1 is the last. It only guides prefetching.
	Member int
}

// Key is one key among a command's arguments.
type Key struct {
	Index  int
	Access Access
}

// With returns k for a command that has this access to its keys, or to the
// first one if rest is given.
func (k Keys) With(access Access, rest ...Access) Keys {
	if k.Access, k.Rest = access, 0; len(rest) > 0 {
		k.Rest = rest[0]
	}
	return k
}

// Naming returns k with its Member set.
func (k Keys) Naming(member int) Keys {
	k.Member = member
	return k
}

// Counted returns the keys that follow their number at args[at], for a
// [Keys.Find]. A number that is not valid gives none: the command refuses it.
func Counted(args [][]byte, at int, access Access) []Key {
	if at >= len(args) {
		return nil
	}
	n, ok := resp.ParseInt(args[at])
	if !ok || n < 0 || n >= int64(len(args)-at) {
		return nil
	}
	keys := make([]Key, n)
	for i := range keys {
		keys[i] = Key{at + 1 + i, access}
	}
	return keys
}

// In yields the keys among args. An access may be zero.
func (k *Keys) In(args [][]byte) iter.Seq[Key] {
	return func(yield func(Key) bool) {
		if k.Find != nil {
			for _, key := range k.Find(args) {
				if key.Index < len(args) && !yield(key) {
					return
				}
			}
			return
		}
		last, access := k.Last, k.Access
		if last < 0 {
			last += len(args)
		}
		for i := k.First; i > 0 && i <= last && i < len(args) && yield(Key{i, access}); i += max(k.Step, 1) {
			if k.Rest != 0 {
				access = k.Rest
			}
		}
	}
}

// Of returns the keys among args.
func (k Keys) Of(args [][]byte) [][]byte {
	var keys [][]byte
	for key := range k.In(args) {
		keys = append(keys, args[key.Index])
	}
	return keys
}

// CategoryNames returns the categories' names, without "@", in Redis's order.
func CategoryNames() []string {
	names := make([]string, len(categoryNames))
	for i, name := range categoryNames {
		names[i] = name[1:]
	}
	return names
}

// ParseCategory returns the category of a name without "@", in any letter case.
func ParseCategory(name string) (Category, bool) {
	i := slices.Index(categoryNames, "@"+strings.ToLower(name))
	return 1 << uint(max(i, 0)), i >= 0
}
