package commands

import (
	"github.com/picket-ha/picket/server/collection"
	"github.com/picket-ha/picket/server/keyspace"
	"github.com/picket-ha/picket/server/listpack"
)

// A collection is either packed bytes or a keyspace.Object. A command that
// reads one calls readAs. One that changes it calls openAs, edits the Item, and
// ends with commit.

// maxRoom bounds the room that is made ahead for what a command may add.
const maxRoom = 8 << 10

// holds reports whether a lookup gave this type or nothing, and otherwise
// replies with the error.
func (c *Context) holds(it *keyspace.Item, t keyspace.Type) bool {
	return it.Type == t || it.Type == keyspace.None || c.refuse(errWrongType)
}

// only keeps the bytes of one type from ever being read as another's.
func (c *Context) only(it *keyspace.Item, t keyspace.Type) bool {
	ok := c.holds(it, t)
	if !ok {
		*it = keyspace.Item{}
	}
	return ok
}

// readAs sets the zero Item it to what k holds, or else replies that that has
// the wrong type. A missing key leaves it zero.
func (c *Context) readAs(it *keyspace.Item, k keyspace.Key, t keyspace.Type) bool {
	c.counted(c.db().Read(k, it))
	return c.only(it, t)
}

// openAs is readAs for a command that may change the value, under the rules of
// [keyspace.DB.Open]. adding is the arguments that may go into a packed value.
func (c *Context) openAs(it *keyspace.Item, k keyspace.Key, t keyspace.Type, adding ...[]byte) bool {
	room := 0
	for _, arg := range adding {
		room += max(listpack.Entry{Text: arg}.Size(), listpack.MaxIntSize)
	}
	c.db().Open(k, t, min(room, maxRoom), it)
	return c.only(it, t)
}

// commit stores an edited collection, which keeps its expiry, and raises the
// event unless that is "". One with no elements left is deleted. Replication
// is up to the caller.
func (c *Context) commit(k keyspace.Key, it *keyspace.Item, size int, class Class, event string) {
	if size > 0 {
		c.db().Commit(k, it)
	} else {
		c.db().Delete(k)
	}
	c.changed(k)
	if event != "" {
		c.Notify(class, event, k.Name)
	}
	if size == 0 {
		c.Notify(GenericEvent, "del", k.Name)
	}
}

// storeResult ends a command such as SUNIONSTORE. It puts a new collection in
// place of whatever k holds, replicates the request, and replies with the size.
func (c *Context) storeResult(k keyspace.Key, it *keyspace.Item, size int, class Class, event string) {
	if size == 0 {
		event = ""
	}
	if size > 0 || exists(c.db(), k) {
		c.commit(k, it, size, class, event)
		c.propagate()
	}
	c.Out.Int(int64(size))
}

// element replies with an element of a collection.
func (c *Context) element(e listpack.Entry) {
	if e.IsInt() {
		c.Out.BulkInt(e.Int)
	} else {
		c.Out.Bulk(e.Text)
	}
}

// elements replies with the n elements of p from a position on.
func (c *Context) elements(p listpack.Pack, pos, n int) {
	for range n {
		var e listpack.Entry
		if e, pos = p.Read(pos); e.IsInt() {
			c.Out.BulkInt(e.Int)
		} else {
			c.Out.Bulk(e.Text)
		}
	}
}

// atLeast parses an integer with a lower bound, or else replies with problem.
func (c *Context) atLeast(arg []byte, least int64, problem string) (int64, bool) {
	e := listpack.Parse(arg)
	return e.Int, e.IsInt() && e.Int >= least || c.refuse(problem)
}

const errNotPositive = "ERR value is out of range, must be positive"

// collectionEncoding is OBJECT ENCODING for any type but a string.
func collectionEncoding(it *keyspace.Item) string {
	if it.Object != nil {
		return it.Object.Encoding()
	}
	if s := collection.SetOf(it); it.Type == keyspace.Set && s.IsIntset() {
		return "intset"
	}
	if h := collection.HashOf(it, 0); it.Type == keyspace.Hash && h.IsTable() {
		return "hashtable"
	}
	if it.Type == keyspace.Bloom {
		return "raw"
	}
	return "listpack"
}
