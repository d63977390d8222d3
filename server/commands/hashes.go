package commands

import (
	"slices"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/server/collection"
	"github.com/picket-ha/picket/server/keyspace"
	"github.com/picket-ha/picket/server/listpack"
)

func hashSpecs() []Spec {
	written, inspected := oneKey.With(command.Writes), oneKey.With(command.Inspects)
	return inCategory(command.CatHash, append(fieldExpirySpecs(), []Spec{
		{Name: "hset", Arity: -4, Flags: growFast, Keys: written.Naming(2), Handler: hset, Summary: "Give fields of a hash values."},
		{Name: "hmset", Arity: -4, Flags: growFast, Keys: written.Naming(2), Handler: hmset, Summary: "The older form of HSET."},
		{Name: "hsetnx", Arity: 4, Flags: growFast, Keys: oneKey.With(command.Inserts).Naming(2), Handler: hsetNX, Summary: "Give a field a value, unless it exists."},
		{Name: "hincrby", Arity: 4, Flags: growFast, Keys: oneKey.Naming(2), Handler: hincrBy, Summary: "Add to the integer in a field."},
		{Name: "hincrbyfloat", Arity: 4, Flags: growFast, Keys: oneKey.Naming(2), Handler: hincrByFloat, Summary: "Add to the floating-point number in a field."},
		{Name: "hdel", Arity: -3, Flags: writeFast, Keys: oneKey.With(command.Deletes).Naming(2), Handler: hdel, Summary: "Remove fields from a hash."},
		{Name: "hget", Arity: 3, Flags: readFast, Keys: oneKey.Naming(2), Handler: hget, Summary: "Return the value of a field."},
		{Name: "hmget", Arity: -3, Flags: readFast, Keys: oneKey.Naming(2), Handler: hmget, Summary: "Return the values of several fields."},
		{Name: "hexists", Arity: 3, Flags: readFast, Keys: inspected.Naming(2), Handler: hexists, Summary: "Tell whether a hash has a field."},
		{Name: "hlen", Arity: 2, Flags: readFast, Keys: inspected, Handler: hlen, Summary: "Return the number of fields."},
		{Name: "hstrlen", Arity: 3, Flags: readFast, Keys: inspected.Naming(2), Handler: hstrlen, Summary: "Return the length of a field's value."},
		{Name: "hgetall", Arity: 2, Flags: read, Keys: oneKey, Handler: hashContents(true, true), Summary: "Return all fields and values."},
		{Name: "hkeys", Arity: 2, Flags: read, Keys: oneKey, Handler: hashContents(true, false), Summary: "Return all fields."},
		{Name: "hvals", Arity: 2, Flags: read, Keys: oneKey, Handler: hashContents(false, true), Summary: "Return all values."},
		{Name: "hrandfield", Arity: -2, Flags: read, Keys: oneKey, Handler: hrandfield, Summary: "Return random fields."},
		{Name: "hscan", Arity: -3, Flags: read, Keys: oneKey, Handler: hscan, Summary: "Go through a hash, a few fields at a time."},
	}...))
}

var (
	wordHSet   = []byte("HSET")
	wordHDel   = []byte("HDEL")
	wordFields = []byte("FIELDS")
)

// storedHash is a hash with the Item that it came from.
type storedHash struct {
	collection.Hash
	item keyspace.Item
}

// loadHash hides expired fields, except from a master's stream.
func (c *Context) loadHash(h *collection.Hash, it *keyspace.Item) {
	if c.fromMaster() {
		h.Load(it, 0)
	} else {
		h.Load(it, c.Keys.Now())
	}
}

func (c *Context) readHash(h *collection.Hash) bool {
	var it keyspace.Item
	ok := c.readAs(&it, c.Key, keyspace.Hash)
	if c.loadHash(h, &it); h.HasHidden() && c.Keys.Expiry == keyspace.DeleteExpired {
		c.expireFields(c.Key, nil)
		it, _ = c.db().Peek(c.Key)
		c.loadHash(h, &it)
	}
	return ok
}

// openHash opens the command's key. On a master no argument is then an expired
// field, which a replica would take for a live one.
func (c *Context) openHash(h *storedHash) (ok bool) {
	ok, h.Opener = c.openAs(&h.item, c.Key, keyspace.Hash), c.db()
	if c.loadHash(&h.Hash, &h.item); h.HasHidden() && c.Keys.Expiry == keyspace.DeleteExpired {
		c.expireFields(c.Key, c.Args[2:])
		c.openAs(&h.item, c.Key, keyspace.Hash)
		c.loadHash(&h.Hash, &h.item)
	}
	return ok
}

func (c *Context) commitHash(k keyspace.Key, h *storedHash, event string) {
	h.Store(&h.item)
	c.commit(k, &h.item, h.Stored(), HashEvent, event)
}

// setFields is HSET up to its reply.
func (c *Context) setFields() (added int64, ok bool) {
	var h storedHash
	if len(c.Args)%2 != 0 {
		return 0, c.refuseArity()
	}
	if !c.openHash(&h) {
		return 0, false
	}
	for i := 2; i < len(c.Args); i += 2 {
		if h.Set(c.Args[i], c.Args[i+1], 0, c.Limits) {
			added++
		}
	}
	c.commitHash(c.Key, &h, "hset")
	c.tally(len(c.Args)/2 - 1)
	c.propagate()
	return added, true
}

func hset(c *Context) {
	if added, ok := c.setFields(); ok {
		c.Out.Int(added)
	}
}

func hmset(c *Context) {
	if _, ok := c.setFields(); ok {
		c.Out.OK()
	}
}

