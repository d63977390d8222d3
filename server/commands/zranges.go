package commands

import (
	"bytes"
	"strconv"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/server/keyspace"
	"github.com/picket-ha/picket/server/listpack"
	"github.com/picket-ha/picket/server/zset"
)

func sortedRangeSpecs() []Spec {
	written := oneKey.With(command.Deletes)
	return []Spec{
		{Name: "zrange", Arity: -4, Flags: read, Keys: oneKey, Handler: zRange(rangeQuery{open: true}), Summary: "Return a range of a sorted set."},
		{Name: "zrevrange", Arity: -4, Flags: read, Keys: oneKey, Handler: zRange(rangeQuery{order: descending}), Summary: "Return members by rank, highest first."},
		{Name: "zrangebyscore", Arity: -4, Flags: read, Keys: oneKey, Handler: zRange(rangeQuery{by: byScore}), Summary: "Return members by score."},
		{Name: "zrevrangebyscore", Arity: -4, Flags: read, Keys: oneKey, Handler: zRange(rangeQuery{by: byScore, order: descending}), Summary: "Return members by score, highest first."},
		{Name: "zrangebylex", Arity: -4, Flags: read, Keys: oneKey, Handler: zRange(rangeQuery{by: byLex}), Summary: "Return members of equal score by their bytes."},
		{Name: "zrevrangebylex", Arity: -4, Flags: read, Keys: oneKey, Handler: zRange(rangeQuery{by: byLex, order: descending}), Summary: "Return members of equal score by their bytes, highest first."},
		{Name: "zrangestore", Arity: -5, Flags: grow, Keys: twoKeys.With(command.Overwrites, command.Reads), Handler: zRangeStore, Summary: "Store a range of a sorted set."},
		{Name: "zcount", Arity: 4, Flags: readFast, Keys: oneKey, Handler: zCount(byScore), Summary: "Count the members in a range of scores."},
		{Name: "zlexcount", Arity: 4, Flags: readFast, Keys: oneKey, Handler: zCount(byLex), Summary: "Count the members in a range of bytes."},
		{Name: "zremrangebyrank", Arity: 4, Flags: write, Keys: written, Handler: zRemRange(byRank, "zremrangebyrank"), Summary: "Remove members by rank."},
		{Name: "zremrangebyscore", Arity: 4, Flags: write, Keys: written, Handler: zRemRange(byScore, "zremrangebyscore"), Summary: "Remove members by score."},
		{Name: "zremrangebylex", Arity: 4, Flags: write, Keys: written, Handler: zRemRange(byLex, "zremrangebylex"), Summary: "Remove members of equal score by their bytes."},
	}
}

// measure is what the bounds of a range are.
type measure uint8

const (
	byRank measure = iota
	byScore
	byLex
)

// bound is one end of a range.
type bound struct {
	rank      int64
	score     float64
	lex       []byte // as it was given
	exclusive bool
}

func (b *bound) parse(by measure, arg []byte) (ok bool) {
	switch by {
	case byRank:
		b.rank, ok = resp.ParseInt(arg)
	case byScore:
		arg, b.exclusive = bytes.CutPrefix(arg, []byte("("))
		b.score, ok = resp.ParseLooseDouble(arg)
	case byLex:
		b.lex, b.exclusive = arg, bytes.HasPrefix(arg, []byte("("))
		ok = b.exclusive || bytes.HasPrefix(arg, []byte("[")) || string(arg) == "-" || string(arg) == "+"
	}
	return ok
}

// cut returns how many members come before a bound of score or bytes.
func (b *bound) cut(s *zset.Set, by measure, upper bool) int {
	switch {
	case by == byScore:
		return s.CountScores(b.score, upper != b.exclusive)
	case b.lex[0] == '-':
		return 0
	case b.lex[0] == '+':
		return s.Len()
	}
	return s.CountMembers(b.lex[1:], upper != b.exclusive)
}

// rangeQuery selects consecutive members of a sorted set.
type rangeQuery struct {
	by    measure
	order direction
	// open lets the arguments choose by and order.
	open       bool
	withScores bool
	low, high  bound
	// limited says that offset and count apply. A negative count is no limit.
	limited       bool
	offset, count int64
}

var boundErrors = [...]string{byRank: errNotInt, byScore: "ERR min or max is not a float", byLex: "ERR min or max not valid string range item"}

// parse reads two bounds and the options after them, or else replies with the error.
func (q *rangeQuery) parse(c *Context, args [][]byte, mayShowScores bool) bool {
	if !q.parseOptions(c, args[2:], mayShowScores) {
		return false
	}
	low, high := args[0], args[1]
	switch {
	case q.by == byRank && q.limited && q.count != -1:
		return c.refuse("ERR syntax error, LIMIT is only supported in combination with either BYSCORE or BYLEX")
	case q.by == byLex && q.withScores:
		return c.refuse("ERR syntax error, WITHSCORES not supported in combination with BYLEX")
	case q.by != byRank && q.order == descending:
		low, high = high, low
	}
	return q.low.parse(q.by, low) && q.high.parse(q.by, high) || c.refuse(boundErrors[q.by])
}

