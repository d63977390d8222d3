package commands

import (
	"math"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/server/collection"
	"github.com/picket-ha/picket/server/keyspace"
	"github.com/picket-ha/picket/server/listpack"
)

func listSpecs() []Spec {
	added := oneKey.With(command.Inserts)
	return inCategory(command.CatList, append(listPopSpecs(), []Spec{
		{Name: "lpush", Arity: -3, Flags: growFast, Keys: added, Handler: listPush(listHead, true), Summary: "Add elements at the head of a list."},
		{Name: "rpush", Arity: -3, Flags: growFast, Keys: added, Handler: listPush(listTail, true), Summary: "Add elements at the tail of a list."},
		{Name: "lpushx", Arity: -3, Flags: growFast, Keys: added, Handler: listPush(listHead, false), Summary: "Add elements at the head of a list that exists."},
		{Name: "rpushx", Arity: -3, Flags: growFast, Keys: added, Handler: listPush(listTail, false), Summary: "Add elements at the tail of a list that exists."},
		{Name: "linsert", Arity: 5, Flags: grow, Keys: added, Handler: linsert, Summary: "Add an element next to another."},
		{Name: "lset", Arity: 4, Flags: grow, Keys: oneKey.With(command.Writes), Handler: lset, Summary: "Replace the element at an index."},
		{Name: "lrem", Arity: 4, Flags: write, Keys: oneKey.With(command.Deletes), Handler: lrem, Summary: "Remove elements that have a value."},
		{Name: "ltrim", Arity: 4, Flags: write, Keys: oneKey.With(command.Deletes), Handler: ltrim, Summary: "Remove the elements outside a range."},
		{Name: "llen", Arity: 2, Flags: readFast, Keys: oneKey.With(command.Inspects), Handler: llen, Summary: "Return the length of a list."},
		{Name: "lindex", Arity: 3, Flags: read, Keys: oneKey, Handler: lindex, Summary: "Return the element at an index."},
		{Name: "lrange", Arity: 4, Flags: read, Keys: oneKey, Handler: lrange, Summary: "Return a range of elements."},
		{Name: "lpos", Arity: -3, Flags: read, Keys: oneKey, Handler: lpos, Summary: "Return the indexes at which a value is."},
	}...))
}

// listEnd is the head or the tail, with the words that go with it.
type listEnd struct {
	tail           bool
	pushed, popped string
	pop            []byte
}

var (
	listHead = &listEnd{false, "lpush", "lpop", []byte("LPOP")}
	listTail = &listEnd{true, "rpush", "rpop", []byte("RPOP")}
)

// first returns the lowest index among the n elements at this end.
func (e *listEnd) first(length, n int) int {
	if e.tail {
		return length - n
	}
	return 0
}

// storedList is a list with the key and the Item that it came from.
type storedList struct {
	collection.List
	key  keyspace.Key
	item keyspace.Item
}

func (c *Context) readList() (collection.List, bool) {
	var it keyspace.Item
	ok := c.readAs(&it, c.Key, keyspace.List)
	return collection.ListOf(&it), ok
}

func (c *Context) openList(l *storedList, k keyspace.Key, adding ...[]byte) (ok bool) {
	ok = c.openAs(&l.item, k, keyspace.List, adding...)
	l.List, l.key = collection.ListOf(&l.item), k
	return ok
}

func (c *Context) commitList(l *storedList, event string) {
	l.Store(&l.item)
	c.commit(l.key, &l.item, l.Len(), ListEvent, event)
}

// tally makes the commit just done count as n changes, for Redis counts elements.
func (c *Context) tally(n int) { c.Changes += int64(n) - 1 }

// push adds elements at one end, and commits.
func (c *Context) push(l *storedList, end *listEnd, elements ...[]byte) {
	for _, text := range elements {
		l.Insert(end.first(l.Len(), 0), listpack.Parse(text), c.Limits)
	}
	c.commitList(l, end.pushed)
	c.tally(len(elements))
}

func listPush(end *listEnd, creates bool) func(*Context) {
	return func(c *Context) {
		var l storedList
		if !c.openList(&l, c.Key, c.Args[2:]...) {
			return
		}
		if creates || l.Len() > 0 {
			c.push(&l, end, c.Args[2:]...)
			c.propagate()
		}
		c.Out.Int(int64(l.Len()))
	}
}

func linsert(c *Context) {
	offset := 0
	if command.Is(c.Args[2], "after") {
		offset = 1
	} else if !command.Is(c.Args[2], "before") {
		c.Out.Error(errSyntax)
		return
	}
	var l storedList
	if !c.openList(&l, c.Key, c.Args[4]) {
		return
	}
	pivot, at := listpack.Parse(c.Args[3]), -1
	for i, e := range l.Walk(0, l.Len(), false) {
		if e.Equal(pivot) {
			at = i
			break
		}
	}
	switch {
	case l.Len() == 0:
		c.Out.Int(0)
	case at < 0:
		c.Out.Int(-1)
	default:
		l.Insert(at+offset, listpack.Parse(c.Args[4]), c.Limits)
		c.commitList(&l, "linsert")
		c.propagate()
		c.Out.Int(int64(l.Len()))
	}
}

