package sharding

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/shard"
)

func TestAShardThatComesAndGoesLeavesTheRangesAsTheyWere(t *testing.T) {
	const three = "a=0-5461 b=5462-10922 c=10923-16383"
	s := newStage(t, "a", "b", "c")
	s.expectSlots(three)
	s.ask(add("d"))
	s.finish()
	s.expectSlots("a=0-4095 b=5462-9557 c=10923-15018 d=4096-5461,9558-10922,15019-16383")
	s.ask(drop("d"))
	s.finish()
	s.expectSlots(three)

	gone := s.records["d"]
	if !gone.Ended || gone.Shard || gone.Durability != group.Async {
		t.Errorf("the group has not ended: %+v", gone)
	}
	c, err := Apply(s.world(), add("d"))
	if again := c.Records[0]; err != nil || again.Epoch <= gone.Epoch || again.Set.Version <= gone.Set.Version || again.Version != gone.Version {
		t.Errorf("the name comes back as %+v, %v", again, err)
	}
}

func TestRemoveMovesOnlyTheSlotsOfThoseWhoLeave(t *testing.T) {
	s := newStage(t, "a", "b")
	s.ask(shard.Request{Action: shard.Add, Shards: seeds("c", "d"), Empty: true})
	s.ask(drop("c"))
	s.expect()
	s.expectSlots("a=0-8191 b=8192-16383 d=")
	s.ask(drop("a"))
	s.finish()
	s.expectSlots("b=8192-16383 d=0-8191")
	if c, err := Apply(s.world(), shard.Request{Action: shard.Rebalance}); c != nil || err != nil {
		t.Errorf("rebalancing even shards gives %+v, %v", c, err)
	}
}

func TestSettings(t *testing.T) {
	s := emptyStage(t)
	s.ask(shard.Request{Action: shard.Create, Shards: seeds("a"), Settings: &group.Settings{DownAfter: time.Second, AuthPass: "example", FailoverOnCrash: true}})
	s.ask(add("b"))
	want := group.DefaultSettings(2)
	want.DownAfter, want.AuthPass = time.Second, "example"
	if a, b := s.records["a"].Settings, s.records["b"].Settings; a != want || b != want {
		t.Errorf("got %+v and %+v, want %+v", a, b, want)
	}
}

func TestRefusals(t *testing.T) {
	empty, steady, moving, recovered := emptyStage(t), newStage(t, "a", "b"), newStage(t, "a"), newStage(t, "a")
	steady.records["cache"] = group.NewRecord("cache", addrOf("plain"), group.DefaultSettings(2))
	steady.attach("a", "a2")
	moving.ask(add("b"))
	recovered.m.Recovered = true
	at := func(name, master string) shard.Request {
		return shard.Request{Action: shard.Add, Shards: []shard.Seed{{Name: name, Master: addrOf(master)}}}
	}
	with := func(s group.Settings) shard.Request {
		return shard.Request{Action: shard.Add, Shards: seeds("c"), Settings: &s}
	}
	var crowd []string
	for i := range shard.MaxShards - 1 {
		crowd = append(crowd, fmt.Sprint("s", i))
	}
	for _, c := range []struct {
		on   *stage
		req  shard.Request
		want string
	}{
		{empty, shard.Request{Action: shard.Show}, "no slot map"},
		{empty, shard.Request{Action: shard.Create}, "names no shard"},
		{empty, shard.Request{Action: shard.Adopt}, "no layout"},
		{empty, shard.Request{Action: shard.Adopt, Layout: new(shard.Layout)}, "malformed layout"},
		{steady, shard.Request{Action: "shuffle"}, "unknown action"},
		{steady, shard.Request{Action: shard.Create, Shards: seeds("c")}, "already have"},
		{steady, shard.Request{Action: shard.Add, Shards: []shard.Seed{{Name: "c"}}}, "has no master"},
		{steady, add("c", "c"), `"c" is taken`},
		{steady, add("cache"), `"cache" is taken`},
		{steady, at("c", "a2"), `already a node of "a"`},
		{steady, at("c", "plain"), `already a node of "cache"`},
		{steady, at("two\nlines", "c"), "invalid shard name"},
		{steady, add(crowd...), "at most 256"},
		{steady, with(group.Settings{Async: true}), "durability async"},
		{steady, with(group.Settings{Quorum: -1}), "1 or greater"},
		{steady, with(group.Settings{DownAfter: 1000}), "must be between"},
		{steady, drop("cache"), "no shard named"},
		{steady, drop("a", "b"), "must stay"},
		{moving, drop("b"), "still moving"},
		{recovered, add("b"), "being recovered"},
	} {
		if _, err := Apply(c.on.world(), c.req); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.req.Action, err, c.want)
		}
	}
}
