package commands

import (
	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/server/bitmap"
	"github.com/picket-ha/picket/server/keyspace"
)

func bitmapSpecs() []Spec {
	bitOpKeys := command.Keys{First: 2, Last: -1, Step: 1}.With(command.Overwrites, command.Reads)
	fieldKeys := oneKey
	fieldKeys.Find, fieldKeys.Steady = findBitFieldKey, true
	return inCategory(command.CatBitmap, []Spec{
		{Name: "setbit", Arity: 4, Flags: grow, Keys: oneKey, Handler: setBit, Summary: "Set or clear a bit of a value."},
		{Name: "getbit", Arity: 3, Flags: readFast, Keys: oneKey, Handler: getBit, Summary: "Return a bit of a value."},
		{Name: "bitcount", Arity: -2, Flags: read, Keys: oneKey, Handler: bitCount, Summary: "Count the set bits of a value."},
		{Name: "bitpos", Arity: -3, Flags: read, Keys: oneKey, Handler: bitPos, Summary: "Find the first set or clear bit of a value."},
		{Name: "bitop", Arity: -4, Flags: grow, Keys: bitOpKeys, Handler: bitOp, Summary: "Store a bitwise combination of values."},
		{Name: "bitfield", Arity: -2, Flags: grow, Keys: fieldKeys, Handler: bitField, Summary: "Read and change integers of any width in a value."},
		{Name: "bitfield_ro", Arity: -2, Flags: readFast, Keys: oneKey, Handler: bitFieldRO, Summary: "Read integers of any width in a value."},
	})
}

// bitOffset parses a count of units of some bits, or else replies with the error.
func (c *Context) bitOffset(arg []byte, unit int) (int64, bool) {
	const farthest = 1 << 56 // so that the product cannot overflow
	n, ok := resp.ParseInt(arg)
	if !ok || n < 0 || n > farthest || n*int64(unit)>>3 >= c.maxBulk() {
		return 0, c.refuse("ERR bit offset is not an integer or out of range")
	}
	return n * int64(unit), true
}

// editedString ends a command that has changed the value of its key.
func (c *Context) editedString(event string) {
	c.changed(c.Key)
	c.Notify(StringEvent, event, c.Key.Name)
	c.propagate()
}

func setBit(c *Context) {
	offset, ok := c.bitOffset(c.Args[2], 1)
	if !ok {
		return
	}
	on := string(c.Args[3]) == "1"
	if !on && string(c.Args[3]) != "0" {
		c.Out.Error("ERR bit is not an integer or out of range")
		return
	}
	it, _ := c.db().Get(c.Key)
	if !c.stringOrNone(&it) {
		return
	}
	was, size := bitmap.Bit(it.Value, offset), int(offset>>3)+1
	if was != on || size > len(it.Value) {
		bitmap.SetBit(c.db().EditBytes(c.Key, size), offset, on)
		c.editedString("setbit")
	}
	c.flag(was)
}

func getBit(c *Context) {
	if offset, ok := c.bitOffset(c.Args[2], 1); ok {
		var it keyspace.Item
		if ok := c.readAs(&it, c.Key, keyspace.String); ok {
			c.flag(bitmap.Bit(it.Value, offset))
		}
	}
}

// bitRange is the "start end BYTE|BIT" of BITCOUNT and BITPOS.
type bitRange struct {
	start, end int64
	inBits     bool
}

// parseBitRange reads up to three arguments, or else replies with the error.
func (c *Context) parseBitRange(args [][]byte) (r bitRange, ok bool) {
	r.end = -1
	if len(args) == 0 {
		return r, true
	}
	if len(args) > 3 {
		return r, c.refuse(errSyntax)
	}
	if r.start, ok = c.integer(args[0]); !ok || len(args) == 1 {
		return r, ok
	}
	if len(args) == 3 {
		if r.inBits = command.Is(args[2], "bit"); !r.inBits && !command.Is(args[2], "byte") {
			return r, c.refuse(errSyntax)
		}
	}
	r.end, ok = c.integer(args[1])
	return r, ok
}

// within returns the range's first and last bits in value. They are out of
// order if it has none.
func (r bitRange) within(value []byte) (first, last int64) {
	size := int64(len(value))
	if r.inBits {
		size *= 8
	}
	if r.start < 0 {
		r.start = max(r.start+size, 0)
	}
	if r.end < 0 {
		r.end = max(r.end+size, 0)
	}
	if r.end = min(r.end, size-1); r.inBits || r.start > r.end {
		return r.start, r.end
	}
	return r.start * 8, r.end*8 + 7
}

func bitCount(c *Context) {
	if len(c.Args) == 3 {
		c.Out.Error(errSyntax)
		return
	}
	r, ok := c.parseBitRange(c.Args[2:])
	if !ok {
		return
	}
	var it keyspace.Item
	ok = c.readAs(&it, c.Key, keyspace.String)
	switch first, last := r.within(it.Value); {
	case !ok:
	case first > last || r.start < 0 && r.start > r.end:
		c.Out.Int(0)
	default:
		c.Out.Int(bitmap.Count(it.Value, first, last))
	}
}

func bitPos(c *Context) {
	bit, ok := c.integer(c.Args[2])
	if !ok {
		return
	}
	if bit != 0 && bit != 1 {
		c.Out.Error("ERR The bit argument must be 1 or 0.")
		return
	}
	r, ok := c.parseBitRange(c.Args[3:])
	if !ok {
		return
	}
	var it keyspace.Item
	ok = c.readAs(&it, c.Key, keyspace.String)
	switch first, last := r.within(it.Value); {
	case !ok:
	case it.Type == keyspace.None && bit == 0:
		c.Out.Int(0)
	case first > last:
		c.Out.Int(-1)
	default:
		at := bitmap.Find(it.Value, first, last, bit == 1)
		if endless := len(c.Args) < 5; at < 0 && bit == 0 && endless {
			at = last + 1
		}
		c.Out.Int(at)
	}
}
