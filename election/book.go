package election

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/picket-ha/picket/internal/group"
)

const (
	// maxMembers bounds a cluster, and maxKnown all the sentinels that a node
	// keeps track of.
	maxMembers = 32
	maxKnown   = 8 * maxMembers
	// cardLife is how long a card is taken to be true.
	cardLife = 4 * pingInterval
	// forgetAfter is how long a stranger is greeted after its last sign of life.
	forgetAfter = 10 * time.Second
)

// contact is how to reach a sentinel.
type contact struct {
	ID    group.SentinelID `json:"id"`
	Addr  group.Addr       `json:"addr,omitzero"`
	Token string           `json:"token,omitempty"`
}

// stage is how far a node has come in its cluster.
type stage int

const (
	unformed    stage = iota
	waiting           // it has consented to a cluster, and has no log
	proposing         // it has written a new cluster's first entry
	rooted            // it has an entry from a leader, and so can no longer withdraw
	established       // it knows that a quorum has been rooted
)

// card is what a sentinel says of itself to another.
type card struct {
	contact
	Cluster lineage `json:"cluster,omitzero"`
	Stage   stage   `json:"stage,omitempty"`
	// Led says that it knows a leader.
	Led     bool   `json:"led,omitempty"`
	Leaving bool   `json:"leaving,omitempty"`
	Rank    uint64 `json:"rank,omitempty"`
	// Members comes with greetings only. It leads a newcomer to the leader.
	Members []contact `json:"members,omitempty"`
}

func (c card) valid() bool {
	return isID(c.ID) && isID(c.Token) && len(c.Members) <= maxMembers &&
		(c.Stage == unformed || isID(c.Cluster.ID))
}

func (c card) sameState(o card) bool {
	return c.contact == o.contact && c.Cluster == o.Cluster && c.Stage == o.Stage && c.Led == o.Led && c.Leaving == o.Leaving
}

func (n *Node) contact() contact {
	self := n.self.Load()
	return contact{ID: self.ID, Addr: n.Addr(), Token: self.Token}
}

// card returns this node's card. In a greeting it speaks for the cluster.
func (n *Node) card(greeting bool) card {
	me := card{contact: n.contact(), Leaving: n.leaving.Load(), Rank: n.rank.Load()}
	c := n.cluster.Load()
	if c == nil || c.self != me.ID {
		return me
	}
	me.Cluster, me.Stage, me.Led = c.lineage, c.stage(), c.leader() != ""
	if !greeting {
		return me
	}
	for _, m := range c.members() {
		if !m.Self && m.Connected {
			me.Members = append(me.Members, c.contact(m.ID))
			me.Rank = max(me.Rank, n.book.get(m.ID).card.Rank)
		}
	}
	return me
}

func (c *cluster) stage() stage {
	switch last := c.raft.LastIndex(); {
	case c.node.fsm.established():
		return established
	case last > 1:
		return rooted
	case last == 1:
		return proposing
	default:
		return waiting
	}
}

// meet takes in the card from a handshake.
func (n *Node) meet(other card) {
	self := n.ID()
	if other.ID == self {
		return
	}
	n.book.met(other)
	for _, m := range other.Members {
		if m.ID != self && isID(m.ID) {
			n.book.introduced(m)
		}
	}
	if c := n.cluster.Load(); c != nil && c.lineage == other.Cluster {
		if l := c.link(other.ID); l != nil {
			l.redial.raise()
		}
	}
}

// entry is what is known of another sentinel.
type entry struct {
	// card is its own word, given over an admitted connection at metAt.
	card  card
	metAt time.Time
	// heard is hearsay: its hello, or another's introduction. It is tried, but
	// never replaces the card.
	heard        contact
	heardCluster string
	heardAt      time.Time // of the last hello
	// via is the configured peer address at which it answered.
	via group.Addr
	// wanted is when there last was a reason to greet it.
	wanted time.Time
	// rejectsUs says that it refused the credentials of the last greeting.
	rejectsUs bool
}

func (e entry) fresh() bool { return time.Since(e.metAt) < cardLife }

func (e entry) lastSign() time.Time { return latest(e.metAt, e.heardAt, e.wanted) }

// book holds the other sentinels, members or not.
type book struct {
	notify  func()
	mu      sync.Mutex
	entries map[group.SentinelID]entry
}

func newBook(notify func()) *book {
	return &book{notify: notify, entries: map[group.SentinelID]entry{}}
}

func (b *book) get(id group.SentinelID) entry {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.entries[id]
}

func (b *book) all() map[group.SentinelID]entry {
	b.mu.Lock()
	defer b.mu.Unlock()
	return maps.Clone(b.entries)
}

// update edits an entry, and passes on whether edit found news. Hearsay may fill
// only half of the book, so that it cannot shut out a sentinel that calls.
func (b *book) update(id group.SentinelID, edit func(*entry) bool) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	e, known := b.entries[id]
	news := edit(&e)
	if !known && (len(b.entries) >= maxKnown || (e.metAt.IsZero() && len(b.entries) >= maxKnown/2)) {
		return false
	}
	b.entries[id] = e
	if news {
		b.notify()
	}
	return news
}

func (b *book) remember(members []contact) {
	for _, m := range members {
		b.update(m.ID, func(e *entry) bool {
			e.card.contact, e.wanted = m, time.Now()
			return false
		})
	}
}

func (b *book) met(c card) {
	b.update(c.ID, func(e *entry) bool {
		news := !e.fresh() || !c.sameState(e.card)
		e.card, e.metAt, e.wanted = c, time.Now(), time.Now()
		return news
	})
}

func (b *book) introduced(c contact) {
	b.update(c.ID, func(e *entry) bool {
		news := e.heard != c
		e.heard, e.wanted = c, time.Now()
		return news
	})
}

// prune drops the strangers that have shown no sign of life for long.
func (b *book) prune(isMember func(group.SentinelID) bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	maps.DeleteFunc(b.entries, func(id group.SentinelID, e entry) bool {
		return time.Since(e.lastSign()) > forgetAfter && !isMember(id)
	})
}

// routes returns the addresses to try for a sentinel, the likeliest first: where
// it answered last, what the book has, and what the roster says.
func (b *book) routes(id group.SentinelID, last, listed contact) []contact {
	e := b.get(id)
	token := cmp.Or(e.card.Token, listed.Token, e.heard.Token)
	var routes []contact
	for _, addr := range []group.Addr{last.Addr, e.via, e.card.Addr, e.heard.Addr, listed.Addr} {
		if to := (contact{ID: id, Addr: addr, Token: token}); !addr.IsZero() && !slices.Contains(routes, to) {
			routes = append(routes, to)
		}
	}
	return routes
}
