package engine

import (
	"time"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/server/commands"
	"github.com/picket-ha/picket/server/insync"
)

// stall is why a client's commands do not run.
type stall struct {
	reason stallReason
	// under is what kept a command from being admitted.
	under admission
	// wants is what a WAIT or WAITAOF waits for.
	wants copies
	// deadline, unless zero, ends a WAIT, or the wait for a slot or a congested socket.
	deadline time.Time
	// problem is the error with which CLIENT UNBLOCK has ended the WAIT.
	problem string
}

type stallReason uint8

const (
	notStalled   stallReason = iota
	forTurn                  // it has had its share of this turn
	forRoom                  // too many of its replies are held
	forAdmission             // the node is fenced, draining or paused, or its disk is behind
	forSlots                 // its slot is changing hands, or its shard's master is
	forReplicas              // in WAIT or WAITAOF
	forKeys                  // in a blocking command
	forExit                  // in SHUTDOWN
)

// admission is all that decides which commands have to wait. Its zero value
// lets all run.
type admission struct {
	node  insync.Admission
	pause pauseMode
	// slowDisk says that writes wait for room in the append-only file's buffer.
	slowDisk bool
}

// admission makes do with an earlier time, which can only make a command wait.
func (e *Engine) admission() admission {
	return admission{node: e.node.Admit(e.lastUptime), pause: e.pause.mode, slowDisk: e.aof.full && e.aof.failure == nil}
}

func (c *Client) stallFor(s stall) {
	c.stall = s
	c.e.stalled.add(c)
}

func (c *Client) blocked() bool { return c.stall.reason >= forAdmission }

// mayResume reports whether what stalled the client is over.
func (c *Client) mayResume() bool {
	switch c.stall.reason {
	case forTurn:
		return !c.congested || !c.e.now.Before(c.stall.deadline)
	case forRoom:
		return c.hasRoom()
	case forAdmission:
		return c.stall.under != c.e.admission()
	case forSlots:
		return !c.e.now.Before(c.stall.deadline)
	}
	return false
}

// resumeIfReady reports whether the client stays on the list of the stalled.
func (c *Client) resumeIfReady() bool {
	if c.mayResume() {
		c.resume()
	}
	return c.stall.reason != notStalled && c.stall.reason != forKeys
}

// pause is CLIENT PAUSE.
type pause struct {
	mode  pauseMode
	until time.Time
}

type pauseMode uint8

const (
	notPaused pauseMode = iota
	pauseWrites
	pauseAll
)

// extend never shortens or weakens a pause.
func (p *pause) extend(mode pauseMode, until time.Time) {
	p.mode = max(p.mode, mode)
	if until.After(p.until) {
		p.until = until
	}
}

func clientPause(c *Client, args [][]byte) {
	timeout, ok := c.parseTimeout(args[2])
	mode := pauseAll
	switch {
	case !ok:
		return
	case len(args) == 4 && command.Is(args[3], "write"):
		mode = pauseWrites
	case len(args) > 4 || (len(args) == 4 && !command.Is(args[3], "all")):
		c.out.Error("ERR CLIENT PAUSE mode must be WRITE or ALL")
		return
	}
	c.e.pause.extend(mode, c.e.now.Add(timeout))
	c.out.OK()
}

func clientUnpause(c *Client, _ [][]byte) {
	c.e.pause = pause{}
	c.out.OK()
}

// parseTimeout reads milliseconds, or replies with an error.
func (c *Client) parseTimeout(arg []byte) (time.Duration, bool) {
	return commands.ParseTimeout(c.out, arg, c.e.now.UnixMilli())
}