func hsetNX(c *Context) {
	var h storedHash
	if !c.openHash(&h) {
		return
	}
	_, found := h.Find(c.Args[2])
	if !found {
		h.Set(c.Args[2], c.Args[3], 0, c.Limits)
		c.commitHash(c.Key, &h, "hset")
		c.propagate()
	}
	c.flag(!found)
}

// counter returns the value of the command's field, or 0 for a missing one, and its expiry.
func (c *Context) counter(h *storedHash) (value []byte, expireAt int64) {
	place, found := h.Find(c.Args[2])
	if !found {
		return c.decimal(0), 0
	}
	return h.Value(place).Bytes((*listpack.Digits)(&c.digits)), h.ExpireAt(place)
}

func hincrBy(c *Context) {
	var h storedHash
	delta, ok := c.integer(c.Args[3])
	if !ok || !c.openHash(&h) {
		return
	}
	value, _ := c.counter(&h)
	old := listpack.Parse(value)
	if !old.IsInt() {
		c.Out.Error("ERR hash value is not an integer")
		return
	}
	if sum, ok := c.sum(old.Int, delta); ok {
		h.Set(c.Args[2], c.decimal(sum), collection.KeepTTL, c.Limits)
		c.commitHash(c.Key, &h, "hincrby")
		c.propagate()
		c.Out.Int(sum)
	}
}

func hincrByFloat(c *Context) {
	var h storedHash
	delta, ok := parseExtended(c.Args[3])
	switch {
	case !ok:
		c.Out.Error("ERR value is not a valid float")
		return
	case delta.infinite:
		c.Out.Error("ERR value is NaN or Infinity")
		return
	case !c.openHash(&h):
		return
	}
	value, expireAt := c.counter(&h)
	old, ok := parseExtended(value)
	if !ok {
		c.Out.Error("ERR hash value is not a float")
		return
	}
	text, ok := c.floatSum(old, delta)
	if !ok {
		return
	}
	h.Set(c.Args[2], text, collection.KeepTTL, c.Limits)
	c.commitHash(c.Key, &h, "hincrbyfloat")
	if expireAt == 0 {
		c.propagateAs(wordHSet, c.Key.Name, c.Args[2], text)
	} else {
		c.propagateFields(&h, [][]byte{c.Args[2], text})
	}
	c.Out.Bulk(text)
}

func hdel(c *Context) {
	var h storedHash
	if !c.openHash(&h) {
		return
	}
	var removed int64
	for _, field := range c.Args[2:] {
		if place, found := h.Find(field); found {
			h.RemoveAt(place)
			removed++
		}
	}
	if removed > 0 {
		c.commitHash(c.Key, &h, "hdel")
		c.tally(int(removed))
		c.propagate()
	}
	c.Out.Int(removed)
}

// replyField replies with the value of a field, or with null.
func (c *Context) replyField(h *collection.Hash, field []byte) (place int, found bool) {
	if place, found = h.Find(field); found {
		c.element(h.Value(place))
	} else {
		c.Out.Null()
	}
	return place, found
}

func hget(c *Context) {
	var h collection.Hash
	if c.readHash(&h) {
		c.replyField(&h, c.Args[2])
	}
}

func hmget(c *Context) {
	var h collection.Hash
	if c.readHash(&h) {
		c.Out.Array(len(c.Args) - 2)
		for _, field := range c.Args[2:] {
			c.replyField(&h, field)
		}
	}
}

func hexists(c *Context) {
	var h collection.Hash
	if c.readHash(&h) {
		_, found := h.Find(c.Args[2])
		c.flag(found)
	}
}

func hlen(c *Context) {
	var h collection.Hash
	if c.readHash(&h) {
		c.Out.Int(int64(h.Len()))
	}
}

func hstrlen(c *Context) {
	var h collection.Hash
	if !c.readHash(&h) {
		return
	}
	var value []byte
	if place, found := h.Find(c.Args[2]); found {
		value = h.Value(place).Bytes((*listpack.Digits)(&c.digits))
	}
	c.Out.Int(int64(len(value)))
}

func hashContents(fields, values bool) func(*Context) {
	return func(c *Context) {
		var h collection.Hash
		if !c.readHash(&h) {
			return
		}
		if fields && values {
			c.Out.Map(h.Len())
		} else {
			c.Out.Array(h.Len())
		}
		for field, value := range h.All {
			if fields {
				c.element(field)
			}
			if values {
				c.element(value)
			}
		}
	}
}

func hrandfield(c *Context) {
	d, ok := c.parseDraw("withvalues")
	if !ok {
		return
	}
	var h collection.Hash
	if !c.readHash(&h) {
		return
	}
	var hidden, standIns []int
	for place := range h.Hidden {
		hidden = append(hidden, place)
	}
	slices.Sort(hidden)
	size := h.Stored() - len(hidden)
	// Each hidden place below size is stood in for by a live one above.
	for place := size; place < h.Stored(); place++ {
		if !h.IsHidden(place) {
			standIns = append(standIns, place)
		}
	}
	live := func(place int) int {
		if i, found := slices.BinarySearch(hidden, place); found {
			return standIns[i]
		}
		return place
	}
	c.drawMembers(d, &members{
		size: size, pack: h.Listpack(),
		name:  func(place int) listpack.Entry { return h.Field(live(place)) },
		value: func(place int) { c.element(h.Value(live(place))) },
	})
}

func hscan(c *Context) {
	cursor, ok := c.cursor(c.Args[2])
	if !ok {
		return
	}
	var h collection.Hash
	if c.readHash(&h) {
		c.scanMembers(cursor, &members{
			size: h.Stored(), pack: h.Listpack(), name: h.Field, hidden: h.IsHidden,
			value: func(place int) { c.element(h.Value(place)) },
		})
	}
}
