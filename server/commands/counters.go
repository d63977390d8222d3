package commands

import (
	"math"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/server/keyspace"
)

func counterSpecs() []Spec {
	return inCategory(command.CatString, []Spec{
		{Name: "incr", Arity: 2, Flags: growFast, Keys: oneKey, Handler: incr, Summary: "Add one to an integer."},
		{Name: "decr", Arity: 2, Flags: growFast, Keys: oneKey, Handler: decr, Summary: "Subtract one from an integer."},
		{Name: "incrby", Arity: 3, Flags: growFast, Keys: oneKey, Handler: incrBy, Summary: "Add to an integer."},
		{Name: "decrby", Arity: 3, Flags: growFast, Keys: oneKey, Handler: decrBy, Summary: "Subtract from an integer."},
		{Name: "incrbyfloat", Arity: 3, Flags: growFast, Keys: oneKey, Handler: incrByFloat, Summary: "Add to a floating-point number."},
	})
}

func incr(c *Context) { c.add(1) }
func decr(c *Context) { c.add(-1) }

func incrBy(c *Context) {
	if n, ok := c.integer(c.Args[2]); ok {
		c.add(n)
	}
}

func decrBy(c *Context) {
	switch n, ok := c.integer(c.Args[2]); {
	case !ok:
	case n == math.MinInt64:
		c.Out.Error("ERR decrement would overflow")
	default:
		c.add(-n)
	}
}

func (c *Context) add(delta int64) {
	var it keyspace.Item
	ok := c.db().OpenToReplace(c.Key, keyspace.String, &it)
	var n int64
	if ok {
		if !c.stringOrNone(&it) {
			return
		}
		if n, ok = c.integer(it.Value); !ok {
			return
		}
	}
	sum, ok := c.sum(n, delta)
	if !ok {
		return
	}
	it.Type, it.Value, it.Edited = keyspace.String, c.decimal(sum), false
	c.db().Commit(c.Key, &it)
	c.changed(c.Key)
	c.Notify(StringEvent, "incrby", c.Key.Name)
	c.propagate()
	c.Out.Int(sum)
}

// sum adds integers, or else replies with the error.
func (c *Context) sum(n, delta int64) (int64, bool) {
	sum := n + delta
	return sum, (sum < n) == (delta < 0) || c.refuse("ERR increment or decrement would overflow")
}

// floatSum returns the text of x plus y, or else replies with the error.
// The text is valid until the next call.
func (c *Context) floatSum(x, y extended) ([]byte, bool) {
	sum := x.plus(y)
	if x.infinite || y.infinite || sum.exp > extendedMaxExp {
		return nil, c.refuse("ERR increment would produce NaN or Infinity")
	}
	return sum.text(&c.floatText), true
}

func incrByFloat(c *Context) {
	var it keyspace.Item
	found := c.db().Read(c.Key, &it)
	if !c.stringOrNone(&it) {
		return
	}
	var x extended
	y, ok := parseExtended(c.Args[2])
	if ok && found {
		x, ok = parseExtended(it.Value)
	}
	if !ok {
		c.Out.Error("ERR value is not a valid float")
		return
	}
	text, ok := c.floatSum(x, y)
	if !ok {
		return
	}
	c.setString(c.Key, text, it.ExpireAt)
	c.Notify(StringEvent, "incrbyfloat", c.Key.Name)
	c.propagateAs(wordSet, c.Key.Name, text, wordKeepTTL)
	c.Out.Bulk(text)
}
