package engine

import (
	"errors"
	"io"
	"net/netip"
	"time"

	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/internal/session"
)

// Client is one connection: an application's, a replica's, or the link to this
// node's master.
type Client struct {
	e       *Engine
	conn    Conn
	session session.Session
	out     *resp.Writer // the session's
	remote  netip.Addr
	lists   listMark

	input
	output

	db         int
	subscribed bool
	monitors   bool
	noEvict    bool
	noTouch    bool
	replies    replyMode
	multi      transaction
	tracking   tracking
	// wrote is where the client's last write ends in the stream.
	wrote int64
	ahead ahead
	stall stall
	// waiter is the command that is blocked on keys, or nil.
	waiter *waiter

	isMaster bool
	replica  *replica // set by the first step of a replica's handshake
	intake   *intake  // set for the source of a move of slots
	// readsReplica is set by READONLY.
	readsReplica bool
	relays       bool     // it is another node, which sends PICKET RELAY
	listing      *listing // set while a GETKEYSINSLOT looks for its keys

	// closing clients run no more commands, and close once their replies are sent.
	closing, closed bool
}

// Accept returns the client for a new connection. If it turns the connection
// away, it says why, closes it and returns nil.
func (e *Engine) Accept(conn Conn) *Client {
	var refusal resp.Writer
	switch remote, _ := conn.Addrs(); {
	case len(e.clients) >= e.cfg.MaxClients:
		refusal.Error(session.MaxClientsError)
	case session.Stranger(e.cfg.ProtectedMode, e.auth, remote.Addr()):
		refusal.Error(session.ProtectedError)
	default:
		e.stats.connections++
		return e.open(conn)
	}
	e.stats.rejected++
	_, _ = conn.Write(refusal.Buf) // a courtesy
	conn.Close()
	return nil
}

func (e *Engine) open(conn Conn) *Client {
	if e.cfg.TCPKeepAlive > 0 {
		if err := conn.SetKeepAlive(e.cfg.TCPKeepAlive); err != nil {
			e.log.Debug().Err(err).Msg("cannot set tcp-keepalive")
		}
	}
	e.lastID++
	remote, local := conn.Addrs()
	c := &Client{e: e, conn: conn, remote: remote.Addr()}
	c.session = session.New(e.lastID, remote.String(), local.String(), e.auth, time.Now())
	if unix, ok := conn.(interface{ Path() string }); ok {
		c.session.Addr, c.session.LocalAddr = unix.Path()+":0", unix.Path()+":0"
	}
	c.out = &c.session.Out
	e.clients[c] = struct{}{}
	return c
}

// Ended is the transport saying that nothing more will arrive. A client that
// has only closed its sending side still gets its replies.
func (c *Client) Ended(err error) {
	switch {
	case c.putOffEnd(err):
	case !errors.Is(err, io.EOF) || c.isMaster || c.isReplica():
		c.close()
	case c.stall.reason == forTurn || c.stall.reason == forRoom:
		c.ended = true
	default:
		c.finish()
	}
}

// finish closes the client once its replies are sent.
func (c *Client) finish() {
	c.closing, c.stall = true, stall{}
	c.e.blocking.leave(c)
	c.e.unsent.add(c)
}

// close closes the connection at once. Held replies are never sent.
func (c *Client) close() {
	if c.closed {
		return
	}
	if c.e.streak.client == c {
		c.e.endStreak()
	}
	if ready := c.ready(); len(ready) > 0 && !c.congested {
		_, _ = c.conn.Write(ready) // one try
	}
	c.closing, c.closed, c.stall = true, true, stall{}
	c.conn.Close()
	e := c.e
	delete(e.clients, c)
	e.hub.Drop(c)
	e.unwatch(c)
	e.blocking.leave(c)
	e.tracker.stop(c)
	e.stopMonitor(c)
	if c.replica != nil {
		e.replicaClosed(c)
	}
	if c.isMaster {
		e.masterClosed(c)
	}
}

// evict closes a client that has broken a limit.
func (c *Client) evict(why string) {
	c.e.log.Warn().Str("client", c.session.Addr).Str("type", string(c.kind())).Msg("closing a connection: " + why)
	c.dismiss()
}

// Kill implements [session.Client].
func (c *Client) Kill() {
	if c == c.e.running {
		c.finish()
	} else {
		c.close()
	}
}

// Session implements [session.Client].
func (c *Client) Session() *session.Session { return &c.session }

func (c *Client) kind() session.Type {
	switch {
	case c.isMaster:
		return session.Master
	case c.isReplica():
		return session.Replica
	case c.subscribed:
		return session.PubSub
	}
	return session.Normal
}

// Details implements [session.Client].
func (c *Client) Details() session.Details {
	d := session.Details{
		Type: c.kind(), FD: c.conn.FD(), DB: c.db,
		InMulti: c.multi.open, Queued: len(c.multi.queue), Watched: len(c.multi.watched),
		Input: len(c.pending()), Output: int(c.backlog()),
	}
	d.Channels, d.Patterns = c.e.hub.Subscriptions(c)
	d.Shards, d.Tracking, d.Redirect = c.e.hub.ShardSubscriptions(c), c.tracking.on, c.tracking.redirectID()
	d.QueuedBytes, d.Buffer = c.multi.size, cap(c.out.Buf)
	if r := c.e.topLevel; r != nil && c == c.e.running {
		d.Input = max(d.Input, len(r.raw))
	}
	for i, set := range []bool{
		c.monitors, c.multi.open, c.blocked(), c.tracking.on, c.tracking.broken, c.tracking.broadcast,
		c.multi.stale, c.closing, c.readsReplica, c.noEvict, c.noTouch,
	} {
		if set {
			d.Flags += "OxbtRBdcreT"[i : i+1]
		}
	}
	return d
}

// Output implements [pubsub.Subscriber].
func (c *Client) Output() *resp.Writer { return c.out }

// listMark records which of the engine's lists a client is on.
type listMark uint8

const (
	inUnsent listMark = 1 << iota
	inHolding
	inStalled
	inPushed
)

// clientList holds each client at most once, and reuses its memory.
type clientList struct {
	mark         listMark
	items, spare []*Client
}

func (l *clientList) add(c *Client) {
	if c.lists&l.mark == 0 {
		c.lists |= l.mark
		l.items = append(l.items, c)
	}
}

// sift visits the open clients, and keeps those for which visit reports true.
// visit may add clients, which wait for the next call.
func (l *clientList) sift(visit func(*Client) (keep bool)) {
	if len(l.items) == 0 {
		return
	}
	items := l.items
	l.items = l.spare[:0]
	for _, c := range items {
		c.lists &^= l.mark
		if !c.closed && visit(c) {
			l.add(c)
		}
	}
	clear(items)
	l.spare = items
}
