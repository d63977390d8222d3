package commands

import (
	"cmp"
	"math"
	"slices"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/server/collection"
	"github.com/picket-ha/picket/server/dict"
	"github.com/picket-ha/picket/server/keyspace"
	"github.com/picket-ha/picket/server/listpack"
	"github.com/picket-ha/picket/server/zset"
)

func sortedAlgebraSpecs() []Spec {
	sources := keysCountedAt(1, command.Reads)
	stored := oneKey.With(command.Overwrites)
	stored.Moving = command.Reads
	stored.Find = func(args [][]byte) []command.Key {
		return append([]command.Key{{Index: 1, Access: command.Overwrites}}, command.Counted(args, 2, command.Reads)...)
	}
	return []Spec{
		{Name: "zunion", Arity: -3, Flags: read, Keys: sources, Handler: zCombine(zUnion), Summary: "Return the union of sorted sets."},
		{Name: "zinter", Arity: -3, Flags: read, Keys: sources, Handler: zCombine(zInter), Summary: "Return the intersection of sorted sets."},
		{Name: "zdiff", Arity: -3, Flags: read, Keys: sources, Handler: zCombine(zDiff), Summary: "Return the members of a sorted set that others lack."},
		{Name: "zunionstore", Arity: -4, Flags: grow, Keys: stored, Handler: zStore(zUnion, "zunionstore"), Summary: "Store the union of sorted sets."},
		{Name: "zinterstore", Arity: -4, Flags: grow, Keys: stored, Handler: zStore(zInter, "zinterstore"), Summary: "Store the intersection of sorted sets."},
		{Name: "zdiffstore", Arity: -4, Flags: grow, Keys: stored, Handler: zStore(zDiff, "zdiffstore"), Summary: "Store the members of a sorted set that others lack."},
		{Name: "zintercard", Arity: -3, Flags: read, Keys: sources, Handler: zInterCard, Summary: "Return the size of the intersection of sorted sets."},
	}
}

// operand is a sorted set, or a plain one whose members all score 1.
type operand struct {
	sorted  zset.Set
	plain   collection.Set
	isPlain bool
	// counts says that its scores are all taken for 1 as well.
	counts bool
	size   int
	weight float64
}

func (o *operand) score(member []byte) (float64, bool) {
	if o.isPlain {
		return 1, o.plain.Has(member)
	}
	return o.sorted.Score(member)
}

func (o *operand) all(yield func(member []byte, score float64) bool) {
	var digits listpack.Digits
	if o.isPlain {
		o.plain.All(func(member listpack.Entry) bool { return yield(member.Bytes(&digits), 1) })
	} else {
		o.sorted.All(func(member listpack.Entry, score float64) bool { return yield(member.Bytes(&digits), score) })
	}
}

// weigh converts the product, so that no processor fuses it with a later sum.
func (o *operand) weigh(score float64) float64 {
	if o.counts {
		return o.weight
	}
	return float64(o.weight * score)
}

// orZero settles infinity times zero, and infinity less itself, as Redis does.
func orZero(score float64) float64 {
	if math.IsNaN(score) {
		return 0
	}
	return score
}

func sumScores(a, b float64) float64 { return orZero(a + b) }

// lowerScore and higherScore keep a if b is NaN or the other zero, unlike min and max.
func lowerScore(a, b float64) float64 {
	if b < a {
		return b
	}
	return a
}

func higherScore(a, b float64) float64 { return -lowerScore(-a, -b) }

// sortedOp is an operation on sorted sets.
type sortedOp uint8

const (
	zUnion sortedOp = iota
	zInter
	zDiff
)

// algebra is a request for one.
type algebra struct {
	op        sortedOp
	operands  []operand
	aggregate func(a, b float64) float64
	// listed and counted say that the result goes to the client, or only its size.
	listed, counted bool
	withScores      bool
	limit           int64
}

// parse reads the number of keys at c.Args[at] and all that follows, or else
// replies with the error.
func (a *algebra) parse(c *Context, at int) bool {
	n, ok := c.integer(c.Args[at])
	switch {
	case !ok:
		return false
	case n < 1:
		return c.refuse("ERR at least 1 input key is needed for '" + c.name() + "' command")
	case n >= int64(len(c.Args)-at):
		return c.refuse(errSyntax)
	}
	a.operands, a.aggregate = make([]operand, n), sumScores
	for i := range a.operands {
		o := &a.operands[i]
		it, found := c.db().Get(c.key(at + 1 + i))
		switch c.counted(found); {
		case it.Type == keyspace.Set:
			o.plain, o.isPlain = collection.SetOf(&it), true
		case c.holds(&it, keyspace.SortedSet):
			o.sorted = zset.Of(&it)
		default:
			return false
		}
		o.size, o.weight = o.plain.Len()+o.sorted.Len(), 1
	}
	for args := c.Args[at+1+int(n):]; len(args) > 0; {
		if args, ok = a.parseOption(c, args[0], args[1:]); !ok {
			return false
		}
	}
	if a.op != zDiff {
		// Rounding depends on the order of a sum, and this is Redis's.
		slices.SortStableFunc(a.operands, func(x, y operand) int { return cmp.Compare(x.size, y.size) })
	}
	return true
}

