package loop

import (
	"errors"
	"io"
	"net"
	"net/netip"
	"time"

	"golang.org/x/sys/unix"
)

// keepAliveProbes is how many probes may go unanswered.
const keepAliveProbes = 3

// Conn is a socket in a loop. None of its methods blocks.
type Conn struct {
	loop    *Loop
	fd      int // -1 once closed
	handler Handler
	accept  func(*Conn) Handler // for a listener
	// These are the handler, or nil.
	roomy    Roomy
	expecter Expecter

	reading, writing bool // what the poller watches for
	// lastRead is the loop's count of reads as of this connection's latest.
	lastRead uint64
}

func (c *Conn) handle(h Handler) {
	c.handler = h
	c.roomy, _ = h.(Roomy)
	c.expecter, _ = h.(Expecter)
}

// FD returns the descriptor's number.
func (c *Conn) FD() int { return c.fd }

// Addrs returns the two ends. They are zero if the connection is already lost.
func (c *Conn) Addrs() (remote, local netip.AddrPort) {
	return addrPort(unix.Getpeername(c.fd)), addrPort(unix.Getsockname(c.fd))
}

func addrPort(sa unix.Sockaddr, _ error) netip.AddrPort {
	switch sa := sa.(type) {
	case *unix.SockaddrInet4:
		return netip.AddrPortFrom(netip.AddrFrom4(sa.Addr), uint16(sa.Port))
	case *unix.SockaddrInet6:
		return netip.AddrPortFrom(netip.AddrFrom16(sa.Addr).Unmap(), uint16(sa.Port))
	}
	return netip.AddrPort{}
}

// SetKeepAlive probes a peer that has been silent for idle, and gives up on it
// after about as long again.
func (c *Conn) SetKeepAlive(idle time.Duration) error {
	seconds := max(int(idle/time.Second), 1)
	return errors.Join(
		unix.SetsockoptInt(c.fd, unix.SOL_SOCKET, unix.SO_KEEPALIVE, 1),
		unix.SetsockoptInt(c.fd, unix.IPPROTO_TCP, keepAliveIdle, seconds),
		unix.SetsockoptInt(c.fd, unix.IPPROTO_TCP, unix.TCP_KEEPINTVL, max(seconds/keepAliveProbes, 1)),
		unix.SetsockoptInt(c.fd, unix.IPPROTO_TCP, unix.TCP_KEEPCNT, keepAliveProbes),
	)
}

// Write sends as much of p as the socket takes. If that is not all and there
// is no error, [Handler.Writable] will be called.
func (c *Conn) Write(p []byte) (int, error) {
	if c.fd < 0 {
		return 0, net.ErrClosed
	}
	n, err := send(c.fd, p)
	return c.wrote(n, len(p), err)
}

// WriteAll is [Conn.Write] for the parts joined, of which there may be 1024.
func (c *Conn) WriteAll(parts [][]byte) (int, error) {
	if c.fd < 0 {
		return 0, net.ErrClosed
	}
	size := 0
	for _, part := range parts {
		size += len(part)
	}
	n, err := c.loop.gathered.send(c.fd, parts)
	return c.wrote(n, size, err)
}

func (c *Conn) wrote(n, size int, err error) (int, error) {
	if err != nil && !wouldBlock(err) {
		return 0, err
	}
	if n < size {
		c.watch(c.reading, true)
	}
	return max(n, 0), nil
}

func wouldBlock(err error) bool { return errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EINTR) }

// SetReading stops or resumes reading.
func (c *Conn) SetReading(on bool) { c.watch(on, c.writing) }

func (c *Conn) watch(reading, writing bool) {
	if c.fd < 0 || (reading == c.reading && writing == c.writing) {
		return
	}
	c.reading, c.writing = reading, writing
	if c.loop.poller.modify(c.fd, reading, writing) != nil {
		// A connection that cannot be watched must not hang.
		_ = unix.Shutdown(c.fd, unix.SHUT_RDWR)
	}
}

// Close closes the socket. The handler hears no more.
func (c *Conn) Close() {
	if c.fd < 0 {
		return
	}
	c.loop.poller.remove(c.fd)
	unix.Close(c.fd)
	c.loop.conns[c.fd], c.fd = nil, -1
}

func (c *Conn) serve(ev event) {
	if ev.writable && c.writing {
		c.watch(c.reading, false)
		c.handler.Writable()
	}
	switch {
	case c.fd < 0:
	case c.reading && (ev.readable || ev.broken):
		c.read()
	case ev.broken:
		c.handler.Ended(unix.ECONNRESET)
	}
}

func (c *Conn) read() {
	buf := c.loop.buf[c.loop.arrivals.used:]
	if c.roomy != nil {
		if room := c.roomy.Room(); len(room) > 0 {
			buf = room
		}
	}
	switch n, err := receive(c.fd, buf); {
	case n > 0:
		c.loop.reads++
		c.lastRead = c.loop.reads
		c.loop.arrivals.add(c, buf[:n])
	case err == nil:
		c.SetReading(false)
		c.handler.Ended(io.EOF)
	case !wouldBlock(err):
		c.handler.Ended(err)
	}
}
