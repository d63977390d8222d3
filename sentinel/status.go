package sentinel

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/picket-ha/picket/election"
	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/status"
	"github.com/picket-ha/picket/internal/version"
	"github.com/picket-ha/picket/monitor"
	"github.com/picket-ha/picket/sentinel/failover"
	"github.com/picket-ha/picket/sentinel/stock"
)

const (
	// overdue is how long a node may owe a reply before the status stops counting
	// on it. It is not SDOWN until down-after, which may be much later.
	overdue = time.Second
	// Freshen reads at most maxFreshened nodes, and none twice within freshEnough.
	maxFreshened = 64
	freshEnough  = 100 * time.Millisecond
	freshenPoll  = 2 * time.Millisecond
)

// survey is one sentinel's knowledge of the cluster at one moment.
type survey struct {
	cluster election.Status
	members []election.Member
	self    group.SentinelID
	now     time.Time
}

// Status implements api.Backend.
func (s *supervisor) Status(names ...string) status.Cluster {
	v := survey{cluster: s.raft.Status(), members: s.raft.Members(), self: s.raft.ID(), now: time.Now()}
	doc := status.Cluster{
		Time: v.now.UTC(), Version: version.String(), Self: v.self, ID: v.cluster.Cluster, Term: v.cluster.Term,
		Groups: []status.Group{},
	}
	if leader, present := leaderOf(v.cluster, v.members); present {
		doc.Leader = leader.ID
	}
	for _, m := range v.members {
		doc.Sentinels = append(doc.Sentinels, status.Sentinel{ID: m.ID, Addr: m.Addr, Voter: m.Voter, Up: m.Connected, Problem: m.Problem})
	}
	if len(v.members) == 0 {
		doc.Sentinels = []status.Sentinel{{ID: v.self, Addr: s.raft.Addr(), Up: true}}
	}
	slices.SortStableFunc(doc.Sentinels, func(a, b status.Sentinel) int { return a.Addr.Compare(b.Addr) })
	for _, name := range s.orAll(names) {
		if g, known := s.groupStatus(name, v); known {
			doc.Groups = append(doc.Groups, g)
		}
	}
	if len(names) == 0 {
		doc.SlotMap = s.slotMapStatus(&doc)
	}
	return doc
}

