package commands

import (
	"time"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/server/keyspace"
	"github.com/picket-ha/picket/server/listpack"
)

func listPopSpecs() []Spec {
	const blocks = command.Blocking
	moved := twoKeys.With(command.Pops, command.Inserts)
	waited := command.Keys{First: 1, Last: -2, Step: 1, Access: command.Pops}
	return []Spec{
		{Name: "lpop", Arity: -2, Flags: writeFast, Keys: oneKey.With(command.Pops), Handler: listPop(listHead), Summary: "Take elements from the head of a list."},
		{Name: "rpop", Arity: -2, Flags: writeFast, Keys: oneKey.With(command.Pops), Handler: listPop(listTail), Summary: "Take elements from the tail of a list."},
		{Name: "blpop", Arity: -3, Flags: write | blocks, Keys: waited, Handler: blockingListPop(listHead), Summary: "Take the head of the first list that has one, or wait."},
		{Name: "brpop", Arity: -3, Flags: write | blocks, Keys: waited, Handler: blockingListPop(listTail), Summary: "Take the tail of the first list that has one, or wait."},
		{Name: "lmpop", Arity: -4, Flags: write, Keys: keysCountedAt(1, command.Pops), Handler: lmpop, Summary: "Take elements from the first list that has any."},
		{Name: "blmpop", Arity: -5, Flags: write | blocks, Keys: keysCountedAt(2, command.Pops), Handler: blmpop, Summary: "Take elements from the first list that has any, or wait."},
		{Name: "lmove", Arity: 5, Flags: grow, Keys: moved, Handler: listMove(true, false), Summary: "Move an element from one list to another."},
		{Name: "blmove", Arity: 6, Flags: grow | blocks, Keys: moved, Handler: listMove(true, true), Summary: "Move an element from one list to another, or wait."},
		{Name: "rpoplpush", Arity: 3, Flags: grow, Keys: moved, Handler: listMove(false, false), Summary: "Move the tail of one list to the head of another."},
		{Name: "brpoplpush", Arity: 4, Flags: grow | blocks, Keys: moved, Handler: listMove(false, true), Summary: "Move the tail of one list to the head of another, or wait."},
	}
}

var (
	wordLMove     = []byte("LMOVE")
	wordRPopLPush = []byte("RPOPLPUSH")
)

func (c *Context) listEnd(arg []byte) (*listEnd, bool) {
	if command.Is(arg, "left") {
		return listHead, true
	}
	return listTail, command.Is(arg, "right") || c.refuse(errSyntax)
}

// pop replies with the n elements at one end, removes them, and commits.
func (c *Context) pop(l *storedList, end *listEnd, n int) {
	length := l.Len()
	for _, e := range l.Walk(end.first(length, 1), n, end.tail) {
		c.element(e)
	}
	l.Delete(end.first(length, n), n, c.Limits)
	c.commitList(l, end.popped)
	c.tally(n)
}

func listPop(end *listEnd) func(*Context) {
	return func(c *Context) {
		count, counted, ok := int64(1), len(c.Args) == 3, true
		if counted {
			count, ok = c.atLeast(c.Args[2], 0, errNotPositive)
		} else if len(c.Args) > 3 {
			ok = c.refuseArity()
		}
		var l storedList
		if !ok || !c.openList(&l, c.Key) {
			return
		}
		n := min(int(count), l.Len())
		switch {
		case l.Len() == 0 && counted:
			c.Out.NullArray()
		case l.Len() == 0:
			c.Out.Null()
		case counted:
			c.Out.Array(n)
		}
		if n > 0 {
			c.pop(&l, end, n)
			c.propagate()
		}
	}
}

// openFirstList opens the first of names that exists. l is empty if none does.
func (c *Context) openFirstList(l *storedList, names [][]byte) bool {
	for _, name := range names {
		if ok := c.openList(l, keyspace.NewKey(name)); !ok || l.Len() > 0 {
			return ok
		}
	}
	return true
}

