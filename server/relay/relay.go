// Package relay serves the connections that the event loop cannot: those under
// TLS, whose library blocks. Each has a goroutine that reads and one that
// writes, and looks to the loop's goroutine like one of its own sockets.
//
// Both directions push back. The reader holds one buffer, and reads no more
// until the loop has taken it. The writer takes a bounded amount, and says when
// it has room again.
package relay

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/picket-ha/picket/internal/tlsconf"
	"github.com/picket-ha/picket/server/loop"
)

const (
	// readSize is the largest TLS record, which is the most that a read returns.
	readSize = 16 << 10
	// maxQueued is how much output may wait behind what is being written.
	maxQueued = 256 << 10
	// keptBuffer is the largest output buffer that an idle connection keeps.
	keptBuffer = 16 << 10
	// linger is how long a closed connection has to send the rest of its output,
	// and finalLinger how long once the server stops.
	linger      = 10 * time.Second
	finalLinger = 250 * time.Millisecond
	// keepAliveProbes is how many probes may go unanswered.
	keepAliveProbes = 3
)

// Relay owns the goroutines of some connections and listeners. Its methods, and
// those of a [Conn], belong to the loop's goroutine. None but Close blocks.
type Relay struct {
	post      func(func())
	listeners []net.Listener
	tasks     sync.WaitGroup
	// ctx ends with the relay, and cut a little later.
	ctx, cut      context.Context
	stop, cutConn func()
}

// New returns a relay that reaches the loop through post. It must be closed.
func New(post func(func())) *Relay {
	r := &Relay{post: post}
	r.ctx, r.stop = context.WithCancel(context.Background())
	r.cut, r.cutConn = context.WithCancel(context.Background())
	return r
}

// Listen takes over a listener of [tlsconf.Store.Listen]. Each connection is
// passed to accept, which returns its handler or closes it.
func (r *Relay) Listen(l net.Listener, accept func(*Conn) loop.Handler) {
	r.listeners = append(r.listeners, l)
	r.tasks.Go(func() {
		taken := make(chan struct{}, 1)
		for {
			conn, err := l.Accept()
			if err != nil {
				return // it fails only once it is closed
			}
			r.post(func() {
				r.Adopt(conn.(*tlsconf.Conn), accept)
				taken <- struct{}{}
			})
			select {
			case <-taken:
			case <-r.ctx.Done():
				conn.Close()
				return
			}
		}
	})
}

// Adopt takes over a connection, and passes it to accept.
func (r *Relay) Adopt(conn *tlsconf.Conn, accept func(*Conn) loop.Handler) {
	if r.ctx.Err() != nil {
		conn.Close()
		return
	}
	c := &Conn{relay: r, conn: conn, reading: true, taken: make(chan struct{}, 1), wake: make(chan struct{}, 1), done: make(chan struct{})}
	_ = conn.SetDeadline(time.Time{}) // on a dead socket the first read fails too
	c.handler = accept(c)
	r.tasks.Go(c.read)
	r.tasks.Go(c.write)
}

// StopListening closes the listeners, so that new connections are refused.
func (r *Relay) StopListening() {
	for _, l := range r.listeners {
		l.Close()
	}
	r.listeners = nil
}

// Close ends every connection, and waits for the goroutines.
func (r *Relay) Close() {
	r.StopListening()
	r.stop()
	timer := time.AfterFunc(finalLinger, r.cutConn)
	r.tasks.Wait()
	timer.Stop()
	r.cutConn()
}

// Conn is a connection as the loop's goroutine sees it. It keeps the contract
// of [loop.Conn].
type Conn struct {
	relay *Relay
	conn  *tlsconf.Conn

	// These belong to the loop's goroutine.
	handler         loop.Handler
	reading, closed bool
	parked          func() // a delivery that waits for reading to resume

	taken chan struct{} // the reader may use its buffer again
	wake  chan struct{} // there is output
	done  chan struct{} // closed by Close

	mu        sync.Mutex
	queued    []byte
	congested bool
}