// orAll returns names in order or, if there are none, those of all groups.
func (s *supervisor) orAll(names []string) []string {
	if len(names) == 0 {
		names = s.catalog.names()
		for _, rec := range s.raft.Records() {
			names = append(names, rec.Name)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// Freshen implements api.Backend. It goes through the routine probes, so it
// never holds up a step.
func (s *supervisor) Freshen(ctx context.Context, names ...string) {
	asked := time.Now()
	recent := func(n *monitor.Node) bool {
		seen := n.Observation()
		return !answers(seen, asked) || asked.Sub(seen.InfoAt) < freshEnough
	}
	var nodes []*monitor.Node
	for _, name := range s.orAll(names) {
		for _, n := range s.nodesOf(name) {
			nodes = append(nodes, n)
		}
	}
	if len(nodes) > maxFreshened {
		return
	}
	nodes = slices.DeleteFunc(nodes, recent)
	for _, n := range nodes {
		n.Refresh()
	}
	for len(nodes) > 0 && ctx.Err() == nil && time.Since(asked) < lookTimeout {
		time.Sleep(freshenPoll)
		nodes = slices.DeleteFunc(nodes, recent)
	}
}

func answers(seen group.Observation, now time.Time) bool {
	return seen.Health == group.Up && (seen.PingSent.IsZero() || now.Sub(seen.PingSent) < overdue)
}

func (s *supervisor) groupStatus(name string, v survey) (status.Group, bool) {
	state := new(shown)
	if w := s.watch(name); w != nil {
		state = w.shown.Load()
	}
	rec := s.raft.Record(name)
	if e := s.catalog.entry(name); e != nil {
		rec = stock.Follow(s.recordFor(name, e, state.draft), state.company.followed)
	}
	if rec == nil || rec.Ended {
		return status.Group{}, false
	}
	view := failover.View{Cluster: v.cluster.Cluster, Nodes: observe(state.nodes)}
	for addr, seen := range view.Nodes {
		if seen.Health == group.Up && !answers(seen, v.now) {
			seen.Health, seen.Problem = group.Unknown, fmt.Sprintf("no answer for %s", v.now.Sub(seen.PingSent).Truncate(time.Second))
			view.Nodes[addr] = seen
		}
	}
	if owner := ownerOf(rec, view); view.Cluster == "" && owner.Cluster != "" {
		// Until this sentinel has joined their cluster, the nodes know better.
		rec = rec.Clone()
		view.Cluster, rec.Epoch, rec.Set, rec.Durability = owner.Cluster, owner.Epoch, owner.Set, group.Sync
		if info := view.Nodes[rec.Master.Addr].Info; info != nil {
			rec.Master.Run = info.Run
		}
	}
	g := describeGroup(rec, view, v)
	g.Wait = state.wait
	return g, true
}

// ownerOf returns the status of the first node that sentinels have enrolled, or a
// blank one.
func ownerOf(rec *group.Record, view failover.View) *group.Status {
	for _, n := range rec.Nodes() {
		if info := view.Nodes[n.Addr].Info; info != nil && info.Picket != nil && info.Picket.Cluster != "" {
			return info.Picket
		}
	}
	return new(group.Status)
}

func describeGroup(rec *group.Record, view failover.View, v survey) status.Group {
	g := status.Group{
		Name: rec.Name, Master: rec.Announced.Addr, Epoch: rec.Epoch, Phase: rec.Failover.Phase,
		Quorum: rec.Settings.Quorum, Watchers: len(rec.Watchers), Nodes: describeNodes(rec, view, v.now),
	}
	for _, watcher := range rec.Watchers {
		if watcher.ID == v.self || slices.ContainsFunc(v.members, func(m election.Member) bool { return m.ID == watcher.ID && m.Connected }) {
			g.WatchersUp++
		}
	}
	if rec.PausedUntil.After(v.now) {
		g.PausedUntil = rec.PausedUntil
	}
	g.Protection = protection(rec, g.Nodes)
	g.Enrolling = rec.Durability != group.Sync && !rec.Settings.Async && !rec.Deferred() && g.Nodes[0].Picket &&
		slices.ContainsFunc(g.Nodes[1:], func(n status.Node) bool { return n.Picket && n.State == status.Up })
	g.Readiness = v.readiness(rec, view, g)
	return g
}

func protection(rec *group.Record, nodes []status.Node) status.Protection {
	replicas := nodes[1:]
	switch {
	case rec.Durability == group.Sync && slices.ContainsFunc(replicas, func(n status.Node) bool { return n.InSync }):
		return status.Sync
	case rec.Durability != group.Sync && slices.ContainsFunc(replicas, func(n status.Node) bool { return n.State == status.Up }):
		return status.Async
	}
	return status.Unprotected
}

func describeNodes(rec *group.Record, view failover.View, now time.Time) []status.Node {
	strangers, master := failover.Strangers(rec, view), view.Nodes[rec.Announced.Addr]
	nodes := []status.Node{{Addr: rec.Announced.Addr, Role: status.Master, State: status.Unknown}}
	for _, recorded := range listed(rec, view.Nodes, now).Nodes() {
		seen := view.Nodes[recorded.Addr]
		n := status.Node{Addr: recorded.Addr, Role: status.Replica, Picket: recorded.ID != "", Priority: group.DefaultPriority}
		if n.Addr == rec.Announced.Addr {
			n.Role = status.Master
		}
		run := recorded.Run
		if info := seen.Info; info != nil {
			n.Picket, n.Offset, n.Priority, run = info.Picket != nil, info.Offset, info.Priority, info.Run
		}
		n.InSync = rec.Durability == group.Sync && (run == rec.Master.Run || rec.Set.Has(run))
		n.State, n.Problem = nodeState(n.Role, seen, slices.Contains(strangers, n.Addr))
		if n.Role == status.Master {
			nodes[0] = n
			continue
		}
		if n.State == status.Up && master.Health == group.Up {
			if lag, known := master.Info.Lag(n.Addr); known {
				n.Lag = &lag
			}
		}
		nodes = append(nodes, n)
	}
	slices.SortFunc(nodes[1:], func(a, b status.Node) int { return a.Addr.Compare(b.Addr) })
	return nodes
}

func nodeState(role status.Role, seen group.Observation, stranger bool) (state status.State, problem string) {
	switch info := seen.Info; {
	case seen.Health == group.Down:
		return status.Down, seen.Problem
	case seen.Health == group.Denied:
		return status.Denied, seen.Problem
	case seen.Health != group.Up:
		return status.Unknown, seen.Problem
	case stranger:
		return status.Stranger, "it belongs to another deployment"
	case info.Loading || info.Syncing:
		return status.Loading, ""
	case info.Picket != nil && info.Picket.Stance == group.StanceGuarded:
		return status.Unlinked, "it has restarted, and waits to be told its role"
	case role == status.Master && info.IsReplica:
		return status.Unlinked, "it takes no writes"
	case role == status.Replica && !info.IsReplica:
		return status.Unlinked, "it says that it is a master"
	case role == status.Replica && !info.LinkUp:
		return status.Unlinked, "it has no link to the master"
	case info.Picket != nil && info.Picket.DiskFailing:
		return status.Up, "its disk is full or failing"
	}
	return status.Up, ""
}
