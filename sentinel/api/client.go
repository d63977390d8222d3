package api

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/picket-ha/picket/internal/pubsub"
	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/internal/session"
)

// The limits on one connection.
const (
	// maxRequest bounds a request. A larger one ends the connection.
	maxRequest = 256 << 10
	// chunk is how much output waits for the end of a pipeline, and is the
	// largest buffer that a connection keeps.
	chunk = 32 << 10
	// writeTimeout drops a client that takes less than a chunk in this time.
	writeTimeout = time.Minute
	// maxPending drops a subscriber for which this many bytes wait.
	maxPending = 8 << 20
	// spareTimeout is how long a connection may hold a spare slot.
	spareTimeout = time.Second

	readBuffer = 1 << 10
)

// client is one connection.
type client struct {
	server  *Server
	conn    net.Conn
	ctx     context.Context // ends with the server
	exposed bool            // is remote, in protected mode
	spare   bool            // is past maxclients, and may only become a peer

	// These belong to the connection's own goroutine.
	in *resp.Reader
	// reply takes what a command writes while it does not hold the lock.
	reply      resp.Writer
	subscribed bool
	peerArgs   []string // not nil once the connection is to be handed over
	stopPump   func()   // nil until the first subscription

	// These are guarded by the server's lock. session.Out holds all the output
	// that waits.
	session session.Session
	closing bool

	messages chan struct{} // says that session.Out has some
	writeMu  sync.Mutex    // is taken before the server's lock
	written  []byte        // an empty buffer, to swap with session.Out's
}

func newClient(ctx context.Context, s *Server, conn net.Conn) *client {
	c := &client{server: s, conn: conn, ctx: ctx, messages: make(chan struct{}, 1)}
	c.in = resp.NewReader(source{c}, readBuffer)
	c.in.MaxSize, c.in.Parser.MaxBulk = maxRequest, maxRequest
	return c
}

func (c *client) serve() {
	err := c.converse()
	c.hangUp()
	if _, isProtocol := errors.AsType[resp.ProtocolError](err); isProtocol {
		c.reply.Error("ERR " + err.Error())
	} else if c.spare && errors.Is(err, os.ErrDeadlineExceeded) {
		c.reply.Error(session.MaxClientsError)
	}
	c.queueReply()
	flushed := c.flush() == nil
	if c.stopPump != nil {
		c.stopPump()
	}
	// Only now: while c is known, stopping the server ends a stuck write.
	c.server.forget(c)
	if c.peerArgs == nil || !flushed || c.conn.SetDeadline(time.Time{}) != nil {
		c.conn.Close()
		return
	}
	c.server.handOver(c)
}

// converse runs commands until the connection fails, or is to end.
func (c *client) converse() error {
	for {
		args, err := c.in.ReadCommand()
		if err != nil {
			return err
		}
		c.server.execute(c, args)
		pending, closing := c.queueReply()
		if closing {
			return nil
		}
		if c.subscribed && c.stopPump == nil {
			c.startPump()
		}
		// Writing here stops the reading of a client that takes no replies.
		if pending >= chunk {
			if err := c.flush(); err != nil {
				return err
			}
		}
	}
}

// queueReply moves the last command's reply to the output that waits.
func (c *client) queueReply() (pending int, closing bool) {
	c.server.mu.Lock()
	defer c.server.mu.Unlock()
	out := &c.session.Out
	if len(out.Buf) == 0 {
		out.Buf, c.reply.Buf = c.reply.Buf, out.Buf
	} else {
		out.Buf = append(out.Buf, c.reply.Buf...)
	}
	c.reply = resp.Writer{Buf: emptied(c.reply.Buf), RESP3: out.RESP3}
	c.subscribed = c.server.hub.Subscribed(c)
	c.in.Parser.Guest = !c.session.Admitted(c.server.auth)
	return len(out.Buf), c.closing
}

func emptied(buf []byte) []byte {
	if cap(buf) > chunk {
		return nil
	}
	return buf[:0]
}

// flush writes the output that waits. A failure closes the connection.
func (c *client) flush() error {
	c.writeMu.Lock()
	defer c.writeMu.Unlock()
	c.server.mu.Lock()
	out := c.session.Out.Buf
	c.session.Out.Buf = c.written
	c.server.mu.Unlock()
	c.written = emptied(out)
	for part := range slices.Chunk(out, chunk) {
		err := c.conn.SetWriteDeadline(time.Now().Add(writeTimeout))
		if err == nil {
			_, err = c.conn.Write(part)
		}
		if err != nil {
			c.conn.Close()
			return err
		}
	}
	return nil
}

// source is a client's input. It sends the replies so far before it waits.
type source struct{ *client }

func (s source) Read(p []byte) (int, error) {
	if err := s.flush(); err != nil {
		return 0, err
	}
	var deadline time.Time
	switch idle := s.server.config.Timeout; {
	case s.spare:
		deadline = s.session.Created.Add(spareTimeout)
	case idle > 0 && !s.subscribed:
		deadline = time.Now().Add(idle)
	}
	if err := s.conn.SetReadDeadline(deadline); err != nil {
		return 0, err
	}
	return s.conn.Read(p)
}

// startPump writes messages while the connection's own goroutine is reading.
func (c *client) startPump() {
	ctx, cancel := context.WithCancel(c.ctx)
	var pump sync.WaitGroup
	c.stopPump = func() {
		cancel()
		pump.Wait()
	}
	pump.Go(func() {
		for c.flush() == nil {
			select {
			case <-c.messages:
			case <-ctx.Done():
				return
			}
		}
	})
}

// detach returns the connection, with the bytes that were read past the last
// command put back.
func (c *client) detach() net.Conn {
	ahead := make([]byte, c.in.Buffered())
	if len(ahead) == 0 {
		return c.conn
	}
	n, _ := c.in.Read(ahead) // only copies
	return prefixed{c.conn, io.MultiReader(bytes.NewReader(ahead[:n]), c.conn)}
}

type prefixed struct {
	net.Conn
	in io.Reader
}

func (p prefixed) Read(b []byte) (int, error) { return p.in.Read(b) }

// The methods below are called with the server's lock held.

// Session implements [session.Client].
func (c *client) Session() *session.Session { return &c.session }

// Details implements [session.Client].
func (c *client) Details() session.Details {
	d := session.Details{Type: session.Normal, Output: len(c.session.Out.Buf)}
	if d.Channels, d.Patterns = c.server.hub.Subscriptions(c); d.Channels+d.Patterns > 0 {
		d.Type = session.PubSub
	}
	return d
}

// Kill implements [session.Client].
func (c *client) Kill() {
	c.closing = true
	if c.server.running != c {
		c.conn.Close()
	}
}

// Output implements [pubsub.Subscriber].
func (c *client) Output() *resp.Writer { return &c.session.Out }

// Deliver implements [pubsub.Subscriber]. A subscriber that falls behind is
// closed rather than skipped, so that it knows to look the master up again.
func (c *client) Deliver(m pubsub.Message) {
	switch {
	case c.closing:
	case len(c.session.Out.Buf) > c.server.maxPending:
		c.session.Out.Buf = nil
		c.server.stats.droppedSubscribers++
		c.Kill()
	default:
		m.Write(&c.session.Out)
		select {
		case c.messages <- struct{}{}:
		default:
		}
	}
}
