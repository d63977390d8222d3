package server

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"time"

	"github.com/picket-ha/picket/internal/conf"
	"github.com/picket-ha/picket/internal/session"
	"github.com/picket-ha/picket/internal/tlsconf"
	"github.com/picket-ha/picket/server/engine"
	"github.com/picket-ha/picket/server/loop"
	"github.com/picket-ha/picket/server/secure"
)

// transport is the sockets as the engine sees them.
type transport struct {
	*loop.Loop
	stopTLS    []func() // one for each listener
	socketPath string   // of the Unix socket, while it is listening
}

func newTransport() (*transport, error) {
	l, err := loop.New()
	if err != nil {
		return nil, err
	}
	return &transport{Loop: l}, nil
}

// listen passes each connection to accept, once the loop runs.
func (t *transport) listen(cfg *conf.Common, accept func(engine.Conn) *engine.Client) error {
	listeners, err := session.ListenAll(cfg)
	for _, l := range listeners.Plain {
		err = errors.Join(err, t.Listen(l, func(c *loop.Conn) loop.Handler { return accept(c) }))
	}
	for _, l := range listeners.TLS {
		t.stopTLS = append(t.stopTLS, secure.Listen(t.Loop, l, func(c *secure.Conn) loop.Handler { return accept(c) }))
	}
	if l := listeners.Unix; l != nil {
		path := l.Addr().String()
		t.socketPath = path
		l.SetUnlinkOnClose(false) // the loop keeps a copy of the descriptor, and closes this one
		err = errors.Join(err, t.Listen(l, func(c *loop.Conn) loop.Handler { return accept(unixConn{c, path}) }))
	}
	return err
}

func (t *transport) Adopt(conn net.Conn, open func(engine.Conn) *engine.Client) error {
	if conn, ok := conn.(*tlsconf.Conn); ok {
		return secure.Adopt(t.Loop, conn, func(c *secure.Conn) loop.Handler { return open(c) })
	}
	return t.Loop.Adopt(conn.(*net.TCPConn), func(c *loop.Conn) loop.Handler { return open(c) })
}

func (*transport) Uptime() time.Duration { return loop.Uptime() }

func (t *transport) StopListening() {
	t.Loop.StopListening()
	for _, stop := range t.stopTLS {
		stop()
	}
	t.stopTLS = nil
	if t.socketPath != "" {
		_ = os.Remove(t.socketPath) // the next start replaces one that stays
		t.socketPath = ""
	}
}

// Close stops listening first, so that a connection that has been posted is refused.
func (t *transport) Close() {
	t.StopListening()
	t.Loop.Close()
}

// unixConn is a connection to the Unix socket. Its peer counts as loopback.
type unixConn struct {
	*loop.Conn
	path string
}

func (c unixConn) Path() string { return c.path }

func (unixConn) SetKeepAlive(time.Duration) error { return nil }

func (unixConn) Addrs() (remote, local netip.AddrPort) {
	here := netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), 0)
	return here, here
}
