package tlsconf

import (
	"container/list"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"runtime"
	"sync"
	"time"

	"github.com/rs/zerolog"
)

const (
	// handshakeTimeout bounds a handshake, and maxHandshakes how many are under
	// way on one listener. Past that the oldest gives way, so connections that
	// say nothing cannot keep others out.
	handshakeTimeout = 10 * time.Second
	maxHandshakes    = 1024
	// acceptPause follows a failed accept, as when descriptors have run out.
	acceptPause = 100 * time.Millisecond
	// logPeriod is the least time between two lines about failures.
	logPeriod = 10 * time.Second
)

// listener shakes hands in goroutines of its own.
type listener struct {
	net.Listener
	store *Store
	log   zerolog.Logger
	ready chan *Conn
	// processors keeps the arithmetic of handshakes to half of the machine.
	processors chan struct{}

	ctx   context.Context
	stop  func()
	tasks sync.WaitGroup

	mu      sync.Mutex
	pending list.List // of net.Conn, oldest first
}

// Listen returns a listener whose connections have finished their handshakes.
// Each is a [*Conn]. Closing it closes inner.
func (s *Store) Listen(inner net.Listener) net.Listener {
	l := &listener{
		Listener: inner, store: s, log: s.log.Sample(&zerolog.BurstSampler{Burst: 1, Period: logPeriod}),
		ready: make(chan *Conn), processors: make(chan struct{}, max(runtime.GOMAXPROCS(0)/2, 1)),
	}
	l.ctx, l.stop = context.WithCancel(context.Background())
	l.tasks.Go(l.run)
	return l
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.ready:
		return conn, nil
	case <-l.ctx.Done():
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error {
	err := l.Listener.Close()
	l.stop()
	l.tasks.Wait()
	return err
}

func (l *listener) run() {
	for {
		socket, err := l.Listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			l.log.Error().Err(err).Msg("cannot accept TLS connections")
			time.Sleep(acceptPause)
		default:
			leave := l.enter(socket)
			l.tasks.Go(func() {
				defer leave()
				l.greet(socket)
			})
		}
	}
}

func (l *listener) enter(socket net.Conn) (leave func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.pending.Len() >= maxHandshakes {
		l.pending.Remove(l.pending.Front()).(net.Conn).Close()
	}
	place := l.pending.PushBack(socket)
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.pending.Remove(place) // does nothing if it gave way
	}
}

func (l *listener) greet(socket net.Conn) {
	ctx, cancel := context.WithTimeout(l.ctx, handshakeTimeout)
	defer cancel()
	paced := &pacedConn{Conn: socket, processors: l.processors}
	conn := &Conn{socket: socket, wire: wire{socket, paced}}
	conn.Conn = tls.Server(&conn.wire, l.store.current.Load().server)
	err := conn.HandshakeContext(ctx)
	paced.rest()
	paced.processors = nil
	if err == nil {
		select {
		case l.ready <- conn:
			return
		case <-ctx.Done():
		}
	} else if !errors.Is(err, io.EOF) && l.ctx.Err() == nil { // EOF is a check of the port
		l.log.Warn().Err(err).Stringer("client", socket.RemoteAddr()).Msg("a TLS handshake failed")
	}
	socket.Close()
}

// pacedConn makes a handshake hold a processor from when bytes arrive until it
// next waits for the network.
type pacedConn struct {
	net.Conn
	processors chan struct{} // nil after the handshake
	working    bool
}

func (c *pacedConn) Read(p []byte) (int, error) {
	if c.processors == nil {
		return c.Conn.Read(p)
	}
	c.rest()
	n, err := c.Conn.Read(p)
	if err == nil {
		c.processors <- struct{}{}
		c.working = true
	}
	return n, err
}

func (c *pacedConn) Write(p []byte) (int, error) {
	c.rest()
	return c.Conn.Write(p)
}

func (c *pacedConn) rest() {
	if c.working {
		c.working = false
		<-c.processors
	}
}
