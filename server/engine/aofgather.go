package engine

import (
	"time"

	"github.com/picket-ha/picket/server/aof"
)

const (
	// maxGathering bounds the wait for more writes, which is otherwise as long as a sync.
	maxGathering = 10 * time.Millisecond
	// maxRest is the most syncs that go by without gathering, after it has failed.
	maxRest = 256
)

// gathering decides when to sync under appendfsync always. Clients that write as
// soon as they are answered would fall into two crowds, each of which waits out the
// other's sync. So a sync is put off until those whom the last one released are back.
// Where they do not come back in time, as when they pause between writes, that
// only adds delay, and is tried less and less often.
type gathering struct {
	// asked is what the sync under way covers, or 0, and began when it was asked for.
	asked aof.Position
	began time.Time
	// crowd is how many clients are waited for, until the time until.
	crowd int
	until time.Time
	// rest counts down the syncs until the next try, from lastRest.
	rest, lastRest int
}

// ready reports whether the changes so far should go to the disk now. waiting
// counts the clients with held replies, of which none has been released this turn.
func (g *gathering) ready(changed, synced aof.Position, waiting int, now time.Time) bool {
	if g.asked != 0 && synced >= g.asked {
		g.asked, g.rest = 0, max(g.rest-1, 0)
		if g.rest == 0 && waiting > 1 {
			g.crowd, g.until = waiting, now.Add(min(now.Sub(g.began), maxGathering))
			return false
		}
	}
	switch {
	case g.asked != 0:
		return g.rest > 0 || waiting == 0
	case g.crowd == 0:
	case waiting >= g.crowd:
		g.lastRest /= 2
	case now.Before(g.until):
		return false
	default:
		g.lastRest = min(2*g.lastRest+1, maxRest)
		g.rest = g.lastRest
	}
	if g.crowd, g.until = 0, (time.Time{}); changed > synced {
		g.asked, g.began = changed, now
	}
	return true
}

// AwaitsLog reports whether there are writes that the append-only file has yet to take.
func (e *Engine) AwaitsLog() bool { return e.aof.on && e.aof.changed > e.aof.progress.Written }

// flushWhenGathered is flushLog, unless more writes are about to join these.
func (e *Engine) flushWhenGathered() {
	a := &e.aof
	if !e.isMaster() || !e.strict() || !e.gatesWrites() || a.stale || a.full {
		a.gathering = gathering{}
	} else if !a.gathering.ready(a.changed, a.progress.Synced, len(e.holding.items), e.now) {
		return
	}
	e.flushLog()
}
