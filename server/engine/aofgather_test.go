package engine

import (
	"testing"
	"time"
)

func TestGatheringWaitsForTheReleasedClients(t *testing.T) {
	var g gathering
	start := time.Unix(1000, 0)
	for _, step := range []struct {
		what            string
		ms              time.Duration
		changed, synced int64
		waiting         int
		want            bool
	}{
		{"the first write is synced at once", 0, 10, 0, 1, true},
		{"those during its sync wait", 1, 30, 0, 3, false},
		{"the sync releases one client", 4, 30, 10, 3, false},
		{"who is not back yet", 5, 30, 10, 2, false},
		{"and now is", 6, 40, 10, 3, true},
		{"a slow sync releases all", 500, 40, 40, 3, false},
		{"one comes back", 501, 50, 40, 1, false},
		{"and waits no longer than maxGathering", 510, 50, 40, 1, true},
	} {
		if got := g.ready(step.changed, step.synced, step.waiting, start.Add(step.ms*time.Millisecond)); got != step.want {
			t.Fatalf("%s: ready is %v", step.what, got)
		}
	}
}

// In each round some clients write, are answered, and stay away for a second.
func TestGatheringRarelyDelaysClientsThatPause(t *testing.T) {
	const rounds = 2000
	for clients, most := range map[int]int{1: 0, 5: rounds / 100} {
		var g gathering
		now, waits := time.Unix(1000, 0), 0
		for synced := range int64(rounds) {
			if !g.ready(synced+1, synced, clients, now) {
				t.Fatalf("%d clients: round %d is not synced at once", clients, synced)
			}
			if !g.ready(synced+1, synced+1, clients, now.Add(time.Millisecond)) {
				waits++
			}
			now = now.Add(time.Second)
			g.ready(synced+1, synced+1, 0, now)
		}
		if waits > most {
			t.Errorf("%d clients were waited for %d times, want at most %d", clients, waits, most)
		}
	}
}
