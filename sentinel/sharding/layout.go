package sharding

import (
	"cmp"
	"slices"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/shard"
)

// Layout returns what the nodes are to be told.
func Layout(state shard.State, view View) *shard.Layout {
	l := &shard.Layout{Map: *state.Map, Groups: make([]shard.Group, len(state.Records))}
	for i, p := range parties(state, view) {
		g := &l.Groups[i]
		g.Epoch, g.Term, g.Changing = p.Epoch, p.Term, p.Failover.Phase == group.Fencing
		g.Master = shard.Node{Addr: p.Master.Addr, Run: p.Master.Run, ID: p.Master.ID, Down: p.seen.ODown == p.Master}
		for _, n := range p.Replicas {
			if seen := p.seen.Nodes[n.Addr]; n.ID != "" && (seen.Info == nil || !seen.Info.Hidden) {
				g.Replicas = append(g.Replicas, shard.Node{Addr: n.Addr, Run: n.Run, ID: n.ID, Down: !p.follows(seen)})
			}
		}
	}
	return l
}

// follows reports whether a replica is fed by the master, under whatever name.
func (p party) follows(seen group.Observation) bool {
	info := seen.Info
	return seen.Health != group.Down && p.owns(info) && info.IsReplica && info.LinkUp &&
		(info.Master == p.Master.Addr || info.ReplID == p.History.Current())
}

// Recipient is a node that lacks the layout.
type Recipient struct {
	Shard string
	Addr  group.Addr
	Run   group.RunID

	urgency urgency
}

// urgency orders the recipients by who waits for them.
type urgency uint8

const (
	idleMaster   urgency = iota // it serves nothing until it has the layout
	movingMaster                // it may have slots that are frozen
	otherMaster
	replica
)

// Recipients returns the nodes that lack the layout with the given digest, those
// first for which clients wait. Only a node that is enrolled in its shard is one.
func Recipients(state shard.State, view View, digest string) (due []Recipient) {
	all := parties(state, view)
	if newest(state.Map, all).Kind != None {
		return nil
	}
	for _, p := range all {
		if p.Recovered || state.Map.Recovered && !trusted(state.Map, all, p) {
			continue
		}
		for _, n := range p.Nodes() {
			seen := p.seen.Nodes[n.Addr]
			if seen.Health == group.Up && p.owns(seen.Info) && !seen.Info.Loading && seen.Info.Picket.Shard.Layout != digest {
				due = append(due, Recipient{p.Name, n.Addr, seen.Info.Run, p.urgency(n, seen.Info.Picket.Shard)})
			}
		}
	}
	slices.SortStableFunc(due, func(a, b Recipient) int { return cmp.Compare(a.urgency, b.urgency) })
	return due
}

func (p party) urgency(n group.Node, status *group.ShardStatus) urgency {
	switch {
	case n != p.Master:
		return replica
	case !status.Serving || p.Failover.Phase != group.Steady:
		return idleMaster
	case len(status.Moves) > 0:
		return movingMaster
	}
	return otherMaster
}

// trusted reports whether a shard may serve by a map that is being recovered. It can
// have lost slots only in a move that its master has seen begin. So it is enough that
// this master has no newer map, and neither has the target of a move that is copying.
func trusted(m *shard.Map, all []party, p party) bool {
	for i := range m.Moves {
		if move := &m.Moves[i]; move.Phase == shard.Copying && move.From == p.Name && all[m.Index(move.To)].unheard().Kind != None {
			return false
		}
	}
	return p.unheard().Kind == None && p.remembers(m)
}
