package engine

import (
	"time"

	"github.com/picket-ha/picket/internal/session"
)

const (
	// cronPeriod is how often timeouts are checked and expired keys are sought.
	cronPeriod = 100 * time.Millisecond
	// A server whose data has not changed for restAfter, and holds nothing that
	// expires, lets cron be late by restDelay rather than wake for it.
	restAfter = 2 * time.Second
	restDelay = 900 * time.Millisecond
	// shrinkPeriod is how often clients give up the buffers that they do not use.
	shrinkPeriod = 2 * time.Second
)

// EndTurn does what is due once the ready connections have been read, and
// sends all that may be sent. It returns the longest time until it must be
// called again, or that the server has shut down.
func (e *Engine) EndTurn() (wait time.Duration, done bool) {
	if e.scripts.busy.halted || e.failure != nil {
		return 0, true
	}
	e.newBatch()
	e.again = false
	if e.pause.mode != notPaused && !e.now.Before(e.pause.until) {
		e.pause = pause{}
	}
	e.tendBlocked()
	e.stalled.sift((*Client).resumeIfReady)
	if !e.now.Before(e.nextCron) {
		e.cron()
	}
	e.sweep()
	e.tendEviction()
	e.tendSlots()
	e.tendPushes()
	e.tendUpstream()
	e.askForAcks()

	e.tendLog()
	wake := e.tick()
	e.holding.sift((*Client).release)
	e.tendRelay()
	e.answerChecks()
	e.endWaits()
	e.tendSnapshotFiles()
	e.feedReplicas()
	done = e.tendShutdown()
	e.tellNews()
	e.sendUnsent()
	e.turn++
	return min(wake, e.nextDeadline().Sub(e.now)), done
}

// sendUnsent leaves subscribers for last. Publishers then have their next messages
// in by the next turn, and those share one write to each subscriber.
func (e *Engine) sendUnsent() {
	for _, subscribersWait := range []bool{true, false} {
		e.unsent.sift(func(c *Client) bool {
			if subscribersWait && c.subscribed {
				return true
			}
			c.flush()
			return false
		})
	}
}

// nextDeadline returns when there is next something to do.
func (e *Engine) nextDeadline() time.Time {
	if e.again || e.sweeping || e.news || len(e.unsent.items) > 0 || e.discardsAreDue() {
		return e.now
	}
	next := e.nextCron
	if e.resting && e.data.Changes == e.seenChanges {
		next = next.Add(restDelay)
	}
	consider := func(t time.Time) {
		if !t.IsZero() && t.Before(next) {
			next = t
		}
	}
	consider(e.pause.until)
	consider(e.nextTimeout())
	consider(e.aof.gathering.until)
	if !e.snapshotting() {
		consider(e.feeds.snapshotAt)
	}
	if e.cluster != nil {
		consider(e.cluster.export.wake)
	}
	if e.upstream != nil {
		consider(e.upstream.retryAt)
	}
	for _, c := range e.stalled.items {
		if c.mayResume() {
			return e.now
		}
		consider(c.stall.deadline)
	}
	return next
}

func (e *Engine) cron() {
	e.nextCron = e.now.Add(cronPeriod)
	e.noteRest()
	e.tendHeap()
	e.tendSaves()
	e.seekSentinels()
	e.sweeping = true
	e.stats.sample(e.now, e.usedMemory())
	shrinks := !e.now.Before(e.nextShrink)
	if shrinks {
		e.nextShrink = e.now.Add(shrinkPeriod)
	}
	for c := range e.clients {
		if c.withinLimits() {
			e.checkIdle(c)
		}
		if shrinks {
			c.in, c.out.Buf = shrink(c.in, c.inPeak), shrink(c.out.Buf, c.outPeak)
			c.inPeak, c.outPeak = 0, 0
		}
	}
	e.pingReplicas()
}

// noteRest works out whether the next cron can wait for a turn that comes anyway.
func (e *Engine) noteRest() {
	if e.data.Changes != e.seenChanges {
		e.seenChanges, e.changedAt = e.data.Changes, e.now
	}
	e.resting = e.now.Sub(e.changedAt) >= restAfter && !e.keys.Expires()
}

func (e *Engine) checkIdle(c *Client) {
	idle := e.now.Sub(c.session.LastActive)
	switch c.kind() {
	case session.Master, session.Replica:
		// One that sent SYNC never acknowledges.
		streamsOnly := c.isReplica() && c.replica.legacy && c.replica.state == online
		if idle > e.cfg.ReplTimeout && !streamsOnly && (!c.isMaster || !e.withholdsAcks()) {
			c.evict("it was silent for repl-timeout")
		} else if c.isMaster && e.upstream.linked && idle > beatSilence && !e.withholdsAcks() {
			c.evict("the master's beats have stopped")
		}
	case session.Normal:
		if e.cfg.Timeout > 0 && idle > e.cfg.Timeout && c.stall.reason == notStalled && len(c.holds) == 0 && !c.monitors && !c.relays && c.intake == nil {
			c.close()
		}
	}
}
