package failover

import (
	"slices"

	"github.com/picket-ha/picket/internal/group"
)

// steady watches the master, and keeps the rest in line while it is well.
func (p *plan) steady() {
	m := p.master
	switch {
	case p.rec.Ended:
		p.windUp()
	case p.rec.Request != nil:
		p.requested()
	case m.Run == "" && p.locate():
	case p.paused():
		p.keepWritable()
	case m.info != nil && m.info.Run != m.Run:
		if p.fresh(m) {
			p.restarted()
		}
	case ODown(p.rec, p.view) && (m.info == nil || !p.within(p.view.Since, settleTime)):
		if !p.moveToSeed() {
			p.failOver(group.Request{Cause: group.CauseDown})
		}
	case m.info == nil:
		p.explainAbsence()
	case m.info.IsReplica && (!p.takesOrders(m) || m.stranger):
		if p.fresh(m) {
			p.demoted()
		}
	case p.unclustered(m):
		p.because(Reason{Kind: Unclustered, Node: m.Addr})
	case m.stranger:
		p.because(Reason{Kind: OtherOwner, Node: m.Addr})
		p.discover()
	case p.masterLeads():
		p.tend()
	}
}

func (p *plan) paused() bool {
	if !p.within(p.rec.PausedUntil, 0) {
		return false
	}
	p.because(Reason{Kind: Paused})
	return true
}

func (p *plan) explainAbsence() {
	switch m := p.master; m.seen.Health {
	case group.Denied:
		p.because(Reason{Kind: Denied, Node: m.Addr, Detail: m.seen.Problem})
	case group.Down:
		p.because(Reason{Kind: NoQuorum, Node: m.Addr, Have: p.view.Down, Need: p.rec.Settings.Quorum})
	default:
		p.because(Reason{Kind: AwaitingMaster, Node: m.Addr})
	}
}

// masterLeads reports whether the master, which answers, is known to act as
// one in this epoch. It keeps the master's copy of the record up to date.
func (p *plan) masterLeads() bool {
	m := p.master
	if p.takesOrders(m) {
		p.deliver(m)
		return p.stands(m, group.StanceMaster)
	}
	return !m.info.IsReplica && p.fresh(m)
}

// tend looks after a group whose master is well.
func (p *plan) tend() {
	if p.preferFullSeed() {
		return
	}
	if p.masterIsolated() {
		p.begin(group.Fencing, group.Request{Cause: group.CauseIsolated})
		return
	}
	p.discover()
	p.enrol()
	p.grantWant()
	p.repair()
	if p.master.leaving() && len(p.successors(group.Addr{})) > 0 {
		p.edit().Request = &group.Request{Cause: group.CauseLeaving}
	} else if p.master.diskFailing() {
		p.relieve()
	}
}

// failOver fences the group if that can lead to a master, and reports whether
// it did. If not, the nodes are left as they are for the old master's return.
func (p *plan) failOver(req group.Request) bool {
	if obstacle := p.obstacle(req); obstacle.Kind != Healthy {
		p.because(obstacle)
		return false
	}
	p.begin(group.Fencing, req)
	return true
}

// obstacle says why a failover would find no new master. It takes a node with
// the data, and a node that may be the master. They need not be the same.
func (p *plan) obstacle(req group.Request) Reason {
	nodes := filter(p.nodes, func(n *node) bool {
		// A master that has come back, or turned replica, may be the best left.
		return n.usable() && (n != p.master || n.info.Run != n.Run || n.info.IsReplica)
	})
	if p.rec.Durability == group.Sync {
		complete := func(n *node) bool { return p.complete(n) && n.info.Run != p.rec.Master.Run }
		if !req.Force && !slices.ContainsFunc(p.nodes, complete) && !p.allRestarted() {
			return p.noMember()
		}
	} else if !slices.ContainsFunc(p.holders(nodes), func(c holder) bool { return req.Cause != group.CauseDown || !p.stale(c.node) }) {
		return Reason{Kind: NoGoodReplica}
	}
	if !slices.ContainsFunc(nodes, (*node).eligible) {
		if loading := p.noMember(); loading.Kind == Loading && p.rec.Durability == group.Sync {
			return loading
		}
		return Reason{Kind: NoGoodReplica}
	}
	return Reason{}
}

