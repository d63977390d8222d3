package commands

import (
	"math"
	"slices"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/server/keyspace"
	"github.com/picket-ha/picket/server/xstream"
)

func streamSpecs() []Spec {
	writes := oneKey.With(command.Writes)
	return inCategory(command.CatStream, slices.Concat([]Spec{
		{Name: "xadd", Arity: -5, Flags: growFast, Keys: writes, Handler: xadd, Summary: "Append an entry to a stream."},
		{Name: "xdel", Arity: -3, Flags: writeFast, Keys: oneKey.With(command.Deletes), Handler: xdel, Summary: "Delete entries of a stream."},
		{Name: "xtrim", Arity: -4, Flags: write, Keys: oneKey.With(command.Deletes), Handler: xtrim, Summary: "Delete the oldest entries of a stream."},
		{Name: "xsetid", Arity: -3, Flags: growFast, Keys: writes, Handler: xsetID, Summary: "Set a stream's last id and its counters."},
		{Name: "xlen", Arity: 2, Flags: readFast, Keys: oneKey.With(command.Inspects), Handler: xlen, Summary: "Return the number of entries in a stream."},
		{Name: "xrange", Arity: -4, Flags: read, Keys: oneKey, Handler: xrange, Summary: "Return the entries between two ids."},
		{Name: "xrevrange", Arity: -4, Flags: read, Keys: oneKey, Handler: xrevRange, Summary: "Return the entries between two ids, newest first."},
	}, streamReadSpecs(), streamGroupSpecs(), pendingSpecs(), streamRefSpecs(), nackSpecs(), producerSpecs(), streamInfoSpecs()))
}

const (
	errStreamID    = "ERR Invalid stream ID specified as stream command argument"
	errNoStreamKey = "ERR no such key"
)

// streamOf returns the stream in it, or nil for a missing key.
func streamOf(it *keyspace.Item) *xstream.Stream {
	s, _ := it.Object.(*xstream.Stream)
	return s
}

// openStream is openAs for a stream, which is nil for a missing key.
func (c *Context) openStream(k keyspace.Key, it *keyspace.Item) (s *xstream.Stream, ok bool) {
	ok = c.openAs(it, k, keyspace.Stream)
	return streamOf(it), ok
}

// readStream is readAs for a stream, which is nil for a missing key.
func (c *Context) readStream(k keyspace.Key) (*xstream.Stream, bool) {
	var it keyspace.Item
	ok := c.readAs(&it, k, keyspace.Stream)
	return streamOf(&it), ok
}

func newStream(it *keyspace.Item) *xstream.Stream {
	s := new(xstream.Stream)
	*it = keyspace.Item{Type: keyspace.Stream, Object: s}
	return s
}

// commitEntries ends a change to a stream's entries. A stream outlives its last one.
func (c *Context) commitEntries(it *keyspace.Item, event string) {
	c.commit(c.Key, it, 1, StreamEvent, event)
}

// commitState ends any other change to a stream. As in Redis, that is no
// change for WATCH or client tracking.
func (c *Context) commitState(k keyspace.Key, it *keyspace.Item, event string) {
	c.db().Commit(k, it)
	if c.Changes++; event != "" {
		c.Notify(StreamEvent, event, k.Name)
	}
}

// exactID parses an id, or else replies with the error.
func (c *Context) exactID(arg []byte) (xstream.ID, bool) {
	id, ok := xstream.ParseID(arg, 0)
	return id, ok || c.refuse(errStreamID)
}

// exactIDs checks a list of ids, so that a command can refuse before it acts.
func (c *Context) exactIDs(dst []xstream.ID, args [][]byte) ([]xstream.ID, bool) {
	for _, arg := range args {
		id, ok := c.exactID(arg)
		if !ok {
			return nil, false
		}
		dst = append(dst, id)
	}
	return dst, true
}

// looseID also takes - and +, and gives seq to an id that has none.
func (c *Context) looseID(arg []byte, seq uint64) (xstream.ID, bool) {
	switch string(arg) {
	case "-":
		return xstream.ID{}, true
	case "+":
		return xstream.MaxID, true
	}
	id, ok := xstream.ParseID(arg, seq)
	return id, ok || c.refuse(errStreamID)
}

// bound parses an end of a range, which a leading ( excludes.
func (c *Context) bound(arg []byte, seq uint64, inward func(xstream.ID) (xstream.ID, bool), problem string) (xstream.ID, bool) {
	if len(arg) < 2 || arg[0] != '(' {
		return c.looseID(arg, seq)
	}
	id, ok := xstream.ParseID(arg[1:], seq)
	if !ok {
		return id, c.refuse(errStreamID)
	}
	id, ok = inward(id)
	return id, ok || c.refuse(problem)
}

func (c *Context) startID(arg []byte) (xstream.ID, bool) {
	return c.bound(arg, 0, xstream.ID.Next, "ERR invalid start ID for the interval")
}

func (c *Context) idRange(start, end []byte) (from, to xstream.ID, ok bool) {
	if from, ok = c.startID(start); ok {
		to, ok = c.bound(end, math.MaxUint64, xstream.ID.Prev, "ERR invalid end ID for the interval")
	}
	return from, to, ok
}

func (c *Context) replyID(id xstream.ID) { c.Out.Bulk(id.Text(&c.streamRoom.replied)) }

func (c *Context) replyEntry(e *xstream.Entry) {
	c.Out.Array(2)
	c.replyID(e.ID)
	c.Out.Array(2 * e.Fields)
	for range e.Fields {
		name, value := e.Next()
		c.element(name)
		c.element(value)
	}
}

// replyRange replies with an array of entries, at most count unless that is 0.
func (c *Context) replyRange(s *xstream.Stream, from, to xstream.ID, reverse bool, count int64) {
	list := c.Out.BeginArray(int(min(count, int64(s.Len()))))
	for e := range s.Range(from, to, reverse) {
		c.replyEntry(&e)
		if list.Len++; int64(list.Len) == count {
			break
		}
	}
	c.Out.EndArray(list)
}

func xdel(c *Context) {
	var it keyspace.Item
	s, ok := c.openStream(c.Key, &it)
	ids := make([]xstream.ID, 0, 8)
	if s != nil {
		ids, ok = c.exactIDs(ids, c.Args[2:])
	}
	if !ok {
		return
	}
	var removed int64
	for _, id := range ids {
		if s.Delete(id) {
			removed++
		}
	}
	if c.Out.Int(removed); removed > 0 {
		c.commitEntries(&it, "xdel")
		c.propagate()
	}
}

func xlen(c *Context) {
	if s, ok := c.readStream(c.Key); s != nil {
		c.Out.Int(int64(s.Len()))
	} else if ok {
		c.Out.Int(0)
	}
}

func xrange(c *Context)    { c.streamRange(c.Args[2], c.Args[3], false) }
func xrevRange(c *Context) { c.streamRange(c.Args[3], c.Args[2], true) }

func (c *Context) streamRange(start, end []byte, reverse bool) {
	from, to, ok := c.idRange(start, end)
	count := int64(math.MaxInt64)
	for args := c.Args[4:]; ok && len(args) > 0; args = args[2:] {
		if len(args) < 2 || !command.Is(args[0], "count") {
			c.Out.Error(errSyntax)
			return
		}
		count, ok = c.integer(args[1])
	}
	if !ok {
		return
	}
	switch s, ok := c.readStream(c.Key); {
	case !ok:
	case s == nil:
		c.Out.Array(0)
	case count <= 0:
		c.Out.NullArray()
	default:
		c.replyRange(s, from, to, reverse, count)
	}
}
