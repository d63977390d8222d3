package commands

import (
	"slices"
	"strings"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/server/bitmap"
	"github.com/picket-ha/picket/server/keyspace"
)

// bitOperator is an operator of BITOP.
type bitOperator int

// Those from bitOne on came with Redis 8.2, so their result is replicated.
const (
	bitAnd bitOperator = iota
	bitOr
	bitXor
	bitNot
	bitOne
	bitDiff // this and the rest take at least two sources
	bitDiff1
	bitAndOr
)

var bitOperatorNames = []string{"and", "or", "xor", "not", "one", "diff", "diff1", "andor"}

// apply fills dst, which is as long as the longest source.
func (op bitOperator) apply(dst []byte, sources [][]byte) {
	switch op {
	case bitAnd:
		fold(dst, sources, bitmap.And)
	case bitOr:
		fold(dst, sources, bitmap.Or)
	case bitXor:
		fold(dst, sources, bitmap.Xor)
	case bitNot:
		bitmap.Not(dst[:copy(dst, sources[0])])
	case bitOne:
		clear(dst)
		bitmap.One(dst, sources)
	case bitDiff:
		fold(dst, sources, bitmap.AndNot)
	case bitDiff1:
		fold(dst, sources[1:], bitmap.Or)
		bitmap.AndNot(dst, sources[0])
	case bitAndOr:
		fold(dst, sources[1:], bitmap.Or)
		bitmap.And(dst, sources[0])
	}
}

func fold(dst []byte, sources [][]byte, combine func(dst, src []byte) []byte) {
	clear(dst[copy(dst, sources[0]):])
	for _, src := range sources[1:] {
		dst = combine(dst, src)
	}
}

// bitOperator returns the request's operator, or else replies with the error.
func (c *Context) bitOperator() (bitOperator, bool) {
	op := bitOperator(slices.IndexFunc(bitOperatorNames, func(name string) bool { return command.Is(c.Args[1], name) }))
	switch single := len(c.Args) == 4; {
	case op < 0:
		return op, c.refuse(errSyntax)
	case op == bitNot && !single:
		return op, c.refuse("ERR BITOP NOT must be called with a single source key.")
	case op >= bitDiff && single:
		return op, c.refuse("ERR BITOP " + strings.ToUpper(bitOperatorNames[op]) + " must be called with at least two source keys.")
	}
	return op, true
}

func bitOp(c *Context) {
	op, ok := c.bitOperator()
	if !ok {
		return
	}
	sources, size := make([][]byte, 0, 8), 0
	for i := 3; i < len(c.Args); i++ {
		var it keyspace.Item
		ok := c.readAs(&it, c.key(i), keyspace.String)
		if !ok {
			return
		}
		sources, size = append(sources, it.Value), max(size, len(it.Value))
	}
	it := keyspace.Item{Type: keyspace.String, Value: c.buffer(size)[:size], Edited: true, Shared: size > maxScratch}
	if op.apply(it.Value, sources); op < bitOne {
		c.storeResult(c.Key, &it, size, StringEvent, "set")
		return
	}
	c.dialect()
	if c.Out.Int(int64(size)); size == 0 {
		c.deleteKey()
		return
	}
	c.commit(c.Key, &it, size, StringEvent, "set")
	c.propagateSet(it.Value, 0)
}
