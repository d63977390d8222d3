package sharding

import (
	"strings"
	"testing"
	"time"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/shard"
)

// copying has a send half of its slots to b.
func copying(t *testing.T) *stage {
	s := newStage(t, "a")
	s.ask(add("b"))
	s.expect("a>b copying awaiting-copy")
	return s
}

func TestAMove(t *testing.T) {
	s := newStage(t, "a")
	s.ask(add("b"))
	s.master("b").Picket.Shard.Serving = false
	s.expect("a>b queued not-serving")
	s.promote("b")
	s.edit("a", func(r *group.Record) { r.Request = new(group.Request) })
	s.expect("a>b queued shard-changing")
	s.edit("a", func(r *group.Record) { r.Request = nil })
	s.expect("a>b copying awaiting-copy")

	// Only the source can say that a move is ready, and only the discarder that it is clean.
	s.report("b", group.MoveReady)
	s.expect("a>b copying awaiting-copy")
	s.expectSlots("a=0-16383 b=")
	s.report("a", group.MoveReady)
	s.report("b", group.MoveClean)
	s.expect("a>b switched awaiting-clean")
	s.expectSlots("a=0-8191 b=8192-16383")
	s.report("a", group.MoveClean)
	s.expect()
}

func TestASwitchIsRefusedIfARecordChangesMeanwhile(t *testing.T) {
	for _, name := range []string{"a", "b"} {
		s := copying(t)
		s.report("a", group.MoveReady)
		late := s.plan().Commit
		s.promote(name)
		if s.commit(late) {
			t.Errorf("the slots were switched across a failover of %s", name)
		}
	}
}

func TestWhatUndoesAMoveThatIsReady(t *testing.T) {
	for what, upset := range map[string]func(s *stage, name string){
		"a failover":    (*stage).promote,
		"a fence":       func(s *stage, name string) { s.edit(name, func(r *group.Record) { r.Failover.Phase = group.Fencing }) },
		"a dead master": func(s *stage, name string) { s.setHealth(name, name, group.Down) },
		"a restart":     func(s *stage, name string) { s.master(name).Run = "another" },
	} {
		for _, name := range []string{"a", "b"} {
			t.Run(what+" of "+name, func(t *testing.T) {
				s := copying(t)
				first := s.m.Moves[0].ID
				s.report("a", group.MoveReady)
				upset(s, name)
				s.commit(s.plan().Commit)
				s.expectSlots("a=0-16383 b=")

				s.promote(name)
				s.expect("a>b undone awaiting-clean")
				s.report("b", group.MoveClean)
				s.expect("a>b copying awaiting-copy")
				if again := s.m.Moves[0]; again.ID == first || again.Tries != 0 {
					t.Errorf("the next attempt is %d, after %d tries", again.ID, again.Tries)
				}
			})
		}
	}
}

func TestAShardThatIsDownHoldsUpOnlyItsOwnMoves(t *testing.T) {
	s := newStage(t, "a")
	s.ask(add("b", "c", "d"))
	s.setHealth("b", "b", group.Down)
	s.expect("a>b queued shard-down", "a>c copying awaiting-copy", "a>d queued source-busy")
	s.setHealth("c", "c", group.Down)
	s.expect("a>b queued shard-down", "a>c undone shard-down", "a>d copying awaiting-copy")
	if why := s.plan().Waits[0].String(); !strings.Contains(why, "SENTINEL FAILOVER b FORCE") {
		t.Errorf("the reason gives no way out: %s", why)
	}
}

func TestASwitchRestsOnNoOtherShard(t *testing.T) {
	s := newStage(t, "a")
	s.ask(add("b", "c"))
	s.setHealth("b", "b", group.Down)
	s.expect("a>b queued shard-down", "a>c copying awaiting-copy")
	s.promote("b")
	s.report("a", group.MoveReady)
	if guards := s.plan().Commit.Guards; len(guards) != 2 || guards["b"] != 0 {
		t.Errorf("the guards are %v", guards)
	}
}

func TestAMoveThatKeepsFailingEndsThePlan(t *testing.T) {
	s := newStage(t, "a", "b")
	s.ask(drop("a"))
	fail := func() {
		s.expect("a>b copying awaiting-copy")
		s.report("a", group.MoveFailed)
		s.expect("a>b undone awaiting-clean")
	}
	// This failure turns out to have come of a failover.
	fail()
	s.promote("b")
	s.report("b", group.MoveClean)

	for try := range maxTries - 1 {
		fail()
		s.report("b", group.MoveClean)
		s.expect("a>b queued backing-off")
		if pause := s.plan().Wake.Sub(s.now); pause != firstPause<<try {
			t.Fatalf("pause %d lasts %v", try, pause)
		}
		// A clock that is far behind the last leader's ends a pause as well.
		if s.now = s.plan().Wake; try == 0 {
			s.now = s.now.Add(-time.Hour)
		}
	}
	fail()
	s.report("b", group.MoveClean)
	s.expect()
	if s.m.Shards[0].Leaving || s.m.Problem != "moving slots from a to b failed 5 times: no room" {
		t.Errorf("leaving is %v, and the problem %q", s.m.Shards[0].Leaving, s.m.Problem)
	}
	if s.ask(shard.Request{Action: shard.Rebalance}); s.m.Problem != "" {
		t.Error("the problem outlasts the next request")
	}
}

func TestCancel(t *testing.T) {
	s := newStage(t, "a", "b", "c", "d")
	s.ask(drop("d"))
	s.expect("d>c copying awaiting-copy", "d>a queued source-busy", "d>b queued source-busy")
	s.report("d", group.MoveReady)
	s.expect("d>c switched awaiting-clean", "d>a copying awaiting-copy", "d>b queued source-busy")
	s.ask(shard.Request{Action: shard.Cancel})
	s.expect("d>c switched awaiting-clean", "d>a undone awaiting-clean")
	s.report("a", group.MoveClean)
	s.report("d", group.MoveClean)
	s.expect()
	s.expectSlots("a=0-4095 b=4096-8191 c=8192-13652 d=13653-16383")
}