// listIndex resolves an index that may count from the end.
func listIndex(i int64, length int) (_ int, inRange bool) {
	if i < 0 {
		i += int64(length)
	}
	return int(i), 0 <= i && i < int64(length)
}

func lset(c *Context) {
	var l storedList
	if !c.openList(&l, c.Key, c.Args[3]) {
		return
	}
	if l.Len() == 0 {
		c.Out.Error("ERR no such key")
		return
	}
	index, ok := c.integer(c.Args[2])
	if !ok {
		return
	}
	i, ok := listIndex(index, l.Len())
	if !ok {
		c.Out.Error("ERR index out of range")
		return
	}
	l.Replace(i, listpack.Parse(c.Args[3]), c.Limits)
	c.commitList(&l, "lset")
	c.propagate()
	c.Out.OK()
}

func lrem(c *Context) {
	var l storedList
	count, ok := c.negatable(c.Args[2])
	if !ok || !c.openList(&l, c.Key) {
		return
	}
	most := int(max(count, -count))
	if count == 0 {
		most = math.MaxInt
	}
	removed := l.Remove(listpack.Parse(c.Args[3]), most, count < 0, c.Limits)
	if removed > 0 {
		c.commitList(&l, "lrem")
		c.tally(removed)
		c.propagate()
	}
	c.Out.Int(int64(removed))
}

// indexRange is a first and a last index. Negative ones count from the end.
type indexRange struct{ start, stop int64 }

func (c *Context) indexRange() (r indexRange, ok bool) {
	if r.start, ok = c.integer(c.Args[2]); ok {
		r.stop, ok = c.integer(c.Args[3])
	}
	return r, ok
}

// within returns the part of r that a sequence has.
func (r indexRange) within(length int) (start, n int) {
	start, _ = listIndex(r.start, length)
	stop, _ := listIndex(r.stop, length)
	if start, stop = max(start, 0), min(stop, length-1); start > stop {
		return 0, 0
	}
	return start, stop - start + 1
}

func ltrim(c *Context) {
	var l storedList
	r, ok := c.indexRange()
	if !ok || !c.openList(&l, c.Key) {
		return
	}
	if length := l.Len(); length > 0 {
		start, n := r.within(length)
		l.Delete(start+n, length-start-n, c.Limits)
		l.Delete(0, start, c.Limits)
		c.commitList(&l, "ltrim")
		c.tally(length - n)
		c.propagate()
	}
	c.Out.OK()
}

func llen(c *Context) {
	if l, ok := c.readList(); ok {
		c.Out.Int(int64(l.Len()))
	}
}

func lindex(c *Context) {
	l, ok := c.readList()
	var index int64
	if ok && l.Len() > 0 {
		index, ok = c.integer(c.Args[2])
	}
	switch i, inRange := listIndex(index, l.Len()); {
	case !ok:
	case inRange:
		c.element(l.At(i))
	default:
		c.Out.Null()
	}
}

func lrange(c *Context) {
	r, ok := c.indexRange()
	if !ok {
		return
	}
	if l, ok := c.readList(); ok {
		start, n := r.within(l.Len())
		c.Out.Array(n)
		for n > 0 {
			p, pos, run := l.Run(start)
			run = min(run, n)
			c.elements(p, pos, run)
			start, n = start+run, n-run
		}
	}
}

type lposOptions struct {
	rank, count, maxLen int64 // 0 is no limit to count and maxLen
	counted             bool
}

func (o *lposOptions) parse(c *Context) (ok bool) {
	args := c.Args[3:]
	for ok = true; ok && len(args) >= 2; args = args[2:] {
		switch word, value := args[0], args[1]; {
		case command.Is(word, "rank"):
			if o.rank, ok = c.negatable(value); ok && o.rank == 0 {
				return c.refuse("ERR RANK can't be zero: use 1 to start from the first match, 2 from the second ... " +
					"or use negative to start from the end of the list")
			}
		case command.Is(word, "count"):
			o.count, ok = c.atLeast(value, 0, "ERR COUNT can't be negative")
			o.counted = true
		case command.Is(word, "maxlen"):
			o.maxLen, ok = c.atLeast(value, 0, "ERR MAXLEN can't be negative")
		default:
			return c.refuse(errSyntax)
		}
	}
	return ok && (len(args) == 0 || c.refuse(errSyntax))
}

func lpos(c *Context) {
	opt := lposOptions{rank: 1, count: 1}
	if !opt.parse(c) {
		return
	}
	l, ok := c.readList()
	if !ok {
		return
	}
	start, n := 0, l.Len()
	if opt.rank < 0 {
		start = n - 1
	}
	if opt.maxLen > 0 {
		n = min(n, int(opt.maxLen))
	}
	want, skip, found := listpack.Parse(c.Args[2]), max(opt.rank, -opt.rank)-1, c.places[:0]
	for i, e := range l.Walk(start, n, opt.rank < 0) {
		if !e.Equal(want) {
			continue
		}
		if skip--; skip >= 0 {
			continue
		}
		if found = append(found, i); int64(len(found)) == opt.count {
			break
		}
	}
	if opt.counted {
		c.Out.Array(len(found))
	} else if len(found) == 0 {
		c.Out.Null()
	}
	for _, i := range found {
		c.Out.Int(int64(i))
	}
	c.keepPlaces(found)
}
