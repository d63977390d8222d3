package election

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/picket-ha/picket/internal/group"
)

const (
	helloPrefix = "picket " + protocol + " "
	// tokenPatience is how many greetings may fail while a token is on its way.
	tokenPatience = 20
)

// Hello returns what to publish on the hello channel of a group's nodes, or ""
// while this node has no address. It holds a token: keep it out of logs.
func (n *Node) Hello(groupName string) string {
	self, addr := n.self.Load(), n.Addr()
	if addr.IsZero() {
		return ""
	}
	return fmt.Sprintf("%s%s %s %s %s/%d %s", helloPrefix, self.ID, addr, self.Token,
		self.Cluster.ID, self.Cluster.Generation, url.QueryEscape(groupName))
}

// HelloChanged is signalled when [Node.Hello] should be published again at
// once. Signals merge, and are meant for one receiver.
func (n *Node) HelloChanged() <-chan struct{} { return n.helloChanged }

// HeardHello takes a message from the hello channel of one of a group's nodes,
// this sentinel's own included. It ignores all but a picket sentinel's hello
// for a group of the same name. It never blocks.
func (n *Node) HeardHello(groupName, payload string) {
	rest, ok := strings.CutPrefix(payload, helloPrefix)
	if !ok {
		return
	}
	fields := strings.SplitN(rest, " ", 5)
	if len(fields) != 5 || !isID(fields[0]) || !isID(fields[2]) || fields[4] != url.QueryEscape(groupName) {
		return
	}
	addr, err := group.ParseAddr(fields[1])
	if err != nil {
		return
	}
	if n.firstHello.Load() == nil {
		n.firstHello.CompareAndSwap(nil, new(time.Now()))
	}
	from := contact{ID: group.SentinelID(fields[0]), Addr: addr, Token: fields[2]}
	if from.ID == n.ID() {
		return
	}
	first := false
	news := n.book.update(from.ID, func(e *entry) bool {
		first = e.heardAt.IsZero()
		news := e.heard != from || e.heardCluster != fields[3]
		e.heard, e.heardCluster, e.heardAt = from, fields[3], time.Now()
		// With configured peers, a hello only supplies tokens and new addresses.
		if len(n.cfg.Peers) == 0 {
			e.wanted = e.heardAt
		}
		return news
	})
	if news && first {
		n.helloChanged.raise() // it may need our token
	}
	if c := n.cluster.Load(); c != nil && news {
		if l := c.link(from.ID); l != nil {
			l.redial.raise()
		}
	}
}

// greeter exchanges cards with the sentinels that no link covers: strangers
// that were heard of, and the configured peers.
type greeter struct {
	node *Node

	mu     sync.Mutex
	visits map[group.Addr]*visit
}

// visit is the state of the greetings to one address.
type visit struct {
	busy  bool
	at    time.Time
	told  card
	token string
	found group.SentinelID // who answered there last
	// refusals counts the greetings in a row that lacked the token.
	refusals int
}

func newGreeter(n *Node) *greeter {
	return &greeter{node: n, visits: map[group.Addr]*visit{}}
}

// round starts the greetings that are due: every interval, and at once when
// there is something new to say.
func (g *greeter) round() {
	n := g.node
	c, me := n.cluster.Load(), n.card(false)
	isMember := func(id group.SentinelID) bool { return c != nil && c.has(id) }
	n.book.prune(isMember)

	g.mu.Lock()
	defer g.mu.Unlock()
	targets := map[group.Addr]contact{}
	for id, e := range n.book.all() {
		if id != me.ID && !isMember(id) && time.Since(e.wanted) < forgetAfter {
			for _, to := range n.book.routes(id, contact{}, contact{}) {
				// Of two ids at one address, the older is a past life of the newer.
				if rival, ok := targets[to.Addr]; !ok || n.book.get(rival.ID).lastSign().Before(e.lastSign()) {
					targets[to.Addr] = to
				}
			}
		}
	}
	for _, addr := range n.cfg.Peers {
		id := g.visit(addr).found
		if id != me.ID && (c == nil || !c.connected(id)) {
			e := n.book.get(id)
			targets[addr] = contact{ID: id, Addr: addr, Token: cmp.Or(e.card.Token, e.heard.Token)}
		}
	}
	for addr, v := range g.visits {
		if _, ok := targets[addr]; !ok && !v.busy && !slices.Contains(n.cfg.Peers, addr) {
			delete(g.visits, addr)
		}
	}
	for addr, to := range targets {
		v := g.visit(addr)
		if !v.busy && (time.Since(v.at) >= pingInterval || !me.sameState(v.told) || to.Token != v.token) {
			v.busy, v.at, v.told, v.token = true, time.Now(), me, to.Token
			n.tasks.spawn(func(ctx context.Context) { g.greet(ctx, to, v) })
		}
	}
}

func (g *greeter) visit(addr group.Addr) *visit {
	if g.visits[addr] == nil {
		g.visits[addr] = new(visit)
	}
	return g.visits[addr]
}

func (g *greeter) greet(ctx context.Context, to contact, v *visit) {
	n := g.node
	conn, id, err := n.connect(ctx, to, forGreeting, lineage{})
	if _, rejected := errors.AsType[rejection](err); to.ID != "" && (rejected || err == nil) {
		n.book.update(to.ID, func(e *entry) bool {
			e.rejectsUs = rejected
			return false
		})
	}
	if err != nil {
		n.complain(to.Addr, err)
	} else {
		_ = conn.Close()
		if id != n.ID() && slices.Contains(n.cfg.Peers, to.Addr) {
			n.book.update(id, func(e *entry) bool {
				e.via = to.Addr
				return false
			})
		}
	}
	g.mu.Lock()
	v.busy, v.found = false, cmp.Or(id, v.found)
	if v.refusals++; !errors.Is(err, refusedToken) {
		v.refusals = 0
	} else if v.refusals > tokenPatience {
		n.complain(to.Addr, rejection(err.Error()))
	}
	g.mu.Unlock()
	if id != "" {
		n.changed.notify() // there may be more to say by now
	}
}

// peerMajority returns a majority of the configured peers and this node.
func (g *greeter) peerMajority() int {
	g.mu.Lock()
	defer g.mu.Unlock()
	count := 1
	for addr, v := range g.visits {
		if v.found != g.node.ID() && slices.Contains(g.node.cfg.Peers, addr) {
			count++
		}
	}
	return count/2 + 1
}
