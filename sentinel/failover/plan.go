// Package failover decides what the sentinels' leader does with a group.
//
// [Plan] is a pure function of the committed record, the leader's view and the
// time. It keeps no memory: each phase of a change of master is in the record,
// and each node's progress is in its INFO, so a new leader carries on from
// wherever the last one stopped. Steps rest on the record that Plan was given,
// never on the one that it proposes.
//
// A failover commits a new epoch, fences the nodes, commits its choice among
// them, promotes it, and commits the announcement:
//
//	Steady -> Fencing -> Promoting -> Steady
//
// A switchover drains the master instead of fencing it. If the preferred
// replica is behind another, that other is promoted unannounced, and hands
// over:
//
//	Steady -> Draining -> Promoting -> Steady
//	Steady -> Fencing -> Promoting -> Relaying -> Draining -> Promoting -> Steady
//
// Any phase that cannot finish leads to a new epoch.
package failover

import (
	"slices"
	"time"

	"github.com/picket-ha/picket/internal/group"
)

const (
	// fenceGrace is how long a failover waits for a node that is neither fenced
	// nor down. It may have writes that no other has.
	fenceGrace = time.Second
	// memberGrace is the same for a member of the in-sync set, where any one
	// has all acknowledged writes.
	memberGrace = 250 * time.Millisecond
	// promoteLimit is how long the chosen node has to become the master.
	promoteLimit = 2 * time.Second
	// drainLimit is how long a switchover may stop writes.
	drainLimit = 3 * time.Second
	// relayLimit is how long clients wait for the preferred replica to catch up.
	relayLimit = 3 * time.Second
	// handGrace is how long an operator has between the two commands of a
	// switchover by hand.
	handGrace = 2 * time.Second
	// settleTime is how long other sentinels may take to notice that a new
	// master, which the leader reaches, is up.
	settleTime = 500 * time.Millisecond
	// diskRest is how long a group is left alone between two switchovers for a
	// failing disk. Reads stop during each, even one that is rolled back.
	diskRest = time.Second
	// minStaleness is the least outage that rules a replica out as too old.
	minStaleness = 10 * time.Second
	// endGrace is how long a group without watchers keeps its nodes enrolled, in
	// case it is added again.
	endGrace = 30 * time.Second
	// forgetAfter is how long a dead replica stays in the record.
	forgetAfter = 7 * 24 * time.Hour
	// maxTries bounds the attempts at a switchover from a master that cannot drain.
	maxTries = 5
	// maxReplicas bounds the replicas that a group discovers.
	maxReplicas = 256
)

// View is what one sentinel knows of a group beyond its record.
type View struct {
	Cluster group.ClusterID
	Nodes   map[group.Addr]group.Observation
	// Busy nodes have a step under way that is more than a probe.
	Busy map[group.Addr]bool
	// Down counts the watchers that now report the record's master as SDOWN.
	Down int
	// Since is when the record's [Stage] last changed or, if later, when this
	// sentinel became the leader. Older INFO may predate another leader's steps.
	Since time.Time
	// Pruned is when the record last lost a node. Older INFO may still list it.
	Pruned time.Time
}

// Stage is the part of a record whose change starts the clock anew.
type Stage struct {
	epoch, set uint64
	phase      group.Phase
	master     group.Node
	requested  bool
	ended      bool
}

// StageOf returns the stage of r. Stages compare with ==.
func StageOf(r *group.Record) Stage {
	return Stage{r.Epoch, r.Set.Version, r.Failover.Phase, r.Master, r.Request != nil, r.Ended}
}

// Decision is what to do now. Plan again when the record or the view changes,
// when a step ends, and at Wake.
type Decision struct {
	// Commit, unless nil, is to replace the record.
	Commit *group.Record
	// Steps has at most one for each node.
	Steps  []group.Step
	Reason Reason
	Wake   time.Time // zero if time alone changes nothing
}