// parseOption reads a word and its values, and returns the arguments after them.
func (a *algebra) parseOption(c *Context, word []byte, args [][]byte) (rest [][]byte, ok bool) {
	weighted := a.op != zDiff && !a.counted
	switch {
	case weighted && len(args) >= len(a.operands) && command.Is(word, "weights"):
		for i := range a.operands {
			if a.operands[i].weight, ok = c.double(args[i], "ERR weight value is not a float"); !ok {
				return nil, false
			}
		}
		return args[len(a.operands):], true
	case weighted && len(args) > 0 && command.Is(word, "aggregate"):
		counts := command.Is(args[0], "count")
		for i := range a.operands {
			a.operands[i].counts = counts
		}
		switch {
		case counts:
			c.dialect()
			fallthrough
		case command.Is(args[0], "sum"):
			a.aggregate = sumScores
		case command.Is(args[0], "min"):
			a.aggregate = lowerScore
		case command.Is(args[0], "max"):
			a.aggregate = higherScore
		default:
			return nil, c.refuse(errSyntax)
		}
		return args[1:], true
	case a.counted && len(args) > 0 && command.Is(word, "limit"):
		a.limit, ok = c.atLeast(args[0], 0, "ERR LIMIT can't be negative")
		return args[1:], ok
	}
	return args, a.listed && takeWord(word, "withscores", &a.withScores) || c.refuse(errSyntax)
}

func (a *algebra) result() *zset.Builder {
	b := &zset.Builder{}
	add := func(member []byte, score float64) bool {
		b.Add(member, score, a.aggregate)
		return true
	}
	switch a.op {
	case zUnion:
		a.union(add)
	case zInter:
		a.intersection(add)
	case zDiff:
		a.difference(add)
	}
	return b
}

// union yields a member once for each operand that has it.
func (a *algebra) union(add func([]byte, float64) bool) {
	for i := range a.operands {
		o := &a.operands[i]
		o.all(func(member []byte, score float64) bool { return add(member, orZero(o.weigh(score))) })
	}
}

func (a *algebra) intersection(yield func([]byte, float64) bool) {
	smallest, others := &a.operands[0], a.operands[1:]
	smallest.all(func(member []byte, score float64) bool {
		score = orZero(smallest.weigh(score))
		for i := range others {
			other, found := others[i].score(member)
			if !found {
				return true
			}
			score = a.aggregate(score, others[i].weigh(other))
		}
		return yield(member, score)
	})
}

func (a *algebra) difference(yield func([]byte, float64) bool) {
	first := &a.operands[0]
	// Operands with fewer members than the first are cheaper to pool than to ask each time.
	var pooled dict.Dict
	var asked []*operand
	for i := 1; i < len(a.operands); i++ {
		if o := &a.operands[i]; o.size >= first.size/2 {
			asked = append(asked, o)
		} else {
			for member := range o.all {
				pooled.Add(member, nil)
			}
		}
	}
	first.all(func(member []byte, score float64) bool {
		_, found := pooled.Find(member)
		for i := 0; i < len(asked) && !found; i++ {
			_, found = asked[i].score(member)
		}
		return found || yield(member, score)
	})
}

func zCombine(op sortedOp) func(*Context) {
	return func(c *Context) {
		if a := (algebra{op: op, listed: true}); a.parse(c, 1) {
			s := a.result().Set(&collection.Limits{}) // packing would lose the sign of -0
			c.replySorted(&s, 0, s.Len(), ascending, c.layoutFor(a.withScores))
		}
	}
}

func zStore(op sortedOp, event string) func(*Context) {
	return func(c *Context) {
		switch a := (algebra{op: op}); {
		case !a.parse(c, 2):
		case a.operands[0].counts: // which only Redis 8.8 knows
			c.storeAsResult(c.Key, a.result(), event)
		default:
			c.storeSorted(a.result(), event)
		}
	}
}

func zInterCard(c *Context) {
	if a := (algebra{op: zInter, counted: true}); a.parse(c, 1) {
		var n int64
		a.intersection(func([]byte, float64) bool {
			n++
			return n != a.limit
		})
		c.Out.Int(n)
	}
}
