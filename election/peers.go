package election

import (
	"cmp"
	"context"
	"net"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/picket-ha/picket/internal/group"
)

// maxForwarded is how many of one peer's requests are carried out at a time.
// It is told to try the others again.
const maxForwarded = 4096

// Member is one sentinel of the cluster, as this node sees it.
type Member struct {
	ID   group.SentinelID
	Addr group.Addr
	// Self marks this node, which counts as connected.
	Self bool
	// Voter is false while a new member catches up.
	Voter     bool
	Connected bool
	// Leaving says that it is shutting down.
	Leaving bool
	// Problem says why it is not connected. It holds no secret.
	Problem string
	// LastContact and LastHello are zero if there has been none.
	LastContact time.Time
	LastHello   time.Time
}

func (m Member) sameState(o Member) bool {
	return m.ID == o.ID && m.Addr == o.Addr && m.Voter == o.Voter && m.Connected == o.Connected && m.Leaving == o.Leaving
}

// Members returns the members, this node included, sorted by id. It is empty
// until the node has joined a cluster.
func (n *Node) Members() []Member {
	if c := n.cluster.Load(); c != nil {
		return c.members()
	}
	return nil
}

func (c *cluster) members() []Member {
	n := c.node
	var members []Member
	for _, s := range c.servers() {
		m := Member{ID: group.SentinelID(s.ID), Voter: s.Suffrage == raft.Voter}
		if m.ID == c.self {
			m.Self, m.Connected, m.Addr, m.Leaving, m.LastContact = true, true, n.Addr(), n.leaving.Load(), time.Now()
		} else {
			link, known := c.linkState(m.ID), n.book.get(m.ID)
			m.Addr, m.LastHello = c.contact(m.ID).Addr, known.heardAt
			m.Connected, m.Problem, m.LastContact = link.connected, link.problem, link.lastContact
			m.Leaving = link.connected && known.card.Leaving
		}
		members = append(members, m)
	}
	slices.SortFunc(members, func(a, b Member) int { return cmp.Compare(a.ID, b.ID) })
	return members
}

// contact returns what a member last said of itself, or else what the roster
// says of it. It is zero if neither is known.
func (c *cluster) contact(id group.SentinelID) contact {
	if id == c.self {
		return c.node.contact()
	}
	known := c.node.book.get(id)
	return cmp.Or(known.card.contact, c.node.fsm.seat(id).contact, known.heard)
}

// serveLink is the other end of a peer's [link].
func (c *cluster) serveLink(ctx context.Context, from group.SentinelID, conn net.Conn) {
	w := newWire(closeWith(ctx, conn))
	c.delivery.Lock()
	if old := c.inbound[from]; old != nil {
		old.close()
	}
	c.inbound[from] = w
	c.delivery.Unlock()

	slots := make(chan struct{}, maxForwarded)
	var untold Report
	// Why it ended is logged by our own link to that peer.
	_ = w.receive(func(f frame) {
		if f.Request != nil {
			c.serveRequest(w, f, slots)
		} else {
			c.servePing(w, f, from, &untold)
		}
	})

	c.delivery.Lock()
	defer c.delivery.Unlock()
	if c.inbound[from] == w {
		delete(c.inbound, from)
		if lost := c.node.cfg.OnPeerLost; lost != nil {
			lost(from)
		}
	}
}

// servePing keeps reports in untold until it knows the peer for a member.
func (c *cluster) servePing(w *wire, f frame, from group.SentinelID, untold *Report) {
	if f.Committed != nil {
		c.node.fsm.heardLeader(f.Committed.Index)
		c.announced.Store(f.Committed)
		c.catchUp.raise()
	}
	if f.Report != nil {
		untold.merge(*f.Report)
	}
	if report := c.node.cfg.OnReport; f.Report != nil && report != nil && c.has(from) {
		c.delivery.Lock()
		if c.inbound[from] == w {
			report(from, *untold)
		}
		c.delivery.Unlock()
		*untold = Report{}
	}
	if f.Card != nil && f.Card.valid() && f.Card.ID == from {
		c.node.book.met(*f.Card)
		w.send(frame{})
	}
}

func (c *cluster) serveRequest(w *wire, f frame, slots chan struct{}) {
	select {
	case slots <- struct{}{}:
		c.tasks.spawn(func(ctx context.Context) {
			defer func() { <-slots }()
			w.send(frame{Call: f.Call, Result: new(c.execute(ctx, *f.Request))})
		})
	default:
		w.send(frame{Call: f.Call, Result: &result{Verdict: again}})
	}
}