func (c *Conn) read() {
	buf := make([]byte, readSize)
	var n int
	var err error
	var deliver func()
	deliver = func() {
		switch {
		case c.closed:
		case !c.reading && (n > 0 || errors.Is(err, io.EOF)):
			c.parked = deliver
		default:
			if n > 0 {
				c.handler.Received(buf[:n])
			}
			if err != nil && !c.closed {
				c.handler.Ended(err)
			}
			c.taken <- struct{}{}
		}
	}
	for err == nil {
		n, err = c.conn.Read(buf)
		c.relay.post(deliver)
		select {
		case <-c.taken:
		case <-c.done:
			return
		case <-c.relay.ctx.Done():
			return
		}
	}
}

func (c *Conn) write() {
	defer c.conn.Close()
	defer context.AfterFunc(c.relay.cut, func() { c.conn.Close() })()
	var out []byte
	for last := false; !last; {
		select {
		case <-c.wake:
		case <-c.done:
			last = true
		case <-c.relay.ctx.Done():
			last = true
		}
		if out = c.swap(out); len(out) == 0 {
			continue
		}
		if _, err := c.conn.Write(out); err != nil {
			c.tell(func() { c.handler.Ended(err) })
			return
		}
		if cap(out) > keptBuffer && len(c.wake) == 0 {
			out = nil
		}
	}
	_ = c.conn.CloseWrite() // a courtesy
}

// swap returns the output that waits, and leaves the written buffer in its place.
func (c *Conn) swap(written []byte) []byte {
	c.mu.Lock()
	out, congested := c.queued, c.congested
	c.queued, c.congested = written[:0], false
	c.mu.Unlock()
	if congested {
		c.tell(func() { c.handler.Writable() })
	}
	return out
}

// tell has the loop call f, unless the connection is closed by then.
func (c *Conn) tell(f func()) {
	c.relay.post(func() {
		if !c.closed {
			f()
		}
	})
}

// Write takes as much of p as there is room for. If that is not all,
// [loop.Handler.Writable] will be called.
func (c *Conn) Write(p []byte) (int, error) {
	if c.closed {
		return 0, net.ErrClosed
	}
	c.mu.Lock()
	n := min(len(p), maxQueued-len(c.queued))
	c.queued, c.congested = append(c.queued, p[:n]...), c.congested || n < len(p)
	c.mu.Unlock()
	select {
	case c.wake <- struct{}{}:
	default:
	}
	return n, nil
}

// SetReading stops or resumes reading.
func (c *Conn) SetReading(on bool) {
	if c.reading = on; on && c.parked != nil {
		c.relay.post(c.parked)
		c.parked = nil
	}
}

// Close ends the connection once its output is written. The handler hears no more.
func (c *Conn) Close() {
	if !c.closed {
		c.closed = true
		_ = c.conn.SetWriteDeadline(time.Now().Add(linger)) // fails only on a dead socket
		close(c.done)
	}
}

func (c *Conn) socket() *net.TCPConn { return c.conn.NetConn().(*net.TCPConn) }

// SetKeepAlive probes a peer that has been silent for idle.
func (c *Conn) SetKeepAlive(idle time.Duration) error {
	return c.socket().SetKeepAliveConfig(net.KeepAliveConfig{Enable: true, Idle: idle, Interval: idle / keepAliveProbes, Count: keepAliveProbes})
}

// Addrs returns the two ends.
func (c *Conn) Addrs() (remote, local netip.AddrPort) {
	return addrPort(c.conn.RemoteAddr()), addrPort(c.conn.LocalAddr())
}

func addrPort(addr net.Addr) netip.AddrPort {
	tcp, _ := addr.(*net.TCPAddr)
	return netip.AddrPortFrom(tcp.AddrPort().Addr().Unmap(), tcp.AddrPort().Port())
}

// FD returns the descriptor's number, or -1 once it is closed.
func (c *Conn) FD() int {
	fd := -1
	if raw, err := c.socket().SyscallConn(); err == nil {
		_ = raw.Control(func(n uintptr) { fd = int(n) })
	}
	return fd
}
