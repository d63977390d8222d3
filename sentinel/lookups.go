package sentinel

import (
	"net"
	"slices"
	"time"

	"github.com/picket-ha/picket/election"
	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/sentinel/api"
	"github.com/picket-ha/picket/sentinel/stock"
)

// unlistAfter, times failover-timeout, is how long a dead replica stays in the
// listings. It is still watched after that, in case it returns as a master.
const unlistAfter = 10

// Self implements api.Backend.
func (s *supervisor) Self() api.Self {
	cluster := s.cluster.Load()
	self := api.Self{ID: cluster.self, Cluster: cluster.Cluster, Role: api.Follower, Globals: s.catalog.globals()}
	switch {
	case cluster.Cluster == "":
		self.Role = api.Forming
	case cluster.Leading:
		self.Role = api.Leader
	case cluster.Leader == "" || cluster.Leader == cluster.self:
		self.Role = api.Candidate
	}
	for _, m := range cluster.members {
		if m.Voter {
			self.Voters++
		}
		if m.ID == cluster.Leader {
			self.Leader = m.Addr
		}
	}
	return self
}

// Group implements api.Backend.
func (s *supervisor) Group(name string) (api.View, bool) {
	return s.groupView(name, s.raft.Members(), time.Now())
}

// Groups implements api.Backend.
func (s *supervisor) Groups() (views []api.View) {
	members, now := s.raft.Members(), time.Now()
	for _, name := range s.catalog.names() {
		if v, ok := s.groupView(name, members, now); ok {
			views = append(views, v)
		}
	}
	return views
}

func (s *supervisor) groupView(name string, members []election.Member, now time.Time) (api.View, bool) {
	e := s.catalog.entry(name)
	if e == nil {
		return api.View{}, false
	}
	state := &shown{started: now}
	if w := s.watch(name); w != nil {
		state = w.shown.Load()
	}
	rec := stock.Follow(s.recordFor(name, e, state.draft), state.company.followed)
	v := api.View{Seen: observe(state.nodes), ODownSince: state.odownSince, Local: e.Local, Wait: state.wait, Since: state.started}
	if seen := v.Seen[rec.Master.Addr]; state.sdown == rec.Master && seen.Health == group.Up && (seen.Info.Run != rec.Master.Run || seen.Info.IsReplica) {
		seen.Health, seen.DownSince = group.Down, seen.RoleSince
		v.Seen[rec.Master.Addr] = seen
	}
	if rec.Deferred() {
		v.Wait = "stock sentinels are in charge"
	} else if s.cluster.Load().Leader == "" {
		v.Wait = "the sentinels have no leader"
	}
	v.Record = listed(rec, v.Seen, now)
	for _, m := range members {
		if !m.Self && rec.WatchedBy(m.ID) {
			f, _ := s.reports.of(m.ID, name, now)
			seen := peerSeen(m, latest(m.LastContact, state.started).Add(rec.Settings.DownAfter), now)
			v.Peers = append(v.Peers, api.Peer{ID: m.ID, Addr: m.Addr, Voter: m.Voter, Seen: seen, MasterDown: f.accuses(rec)})
		}
	}
	v.Peers = withStock(v.Peers, members, state.company.sentinels)
	return v, true
}

// recordFor returns the record as it is or, just after a command or a start, as
// it is about to be. It reads the log, not the watch, so that a lookup is never
// behind an event.
func (s *supervisor) recordFor(name string, e *entry, draft *group.Record) *group.Record {
	rec := s.raft.Record(name)
	if rec != nil && rec.WatchedBy(s.cluster.Load().self) {
		return rec
	}
	if draft == nil || draft.Settings != e.Settings {
		draft = s.catalog.draft(name, e)
	}
	if next := enlisted(rec, draft, s.cluster.Load().self, e); next != nil {
		return next
	}
	return rec
}

// listed leaves out the replicas that clients need not hear of.
func listed(rec *group.Record, seen map[group.Addr]group.Observation, now time.Time) *group.Record {
	hidden := func(n group.Node) bool {
		dead := seen[n.Addr].Health == group.Down && now.Sub(seen[n.Addr].DownSince) > unlistAfter*rec.Settings.FailoverTimeout
		return (n.Seed || dead && !rec.Set.Has(n.Run)) && n.Addr != rec.Announced.Addr
	}
	if !slices.ContainsFunc(rec.Replicas, hidden) {
		return rec
	}
	rec = rec.Clone()
	rec.Replicas = slices.DeleteFunc(rec.Replicas, hidden)
	return rec
}

func peerSeen(m election.Member, downAt, now time.Time) group.Observation {
	seen := group.Observation{Connected: m.Connected, Problem: m.Problem, LastOK: m.LastContact, LastReply: m.LastContact}
	switch {
	case m.Connected:
		seen.Health = group.Up
	case now.After(downAt):
		seen.Health, seen.DownSince = group.Down, downAt
	}
	return seen
}

// Peer implements api.Backend.
func (s *supervisor) Peer(conn net.Conn, args []string, trusted bool) {
	s.raft.Accept(conn, args, trusted)
}

// Shutdown implements api.Backend.
func (s *supervisor) Shutdown() { s.shutdown() }
