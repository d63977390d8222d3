// Package secure serves TLS connections in the event loop.
//
// The TLS library expects a socket that blocks. Once the handshake is over, it is
// given buffers instead: one that holds what the loop has read, and times out when
// it is empty, and one that takes all it is given.
package secure

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"sync"

	"github.com/picket-ha/picket/internal/tlsconf"
	"github.com/picket-ha/picket/server/loop"
)

const (
	// maxOpened is the most that is handed over at once.
	maxOpened = 128 << 10
	// maxSealed is how much is encrypted before the socket is tried.
	maxSealed = 256 << 10
	// maxUnsent bounds the records that wait for the socket. Only a peer that
	// asks for new keys again and again, and does not read, gets near it.
	maxUnsent = 3 * maxSealed
)

var errUnread = errors.New("the peer does not read its TLS records")

// Buffers are lent for the length of a call, so an idle connection holds none.
var (
	openedPool = sync.Pool{New: func() any { return new([maxOpened]byte) }}
	sealedPool = sync.Pool{New: func() any { return new(bytes.Buffer) }}
)

// Conn is a [loop.Conn] under TLS, and keeps the same contract.
type Conn struct {
	*loop.Conn
	loop    *loop.Loop
	tls     *tlsconf.Conn
	owner   loop.Handler
	reading bool

	// arrived is what the library has yet to take of the last read.
	arrived []byte
	// inherited says that the library may hold bytes from before the adoption.
	inherited bool
	// sealed is the records that the library has just made, or nil.
	sealed *bytes.Buffer
	// unsent is the records that the socket has not taken.
	unsent []byte
	// withheld says that the last byte encrypted was reported as not taken. Its
	// writer so knows that output remains, and offers the byte again.
	withheld bool
}

// Adopt is [loop.Loop.Adopt] for a connection whose handshake is over.
func Adopt(l *loop.Loop, conn *tlsconf.Conn, accept func(*Conn) loop.Handler) error {
	return l.Adopt(conn.NetConn().(*net.TCPConn), func(c *loop.Conn) loop.Handler {
		s := &Conn{Conn: c, loop: l, tls: conn, reading: true, inherited: true}
		conn.Divert(records{s})
		s.owner = accept(s)
		s.SetReading(s.reading)
		return records{s}
	})
}

// SetReading stops or resumes reading.
func (s *Conn) SetReading(on bool) {
	s.Conn.SetReading(on)
	if s.reading = on; on && s.inherited {
		s.loop.Post(func() {
			if s.FD() >= 0 && s.reading && s.inherited {
				s.open()
			}
		})
	}
}

// open hands over all that can be decrypted.
func (s *Conn) open() {
	s.inherited = false
	opened := openedPool.Get().(*[maxOpened]byte)
	defer openedPool.Put(opened)
	var err error
	for err == nil && s.FD() >= 0 {
		size := 0
		for n := 0; err == nil && size < len(opened); size += n {
			n, err = s.tls.Read(opened[size:])
		}
		if sendErr := s.sendSealed(); sendErr != nil { // the library answers some records itself
			err = sendErr
		}
		if size > 0 {
			s.owner.Received(opened[:size])
		}
	}
	if s.FD() >= 0 && !errors.Is(err, os.ErrDeadlineExceeded) {
		if errors.Is(err, io.EOF) {
			s.Conn.SetReading(false)
		}
		s.owner.Ended(err)
	}
}

// Write is [loop.Conn.Write]. What it does not take must be offered again.
func (s *Conn) Write(p []byte) (int, error) { return s.WriteAll([][]byte{p}) }

// WriteAll is [Conn.Write] for the parts joined.
func (s *Conn) WriteAll(parts [][]byte) (taken int, err error) {
	if s.FD() < 0 {
		return 0, net.ErrClosed
	}
	if len(s.unsent) > 0 {
		return 0, nil
	}
	for _, p := range parts {
		if s.withheld && len(p) > 0 {
			s.withheld, p, taken = false, p[1:], taken+1
		}
		for len(p) > 0 && len(s.unsent) == 0 && err == nil {
			var n int
			n, err = s.tls.Write(p[:min(len(p), maxSealed)])
			if p, taken = p[n:], taken+n; err == nil && s.sealed.Len() >= maxSealed {
				err = s.sendSealed()
			}
		}
	}
	if err = errors.Join(err, s.sendSealed()); err != nil {
		return 0, err
	}
	if len(s.unsent) > 0 {
		s.withheld, taken = true, taken-1
	}
	return taken, nil
}

// sendSealed sends the records that the library has just made, or keeps them.
func (s *Conn) sendSealed() (err error) {
	if s.sealed == nil {
		return nil
	}
	defer sealedPool.Put(s.sealed)
	sealed, n := s.sealed.Bytes(), 0
	if s.sealed = nil; len(s.unsent) == 0 {
		if n, err = s.Conn.Write(sealed); err != nil {
			return err
		}
	}
	if len(s.unsent)+len(sealed)-n > maxUnsent {
		return errUnread
	}
	s.unsent = append(s.unsent, sealed[n:]...)
	return nil
}

// Close closes the socket. The handler hears no more.
func (s *Conn) Close() {
	if s.FD() >= 0 {
		_, _ = s.tls.CloseWrite(), s.sendSealed() // a courtesy
		s.Conn.Close()
	}
}

// records is the encrypted side of a [Conn]: the handler of its socket,
// and what the library reads and writes.
type records struct{ s *Conn }

func (r records) Received(data []byte) {
	r.s.arrived = data
	r.s.open()
}

func (r records) Writable() {
	s := r.s
	n, err := s.Conn.Write(s.unsent)
	if s.unsent = s.unsent[n:]; err != nil {
		s.owner.Ended(err)
	} else if len(s.unsent) == 0 {
		s.unsent = nil
		s.owner.Writable()
	}
}

func (r records) Ended(err error) { r.s.owner.Ended(err) }

func (r records) Read(p []byte) (int, error) {
	if len(r.s.arrived) == 0 {
		return 0, os.ErrDeadlineExceeded
	}
	n := copy(p, r.s.arrived)
	r.s.arrived = r.s.arrived[n:]
	return n, nil
}

func (r records) Write(p []byte) (int, error) {
	if r.s.sealed == nil {
		r.s.sealed = sealedPool.Get().(*bytes.Buffer)
		r.s.sealed.Reset()
	}
	return r.s.sealed.Write(p)
}
