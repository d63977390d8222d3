package zset

import (
	"bytes"
	"slices"

	"github.com/picket-ha/picket/server/collection"
	"github.com/picket-ha/picket/server/dict"
	"github.com/picket-ha/picket/server/listpack"
)

// Builder gathers members in any order, and sorts them once. The zero value is empty.
type Builder struct {
	table          dict.Dict
	longest, bytes int
}

// Len returns the number of members.
func (b *Builder) Len() int { return b.table.Len() }

// Add reports whether member is new. If it is not, combine is given the score
// that it has and this one, and returns the one to keep; a nil combine keeps the first.
func (b *Builder) Add(member []byte, score float64, combine func(old, score float64) float64) bool {
	var room scoreBytes
	id, added := b.table.Add(member, room.encode(score))
	if added {
		b.longest, b.bytes = max(b.longest, len(member)), b.bytes+len(member)+len(room)
	} else if combine != nil {
		value := b.table.Value(id)
		(*scoreBytes)(value).encode(combine(decodeScore(value), score))
	}
	return added
}

// Set returns the members as a Set, packed if the limits allow. b must not be used again.
func (b *Builder) Set(limits *collection.Limits) Set {
	type entry struct {
		score float64
		id    int
	}
	order := make([]entry, b.Len())
	for id := range order {
		order[id] = entry{decodeScore(b.table.Value(id)), id}
	}
	slices.SortFunc(order, func(x, y entry) int {
		switch {
		case x.score < y.score:
			return -1
		case x.score > y.score:
			return 1
		}
		return bytes.Compare(b.table.Key(x.id), b.table.Key(y.id))
	})
	if fitsPacked(len(order), b.longest, b.bytes, limits) {
		var p listpack.Pack
		var room scoreBytes
		for _, e := range order {
			p = p.Append(listpack.Parse(b.table.Key(e.id)), room.entry(e.score))
		}
		return Set{packed: p}
	}
	l := newLarge()
	l.table = b.table
	for _, e := range order {
		l.link(&key{score: e.score, id: uint32(e.id)}, atEnd)
	}
	return Set{large: l}
}
