package election

import (
	"context"
	"errors"
	"net"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/hashicorp/raft"

	"github.com/picket-ha/picket/internal/group"
)

const (
	pingInterval = 250 * time.Millisecond
	// linkSilence is how long a link may carry nothing before it is given up.
	linkSilence = 2 * time.Second
	// firstRedial is short because a dying process may still accept the first
	// dial, and the refusal after it is what starts an election.
	firstRedial = 2 * time.Millisecond
)

// link is this node's connection to one other member, redialled for as long as
// that is a member.
type link struct {
	c      *cluster
	id     group.SentinelID
	since  time.Time
	cancel context.CancelFunc
	redial signal // the member has shown up

	mu      sync.Mutex
	state   linkState
	current *connection // nil while not connected
	calls   uint64
	pending map[uint64]chan result
}

type linkState struct {
	connected bool
	// gone says that the member's process is known not to be at its address.
	gone        bool
	lastContact time.Time
	// brokeAt is when the connection last ended other than by silence.
	brokeAt time.Time
	problem string
}

// connection is one life of a link. Raft's connections to the member end with
// its context, so none of them waits on a peer that the link has given up.
type connection struct {
	*wire
	ctx context.Context
	to  contact
}

func (c *cluster) link(id group.SentinelID) *link {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.links[id]
}

func (c *cluster) linkState(id group.SentinelID) linkState {
	l := c.link(id)
	if l == nil {
		return linkState{}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.state
}

func (c *cluster) connected(id group.SentinelID) bool { return c.linkState(id).connected }

func (c *cluster) updateLinks() {
	servers := c.servers()
	c.mu.Lock()
	defer c.mu.Unlock()
	for id, l := range c.links {
		if !slices.ContainsFunc(servers, func(s raft.Server) bool { return s.ID == raft.ServerID(id) }) {
			l.cancel()
			delete(c.links, id)
			c.node.changed.notify()
		}
	}
	for _, s := range servers {
		id := group.SentinelID(s.ID)
		if id == c.self || c.links[id] != nil {
			continue
		}
		ctx, cancel := context.WithCancel(c.tasks.ctx)
		l := &link{c: c, id: id, since: time.Now(), cancel: cancel, redial: newSignal()}
		c.links[id] = l
		c.tasks.spawn(func(context.Context) { l.run(ctx) })
	}
}

func (l *link) run(ctx context.Context) {
	n := l.c.node
	var last contact     // where the member answered last
	floor := firstRedial // grows while connections end as soon as they begin
	for delay := floor; ctx.Err() == nil; delay = min(2*delay, pingInterval) {
		for _, to := range n.book.routes(l.id, last, n.fsm.seat(l.id).contact) {
			conn, _, err := n.connect(ctx, to, forLink, l.c.lineage)
			if err != nil {
				n.complain(to.Addr, err)
				l.failed(err, last.Addr.IsZero() || to.Addr == last.Addr)
				continue
			}
			began := time.Now()
			l.serve(ctx, conn, to, floor < pingInterval)
			if floor = min(2*floor, pingInterval); time.Since(began) > pingInterval {
				floor = firstRedial
			}
			last, delay = to, floor
			break
		}
		pause(ctx, l.redial, delay)
	}
}

// failed notes a failed dial. Only one to the member's usual address can show
// that it is gone.
func (l *link) failed(err error, usual bool) {
	gone := errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, refusedClosed) || errors.Is(err, refusedMember)
	l.mu.Lock()
	defer l.mu.Unlock()
	if !usual {
		return
	}
	l.state.problem = err.Error()
	if gone && !l.state.gone {
		l.state.gone = true
		if !l.state.lastContact.IsZero() {
			l.c.peerGone.raise()
		}
		l.c.node.changed.notify()
	}
}

