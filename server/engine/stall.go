package engine

import (
	"math"
	"time"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/server/insync"
)

// stall is why a client's commands do not run.
type stall struct {
	reason stallReason
	// under is what kept a command from being admitted.
	under admission
	// replicas is how many a WAIT wants, and deadline, unless zero, until when.
	replicas int64
	deadline time.Time
}

type stallReason uint8

const (
	notStalled   stallReason = iota
	forTurn                  // it has had its share of this turn
	forRoom                  // too many of its replies are held
	forAdmission             // the node is fenced, draining or paused
	forReplicas              // in WAIT
	forExit                  // in SHUTDOWN
)

// admission is all that decides which commands have to wait. Its zero value
// lets all run.
type admission struct {
	node  insync.Admission
	pause pauseMode
}

// admission makes do with an earlier time, which can only make a command wait.
func (e *Engine) admission() admission {
	return admission{node: e.node.Admit(e.lastUptime), pause: e.pause.mode}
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
		return true
	case forRoom:
		return c.hasRoom()
	case forAdmission:
		return c.stall.under != c.e.admission()
	}
	return false
}

// resumeIfReady reports whether the client is still stalled.
func (c *Client) resumeIfReady() bool {
	if c.mayResume() {
		c.resume()
	}
	return c.stall.reason != notStalled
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
	const longest = math.MaxInt64 / 2 / int64(time.Millisecond)
	ms, ok := resp.ParseInt(arg)
	switch {
	case !ok:
		c.out.Error("ERR timeout is not an integer or out of range")
	case ms < 0:
		c.out.Error("ERR timeout is negative")
	}
	return time.Duration(min(ms, longest)) * time.Millisecond, ok && ms >= 0
}
