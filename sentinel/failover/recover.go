package failover

import (
	"cmp"
	"slices"

	"github.com/picket-ha/picket/internal/group"
)

// relearn brings a recovered record up to date from the nodes. It may be from
// before any number of failovers, so until then no node is sent anything.
func (p *plan) relearn() {
	answering := filter(p.nodes, func(n *node) bool { return n.info != nil })
	settled := len(answering) > 0
	for _, n := range p.nodes {
		if n.pending() || n.info != nil && (!p.fresh(n) || n.info.Loading && n.info.Picket != nil) {
			settled = false
		}
	}
	enrolled := filter(answering, func(n *node) bool {
		return n.info.Picket != nil && n.info.Picket.Cluster != "" && !p.ownedByOthers(n)
	})
	switch {
	case !settled:
		p.because(Reason{Kind: AwaitingMaster, Node: p.master.Addr})
	case len(enrolled) > 0:
		p.relearnOrdered(slices.MaxFunc(enrolled, func(a, b *node) int {
			return cmp.Or(cmp.Compare(a.epoch(), b.epoch()), compareBool(a.leads(), b.leads()), cmp.Compare(a.info.Offset, b.info.Offset))
		}))
	case p.rec.Durability == group.Sync && len(answering) < len(p.nodes) && !p.forced():
		// Those that answer may have lost their dir, and the silent ones be members.
		p.because(Reason{Kind: NoMember})
	default:
		// The group is found again as a new one is.
		next := p.seat(group.Node{Addr: p.rec.Announced.Addr})
		next.Recovered, next.Request, next.History, next.Durability = false, nil, nil, group.Async
		replaceSet(next, nil)
		announce(next)
	}
}

func (p *plan) forced() bool { return p.rec.Request != nil && p.rec.Request.Force }

// epoch is the latest that a picket node has seen, before a restart too.
func (n *node) epoch() uint64 { return max(n.info.Picket.Epoch, n.info.Picket.DataEpoch) }

func (n *node) leads() bool {
	return n.info.Picket.Stance == group.StanceMaster || n.info.Picket.Stance == group.StanceDraining
}

// relearnOrdered goes by the node that has the latest order. If that is a master
// whose members all answer, none of them has been promoted over it, and it
// stays with its set. Anything else takes an operator's FORCE.
func (p *plan) relearnOrdered(latest *node) {
	status := latest.info.Picket
	for _, addr := range append(slices.Clone(latest.info.Replicas), latest.info.Master) {
		if !addr.IsZero() && p.find(addr) == nil && len(p.replicas) < maxReplicas {
			next := p.edit()
			next.Replicas = append(next.Replicas, group.Node{Addr: addr})
			return
		}
	}
	absent := func(member group.Node) bool {
		n := p.find(member.Addr)
		return n == nil || n.info == nil || n.info.Run != member.Run
	}
	stays := latest.leads() && !slices.ContainsFunc(status.Set.Replicas, absent)
	if !stays && !p.forced() {
		p.because(Reason{Kind: NoMember})
		return
	}
	p.begin(group.Fencing, group.Request{Cause: group.CauseRecovered, Force: !stays})
	next := p.edit()
	next.Recovered, next.Durability = false, group.Sync
	next.Epoch, next.Set.Version = max(next.Epoch, latest.epoch()+1), max(next.Set.Version, status.Set.Version)
	next.Continue(latest.info)
	if !stays {
		next.Master.Run = ""
		replaceSet(next, nil)
		return
	}
	p.seat(latest.identity()).Failover.Phase = group.Promoting
	replaceSet(next, status.Set.Replicas)
}
