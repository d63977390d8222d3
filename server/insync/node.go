package insync

import (
	"fmt"
	"time"

	"github.com/picket-ha/picket/internal/group"
)

// Time is a reading of the driver's clock.
type Time = time.Duration

// DefaultTimeout is the default of the sync-timeout directive.
const DefaultTimeout = 250 * time.Millisecond

// Config is what a node knows of itself.
type Config struct {
	ID  group.NodeID
	Run group.RunID
	// Timeout is how long a member may make no progress before it is dropped.
	Timeout time.Duration
	// Managed makes the node start guarded even if it has no stored order.
	Managed bool
}

// Node is one incarnation's state.
type Node struct {
	cfg    Config
	order  *group.Order // the latest, which may be an earlier incarnation's
	told   bool         // this incarnation has applied order
	heard  Time         // when its sentinels last sent one, or when the node started
	stance group.Stance
	// guarded outlasts a fence: the node has no role yet, so its data means nothing.
	guarded bool
	// hasLed is set from promotion until the node knows that it is deposed. Only
	// then may it hold replies.
	hasLed  bool
	leaving bool

	origin      origin
	diskFailing DiskUse

	lead     *leader // nil unless the stance is master or draining
	promises []promise
	lastBeat Time // the latest one received in this term
	seekers  []seeker
}

// New returns a node that has just started. stored is the last order that an
// earlier incarnation saved, or nil.
func New(cfg Config, stored *group.Order, now Time) *Node {
	n := &Node{cfg: cfg, order: stored, heard: now, stance: group.StanceFree}
	if cfg.Managed || n.Enrolled() {
		n.stance, n.guarded = group.StanceGuarded, true
	}
	return n
}

// Start returns the role to take at start, which overrides the config file's.
// An enrolled node goes on replicating from the master that it last knew, and
// so makes itself known even if it has come back at a new address.
func (n *Node) Start() Change {
	if !n.Enrolled() {
		return Change{}
	}
	if _, ok := n.Link(); ok {
		return Change{Role: Follow, Master: n.order.Master.Addr}
	}
	return Change{Role: Park, Master: n.order.Self}
}

// SetTimeout changes Config.Timeout.
func (n *Node) SetTimeout(d time.Duration) { n.cfg.Timeout = d }

// Stance returns what the node does now.
func (n *Node) Stance() group.Stance { return n.stance }

// Enrolled reports whether the sentinels own the node's role. An enrolled
// replica takes no writes from clients, whatever replica-read-only says.
func (n *Node) Enrolled() bool { return n.order != nil && n.order.Enrolled }

// Guarded reports whether the node still awaits its role.
func (n *Node) Guarded() bool { return n.guarded }

// Streams reports whether the node may add to the stream on its own account:
// writes, expiry, pings and published messages.
func (n *Node) Streams() bool {
	return n.stance == group.StanceFree || n.stance == group.StanceMaster
}

// Order returns the order to store, or nil if there is none.
func (n *Node) Order() *group.Order { return n.order }

// Leave marks the node as shutting down. Sentinels move a leaving master's
// role elsewhere. A leaving replica should send one last Ack, so that its
// master drops it without delay.
func (n *Node) Leave() { n.leaving = true }

// Stay undoes [Node.Leave].
func (n *Node) Stay() { n.leaving = false }

// Status returns the node's section of INFO.
func (n *Node) Status(now Time) group.Status {
	s := group.Status{ID: n.cfg.ID, Stance: n.stance, Leaving: n.leaving, DiskFailing: n.diskFailing != 0}
	s.DataEpoch, s.Holds, s.Seekers = n.dataEpoch(), n.origin.holds, n.listedSeekers(now)
	if n.Enrolled() {
		s.Cluster, s.Group, s.Silence = n.order.Cluster, n.order.Group, (now - n.heard).Truncate(time.Second)
	}
	if n.told {
		s.Version, s.Epoch, s.Set = n.order.Version, n.order.Epoch, n.order.Set
	}
	if n.stance == group.StanceMaster {
		s.Want = n.lead.want()
	}
	return s
}

// Admission is what to do with a client's command that touches the keyspace.
type Admission uint8

// The admissions.
const (
	// Run it, under the usual rules for masters and replicas.
	Run Admission = iota
	// Wait leaves it unread. Ask again after Apply, and when Tick says.
	Wait
	// Refuse it with MASTERDOWN: the node has not been told its role.
	Refuse
)

// Admit says whether a command may run now.
func (n *Node) Admit(now Time) Admission {
	switch {
	case n.guarded:
		return Refuse
	case n.stance == group.StanceMaster && now >= n.lead.notBefore:
		return Run
	case n.hasLed:
		return Wait
	}
	return Run
}

// CheckReplicaOf judges a REPLICAOF on an enrolled node; master is zero for NO
// ONE. It returns nil if the command only restates the record, and so has
// nothing to do.
func (n *Node) CheckReplicaOf(master group.Addr) error {
	if master.IsZero() && n.lead != nil || n.stance == group.StanceReplica && master == n.order.Master.Addr {
		return nil
	}
	return fmt.Errorf("this node's role is set by the sentinels of group %q: use SENTINEL FAILOVER to move the master, or PICKET RELEASE if they are gone for good", n.order.Group)
}
