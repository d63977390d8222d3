package failover

import "github.com/picket-ha/picket/internal/group"

// repair points every replica at the master. A partial resync is cheap and
// starts at once; parallel-syncs bounds the full ones.
func (p *plan) repair() {
	slots := p.rec.Settings.ParallelSyncs - len(filter(p.replicas, p.syncing))
	for _, n := range p.replicas {
		switch {
		case n.seen.Health == group.Denied:
			p.because(Reason{Kind: Denied, Node: n.Addr, Detail: n.seen.Problem})
		case p.unclustered(n):
			p.because(Reason{Kind: Unclustered, Node: n.Addr})
		case n.stranger && p.ownedByOthers(n):
			p.because(Reason{Kind: OtherOwner, Node: n.Addr})
		case n.stranger:
			p.because(p.leaveAlone(n))
		case !n.usable():
		case p.follows(n) || p.member(n):
			if p.takesOrders(n) {
				p.deliver(n)
			}
		case !p.takesOrders(n) && (n.info.Loading || !p.fresh(n)):
		case p.promotedByHand(n):
			p.because(Reason{Kind: ByHand, Node: n.Addr})
			p.step(p.master, group.Probe)
		case canResume(n.info, p.master.info) || p.view.Busy[n.Addr]:
			p.repoint(n)
		case slots > 0:
			slots--
			p.repoint(n)
		default:
			p.queue(n)
		}
	}
}

func (p *plan) repoint(n *node) {
	if p.takesOrders(n) {
		p.deliver(n)
	} else {
		p.step(n, group.Follow)
	}
}

// queue holds a node back from its full sync. It must not take writes meanwhile.
func (p *plan) queue(n *node) {
	p.because(Reason{Kind: SyncQueued, Node: n.Addr, Need: p.rec.Settings.ParallelSyncs})
	s := n.info.Picket
	switch {
	case p.takesOrders(n) && (s.Stance == group.StanceMaster || s.Stance == group.StanceDraining || s.Stance == group.StanceFenced):
		// Its clients may be waiting, and only an order sends them away.
		p.deliver(n)
	case !n.info.IsReplica && (s == nil || s.Stance == group.StanceFree):
		p.step(n, group.Park)
	}
}

// syncing reports whether n takes up one of the parallel-syncs slots. A node
// that never finishes gives its slot up after failover-timeout.
func (p *plan) syncing(n *node) bool {
	if !n.usable() || n.info.LinkUp && p.follows(n) || canResume(n.info, p.master.info) && !n.info.Syncing {
		return false
	}
	if p.follows(n) {
		return p.within(n.seen.RoleSince, p.rec.Settings.FailoverTimeout)
	}
	return p.view.Busy[n.Addr]
}

// promotedByHand reports whether an operator has just made a replica a master,
// and may be about to point the old master at it.
func (p *plan) promotedByHand(n *node) bool {
	return !p.rec.Durability.Ordered() && !n.info.IsReplica && n.info.Run == n.Run &&
		n.info.PrevReplID == p.master.info.ReplID && p.within(n.seen.RoleSince, handGrace)
}

// canResume reports whether master would grant replica a partial resync.
func canResume(replica, master *group.Info) bool {
	prefix := replica.ReplID == master.ReplID || replica.ReplID == master.PrevReplID && replica.Offset <= master.PrevEnd
	return prefix && master.HasBacklog && replica.Offset+1 >= master.BacklogStart
}
