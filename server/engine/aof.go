package engine

import (
	"cmp"
	"errors"
	"time"

	"github.com/picket-ha/picket/server/aof"
	"github.com/picket-ha/picket/server/config"
	"github.com/picket-ha/picket/server/insync"
)

// diskPatience is how long a disk may do nothing, while it is waited for, before
// it counts as failing.
const diskPatience = 10 * time.Second

// appending is the state of the append-only file.
type appending struct {
	log *aof.Log // nil until it is first needed
	// on says that the log is given the stream.
	on bool
	// stale says that the files do not lead up to the data, and need a new base.
	// starting says that they never have since they were turned on.
	stale, starting bool
	// localWrites says that clients have changed this replica's data.
	localWrites bool

	// changed is where the last change of data ends, and reached how much of the
	// log may be revealed. wanted is how much WAITAOF needs synced.
	changed, reached, wanted aof.Position
	progress                 aof.Progress
	// promised says that the last mark vouches for all that this process will
	// acknowledge. That holds until one that does not, at withdrawn, is synced.
	promised  bool
	withdrawn aof.Position
	// alone is what the last mark says of the stream.
	alone bool
	// end is that of the files when they last led up to the data.
	end logEnd

	// full says that no more should be added until the disk has caught up.
	full bool
	// idle is how long the disk has been waited for in vain, as of watched.
	idle    time.Duration
	watched time.Time
	// failure is why writes are refused, and doubted what they may have changed.
	failure error
	doubted doubts

	rewrites
	gathering gathering
	acks      heldAcks
	replayer  *replayer // nil unless the files are being loaded
}

func (e *Engine) appendLog() *aof.Log {
	a := &e.aof
	if a.log == nil {
		transport := e.transport
		a.log = aof.NewLog(e.cfg.AppendLayout(), func() { transport.Post(func() {}) })
	}
	return a.log
}

func (e *Engine) tapStream() { e.aof.on, e.stream.Tap = true, e.appendLog().Add }

// strict reports whether nothing may be revealed before it is synced.
func (e *Engine) strict() bool {
	return (e.cfg.AppendOnly && e.cfg.AppendSync == aof.Always) || e.aof.bound()
}

// bound reports whether the disk may hold a promise of this process.
func (a *appending) bound() bool { return a.promised || a.progress.Synced < a.withdrawn }

// gatesWrites reports whether a write waits for the log. Files that are being
// replaced are waited for only if the node has been strict about them.
func (e *Engine) gatesWrites() bool {
	a := &e.aof
	if !a.on || a.failure != nil || (!e.cfg.AppendOnly && !a.bound()) {
		return false
	}
	return !a.stale || a.committing() || (!a.starting && e.strict())
}

// logged follows a change of data, and returns the position that its reply waits for.
func (e *Engine) logged() aof.Position {
	a := &e.aof
	if !a.on {
		return 0
	}
	a.changed = a.log.End()
	return choose(e.gatesWrites(), a.changed, 0)
}

// gatesReads reports whether a read may have to wait.
func (e *Engine) gatesReads() bool { return e.node.Enrolled() || e.aof.changed > e.aof.reached }

// readGate returns the gate for a command that only looked at the data.
func (e *Engine) readGate() (g insync.Gate) {
	if e.node.Enrolled() {
		g = e.node.Read(e.uptime())
	}
	if a := &e.aof; a.changed > a.reached && e.isMaster() && e.strict() && e.gatesWrites() {
		g.Stored = a.changed
	}
	return g
}

// passes reports whether what is behind g may be sent.
func (e *Engine) passes(g insync.Gate) bool {
	return g.Stored <= e.aof.reached && g.Flush <= e.saves.flushesSaved && e.node.Open(insync.Gate{Offset: g.Offset, At: g.At})
}

