package commands

import (
	"bytes"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/server/bitmap"
	"github.com/picket-ha/picket/server/keyspace"
)

type fieldVerb uint8

const (
	fieldGet fieldVerb = iota
	fieldSet
	fieldAdd
)

// fieldOp is one operation of BITFIELD.
type fieldOp struct {
	bitmap.Field
	verb     fieldVerb
	overflow bitmap.Overflow
	operand  int64
}

// findBitFieldKey asks only to read for a BITFIELD that cannot write.
func findBitFieldKey(args [][]byte) []command.Key {
	for _, arg := range args[2:] {
		if command.Is(arg, "set") || command.Is(arg, "incrby") {
			return []command.Key{{Index: 1, Access: command.ReadsWrites}}
		}
	}
	return []command.Key{{Index: 1, Access: command.Reads}}
}

// parseFieldOps appends the operations to ops, or else replies with the error.
// size is the length that the value needs for them to write, or 0 if none does.
func (c *Context) parseFieldOps(ops []fieldOp) (_ []fieldOp, size int64, ok bool) {
	var op fieldOp
	for args := c.Args[2:]; len(args) > 0; {
		switch word := args[0]; {
		case command.Is(word, "overflow") && len(args) >= 2:
			if op.overflow, ok = c.overflowMode(args[1]); !ok {
				return nil, 0, false
			}
			args = args[2:]
			continue
		case command.Is(word, "get") && len(args) >= 3:
			op.verb = fieldGet
		case command.Is(word, "set") && len(args) >= 4:
			op.verb = fieldSet
		case command.Is(word, "incrby") && len(args) >= 4:
			op.verb = fieldAdd
		default:
			return nil, 0, c.refuse(errSyntax)
		}
		if op.Field, ok = c.parseField(args[1], args[2]); !ok {
			return nil, 0, false
		}
		if args = args[3:]; op.verb != fieldGet {
			if op.operand, ok = c.integer(args[0]); !ok {
				return nil, 0, false
			}
			args, size = args[1:], max(size, op.End())
		}
		ops = append(ops, op)
	}
	return ops, size, true
}

func (c *Context) overflowMode(arg []byte) (bitmap.Overflow, bool) {
	switch {
	case command.Is(arg, "wrap"):
		return bitmap.Wrap, true
	case command.Is(arg, "sat"):
		return bitmap.Saturate, true
	}
	return bitmap.Fail, command.Is(arg, "fail") || c.refuse("ERR Invalid OVERFLOW type specified")
}

// parseField reads a type such as u8, and an offset in bits or, after #, in fields.
func (c *Context) parseField(kind, offset []byte) (f bitmap.Field, ok bool) {
	var width int64
	if len(kind) > 0 && (kind[0] == 'i' || kind[0] == 'u') {
		f.Signed = kind[0] == 'i'
		width, _ = resp.ParseInt(kind[1:])
	}
	if width < 1 || width > 64 || width == 64 && !f.Signed {
		return f, c.refuse("ERR Invalid bitfield type. Use something like i16 u8. Note that u64 is not supported but i64 is.")
	}
	f.Width = int(width)
	unit := 1
	if index, found := bytes.CutPrefix(offset, []byte("#")); found {
		offset, unit = index, f.Width
	}
	f.Offset, ok = c.bitOffset(offset, unit)
	return f, ok
}

func bitField(c *Context) {
	switch ops, size, ok := c.parseFieldOps(make([]fieldOp, 0, 8)); {
	case !ok:
	case size == 0:
		c.readFields(ops)
	default:
		c.writeFields(ops, int(size))
	}
}

func bitFieldRO(c *Context) {
	switch ops, size, ok := c.parseFieldOps(make([]fieldOp, 0, 8)); {
	case !ok:
	case size == 0:
		c.readFields(ops)
	default:
		c.Out.Error("ERR BITFIELD_RO only supports the GET subcommand")
	}
}

func (c *Context) readFields(ops []fieldOp) {
	var it keyspace.Item
	if ok := c.readAs(&it, c.Key, keyspace.String); ok {
		c.Out.Array(len(ops))
		for _, op := range ops {
			c.Out.Int(op.Get(it.Value))
		}
	}
}

func (c *Context) writeFields(ops []fieldOp, size int) {
	it, _ := c.db().Get(c.Key)
	if !c.stringOrNone(&it) {
		return
	}
	// Growth is a change even if every operation fails, or replicas would be shorter.
	changed := size > len(it.Value)
	value := c.db().EditBytes(c.Key, size)
	c.Out.Array(len(ops))
	for _, op := range ops {
		old := op.Get(value)
		reply, next, fits := old, old, true
		switch op.verb {
		case fieldSet:
			next, fits = op.Fit(op.operand, op.overflow)
		case fieldAdd:
			next, fits = op.Add(old, op.operand, op.overflow)
			reply = next
		}
		if !fits {
			c.Out.Null()
			continue
		}
		if c.Out.Int(reply); next != old {
			op.Set(value, next)
			changed = true
		}
	}
	if changed {
		c.editedString("setbit")
	}
}
