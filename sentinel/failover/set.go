package failover

import (
	"slices"
	"time"

	"github.com/picket-ha/picket/internal/group"
)

// enrol starts ordering a group whose master and a replica are picket servers.
// It is Sync once the master has asked for that replica to join the set.
// A shard is Sync from the start, since the keys that it is sent have no other copy.
func (p *plan) enrol() {
	if p.rec.Durability != group.Async || p.rec.Settings.Async || p.master.info.Picket == nil {
		return
	}
	if p.rec.Shard || slices.ContainsFunc(p.replicas, func(n *node) bool {
		return n.usable() && n.info.Picket != nil && n.info.LinkUp && p.follows(n)
	}) {
		next := p.edit()
		if next.Durability = group.Enrolling; next.Shard {
			next.Durability = group.Sync
		}
		replaceSet(next, nil)
	}
}

// release carries out "durability async".
func (p *plan) release() {
	next := p.edit()
	next.Durability = group.Async
	replaceSet(next, nil)
}

// replaceSet takes a new set version, which ends the master's open requests.
func replaceSet(next *group.Record, replicas []group.Node) {
	next.Set = group.Set{Version: next.Set.Version + 1, Replicas: replicas}
}

// want returns the set that the master asks for, if the request still stands.
func (p *plan) want() *group.Set {
	if !p.stands(p.master, group.StanceMaster) {
		return nil
	}
	if want := p.master.info.Picket.Want; want != nil && want.Version == p.rec.Set.Version {
		return want
	}
	return nil
}

// Wanting reports whether the master waits for the leader to commit a new set.
func Wanting(rec *group.Record, view View) bool {
	if info := view.Nodes[rec.Master.Addr].Info; info == nil || info.Picket == nil || info.Picket.Want == nil {
		return false
	}
	p := newPlan(rec, view, time.Time{})
	return p.masterHere() && p.want() != nil
}

// keepWritable grants the master's requests while all else is left alone.
// Without that, the loss of a replica would stop its writes.
func (p *plan) keepWritable() {
	if p.rec.Durability.Ordered() && p.masterHere() && p.masterLeads() {
		p.grantWant()
	}
}

// grantWant commits the master's request. Only the master knows what it has
// acknowledged, so only it may add a member.
func (p *plan) grantWant() {
	want := p.want()
	if want == nil {
		return
	}
	next := p.edit()
	replaceSet(next, want.Replicas)
	for _, member := range want.Replicas {
		next.Durability = group.Sync
		if _, known := next.Node(member.Addr); !known {
			next.Replicas = append(next.Replicas, member)
		}
	}
}

// masterIsolated reports whether the master asks to go on alone, while two of
// its members answer the sentinels. They make the safer group.
func (p *plan) masterIsolated() bool {
	if want := p.want(); want == nil || len(want.Replicas) > 0 {
		return false
	}
	members := filter(p.replicas, func(n *node) bool { return p.member(n) && !n.leaving() && !n.diskFailing() })
	return len(members) >= 2 && slices.ContainsFunc(members, (*node).eligible)
}
