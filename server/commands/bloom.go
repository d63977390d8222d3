package commands

import (
	"bytes"
	"slices"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/server/bloom"
	"github.com/picket-ha/picket/server/keyspace"
	"github.com/picket-ha/picket/server/peer"
)

func bloomSpecs() []Spec {
	return []Spec{
		{Name: "bf.reserve", Arity: -4, Flags: grow, Keys: oneKey, Handler: bfReserve, Summary: "Make an empty Bloom filter."},
		{Name: "bf.add", Arity: 3, Flags: grow, Keys: oneKey, Handler: bfAdd, Summary: "Add an item to a Bloom filter."},
		{Name: "bf.madd", Arity: -3, Flags: grow, Keys: oneKey, Handler: bfMAdd, Summary: "Add items to a Bloom filter."},
		{Name: "bf.insert", Arity: -4, Flags: grow, Keys: oneKey, Handler: bfInsert, Summary: "Add items to a Bloom filter, and say how to make it."},
		{Name: "bf.exists", Arity: 3, Flags: readFast, Keys: oneKey, Handler: bfExists, Summary: "Say whether a Bloom filter may have an item."},
		{Name: "bf.mexists", Arity: -3, Flags: readFast, Keys: oneKey, Handler: bfMExists, Summary: "Say whether a Bloom filter may have each item."},
		{Name: "bf.card", Arity: 2, Flags: readFast, Keys: oneKey, Handler: bfCard, Summary: "Return how many items a Bloom filter has taken."},
		{Name: "bf.info", Arity: -2, Flags: readFast, Keys: oneKey, Handler: bfInfo, Summary: "Describe a Bloom filter."},
	}
}

// RedisBloom's defaults and bounds. A higher error rate is lowered to maxErrorRate.
var defaultFilter = bloom.Shape{Capacity: 100, ErrorRate: 0.01, Expansion: 2}

const (
	maxFilterCapacity = 1 << 30
	maxErrorRate      = 0.25

	errNoFilter = "ERR not found"
)

func validRate(rate float64) bool { return rate > 0 && rate < 1 }
func validCapacity(n int64) bool  { return n >= 1 && n <= maxFilterCapacity }
func validExpansion(n int64) bool { return n >= 0 && n <= bloom.MaxExpansion }

func (c *Context) parseReserve() (s bloom.Shape, ok bool) {
	if len(c.Args) > 7 {
		return s, c.refuseArity()
	}
	s = defaultFilter
	if s.ErrorRate, ok = resp.ParseDouble(c.Args[2]); !ok {
		return s, c.refuse("ERR bad error rate")
	} else if !validRate(s.ErrorRate) {
		return s, c.refuse("ERR error rate must be in the range (0.000000, 1.000000)")
	}
	if s.Capacity, ok = resp.ParseInt(c.Args[3]); !ok {
		return s, c.refuse("ERR bad capacity")
	} else if !validCapacity(s.Capacity) {
		return s, c.refuse("ERR capacity must be in the range [1, 1073741824]")
	}
	// Like RedisBloom, this passes over words that it does not know.
	options := c.Args[4:]
	find := func(word string) int {
		return slices.IndexFunc(options, func(arg []byte) bool { return command.Is(arg, word) })
	}
	fixed, at := find("nonscaling") >= 0, find("expansion")
	if at < 0 {
		if fixed {
			s.Expansion = 0
		}
		return s, true
	}
	if at+1 == len(options) {
		return s, c.refuse("ERR no expansion")
	}
	switch s.Expansion, ok = resp.ParseInt(options[at+1]); {
	case !ok:
		return s, c.refuse("ERR bad expansion")
	case fixed && s.Expansion != 0:
		return s, c.refuse("Nonscaling filters cannot expand")
	}
	return s, validExpansion(s.Expansion) || c.refuse("ERR expansion must be in the range [0, 32768]")
}

func bfReserve(c *Context) {
	shape, ok := c.parseReserve()
	if !ok {
		return
	}
	switch it, found := c.db().Get(c.Key); {
	case !c.holds(&it, keyspace.Bloom):
	case found:
		c.Out.Error("ERR item exists")
	case c.createFilter(shape) != nil:
		c.editedFilter("bf.reserve")
		c.Out.OK()
	}
}

// createFilter stores an empty filter and returns it, or else replies with the error.
func (c *Context) createFilter(shape bloom.Shape) bloom.Filter {
	shape.ErrorRate = min(shape.ErrorRate, maxErrorRate)
	f, err := bloom.New(shape, func(size int) []byte {
		c.db().Set(c.Key, keyspace.Item{Type: keyspace.Bloom})
		return c.db().EditBytes(c.Key, size)
	})
	if err != nil {
		c.Out.Errorf("ERR could not create filter: %v", err)
	}
	return f
}

func (c *Context) editedFilter(event string) {
	c.changed(c.Key)
	c.Notify(ModuleEvent, event, c.Key.Name)
	c.Uses.Add(peer.BloomFilters)
	c.propagate()
}

// insertion is what BF.ADD, BF.MADD and BF.INSERT ask for.
type insertion struct {
	shape            bloom.Shape // for a filter that does not exist yet
	noCreate, single bool
	items            [][]byte
}

