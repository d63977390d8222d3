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
	expired                                      int64
	brokenLinks                                  int64

	byError map[string]int64 // by code

	peakMemory int64
	rate       int64 // commands a second
	// sampled is the count of commands at sampledAt.
	sampled   int64
	sampledAt time.Time
}

func (s *stats) sample(now time.Time, memory int64) {
	s.peakMemory = max(s.peakMemory, memory)
	if elapsed := now.Sub(s.sampledAt); elapsed >= rateWindow {
		s.rate = int64(float64(s.commands-s.sampled) / elapsed.Seconds())
		s.sampled, s.sampledAt = s.commands, now
	}
}

func (e *Engine) resetStats() {
	e.stats = stats{sampledAt: e.now}
	clear(e.byCommand)
	e.data.Stats = commands.Stats{}
}
