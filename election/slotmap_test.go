package election

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/shard"
	"github.com/picket-ha/picket/internal/slot"
)

// fullMap has every field of the second format set, but for Recovered.
func fullMap(serial uint64) *shard.Map {
	return &shard.Map{
		ID: "map", Serial: serial, Problem: "given up",
		Shards: []shard.Shard{{Name: "a", Slots: slot.Span(0, 99), Leaving: true}, {Name: "b", Slots: slot.Span(100, slot.Count-1)}},
		Moves: []shard.Move{{
			ID: 7, From: "a", To: "b", Slots: slot.Span(5, 9), Phase: shard.Undone, FromEpoch: 2, ToEpoch: 3,
			Tries: 1, Problem: "failed", RetryAt: time.Date(2027, 1, 2, 3, 4, 5, 0, time.UTC), Cancelled: true,
		}},
	}
}

func shardRecords() []*group.Record {
	a, b := record("a"), record("b")
	a.Shard, b.Shard = true, true
	return []*group.Record{a, b}
}

// commitMap carries out c, whatever elections get in the way.
func (s *sentinel) commitMap(c *shard.Change) {
	s.w.t.Helper()
	s.w.eventually("a commit of the map", func() bool {
		return s.CommitMap(s.w.t.Context(), c) == nil || s.Map().Revision() == c.Map.Revision()
	})
}

func (w *world) allHaveMap(want *shard.Map, among ...*sentinel) {
	w.t.Helper()
	w.eventually("the map everywhere", func() bool {
		return !slices.ContainsFunc(among, func(s *sentinel) bool { return !reflect.DeepEqual(s.Map(), want) })
	})
}

func TestAChangeOfTheMapIsAllOrNothing(t *testing.T) {
	w := newWorld(t, 2)
	all := w.formed(2)
	follower := all[1]
	if format := all[0].fsm.image().Format; format != plainFormat {
		t.Errorf("without a map, a snapshot has format %d", format)
	}
	follower.commitMap(&shard.Change{Map: fullMap(1), Records: shardRecords()})
	first := follower.Shards()
	a := first.Records[0]
	if a.Name != "a" || a.Version == 0 || a.Version != first.Records[1].Version || follower.fsm.image().Format != mapFormat {
		t.Fatalf("got %+v and %+v", a, first.Records[1])
	}

	unrecorded := fullMap(2)
	unrecorded.Shards = append(unrecorded.Shards, shard.Shard{Name: "d"})
	revision, fresh := first.Map.Revision(), []*group.Record{record("c")}
	for name, c := range map[string]*shard.Change{
		"another revision":       {Map: fullMap(2), Records: fresh},
		"a guard that fails":     {Replaces: revision, Map: fullMap(2), Records: fresh, Guards: map[string]uint64{"a": a.Version, "b": 1}},
		"a record that is there": {Replaces: revision, Map: fullMap(2), Records: append(fresh, record("a"))},
		"a shard with no record": {Replaces: revision, Map: unrecorded, Records: fresh},
	} {
		w.eventually("a conflict for "+name, func() bool { return errors.Is(follower.CommitMap(t.Context(), c), ErrConflict) })
	}
	w.eventually("a conflict for deleting a shard", func() bool { return errors.Is(follower.Delete(t.Context(), "a", a.Version), ErrConflict) })
	if !reflect.DeepEqual(follower.Shards(), first) || follower.Record("c") != nil {
		t.Fatal("a conflict changed something")
	}

	follower.commitMap(&shard.Change{Replaces: revision, Map: fullMap(2), Guards: map[string]uint64{"a": a.Version}})
	w.allHaveMap(fullMap(2), all...)
	w.eventually("the records, then both maps", func() bool {
		feed := follower.feed()
		return len(feed) == 4 && feed[1].Name == "b" && feed[2].OldMap == nil && feed[3].OldMap == feed[2].NewMap && feed[3].NewMap.Serial == 2
	})
}

func TestABadMapIsRefused(t *testing.T) {
	gap, huge := fullMap(1), fullMap(1)
	gap.Shards[1].Slots = slot.Span(101, slot.Count-1)
	huge.Problem = strings.Repeat("x", MaxMapSize)
	for want, c := range map[string]*shard.Change{
		"no shard":       {Map: gap},
		"the limit":      {Map: huge},
		"later revision": {Replaces: shard.Revision{Serial: 1, Recovered: true}, Map: fullMap(1)},
		"not UTF-8":      {Map: fullMap(1), Records: []*group.Record{record("\xff")}},
	} {
		if err := checkChange(c); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestTheMapOutlastsAMergeAndARecovery(t *testing.T) {
	w := newWorld(t, 1)
	w.tweak = func(_ *sentinel, cfg *Config) { cfg.trailingLogs = 1 }
	owner, rival := w.formed(1)[0], w.prepare()
	owner.commitMap(&shard.Change{Map: fullMap(1), Records: shardRecords()})
	owner.put("cache", 1)
	owner.snapshot()
	w.putOn(1, rival)
	w.led(rival.start())[0].SetRank(2)

	me := owner.card(true)
	f := former{node: owner.Node, outranked: time.Now().Add(-mergeDelay)}
	if f.mustYield(me, rival.card(true)) {
		t.Error("a cluster with a map would yield to a higher rank")
	}
	owner.SetRank(3)
	w.putOn(0, rival)
	w.allHaveMap(fullMap(1), w.settled(owner, rival)...)
	w.eventually("news of the map in the snapshot", func() bool {
		return slices.ContainsFunc(rival.feed(), func(c Change) bool { return c.NewMap != nil })
	})

	owner.kill()
	rival.kill()
	if _, err := Recover(rival.stateDir()); err != nil {
		t.Fatal(err)
	}
	if got := rival.start().Map().Revision(); got != (shard.Revision{Serial: 1, Recovered: true}) {
		t.Errorf("after recovery: %+v", got)
	}
}