// appendMessage streams a published message, which the files have no need of.
func (e *Engine) appendMessage(db int, args [][]byte) {
	if !e.aof.on || e.writes.block != noBlock || isHello(e.request) {
		e.appendCommand(db, args)
		return
	}
	if db != e.writes.db {
		e.writes.selectDB(db)
		e.appendScratch()
	}
	from := e.stream.End()
	e.appendCommand(db, args)
	e.aof.log.Omit(int(e.stream.End() - from))
}

// logFromMaster follows a request of the master's that has been added to the stream.
// Pings and hellos stay in the files, so that an idle stream has no gaps there.
func (e *Engine) logFromMaster(r *request) {
	switch {
	case !e.aof.on:
	case len(r.args) == 0 || (isMessage(r.spec) && !isHello(r)):
		e.aof.log.Omit(len(r.raw))
	case !changesNothing(r.spec):
		e.logged()
	}
}

func isMessage(s *spec) bool { return s.Name == "publish" || s.Name == "spublish" }

// changesNothing reports whether a command of a stream is there for replicas alone.
func changesNothing(s *spec) bool {
	return isMessage(s) || s.FullName == "ping" || s.FullName == "replconf"
}

// markLog records where the data stands, unless the files cannot say.
func (e *Engine) markLog() {
	switch a := &e.aof; {
	case !a.on:
	case e.diverged || (a.localWrites && e.isMaster()):
		e.detachLog()
	case !a.stale || a.cut():
		e.recordMark(a.log.Mark)
	}
	e.noteDoubts()
}

func (e *Engine) recordMark(record func(insync.Mark)) insync.Mark {
	a, whole := &e.aof, e.mayPromise()
	m := e.mark(whole)
	record(m)
	if a.changed = a.log.End(); a.promised && !whole {
		a.withdrawn = a.changed
	}
	a.promised, a.alone = whole, m.Alone
	return m
}

// mayPromise reports whether the files are going to have all that is acknowledged.
// Only the sentinels ask.
func (e *Engine) mayPromise() bool {
	return e.cfg.AppendOnly && e.cfg.AppendSync == aof.Always && e.node.Enrolled() && !e.aof.starting
}

// checkAppending refuses new settings that would break a promise on the disk.
func (e *Engine) checkAppending(next *config.Config) error {
	if a := &e.aof; a.promised && a.failure != nil && (!next.AppendOnly || next.AppendSync != aof.Always) {
		return errors.New("the append-only file says that it has every acknowledged write, and cannot be changed now: " + a.failure.Error())
	}
	return nil
}

// detachLog follows a change of the data that the stream does not account for.
func (e *Engine) detachLog() {
	a := &e.aof
	if a.localWrites = false; !a.on {
		return
	}
	if e.cancelRewrite(); !a.stale {
		a.rewriteErr, a.failures, a.retryAt = nil, 0, time.Time{}
	}
	a.log.Detach()
	a.stale, a.changed = true, a.log.End()+1 // the mark of the next base is still to come
}

// tendLog hands the turn's writes to the disk, and takes note of what that has done.
func (e *Engine) tendLog() {
	a := &e.aof
	switch {
	case a.replayer != nil:
		e.replaySlice(loadSlice)
		return
	case e.loading != nil || (!a.on && !e.cfg.AppendOnly && !a.requested):
		return
	case !a.on:
		e.tapStream()
		a.stale, a.starting = true, true
	}
	e.tendRewrite()
	e.noteLogEnd()
	if !a.stale && (a.promised != e.mayPromise() || (a.alone && e.stream.Retains())) {
		e.markLog()
	}
	if !e.cfg.AppendOnly && !a.bound() && e.stopLog() {
		return
	}
	e.watchDisk()
	e.flushWhenGathered()
	switch {
	case !e.gatesWrites():
		a.reached = a.log.End()
	case e.strict():
		a.reached = a.progress.Synced
	default:
		a.reached = a.progress.Written
	}
	e.sendHeldAcks()
}