func (l *link) serve(parent context.Context, conn net.Conn, to contact, loud bool) {
	n := l.c.node
	ctx, cancel := context.WithCancel(parent)
	current := &connection{wire: newWire(conn), ctx: ctx, to: to}
	l.mu.Lock()
	back := !l.state.lastContact.IsZero()
	l.current, l.pending = current, map[uint64]chan result{}
	l.state = linkState{connected: true, lastContact: time.Now()}
	l.mu.Unlock()
	n.changed.notify()
	if back && loud {
		n.log.Info().Str("id", string(l.id)).Stringer("addr", to.Addr).Msg("a sentinel is back")
	}

	var pinger sync.WaitGroup
	pinger.Go(func() { l.ping(ctx, current.wire) })
	err := current.receive(l.handle)

	l.mu.Lock()
	l.current, l.pending = nil, nil
	l.state.connected, l.state.problem = false, err.Error()
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		l.state.brokeAt = time.Now()
	}
	l.mu.Unlock()
	cancel()
	pinger.Wait()
	n.changed.notify()
	switch {
	case parent.Err() != nil || !loud:
	case n.book.get(l.id).card.Leaving:
		n.log.Info().Str("id", string(l.id)).Stringer("addr", to.Addr).Msg("a sentinel has stopped")
	default:
		n.log.Warn().Str("id", string(l.id)).Stringer("addr", to.Addr).Err(err).Msg("lost the connection to a sentinel")
	}
}

func (l *link) handle(f frame) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.state.lastContact = time.Now()
	if reply, ok := l.pending[f.Call]; ok && f.Result != nil {
		delete(l.pending, f.Call)
		reply <- *f.Result
	}
}

// ping sends the card, the report and the leader's last commit: each when it
// changes, and the first two in every interval.
func (l *link) ping(ctx context.Context, w *wire) {
	n := l.c.node
	ticker := time.NewTicker(pingInterval)
	defer ticker.Stop()
	place := n.board.join()
	defer n.board.leave(place)
	var told card
	var committed mark
	for due, news := true, false; ; {
		changed := n.changed.next()
		var f frame
		if now := n.card(false); due || !now.sameState(told) {
			told, f.Card = now, &now
		}
		if due || news {
			f.Report = n.board.read(place)
		}
		if m := n.fsm.applied(); m != committed && l.c.raft.State() == raft.Leader {
			committed, f.Committed = m, &m
		}
		if f != (frame{}) {
			w.send(f)
		}
		due, news = false, false
		select {
		case <-changed:
		case <-ticker.C:
			due = true
		case <-place.news:
			news = true
		case <-ctx.Done():
			return
		}
	}
}

// call forwards a request to the member, which is taken to be the leader.
func (l *link) call(ctx context.Context, req request) result {
	reply := make(chan result, 1)
	l.mu.Lock()
	current := l.current
	if current == nil {
		l.mu.Unlock()
		return result{Verdict: again}
	}
	l.calls++
	id := l.calls
	l.pending[id] = reply
	l.mu.Unlock()

	current.send(frame{Call: id, Request: &req})
	defer func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.pending, id)
	}()
	// A leader that has been replaced gets a moment more: it may be frozen.
	var replaced <-chan time.Time
	for {
		changed := l.c.node.changed.next()
		if leader := l.c.leader(); replaced == nil && leader != "" && leader != l.id {
			replaced = time.After(raftTimeout)
		}
		select {
		case res := <-reply:
			return res
		case <-changed:
			continue
		case <-replaced:
		case <-current.ctx.Done():
		case <-ctx.Done():
		}
		if len(reply) > 0 {
			return <-reply
		}
		return result{Verdict: unknown}
	}
}

func (l *link) dialRaft() (net.Conn, error) {
	l.mu.Lock()
	current := l.current
	l.mu.Unlock()
	if current == nil {
		return nil, errNoLink
	}
	conn, _, err := l.c.node.connect(current.ctx, current.to, forRaft, l.c.lineage)
	return conn, err
}
