package commands

import (
	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/server/hll"
	"github.com/picket-ha/picket/server/keyspace"
)

func hyperLogLogSpecs() []Spec {
	return inCategory(command.CatHyperLogLog, []Spec{
		{Name: "pfadd", Arity: -2, Flags: growFast, Keys: oneKey.With(command.Inserts), Handler: pfAdd, Summary: "Add elements to a HyperLogLog."},
		{Name: "pfcount", Arity: -2, Flags: read | command.MayReplicate, Keys: allKeys, Handler: pfCount, Summary: "Estimate the distinct elements of HyperLogLogs."},
		{Name: "pfmerge", Arity: -2, Flags: grow, Keys: allKeys.With(command.Reads|command.Inserts, command.Reads), Handler: pfMerge, Summary: "Merge HyperLogLogs into one."},
		{Name: "pfdebug", Arity: 3, Flags: grow | command.Admin, Keys: command.Keys{First: 2, Last: 2, Step: 1}, Handler: pfDebug, Summary: "Look inside a HyperLogLog."},
		{Name: "pfselftest", Arity: 1, Flags: command.Admin, Handler: pfSelfTest, Summary: "Test the HyperLogLog code."},
	})
}

const errCorruptSketch = "INVALIDOBJ Corrupted HLL object detected"

// sketchOrNone reports whether a lookup gave a HyperLogLog or nothing, and
// otherwise replies with the error.
func (c *Context) sketchOrNone(it *keyspace.Item) bool {
	return c.stringOrNone(it) && (it.Type == keyspace.None || hll.Sketch(it.Value).Valid() ||
		c.refuse("WRONGTYPE Key is not a valid HyperLogLog string value."))
}

// draftSketch returns a copy of the sketch that it holds, or an empty one. A
// sparse sketch may prove corrupt halfway through a change, and is then left as it was.
func (c *Context) draftSketch(it *keyspace.Item) hll.Sketch {
	if it.Type == keyspace.None {
		return hll.AppendEmpty(c.buffer(0))
	}
	return append(c.buffer(len(it.Value)), it.Value...)
}

func (c *Context) storeSketch(s hll.Sketch, expireAt int64) {
	c.db().Set(c.Key, keyspace.Item{Type: keyspace.String, Value: s, ExpireAt: expireAt, Edited: true})
}

func pfAdd(c *Context) {
	it, found := c.db().Get(c.Key)
	if !c.sketchOrNone(&it) {
		return
	}
	s, changed := hll.Sketch(it.Value), !found
	inPlace := found && s.Dense()
	if !inPlace {
		s = c.draftSketch(&it)
	}
	for _, element := range c.Args[2:] {
		index, rank := hll.Locate(element)
		if inPlace && !changed && s.Register(index) < rank {
			s = c.db().EditBytes(c.Key, 0)
		}
		var outcome hll.Outcome
		if s, outcome = s.Raise(index, rank, c.Limits.SparseBytes); outcome == hll.Corrupt {
			c.Out.Error(errCorruptSketch)
			return
		}
		changed = changed || outcome == hll.Raised
	}
	if changed {
		if s.Invalidate(); !inPlace {
			c.storeSketch(s, it.ExpireAt)
		}
		c.editedString("pfadd")
	}
	c.flag(changed)
}

func pfCount(c *Context) {
	if len(c.Args) > 2 {
		c.countUnion()
		return
	}
	it, found := c.db().Get(c.Key)
	if !c.counted(found) {
		c.Out.Int(0)
		return
	}
	if !c.sketchOrNone(&it) {
		return
	}
	n, cached := hll.Sketch(it.Value).Cached()
	if !cached {
		var ok bool
		if n, ok = hll.Sketch(it.Value).Count(); !ok {
			c.Out.Error(errCorruptSketch)
			return
		}
		// The cached count is part of the value. So it is written only where an
		// expired key could be deleted, and like any write it is replicated.
		if c.Keys.Expiry != keyspace.HideExpired {
			hll.Sketch(c.db().EditBytes(c.Key, 0)).Cache(n)
			c.changed(c.Key)
			c.propagate()
		}
	}
	c.Out.Int(n)
}

// countUnion is apart from pfCount, whose stack frame it would make large.
func (c *Context) countUnion() {
	var union hll.Union
	if _, ok := c.mergeSketches(&union); ok {
		c.Out.Int(union.Count())
	}
}

// mergeSketches adds all the command's keys to union, or else replies with the error.
func (c *Context) mergeSketches(union *hll.Union) (anyDense, ok bool) {
	for i := 1; i < len(c.Args); i++ {
		it, found := c.db().Get(c.key(i))
		if !c.counted(found) {
			continue
		}
		if !c.sketchOrNone(&it) {
			return false, false
		}
		if !union.Add(it.Value) {
			return false, c.refuse(errCorruptSketch)
		}
		anyDense = anyDense || hll.Sketch(it.Value).Dense()
	}
	return anyDense, true
}

func pfMerge(c *Context) {
	var union hll.Union
	anyDense, ok := c.mergeSketches(&union)
	if !ok {
		return
	}
	// The destination was among those merged, so it is sound.
	it, _ := c.db().Get(c.Key)
	s := c.draftSketch(&it)
	if anyDense {
		s, _ = s.ToDense()
	}
	for index, rank := range union[:] {
		if rank > 0 {
			s, _ = s.Raise(index, rank, c.Limits.SparseBytes)
		}
	}
	s.Invalidate()
	c.storeSketch(s, it.ExpireAt)
	c.editedString("pfadd")
	c.Out.OK()
}

func pfDebug(c *Context) {
	it, found := c.db().Get(c.Key)
	switch s, word := hll.Sketch(it.Value), c.Args[1]; {
	case !found:
		c.Out.Error("ERR The specified key does not exist")
	case !c.sketchOrNone(&it):
	case command.Is(word, "encoding") && s.Dense():
		c.Out.Status("dense")
	case command.Is(word, "encoding"):
		c.Out.Status("sparse")
	case command.Is(word, "decode") && s.Dense():
		c.Out.Error("ERR HLL encoding is not sparse")
	case command.Is(word, "decode"):
		c.Out.BulkString(s.Describe())
	case command.Is(word, "todense"):
		wasSparse := !s.Dense()
		if _, ok := c.densify(&it); ok {
			c.flag(wasSparse)
		}
	case command.Is(word, "getreg"):
		if dense, ok := c.densify(&it); ok {
			c.Out.Array(hll.Registers)
			for i := range hll.Registers {
				c.Out.Int(int64(dense.Register(i)))
			}
		}
	default:
		c.Out.Errorf("ERR Unknown PFDEBUG subcommand '%.128s'", word)
	}
}

// densify stores the dense form of a sketch, or else replies with the error.
// It replicates the result, since replicas take no administrative commands.
func (c *Context) densify(it *keyspace.Item) (hll.Sketch, bool) {
	s := hll.Sketch(it.Value)
	if s.Dense() {
		return s, true
	}
	s, ok := s.ToDense()
	if !ok {
		return nil, c.refuse(errCorruptSketch)
	}
	c.storeSketch(s, it.ExpireAt)
	c.changed(c.Key)
	c.propagateAs(wordSet, c.Key.Name, s, wordKeepTTL)
	return s, true
}

func pfSelfTest(c *Context) {
	if err := hll.SelfTest(c.Limits.SparseBytes); err != nil {
		c.Out.Errorf("ERR TESTFAILED %v", err)
	} else {
		c.Out.OK()
	}
}