func (e *Engine) flushLog() {
	a, policy, syncUpTo := &e.aof, e.cfg.AppendSync, e.aof.wanted
	if e.strict() && !a.stale || a.committing() {
		policy, syncUpTo = aof.Always, min(a.changed, a.log.End())
	}
	a.log.SetTime(choose(e.cfg.Timestamps, e.now, time.Time{}))
	a.log.Flush(policy, syncUpTo)
}

// stopLog reports false while a rewrite has yet to end.
func (e *Engine) stopLog() bool {
	a := &e.aof
	if r := a.rewrite; r != nil && !r.requested {
		e.cancelRewrite()
	}
	if a.rewrite != nil || a.requested {
		return false
	}
	a.log.Stop()
	e.setBackpressure(false)
	e.stream.Tap, a.on, a.stale, a.idle, a.reached, a.changed = nil, false, false, 0, a.log.End(), 0
	a.retryAt, a.gathering = time.Time{}, gathering{}
	e.setLogFailure(nil)
	e.sendHeldAcks()
	return true
}

// watchDisk judges the disk by its progress.
func (e *Engine) watchDisk() {
	a := &e.aof
	p := a.log.Progress()
	awaited := a.full || (!a.stale && a.changed > choose(e.strict(), p.Synced, p.Written))
	// Time in which the whole process stood still is not the disk's.
	if a.idle += min(e.now.Sub(a.watched), 2*cronPeriod); p != a.progress || !awaited {
		a.idle = 0
	}
	a.progress, a.watched = p, e.now
	buffered := a.log.End() - p.Released
	e.setBackpressure(buffered >= aof.MaxBuffered && p.Err == nil)

	failure := cmp.Or(p.Err, choose(a.idle >= diskPatience, aof.ErrStuck, nil))
	if a.stale {
		if p.Err != nil && a.cut() && !a.committing() {
			e.failRewrite(p.Err)
		}
		failure = choose(a.starting, nil, cmp.Or(failure, a.rewriteErr, a.failure))
	}
	e.setLogFailure(failure)
	if p.Err != nil && !a.stale && buffered > 2*aof.MaxBuffered {
		e.log.Error().Msg("too much waits for the disk; the append-only file will be written anew once that is possible")
		e.detachLog()
	}
}

// setBackpressure makes writes wait for a slow disk, the master's too.
func (e *Engine) setBackpressure(full bool) {
	if u := e.upstream; u != nil && u.up() && (full || e.aof.full) {
		u.link.conn.SetReading(!full)
	}
	e.aof.full = full
}

// closeLog syncs all that has been run, and lets go of the replies that waited.
func (e *Engine) closeLog() {
	a := &e.aof
	if a.replayer != nil {
		a.replayer.stop()
	}
	if a.log == nil {
		return
	}
	complete := a.on && !a.stale && !e.scripts.busy.halted // half a script must never be stored
	if complete {
		a.log.Mark(e.mark(true))
		a.log.Flush(aof.Always, 0)
	}
	if err := a.log.Close(choose(a.idle >= diskPatience, 0, diskPatience)); err != nil {
		e.log.Error().Err(err).Msg("cannot finish the append-only file")
	} else if complete {
		a.reached = a.log.End()
		e.holding.sift((*Client).release)
	}
	e.stream.Tap, e.aof = nil, appending{reached: a.reached}
}

func (e *Engine) infoAppending(t *infoText) {
	a := &e.aof
	t.flag("aof_enabled", e.cfg.AppendOnly)
	e.infoRewrites(t)
	t.text("aof_last_write_status", choose(a.failure == nil, "ok", "err"))
	if e.cfg.AppendOnly && a.on {
		t.number("aof_current_size", a.progress.Size)
		t.number("aof_base_size", a.progress.BaseSize)
		t.flag("aof_pending_rewrite", a.stale)
		t.number("aof_buffer_length", a.log.End()-a.progress.Released)
	}
}
