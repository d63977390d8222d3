package monitor

import (
	"crypto/sha256"
	"encoding/binary"
	"runtime"
	"sync"
	"time"

	"github.com/picket-ha/picket/internal/group"
)

const (
	// beat is how often the clock notes that the process runs. Schedules lie on
	// the same grid, so that many nodes share one wake-up.
	beat = 10 * time.Millisecond
	// maxBeatGap is the most that the time between two beats counts for. The
	// excess is a stall.
	maxBeatGap = 25 * time.Millisecond
	// Schedules of slowPeriod or more lie on a coarser grid. A probe costs much
	// less in a batch than after a sleep, but a large batch holds lookups up.
	slowPeriod = 5 * time.Second
	slowGrid   = 20 * time.Millisecond
	// maxPhase is far longer than any period, so that each is evenly filled.
	maxPhase = time.Hour
)

// awake is a reading of a clock: how long this process has been running.
type awake = time.Duration

// clock measures time without this process's stalls, whether a signal, a
// starved scheduler or a suspended machine caused them. A reply cannot be read
// during a stall, so a stall must not count as a node's silence.
type clock struct {
	start time.Time

	mu       sync.Mutex
	lastBeat time.Duration // since start
	lastGap  time.Duration // before that beat
	total    awake         // at lastBeat
}

// now is never zero, which leaves zero to mean "unset".
func (c *clock) now() awake {
	c.mu.Lock()
	defer c.mu.Unlock()
	return 1 + c.total + min(time.Since(c.start)-c.lastBeat, maxBeatGap)
}

// stalled reports whether this process is behind with its work.
func (c *clock) stalled() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.lastGap > maxBeatGap || time.Since(c.start)-c.lastBeat > maxBeatGap
}

// tick records a beat, and returns the time to the next and whether it was late.
func (c *clock) tick() (next time.Duration, late bool) {
	// What a timer starts runs ahead of the queue in which replies wait.
	runtime.Gosched()
	c.mu.Lock()
	defer c.mu.Unlock()
	elapsed := time.Since(c.start)
	c.lastBeat, c.lastGap = elapsed, elapsed-c.lastBeat
	c.total += min(c.lastGap, maxBeatGap)
	return beat - elapsed%beat, c.lastGap > beat+beat/2
}

// lastBeatBefore lays the grid on the time of day.
func lastBeatBefore(t time.Time) time.Time { return t.Add(-time.Duration(t.UnixNano()) % beat) }

// phaseOf spreads the schedules of different nodes. It is the same on every
// sentinel, so that where their clocks agree a node wakes once for all of them.
func phaseOf(addr group.Addr) time.Duration {
	sum := sha256.Sum256([]byte(addr.String()))
	return time.Duration(binary.BigEndian.Uint32(sum[:])) % (maxPhase / beat) * beat
}

// slotAfter returns the first time after t of a schedule with this period and
// phase.
func (c *clock) slotAfter(t time.Time, period, phase time.Duration) time.Time {
	if period >= slowPeriod {
		phase = phase.Truncate(slowGrid)
	}
	return t.Add(period - (time.Duration(c.start.UnixNano())+t.Sub(c.start)+phase)%period)
}
