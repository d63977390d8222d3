package commands

import (
	"cmp"
	"math"
	"slices"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/server/collection"
	"github.com/picket-ha/picket/server/keyspace"
	"github.com/picket-ha/picket/server/listpack"
)

func setAlgebraSpecs() []Spec {
	stored := allKeys.With(command.Overwrites, command.Reads)
	return []Spec{
		{Name: "sinter", Arity: -2, Flags: read, Keys: allKeys, Handler: replyCombined(intersectSets), Summary: "Return the members that all sets have."},
		{Name: "sunion", Arity: -2, Flags: read, Keys: allKeys, Handler: replyCombined(uniteSets), Summary: "Return the members that any set has."},
		{Name: "sdiff", Arity: -2, Flags: read, Keys: allKeys, Handler: replyCombined(subtractSets), Summary: "Return the members that only the first set has."},
		{Name: "sinterstore", Arity: -3, Flags: grow, Keys: stored, Handler: storeCombined(intersectSets, "sinterstore"), Summary: "Store the members that all sets have."},
		{Name: "sunionstore", Arity: -3, Flags: grow, Keys: stored, Handler: storeCombined(uniteSets, "sunionstore"), Summary: "Store the members that any set has."},
		{Name: "sdiffstore", Arity: -3, Flags: grow, Keys: stored, Handler: storeCombined(subtractSets, "sdiffstore"), Summary: "Store the members that only the first set has."},
		{Name: "sintercard", Arity: -3, Flags: read, Keys: keysCountedAt(1, command.Reads), Handler: sintercard, Summary: "Count the members that all sets have."},
	}
}

// subset is the result of combining sets: some places of one set. That spares
// an intersection or a difference from building another.
type subset struct {
	of     collection.Set
	places []int
	whole  bool // it is all of a set that is nobody else's, and places is unused
}

type setOperation func(c *Context, sets []collection.Set, limit int) subset

// combineSets applies op to the sets that names hold, unless one has the wrong type.
func (c *Context) combineSets(op setOperation, names [][]byte, limit int) (subset, bool) {
	sets := make([]collection.Set, len(names))
	for i, name := range names {
		var ok bool
		if sets[i], ok = c.readSet(keyspace.NewKey(name)); !ok {
			return subset{}, false
		}
	}
	return op(c, sets, limit), true
}

// filterSet returns up to limit members of s: those that all of others have,
// or without inAll, that none of them has.
func (c *Context) filterSet(s collection.Set, others []collection.Set, inAll bool, limit int) subset {
	places := c.places[:0]
	for place := range s.Places {
		member := s.At(place).Bytes((*listpack.Digits)(&c.digits))
		if slices.ContainsFunc(others, func(other collection.Set) bool { return other.Has(member) != inAll }) {
			continue
		}
		if places = append(places, place); len(places) == limit {
			break
		}
	}
	c.keepPlaces(places)
	return subset{of: s, places: places}
}

func intersectSets(c *Context, sets []collection.Set, limit int) subset {
	slices.SortStableFunc(sets, func(a, b collection.Set) int { return cmp.Compare(a.Len(), b.Len()) })
	return c.filterSet(sets[0], sets[1:], true, limit)
}

func uniteSets(c *Context, sets []collection.Set, _ int) subset {
	all := subset{whole: true}
	for i := range sets {
		for e := range sets[i].All {
			all.of.Add(e.Bytes((*listpack.Digits)(&c.digits)), c.Limits)
		}
	}
	return all
}

// subtractSets first unites the other sets if that is cheaper than to ask each of
// them about each member.
func subtractSets(c *Context, sets []collection.Set, limit int) subset {
	first, others, total := sets[0], sets[1:], 0
	for i := range others {
		total += others[i].Len()
	}
	if first.Len()*(len(others)-1) > 2*total {
		others = []collection.Set{uniteSets(c, others, limit).of}
	}
	return c.filterSet(first, others, false, limit)
}

func replyCombined(op setOperation) func(*Context) {
	return func(c *Context) {
		switch result, ok := c.combineSets(op, c.Args[1:], math.MaxInt); {
		case !ok:
		case result.whole:
			c.replySet(&result.of)
		default:
			c.Out.Set(len(result.places))
			for _, place := range result.places {
				c.element(result.of.At(place))
			}
		}
	}
}

func storeCombined(op setOperation, event string) func(*Context) {
	return func(c *Context) {
		result, ok := c.combineSets(op, c.Args[2:], math.MaxInt)
		if !ok {
			return
		}
		var s collection.Set
		if result.whole {
			s = result.of
		}
		for _, place := range result.places {
			s.Add(result.of.At(place).Bytes((*listpack.Digits)(&c.digits)), c.Limits)
		}
		var it keyspace.Item
		s.Store(&it)
		c.storeResult(c.Key, &it, s.Len(), SetEvent, event)
	}
}

func sintercard(c *Context) {
	n, ok := c.atLeast(c.Args[1], 1, errNumKeys)
	if !ok {
		return
	}
	if n > int64(len(c.Args)-2) {
		c.Out.Error("ERR Number of keys can't be greater than number of args")
		return
	}
	var limit int64
	for args := c.Args[2+n:]; len(args) > 0; args = args[2:] {
		if len(args) < 2 || !command.Is(args[0], "limit") {
			c.Out.Error(errSyntax)
			return
		}
		if limit, ok = c.atLeast(args[1], 0, "ERR LIMIT can't be negative"); !ok {
			return
		}
	}
	if result, ok := c.combineSets(intersectSets, c.Args[2:2+n], int(limit)); ok {
		c.Out.Int(int64(len(result.places)))
	}
}
