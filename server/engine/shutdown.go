package engine

import (
	"slices"
	"time"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/server/config"
)

// shutdown is a server on its way out. A master first waits for the sentinels
// to move its role, serving as usual, and failing that stops writes until its
// replicas have caught up. One deadline bounds both. Then the server saves.
type shutdown struct {
	deadline    time.Time
	handingOver bool
	catchingUp  bool
	options     config.ShutdownOptions
	// signalled says that no client has asked for it, and can be told of a failure.
	signalled bool
}

// Shutdown begins to shut the server down, as the settings have it for SIGINT if
// interrupted and otherwise for SIGTERM. [Engine.EndTurn] says when it has.
func (e *Engine) Shutdown(interrupted bool) {
	options := choose(interrupted, e.cfg.OnInterrupt, e.cfg.OnTerminate)
	if e.scripts.busy.run != nil {
		e.shutDownAfterScript(options, func() { e.Shutdown(interrupted) })
		return
	}
	if e.shutdown == nil {
		e.beginShutdown(options)
	}
	e.shutdown.signalled = true
}

// beginShutdown gives a shutdown that has begun new options.
func (e *Engine) beginShutdown(o config.ShutdownOptions) {
	if e.shutdown == nil {
		e.newBatch()
		e.node.Leave()
		e.news = true
		e.shutdown = &shutdown{deadline: e.now.Add(e.cfg.ShutdownTimeout), handingOver: e.isMaster()}
		e.log.Info().Msg("shutting down")
	}
	if e.shutdown.options = o; o.Now {
		e.shutdown.deadline = e.now
	}
}

func shutdownCommand(c *Client, args [][]byte) {
	e := c.e
	var o config.ShutdownOptions
	for _, option := range args[1:] {
		switch {
		case command.Is(option, "abort") && e.shutdown == nil:
			c.out.Error("ERR No shutdown in progress.")
			return
		case command.Is(option, "abort"):
			c.out.Error("ERR A shutdown cannot be aborted once the sentinels have been told of it.")
			return
		case !o.Add(command.Quoted(option)):
			c.out.Error(command.SyntaxError)
			return
		}
	}
	e.beginShutdown(o)
	c.stallFor(stall{reason: forExit})
}

// callOffShutdown follows a failed save, since to exit would lose the data.
func (e *Engine) callOffShutdown() {
	s := e.shutdown
	e.log.Error().Msg("not exiting, since the data cannot be saved: mend the disk, or send SHUTDOWN NOSAVE")
	e.node.Stay()
	e.shutdown, e.news, e.again = nil, true, true
	if s.signalled {
		e.saves.thenExit = s
	}
	if s.catchingUp {
		e.pause = pause{}
	}
	for _, c := range e.stalled.items {
		if c.stall.reason == forExit {
			c.out.Error("ERR Errors trying to SHUTDOWN. Check logs.")
			c.stall = stall{reason: forTurn}
			c.queued()
		}
	}
}

// tendShutdown reports whether the server may exit.
func (e *Engine) tendShutdown() bool {
	s := e.shutdown
	if s == nil {
		return false
	}
	s.handingOver = s.handingOver && e.handOverPending()
	waits := s.handingOver || (e.isMaster() && e.replicasLag())
	switch {
	case waits && !e.now.Before(s.deadline):
		e.log.Warn().Msg("out of time: exiting before the role was handed over or the replicas had caught up")
	case s.handingOver:
		return false
	case waits:
		e.pause.extend(pauseWrites, s.deadline)
		if !s.catchingUp {
			s.catchingUp, e.feeds.wantAcks, e.again = true, true, true
		}
		return false
	case !e.isMaster() && e.upstream.up():
		e.acknowledge() // says that it is leaving, so that the master need not wait for it
	}
	if !e.saveAtExit(s.options) {
		e.callOffShutdown()
		return false
	}
	return true
}

// handOverPending reports whether the sentinels can be expected to finish
// moving the role of this node, which was a master.
func (e *Engine) handOverPending() bool {
	switch {
	case e.hub.Subscribers(group.NewsChannel) == 0:
		return false
	case e.node.Stance() == group.StanceMaster:
		return len(e.node.Order().Set.Replicas)+len(e.feeds.links) > 0
	case e.node.Enrolled():
		return e.node.Stance() == group.StanceDraining || e.node.Stance() == group.StanceFenced
	case e.isMaster():
		return slices.ContainsFunc(e.feeds.replicas, inState(online))
	}
	return !e.upstream.up()
}

// replicasLag reports whether a replica has yet to acknowledge a write. What
// follows the last write in the stream does not matter.
func (e *Engine) replicasLag() bool {
	return e.replicasAt(e.writes.end) < e.replicasAt(0)
}
