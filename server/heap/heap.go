// Package heap keeps the process's memory close to what the data needs.
//
// Left alone, Go's collector lets the heap grow to twice what is live, and gives
// freed memory back over minutes. Most of a data server's heap holds no
// pointers, so collecting it often is cheap, and that is what a [Governor] does.
package heap

import (
	"cmp"
	"math"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
	"time"
)

// Figures are the Go runtime's account of the process, in bytes.
type Figures struct {
	// Live is what the last collection found in use, and Scannable the part of
	// the heap that may hold pointers.
	Live, Scannable int64
	// Allocated is Live and the garbage made since.
	Allocated int64
	// Active is Allocated and the gaps between objects, which Go cannot close.
	Active int64
	// Held is all that the runtime has from the system and has not given back.
	Held int64
	// Free is the part of Held that nothing uses.
	Free int64
	// Collections counts the collections so far.
	Collections int64
}

// Read returns the current figures, without stopping the program.
func Read() Figures {
	samples := []metrics.Sample{
		{Name: "/gc/heap/live:bytes"},
		{Name: "/gc/scan/heap:bytes"},
		{Name: "/memory/classes/heap/objects:bytes"},
		{Name: "/memory/classes/heap/unused:bytes"},
		{Name: "/memory/classes/total:bytes"},
		{Name: "/memory/classes/heap/released:bytes"},
		{Name: "/gc/cycles/total:gc-cycles"},
		{Name: "/memory/classes/heap/free:bytes"},
	}
	metrics.Read(samples)
	n := func(i int) int64 { return int64(samples[i].Value.Uint64()) }
	return Figures{Live: n(0), Scannable: n(1), Allocated: n(2), Active: n(2) + n(3), Held: n(4) - n(5), Collections: n(6), Free: n(7)}
}

const (
	// The heap may grow between collections by a share of what is live, or by
	// minHeadroom. One with few pointers makes do with half of that share.
	headroomShare = 8
	minHeadroom   = 8 << 20
	// releasePause is the least time between two releases of memory.
	releasePause = time.Second
)

// Governor paces the collector, whose settings belong to the whole process. Its
// zero value is ready, and it has one owner.
type Governor struct {
	percent    int
	mostNeeded int64 // since memory was last released
	releasedAt time.Time
	releasing  atomic.Bool
	ceiling    int64
	rest       rest
}

func headroom(bytes int64) int64 { return max(bytes/headroomShare, minHeadroom) }

// percent returns the GOGC for a heap. A collection costs in proportion to what
// it scans, so as much headroom as that makes it no dearer than Go's default.
// Near a limit, memory counts for more than time.
func percent(f Figures, limit int64) int {
	room := f.Scannable
	if limit > 0 {
		room = min(room, max(limit-f.Live, headroom(f.Live)))
	}
	const goDefault, step = 100, 2
	return int(min(100*max(room, headroom(f.Live/2))/max(f.Live, 1), goDefault)) / step * step
}

// ceiling returns the memory limit for the runtime, or 0 for none. Under one, it
// gives back free pages that new values do not fit into as fast as it takes
// others. The ceiling stays above what the pacing allows, so it starts no collection.
func ceiling(f Figures, limit int64, percent int) int64 {
	if limit == 0 {
		return 0
	}
	// The runtime aims up to 5% below its limit.
	const marginShare, steps = 12, 64
	objects := max(limit, f.Allocated, f.Live+f.Live/100*int64(percent))
	inUse := objects + f.Held - f.Free - f.Allocated
	step := max(limit/steps, 1<<20)
	return (min(inUse, math.MaxInt64/2) + max(inUse/marginShare, minHeadroom)) / step * step
}

// Tend is to be called several times a second, with the bytes that the data
// needs and their limit, or 0. settled says that nothing still refers to deleted
// data. Work goes to start, to run beside the owner. GOGC and GOMEMLIMIT in the
// environment take the place of its own settings.
func (g *Governor) Tend(now time.Time, needed, limit int64, settled bool, start func(func())) {
	f := Read()
	// A change of the setting stops the program for a moment.
	if p := percent(f, limit); p != g.percent {
		if g.percent = p; os.Getenv("GOGC") == "" {
			debug.SetGCPercent(p)
		}
	}
	if c := ceiling(f, limit, g.percent); c != g.ceiling {
		if g.ceiling = c; os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
			debug.SetMemoryLimit(cmp.Or(c, math.MaxInt64))
		}
	}
	g.mostNeeded = max(g.mostNeeded, needed)
	// Deleting makes no allocation, so nothing else would start a collection.
	shrunk := settled && g.mostNeeded-needed > headroom(g.mostNeeded)
	rested := g.rest.follows(now, needed) && settled
	if (shrunk || rested) && now.Sub(g.releasedAt) >= releasePause && g.Release(start) {
		g.mostNeeded, g.releasedAt, g.rest.tidied = needed, now, needed
	}
}

// Expect says that the data has, for a moment, needed this much more.
func (g *Governor) Expect(more int64) { g.mostNeeded += more }

// Releasing reports whether the work of [Governor.Release] is under way.
func (g *Governor) Releasing() bool { return g.releasing.Load() }

// Release has start collect garbage and give all free memory back to the
// system, and reports false if that is under way already.
func (g *Governor) Release(start func(func())) bool {
	if g.releasing.Swap(true) {
		return false
	}
	start(func() {
		debug.FreeOSMemory()
		g.releasing.Store(false)
	})
	return true
}
