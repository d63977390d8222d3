// Package loop is the data server's event loop: one goroutine that reads every
// ready socket once, then lets its owner end the turn, which is when the
// replication stream is written. Writing it last is what groups commits.
//
// It uses epoll on Linux and kqueue on macOS, both level-triggered. Except for
// [Loop.Post], everything here belongs to the goroutine that calls [Loop.Run].
package loop

import (
	"errors"
	"fmt"
	"io"
	"net"
	"runtime"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// readSize is the most that one connection hands in per turn.
	readSize = 256 << 10
	// maxEvents is the most connections that are served per turn.
	maxEvents = 512
	// maxAccepts is the most connections that a listener lets in per turn.
	maxAccepts = 128
	// acceptPause is how long listeners rest when the system refuses to accept,
	// as it does when descriptors run out.
	acceptPause = 100 * time.Millisecond
	// yieldPeriod keeps the loop from ever running for the 10 ms after which the
	// runtime preempts it. Each time that it does, its monitor thread goes back to
	// waking every 20 µs, and takes the processor from the processes that do work.
	yieldPeriod = 5 * time.Millisecond
)

// Handler is told what happens on a connection, until that is closed.
type Handler interface {
	// Received hands over bytes that are valid only during the call.
	Received(data []byte)
	// Writable follows a short [Conn.Write], once there is room again.
	Writable()
	// Ended says that nothing more will arrive. After io.EOF the connection can
	// still be written to; after another error it must be closed.
	Ended(err error)
}

// Roomy is a [Handler] that may want bytes read straight into its own memory.
type Roomy interface {
	// Room returns where to put the next bytes, or nothing if it does not matter.
	Room() []byte
}

// event is what the poller found for one descriptor.
type event struct {
	fd                         int
	readable, writable, broken bool
	lastRead                   uint64 // of its connection
}

// Loop serves a set of sockets.
type Loop struct {
	poller    *poller
	doze      doze
	conns     []*Conn // by descriptor
	listeners []*Conn
	// resumeAt is when resting listeners accept again; zero if they do now.
	resumeAt   time.Time
	buf        []byte
	spare      []byte // takes the place of buf during Poll
	arrivals   arrivals
	reads      uint64 // counts them
	gathered   gathering
	wake       [2]int // a pipe
	handedOver bool

	mu     sync.Mutex
	posted []func()
	closed bool
}

// New returns an empty loop, which must be closed.
func New() (*Loop, error) {
	p, err := newPoller()
	if err != nil {
		return nil, fmt.Errorf("create the event loop: %w", err)
	}
	l := &Loop{poller: p, buf: make([]byte, readSize)}
	if err := unix.Pipe(l.wake[:]); err != nil {
		p.close()
		return nil, fmt.Errorf("create the event loop: %w", err)
	}
	if err := errors.Join(prepare(l.wake[0]), prepare(l.wake[1]), p.add(l.wake[0])); err != nil {
		l.Close()
		return nil, fmt.Errorf("create the event loop: %w", err)
	}
	return l, nil
}

func prepare(fd int) error {
	unix.CloseOnExec(fd)
	return unix.SetNonblock(fd, true)
}

// Listen takes over a listener. Each connection is passed to accept, which
// returns its handler or closes it.
func (l *Loop) Listen(listener Socket, accept func(*Conn) Handler) error {
	c, err := l.takeOver(listener)
	if err == nil {
		c.accept = accept
		l.listeners = append(l.listeners, c)
	}
	return err
}

// Adopt takes over a connection that was made elsewhere. conn is closed in any
// case; the socket lives on as the one that is passed to accept.
func (l *Loop) Adopt(conn *net.TCPConn, accept func(*Conn) Handler) error {
	c, err := l.takeOver(conn)
	if err == nil {
		c.handle(accept(c))
	}
	return err
}

// Socket is a listener or connection of package net, over TCP or Unix.
type Socket interface {
	syscall.Conn
	io.Closer
}

func (l *Loop) takeOver(s Socket) (*Conn, error) {
	defer s.Close()
	raw, err := s.SyscallConn()
	if err != nil {
		return nil, err
	}
	var fd int
	var dupErr error
	err = raw.Control(func(old uintptr) { fd, dupErr = unix.FcntlInt(old, unix.F_DUPFD_CLOEXEC, 0) })
	if err = errors.Join(err, dupErr); err != nil {
		return nil, err
	}
	return l.register(fd)
}

