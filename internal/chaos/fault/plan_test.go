package fault

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

var usual Setting

func TestSeedFixesThePlan(t *testing.T) {
	plan := usual.Random(200, 7, time.Second)
	if !reflect.DeepEqual(plan[:50], usual.Random(50, 7, time.Second)) {
		t.Error("a shorter plan from the same seed is not the start of the longer one")
	}
	if reflect.DeepEqual(plan, usual.Random(200, 8, time.Second)) {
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
	for _, f := range usual.Random(1000, 1, time.Second) {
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
	for _, name := range usual.Names() {
		if seen[name] == (name == "kill-all") {
			t.Errorf("%s: planned is %v", name, seen[name])
		}
	}
	if min(short, long, overlaps) < 200 {
		t.Errorf("%d short, %d long and %d overlapping faults", short, long, overlaps)
	}
}

func TestRandomPlanWithoutPartitions(t *testing.T) {
	for _, f := range (Setting{NoNamespaces: errors.ErrUnsupported}).Random(1000, 1, time.Second) {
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
		"power-cut":                "needs --durable",
		"crush":                    `unknown fault "crush"`,
		"crash+":                   `unknown fault ""`,
		"crash+freeze+partition":   "unknown fault",
	} {
		plan, err := usual.Named([]string{name}, 1, time.Second)
		if refusal == "" && (err != nil || plan[0].Name() != name) {
			t.Errorf("%s: %v, %v", name, plan, err)
		}
		if refusal != "" && (err == nil || !strings.Contains(err.Error(), refusal)) {
			t.Errorf("%s: %v, want %q", name, err, refusal)
		}
	}
}

func TestDurableServersMayBeKilledButNotWipedAmidAFault(t *testing.T) {
	for name, allowed := range map[string]bool{
		"partition-replicas+crash":         true,
		"freeze-replica+power-cut":         true,
		"partition-replicas+empty-restart": false,
		"power-cut+wiped-restart":          false,
	} {
		if _, err := (Setting{Durable: true}).Named([]string{name}, 1, time.Second); (err == nil) != allowed {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestAimIsKeptAndTheRestDrawn(t *testing.T) {
	plan, err := Setting{Shards: 3}.Named(slices.Repeat([]string{"freeze+leader-loss@ready"}, 20), 1, time.Second)
	if err != nil {
		t.Fatal(err)
	}
	aims := map[string]bool{}
	for _, f := range plan {
		aims[f.Name()+f.Aim.String()] = true
	}
	if len(aims) != 2 || !aims["freeze+leader-loss@source-ready"] || !aims["freeze+leader-loss@target-ready"] {
		t.Errorf("planned %v", aims)
	}
}
