package fault

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestSeedFixesThePlan(t *testing.T) {
	plan := Random(200, 7, time.Second, true)
	if !reflect.DeepEqual(plan[:50], Random(50, 7, time.Second, true)) {
		t.Error("a shorter plan from the same seed is not the start of the longer one")
	}
	if reflect.DeepEqual(plan, Random(200, 8, time.Second, true)) {
		t.Error("another seed gives the same plan")
	}
}

func TestRandomPlanIsVariedAndKeepsACopy(t *testing.T) {
	killsServers := []string{
		"crash", "crash-replica", "crash-two", "crash-with-leader", "double-failure", "empty-restart",
		"wiped-restart", "terminate", "terminate-with-leader", "lagging-replica", "kill-all",
	}
	sparesServers := []string{"leader-loss", "freeze-leader", "majority-loss", "sentinels-down", "partition-leader"}
	seen := map[string]bool{}
	var short, long, overlaps int
	for _, f := range Random(1000, 1, time.Second, true) {
		first, second, overlap := strings.Cut(f.Name(), "+")
		seen[first] = true
		if slices.Contains(killsServers, second) && !slices.Contains(sparesServers, first) {
			t.Errorf("%s can kill the last member of the in-sync set", f.Name())
		}
		if overlap {
			overlaps++
		}
		if f.Hold < time.Second {
			short++
		} else {
			long++
		}
	}
	for _, name := range Names(true) {
		if seen[name] == (name == "kill-all") {
			t.Errorf("%s: planned is %v", name, seen[name])
		}
	}
	if min(short, long, overlaps) < 200 {
		t.Errorf("%d short, %d long and %d overlapping faults", short, long, overlaps)
	}
}

func TestRandomPlanWithoutPartitions(t *testing.T) {
	for _, f := range Random(1000, 1, time.Second, false) {
		if strings.Contains(f.Name(), "partition") {
			t.Fatalf("planned %s", f.Name())
		}
	}
}

func TestNamed(t *testing.T) {
	for name, refusal := range map[string]string{
		"crash":                    "",
		"majority-loss+crash":      "",
		"crash+freeze":             "",
		"partition-replicas+crash": "cannot follow",
		"kill-all+freeze":          "cannot follow",
		"crush":                    `unknown fault "crush"`,
		"crash+":                   `unknown fault ""`,
		"crash+freeze+partition":   "unknown fault",
	} {
		plan, err := Named([]string{name}, 1, time.Second)
		if refusal == "" && (err != nil || plan[0].Name() != name) {
			t.Errorf("%s: %v, %v", name, plan, err)
		}
		if refusal != "" && (err == nil || !strings.Contains(err.Error(), refusal)) {
			t.Errorf("%s: %v, want %q", name, err, refusal)
		}
	}
}
