// Package api is a sentinel's face to its clients: the commands of Redis
// Sentinel over RESP2 and RESP3, answered from a [Backend].
//
// Each connection has a goroutine, and a second one once it subscribes. One
// lock covers what connections share: their sessions, their pending output and
// the subscriptions. It is never held across a call to the backend or a write
// to a socket, so no client can hold up another, or an event. Commands take
// turns on some of the processors, which leaves the rest to the probes.
package api

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"iter"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/picket-ha/picket/internal/acl"
	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/pubsub"
	"github.com/picket-ha/picket/internal/session"
	"github.com/picket-ha/picket/internal/tlsconf"
	"github.com/picket-ha/picket/internal/version"
	"github.com/picket-ha/picket/notify"
	"github.com/picket-ha/picket/sentinel/config"
)

const (
	// spareSlots is how many connections past maxclients may still show that
	// they are peers, so that a flood of clients cannot cost the majority.
	spareSlots = 64
	// acceptPause follows a failed accept, as when descriptors have run out.
	acceptPause = 100 * time.Millisecond
)

// Server serves one sentinel's clients.
type Server struct {
	config   *config.Config
	backend  Backend
	notifier *notify.Notifier
	log      zerolog.Logger
	table    *command.Table[handler]
	runID    string
	started  time.Time
	// maxPending is the constant of that name, which tests lower.
	maxPending int

	// quick and listings keep clients from taking every processor, and ceiling
	// from taking every descriptor.
	quick, listings lane
	ceiling         uint64

	// tuneMu serialises SENTINEL CONFIG SET and SENTINEL DEBUG.
	tuneMu   sync.Mutex
	defaults group.Settings // for SENTINEL MONITOR

	mu      sync.Mutex
	auth    *acl.Users
	peers   map[*peerConn]struct{}
	clients map[*client]struct{}
	spare   int     // of the clients, those in spare slots
	running *client // whose command holds mu
	hub     pubsub.Hub[*client]
	stats   stats
}

type stats struct {
	accepted, rejected, commands, droppedSubscribers int64
}

// New returns a server that has yet to [Server.Serve]. It asks notifier about
// scripts; events come back through [Server.Publish].
func New(cfg *config.Config, backend Backend, notifier *notify.Notifier, log zerolog.Logger) (*Server, error) {
	var id [20]byte
	rand.Read(id[:])
	s := &Server{
		config: cfg, backend: backend, notifier: notifier, log: log,
		peers: map[*peerConn]struct{}{}, runID: fmt.Sprintf("%x", id), started: time.Now(),
		maxPending: maxPending, defaults: group.DefaultSettings(1), clients: map[*client]struct{}{},
	}
	s.quick, s.listings, s.ceiling = newLane(), newLane(), descriptorCeiling()
	s.table = s.commands()
	var err error
	s.auth, err = session.Secure(s.table, &cfg.Common)
	return s, err
}

// Listen opens the listeners that cfg asks for.
func Listen(cfg *config.Config) ([]net.Listener, error) {
	listeners, err := session.ListenAll(&cfg.Common)
	return listeners.All(), err
}

// Serve accepts clients until ctx ends. It then closes the listeners and every
// connection but those handed to [Backend.Peer], and waits for its goroutines.
func (s *Server) Serve(ctx context.Context, listeners []net.Listener) {
	var accepting, serving sync.WaitGroup
	for _, l := range listeners {
		accepting.Go(func() { s.accept(ctx, l, &serving) })
	}
	<-ctx.Done()
	for _, l := range listeners {
		l.Close()
	}
	accepting.Wait()
	s.mu.Lock()
	for c := range s.clients {
		c.conn.Close()
	}
	s.mu.Unlock()
	serving.Wait()
}

func (s *Server) accept(ctx context.Context, l net.Listener, serving *sync.WaitGroup) {
	for failing := false; ctx.Err() == nil; {
		conn, err := l.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			if !failing {
				s.log.Error().Err(err).Msg("cannot accept connections")
			}
			time.Sleep(acceptPause)
		default:
			if c := s.admit(ctx, conn); c != nil {
				serving.Go(c.serve)
			} else {
				turnAway(conn)
			}
		}
		failing = err != nil
	}
}

// admit returns nil if there is no room.
func (s *Server) admit(ctx context.Context, conn net.Conn) *client {
	socket := conn
	if secure, ok := conn.(*tlsconf.Conn); ok {
		socket = secure.NetConn()
	}
	if tcp, ok := socket.(*net.TCPConn); ok {
		period := s.config.TCPKeepAlive
		// A connection that cannot be tuned is closed already, as its first read will show.
		_ = tcp.SetKeepAliveConfig(net.KeepAliveConfig{Enable: period > 0, Idle: period, Interval: period / 3, Count: 3})
	}
	// An address that does not parse is not loopback.
	remote, _ := netip.ParseAddrPort(conn.RemoteAddr().String())
	c := newClient(ctx, s, conn)
	c.exposed = s.config.ProtectedMode && conn.LocalAddr().Network() != "unix" && !remote.Addr().Unmap().IsLoopback()

	s.mu.Lock()
	defer s.mu.Unlock()
	if c.spare = len(s.clients)-s.spare >= s.config.MaxClients || descriptor(socket) >= s.ceiling; c.spare {
		if s.spare >= spareSlots {
			s.stats.rejected++
			return nil
		}
		s.spare++
	}
	s.stats.accepted++
	c.session = session.New(s.stats.accepted, conn.RemoteAddr().String(), conn.LocalAddr().String(), s.auth, time.Now())
	c.in.Parser.Guest = !c.session.Admitted(s.auth)
	s.clients[c] = struct{}{}
	return c
}

// turnAway cannot block: the line fits in a new socket's buffer.
func turnAway(conn net.Conn) {
	fmt.Fprintf(conn, "-%s\r\n", session.MaxClientsError)
	conn.Close()
}

func (s *Server) forget(c *client) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hub.Drop(c)
	delete(s.clients, c)
	if c.spare {
		s.spare--
	}
}

// Publish implements [notify.Publisher].
func (s *Server) Publish(channel, payload string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hub.Publish([]byte(channel), []byte(payload))
}

// host is the server as the session's commands see it, with the lock held.
type host struct{ *Server }

func (host) Identity() session.Identity {
	return session.Identity{Version: version.Redis, Mode: "sentinel"}
}

func (h host) Clients() iter.Seq[session.Client] {
	return func(yield func(session.Client) bool) {
		for c := range h.clients {
			if !c.closing && !yield(c) {
				return
			}
		}
	}
}
