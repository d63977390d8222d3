package engine

import (
	"errors"
	"strings"

	"github.com/picket-ha/picket/internal/acl"
	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/pubsub"
	"github.com/picket-ha/picket/internal/session"
	"github.com/picket-ha/picket/server/insync"
)

// touchesData marks the commands that are admitted and gated.
const touchesData = command.Write | command.ReadOnly

// subscribes marks the commands that change subscriptions.
const subscribes = command.PubSub | command.Subscribed

const guardedError = "MASTERDOWN This node has started, and waits for the sentinels to give it its role."

// replyMode is what CLIENT REPLY has set.
type replyMode uint8

const (
	replyOn replyMode = iota
	replyOff
	skipNext // set by the running command
	skipThis
)

// serve runs or refuses one request. It reports false, having stalled the
// client, if the request has to wait.
func (e *Engine) serve(c *Client, r *request) bool {
	if c.isMaster {
		e.applyFromMaster(c, r)
		return true
	}
	if len(r.args) == 0 {
		return true
	}
	if e.cluster != nil && (e.awaitsSlots(c, r) || e.awaitsListing(c, r)) {
		return false
	}
	flags := e.flagsOf(c, r)
	if e.mustWait(c, r, flags) || (e.keys.Snapshotting() && e.awaitsSnapshot(c, r, flags)) || (e.cfg.MaxMemory > 0 && !e.makeRoom(c, r, flags)) {
		return false
	}
	if c.intake != nil {
		e.takeIn(c, r, flags)
		return true
	}
	e.execute(c, r, flags)
	if len(e.blocking.ready) > 0 {
		e.endStreak()
		e.serveReady()
	}
	return true
}

// execute runs or refuses a request that has been admitted, and puts its reply,
// and all that it has made known to others, behind its gate.
func (e *Engine) execute(c *Client, r *request, flags command.Flags) {
	if s := &e.streak; s.client != nil && (s.client != c || s.spec != r.spec) {
		e.endStreak()
	}
	from, wasReplica, w := len(c.out.Buf), c.isReplica(), &e.writes
	e.running, e.topLevel, w.changed, w.revealed = c, r, false, false
	ran := e.dispatch(c, r, flags)
	e.running, e.topLevel = nil, nil
	var gate insync.Gate
	if w.changed {
		c.wrote, gate = e.stream.End(), e.wrote()
	} else if ran && (flags&touchesData != 0 || w.revealed) && e.gatesReads() {
		gate = e.readGate()
	}
	if !c.closed {
		if (wasReplica || c.replies != replyOn) && c.stall.reason != forKeys {
			// A subscription is confirmed by messages, which are never muted.
			c.mute(choose(ran && flags&subscribes == subscribes, len(c.out.Buf), from))
		}
		if gate != (insync.Gate{}) {
			c.hold(from, gate)
		}
		if !wasReplica {
			c.queued()
		}
	}
	if c.tracking.caching && !c.multi.open && c.stall.reason != forKeys && !command.Is(r.args[0], "client") {
		c.tracking.caching = false
	}
	if len(e.pushed.items) > 0 || e.tracker.active() || e.hasUngated() {
		e.batch.justTimed = false
		// What a client publishes may tell of its own earlier writes.
		if last := len(c.holds) - 1; last >= 0 {
			gate = gate.Merge(c.holds[last].gate)
		}
		if !e.putOffPushes(c, r, gate) {
			e.sendPushes(gate)
		}
	}
	if e.late {
		e.endStreak()
		e.newBatch()
	}
}

// mute drops the reply that starts at from.
func (c *Client) mute(from int) {
	c.out.Buf = c.out.Buf[:from]
	switch c.replies {
	case skipNext:
		c.replies = skipThis
	case skipThis:
		c.replies = replyOn
	}
}

// flagsOf returns the flags that decide whether r may run. EXEC has those of
// the commands that it would run.
func (e *Engine) flagsOf(c *Client, r *request) command.Flags {
	switch {
	case r.spec == nil:
		return 0
	case r.spec == e.exec && c.multi.open:
		return c.multi.flags(r.spec.Flags)
	case runsScript(r.spec):
		return e.scripts.Flags(r.spec.FullName, r.spec.Flags, r.args)
	}
	return r.spec.Flags
}

// mustWait stalls a client whose request cannot run yet.
func (e *Engine) mustWait(c *Client, r *request, flags command.Flags) bool {
	if !c.hasRoom() {
		c.stallFor(stall{reason: forRoom})
		return true
	}
	now := e.admission()
	if now == (admission{}) || c.isReplica() || !c.session.Admitted(e.auth) {
		return false
	}
	fenced := now.node == insync.Wait && flags&touchesData != 0
	paused := now.pause == pauseAll || (now.pause == pauseWrites && flags&(command.Write|command.MayReplicate) != 0 && !isHello(r))
	paused = paused || (now.slowDisk && flags&command.Write != 0)
	if fenced || paused {
		c.stallFor(stall{reason: forAdmission, under: now})
	}
	return fenced || paused
}

// isHello reports whether r is a sentinel's hello, which sentinels need in
// order to find each other, and whose delay would make the node look down.
func isHello(r *request) bool {
	return r.spec.Name == "publish" && string(r.args[1]) == group.HelloChannel
}

