package failover

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"
)

// TestRehearsalMatchesTheFailover damages a group at random, rehearses, and then
// kills the master in earnest.
func TestRehearsalMatchesTheFailover(t *testing.T) {
	mishaps := [][]string{
		{"down"}, {"node", "priority=0"}, {"node", "priority=10"}, {"node", "loading"}, {"node", "restarted"},
		{"node", "link-down=1", "offset=900"}, {"node", "link-down=1", "offset=950"}, {"node", "link-down=900", "offset=600"},
		{"node", "history=other", "promoted"},
	}
	outcomes := map[string]int{}
	for seed := range uint64(1000) {
		random, replicas := rand.New(rand.NewPCG(seed, 0)), []string{"r1", "r2", "r3"}
		words := replicas
		if seed%2 == 0 {
			words = append([]string{"sync"}, replicas...)
		}
		s := newStage(t, words)
		if seed%2 == 0 {
			s.command("set", replicas[:random.IntN(4)])
		}
		for range random.IntN(7) {
			mishap := mishaps[random.IntN(len(mishaps))]
			s.command(mishap[0], append([]string{replicas[random.IntN(3)]}, mishap[1:]...))
		}
		before := fmt.Sprint(describe(s.rec), s.infos())
		successor, obstacle := Rehearse(s.rec, s.view, s.now)
		if after := fmt.Sprint(describe(s.rec), s.infos()); after != before {
			t.Fatalf("seed %d: the rehearsal changed its input:\n%s\n%s", seed, before, after)
		}
		s.command("down", []string{"m"})
		s.command("reports", []string{strconv.Itoa(s.rec.Settings.Quorum)})
		for range 3 {
			s.run()
			s.command("wait", []string{"1100"})
		}
		// A relay is under way for as long as its target needs for a full sync.
		got := s.rec.Announced.Addr
		if !s.rec.Failover.Target.IsZero() {
			got = s.rec.Failover.Target
		}
		if successor.IsZero() && (got != addr("m") || obstacle.Kind != Plan(s.rec, s.view, s.now).Reason.Kind) || !successor.IsZero() && got != successor {
			t.Fatalf("seed %d: rehearsed %q, %q, but:\n%s", seed, successor, obstacle.Kind, s.transcript.String())
		}
		outcomes[successor.Host+string(obstacle.Kind)]++
	}
	for _, outcome := range []string{"r1", "r2", "r3", string(NoMember), string(NoGoodReplica)} {
		if outcomes[outcome] == 0 {
			t.Errorf("no case ended in %s: %v", outcome, outcomes)
		}
	}
}

func (s *stage) infos() (all []string) {
	for _, n := range s.rec.Nodes() {
		seen := s.view.Nodes[n.Addr]
		all = append(all, fmt.Sprint(seen.Health, *seen.Info, seen.Info.Picket))
	}
	return all
}

func TestRehearsalGoesByTheMastersListOfLags(t *testing.T) {
	for lag, want := range map[int64]string{100: "r1", 2 * levelWithin: "r2"} {
		s := newStage(t, []string{"r1", "r2"})
		s.command("node", []string{"r2", "offset=5000"}) // only because it was read later
		master := s.info("m")
		master.Offset, master.Acked = 4*levelWithin, []int64{4*levelWithin - lag, 4 * levelWithin}
		s.see("m", master)
		if got, _ := Rehearse(s.rec, s.view, s.now); got != addr(want) {
			t.Errorf("with r1 %d bytes behind: got %s, want %s", lag, got, want)
		}
	}
}
