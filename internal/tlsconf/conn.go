package tlsconf

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"sync/atomic"
	"syscall"
)

// Conn is a TLS connection whose Close never blocks.
type Conn struct {
	*tls.Conn
	socket net.Conn
	wire   wire
	// heard is set once the peer has sent data, and so has accepted this end.
	heard atomic.Bool
}

// Client secures a connection that this end has dialled. The handshake is part
// of the first read or write, and so falls under the caller's deadlines. A nil
// store leaves the connection plain.
func (s *Store) Client(socket net.Conn) net.Conn {
	if s == nil {
		return socket
	}
	c := &Conn{socket: socket, wire: wire{socket, socket}}
	c.Conn = tls.Client(&c.wire, s.current.Load().client)
	return c
}

// wire is the socket as the library sees it.
type wire struct {
	net.Conn
	records io.ReadWriter
}

func (w *wire) Read(p []byte) (int, error)  { return w.records.Read(p) }
func (w *wire) Write(p []byte) (int, error) { return w.records.Write(p) }

// Divert has the encrypted bytes pass through records from now on, for an owner
// that serves the socket without blocking. The handshake must be over, and the
// connection idle. A read that fails with [os.ErrDeadlineExceeded] can be repeated.
func (c *Conn) Divert(records io.ReadWriter) {
	c.wire.records = records
	c.heard.Store(true) // a write must not start to read
}

// NetConn returns the socket.
func (c *Conn) NetConn() net.Conn { return c.socket }

// Close closes the socket without TLS's farewell, which would wait for a peer
// that does not read. CloseWrite sends that.
func (c *Conn) Close() error { return c.socket.Close() }

func (c *Conn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 {
		c.heard.Store(true)
	}
	return n, err
}

// Write reports the peer's verdict in place of a broken pipe. Under TLS 1.3 the
// client's handshake ends before the server has judged its certificate, so a
// write can fail with the alert still unread.
func (c *Conn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	if err != nil && !c.heard.Load() && (errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET)) {
		if _, verdict := c.Conn.Read(make([]byte, 1)); Refusal(verdict) != "" {
			return n, verdict
		}
	}
	return n, err
}

// Refusal says why the two ends of a connection do not accept each other, if
// that is what err means, and is empty otherwise. Such a peer is alive.
func Refusal(err error) string {
	if e, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return "TLS: its certificate is not trusted: " + e.Err.Error()
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return "TLS: it does not speak TLS on this port: check tls-replication"
	}
	// The library has no type for an alert.
	if e, ok := errors.AsType[*net.OpError](err); ok && e.Op == "remote error" {
		return "TLS: it rejects our certificate or protocols: " + e.Err.Error()
	}
	return ""
}
