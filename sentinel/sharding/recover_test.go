package sharding

import (
	"testing"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/shard"
)

func TestRecoveryWaitsForEveryMasterAndUndoesWhatWasCopying(t *testing.T) {
	s := newStage(t, "a", "idle")
	s.ask(add("b"))
	s.setHealth("idle", "idle", group.Down)
	s.expect("a>b copying awaiting-copy", "idle>b queued shard-down")
	s.promote("idle")
	s.report("a", group.MoveReady)
	s.m.Recovered = true
	before := s.m.Serial

	// b may know of a switch, so a must not serve by this map. idle has nothing to lose.
	s.setHealth("b", "b", group.Down)
	s.expect("a>b copying unheard", "idle>b queued unheard")
	s.expectRecipients("idle")
	s.setHealth("b", "b", group.Up)
	s.attach("b", "b2")
	s.setHealth("b", "b2", group.Unknown)
	s.expect("a>b copying unheard", "idle>b queued unheard")

	s.setHealth("b", "b2", group.Down)
	s.expect("a>b undone awaiting-clean", "idle>b copying awaiting-copy")
	if s.m.Recovered || s.m.Serial <= before+recoveryGap {
		t.Errorf("from serial %d to %+v", before, s.m.Revision())
	}
}

// A shard that has left has forgotten the map, and so has no newer one.
func TestAMasterWithNoMapIsNoWitness(t *testing.T) {
	s := newStage(t, "left", "b")
	s.m.Recovered = true
	*s.master("left").Picket.Shard = group.ShardStatus{}
	s.setHealth("b", "b", group.Down)
	s.expectRecipients()

	s.setHealth("b", "b", group.Up)
	s.master("b").Picket.Shard.Map = ""
	if d := s.plan(); d.Commit != nil || d.Reason.Kind != Forgotten {
		t.Fatalf("with no witness: %+v", d)
	}
	s.master("b").Picket.Shard.Map = s.m.ID
	s.expect()
	s.expectRecipients("left", "b")
}

func TestANewerMapOnAnyNodeIsTaken(t *testing.T) {
	future := newStage(t, "a", "b")
	future.ask(add("c"))
	future.finish()
	future.ask(drop("b"))
	future.finish()
	future.attach("c", "c2")

	s := newStage(t, "a", "b")
	s.attach("a", "c") // it has since become the master of a new shard
	s.setHealth("a", "c", group.Down)
	replica := s.attach("a", "a2").Picket.Shard
	replica.Map, replica.Serial = "another", future.m.Serial
	s.expect()
	s.expectRecipients("a", "b", "a2")

	replica.Map = s.m.ID
	s.expectRecipients()
	s.expect()
	if r := s.plan().Reason; s.m.Revision() != (shard.Revision{Serial: 1, Recovered: true}) || r.Kind != NewerMap || r.Node != addrOf("a2") {
		t.Fatalf("the map is %+v, and waits for %+v", s.m.Revision(), r)
	}
	layout := Layout(future.state(), future.view)
	c, err := Absorb(s.world(), layout)
	if err != nil || !s.commit(c) {
		t.Fatal(err)
	}
	if added := s.records["c"]; !s.records["b"].Ended || !added.Shard || !added.Recovered || added.Epoch <= future.records["c"].Epoch || len(added.Replicas) != 1 {
		t.Fatalf("the records are %+v and %+v", s.records["b"], added)
	}
	if again, _ := Absorb(s.world(), layout); again != nil || s.plan().Reason != (Reason{Kind: Unheard, Shard: "c", Node: addrOf("c")}) {
		t.Fatalf("then %+v, and %+v", again, s.plan().Reason)
	}
}

func TestAdopt(t *testing.T) {
	lost := copying(t)
	s := emptyStage(t)
	s.ask(shard.Request{Action: shard.Adopt, Layout: Layout(lost.state(), lost.view)})
	s.expect("a>b copying unheard")
	if s.m.ID != lost.m.ID || s.m.Serial != lost.m.Serial {
		t.Errorf("the map is %s at %d", s.m.ID, s.m.Serial)
	}
	s.promote("a")
	s.promote("b")
	s.expect("a>b undone awaiting-clean")
}
