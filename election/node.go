package election

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/picket-ha/picket/internal/group"
)

// Config is what a [Node] is opened with.
type Config struct {
	// Dir is the sentinel's "dir". Bind, its first bind address or "", and Port
	// name the state directory inside it.
	Dir  string
	Bind string
	Port int

	Log zerolog.Logger
	// Addr and Quorum may be left zero: see [Node.SetAddr] and [Node.SetQuorum].
	Addr   group.Addr
	Quorum int
	// Peers, if there are any, replace discovery. They may include this sentinel.
	Peers []group.Addr

	// ServicePort is the port that others dial, if that is not Port.
	ServicePort int
	// Dial connects to another sentinel. Nil means plain TCP.
	Dial func(ctx context.Context, addr group.Addr) (net.Conn, error)
	// Credentials gives what to AUTH with, at each dial. It may be nil, and an
	// empty password sends no AUTH.
	Credentials func() (user, password string)

	// OnReport receives what another member gave to [Node.Post], and
	// OnPeerLost says that its reports have stopped. They are called one at a
	// time, in order, and must not block. Either may be nil.
	OnReport   func(from group.SentinelID, report Report)
	OnPeerLost func(id group.SentinelID)

	// trailingLogs lets tests force a snapshot to be sent.
	trailingLogs uint64
}

// Node is one sentinel's part in the cluster. Its methods may be called
// concurrently.
type Node struct {
	cfg   Config
	log   zerolog.Logger
	home  *home
	fsm   *fsm
	feed  *feed
	book  *book
	board *board

	// cluster is nil while the node belongs to none. Only the forming loop
	// replaces it or the store.
	cluster atomic.Pointer[cluster]
	store   *store

	self    atomic.Pointer[identity]
	addr    atomic.Pointer[group.Addr]
	quorum  atomic.Int64
	rank    atomic.Uint64
	leaving atomic.Bool
	// firstHello is when the hello channel was first seen to work.
	firstHello atomic.Pointer[time.Time]

	// changed wakes everything that waits for a condition inside the package.
	changed       *broadcast
	statusChanged signal
	helloChanged  signal
	complaints    *throttle

	tasks *tasks
	close func() error
}

// Open locks and loads the state directory, and takes up the node's membership
// or starts looking for a cluster. The records on disk can be read when it
// returns.
func Open(cfg Config) (*Node, error) {
	home, err := openHome(StateDir(cfg.Dir, cfg.Bind, cfg.Port))
	if err != nil {
		return nil, err
	}
	n := &Node{
		cfg:           cfg,
		log:           cfg.Log,
		home:          home,
		feed:          newFeed(),
		board:         newBoard(),
		changed:       newBroadcast(),
		statusChanged: newSignal(),
		helloChanged:  newSignal(),
		complaints:    newThrottle(),
		tasks:         newTasks(context.Background()),
	}
	n.fsm = newFSM(n.feed.push, n.changed.notify)
	n.book = newBook(n.changed.notify)
	n.addr.Store(&cfg.Addr)
	n.quorum.Store(int64(cfg.Quorum))
	n.close = sync.OnceValue(n.shutDown)
	if err := n.load(); err != nil {
		return nil, errors.Join(err, n.release())
	}
	n.tasks.spawn(n.feed.deliver)
	n.tasks.spawn(newFormer(n).run)
	return n, nil
}

func (n *Node) load() error {
	self, store, err := n.home.load(n.log)
	if err != nil {
		return err
	}
	n.store = store
	n.self.Store(self)
	n.book.remember(self.Members)
	if err := n.fsm.load(store); err != nil {
		return err
	}
	if self.Cluster.ID == "" {
		return nil
	}
	return n.startCluster()
}

// Close hands leadership over, if the node has it and another can take it,
// and stops. It takes at most about a second.
func (n *Node) Close() error { return n.close() }

func (n *Node) shutDown() error {
	n.leaving.Store(true)
	n.changed.notify()
	if c := n.cluster.Load(); c != nil {
		c.handOver()
	}
	return n.release()
}

// release stops the node without a word to its peers.
func (n *Node) release() error {
	n.tasks.stop()
	n.stopCluster()
	var err error
	if n.store != nil {
		err = n.store.close()
	}
	return errors.Join(err, n.home.close())
}

// ID returns this member's id. It changes only with a [Reset].
func (n *Node) ID() group.SentinelID { return n.self.Load().ID }

// Addr returns the address that peers are told, which is zero while unknown.
func (n *Node) Addr() group.Addr { return *n.addr.Load() }

// SetAddr sets the address that peers are told. A node that talks to a peer
// before it has one uses its end of that connection, with Config.Port.
func (n *Node) SetAddr(addr group.Addr) {
	if old := n.addr.Swap(&addr); *old != addr {
		n.helloChanged.raise()
		n.changed.notify()
	}
}

// SetQuorum sets how many sentinels it takes to found a cluster. At 0 the node
// only joins one or, with Config.Peers, founds one with a majority of those.
func (n *Node) SetQuorum(quorum int) {
	if n.quorum.Swap(int64(quorum)) != int64(quorum) {
		n.changed.notify()
	}
}

// SetRank says how much this cluster has to lose. Of two clusters that meet,
// the lower in (rank, cluster id) dissolves. A cluster's rank is the highest
// among its members; a node's is 0 at first and after a [Reset].
func (n *Node) SetRank(rank uint64) { n.rank.Store(rank) }

// Status is a node's view of its cluster.
type Status struct {
	// Cluster is empty until the node is in a cluster that has been founded.
	Cluster group.ClusterID
	Term    uint64
	// Leader is empty while none is known.
	Leader group.SentinelID
	// Leading says that this node leads, and has applied every earlier commit.
	Leading bool
}

// Status returns the present view.
func (n *Node) Status() Status {
	if c := n.cluster.Load(); c != nil {
		return c.status()
	}
	return Status{}
}

// StatusChanged is signalled after a change of [Node.Status], or of who the
// members are, where they are, or which of them vote or are connected. Signals
// merge, and are meant for one receiver.
func (n *Node) StatusChanged() <-chan struct{} { return n.statusChanged }

// until waits for done to hold, and reports whether it did before ctx ended.
func (n *Node) until(ctx context.Context, done func() bool) bool {
	for {
		changed := n.changed.next()
		if done() {
			return true
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return false
		}
	}
}

// repeat calls step after every change, and at least once in each interval,
// until ctx ends.
func (n *Node) repeat(ctx context.Context, interval time.Duration, step func()) {
	for ctx.Err() == nil {
		changed := n.changed.next()
		step()
		pause(ctx, changed, interval)
	}
}
