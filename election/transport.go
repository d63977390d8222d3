package election

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/picket-ha/picket/internal/group"
)

const (
	rpcTimeout = 5 * time.Second
	// pooledConns is one for heartbeats and one for entries.
	pooledConns = 2
)

var errNoLink = errors.New("not connected")

// transport is Raft's network transport, with its sharp edges covered. It
// embeds the concrete type, for Raft looks for optional methods on it.
type transport struct {
	*raft.NetworkTransport
	c       *cluster
	streams *streams
	started chan struct{} // closed once c.raft is set
	rpcs    chan raft.RPC
	// ballots counts the candidates heard from whose log is as long as ours.
	ballots atomic.Uint64

	mu   sync.Mutex
	acks map[group.SentinelID]ack
}

// ack is what a follower has confirmed to this node as the leader of term.
type ack struct {
	term  uint64
	match uint64    // its log equals ours up to here
	asked time.Time // when the latest request that it answered was sent
}

func newTransport(c *cluster, log hclog.Logger) *transport {
	s := &streams{c: c, accepted: make(chan net.Conn), closed: make(chan struct{})}
	return &transport{
		NetworkTransport: raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
			Stream:          s,
			Logger:          log,
			MaxPool:         pooledConns,
			MaxRPCsInFlight: 1, // a pipeline would bypass AppendEntries below
			Timeout:         rpcTimeout,
		}),
		c:       c,
		streams: s,
		started: make(chan struct{}),
		rpcs:    make(chan raft.RPC),
		acks:    map[group.SentinelID]ack{},
	}
}

// SetHeartbeatHandler turns the heartbeat fast path off. It changes term and
// role outside Raft's main goroutine, which can make logs diverge.
func (*transport) SetHeartbeatHandler(func(raft.RPC)) {}

// Consumer implements raft.Transport.
func (t *transport) Consumer() <-chan raft.RPC { return t.rpcs }

// relay passes incoming requests on to Raft.
func (t *transport) relay(ctx context.Context) {
	for {
		select {
		case rpc := <-t.NetworkTransport.Consumer():
			if !t.intercept(rpc) {
				t.hand(ctx, rpc)
			}
		case <-ctx.Done():
			return
		}
	}
}

// intercept takes note of a request, and reports whether it has answered it.
func (t *transport) intercept(rpc raft.RPC) bool {
	switch req := rpc.Command.(type) {
	case *raft.AppendEntriesRequest:
		if req.LeaderCommitIndex > 0 {
			t.c.node.fsm.heardLeader(req.LeaderCommitIndex)
		}
	case *raft.RequestVoteRequest:
		if req.LastLogIndex >= t.c.raft.LastIndex() {
			t.ballots.Add(1)
		}
	case *raft.TimeoutNowRequest:
		// Raft would obey anyone at any time, even a leader of a past term.
		if t.c.node.leaving.Load() || t.c.leader() != group.SentinelID(req.ID) {
			rpc.Respond(&raft.TimeoutNowResponse{}, errors.New("it is stopping, or follows another leader"))
			return true
		}
	case *raft.InstallSnapshotRequest:
		// One that is late or repeated would clear entries that came after it, and
		// that the leader counts on.
		end, base := mark{Index: req.LastLogIndex, Term: req.LastLogTerm}, t.c.store.snapshotMark()
		if end.Index <= base.Index || t.c.store.holds(end) {
			term := t.c.raft.CurrentTerm()
			t.c.tasks.spawn(func(context.Context) {
				_, err := io.Copy(io.Discard, rpc.Reader)
				rpc.Respond(&raft.InstallSnapshotResponse{Term: term, Success: req.Term == term}, err)
			})
			return true
		}
	}
	return false
}

func (t *transport) hand(ctx context.Context, rpc raft.RPC) {
	select {
	case t.rpcs <- rpc:
	case <-ctx.Done():
	}
}

func (t *transport) timeoutNowRequest() *raft.TimeoutNowRequest {
	id := []byte(t.c.self)
	return &raft.TimeoutNowRequest{ProtocolVersion: raft.ProtocolVersionMax, ID: id, Addr: id}
}

// campaign starts an election now. As in a transfer of leadership, there is no
// pre-vote, and voters do not wait for their own timeouts.
func (t *transport) campaign(ctx context.Context) {
	if t.c.raft.State() == raft.Follower {
		t.timeOutNow(ctx)
	}
}

func (t *transport) timeOutNow(ctx context.Context) {
	t.hand(ctx, raft.RPC{Command: t.timeoutNowRequest(), RespChan: make(chan raft.RPCResponse, 1)})
}

// forgetSilentLeader mends a state that Raft never leaves by itself. A member
// that was told to campaign stays a candidate when it hears from the winner of
// the same term. If that leader then dies, the candidate goes on refusing all
// pre-votes in its favour. Another TimeoutNow is the one way to clear it.
func (t *transport) forgetSilentLeader(ctx context.Context) {
	if r := t.c.raft; r.State() == raft.Candidate && t.c.leader() != "" && time.Since(r.LastContact()) > raftTimeout {
		t.timeOutNow(ctx)
	}
}

// urge makes another voter campaign.
func (t *transport) urge(id group.SentinelID) error {
	return redial(func() error {
		return t.TimeoutNow(raft.ServerID(id), raft.ServerAddress(id), t.timeoutNowRequest(), &raft.TimeoutNowResponse{})
	})
}

