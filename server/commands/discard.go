package commands

import (
	"github.com/picket-ha/picket/internal/slot"
	"github.com/picket-ha/picket/server/keyspace"
	"github.com/picket-ha/picket/server/listpack"
)

// Discard deletes the keys that one step of [keyspace.DB.Walk] finds in database 0,
// and returns the next cursor. They live on in another shard, so there is no event.
func (c *Context) Discard(cursor int, slots *slot.Set) int {
	c.DB = 0
	c.rewrite.begin(wordDel)
	cursor = c.db().Walk(cursor, slots, func(name []byte) { c.rewrite.addCopy(listpack.Entry{Text: name}) })
	names := c.rewrite.args[1:]
	for _, name := range names {
		k := keyspace.NewKey(name)
		c.db().Delete(k)
		c.changed(k)
	}
	if len(names) > 0 {
		c.propagateRewrite()
	}
	return cursor
}
