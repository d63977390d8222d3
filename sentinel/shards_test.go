package sentinel

import (
	"testing"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/shard"
)

func TestWatchersNeitherEndAShardNorMakeItAsync(t *testing.T) {
	rec := running()
	rec.Shard = true
	if next := enlist(rec, "s1", nil); next.Ended {
		t.Error("it ended with its last watcher")
	}
	if next := enlist(rec, "s1", fromFile(addrA, func(s *group.Settings) { s.Async = true })); next.Settings.Async {
		t.Error("an edit of a file made it async")
	}
	followed := &entry{Seed: addrC, Settings: group.DefaultSettings(9), Shard: true}
	if next := enlist(rec, "s2", followed); !next.WatchedBy("s2") || next.Settings != rec.Settings || len(next.Replicas) != len(rec.Replicas) {
		t.Errorf("a sentinel that follows the map made it %+v", next)
	}
	rec.Shard, rec.Ended = false, true
	if enlist(rec, "s2", followed) != nil || enlist(nil, "s2", followed) != nil {
		t.Error("a shard that has left was started again")
	}
}

func TestASlotMapOutranksAnyGroup(t *testing.T) {
	owned := running()
	owned.Durability, owned.Epoch = group.Sync, 1<<40
	groups, older, newer := rank([]*group.Record{owned}, nil), rank(nil, &shard.Map{Serial: 1}), rank(nil, &shard.Map{Serial: 2})
	if groups >= older || older >= newer {
		t.Errorf("the ranks are %x, %x and %x", groups, older, newer)
	}
}
