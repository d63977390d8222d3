package timing

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestPercentilesAreWithinAnEighth(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	var h Histogram
	all := make([]time.Duration, 1000)
	for i := range all {
		all[i] = time.Duration(rng.Int64N(1 << (1 + rng.IntN(36))))
		h.Add(BucketOf(all[i]))
	}
	slices.Sort(all)
	for _, p := range []int{1, 25, 50, 75, 100} {
		if got, want := h.Percentile(float64(p)), all[p*10-1]; got < want || got > want+want/8 {
			t.Errorf("p%d is %v, want %v", p, got, want)
		}
	}
	var total int64
	for bound, count := range h.Doublings() {
		if below, _ := slices.BinarySearch(all, bound); int64(below) != count {
			t.Errorf("%d are below %v, want %d", count, bound, below)
		}
		total = count
	}
	if h.Add(BucketOf(time.Hour)); total != 1000 || h.Count() != 1001 {
		t.Errorf("the counts are %d and %d", total, h.Count())
	}
}

func TestSlowLogIsBounded(t *testing.T) {
	var log SlowLog
	for range 5 {
		log.Add(SlowEntry{}, slices.Repeat([][]byte{[]byte(strings.Repeat("x", 130))}, 40))
		log.Keep(2)
	}
	var ids []int64
	for _, entry := range log.Latest(log.Len()) {
		ids = append(ids, entry.ID)
		if args := entry.Args; len(args) != maxArgs || !strings.HasSuffix(args[0], "x... (2 more bytes)") || args[31] != "... (9 more arguments)" {
			t.Errorf("the arguments are %q", args)
		}
	}
	if !slices.Equal(ids, []int64{4, 3}) {
		t.Errorf("the ids are %v", ids)
	}
}

func TestSpikesKeepTheWorstOfEachSecond(t *testing.T) {
	spikes := Spikes{}
	spikes.Add("e", time.Unix(0, 0), time.Second)
	for i := range int64(2 * maxSpikes) {
		spikes.Add("e", time.Unix(1+i/2, 0), time.Duration(9-i%2)*time.Millisecond)
	}
	if h := spikes["e"]; len(h.Spikes) != maxSpikes || h.Summary() != "high 9 ms, low 9 ms (all time high 1000 ms)" {
		t.Errorf("%d spikes: %s", len(h.Spikes), h.Summary())
	}
}
