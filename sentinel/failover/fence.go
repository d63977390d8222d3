package failover

import (
	"slices"

	"github.com/picket-ha/picket/internal/group"
)

// fencing stops replication on every node that answers, and chooses a master
// once the offsets that matter stand still.
func (p *plan) fencing() {
	fenced := filter(p.nodes, p.fence)
	if p.rec.Durability == group.Sync {
		// Force is for when no member answers, not instead of one that does.
		force := p.rec.Failover.Force
		if slices.ContainsFunc(p.nodes, p.complete) || !force && !p.allRestarted() {
			p.chooseMember(filter(fenced, p.complete))
			return
		}
		if !force && p.awaitCopies(fenced) {
			return
		}
	}
	p.chooseAny(fenced)
}

// fence reports whether n is fenced in this epoch, and if not sees to it.
func (p *plan) fence(n *node) bool {
	switch {
	case !n.usable():
	case p.takesOrders(n):
		p.deliver(n)
		return p.stands(n, group.StanceFenced)
	case n.parked():
		return p.fresh(n)
	case !n.info.Loading:
		p.step(n, group.Park)
	}
	return false
}

// shunned reports whether n is to be the master only if no other can.
func (p *plan) shunned(n *node) bool {
	if n.info != nil && n.leaving() {
		return true
	}
	if n != p.master || n.info != nil && n.info.Run != n.Run {
		return false
	}
	switch p.rec.Failover.Cause {
	case group.CauseIsolated, group.CauseRequested, group.CauseLeaving, group.CauseDisk:
		return n.announced
	}
	return ODown(p.rec, p.view)
}

// straggler returns a node that matters, is not fenced, and may yet be.
func (p *plan) straggler(fenced []*node, matters func(*node) bool) *node {
	for _, n := range p.nodes {
		if !slices.Contains(fenced, n) && !p.shunned(n) && (n.usable() || n.pending() && n != p.master) && matters(n) {
			p.because(Reason{Kind: AwaitingFence, Node: n.Addr})
			return n
		}
	}
	return nil
}

// chooseMember picks the master of a Sync group. Each member holds a prefix of
// the old master's stream that has every acknowledged write, and once one is
// fenced the old master can acknowledge no more.
func (p *plan) chooseMember(members []*node) {
	recorded := func(n *node) bool { return p.complete(n) || n.pending() && p.rec.Set.Has(n.Run) }
	if p.straggler(members, recorded) != nil && p.within(p.view.Since, memberGrace) {
		return
	}
	if len(members) == 0 {
		p.out.Reason = p.noMember()
		return
	}
	// What a shunned master has beyond the others was never acknowledged.
	candidates := p.welcome(byOffset(members))
	chosen, ok := p.choose(candidates)
	if !ok {
		return
	}
	var set []group.Node
	for _, c := range candidates {
		if c.node != chosen.node && c.position <= chosen.position {
			set = append(set, c.identity())
		}
	}
	next := p.edit()
	replaceSet(next, set)
	if chosen.node != p.master && p.masterHere() && slices.Contains(members, p.master) {
		next.Retired = p.master.Run
	}
}

// chooseAny picks the node with the most data, where none is sure to have all.
func (p *plan) chooseAny(fenced []*node) {
	candidates := p.holders(fenced)
	related := len(positions(p.rec.History, fenced)) > 0
	// With the history in hand the wait is short, and a node that is loading is
	// not waited for. Without it, that node may be the only one with data.
	matters := func(n *node) bool { return !related || n.info == nil || !n.info.Loading }
	if p.straggler(fenced, matters) != nil && (!related || p.within(p.view.Since, fenceGrace)) {
		return
	}
	if p.rec.Durability == group.Sync {
		candidates = withoutTails(candidates)
	}
	chosen, ok := p.choose(candidates)
	if !ok || !p.rec.Durability.Ordered() {
		return
	}
	next := p.edit()
	next.Failover.Lossy = p.rec.Durability == group.Sync
	replaceSet(next, nil)
	if chosen.info.Picket == nil {
		next.Durability = group.Async
	}
}
