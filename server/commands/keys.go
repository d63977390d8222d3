package commands

import (
	"bytes"
	"time"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/server/keyspace"
)

func keySpecs() []Spec {
	subject := command.Keys{First: 2, Last: 2, Step: 1, Access: command.Inspects}
	return inCategory(command.CatKeyspace, []Spec{
		{Name: "del", Arity: -2, Flags: write, Keys: allKeys.With(command.Removes), Handler: del, Summary: "Delete keys."},
		{Name: "unlink", Arity: -2, Flags: writeFast, Keys: allKeys.With(command.Removes), Handler: del, Summary: "Delete keys, as DEL does."},
		{Name: "exists", Arity: -2, Flags: readFast, Keys: allKeys.With(command.Inspects), Handler: countKeys((*keyspace.DB).Peek), Summary: "Count the keys that exist."},
		{Name: "touch", Arity: -2, Flags: readFast, Keys: allKeys.With(command.Inspects), Handler: countKeys((*keyspace.DB).Get), Summary: "Mark keys as just used."},
		{Name: "type", Arity: 2, Flags: readFast, Keys: oneKey.With(command.Inspects), Handler: typeOf, Summary: "Return the type of a key's value."},
		{Name: "rename", Arity: 3, Flags: write, Keys: twoKeys.With(command.Pops, command.Overwrites), Handler: rename, Summary: "Rename a key."},
		{Name: "renamenx", Arity: 3, Flags: writeFast, Keys: twoKeys.With(command.Pops, command.Creates), Handler: renameNX, Summary: "Rename a key, unless the new name is taken."},
		{Name: "copy", Arity: -3, Flags: grow, Keys: twoKeys.With(command.Reads, command.Overwrites), Handler: copyKey, Summary: "Copy a key."},
		{Name: "move", Arity: 3, Flags: writeFast, Keys: oneKey, Handler: move, Summary: "Move a key to another database."},
		{Name: "object", Arity: -2, Summary: "Inspect how a key is kept.", Subcommands: []Spec{
			{Name: "encoding", Arity: 3, Flags: read, Keys: subject, Handler: object(encoding), Syntax: "<key>", Summary: "Return the encoding that Redis would use."},
			{Name: "freq", Arity: 3, Flags: read, Keys: subject, Handler: object(frequency), Syntax: "<key>", Summary: "Return the logarithmic count of the key's uses."},
			{Name: "idletime", Arity: 3, Flags: read, Keys: subject, Handler: object(idleTime), Syntax: "<key>", Summary: "Return the seconds since the key was last used."},
			{Name: "refcount", Arity: 3, Flags: read, Keys: subject, Handler: object(refCount), Syntax: "<key>", Summary: "Return 1, for keys never share a value."},
		}},
	})
}

const errSameObject = "ERR source and destination objects are the same"

func del(c *Context) {
	var deleted int64
	for i := 1; i < len(c.Args); i++ {
		if k := c.key(i); c.db().Delete(k) {
			c.changed(k)
			c.Notify(GenericEvent, "del", k.Name)
			deleted++
		}
	}
	if deleted > 0 {
		c.propagate()
	}
	c.Out.Int(deleted)
}

func countKeys(lookup func(*keyspace.DB, keyspace.Key) (keyspace.Item, bool)) func(*Context) {
	return func(c *Context) {
		var n int64
		for i := 1; i < len(c.Args); i++ {
			if _, found := lookup(c.db(), c.key(i)); c.counted(found) {
				n++
			}
		}
		c.Out.Int(n)
	}
}

func typeOf(c *Context) {
	it, found := c.db().Peek(c.Key)
	c.counted(found)
	c.Out.Status(it.Type.String())
}

func exists(db *keyspace.DB, k keyspace.Key) bool {
	_, found := db.Peek(k)
	return found
}

// moveKey gives the command's key, which exists, another name or database.
func (c *Context) moveKey(to *keyspace.DB, dst keyspace.Key) {
	c.db().Move(c.Key, to, dst)
	c.changed(c.Key)
	c.changedIn(to.Index(), dst)
	left, arrived := "rename_from", "rename_to"
	if to != c.db() {
		left, arrived = "move_from", "move_to"
	}
	c.Notify(GenericEvent, left, c.Key.Name)
	c.NotifyIn(to.Index(), GenericEvent, arrived, dst.Name)
	c.propagate()
}

func (c *Context) keyExists() bool { return exists(c.db(), c.Key) || c.refuse("ERR no such key") }

func rename(c *Context) {
	if !c.keyExists() {
		return
	}
	if !bytes.Equal(c.Args[1], c.Args[2]) {
		c.moveKey(c.db(), c.key(2))
	}
	c.Out.OK()
}

func renameNX(c *Context) {
	if !c.keyExists() {
		return
	}
	dst := c.key(2)
	free := !exists(c.db(), dst)
	if free {
		c.moveKey(c.db(), dst)
	}
	c.flag(free)
}

func move(c *Context) {
	to, ok := c.database(c.Args[2])
	if !ok {
		return
	}
	if to == c.db() {
		c.Out.Error(errSameObject)
		return
	}
	possible := exists(c.db(), c.Key) && !exists(to, c.Key)
	if possible {
		c.moveKey(to, c.Key)
	}
	c.flag(possible)
}

func copyKey(c *Context) {
	to, replace, ok := c.db(), false, true
	for i := 3; ok && i < len(c.Args); i++ {
		switch arg := c.Args[i]; {
		case command.Is(arg, "replace"):
			replace = true
		case command.Is(arg, "db") && i+1 < len(c.Args):
			i++
			to, ok = c.database(c.Args[i])
		default:
			ok = c.refuse(errSyntax)
		}
	}
	if !ok {
		return
	}
	if to == c.db() && bytes.Equal(c.Args[1], c.Args[2]) {
		c.Out.Error(errSameObject)
		return
	}
	dst := c.key(2)
	it, found := c.db().Get(c.Key)
	possible := c.counted(found) && (replace || !exists(to, dst))
	if possible {
		if it.Object != nil {
			it.Object = it.Object.Clone()
		}
		to.Set(dst, it)
		c.changedIn(to.Index(), dst)
		c.NotifyIn(to.Index(), GenericEvent, "copy_to", dst.Name)
		c.propagate()
	}
	c.flag(possible)
}

// object makes a subcommand of OBJECT, which replies with null for a missing key.
func object(describe func(*Context, keyspace.Item)) func(*Context) {
	return func(c *Context) {
		if it, found := c.db().Peek(c.Key); c.counted(found) {
			describe(c, it)
		} else {
			c.Out.Null()
		}
	}
}

func encoding(c *Context, it keyspace.Item) {
	const longestEmbedded = 44
	switch _, isInt := resp.ParseInt(it.Value); {
	case it.Type != keyspace.String:
		c.Out.BulkString(collectionEncoding(&it))
	case it.Edited || len(it.Value) > longestEmbedded:
		c.Out.BulkString("raw")
	case isInt:
		c.Out.BulkString("int")
	default:
		c.Out.BulkString("embstr")
	}
}

func idleTime(c *Context, _ keyspace.Item) {
	if !c.Keys.CountsUses() || c.refuse(errNoIdle) {
		idle, _ := c.db().Idle(c.Key)
		c.Out.Int(int64(idle / time.Second))
	}
}

func refCount(c *Context, _ keyspace.Item) { c.Out.Int(1) }
