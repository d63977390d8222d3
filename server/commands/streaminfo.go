package commands

import (
	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/server/xstream"
)

func streamInfoSpecs() []Spec {
	return []Spec{{Name: "xinfo", Arity: -2, Summary: "Describe a stream.", Subcommands: []Spec{
		{Name: "stream", Arity: -3, Flags: read, Keys: keyAfterSubcommand, Handler: xinfoStream,
			Syntax: "<key> [FULL [COUNT <count>]]", Summary: "Describe a stream, or with FULL its entries and groups too."},
		{Name: "groups", Arity: 3, Flags: read, Keys: keyAfterSubcommand, Handler: xinfoGroups,
			Syntax: "<key>", Summary: "Describe the consumer groups of a stream."},
		{Name: "consumers", Arity: 4, Flags: read, Keys: keyAfterSubcommand, Handler: xinfoConsumers,
			Syntax: "<key> <group>", Summary: "Describe the consumers of a group."},
	}}}
}

// describedStream returns the stream of XINFO, or else replies with the error.
func (c *Context) describedStream() (*xstream.Stream, bool) {
	s, ok := c.readStream(c.Key)
	return s, ok && (s != nil || c.refuse(errNoStreamKey))
}

// labelled starts a field of a map, whose value comes next.
func (c *Context) labelled(name string) *Context {
	c.Out.BulkString(name)
	return c
}

func xinfoStream(c *Context) {
	s, ok := c.describedStream()
	if !ok {
		return
	}
	const defaultCount = 10
	count, options := int64(defaultCount), c.Args[3:]
	switch {
	case len(options) == 0:
		c.describeBriefly(s)
		return
	case len(options) == 3 && command.Is(options[0], "full") && command.Is(options[1], "count"):
		if count, ok = c.integer(options[2]); count < 0 {
			count = defaultCount
		}
	case len(options) != 1 || !command.Is(options[0], "full"):
		ok = c.refuseSubcommand("xinfo")
	}
	if ok {
		c.describeFully(s, count)
	}
}

// describeCounters starts the map of XINFO STREAM, which is to have more fields.
func (c *Context) describeCounters(s *xstream.Stream, more int) {
	oldest, _ := s.Oldest()
	c.Out.Map(7 + more)
	c.labelled("length").Out.Int(int64(s.Len()))
	// There is no radix tree. Its keys are Redis's nodes, and the index is their root.
	c.labelled("radix-tree-keys").Out.Int(int64(s.Nodes()))
	c.labelled("radix-tree-nodes").Out.Int(int64(s.Nodes() + 1))
	c.labelled("last-generated-id").replyID(s.LastID)
	c.labelled("max-deleted-entry-id").replyID(s.MaxDeleted)
	c.labelled("entries-added").Out.Int(s.Added)
	c.labelled("recorded-first-entry-id").replyID(oldest.ID)
}

func (c *Context) describeBriefly(s *xstream.Stream) {
	c.describeCounters(s, 3)
	c.labelled("groups").Out.Int(int64(s.GroupCount()))
	c.labelled("first-entry").entryOrNull(s.Oldest())
	c.labelled("last-entry").entryOrNull(s.Newest())
}

func (c *Context) entryOrNull(e xstream.Entry, exists bool) {
	if exists {
		c.replyEntry(&e)
	} else {
		c.Out.Null()
	}
}

func (c *Context) countOrNull(n int64, known bool) {
	if known {
		c.Out.Int(n)
	} else {
		c.Out.Null()
	}
}

func (c *Context) describeProgress(g *xstream.Group) {
	c.labelled("last-delivered-id").replyID(g.LastID)
	c.labelled("entries-read").countOrNull(g.Read, g.Read != xstream.Unknown)
	c.labelled("lag").countOrNull(g.Lag())
}

// describeFully lists at most count entries in each list, unless that is 0.
func (c *Context) describeFully(s *xstream.Stream, count int64) {
	c.describeCounters(s, 2)
	c.labelled("entries").replyRange(s, xstream.ID{}, xstream.MaxID, false, count)
	c.labelled("groups").Out.Array(s.GroupCount())
	for _, g := range s.Groups() {
		c.Out.Map(7)
		c.labelled("name").Out.BulkString(g.Name)
		c.describeProgress(g)
		c.labelled("pel-count").Out.Int(int64(g.PendingCount()))
		c.labelled("pending").describePending(g, nil, count)
		c.labelled("consumers").Out.Array(g.ConsumerCount())
		for _, consumer := range g.Consumers() {
			c.Out.Map(5)
			c.labelled("name").Out.BulkString(consumer.Name)
			c.labelled("seen-time").Out.Int(consumer.SeenAt)
			c.labelled("active-time").Out.Int(consumer.ActiveAt)
			c.labelled("pel-count").Out.Int(int64(consumer.PendingCount()))
			c.labelled("pending").describePending(g, consumer, count)
		}
	}
}

func (c *Context) describePending(g *xstream.Group, of *xstream.Consumer, count int64) {
	list := c.Out.BeginArray(0)
	for id, d := range g.Pending(of, xstream.ID{}) {
		if of == nil {
			c.Out.Array(4)
			c.replyID(id)
			c.Out.BulkString(d.Owner.Name)
		} else {
			c.Out.Array(3)
			c.replyID(id)
		}
		c.Out.Int(d.At)
		c.Out.Int(d.Count)
		if list.Len++; int64(list.Len) == count {
			break
		}
	}
	c.Out.EndArray(list)
}

func xinfoGroups(c *Context) {
	s, ok := c.describedStream()
	if !ok {
		return
	}
	c.Out.Array(s.GroupCount())
	for _, g := range s.Groups() {
		c.Out.Map(6)
		c.labelled("name").Out.BulkString(g.Name)
		c.labelled("consumers").Out.Int(int64(g.ConsumerCount()))
		c.labelled("pending").Out.Int(int64(g.PendingCount()))
		c.describeProgress(g)
	}
}

func xinfoConsumers(c *Context) {
	s, ok := c.describedStream()
	if !ok {
		return
	}
	g := s.Group(c.Args[3])
	if g == nil {
		c.Out.Errorf(errNoGroup, c.Args[3], c.Key.Name)
		return
	}
	c.Out.Array(g.ConsumerCount())
	for _, consumer := range g.Consumers() {
		inactive := int64(xstream.Unknown)
		if consumer.ActiveAt != xstream.Unknown {
			inactive = c.idleSince(consumer.ActiveAt)
		}
		c.Out.Map(4)
		c.labelled("name").Out.BulkString(consumer.Name)
		c.labelled("pending").Out.Int(int64(consumer.PendingCount()))
		c.labelled("idle").Out.Int(c.idleSince(consumer.SeenAt))
		c.labelled("inactive").Out.Int(inactive)
	}
}
