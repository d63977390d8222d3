package commands

import (
	"math"
	"slices"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/server/keyspace"
	"github.com/picket-ha/picket/server/zset"
)

func sortedSetSpecs() []Spec {
	written := oneKey.With(command.Writes)
	return inCategory(command.CatSortedSet, slices.Concat([]Spec{
		{Name: "zadd", Arity: -4, Flags: growFast, Keys: written.Naming(-1), Handler: zAdd, Summary: "Add members to a sorted set, or change their scores."},
		{Name: "zincrby", Arity: 4, Flags: growFast, Keys: oneKey.Naming(-1), Handler: zIncrBy, Summary: "Add to a member's score."},
		{Name: "zrem", Arity: -3, Flags: writeFast, Keys: oneKey.With(command.Deletes).Naming(2), Handler: zRem, Summary: "Remove members from a sorted set."},
		{Name: "zcard", Arity: 2, Flags: readFast, Keys: oneKey.With(command.Inspects), Handler: zCard, Summary: "Return the size of a sorted set."},
		{Name: "zscore", Arity: 3, Flags: readFast, Keys: oneKey.Naming(2), Handler: zScore, Summary: "Return a member's score."},
		{Name: "zmscore", Arity: -3, Flags: readFast, Keys: oneKey.Naming(2), Handler: zMScore, Summary: "Return the scores of several members."},
		{Name: "zrank", Arity: -3, Flags: readFast, Keys: oneKey.Naming(2), Handler: zRank(ascending), Summary: "Return how many members come before one."},
		{Name: "zrevrank", Arity: -3, Flags: readFast, Keys: oneKey.Naming(2), Handler: zRank(descending), Summary: "Return how many members come after one."},
		{Name: "zscan", Arity: -3, Flags: read, Keys: oneKey, Handler: zScan, Summary: "Walk through a sorted set in steps."},
		{Name: "zrandmember", Arity: -2, Flags: read, Keys: oneKey, Handler: zRandMember, Summary: "Return random members of a sorted set."},
	}, sortedRangeSpecs(), sortedPopSpecs(), sortedAlgebraSpecs()))
}

// direction is the order in which a sorted set is read.
type direction bool

const (
	ascending  direction = false
	descending direction = true
)

// readSorted returns the sorted set at k, which is empty for a missing key, or
// else replies with the error.
func (c *Context) readSorted(k keyspace.Key) (zset.Set, bool) {
	var it keyspace.Item
	ok := c.readAs(&it, k, keyspace.SortedSet)
	return zset.Of(&it), ok
}

// commitSorted is commit for a sorted set that was opened as it.
func (c *Context) commitSorted(k keyspace.Key, it *keyspace.Item, s *zset.Set, event string) {
	s.Store(it)
	c.commit(k, it, s.Len(), SortedSetEvent, event)
}

// double parses an argument, or else replies with problem.
func (c *Context) double(arg []byte, problem string) (float64, bool) {
	f, ok := resp.ParseDouble(arg)
	return f, ok || c.refuse(problem)
}

const errNotDouble = "ERR value is not a valid float"

// addOptions are the words of ZADD.
type addOptions struct{ nx, xx, gt, lt, ch, incr bool }

// takeBasic notes arg if it is one of the words that GEOADD has too.
func (o *addOptions) takeBasic(arg []byte) bool {
	return takeWord(arg, "nx", &o.nx) || takeWord(arg, "xx", &o.xx) || takeWord(arg, "ch", &o.ch)
}

func (o *addOptions) take(arg []byte) bool {
	if len(arg) == 0 || arg[0] <= '9' { // as most scores are
		return false
	}
	return o.takeBasic(arg) || takeWord(arg, "gt", &o.gt) || takeWord(arg, "lt", &o.lt) || takeWord(arg, "incr", &o.incr)
}

// takeWord sets given if arg is word, and reports whether it is.
func takeWord(arg []byte, word string, given *bool) bool {
	is := command.Is(arg, word)
	*given = *given || is
	return is
}

// scored is a member that is to be added.
type scored struct {
	member []byte
	score  float64
}

// usualPairs is how many members a command adds without allocating.
const usualPairs = 16

func zAdd(c *Context)    { c.addPairs(addOptions{}) }
func zIncrBy(c *Context) { c.addPairs(addOptions{incr: true}) }

func (c *Context) addPairs(opt addOptions) {
	args := c.Args[2:]
	for len(args) > 0 && opt.take(args[0]) {
		args = args[1:]
	}
	switch {
	case len(args) == 0 || len(args)%2 != 0:
		c.Out.Error(errSyntax)
	case opt.nx && opt.xx:
		c.Out.Error("ERR XX and NX options at the same time are not compatible")
	case opt.nx && (opt.gt || opt.lt) || opt.gt && opt.lt:
		c.Out.Error("ERR GT, LT, and/or NX options at the same time are not compatible")
	case opt.incr && len(args) > 2:
		c.Out.Error("ERR INCR option supports a single increment-element pair")
	default:
		pairs, ok := c.pairs[:0], true
		for ; ok && len(args) > 0; args = args[2:] {
			var score float64
			score, ok = c.double(args[0], errNotDouble)
			pairs = append(pairs, scored{args[1], score})
		}
		if ok {
			c.addScored(opt, pairs)
		}
		clear(c.pairs[:min(len(pairs), usualPairs)])
	}
}