// register starts to watch fd, or closes it.
func (l *Loop) register(fd int) (*Conn, error) {
	if err := l.poller.add(fd); err != nil {
		unix.Close(fd)
		return nil, err
	}
	for fd >= len(l.conns) {
		l.conns = append(l.conns, nil)
	}
	l.conns[fd] = &Conn{loop: l, fd: fd, reading: true}
	return l.conns[fd], nil
}

// Post has the loop's goroutine call f. Any goroutine may post. What is posted
// after [Loop.Close] is dropped.
func (l *Loop) Post(f func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return
	}
	if l.posted = append(l.posted, f); len(l.posted) == 1 {
		_, _ = unix.Write(l.wake[1], []byte{0}) // a full pipe wakes the loop too
	}
}

func (l *Loop) runPosted() {
	l.arrivals.deliver()
	_, _ = unix.Read(l.wake[0], l.buf) // the bytes mean nothing
	l.mu.Lock()
	posted := l.posted
	l.posted = nil
	l.mu.Unlock()
	for _, f := range posted {
		f()
	}
}

// Run serves until endTurn says that it is done. endTurn is called after each
// round of reading, and returns the longest time to wait for the next.
func (l *Loop) Run(endTurn func() (wait time.Duration, done bool)) error {
	for yielded := time.Now(); ; {
		if l.doze.file == nil && time.Since(yielded) > yieldPeriod {
			runtime.Gosched()
			yielded = time.Now()
		}
		wait, done := endTurn()
		if done {
			return nil
		}
		events, err := l.wait(max(l.restListeners(wait), 0))
		if err != nil && !errors.Is(err, unix.EINTR) {
			return fmt.Errorf("wait for sockets: %w", err)
		}
		l.serve(events)
	}
}

func (l *Loop) serve(events []event) {
	l.order(events)
	for _, ev := range events {
		l.dispatch(ev)
	}
	l.arrivals.deliver()
}

// dispatch may get an event for a descriptor that was closed, and even reused,
// earlier in the turn. A new connection is reading, so it finds nothing to read.
func (l *Loop) dispatch(ev event) {
	if ev.fd == l.wake[0] {
		l.runPosted()
		return
	}
	switch c := l.conns[ev.fd]; {
	case c == nil:
	case c.accept != nil:
		l.acceptFrom(c)
	default:
		c.serve(ev)
	}
}

func (l *Loop) acceptFrom(listener *Conn) {
	for range maxAccepts {
		fd, err := accept(listener.fd)
		if errors.Is(err, unix.ECONNABORTED) || errors.Is(err, unix.EINTR) {
			continue
		}
		if err != nil {
			if !errors.Is(err, unix.EAGAIN) {
				listener.SetReading(false)
				l.resumeAt = time.Now().Add(acceptPause)
			}
			return
		}
		_ = unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1) // fails only on a dead or Unix socket
		if c, err := l.register(fd); err == nil {
			c.handle(listener.accept(c))
		}
	}
}

// restListeners ends the listeners' rest, or shortens wait to its end.
func (l *Loop) restListeners(wait time.Duration) time.Duration {
	if l.resumeAt.IsZero() {
		return wait
	}
	if left := time.Until(l.resumeAt); left > 0 {
		return min(wait, left)
	}
	l.resumeAt = time.Time{}
	for _, listener := range l.listeners {
		listener.SetReading(true)
	}
	return wait
}

// Close runs what has been posted, and closes every socket.
func (l *Loop) Close() {
	l.mu.Lock()
	l.closed = true
	posted := l.posted
	l.mu.Unlock()
	for _, f := range posted {
		f()
	}
	for _, c := range l.conns {
		if c != nil {
			c.Close()
		}
	}
	unix.Close(l.wake[0])
	unix.Close(l.wake[1])
	l.doze.end()
	l.poller.close()
}

// StopListening closes the listeners, so that new connections are refused.
func (l *Loop) StopListening() {
	for _, listener := range l.listeners {
		listener.Close()
	}
	l.listeners = nil
}
