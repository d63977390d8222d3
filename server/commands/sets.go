package commands

import (
	"bytes"
	"slices"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/server/collection"
	"github.com/picket-ha/picket/server/keyspace"
	"github.com/picket-ha/picket/server/listpack"
)

func setSpecs() []Spec {
	inspected := oneKey.With(command.Inspects)
	return inCategory(command.CatSet, append(setAlgebraSpecs(), []Spec{
		{Name: "sadd", Arity: -3, Flags: growFast, Keys: oneKey.With(command.Inserts).Naming(2), Handler: sadd, Summary: "Add members to a set."},
		{Name: "srem", Arity: -3, Flags: writeFast, Keys: oneKey.With(command.Deletes).Naming(2), Handler: srem, Summary: "Remove members from a set."},
		{Name: "smove", Arity: 4, Flags: writeFast, Keys: twoKeys.With(command.Pops, command.Inserts), Handler: smove, Summary: "Move a member from one set to another."},
		{Name: "spop", Arity: -2, Flags: writeFast, Keys: oneKey.With(command.Pops), Handler: spop, Summary: "Take random members from a set."},
		{Name: "scard", Arity: 2, Flags: readFast, Keys: inspected, Handler: scard, Summary: "Return the size of a set."},
		{Name: "sismember", Arity: 3, Flags: readFast, Keys: inspected.Naming(2), Handler: sismember, Summary: "Tell whether a set has a member."},
		{Name: "smismember", Arity: -3, Flags: readFast, Keys: oneKey.Naming(2), Handler: smismember, Summary: "Tell which of some members a set has."},
		{Name: "smembers", Arity: 2, Flags: read, Keys: oneKey, Handler: smembers, Summary: "Return all members of a set."},
		{Name: "srandmember", Arity: -2, Flags: read, Keys: oneKey, Handler: srandmember, Summary: "Return random members of a set."},
		{Name: "sscan", Arity: -3, Flags: read, Keys: oneKey, Handler: sscan, Summary: "Go through a set, a few members at a time."},
	}...))
}

var wordSRem = []byte("SREM")

// storedSet is a set with the key and the Item that it came from.
type storedSet struct {
	collection.Set
	key  keyspace.Key
	item keyspace.Item
}

func (c *Context) readSet(k keyspace.Key) (collection.Set, bool) {
	var it keyspace.Item
	ok := c.readAs(&it, k, keyspace.Set)
	return collection.SetOf(&it), ok
}

func (c *Context) openSet(s *storedSet, k keyspace.Key, adding ...[]byte) (ok bool) {
	ok = c.openAs(&s.item, k, keyspace.Set, adding...)
	s.Set, s.key = collection.SetOf(&s.item), k
	return ok
}

func (c *Context) commitSet(s *storedSet, event string) {
	s.Store(&s.item)
	c.commit(s.key, &s.item, s.Len(), SetEvent, event)
}

// replyEdits ends a command that has added or removed n members.
func (c *Context) replyEdits(s *storedSet, n int64, event string) {
	if n > 0 {
		c.commitSet(s, event)
		c.tally(int(n))
		c.propagate()
	}
	c.Out.Int(n)
}

func sadd(c *Context) {
	var s storedSet
	if !c.openSet(&s, c.Key, c.Args[2:]...) {
		return
	}
	var added int64
	for _, member := range c.Args[2:] {
		if s.Add(member, c.Limits) {
			added++
		}
	}
	c.replyEdits(&s, added, "sadd")
}

func srem(c *Context) {
	var s storedSet
	if !c.openSet(&s, c.Key) {
		return
	}
	var removed int64
	for _, member := range c.Args[2:] {
		if s.Remove(member) {
			removed++
		}
	}
	c.replyEdits(&s, removed, "srem")
}

func smove(c *Context) {
	dst, member := c.key(2), c.Args[3]
	target, _ := c.db().Peek(dst)
	var s storedSet
	switch {
	case !c.openSet(&s, c.Key):
	case s.Len() == 0:
		c.Out.Int(0)
	case !c.holds(&target, keyspace.Set):
	case bytes.Equal(c.Key.Name, dst.Name):
		c.flag(s.Has(member))
	case !s.Remove(member):
		c.Out.Int(0)
	default:
		c.commitSet(&s, "srem")
		if c.openSet(&s, dst, member); s.Add(member, c.Limits) {
			c.commitSet(&s, "sadd")
		}
		c.propagate()
		c.Out.Int(1)
	}
}

func spop(c *Context) {
	count, counted, ok := int64(1), len(c.Args) == 3, true
	if counted {
		count, ok = c.atLeast(c.Args[2], 0, errNotPositive)
	} else if len(c.Args) > 3 {
		ok = c.refuse(errSyntax)
	}
	var s storedSet
	if !ok || !c.openSet(&s, c.Key) {
		return
	}
	n := min(int(count), s.Len())
	switch {
	case counted && n > 0 && n == s.Len():
		c.replySet(&s.Set)
		c.commit(c.Key, &s.item, 0, SetEvent, "spop")
		c.propagateAs(wordDel, c.Key.Name)
		return
	case counted:
		c.Out.Set(n)
	case n == 0:
		c.Out.Null()
	}
	if n > 0 {
		c.popMembers(&s, n)
	}
}

// popMembers replies with n random members, and removes them.
func (c *Context) popMembers(s *storedSet, n int) {
	m := members{size: s.Len(), pack: s.Listpack()}
	places := c.places[:0]
	if n == 1 {
		places = append(places, m.randomPlace())
	} else {
		places = m.distinctPlaces(places, n)
	}
	c.rewrite.begin(wordSRem, c.Key.Name)
	for _, place := range places {
		c.element(s.At(place))
		c.rewrite.addCopy(s.At(place))
	}
	slices.Sort(places)
	for _, place := range slices.Backward(places) {
		s.RemoveAt(place)
	}
	c.keepPlaces(places)
	c.commitSet(s, "spop")
	c.tally(n)
	c.propagateRewrite()
}

func scard(c *Context) {
	if s, ok := c.readSet(c.Key); ok {
		c.Out.Int(int64(s.Len()))
	}
}

func sismember(c *Context) {
	if s, ok := c.readSet(c.Key); ok {
		c.flag(s.Has(c.Args[2]))
	}
}

func smismember(c *Context) {
	if s, ok := c.readSet(c.Key); ok {
		c.Out.Array(len(c.Args) - 2)
		for _, member := range c.Args[2:] {
			c.flag(s.Has(member))
		}
	}
}

func (c *Context) replySet(s *collection.Set) {
	c.Out.Set(s.Len())
	if p := s.Listpack(); p != nil {
		c.elements(p, listpack.First, p.Len())
		return
	}
	for e := range s.All {
		c.element(e)
	}
}

func smembers(c *Context) {
	if s, ok := c.readSet(c.Key); ok {
		c.replySet(&s)
	}
}

func srandmember(c *Context) {
	d, ok := c.parseDraw("")
	if !ok {
		return
	}
	if s, ok := c.readSet(c.Key); ok {
		c.drawMembers(d, &members{size: s.Len(), pack: s.Listpack(), name: s.At})
	}
}

func sscan(c *Context) {
	cursor, ok := c.cursor(c.Args[2])
	if !ok {
		return
	}
	if s, ok := c.readSet(c.Key); ok {
		c.scanMembers(cursor, &members{size: s.Len(), pack: s.Listpack(), small: s.IsIntset(), name: s.At})
	}
}
