package commands

import (
	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/server/keyspace"
	"github.com/picket-ha/picket/server/zset"
)

func sortedPopSpecs() []Spec {
	const blocks = command.Blocking
	waited := command.Keys{First: 1, Last: -2, Step: 1, Access: command.Pops}
	return []Spec{
		{Name: "zpopmin", Arity: -2, Flags: writeFast, Keys: oneKey.With(command.Pops), Handler: zPop(lowEnd), Summary: "Take the lowest members of a sorted set."},
		{Name: "zpopmax", Arity: -2, Flags: writeFast, Keys: oneKey.With(command.Pops), Handler: zPop(highEnd), Summary: "Take the highest members of a sorted set."},
		{Name: "bzpopmin", Arity: -3, Flags: writeFast | blocks, Keys: waited, Handler: blockingZPop(lowEnd), Summary: "Take the lowest member of the first sorted set that has one, or wait."},
		{Name: "bzpopmax", Arity: -3, Flags: writeFast | blocks, Keys: waited, Handler: blockingZPop(highEnd), Summary: "Take the highest member of the first sorted set that has one, or wait."},
		{Name: "zmpop", Arity: -4, Flags: write, Keys: keysCountedAt(1, command.Pops), Handler: zMPop, Summary: "Take members from the first sorted set that has any."},
		{Name: "bzmpop", Arity: -5, Flags: write | blocks, Keys: keysCountedAt(2, command.Pops), Handler: blockingZMPop, Summary: "Take members from the first sorted set that has any, or wait."},
	}
}

// sortedEnd is an end of a sorted set.
type sortedEnd struct {
	order direction
	event string
	pop   []byte // the command that replicates a pop
}

var (
	lowEnd  = &sortedEnd{ascending, "zpopmin", []byte("ZPOPMIN")}
	highEnd = &sortedEnd{descending, "zpopmax", []byte("ZPOPMAX")}
)

// poppable is a sorted set that has been opened for a pop.
type poppable struct {
	zset.Set
	key  keyspace.Key
	item keyspace.Item
}

func (p *poppable) open(c *Context, k keyspace.Key) (ok bool) {
	ok = c.openAs(&p.item, k, keyspace.SortedSet)
	p.key, p.Set = k, zset.Of(&p.item)
	return ok
}

// openFirst opens the first of names that exists. p is empty if none does.
func (p *poppable) openFirst(c *Context, names [][]byte) bool {
	for _, name := range names {
		if ok := p.open(c, keyspace.NewKey(name)); !ok || p.Len() > 0 {
			return ok
		}
	}
	return true
}

// pop lists the n members at one end, removes them, and commits.
func (p *poppable) pop(c *Context, end *sortedEnd, n int, as layout) {
	from := 0
	if end.order == descending {
		from = p.Len() - n
	}
	c.listSorted(&p.Set, from, from+n, end.order, as)
	p.RemoveRange(from, from+n)
	c.commitSorted(p.key, &p.item, &p.Set, end.event)
}

func zPop(end *sortedEnd) func(*Context) {
	return func(c *Context) {
		count, as, ok := int64(1), flatPairs, len(c.Args) <= 3 || c.refuse(errSyntax)
		if len(c.Args) == 3 {
			count, ok = c.atLeast(c.Args[2], 0, errNotPositive)
			as = c.layoutFor(true)
		}
		var p poppable
		if !ok || !p.open(c, c.Key) {
			return
		}
		n := int(min(count, int64(p.Len())))
		if c.Out.Array(as.elements(n)); n > 0 {
			p.pop(c, end, n, as)
			c.propagate()
		}
	}
}

func blockingZPop(end *sortedEnd) func(*Context) {
	return func(c *Context) {
		last := len(c.Args) - 1
		timeout, ok := c.TimeoutSeconds(c.Args[last])
		var p poppable
		switch {
		case !ok || !p.openFirst(c, c.Args[1:last]):
		case p.Len() == 0:
			c.Block(Wait{Keys: c.Args[1:last], Type: keyspace.SortedSet, Timeout: timeout})
		default:
			c.Out.Array(3)
			c.Out.Bulk(p.key.Name)
			p.pop(c, end, 1, flatPairs)
			c.propagateAs(end.pop, p.key.Name)
		}
	}
}

func zMPop(c *Context) {
	if req, ok := c.parseMultiPop(1, "min", "max"); ok && !c.popSorted(&req) {
		c.Out.NullArray()
	}
}

func blockingZMPop(c *Context) {
	req, ok := c.parseMultiPop(2, "min", "max")
	if !ok {
		return
	}
	if timeout, ok := c.TimeoutSeconds(c.Args[1]); ok && !c.popSorted(&req) {
		c.Block(Wait{Keys: req.keys, Type: keyspace.SortedSet, Timeout: timeout})
	}
}

// popSorted is ZMPOP, and reports whether it has replied.
func (c *Context) popSorted(req *multiPop) bool {
	var p poppable
	if ok := p.openFirst(c, req.keys); !ok || p.Len() == 0 {
		return !ok
	}
	end, n := lowEnd, min(req.count, p.Len())
	if req.second {
		end = highEnd
	}
	c.Out.Array(2)
	c.Out.Bulk(p.key.Name)
	c.Out.Array(n)
	p.pop(c, end, n, nestedPairs)
	c.propagateAs(end.pop, p.key.Name, c.decimal(int64(n)))
	return true
}
