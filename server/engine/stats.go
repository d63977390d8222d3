package engine

import (
	"time"

	"github.com/picket-ha/picket/server/commands"
)

// rateWindow is the time over which INFO's instantaneous rate is taken.
const rateWindow = time.Second

// stats are the counters that CONFIG RESETSTAT zeroes.
type stats struct {
	connections, rejected                        int64
	commands, errors                             int64
	bytesIn, bytesOut                            int64
	queryOverflows, outputOverflows              int64
	fullSyncs, partialSyncs, refusedPartialSyncs int64
	expired, evicted                             int64
	// overLimit is the time spent over maxmemory, less the present spell.
	overLimit   time.Duration
	brokenLinks int64

	byError map[string]int64 // by code

	peakMemory                   int64
	commandRate, inRate, outRate rate
	sampledAt                    time.Time
}

// rate is how fast a counter grew in the last window.
type rate struct {
	perSecond float64
	sampled   int64
}

func (r *rate) sample(counter int64, elapsed time.Duration) {
	r.perSecond, r.sampled = float64(counter-r.sampled)/elapsed.Seconds(), counter
}

func (s *stats) sample(now time.Time, memory int64) {
	s.peakMemory = max(s.peakMemory, memory)
	if elapsed := now.Sub(s.sampledAt); elapsed >= rateWindow {
		s.commandRate.sample(s.commands, elapsed)
		s.inRate.sample(s.bytesIn, elapsed)
		s.outRate.sample(s.bytesOut, elapsed)
		s.sampledAt = now
	}
}

func (e *Engine) resetStats() {
	e.stats = stats{sampledAt: e.now}
	clear(e.byCommand)
	e.data.Stats = commands.Stats{Changes: e.data.Changes}
}
