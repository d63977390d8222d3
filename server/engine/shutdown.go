package engine

import (
	"slices"
	"time"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/internal/group"
)

// shutdown is a server on its way out. A master first waits for the sentinels
// to move its role, serving as usual, and failing that stops writes until its
// replicas have caught up. One deadline bounds both.
type shutdown struct {
	deadline    time.Time
	handingOver bool
	catchingUp  bool
}

// Shutdown begins to shut the server down. [Engine.EndTurn] says when it has.
func (e *Engine) Shutdown() {
	if e.scripts.busy.run != nil {
		e.shutDownAfterScript()
		return
	}
	if e.shutdown != nil {
		return
	}
	e.newBatch()
	e.node.Leave()
	e.news = true
	e.shutdown = &shutdown{deadline: e.now.Add(e.cfg.ShutdownTimeout), handingOver: e.isMaster()}
	e.log.Info().Msg("shutting down")
}

func shutdownCommand(c *Client, args [][]byte) {
	e := c.e
	now := false
	for _, option := range args[1:] {
		switch {
		case command.Is(option, "now"):
			now = true
		case command.Is(option, "nosave"), command.Is(option, "force"):
		case command.Is(option, "save"):
			c.out.Error("ERR SHUTDOWN SAVE is not possible: picket server keeps its data in memory only")
			return
		case command.Is(option, "abort") && e.shutdown == nil:
			c.out.Error("ERR No shutdown in progress.")
			return
		case command.Is(option, "abort"):
			c.out.Error("ERR A shutdown cannot be aborted once the sentinels have been told of it.")
			return
		default:
			c.out.Error(command.SyntaxError)
			return
		}
	}
	e.Shutdown()
	if now {
		e.shutdown.deadline = e.now
	}
	c.stallFor(stall{reason: forExit})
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
