package nodefile

import (
	"reflect"
	"testing"
	"time"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/shard"
	"github.com/picket-ha/picket/internal/slot"
)

var inCluster = State{ID: stored.ID, Order: stored.Order, Layout: &shard.Layout{
	Map: shard.Map{
		ID: "map", Serial: 9, Recovered: true, Problem: "given up",
		Shards: []shard.Shard{{Name: "cache", Slots: slot.Span(0, 99), Leaving: true}, {Name: "other", Slots: slot.Span(100, slot.Count-1)}},
		Moves: []shard.Move{{
			ID: 2048, From: "cache", To: "other", Slots: slot.Span(7, 7), Phase: shard.Undone, FromEpoch: 8, ToEpoch: 3,
			Tries: 1, Problem: "full", RetryAt: time.Unix(1800000000, 0).UTC(), Cancelled: true,
		}},
	},
	Groups: []shard.Group{
		{Epoch: 8, Term: 7, Changing: true, Master: shard.Node{Addr: group.Addr{Host: "a.example", Port: port}, Run: "run-a", ID: "0a", Down: true}},
		{Epoch: 3, Term: 3, Master: shard.Node{Addr: group.Addr{Host: "c.example", Port: port}}, Replicas: []shard.Node{{Addr: stored.Order.Self}}},
	},
}}

// The file was written by an earlier build, and must never be written again.
func TestFixtureWithALayout(t *testing.T) {
	if _, got, err := Open("testdata/in-cluster", port, nil); err != nil || !reflect.DeepEqual(got, inCluster) {
		t.Errorf("got %+v, %v", got.Layout, err)
	}
}
