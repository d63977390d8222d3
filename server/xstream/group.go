package xstream

import (
	"iter"
	"maps"
	"slices"
	"strings"
)

// Unknown stands for a count of entries that cannot be worked out, and for the
// ActiveAt of a consumer that has never been given an entry.
const Unknown = -1

// Group is a consumer group.
type Group struct {
	Name string
	// LastID is the last entry delivered.
	LastID ID
	// Read is how many of the entries ever added lie up to LastID, or Unknown.
	Read int64

	stream    *Stream
	pending   index[Delivery]
	consumers map[string]*Consumer
}

// Consumer is a member of a group. Its times are in Unix milliseconds.
type Consumer struct {
	Name             string
	SeenAt, ActiveAt int64

	pending index[struct{}]
}

// Delivery is the state of an entry that has yet to be acknowledged.
type Delivery struct {
	Owner *Consumer
	At    int64 // in Unix milliseconds
	Count int64
}

// Group returns the group of that name, or nil.
func (s *Stream) Group(name []byte) *Group { return s.groups[string(name)] }

// GroupCount returns the number of groups.
func (s *Stream) GroupCount() int { return len(s.groups) }

// Groups returns the groups in order of name.
func (s *Stream) Groups() []*Group {
	return slices.SortedFunc(maps.Values(s.groups), func(a, b *Group) int { return strings.Compare(a.Name, b.Name) })
}

// AddGroup creates a group, whose name must be new.
func (s *Stream) AddGroup(name string, lastID ID, read int64) *Group {
	g := &Group{Name: name, LastID: lastID, Read: read, stream: s, consumers: map[string]*Consumer{}}
	if s.groups == nil {
		s.groups = map[string]*Group{}
	}
	s.groups[name] = g
	s.bytes += groupBytes + len(name)
	return g
}

// RemoveGroup deletes a group.
func (s *Stream) RemoveGroup(g *Group) {
	for name := range g.consumers {
		s.bytes -= consumerBytes + len(name)
	}
	s.bytes -= groupBytes + len(g.Name) + g.pending.len*pendingBytes
	delete(s.groups, g.Name)
}

func (g *Group) copyTo(s *Stream) {
	twin := s.AddGroup(g.Name, g.LastID, g.Read)
	for _, c := range g.consumers {
		twin.AddConsumer(c.Name, c.SeenAt).ActiveAt = c.ActiveAt
	}
	for p := range g.pending.all {
		twin.Assign(p.id, Delivery{twin.consumers[p.value.Owner.Name], p.value.At, p.value.Count})
	}
}

// Consumer returns the consumer of that name, or nil.
func (g *Group) Consumer(name []byte) *Consumer { return g.consumers[string(name)] }

// ConsumerCount returns the number of consumers.
func (g *Group) ConsumerCount() int { return len(g.consumers) }

// Consumers returns the consumers in order of name.
func (g *Group) Consumers() []*Consumer {
	return slices.SortedFunc(maps.Values(g.consumers), func(a, b *Consumer) int { return strings.Compare(a.Name, b.Name) })
}

// AddConsumer creates a consumer, whose name must be new.
func (g *Group) AddConsumer(name string, now int64) *Consumer {
	c := &Consumer{Name: name, SeenAt: now, ActiveAt: Unknown}
	g.consumers[name] = c
	g.stream.bytes += consumerBytes + len(name)
	return c
}

// RemoveConsumer deletes a consumer, and forgets what is pending for it.
func (g *Group) RemoveConsumer(c *Consumer) {
	for c.pending.len > 0 {
		g.Ack(c.pending.last().id)
	}
	g.stream.bytes -= consumerBytes + len(c.Name)
	delete(g.consumers, c.Name)
}

// PendingCount returns how many entries are pending for the consumer.
func (c *Consumer) PendingCount() int { return c.pending.len }

// PendingCount returns how many entries are pending in the group.
func (g *Group) PendingCount() int { return g.pending.len }

// PendingSpan returns the least and greatest pending IDs. There must be some.
func (g *Group) PendingSpan() (first, last ID) { return g.pending.first().id, g.pending.last().id }

// Delivery returns the state of an entry, if it is pending.
func (g *Group) Delivery(id ID) (Delivery, bool) {
	if p, _ := g.pending.find(id); p != nil {
		return p.value, true
	}
	return Delivery{}, false
}

// Pending yields in order the pending entries from an ID on: those of one
// consumer, or of all if that is nil. The loop may Assign and Ack.
func (g *Group) Pending(of *Consumer, from ID) iter.Seq2[ID, Delivery] {
	return func(yield func(ID, Delivery) bool) {
		for id, more := from, true; more; id, more = id.Next() {
			if of != nil {
				own := of.pending.get(of.pending.seek(id))
				if own == nil {
					return
				}
				id = own.id
			}
			p := g.pending.get(g.pending.seek(id))
			if p == nil {
				return
			}
			if id = p.id; !yield(id, p.value) {
				return
			}
		}
	}
}

// Assign makes an entry pending as d says, whether or not it was.
func (g *Group) Assign(id ID, d Delivery) {
	p, _ := g.pending.find(id)
	if p == nil {
		p = g.pending.insert(id, Delivery{})
		g.stream.bytes += pendingBytes
	}
	if was := p.value.Owner; was != d.Owner {
		if was != nil {
			was.pending.remove(was.pending.seek(id))
		}
		d.Owner.pending.insert(id, struct{}{})
	}
	p.value = d
}

// Ack ends an entry's time as pending, and reports whether it was.
func (g *Group) Ack(id ID) bool {
	p, at := g.pending.find(id)
	if p == nil {
		return false
	}
	own := &p.value.Owner.pending
	own.remove(own.seek(id))
	g.pending.remove(at)
	g.stream.bytes -= pendingBytes
	return true
}

// Advance records the delivery of id, the first entry after LastID.
func (g *Group) Advance(id ID) {
	if s := g.stream; g.Read != Unknown && !s.hasGapFrom(id) {
		g.Read++
	} else if s.Added != 0 {
		g.Read = s.CountUpTo(id)
	}
	g.LastID = id
}

// Lag returns how many entries the group has yet to be given, if that is known.
func (g *Group) Lag() (int64, bool) {
	s, read := g.stream, g.Read
	if s.Added == 0 || read == Unknown || s.hasGapFrom(g.LastID) {
		read = s.CountUpTo(g.LastID)
	}
	return s.Added - read, read != Unknown
}

// hasGapFrom reports whether an entry from id on has been deleted from among
// those that remain.
func (s *Stream) hasGapFrom(id ID) bool {
	if s.MaxDeleted == (ID{}) || s.MaxDeleted.Less(id) {
		return false
	}
	oldest, ok := s.Oldest()
	return ok && !s.MaxDeleted.Less(oldest.ID)
}

// CountUpTo returns how many of the entries ever added lie up to id. As in
// Redis, that is Unknown except at the ends of the stream.
func (s *Stream) CountUpTo(id ID) int64 {
	switch {
	case s.Added == 0:
		return 0
	case s.LastID.Less(id):
		return Unknown
	case s.len == 0 || id == s.LastID:
		return s.Added
	}
	oldest, _ := s.Oldest()
	if s.hasGapFrom(ID{}) || oldest.ID.Less(id) {
		return Unknown
	}
	gone := s.Added - int64(s.len)
	if id == oldest.ID {
		return gone + 1
	}
	return gone
}