// stale reports whether a replica had lost its link long before the master was
// last seen. Promoting it would throw away all that was written since.
func (p *plan) stale(n *node) bool {
	if n.info.LinkUp || n.info.LinkDown <= 0 {
		return false
	}
	lastSeen := p.master.seen.LastOK
	if p.master.info != nil {
		lastSeen = p.master.seen.RoleSince
	}
	lost := n.seen.InfoAt.Add(-n.info.LinkDown)
	return lastSeen.Sub(lost) > max(10*p.rec.Settings.DownAfter, minStaleness)
}

// restarted deals with a new process at the master's address. That is a fact
// and no suspicion, so it needs no quorum.
func (p *plan) restarted() {
	m := p.master
	req := group.Request{Cause: group.CauseRestarted}
	if p.rec.Durability.Ordered() {
		// The order guards a node that has lost its dir, and would serve empty.
		if !p.failOver(req) && m.usable() && p.takesOrders(m) {
			p.deliver(m)
		}
		return
	}
	if p.outranked() {
		p.failOver(req)
		return
	}
	settled := !m.info.Loading
	for _, n := range p.replicas {
		if n.pending() || n.usable() && (!p.seenSince(n, m.seen.RoleSince) || n.info.Loading) {
			settled = false
		}
	}
	if !settled {
		p.because(Reason{Kind: Comparing, Node: m.Addr})
		return
	}
	if m.Run == "" {
		p.acceptInEpoch(m)
	} else {
		p.accept(m, req.Cause)
	}
}

// outranked reports whether a replica has data that the new process
// at the master's address lacks, and would lose it by syncing.
func (p *plan) outranked() bool {
	m := p.master
	holders := p.holders(filter(p.nodes, (*node).usable))
	own := int64(-1)
	if len(holders) > 0 && holders[0].node == m {
		own = holders[0].position
	}
	// An append-only file restores the data without its history.
	restored := own < 0 && m.usable() && m.info.Keys > 0 && !m.info.Loading
	return slices.ContainsFunc(holders, func(c holder) bool {
		outdated := restored && p.stale(c.node)
		// One that already has its stream may just have been read later.
		synced := c.info.ReplID == m.info.ReplID
		return c.position > own && !synced && !outdated
	})
}

// demoted deals with a master that says it is a replica. Either an operator has
// switched roles by hand, or a command from an earlier epoch came late.
func (p *plan) demoted() {
	m := p.master
	heir := p.find(m.info.Master)
	switch {
	case heir == nil && m.info.LinkUp && !m.info.Master.IsZero() && len(p.replicas) < maxReplicas:
		next := p.edit()
		next.Replicas = append(next.Replicas, group.Node{Addr: m.info.Master})
	case heir != nil && p.seenSince(heir, m.seen.RoleSince) && p.inherits(heir):
		p.accept(heir, group.CauseByHand)
	case !m.parked() && p.within(m.seen.RoleSince, handGrace):
		p.because(Reason{Kind: ByHand, Node: m.Addr})
		if heir != nil {
			p.step(heir, group.Probe)
		}
	default:
		p.failOver(group.Request{Cause: group.CauseDemoted})
	}
}

// inherits reports whether n is a master that carries the group's history on,
// or whose data the recorded master has already taken for its own.
func (p *plan) inherits(n *node) bool {
	_, related := p.rec.History.Position(n.info)
	taken := p.master.info.LinkUp && p.master.info.ReplID == n.info.ReplID
	return !n.info.IsReplica && !n.alias && (related || taken) && !p.rec.Durability.Ordered()
}