func bfAdd(c *Context) {
	c.addToFilter(insertion{shape: defaultFilter, single: true, items: c.Args[2:]})
}
func bfMAdd(c *Context) { c.addToFilter(insertion{shape: defaultFilter, items: c.Args[2:]}) }

func bfInsert(c *Context) {
	in, fixed := insertion{shape: defaultFilter}, false
	args := c.Args[2:]
	for ; len(args) > 0 && !command.Is(args[0], "items"); args = args[1:] {
		switch word := args[0]; {
		case command.Is(word, "nocreate"):
			in.noCreate = true
		case command.Is(word, "nonscaling"):
			fixed = true
		case c.parseShapeOption(&in.shape, args):
			args = args[1:]
		default:
			return
		}
	}
	if len(args) < 2 {
		c.refuseArity()
		return
	}
	if in.items = args[1:]; fixed {
		in.shape.Expansion = 0
	}
	c.addToFilter(in)
}

// parseShapeOption reads a word of BF.INSERT and its value, or else replies with the error.
func (c *Context) parseShapeOption(s *bloom.Shape, args [][]byte) (ok bool) {
	switch word := args[0]; {
	case !command.Is(word, "error") && !command.Is(word, "capacity") && !command.Is(word, "expansion"):
		return c.refuse("Unknown argument received")
	case len(args) == 1:
		return c.refuseArity()
	case command.Is(word, "error"):
		s.ErrorRate, ok = resp.ParseDouble(args[1])
		return ok && validRate(s.ErrorRate) || c.refuse("Bad error rate")
	case command.Is(word, "capacity"):
		s.Capacity, ok = resp.ParseInt(args[1])
		return ok && validCapacity(s.Capacity) || c.refuse("Bad capacity")
	}
	s.Expansion, ok = resp.ParseInt(args[1])
	return ok && validExpansion(s.Expansion) || c.refuse("Bad expansion")
}

// addToFilter stops at the first item that does not fit, whose error ends the reply.
func (c *Context) addToFilter(in insertion) {
	it, found := c.db().Get(c.Key)
	f, changed := bloom.Filter(it.Value), !found
	switch {
	case !c.holds(&it, keyspace.Bloom):
		return
	case found:
	case in.noCreate:
		c.Out.Error(errNoFilter)
		return
	default:
		if f = c.createFilter(in.shape); f == nil {
			return
		}
	}
	writable := func(size int) []byte {
		f, changed = c.db().EditBytes(c.Key, size), true
		return f
	}
	start := len(c.Out.Buf)
	if !in.single {
		c.Out.Array(len(in.items))
	}
	body := len(c.Out.Buf)
	for i, text := range in.items {
		if item := bloom.Hash(text); f.Has(item) {
			c.Out.Bool(false)
		} else if err := f.Add(item, writable); err == nil {
			c.Out.Bool(true)
		} else {
			if c.Out.Errorf("ERR %v", err); !in.single {
				replies := bytes.Clone(c.Out.Buf[body:])
				c.Out.Buf = c.Out.Buf[:start]
				c.Out.Array(i + 1)
				c.Out.Buf = append(c.Out.Buf, replies...)
			}
			break
		}
	}
	if changed {
		c.editedFilter("bf.add")
	}
}

func bfMExists(c *Context) {
	c.Out.Array(len(c.Args) - 2)
	bfExists(c)
}

// bfExists takes a key of another type for an empty filter, as RedisBloom does.
func bfExists(c *Context) {
	it, found := c.db().Get(c.Key)
	c.counted(found)
	for _, text := range c.Args[2:] {
		c.Out.Bool(it.Type == keyspace.Bloom && bloom.Filter(it.Value).Has(bloom.Hash(text)))
	}
}

func bfCard(c *Context) {
	var it keyspace.Item
	switch ok := c.readAs(&it, c.Key, keyspace.Bloom); {
	case !ok:
	case it.Type == keyspace.None:
		c.Out.Int(0)
	default:
		c.Out.Int(bloom.Filter(it.Value).Info().Items)
	}
}

func bfInfo(c *Context) {
	if len(c.Args) > 3 {
		c.refuseArity()
		return
	}
	var it keyspace.Item
	ok := c.readAs(&it, c.Key, keyspace.Bloom)
	if !ok || it.Type == keyspace.None && !c.refuse(errNoFilter) {
		return
	}
	type fact struct {
		word, name string
		value      int64
	}
	info := bloom.Filter(it.Value).Info()
	facts := []fact{
		{"capacity", "Capacity", info.Capacity}, {"size", "Size", info.Size}, {"filters", "Number of filters", info.Layers},
		{"items", "Number of items inserted", info.Items}, {"expansion", "Expansion rate", info.Expansion},
	}
	if len(c.Args) == 3 {
		facts = slices.DeleteFunc(facts, func(f fact) bool { return !command.Is(c.Args[2], f.word) })
	}
	named := len(facts) > 1 || c.Out.RESP3
	switch {
	case len(facts) == 0:
		c.Out.Error("Invalid information value")
	case named:
		c.Out.Map(len(facts))
	default:
		c.Out.Array(1)
	}
	for _, f := range facts {
		if named {
			c.Out.Status(f.name)
		}
		if f.word == "expansion" && f.value == 0 {
			c.Out.Null()
		} else {
			c.Out.Int(f.value)
		}
	}
}
