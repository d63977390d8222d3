package failover

import (
	"errors"
	"slices"
	"time"

	"github.com/picket-ha/picket/internal/group"
)

// The reasons for which Ask refuses.
var (
	ErrInProgress    = errors.New("a failover is already in progress")
	ErrNoGoodReplica = errors.New("no suitable replica to promote")
	ErrNoMember      = errors.New("no member of the in-sync set is reachable")
)

// Ask returns the record that asks the leader for a new master. Any sentinel
// may call it; the leader checks again with its own view.
func Ask(rec *group.Record, view View, req group.Request, now time.Time) (*group.Record, error) {
	p := newPlan(rec, view, now)
	req.Cause = group.CauseRequested
	switch {
	case req.Force && rec.Recovered:
	case rec.Recovered:
		return nil, ErrNoMember
	case req.Force && req.Target.IsZero() && p.loneStranger():
		p.acceptStranger()
		return p.out.Commit, nil
	case req.Force && rec.Failover.Phase == group.Fencing:
		p.edit().Failover.Force = true
		return p.out.Commit, nil
	case rec.Changing():
		return nil, ErrInProgress
	case p.masterHere():
		if len(p.successors(req.Target)) == 0 {
			return nil, ErrNoGoodReplica
		}
	default:
		if kind := p.obstacle(req).Kind; kind == NoMember || kind == Loading {
			return nil, ErrNoMember
		}
		target := p.find(req.Target)
		if p.obstacle(req).Kind != Healthy || !req.Target.IsZero() && (target == nil || !target.eligible()) {
			return nil, ErrNoGoodReplica
		}
	}
	p.edit().Request = &req
	return p.out.Commit, nil
}

// successors returns the replicas that could take over from a live master
// without loss. A target that is not zero rules the others out.
func (p *plan) successors(target group.Addr) []holder {
	return byOffset(filter(p.replicas, func(n *node) bool {
		return n.eligible() && n.info.LinkUp && p.follows(n) &&
			(p.member(n) || !p.rec.Durability.Ordered()) && (target.IsZero() || n.Addr == target)
	}))
}

// requested takes up a request. Writes stop only when both ends of the
// switchover have just been seen to answer.
func (p *plan) requested() {
	req, m := *p.rec.Request, p.master
	patient := p.within(p.view.Since, fenceGrace)
	answers := p.masterHere() && p.fresh(m)
	if !answers && !p.masterGone() && patient {
		p.because(Reason{Kind: AwaitingMaster, Node: m.Addr})
		return
	}
	if !answers {
		// A silent stock master may still take writes, which a fence would lose.
		safe := p.masterGone() || p.rec.Durability == group.Sync || req.Force
		if !safe || !p.failOver(req) {
			p.edit().Request = nil
		}
		return
	}
	silent := filter(p.replicas, func(n *node) bool { return n.pending() || n.eligible() && !p.fresh(n) })
	ready := slices.DeleteFunc(p.successorsFor(req), func(c holder) bool { return slices.Contains(silent, c.node) })
	switch {
	case len(ready) > 0 && (len(silent) == 0 || !p.within(p.view.Since, memberGrace)):
		req.Target = slices.MinFunc(ready, prefer).Addr
		p.out.Steps = nil
		p.begin(group.Draining, req)
	case patient:
		p.because(Reason{Kind: NoGoodReplica})
		if p.masterLeads() {
			p.grantWant()
		}
		for _, n := range filter(p.replicas, (*node).eligible) {
			p.step(n, group.Probe)
		}
	default:
		p.edit().Request = nil
	}
}

// draining stops the master's writes, and promotes the target once it has them
// all. If that cannot be, the master carries on in a new epoch.
func (p *plan) draining() {
	m, target := p.master, p.find(p.rec.Failover.Target)
	stopped := p.masterHere() && p.stopWrites()
	switch {
	case stopped && target != nil && p.level(target):
		p.handOver(target)
	case p.masterGone():
		p.refence()
	case target == nil || target.seen.Health == group.Down || !p.within(p.view.Since, drainLimit):
		p.rollBack()
	case !stopped:
		p.because(Reason{Kind: AwaitingFence, Node: m.Addr})
	case !p.rec.Durability.Ordered() && target.usable() && !target.info.LinkUp && p.fresh(target):
		// Before Redis 7, parking drops the replicas. The master takes writes
		// again, and is parked anew in the hope of a moment when they are level.
		f := p.rec.Failover
		p.rollBack()
		if f.Tries+1 < maxTries && !f.Unfit {
			p.edit().Request = &group.Request{Cause: f.Cause, Target: f.Target, Tries: f.Tries + 1}
		}
	default:
		p.because(Reason{Kind: AwaitingLevel, Node: target.Addr})
		p.step(target, group.Probe)
	}
}

// stopWrites reports whether the master's offset is final, and if not sees to it.
func (p *plan) stopWrites() bool {
	if m := p.master; p.takesOrders(m) {
		p.deliver(m)
		return p.stands(m, group.StanceDraining)
	}
	return p.fence(p.master)
}

// level reports whether target holds all of the stopped master's stream.
func (p *plan) level(target *node) bool {
	if !target.usable() || !target.info.IsReplica || target.info.Loading || p.rec.Durability.Ordered() && !p.member(target) {
		return false
	}
	m := p.master.info
	position, related := group.History{}.Extend(m).Position(target.info)
	return related && position >= m.Offset && p.fresh(target)
}

func (p *plan) handOver(target *node) {
	p.out.Steps = nil
	next := p.seat(target.identity())
	next.Continue(p.master.info)
	next.Failover.Phase, next.Failover.Target, next.Failover.Unfit = group.Promoting, group.Addr{}, false
	if !p.rec.Durability.Ordered() {
		return
	}
	// The target has the whole stream, so every member is a prefix of it.
	var set []group.Node
	for _, n := range p.nodes {
		if n != target && p.member(n) && !n.leaving() && !n.diskFailing() {
			set = append(set, n.identity())
		}
	}
	replaceSet(next, set)
	next.Retired = p.master.Run
}

func (p *plan) rollBack() {
	p.out.Steps = nil
	p.newEpoch(group.Promoting)
	next := p.seat(p.rec.Master)
	if !next.Failover.Unfit {
		next.Failover.Target = group.Addr{}
	}
	if next.Durability.Ordered() {
		replaceSet(next, next.Set.Replicas)
	}
}
