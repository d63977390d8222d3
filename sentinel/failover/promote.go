package failover

import (
	"slices"

	"github.com/picket-ha/picket/internal/group"
)

// promoting makes the chosen node the master, and announces it once it is.
func (p *plan) promoting() {
	m := p.master
	switch {
	case p.masterHere() && p.masterLeads():
		next := p.edit()
		next.Continue(m.info)
		if next.Failover.Target.IsZero() {
			announce(next)
		} else {
			next.Failover.Phase = group.Relaying
		}
	case p.masterGone() || !p.within(p.view.Since, promoteLimit):
		p.refence()
	default:
		p.because(Reason{Kind: AwaitingPromotion, Node: m.Addr})
		if p.masterHere() && !p.takesOrders(m) && m.info.IsReplica {
			p.step(m, group.Promote)
		}
	}
}

// refence gives up on the master of this epoch.
func (p *plan) refence() {
	p.out.Steps = nil
	p.newEpoch(group.Fencing)
}

// relaying lets the target catch up from an unannounced master, then hands over.
func (p *plan) relaying() {
	m := p.master
	switch {
	case p.masterGone() || p.masterHere() && !p.takesOrders(m) && m.info.IsReplica && p.fresh(m):
		p.refence()
		return
	case !p.masterHere() || !p.masterLeads():
		p.because(Reason{Kind: AwaitingMaster, Node: m.Addr})
		return
	}
	f := p.rec.Failover
	target := p.find(f.Target)
	hopeful := target != nil && target.seen.Health != group.Down && p.within(p.view.Since, relayLimit)
	ready := slices.DeleteFunc(p.successors(group.Addr{}), func(c holder) bool {
		return hopeful && c.node != target || !p.fresh(c.node)
	})
	switch {
	case !hopeful && !f.Unfit:
		announce(p.edit())
	case len(ready) > 0:
		p.newEpoch(group.Draining).Failover.Target = slices.MinFunc(ready, prefer).Addr
	default:
		p.discover()
		p.grantWant()
		p.repair()
		p.because(Reason{Kind: AwaitingLevel, Node: f.Target})
		for _, n := range filter(p.replicas, (*node).eligible) {
			p.step(n, group.Probe)
		}
	}
}
