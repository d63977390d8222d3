package commands

import (
	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/server/keyspace"
)

// memorySpecs returns the part of MEMORY that reads a key.
func memorySpecs() []Spec {
	return []Spec{{Name: "memory", Arity: -2, Summary: "Inspect the use of memory.", Subcommands: []Spec{
		{Name: "usage", Arity: -3, Flags: read, Keys: keyAfterSubcommand.With(command.Inspects), Handler: memoryUsage,
			Syntax: "<key> [SAMPLES <count>]", Summary: "Return the bytes that a key takes."},
	}}}
}

// memoryUsage has no use for SAMPLES, since every value keeps its own account.
func memoryUsage(c *Context) {
	for args := c.Args[3:]; len(args) > 0; args = args[2:] {
		if len(args) < 2 || !command.Is(args[0], "samples") {
			c.Out.Error(errSyntax)
			return
		}
		if _, ok := c.notNegative(args[1], errSyntax); !ok {
			return
		}
	}
	size, found := c.db().Footprint(c.Key)
	c.countOrNull(int64(size), found)
}

const (
	policyNote = " Please note that when switching between policies at runtime LRU and LFU data will take some time to adjust."
	errNoIdle  = "ERR An LFU maxmemory policy is selected, idle time not tracked." + policyNote
	errNoFreq  = "ERR An LFU maxmemory policy is not selected, access frequency not tracked." + policyNote
)

func frequency(c *Context, _ keyspace.Item) {
	if c.Keys.CountsUses() || c.refuse(errNoFreq) {
		count, _ := c.db().Frequency(c.Key)
		c.Out.Int(int64(count))
	}
}

// OnEvict tells the Host of a key that is about to be evicted.
func (c *Context) OnEvict(db int, name []byte) { c.onRemoval(db, name, EvictedEvent, "evicted") }
