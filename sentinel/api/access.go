package api

import (
	"net"
	"strings"
	"sync"

	"github.com/picket-ha/picket/internal/acl"
	"github.com/picket-ha/picket/internal/session"
)

// Users implements [session.Host].
func (h host) Users() *acl.Users { return h.auth }

// SubscribedWithin implements [session.Client].
func (c *client) SubscribedWithin(allowed func(name string, isPattern bool) bool) bool {
	return c.server.hub.Within(c, allowed)
}

// isStranger reports whether protected mode lets c look, but not change. Only
// a password ends that: not one that is set later, nor a user that has none.
// It needs the server's lock.
func (c *client) isStranger() bool {
	users := c.server.auth
	return c.exposed && !c.session.Proved && (users.Open() || c.session.User == users.Default())
}

// peerConn is a connection that has been handed to the backend. It stays known,
// so that it ends with its user's right to be a peer.
type peerConn struct {
	net.Conn
	user   *acl.User
	forget func()
}

func (p *peerConn) Close() error {
	p.forget()
	return p.Conn.Close()
}

// handOver makes c a link between sentinels.
func (s *Server) handOver(c *client) {
	p := &peerConn{Conn: c.detach(), user: c.session.User}
	p.forget = sync.OnceFunc(func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.peers, p)
	})
	s.mu.Lock()
	s.peers[p] = struct{}{}
	s.revokePeers()
	trusted := !c.isStranger()
	s.mu.Unlock()
	s.backend.Peer(p, c.peerArgs, trusted)
}

// revokePeers closes the links that their users could no longer open, for
// CLIENT KILL does not reach them. It needs the lock.
func (s *Server) revokePeers() {
	call := [][]byte{[]byte("picket"), []byte("peer")}
	spec, _ := s.table.ResolveOriginal(call) // the table has it
	for p := range s.peers {
		if !p.user.Enabled() || !p.user.Allows(spec.ID, call) {
			p.Conn.Close()
		}
	}
}

// shared adapts a command that the server has too.
func (s *Server) shared(h session.Handler) handler {
	return s.locked(func(c *client, args [][]byte) {
		if h(c, args); strings.HasPrefix(c.session.LastCommand, "acl|") {
			s.revokePeers()
		}
	})
}