func blockingListPop(end *listEnd) func(*Context) {
	return func(c *Context) {
		last := len(c.Args) - 1
		timeout, ok := c.TimeoutSeconds(c.Args[last])
		var l storedList
		switch {
		case !ok || !c.openFirstList(&l, c.Args[1:last]):
		case l.Len() == 0:
			c.Block(Wait{Keys: c.Args[1:last], Type: keyspace.List, Timeout: timeout})
		default:
			c.Out.Array(2)
			c.Out.Bulk(l.key.Name)
			c.pop(&l, end, 1)
			c.propagateAs(end.pop, l.key.Name)
		}
	}
}

func lmpop(c *Context) {
	if req, ok := c.parseMultiPop(1, "left", "right"); ok && !c.popMany(&req) {
		c.Out.NullArray()
	}
}

func blmpop(c *Context) {
	req, ok := c.parseMultiPop(2, "left", "right")
	if !ok {
		return
	}
	if timeout, ok := c.TimeoutSeconds(c.Args[1]); ok && !c.popMany(&req) {
		c.Block(Wait{Keys: req.keys, Type: keyspace.List, Timeout: timeout})
	}
}

// popMany is LMPOP, and reports whether it has replied.
func (c *Context) popMany(req *multiPop) bool {
	var l storedList
	if ok := c.openFirstList(&l, req.keys); !ok || l.Len() == 0 {
		return !ok
	}
	end, n := listHead, min(req.count, l.Len())
	if req.second {
		end = listTail
	}
	c.Out.Array(2)
	c.Out.Bulk(l.key.Name)
	c.Out.Array(n)
	c.pop(&l, end, n)
	c.propagateAs(end.pop, l.key.Name, c.decimal(int64(n)))
	return true
}

// moveRequest is the arguments of LMOVE and its kin, after the keys.
type moveRequest struct {
	from, to *listEnd
	timeout  time.Duration
}

func (r *moveRequest) parse(c *Context, namesEnds, blocks bool) (ok bool) {
	if r.from, r.to, ok = listTail, listHead, true; namesEnds {
		if r.from, ok = c.listEnd(c.Args[3]); ok {
			r.to, ok = c.listEnd(c.Args[4])
		}
	}
	if ok && blocks {
		r.timeout, ok = c.TimeoutSeconds(c.Args[len(c.Args)-1])
	}
	return ok
}

func listMove(namesEnds, blocks bool) func(*Context) {
	return func(c *Context) {
		var req moveRequest
		var src storedList
		switch {
		case !req.parse(c, namesEnds, blocks) || !c.openList(&src, c.Key):
		case src.Len() == 0 && blocks && c.CanBlock:
			c.Block(Wait{Keys: c.Args[1:2], Type: keyspace.List, Timeout: req.timeout})
		case src.Len() == 0:
			c.Out.Null()
		case !c.moveElement(&src, &req):
		case !blocks:
			c.propagate()
		case namesEnds:
			c.propagateAs(wordLMove, c.Args[1], c.Args[2], c.Args[3], c.Args[4])
		default:
			c.propagateAs(wordRPopLPush, c.Args[1], c.Args[2])
		}
	}
}

// moveElement pushes before it pops. That is the order of Redis's events, and
// keeps a list that is both source and destination from being deleted between.
func (c *Context) moveElement(src *storedList, req *moveRequest) bool {
	// Opening another key may reuse the bytes that src is in.
	element := src.At(req.from.first(src.Len(), 1)).Bytes((*listpack.Digits)(&c.digits))
	text := append(c.buffer(len(element)), element...)
	var dst storedList
	if !c.openList(&dst, c.key(2), text) {
		return false
	}
	c.Out.Bulk(text)
	c.push(&dst, req.to, text)
	c.openList(src, c.Key)
	src.Delete(req.from.first(src.Len(), 1), 1, c.Limits)
	c.commitList(src, req.from.popped)
	c.tally(0) // the push has counted for both
	return true
}
