package sim

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"runtime/debug"
	"slices"
	"testing"
)

var (
	seeds = flag.Uint64("seeds", 5000, "how many seeds to run")
	first = flag.Uint64("first", 0, "the first seed")
	until = flag.String("until", "", "stop at the first violation of this rule, and pass over the others")
	trace = flag.Bool("trace", false, "print the story of the first seed")
)

const maxFailures = 10

func TestSeeds(t *testing.T) {
	if *trace {
		if _, err := Run(*first, os.Stdout); err != nil {
			t.Fatal(err)
		}
		return
	}
	if raceDetector() {
		// A run has one goroutine, so the detector would only make it slower.
		out, err := seedsCommand(t, "-count=1", "-v", "-first", fmt.Sprint(*first), "-seeds", fmt.Sprint(*seeds), "-until", *until).CombinedOutput()
		if t.Logf("%s", out); err != nil {
			t.Fatal(err)
		}
		return
	}
	var total Stats
	failures := 0
	for seed := *first; seed < *first+*seeds; seed++ {
		stats, err := Run(seed, nil)
		total.Add(stats)
		if v, broken := errors.AsType[*Violation](err); broken && (*until == "" || v.Rule == Rule(*until)) {
			t.Errorf("%v\n\treplay: go test ./internal/sim -run TestSeeds -v -args -trace -first %d", err, seed)
			if failures++; failures == maxFailures || *until != "" {
				t.FailNow()
			}
		}
	}
	t.Logf("%d seeds: %+v", *seeds, total)
	if *seeds >= 1000 && min(total.Writes, total.Reads, total.Promotions, total.Relays, total.Lossy, total.DiskHandOvers, total.Restored) == 0 {
		t.Errorf("the runs left a path untried: %+v", total)
	}
}

func raceDetector() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// seedsCommand builds and runs TestSeeds anew, without the race detector.
func seedsCommand(t *testing.T, flags ...string) *exec.Cmd {
	return exec.CommandContext(t.Context(), "go", append([]string{"test", "-race=false", "-vet=off", "-run", "^TestSeeds$"}, flags...)...)
}

func TestSeedReplays(t *testing.T) {
	for seed := range uint64(20) {
		var a, b bytes.Buffer
		_, errA := Run(seed, &a)
		_, errB := Run(seed, &b)
		if errA != nil || errB != nil || a.Len() == 0 || !bytes.Equal(a.Bytes(), b.Bytes()) {
			t.Fatalf("seed %d told two stories, or none: %v, %v", seed, errA, errB)
		}
	}
}
