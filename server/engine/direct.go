package engine

// gatherer is a [Conn] that can send several buffers with one system call.
type gatherer interface {
	// WriteAll is Write for the parts joined.
	WriteAll(parts [][]byte) (int, error)
}

var lineEnd = []byte("\r\n")

// replyLarge replies to a read with a large value. If nothing has to wait, the
// value goes from the keyspace straight to the socket, and only what that does
// not take is copied.
func (e *Engine) replyLarge(value []byte) {
	c, w := e.running, e.data.Out
	if e.request != e.topLevel || !c.maySendNow() {
		w.Bulk(value)
		return
	}
	w.BulkHeader(len(value))
	ready := c.ready()
	e.parts = [...][]byte{ready, value, lineEnd}
	n, err := c.conn.(gatherer).WriteAll(e.parts[:])
	clear(e.parts[:])
	e.stats.bytesOut += int64(n)
	c.congested = err == nil && n < len(ready)+len(value)+len(lineEnd) // an error comes again at the flush
	c.sent += min(n, len(ready))
	n = max(n-len(ready), 0)
	c.direct += n
	w.Buf = append(append(w.Buf, value[min(n, len(value)):]...), lineEnd[max(n-len(value), 0):]...)
}

// maySendNow reports whether the reply to a read could leave at once.
func (c *Client) maySendNow() bool {
	e := c.e
	if _, ok := c.conn.(gatherer); !ok || c.congested || len(c.holds) > 0 || c.replies != replyOn {
		return false
	}
	return !e.node.Enrolled() || e.node.Open(e.node.Read(e.uptime()))
}

// produced grows by the size of each reply, until the buffer is next compacted.
func (c *Client) produced() int { return len(c.out.Buf) + c.direct }