func (q *rangeQuery) parseOptions(c *Context, args [][]byte, mayShowScores bool) (ok bool) {
	for ; len(args) > 0; args = args[1:] {
		switch word := args[0]; {
		case mayShowScores && command.Is(word, "withscores"):
			q.withScores = true
		case len(args) > 2 && command.Is(word, "limit"):
			if q.offset, ok = c.integer(args[1]); !ok {
				return false
			}
			if q.count, ok = c.integer(args[2]); !ok {
				return false
			}
			q.limited, args = true, args[2:]
		case q.open && q.order == ascending && command.Is(word, "rev"):
			q.order = descending
		case q.open && q.by == byRank && command.Is(word, "byscore"):
			q.by = byScore
		case q.open && q.by == byRank && command.Is(word, "bylex"):
			q.by = byLex
		default:
			return c.refuse(errSyntax)
		}
	}
	return true
}

// ranks returns the ranks that q selects: from from up to, but without, to.
func (q *rangeQuery) ranks(s *zset.Set) (from, to int) {
	// skip and end count from the side that q starts at.
	var skip, end int64
	if q.by == byRank {
		start, n := indexRange{q.low.rank, q.high.rank}.within(s.Len())
		to, skip, end = s.Len(), int64(start), int64(start+n)
	} else {
		from, to = q.low.cut(s, q.by, false), q.high.cut(s, q.by, true)
		if skip, end = q.offset, int64(to-from); q.limited && q.count >= 0 && q.count < end-skip {
			end = skip + q.count
		}
	}
	switch {
	case skip < 0 || skip >= end:
		return 0, 0
	case q.order == descending:
		return to - int(end), to - int(skip)
	}
	return from + int(skip), from + int(end)
}

// portable reports whether q selects the same members from any copy of s. By
// bytes among unequal scores it does not, so a replica must be given the ranks.
func (q *rangeQuery) portable(s *zset.Set) bool { return q.by != byLex || s.Level() }

func rankText(rank int) []byte { return strconv.AppendInt(nil, int64(rank), 10) }

// layout is how a reply lists the members of a sorted set.
type layout uint8

const (
	membersOnly layout = iota
	flatPairs
	nestedPairs
)

// elements returns the length of the array for n members.
func (l layout) elements(n int) int {
	if l == flatPairs {
		return 2 * n
	}
	return n
}

func (c *Context) layoutFor(withScores bool) layout {
	switch {
	case !withScores:
		return membersOnly
	case c.Out.RESP3:
		return nestedPairs
	}
	return flatPairs
}

// replySorted replies with an array of the ranks from from up to to.
func (c *Context) replySorted(s *zset.Set, from, to int, order direction, as layout) {
	c.Out.Array(as.elements(to - from))
	c.listSorted(s, from, to, order, as)
}

func (c *Context) listSorted(s *zset.Set, from, to int, order direction, as layout) {
	for member, score := range s.Range(from, to, order == descending) {
		if as == nestedPairs {
			c.Out.Array(2)
		}
		if c.element(member); as != membersOnly {
			c.Out.Double(score)
		}
	}
}

func zRange(kind rangeQuery) func(*Context) {
	return func(c *Context) {
		q := kind
		if !q.parse(c, c.Args[2:], true) {
			return
		}
		if s, ok := c.readSorted(c.Key); ok {
			from, to := q.ranks(&s)
			c.replySorted(&s, from, to, q.order, c.layoutFor(q.withScores))
		}
	}
}

func zRangeStore(c *Context) {
	q := rangeQuery{open: true}
	if !q.parse(c, c.Args[3:], false) {
		return
	}
	s, ok := c.readSorted(c.key(2))
	if !ok {
		return
	}
	from, to := q.ranks(&s)
	var b zset.Builder
	var digits listpack.Digits
	for member, score := range s.Range(from, to, false) {
		b.Add(member.Bytes(&digits), score, nil)
	}
	request := c.Args
	if !q.portable(&s) {
		if from == to {
			from, to = 1, 1 // "0 -1" would be everything
		}
		c.Args = [][]byte{request[0], request[1], request[2], rankText(from), rankText(to - 1)}
	}
	c.storeSorted(&b, "zrangestore")
	c.Args = request
}

// storeSorted is storeResult for the command's key and a new sorted set.
func (c *Context) storeSorted(b *zset.Builder, event string) {
	var it keyspace.Item
	s := b.Set(c.Limits)
	s.Store(&it)
	c.storeResult(c.Key, &it, s.Len(), SortedSetEvent, event)
}

func zCount(by measure) func(*Context) {
	return func(c *Context) {
		q := rangeQuery{by: by}
		if !q.parse(c, c.Args[2:], false) {
			return
		}
		if s, ok := c.readSorted(c.Key); ok {
			from, to := q.ranks(&s)
			c.Out.Int(int64(to - from))
		}
	}
}

func zRemRange(by measure, event string) func(*Context) {
	return func(c *Context) {
		q := rangeQuery{by: by}
		if !q.parse(c, c.Args[2:], false) {
			return
		}
		var it keyspace.Item
		ok := c.openAs(&it, c.Key, keyspace.SortedSet)
		if !ok {
			return
		}
		s := zset.Of(&it)
		from, to := q.ranks(&s)
		if c.Out.Int(int64(to - from)); from == to {
			return
		}
		if q.portable(&s) {
			c.propagate()
		} else {
			c.propagateAs([]byte("ZREMRANGEBYRANK"), c.Key.Name, rankText(from), rankText(to-1))
		}
		s.RemoveRange(from, to)
		c.commitSorted(c.Key, &it, &s, event)
	}
}
