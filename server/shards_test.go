package server_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/shard"
	"github.com/picket-ha/picket/internal/slot"
)

// The shard "a" starts with the lower half of the slots, and "b" with the upper.
// moving is the part of a's that tests move.
var moving = slot.Span(0, 4095)

// Hash tags for a slot that moves, one that stays in a, and one of b's.
const (
	goes  = "{b}" // 3300
	stays = "{c}" // 7365
	ofB   = "{a}" // 15495
)

// shards plays the sentinels for two shards of a master and a replica each.
type shards struct {
	t    *testing.T
	a, b *syncGroup
	m    *shard.Map
	// down holds the nodes that the layout marks so.
	down []*node
}

func newShards(t *testing.T, args ...string) *shards { return shardsOf(t, start, args...) }

func shardsOf(t *testing.T, start func(testing.TB, ...string) *node, args ...string) *shards {
	args = append(args, "--cluster-enabled", "yes", "--enable-debug-command", "yes")
	s := &shards{t: t, m: &shard.Map{ID: "map", Shards: []shard.Shard{
		{Name: "a", Slots: slot.Span(0, 8191)}, {Name: "b", Slots: slot.Span(8192, slot.Count-1)},
	}}}
	s.a, s.b = enrolAs(t, "a", start(t, args...), start(t, args...)), enrolAs(t, "b", start(t, args...), start(t, args...))
	s.commit(s.all()...)
	return s
}

func (s *shards) all() []*node { return []*node{s.b.master, s.b.replica, s.a.master, s.a.replica} }

func (s *shards) layout() string {
	l := shard.Layout{Map: *s.m}
	for _, g := range []*syncGroup{s.a, s.b} {
		r := g.record
		entry := shard.Group{Epoch: r.Epoch, Term: r.Term, Changing: r.Failover.Phase == group.Fencing}
		for _, n := range []*node{g.master, g.replica} {
			id := n.identity()
			if listed := (shard.Node{Addr: id.Addr, Run: id.Run, ID: id.ID, Down: slices.Contains(s.down, n)}); id.Addr == r.Master.Addr {
				entry.Master = listed
			} else {
				entry.Replicas = append(entry.Replicas, listed)
			}
		}
		l.Groups = append(l.Groups, entry)
	}
	return string(l.Encode())
}

// show delivers the layout.
func (s *shards) show(nodes ...*node) {
	s.t.Helper()
	layout := s.layout()
	for _, n := range nodes {
		if reply := n.do("PICKET", "LAYOUT", layout); reply != "OK" {
			s.t.Fatal(reply)
		}
	}
}

func (s *shards) commit(nodes ...*node) {
	s.t.Helper()
	s.m.Serial++
	s.show(nodes...)
}

// begin starts to move slots from a to b.
func (s *shards) begin(nodes ...*node) {
	s.t.Helper()
	s.m.Moves = []shard.Move{{
		ID: s.m.Serial, From: "a", To: "b", Slots: moving, Phase: shard.Copying, FromEpoch: s.a.record.Epoch, ToEpoch: s.b.record.Epoch,
	}}
	s.commit(nodes...)
}

func (s *shards) decide(phase shard.Phase, nodes ...*node) {
	s.t.Helper()
	if s.m.Moves[0].Phase = phase; phase == shard.Switched {
		a, b := &s.m.Shards[0].Slots, &s.m.Shards[1].Slots
		*a, *b = a.Without(moving), b.Union(moving)
	}
	s.commit(nodes...)
}

// awaitMove waits until a master reports this state of the move.
func (n *node) awaitMove(state group.MoveState) (move group.MoveStatus) {
	n.t.Helper()
	eventually(n.t, fmt.Sprintf("%s says that the move is %s", n.addr, state), func() bool {
		moves := n.info().Picket.Shard.Moves
		if len(moves) > 0 {
			move = moves[0]
		}
		if move.State == group.MoveFailed && state != group.MoveFailed {
			n.t.Fatalf("the move failed: %s", move.Problem)
		}
		return move.State == state
	})
	return move
}

// move carries a move out to its end.
func (s *shards) move() {
	s.t.Helper()
	s.begin(s.all()...)
	s.a.master.awaitMove(group.MoveReady)
	s.decide(shard.Switched, s.all()...)
	s.a.master.awaitMove(group.MoveClean)
}

func redirection(kind, key string, to *node) string {
	return fmt.Sprintf("-%s %d %s", kind, slot.Of([]byte(key)), to.addr)
}

// fingerprints returns the value and the expiry of each key, as a replica or its master has them.
func (n *node) fingerprints(keys ...string) []string {
	n.t.Helper()
	c := n.dial()
	defer c.Close()
	c.want("READONLY", "OK")
	prints := []string{c.do(slices.Concat([]string{"DEBUG", "DIGEST-VALUE"}, keys)...)}
	for _, key := range keys {
		prints = append(prints, c.do("TYPE", key)+" "+c.do("PEXPIRETIME", key))
	}
	return prints
}