// AppendEntries keeps trying for as long as the entries are wanted. Told of the
// failures, Raft would back off for up to ten seconds, and commits that need
// this follower would stall long after it is back.
func (t *transport) AppendEntries(id raft.ServerID, target raft.ServerAddress,
	req *raft.AppendEntriesRequest, resp *raft.AppendEntriesResponse,
) error {
	peer := group.SentinelID(id)
	heartbeat := req.PrevLogEntry == 0 && len(req.Entries) == 0
	for {
		asked := time.Now()
		err := redial(func() error { return t.NetworkTransport.AppendEntries(id, target, req, resp) })
		if err == nil && resp.Success {
			t.acknowledged(peer, ack{term: req.Term, match: req.PrevLogEntry + uint64(len(req.Entries)), asked: asked})
		}
		if err == nil || heartbeat {
			return err
		}
		if !errors.Is(err, errNoLink) {
			pause(t.c.tasks.ctx, nil, retryInterval)
		}
		if !t.awaitLink(peer, req.Term) {
			return err
		}
	}
}

// InstallSnapshot waits for the follower to be there, for the same reason.
func (t *transport) InstallSnapshot(id raft.ServerID, target raft.ServerAddress,
	req *raft.InstallSnapshotRequest, resp *raft.InstallSnapshotResponse, data io.Reader,
) error {
	if !t.awaitLink(group.SentinelID(id), req.Term) {
		return errNoLink
	}
	return t.NetworkTransport.InstallSnapshot(id, target, req, resp, data)
}

// awaitLink waits until peer is connected. It reports false once this node no
// longer leads peer in term.
func (t *transport) awaitLink(peer group.SentinelID, term uint64) bool {
	<-t.started
	wanted := false
	ctx := t.c.tasks.ctx
	return t.c.node.until(ctx, func() bool {
		wanted = ctx.Err() == nil && t.c.leads(term) && t.c.has(peer)
		return !wanted || t.c.connected(peer)
	}) && wanted
}

// RequestVote implements raft.Transport.
func (t *transport) RequestVote(id raft.ServerID, target raft.ServerAddress,
	req *raft.RequestVoteRequest, resp *raft.RequestVoteResponse,
) error {
	return redial(func() error { return t.NetworkTransport.RequestVote(id, target, req, resp) })
}

// RequestPreVote implements raft.WithPreVote.
func (t *transport) RequestPreVote(id raft.ServerID, target raft.ServerAddress,
	req *raft.RequestPreVoteRequest, resp *raft.RequestPreVoteResponse,
) error {
	return redial(func() error { return t.NetworkTransport.RequestPreVote(id, target, req, resp) })
}

// redial repeats a request that met a pooled connection closed since its last
// use. Otherwise a peer's earlier restart would cost an election.
func redial(rpc func() error) error {
	err := rpc()
	for range pooledConns {
		if errors.Is(err, net.ErrClosed) {
			err = rpc()
		}
	}
	return err
}

func (t *transport) acknowledged(peer group.SentinelID, a ack) {
	t.mu.Lock()
	defer t.mu.Unlock()
	old := t.acks[peer]
	if a.term < old.term {
		return
	}
	if a.term == old.term {
		a.match, a.asked = max(a.match, old.match), latest(a.asked, old.asked)
	}
	t.acks[peer] = a
	if a.match != old.match || a.term != old.term {
		t.c.node.changed.notify()
	}
}

// acked returns what peer has confirmed in term.
func (t *transport) acked(peer group.SentinelID, term uint64) ack {
	t.mu.Lock()
	defer t.mu.Unlock()
	if a := t.acks[peer]; a.term == term {
		return a
	}
	return ack{}
}

// streams gives Raft connections that have been through the handshake.
type streams struct {
	c        *cluster
	accepted chan net.Conn
	closed   chan struct{}
}

// Dial implements raft.StreamLayer. The member's link does the searching and
// retrying, so a dead member costs Raft no dials.
func (s *streams) Dial(target raft.ServerAddress, _ time.Duration) (net.Conn, error) {
	l := s.c.link(group.SentinelID(target))
	if l == nil {
		return nil, errNoLink
	}
	return l.dialRaft()
}

// serve hands conn to Raft.
func (s *streams) serve(conn net.Conn) {
	ctx := s.c.tasks.ctx
	select {
	case s.accepted <- closeWith(ctx, conn):
	case <-ctx.Done():
	}
}

// Accept implements net.Listener.
func (s *streams) Accept() (net.Conn, error) {
	select {
	case conn := <-s.accepted:
		return conn, nil
	case <-s.closed:
		return nil, net.ErrClosed
	}
}

// Close implements net.Listener. The transport calls it once.
func (s *streams) Close() error {
	close(s.closed)
	return nil
}

// Addr implements net.Listener.
func (s *streams) Addr() net.Addr { return idAddr(s.c.self) }

type idAddr string

func (idAddr) Network() string  { return "picket" }
func (a idAddr) String() string { return string(a) }

// closeWith returns conn, which is now closed at the latest when ctx ends.
func closeWith(ctx context.Context, conn net.Conn) net.Conn {
	return &boundConn{Conn: conn, unhook: context.AfterFunc(ctx, func() { _ = conn.Close() })}
}

type boundConn struct {
	net.Conn
	unhook func() bool
}

func (b *boundConn) Close() error {
	b.unhook()
	return b.Conn.Close()
}
