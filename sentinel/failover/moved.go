package failover

import (
	"slices"

	"github.com/picket-ha/picket/internal/group"
)

// findMoved records the address of a node that has restarted elsewhere, and has told
// another. It reports whether it did. That is only a place to look, and comes in any
// phase, since the node may be the member that a failover waits for.
func (p *plan) findMoved() bool {
	for _, n := range p.nodes {
		if !n.usable() || n.info.Picket == nil {
			continue
		}
		for _, moved := range n.info.Picket.Seekers {
			if p.lost(moved) && len(p.replicas) < maxReplicas && p.seenSince(n, p.view.Pruned) {
				next := p.edit()
				next.Replicas = append(next.Replicas, group.Node{Addr: moved.Addr})
				return true
			}
		}
	}
	return false
}

// lost reports whether no recorded address leads to a node. While its id may still
// answer at one, the node is that under another name, or a copy of its dir.
func (p *plan) lost(moved group.Node) bool {
	return !slices.ContainsFunc(p.nodes, func(n *node) bool {
		if n.Addr == moved.Addr || n.seen.Info != nil && n.seen.Info.Run == moved.Run {
			return true
		}
		if n.info != nil {
			return n.identity().ID == moved.ID
		}
		return n.ID == moved.ID && n.seen.Health != group.Down
	})
}
