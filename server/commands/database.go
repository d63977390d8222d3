package commands

import (
	"bytes"
	"math"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/server/keyspace"
)

func databaseSpecs() []Spec {
	const dangerous = command.CatDangerous
	return inCategory(command.CatKeyspace, []Spec{
		{Name: "dbsize", Arity: 1, Flags: readFast, Handler: dbSize, Summary: "Return the number of keys."},
		{Name: "keys", Arity: 2, Flags: read, ACL: dangerous, Handler: keys, Summary: "Return all keys that match a pattern."},
		{Name: "scan", Arity: -2, Flags: read, Handler: scan, Summary: "Go through the keys, a few at a time."},
		{Name: "randomkey", Arity: 1, Flags: read, Handler: randomKey, Summary: "Return a random key."},
		{Name: "flushdb", Arity: -1, Flags: write, ACL: dangerous, Handler: flushDB, Summary: "Delete all keys of the database."},
		{Name: "flushall", Arity: -1, Flags: write, ACL: dangerous, Handler: flushAll, Summary: "Delete all keys of every database."},
		{Name: "swapdb", Arity: 3, Flags: writeFast, ACL: dangerous, Handler: swapDB, Summary: "Exchange two databases."},
	})
}

const errDBRange = "ERR DB index is out of range"

func fitsInt32(n int64) bool  { return n == int64(int32(n)) }
func isDatabase(n int64) bool { return 0 <= n && n < keyspace.Databases }

// database returns the database that arg numbers, or else replies with the error.
func (c *Context) database(arg []byte) (*keyspace.DB, bool) {
	switch n, ok := c.integer(arg); {
	case !ok:
	case !fitsInt32(n):
		c.Out.Errorf("ERR value is out of range, value must between %d and %d", math.MinInt32, math.MaxInt32)
	case !isDatabase(n):
		c.Out.Error(errDBRange)
	default:
		return c.Keys.DB(int(n)), true
	}
	return nil, false
}

func dbSize(c *Context) { c.Out.Int(int64(c.db().Len() - c.db().Hidden())) }

// matches gathers the names that match a pattern, since an array's length goes
// before its elements.
type matches struct {
	pattern []byte
	found   resp.Writer
	count   int
}

var matchAll = []byte("*")

func (m *matches) offer(name []byte) {
	if selects(m.pattern, name) {
		m.found.Bulk(name)
		m.count++
	}
}

func (m *matches) reply(out *resp.Writer) {
	out.Array(m.count)
	out.Buf = append(out.Buf, m.found.Buf...)
}

func keys(c *Context) {
	m := matches{pattern: c.Args[1]}
	for name := range c.db().All {
		m.offer(name)
	}
	m.reply(c.Out)
}

type scanOptions struct {
	pattern  []byte
	count    int64
	typeName []byte
	byType   bool
	// HSCAN sets takesNoValues before parse.
	takesNoValues, noValues bool
}

func (o *scanOptions) parse(c *Context, args [][]byte) (ok bool) {
	const defaultCount = 10
	o.pattern, o.count = matchAll, defaultCount
	for len(args) > 0 {
		if o.takesNoValues && command.Is(args[0], "novalues") {
			o.noValues, args = true, args[1:]
			continue
		}
		if len(args) < 2 {
			return c.refuse(errSyntax)
		}
		word, value := args[0], args[1]
		switch args = args[2:]; {
		case command.Is(word, "match"):
			o.pattern = value
		case command.Is(word, "type"):
			o.typeName, o.byType = value, true
		case command.Is(word, "count"):
			if o.count, ok = c.integer(value); !ok {
				return false
			}
			if o.count < 1 {
				return c.refuse(errSyntax)
			}
		default:
			return c.refuse(errSyntax)
		}
	}
	return true
}

func scan(c *Context) {
	var opt scanOptions
	cursor, ok := c.cursor(c.Args[1])
	if !ok || !opt.parse(c, c.Args[2:]) {
		return
	}
	m := matches{pattern: opt.pattern, found: resp.Writer{Buf: c.buffer(0)}}
	cursor = c.db().Scan(cursor, int(min(opt.count, math.MaxInt)), func(name []byte, t keyspace.Type) {
		if !opt.byType || bytes.EqualFold(opt.typeName, []byte(t.String())) {
			m.offer(name)
		}
	})
	c.Out.Array(2)
	c.Out.BulkInt(int64(cursor))
	m.reply(c.Out)
}

func randomKey(c *Context) {
	if name, ok := c.db().RandomKey(); ok {
		c.Out.Bulk(name)
	} else {
		c.Out.Null()
	}
}

func flushDB(c *Context)  { c.flush(c.DB, c.DB+1) }
func flushAll(c *Context) { c.flush(0, keyspace.Databases) }

// flush empties a range of databases. It takes constant time, SYNC or ASYNC.
func (c *Context) flush(from, to int) {
	if mode := c.Args[1:]; len(mode) > 1 || len(mode) == 1 && !command.Is(mode[0], "sync") && !command.Is(mode[0], "async") {
		c.Out.Error(errSyntax)
		return
	}
	for i := from; i < to; i++ {
		c.Host.Flushed(i)
		c.Changes += int64(c.Keys.DB(i).Len())
		c.Keys.DB(i).Flush()
	}
	if to-from == keyspace.Databases && c.OnFlushAll != nil {
		c.OnFlushAll()
	}
	c.propagate()
	c.Out.OK()
}

func swapDB(c *Context) {
	var dbs [2]int64
	for i, which := range [...]string{"first", "second"} {
		var ok bool
		if dbs[i], ok = resp.ParseInt(c.Args[i+1]); !ok || !fitsInt32(dbs[i]) {
			c.Out.Error("ERR invalid " + which + " DB index")
			return
		}
	}
	if !isDatabase(dbs[0]) || !isDatabase(dbs[1]) {
		c.Out.Error(errDBRange)
		return
	}
	if a, b := int(dbs[0]), int(dbs[1]); a != b {
		c.Host.Flushed(a)
		c.Host.Flushed(b)
		c.Keys.Swap(a, b)
	}
	c.Changes++
	c.propagate()
	c.Out.OK()
}
