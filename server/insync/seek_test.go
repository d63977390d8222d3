package insync

import (
	"slices"
	"strconv"
	"testing"

	"github.com/picket-ha/picket/internal/group"
)

func TestRestartedNodeSeeksItsSentinelsThroughItsPeers(t *testing.T) {
	stored, peer := order("m", 1, "r1", "r2"), master(t, "r1")
	n := New(Config{ID: stored.Set.Replicas[0].ID, Run: "again"}, &stored, 0)
	if _, peers := n.Seek(SeekPeriod - 1); len(peers) > 0 {
		t.Error("it does not wait for the sentinels")
	}
	link, peers := n.Seek(SeekPeriod)
	if want := []group.Addr{stored.Master.Addr, stored.Set.Replicas[1].Addr}; !slices.Equal(peers, want) {
		t.Fatalf("it tells %v, want %v", peers, want)
	}
	at, foreign := group.Addr{Host: "new", Port: 1}, link
	foreign.Group = "other"
	if peer.Accept(link, 0) == nil || peer.Sought(foreign, at, 0) || !peer.Sought(link, at, 0) || peer.Sought(link, at, 0) {
		t.Error("its link must be refused, and be news once, to its own group")
	}
	if got := peer.Status(0).Seekers; len(got) != 1 || got[0].Addr != at || len(peer.Status(seekerLife).Seekers) > 0 {
		t.Errorf("the peer lists %v, and must do so only for a while", got)
	}
	for i := range 2 * maxSeekers {
		link.Replica.ID = group.NodeID(strconv.Itoa(i))
		peer.Sought(link, at, 0)
	}
	if got := len(peer.Status(0).Seekers); got != maxSeekers {
		t.Errorf("the peer lists %d nodes", got)
	}
	if _, err := n.Apply(order("r1", 2), Place{}, SeekPeriod); err != nil {
		t.Fatal(err)
	}
	if _, peers := n.Seek(3 * SeekPeriod); len(peers) > 0 {
		t.Error("it goes on after an order")
	}
}
