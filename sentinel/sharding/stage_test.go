package sharding

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/shard"
)

// stage is a log and a leader's view, with one master for each shard.
type stage struct {
	t       *testing.T
	m       *shard.Map
	records map[string]*group.Record
	index   uint64
	view    View
	now     time.Time
}

func emptyStage(t *testing.T) *stage {
	return &stage{t: t, records: map[string]*group.Record{}, view: View{Cluster: "ours", Groups: map[string]Seen{}}, now: time.Unix(1e9, 0)}
}

// newStage creates a cluster whose masters all serve.
func newStage(t *testing.T, names ...string) *stage {
	s := emptyStage(t)
	s.ask(shard.Request{Action: shard.Create, Shards: seeds(names...)})
	return s
}

func addrOf(name string) group.Addr { return group.Addr{Host: name + ".example", Port: 7000} }

func seeds(names ...string) (all []shard.Seed) {
	for _, name := range names {
		all = append(all, shard.Seed{Name: name, Master: addrOf(name)})
	}
	return all
}

func add(names ...string) shard.Request {
	return shard.Request{Action: shard.Add, Shards: seeds(names...)}
}

func drop(names ...string) shard.Request { return shard.Request{Action: shard.Remove, Names: names} }

func (s *stage) world() World {
	return World{Map: s.m, Groups: slices.Collect(maps.Values(s.records)), Sentinels: 3, NewID: "map"}
}

func (s *stage) state() shard.State {
	state := shard.State{Map: s.m}
	for i := range s.m.Shards {
		state.Records = append(state.Records, s.records[s.m.Shards[i].Name])
	}
	return state
}

// ask carries a request out, and starts the masters of new shards.
func (s *stage) ask(req shard.Request) {
	s.t.Helper()
	c, err := Apply(s.world(), req)
	if err != nil || c != nil && !s.commit(c) {
		s.t.Fatalf("%s: %v", req.Action, err)
	}
	for _, seed := range req.Shards {
		s.promote(seed.Name)
	}
}

// commit does what the log does, and reports whether there was no conflict.
func (s *stage) commit(c *shard.Change) bool {
	s.t.Helper()
	if err := c.Map.Check(); err != nil || !c.Map.Revision().Follows(c.Replaces) {
		s.t.Fatalf("a change from %+v to %+v: %v", c.Replaces, c.Map.Revision(), err)
	}
	guards := maps.Collect(maps.All(c.Guards))
	for _, rec := range c.Records {
		guards[rec.Name] = rec.Version
	}
	for name, version := range guards {
		if rec := s.records[name]; rec != nil && rec.Version != version {
			return false
		}
	}
	if s.m.Revision() != c.Replaces {
		return false
	}
	s.m = c.Map
	for _, rec := range c.Records {
		s.records[rec.Name] = rec
		s.edit(rec.Name, func(*group.Record) {})
	}
	return true
}

func (s *stage) edit(name string, change func(*group.Record)) {
	next := s.records[name].Clone()
	change(next)
	s.index++
	next.Version, s.records[name] = s.index, next
}

// promote gives a shard a new epoch, with a new master that serves.
func (s *stage) promote(name string) {
	s.edit(name, func(r *group.Record) {
		r.Epoch++
		r.Term, r.Durability, r.Recovered, r.Failover.Phase = r.Epoch, group.Sync, false, group.Steady
		r.Master = group.Node{Addr: addrOf(name), Run: group.RunID(fmt.Sprint("run", r.Epoch)), ID: "aa"}
	})
	s.view.Groups[name] = Seen{Nodes: map[group.Addr]group.Observation{}}
	s.appear(name, s.records[name].Master).Picket.Shard.Serving = true
}

// appear has an enrolled node answer, and returns its INFO for editing.
func (s *stage) appear(name string, n group.Node) *group.Info {
	status := &group.Status{Cluster: s.view.Cluster, Group: name, Epoch: s.records[name].Epoch, Shard: &group.ShardStatus{Map: s.m.ID, Serial: s.m.Serial}}
	info := &group.Info{Run: n.Run, Picket: status}
	s.view.Groups[name].Nodes[n.Addr] = group.Observation{Health: group.Up, Info: info}
	return info
}

// attach gives a shard a replica that follows its master.
func (s *stage) attach(name, replica string) *group.Info {
	n := group.Node{Addr: addrOf(replica), Run: group.RunID(replica), ID: "bb"}
	s.edit(name, func(r *group.Record) { r.Replicas = append(r.Replicas, n) })
	info := s.appear(name, n)
	info.IsReplica, info.LinkUp, info.Master, info.ReplID = true, true, addrOf(name), "stream"
	return info
}

func (s *stage) master(name string) *group.Info { return s.view.Groups[name].Nodes[addrOf(name)].Info }

func (s *stage) setHealth(name, node string, health group.Health) {
	seen := s.view.Groups[name].Nodes[addrOf(node)]
	seen.Health = health
	s.view.Groups[name].Nodes[addrOf(node)] = seen
}

// report has a master tell of its part in every move that it has one in.
func (s *stage) report(name string, state group.MoveState) {
	status := s.master(name).Picket.Shard
	status.Moves = nil
	for _, move := range s.m.Moves {
		if move.ID != 0 && (move.From == name || move.To == name) {
			status.Moves = append(status.Moves, group.MoveStatus{ID: move.ID, State: state, Problem: "no room"})
		}
	}
}

func (s *stage) plan() Decision { return Plan(s.state(), s.view, s.now) }

// expect commits all that the leader can, and compares the moves that are left.
// Each is "from>to phase", and what it waits for.
func (s *stage) expect(want ...string) {
	s.t.Helper()
	d := s.plan()
	for ; d.Commit != nil; d = s.plan() {
		if !s.commit(d.Commit) {
			s.t.Fatal("a fresh plan conflicts")
		}
	}
	var got []string
	for i, move := range s.m.Moves {
		got = append(got, fmt.Sprintf("%s>%s %s %s", move.From, move.To, move.Phase, d.Waits[i].Kind))
	}
	if !slices.Equal(got, want) {
		s.t.Fatalf("the moves are %q, want %q", got, want)
	}
}

// finish sees all moves through.
func (s *stage) finish() {
	for d := s.plan(); d.Commit != nil || len(s.m.Moves) > 0; d = s.plan() {
		if d.Commit != nil {
			s.commit(d.Commit)
		}
		for _, move := range s.m.Moves {
			state := group.MoveStatus{ID: move.ID, State: group.MoveClean}
			if move.Phase == shard.Copying {
				state.State = group.MoveReady
			}
			status := s.master(move.From).Picket.Shard
			status.Moves = slices.Insert(status.Moves, 0, state)
		}
	}
}

func (s *stage) expectSlots(want string) {
	s.t.Helper()
	var got []string
	for _, sh := range s.m.Shards {
		got = append(got, sh.Name+"="+sh.Slots.String())
	}
	if got := strings.Join(got, " "); got != want {
		s.t.Fatalf("the slots are %s, want %s", got, want)
	}
}
