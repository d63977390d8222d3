package engine

import "slices"

// gatherer is a [Conn] that can send several buffers with one system call.
type gatherer interface {
	// WriteAll is Write for the parts joined.
	WriteAll(parts [][]byte) (int, error)
}

// loan is a value that belongs in a client's output at a position, and is
// still in the keyspace.
type loan struct {
	at    int
	value []byte
}

// replyLarge replies to a read with a large value. If nothing has to wait, the
// value goes from the keyspace straight to the socket, when the streak ends.
func (e *Engine) replyLarge(value []byte) {
	c, w := e.running, e.data.Out
	if e.request != e.topLevel || !c.maySendNow() {
		w.Bulk(value)
		return
	}
	w.BulkHeader(len(value))
	s := &e.streak
	s.client, s.spec, s.loans = c, e.request.spec, append(s.loans, loan{len(w.Buf), value})
	c.direct += len(value)
	w.Buf = append(w.Buf, "\r\n"...)
}

// sendLoans sends what is ready, with the values in their places, and copies
// those that the socket does not take.
func (c *Client) sendLoans(loans []loan) {
	e, from, size := c.e, c.sent, len(c.ready())
	parts := e.parts[:0]
	for _, l := range loans {
		parts = append(parts, c.out.Buf[from:l.at], l.value)
		from, size = l.at, size+len(l.value)
	}
	parts = append(parts, c.ready()[from-c.sent:])
	n, err := c.conn.(gatherer).WriteAll(parts)
	clear(parts)
	e.parts = parts
	e.stats.bytesOut += int64(n)
	c.congested = err == nil && n < size // an error comes again at the flush
	for len(loans) > 0 && c.sent+n > loans[0].at {
		l := &loans[0]
		taken := min(c.sent+n-l.at, len(l.value))
		if n, l.value = n-taken, l.value[taken:]; len(l.value) > 0 {
			break
		}
		loans = loans[1:]
	}
	c.sent += n
	c.copyLoans(loans)
}

// copyLoans opens a gap in the buffer for each value, from the last to the first.
func (c *Client) copyLoans(loans []loan) {
	shift, end := 0, len(c.out.Buf)
	for _, l := range loans {
		shift += len(l.value)
	}
	c.out.Buf, c.direct = slices.Grow(c.out.Buf, shift)[:end+shift], c.direct-shift
	for i := range c.holds { // these follow the last loan
		c.holds[i].from += shift
	}
	for _, l := range slices.Backward(loans) {
		copy(c.out.Buf[l.at+shift:], c.out.Buf[l.at:end])
		shift, end = shift-len(l.value), l.at
		copy(c.out.Buf[l.at+shift:], l.value)
	}
	c.queued()
}

// maySendNow reports whether the reply to a read could leave at once.
func (c *Client) maySendNow() bool {
	e := c.e
	if _, ok := c.conn.(gatherer); !ok || c.congested || len(c.holds) > 0 || c.replies != replyOn {
		return false
	}
	return !e.gatesReads() || e.passes(e.readGate())
}

// produced grows by the size of each reply, until the buffer is next compacted.
func (c *Client) produced() int { return len(c.out.Buf) + c.direct }