// Plan reads no clock and opens no socket: equal inputs give equal decisions.
func Plan(rec *group.Record, view View, now time.Time) Decision {
	p := newPlan(rec, view, now)
	phase := rec.Failover.Phase
	switch {
	case rec.Recovered:
		p.relearn()
	case rec.Settings.Async && rec.Durability.Ordered() && (phase == group.Steady || phase == group.Fencing):
		p.release()
	case p.adoptOrphans(), p.findMoved():
	case phase == group.Fencing:
		p.fencing()
	case phase == group.Draining:
		p.draining()
	case phase == group.Promoting:
		p.promoting()
	case phase == group.Relaying:
		p.relaying()
	default:
		p.steady()
	}
	// Where no node will do, one that is being left alone is the first thing to
	// look into.
	if i := slices.IndexFunc(p.nodes, func(n *node) bool { return n.stranger }); i >= 0 && p.out.Reason.Kind == NoGoodReplica {
		p.out.Reason = p.leaveAlone(p.nodes[i])
	}
	return p.out
}

// SDown reports whether a sentinel with this view takes the master to be down.
func SDown(rec *group.Record, view View) bool {
	seen := view.Nodes[rec.Master.Addr]
	restarted := seen.Info != nil && !seen.InfoAt.Before(view.Since) &&
		rec.Master.Run != "" && seen.Info.Run != rec.Master.Run
	return seen.Health == group.Down || restarted && rec.Settings.FailoverOnCrash
}

// ODown reports whether a quorum of watchers take the master to be down.
func ODown(rec *group.Record, view View) bool { return view.Down >= rec.Settings.Quorum }

// plan is one run of Plan.
type plan struct {
	rec  *group.Record
	view View
	now  time.Time

	nodes    []*node // the master, then the replicas
	master   *node
	replicas []*node

	out Decision
}

// edit returns the record to be committed.
func (p *plan) edit() *group.Record {
	if p.out.Commit == nil {
		p.out.Commit = p.rec.Clone()
	}
	return p.out.Commit
}

// newEpoch starts a phase in which no master has been chosen yet.
func (p *plan) newEpoch(phase group.Phase) *group.Record {
	next := p.edit()
	next.Epoch++
	next.Failover.Phase = phase
	return next
}

// begin starts a change of master.
func (p *plan) begin(phase group.Phase, req group.Request) {
	next := p.newEpoch(phase)
	next.Failover = group.Failover{Phase: phase, Cause: req.Cause, Target: req.Target, Force: req.Force, Tries: req.Tries}
	next.Request = nil
}

// seat makes n the master of the edited record's epoch.
func (p *plan) seat(n group.Node) *group.Record {
	next := p.edit()
	next.Term, next.Retired = next.Epoch, ""
	next.Master, next.Replicas = n, nil
	for _, other := range p.nodes {
		if other.Addr != n.Addr {
			next.Replicas = append(next.Replicas, other.recognised())
		}
	}
	return next
}

// announce ends a change of master.
func announce(next *group.Record) {
	next.Announced = group.Announcement{Addr: next.Master.Addr, Epoch: next.Term}
	next.Failover = group.Failover{Phase: group.Steady, Cause: next.Failover.Cause, Lossy: next.Failover.Lossy}
}

// because gives the reason for the decision. The first one given stands.
func (p *plan) because(r Reason) {
	if p.out.Reason.Kind == Healthy {
		p.out.Reason = r
	}
}

// within reports whether less than d has passed since start, and if so asks to
// be woken when it has.
func (p *plan) within(start time.Time, d time.Duration) bool {
	end := start.Add(d)
	if !p.now.Before(end) {
		return false
	}
	if p.out.Wake.IsZero() || end.Before(p.out.Wake) {
		p.out.Wake = end
	}
	return true
}

func (p *plan) step(n *node, action group.Action) {
	for _, s := range p.out.Steps {
		if s.Addr == n.Addr {
			return
		}
	}
	s := group.Step{Action: action, Addr: n.Addr}
	if n.info != nil {
		s.Run = n.info.Run
	}
	switch action {
	case group.Follow:
		s.Master = p.rec.Master.Addr
	case group.Deliver:
		s.Order = new(p.rec.Order(p.view.Cluster, n.Addr))
	}
	p.out.Steps = append(p.out.Steps, s)
}

// seenSince reports whether n's INFO is no older than t, and if not asks for it.
func (p *plan) seenSince(n *node, t time.Time) bool {
	if n.info != nil && n.seen.InfoAt.Before(t) {
		p.step(n, group.Probe)
		return false
	}
	return n.info != nil
}

// fresh is seenSince the start of the stage.
func (p *plan) fresh(n *node) bool { return p.seenSince(n, p.view.Since) }
