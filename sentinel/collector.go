package sentinel

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// Nearly all of a sentinel's heap is long-lived. It makes garbage slowly, but for
// bursts when many groups fail at once, and no collection should slow those down.
// So the heap may grow by gcHeadroom between two, within these percentages.
const (
	gcHeadroom   = 48 << 20
	minGCPercent = 30
	maxGCPercent = 300
)

func gcPercent(live uint64) int {
	const step = 10 // each change stops the program for a moment
	return int(min(max(100*gcHeadroom/max(live, 1)/step*step, minGCPercent), maxGCPercent))
}

// paceCollector sets GOGC after each collection until ctx ends, unless the
// environment has set it.
func paceCollector(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	var pace func(was int)
	pace = func(was int) {
		if ctx.Err() != nil {
			return
		}
		live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(live)
		percent := gcPercent(live[0].Value.Uint64())
		if percent != was {
			debug.SetGCPercent(percent)
		}
		runtime.AddCleanup(new(*byte), pace, percent) // garbage at once
	}
	pace(0)
}
