package sharding

import (
	"errors"
	"fmt"
	"slices"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/shard"
)

// recoveryGap is how far the serial jumps when a recovery ends. A replica that was
// not heard may have a few more of the lost commits, and must never pass for newer.
const recoveryGap = 1 << 20

// recovering reports whether the map may be older than the nodes', and if so works
// towards one that is not.
func (p *plan) recovering() bool {
	newer := newest(p.m, p.parties)
	switch {
	case newer.Kind == None && !p.m.Recovered:
		return false
	case !p.m.Recovered:
		p.out.Commit = &shard.Change{Replaces: p.m.Revision(), Map: p.m.Clone()}
		p.out.Commit.Map.Recovered = true
		return true
	}
	p.out.Reason = newer
	for i := 0; i < len(p.parties) && p.out.Reason.Kind == None; i++ {
		p.out.Reason = p.parties[i].unheard()
	}
	if p.out.Reason.Kind == None && !slices.ContainsFunc(p.parties, func(one party) bool { return one.remembers(p.m) }) {
		p.out.Reason = Reason{Kind: Forgotten}
	}
	for i := range p.out.Waits {
		p.out.Waits[i] = p.out.Reason
	}
	if p.out.Reason.Kind != None {
		return true
	}
	// No master has seen a later map, so none has acted on a switch that this one lacks.
	next := p.edit(p.parties...)
	next.Serial, next.Recovered = next.Serial+recoveryGap, false
	for i := range next.Moves {
		if next.Moves[i].Phase == shard.Copying {
			p.undo(i, "the sentinels were recovered")
		}
	}
	return true
}

// newest names the node that has the latest map of this cluster, if that is newer than m.
func newest(m *shard.Map, parties []party) (found Reason) {
	serial := m.Serial
	for _, p := range parties {
		for _, n := range p.Nodes() {
			seen := p.seen.Nodes[n.Addr]
			if status := statusOf(seen.Info); seen.Health == group.Up && status != nil && status.Map == m.ID && status.Serial > serial {
				serial, found = status.Serial, Reason{Kind: NewerMap, Shard: p.Name, Node: n.Addr}
			}
		}
	}
	return found
}

// unheard names a node of the shard that may still tell of a newer map.
func (p party) unheard() Reason {
	for _, n := range p.Nodes() {
		health := p.seen.Nodes[n.Addr].Health
		if health == group.Unknown || n == p.Master && (health != group.Up || p.status() == nil) {
			return Reason{Kind: Unheard, Shard: p.Name, Node: n.Addr}
		}
	}
	return Reason{}
}

// remembers reports whether the shard's master has any map of this cluster. One that
// has none proves nothing by having no newer: its shard may have left long ago.
func (p party) remembers(m *shard.Map) bool {
	status := p.status()
	return status != nil && status.Map == m.ID
}

func (w *World) adopt(req shard.Request) (*shard.Change, error) {
	if req.Layout == nil {
		return nil, errors.New("the request has no layout to adopt")
	} else if err := req.Layout.Check(); err != nil {
		return nil, fmt.Errorf("malformed layout: %w", err)
	}
	settings, err := w.settings(req.Settings)
	if err != nil {
		return nil, err
	}
	c := new(shard.Change)
	return c, w.take(c, req.Layout, settings)
}

// Absorb returns the change that replaces a recovered map with a node's newer one,
// or nil if the layout has no such map.
func Absorb(w World, layout *shard.Layout) (*shard.Change, error) {
	if w.Map == nil || !w.Map.Recovered || layout.Map.ID != w.Map.ID || layout.Map.Serial <= w.Map.Serial {
		return nil, nil
	}
	c := &shard.Change{Replaces: w.Map.Revision()}
	for i := range w.Map.Shards {
		if name := w.Map.Shards[i].Name; layout.Map.Index(name) < 0 {
			c.Records = append(c.Records, ended(w.record(name)))
		}
	}
	return c, w.take(c, layout, w.record(w.Map.Shards[0].Name).Settings)
}

// take makes a layout's map that of c. The records that it adds are only a way in:
// being recovered, they are first brought up to date from the nodes.
func (w *World) take(c *shard.Change, layout *shard.Layout, settings group.Settings) error {
	c.Map = layout.Map.Clone()
	c.Map.Recovered = true
	for i, g := range layout.Groups {
		name := c.Map.Shards[i].Name
		known := w.record(name)
		if known != nil && known.Shard {
			if next := withNodes(known, g); known.Recovered && len(next.Replicas) > len(known.Replicas) {
				c.Records = append(c.Records, next)
			}
			continue
		}
		rec := withNodes(group.NewRecord(name, g.Master.Addr, settings), g)
		rec.Recovered, rec.Durability, rec.Epoch = true, group.Sync, g.Epoch+1
		if err := w.found(c, rec); err != nil {
			return err
		}
	}
	return nil
}

// withNodes returns a copy of rec that also has the addresses of g.
func withNodes(rec *group.Record, g shard.Group) *group.Record {
	next := rec.Clone()
	for _, n := range append(slices.Clone(g.Replicas), g.Master) {
		if _, known := next.Node(n.Addr); !known {
			next.Replicas = append(next.Replicas, group.Node{Addr: n.Addr})
		}
	}
	return next
}
