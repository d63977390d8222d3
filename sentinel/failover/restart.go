package failover

import (
	"slices"

	"github.com/picket-ha/picket/internal/group"
)

// members returns the recorded incarnations of the in-sync set.
func (p *plan) members() []group.Node {
	return append([]group.Node{p.rec.Master}, p.rec.Set.Replicas...)
}

// reborn reports whether n is a later incarnation of member, which has ended.
func (p *plan) reborn(n *node, member group.Node) bool {
	if !n.usable() || n.identity().ID != member.ID || n.info.Run == member.Run {
		return false
	}
	// At another address it may be a copy of the member's dir.
	old := p.find(member.Addr)
	return n == old || old == nil || old.seen.Health == group.Down
}

// complete reports whether n has every acknowledged write: it is a member, or
// has restored all that one ever acknowledged. The old master still needs that
// member, which is gone, so it can acknowledge nothing more.
func (p *plan) complete(n *node) bool {
	return p.member(n) || slices.ContainsFunc(p.members(), func(member group.Node) bool {
		return p.reborn(n, member) && n.info.Picket != nil && slices.Contains(n.info.Picket.Holds, member.Run)
	})
}

// allRestarted reports whether every member of the set has come back as a new
// incarnation of the same node. None is then worth waiting for.
func (p *plan) allRestarted() bool {
	all := true
	for _, member := range p.members() {
		back := slices.ContainsFunc(p.nodes, func(n *node) bool { return p.reborn(n, member) && p.fresh(n) })
		all = all && back
	}
	return all
}

// noMember says why no node is known to have every acknowledged write.
func (p *plan) noMember() Reason {
	for _, n := range p.nodes {
		if slices.ContainsFunc(p.members(), func(m group.Node) bool { return p.reborn(n, m) }) && n.info.Loading {
			return Reason{Kind: Loading, Node: n.Addr}
		}
	}
	return Reason{Kind: NoMember}
}

// awaitCopies reports whether a Sync group that has lost its members must wait
// before it settles for the best copy left. Every other copy is then replaced,
// and a node that had been dropped may have saved later than any member.
func (p *plan) awaitCopies(fenced []*node) bool {
	for _, n := range p.nodes {
		switch {
		case slices.Contains(fenced, n):
			continue
		case n.usable() && n.info.Loading:
			p.because(Reason{Kind: Loading, Node: n.Addr})
		case n.usable():
			p.because(Reason{Kind: AwaitingFence, Node: n.Addr})
		case n.info == nil && p.within(p.view.Since, max(p.rec.Settings.DownAfter, fenceGrace)):
			p.because(Reason{Kind: AwaitingReturn, Node: n.Addr})
		default:
			continue
		}
		return true
	}
	return false
}

// unrecorded returns the node whose stream is from a master that was promoted,
// and may have taken writes, but ended before the record had its history.
func (p *plan) unrecorded(nodes []*node) (latest *node) {
	for _, n := range nodes {
		s, id := n.info.Picket, n.info.ReplID
		known := slices.Contains(p.rec.Abandoned, id) || slices.ContainsFunc(p.rec.History, func(b group.Branch) bool { return b.ID == id })
		if s == nil || known || s.DataEpoch <= p.rec.Announced.Epoch || s.DataEpoch > p.rec.Term {
			continue
		}
		// One that had a full sync does not know where the stream branched.
		if latest == nil || s.DataEpoch > latest.info.Picket.DataEpoch || s.DataEpoch == latest.info.Picket.DataEpoch && n.info.PrevReplID != "" {
			latest = n
		}
	}
	return latest
}

// withoutTails leaves out a holder with writes that a later master never had,
// and so were never acknowledged, if another has as much without them.
func withoutTails(holders []holder) []holder {
	return slices.DeleteFunc(slices.Clone(holders), func(c holder) bool {
		return c.info.Offset > c.position && slices.ContainsFunc(holders, func(o holder) bool {
			return o.position == c.position && o.info.Offset == o.position
		})
	})
}
