package commands

import (
	"bytes"
	"fmt"
	"math"

	"github.com/zeebo/xxh3"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/server/keyspace"
)

// conditionalSpecs are the string commands that came after Redis 7.2.
func conditionalSpecs() []Spec {
	deleted := oneKey.With(command.Deletes)
	return inCategory(command.CatString, []Spec{
		{Name: "digest", Arity: 2, Flags: readFast, Keys: oneKey, Handler: digest, Summary: "Return the hash of a value, for IFDEQ and IFDNE."},
		{Name: "delex", Arity: -2, Flags: writeFast, Keys: deleted, Handler: delEx, Summary: "Delete a key if its value meets a condition."},
		{Name: "delifeq", Arity: 3, Flags: writeFast, Keys: deleted, Handler: delIfEq, Summary: "Delete a key if it has a given value."},
		{Name: "msetex", Arity: -4, Flags: grow, Keys: command.Keys{Moving: command.Overwrites, Find: msetExKeys}, Handler: msetEx,
			Summary: "Give several keys values and one expiry."},
	})
}

// comparison is IFEQ, IFNE, IFDEQ or IFDNE.
type comparison struct{ digests, negated bool }

func comparisonNamed(word []byte) (comparison, bool) {
	switch {
	case command.Is(word, "ifne"):
		return comparison{negated: true}, true
	case command.Is(word, "ifdeq"):
		return comparison{digests: true}, true
	case command.Is(word, "ifdne"):
		return comparison{digests: true, negated: true}, true
	}
	return comparison{}, command.Is(word, "ifeq")
}

const digestLength = 16

func (c *Context) digestOf(value []byte) []byte {
	return fmt.Appendf(c.digits[:0], "%0*x", digestLength, xxh3.Hash(value))
}

// compare tests the value of a key, which may be missing, or else replies with the error.
func (c *Context) compare(it *keyspace.Item, how comparison, with []byte) (met, ok bool) {
	switch {
	case it.Type == keyspace.None:
		return how.negated, true
	case !c.stringOrNone(it):
		return false, false
	case !how.digests:
		return bytes.Equal(it.Value, with) != how.negated, true
	case len(with) != digestLength:
		return false, c.refuse("ERR must be exactly 16 hexadecimal characters")
	}
	return bytes.EqualFold(c.digestOf(it.Value), with) != how.negated, true
}

// setIf is SET with a comparison.
func (c *Context) setIf(opt *options, value []byte) {
	c.dialect()
	if _, ok := opt.deadline(c); !ok {
		return
	}
	old, _ := c.db().Get(c.Key)
	if opt.has(optNX) && old.Type != keyspace.None {
		c.setWith(opt, value) // which refuses
		return
	}
	switch met, ok := c.compare(&old, opt.comparison, opt.comparand); {
	case !ok:
	case met:
		c.setWith(opt, value)
	case opt.has(optGet):
		c.replyValue()
	default:
		c.Out.Null()
	}
}

func digest(c *Context) {
	var it keyspace.Item
	switch ok := c.readAs(&it, c.Key, keyspace.String); {
	case !ok:
	case it.Type == keyspace.None:
		c.Out.Null()
	default:
		c.Out.Bulk(c.digestOf(it.Value))
	}
}

func delEx(c *Context) {
	if len(c.Args) != 2 && len(c.Args) != 4 {
		c.refuseArity()
		return
	}
	it, found := c.db().Get(c.Key)
	if !found || len(c.Args) == 2 {
		c.deleteIf(found)
		return
	}
	switch how, known := comparisonNamed(c.Args[2]); {
	case it.Type != keyspace.String:
		c.Out.Error("ERR Key should be of string type if conditions are specified")
	case !known:
		c.Out.Error("ERR Invalid condition. Use IFEQ, IFNE, IFDEQ, or IFDNE")
	default:
		if met, ok := c.compare(&it, how, c.Args[3]); ok {
			c.deleteIf(met)
		}
	}
}

func delIfEq(c *Context) {
	it, _ := c.db().Get(c.Key)
	if met, ok := c.compare(&it, comparison{}, c.Args[2]); ok {
		c.deleteIf(met)
	}
}

func (c *Context) deleteIf(met bool) {
	c.dialect()
	if c.flag(met); met {
		c.deleteKey()
	}
}

const firstMSetExKey = 2

func msetExKeys(args [][]byte) []command.Key {
	n, ok := resp.ParseInt(args[1])
	if !ok || n < 0 || n > int64(len(args)-firstMSetExKey)/2 {
		return nil
	}
	keys := make([]command.Key, n)
	for i := range keys {
		keys[i] = command.Key{Index: firstMSetExKey + 2*i, Access: command.Overwrites}
	}
	return keys
}

// parseMSetEx returns where the keys and values end, or else replies with the error.
func (c *Context) parseMSetEx(opt *options) (end int, ok bool) {
	n, ok := resp.ParseInt(c.Args[1])
	switch {
	case !ok || n < 1 || n > math.MaxInt32:
		return 0, c.refuse("ERR invalid numkeys value")
	case n > int64(len(c.Args)-firstMSetExKey)/2:
		return 0, c.refuse("ERR wrong number of key-value pairs")
	}
	end = firstMSetExKey + 2*int(n)
	return end, opt.parse(c, c.Args[end:], optNX|optXX|optKeepTTL)
}

func msetEx(c *Context) {
	c.dialect()
	var opt options
	end, ok := c.parseMSetEx(&opt)
	if !ok {
		return
	}
	at, ok := opt.deadline(c)
	if !ok {
		return
	}
	for i := firstMSetExKey; i < end && opt.has(optNX|optXX); i += 2 {
		if exists(c.db(), c.key(i)) != opt.has(optXX) {
			c.Out.Int(0)
			return
		}
	}
	c.Out.Int(1)
	c.propagateTogether()
	for i := firstMSetExKey; i < end; i += 2 {
		if c.Key = c.key(i); opt.has(optKeepTTL) {
			old, _ := c.db().Get(c.Key)
			at = old.ExpireAt
		}
		if c.storeString(&opt, c.Args[i+1], at) {
			c.propagateSet(c.Args[i+1], at)
		}
	}
}
