package heap

import (
	"slices"
	"testing"
	"time"
)

const mib = 1 << 20

func TestHeadroomFollowsTheCostOfACollection(t *testing.T) {
	for _, c := range []struct {
		live, scannable, limit int64
		want                   int
	}{
		{0, 0, 0, 100},
		{40, 1, 0, 20},
		{1000, 1, 0, 6},
		{1000, 500, 0, 50},
		{1000, 500, 1300, 30},
		{1000, 500, 1000, 12},
		{1000, 500, 10, 12},
	} {
		if got := percent(Figures{Live: c.live * mib, Scannable: c.scannable * mib}, c.limit*mib); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}

func TestMemoryIsReleasedOnceTheDataHasShrunk(t *testing.T) {
	var g Governor
	now := time.Now()
	for i, step := range []struct {
		needed            int64
		settled, releases bool
	}{
		{800, true, false}, {750, true, false}, {600, false, false}, {600, true, true}, {600, true, false}, {0, true, true},
	} {
		released := false
		now = now.Add(releasePause)
		g.Tend(now, step.needed*mib, 0, step.settled, func(work func()) { released = true; work() })
		if released != step.releases {
			t.Errorf("step %d: released is %t", i, released)
		}
	}
}

func TestMemoryIsReleasedOnceGrowthHasEnded(t *testing.T) {
	var g Governor
	var releases []int
	now := time.Now()
	for i, needed := range []int64{100, 200, 300, 300, 300, 310, 310, 400, 400} {
		now = now.Add(releasePause)
		g.Tend(now, needed*mib, 0, true, func(work func()) { releases = append(releases, i); work() })
	}
	if !slices.Equal(releases, []int{3, 8}) {
		t.Errorf("released at steps %v", releases)
	}
}

func TestCeilingLeavesRoomForThePacing(t *testing.T) {
	for _, c := range []struct{ live, gaps, free, limit, want int64 }{
		{100, 0, 0, 0, 0},
		{100, 0, 0, 960, 1035},
		{1000, 0, 500, 960, 1185},
		{1000, 200, 500, 960, 1395},
		{3000, 0, 0, 960, 3570},
	} {
		f := Figures{Live: c.live * mib, Allocated: c.live * mib, Free: c.free * mib, Held: (c.live + c.gaps + c.free) * mib}
		if got := ceiling(f, c.limit*mib, 10) / mib; got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}
