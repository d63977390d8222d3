package engine

import (
	"time"

	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/server/insync"
)

// maxHeld bounds a client's held replies, in bytes, and maxHolds in gates. Past
// either, its commands wait and the server stops reading from it.
const (
	maxHeld  = 1 << 20
	maxHolds = 1 << 10
)

// output is the state of a client's reply buffer. The buffer has three parts:
// what is sent, what is ready, and from the first hold on, what is held.
type output struct {
	sent int
	// direct counts the bytes of replies that have bypassed the buffer.
	direct int
	// compacted is the buffer's length after the last write.
	compacted int
	outPeak   int // the longest that the buffer has been since the last shrinking
	holds     []hold
	// pushes takes messages until their gate is known, and heldPushes counts
	// the bytes of those that are then held.
	pushes     resp.Writer
	heldPushes int
	// congested is set from a short write until the transport has room.
	congested bool
	// overflowed marks a client that is past its output limit, and about to close.
	overflowed bool
	overSoft   time.Time // since when it is past the soft limit
}

// hold keeps back the output from a position on.
type hold struct {
	from int
	gate insync.Gate
	turn uint64
	// pushes is its share of heldPushes.
	pushes int
}

func (c *Client) ready() []byte {
	if len(c.holds) > 0 {
		return c.out.Buf[c.sent:c.holds[0].from]
	}
	return c.out.Buf[c.sent:]
}

func (c *Client) hasRoom() bool {
	return len(c.holds) == 0 || (len(c.holds) < maxHolds && len(c.out.Buf)-c.holds[0].from < maxHeld)
}

// backlog returns how many bytes wait for the client.
func (c *Client) backlog() int64 {
	n := int64(len(c.out.Buf) - c.sent)
	if r := c.replica; r != nil {
		if n += int64(len(r.file)); r.hasCursor() {
			n += r.source.End() - r.cursor
		}
	}
	return n
}

// hold keeps back the reply that starts at from until gate opens. The replies
// of one turn share a hold, since the replicas acknowledge them together.
func (c *Client) hold(from int, gate insync.Gate) {
	e := c.e
	if last := len(c.holds) - 1; last >= 0 && (c.holds[last].turn == e.turn || len(c.holds) >= maxHolds) {
		c.holds[last].gate = c.holds[last].gate.Merge(gate)
	} else if !e.passes(gate) {
		c.holds = append(c.holds, hold{from: from, gate: gate, turn: e.turn})
		e.holding.add(c)
	}
}

// release lets go of the replies whose gates have opened, and reports whether
// any are still held.
func (c *Client) release() bool {
	opened := 0
	for opened < len(c.holds) && c.e.passes(c.holds[opened].gate) {
		c.heldPushes -= c.holds[opened].pushes
		opened++
	}
	if opened > 0 {
		c.holds = append(c.holds[:0], c.holds[opened:]...)
		c.e.unsent.add(c)
	}
	return len(c.holds) > 0
}

// queued notes that the buffer has grown. It closes nothing, so it is safe in
// the middle of another client's command.
func (c *Client) queued() {
	c.e.unsent.add(c)
	limit := &c.e.cfg.OutputLimits.Normal
	if c.subscribed || c.replica != nil {
		limit = c.e.cfg.OutputLimits.For(c.kind())
	}
	if limit.Hard > 0 && int64(len(c.out.Buf)+len(c.pushes.Buf)-c.sent) > limit.Hard {
		c.overflowed = true
	}
}

// withinLimits closes a client that is past client-output-buffer-limit.
func (c *Client) withinLimits() bool {
	e := c.e
	limit, backlog := *e.cfg.OutputLimits.For(c.kind()), c.backlog()
	if c.isReplica() {
		limit = e.widen(limit, c.replica)
	}
	switch {
	case limit.Soft == 0 || backlog <= limit.Soft:
		c.overSoft = time.Time{}
	case c.overSoft.IsZero():
		c.overSoft = e.now
	}
	overHard := limit.Hard > 0 && backlog > limit.Hard
	if c.overflowed || overHard || (!c.overSoft.IsZero() && e.now.Sub(c.overSoft) > limit.SoftFor) {
		e.stats.outputOverflows++
		c.evict("its output is over client-output-buffer-limit")
	}
	return !c.closed
}

// Writable is the transport saying that it has room again.
func (c *Client) Writable() {
	c.congested = false
	c.e.unsent.add(c)
}

// write hands p to the transport, and returns how much it took.
func (c *Client) write(p []byte) int {
	n, err := c.conn.Write(p)
	c.e.stats.bytesOut += int64(n)
	c.congested = n < len(p)
	if err != nil {
		c.close()
	}
	return n
}

// flush sends what is ready, in one write.
func (c *Client) flush() {
	if c.overflowed && !c.withinLimits() {
		return
	}
	if ready := c.ready(); len(ready) > 0 && !c.congested {
		n := c.write(ready)
		c.sent += n
		if n > 0 && c.awaitsNoAck() {
			c.session.LastActive = c.e.now
		}
	}
	if c.sent > 0 {
		c.compact()
	}
	if c.closing && len(c.out.Buf) == 0 && len(c.holds) == 0 {
		c.close()
	}
}

// awaitsNoAck reports whether a write that goes through is all the sign of life
// that can be expected of the client.
func (c *Client) awaitsNoAck() bool {
	return !c.isMaster && (!c.isReplica() || c.replica.state < online)
}

// compact drops the sent bytes once that moves no more than it frees. A buffer
// that is only draining is left alone. An empty one is kept until it is shrunk.
func (c *Client) compact() {
	rest := c.out.Buf[c.sent:]
	c.outPeak = max(c.outPeak, len(c.out.Buf))
	grown := len(c.out.Buf) > c.compacted
	if c.compacted = len(c.out.Buf); len(rest) > c.sent || (len(rest) > 0 && !grown) {
		return
	}
	c.out.Buf, c.compacted = append(c.out.Buf[:0], rest...), len(rest)
	for i := range c.holds {
		c.holds[i].from -= c.sent
	}
	c.sent = 0
}