// dispatch refuses, queues or runs r, and reports whether it ran.
func (e *Engine) dispatch(c *Client, r *request, flags command.Flags) bool {
	if r.spec == nil {
		e.reject(c, r, r.err.Error())
		if !c.isMaster && session.LooksLikeHTTP(r.args[0]) {
			c.evict("it sent an HTTP request")
		}
		return false
	}
	c.session.LastCommand = r.spec.FullName
	if problem := e.refusal(c, r, flags, acl.TopLevel); problem != "" {
		e.reject(c, r, problem)
		return false
	}
	if c.multi.open && flags&command.Immediate == 0 {
		c.multi.add(r, flags)
		c.out.Buf = append(c.out.Buf, "+QUEUED\r\n"...)
		return false
	}
	e.call(c, r)
	return true
}

// call runs a command: a client's own, or one of its transaction or script.
func (e *Engine) call(c *Client, r *request) {
	from, produced, stats := len(c.out.Buf), c.produced(), e.commandStats(r.spec)
	if len(e.monitors) > 0 && runsScript(r.spec) {
		e.tellMonitors(c, r)
	}
	timed, start := stats.untimed == 0 || len(r.raw) > bulkyCall || (c.multi.lengthy && r.spec == e.exec), e.clock
	if timed && (!e.batch.justTimed || r != e.topLevel) {
		start = e.readClock()
	}
	e.request, e.batch.justTimed = r, false
	r.spec.Handler(c, r.args)
	switch {
	case c.stall.reason == forKeys: // it counts when it ends
	case timed || c.produced()-produced > bulkyCall:
		e.measure(c, r, start)
		e.batch.justTimed = r == e.topLevel
	default:
		stats.untimed--
		stats.repeat()
		e.stats.commands++
	}
	if len(c.out.Buf) > from && c.out.Buf[from] == '-' {
		stats.failed++
		e.failed(c, r, from)
	}
	if len(e.monitors) > 0 || e.tracker.active() {
		e.observe(c, r)
		e.batch.justTimed = false
	}
}

// failed notes the error reply that starts at from.
func (e *Engine) failed(c *Client, r *request, from int) {
	if !e.scripts.Relayed {
		e.stats.countError(c.out.Buf[from+1:])
	}
	e.scripts.Relayed = false
	if c.isMaster {
		e.upstream.noteFailure(r, c.out.Buf[from+1:])
	} else if c.intake != nil {
		c.finish()
	}
}

func (e *Engine) reject(c *Client, r *request, problem string) {
	from := len(c.out.Buf)
	if r.spec == e.exec && c.multi.open && c == e.running {
		if e.endTransaction(c); !isRedirection(problem) {
			problem = "EXECABORT Transaction discarded because of: " + strings.TrimPrefix(problem, "ERR ")
		}
	}
	if r.spec != nil {
		e.commandStats(r.spec).rejected++
	} else if arity := (*command.ArityError)(nil); errors.As(r.err, &arity) {
		e.byCommand[arity.ID].rejected++
	}
	c.multi.rejected = c.multi.open
	c.out.Error(problem)
	e.failed(c, r, from)
}

// refusal returns the error for a command that may not run, or "".
func (e *Engine) refusal(c *Client, r *request, flags command.Flags, context acl.Context) string {
	s := r.spec
	switch {
	case c.isMaster:
		if (flags&command.Admin != 0 && s.Name != "replconf") || s.Name == "migrate" {
			return "ERR a master may not send this command"
		}
		return ""
	case c.intake != nil:
		return e.intakeRefusal(c, r, flags)
	case flags&command.NoAuth == 0 && !c.session.Admitted(e.auth):
		return session.NoAuthError
	case !c.session.User.Unrestricted():
		if problem := e.forbidden(c, s, r.args, context); problem != "" {
			return problem
		}
	}
	if e.cluster != nil {
		if problem := e.redirect(c, r, flags, context); problem != "" {
			return problem
		}
	}
	switch {
	case c.multi.open && flags&command.NoMulti != 0:
		return "ERR Command not allowed inside a transaction"
	case e.full && context == acl.TopLevel && needsMemory(c, flags):
		return oomError
	case c.subscribed && !c.out.RESP3 && flags&command.Subscribed == 0:
		return pubsub.NotAllowed(s.FullName)
	case (c.isReplica() || c.monitors) && flags&(touchesData|command.PubSub) != 0:
		return "ERR Replica can't interact with the keyspace"
	case e.aof.doubted.any() && e.revealsDoubt(r):
		return e.logRefusal()
	}
	return e.roleRefusal(flags)
}

// roleRefusal is the part of refusal that depends on the node's role.
func (e *Engine) roleRefusal(flags command.Flags) string {
	writes := flags&command.Write != 0
	switch {
	case e.loading != nil && flags&command.Loading == 0:
		return loadingError
	case flags&touchesData != 0 && e.node.Guarded():
		return guardedError
	case e.isMaster():
		if writes && e.lacksReplicas() {
			return "NOREPLICAS Not enough good replicas to write."
		}
		if writes {
			return e.diskRefusal()
		}
	case writes && (e.cfg.ReadOnly || e.node.Enrolled()):
		return "READONLY You can't write against a read only replica."
	case flags&command.Stale == 0 && !e.cfg.ServeStale && !e.upstream.up():
		return "MASTERDOWN Link with MASTER is down and replica-serve-stale-data is set to 'no'."
	}
	return ""
}
