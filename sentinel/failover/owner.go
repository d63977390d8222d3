package failover

import "github.com/picket-ha/picket/internal/group"

// windUp lets go of a group that nobody watches. Its picket nodes are released,
// or they would wait for orders for ever.
func (p *plan) windUp() {
	switch {
	case !p.rec.Durability.Ordered():
		for _, n := range filter(p.nodes, (*node).usable) {
			if p.takesOrders(n) {
				p.deliver(n)
			}
		}
	case p.within(p.view.Since, endGrace):
		p.keepWritable()
	default:
		p.release()
	}
}

// adoptOrphans releases picket nodes from a cluster of sentinels that is gone,
// and reports whether it is doing so. It takes the consent of every such node,
// and of every member that any of them knows: each must have heard nothing from
// that cluster for [group.OrphanAfter]. They are then enrolled like new nodes.
func (p *plan) adoptOrphans() bool {
	owned := filter(p.nodes, func(n *node) bool { return n.info != nil && p.ownedByOthers(n) })
	if len(owned) == 0 || p.rec.Ended || p.rec.Durability.Ordered() || p.master.info == nil || p.master.Run == "" {
		return false
	}
	for _, n := range owned {
		status := n.info.Picket
		if status.Group != p.rec.Name || status.Silence < group.OrphanAfter || p.wouldBeWiped(n) {
			return false
		}
		for _, member := range status.Set.Replicas {
			if m := p.find(member.Addr); m == nil || m.info == nil {
				return false
			}
		}
	}
	// The master goes last. Until then it still needs every member, so a cluster
	// that returns at this moment finds its promise kept.
	if replicas := filter(owned, func(n *node) bool { return n.info.IsReplica }); len(replicas) > 0 {
		owned = replicas
	}
	for _, n := range owned {
		p.step(n, group.Deliver)
	}
	return true
}

// wouldBeWiped reports whether only its old orders keep n from syncing with a
// master that has never had its data.
func (p *plan) wouldBeWiped(n *node) bool {
	m := p.master
	_, related := group.History{}.Extend(m.info).Position(n.info)
	return !related && n.info.Keys > 0 && !m.info.IsReplica && !p.ownedByOthers(m)
}