// addScored is ZADD or GEOADD once the arguments have been read. The request is
// replicated as it came: the sum of two float64s is the same everywhere.
func (c *Context) addScored(opt addOptions, pairs []scored) {
	var it keyspace.Item
	ok := c.openAs(&it, c.Key, keyspace.SortedSet)
	if !ok {
		return
	}
	s := zset.Of(&it)
	if len(pairs) > c.Limits.ZSetEntries {
		s.Unpack()
	}
	var tally [addRefused + 1]int64
	for i := range pairs {
		tally[c.addOne(&s, opt, &pairs[i])]++
	}
	if tally[addNew]+tally[addMoved] > 0 {
		event := "zadd"
		if opt.incr {
			event = "zincr"
		}
		c.commitSorted(c.Key, &it, &s, event)
		c.propagate()
	}
	switch {
	case !opt.incr && opt.ch:
		c.Out.Int(tally[addNew] + tally[addMoved])
	case !opt.incr:
		c.Out.Int(tally[addNew])
	case math.IsNaN(pairs[0].score):
		c.Out.Error("ERR resulting score is not a number (NaN)")
	case tally[addRefused] > 0:
		c.Out.Null()
	default:
		c.Out.Double(pairs[0].score)
	}
}

type addOutcome uint8

const (
	addNew addOutcome = iota
	addMoved
	addSame
	addRefused
)

// addOne leaves in p the score that an increment comes to.
func (c *Context) addOne(s *zset.Set, opt addOptions, p *scored) addOutcome {
	place, found := s.Find(p.member)
	if found && opt.nx || !found && opt.xx {
		return addRefused
	}
	if !found {
		s.MakeRoom(c.db(), p.member)
		s.Insert(p.member, p.score, c.Limits)
		return addNew
	}
	old := s.ScoreAt(place)
	if opt.incr {
		p.score += old
	}
	switch {
	case math.IsNaN(p.score) || opt.gt && p.score <= old || opt.lt && p.score >= old:
		return addRefused
	case p.score == old:
		return addSame
	}
	s.Rescore(place, p.member, p.score)
	return addMoved
}

func zRem(c *Context) {
	var it keyspace.Item
	ok := c.openAs(&it, c.Key, keyspace.SortedSet)
	if !ok {
		return
	}
	s := zset.Of(&it)
	before := s.Len()
	for _, member := range c.Args[2:] {
		s.Remove(member)
	}
	removed := before - s.Len()
	if removed > 0 {
		c.commitSorted(c.Key, &it, &s, "zrem")
		c.propagate()
	}
	c.Out.Int(int64(removed))
}

func zCard(c *Context) {
	if s, ok := c.readSorted(c.Key); ok {
		c.Out.Int(int64(s.Len()))
	}
}

func (c *Context) replyScore(s *zset.Set, member []byte) {
	if score, found := s.Score(member); found {
		c.Out.Double(score)
	} else {
		c.Out.Null()
	}
}

func zScore(c *Context) {
	if s, ok := c.readSorted(c.Key); ok {
		c.replyScore(&s, c.Args[2])
	}
}

func zMScore(c *Context) {
	if s, ok := c.readSorted(c.Key); ok {
		c.Out.Array(len(c.Args) - 2)
		for _, member := range c.Args[2:] {
			c.replyScore(&s, member)
		}
	}
}

func zRank(order direction) func(*Context) {
	return func(c *Context) {
		withScore := len(c.Args) > 3
		switch {
		case len(c.Args) > 4:
			c.refuseArity()
		case withScore && !command.Is(c.Args[3], "withscore"):
			c.Out.Error(errSyntax)
		default:
			c.replyRank(order, withScore)
		}
	}
}

func (c *Context) replyRank(order direction, withScore bool) {
	s, ok := c.readSorted(c.Key)
	if !ok {
		return
	}
	switch place, found := s.Find(c.Args[2]); {
	case !found && withScore:
		c.Out.NullArray()
	case !found:
		c.Out.Null()
	default:
		rank := s.RankAt(place)
		if order == descending {
			rank = s.Len() - 1 - rank
		}
		if withScore {
			c.Out.Array(2)
		}
		if c.Out.Int(int64(rank)); withScore {
			c.Out.Double(s.ScoreAt(place))
		}
	}
}

func zScan(c *Context) {
	cursor, ok := c.cursor(c.Args[2])
	if !ok {
		return
	}
	if s, ok := c.readSorted(c.Key); ok {
		c.scanMembers(cursor, &members{size: s.Len(), pack: s.Listpack(), name: s.MemberAt, value: func(place int) {
			var room [32]byte
			c.Out.Bulk(resp.AppendDouble(room[:0], s.ScoreAt(place)))
		}})
	}
}

func zRandMember(c *Context) {
	d, ok := c.parseDraw("withscores")
	if !ok {
		return
	}
	if s, ok := c.readSorted(c.Key); ok {
		c.drawMembers(d, &members{size: s.Len(), pack: s.Listpack(), name: s.MemberAt, value: func(place int) {
			c.Out.Double(s.ScoreAt(place))
		}})
	}
}
