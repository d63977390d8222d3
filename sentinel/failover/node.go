package failover

import (
	"slices"
	"time"

	"github.com/picket-ha/picket/internal/group"
)

// node is a recorded node together with what is seen of it.
type node struct {
	group.Node
	seen group.Observation
	info *group.Info // nil unless the node is up
	// stranger is a process at our node's address that belongs to others.
	stranger bool
	// alias is a second address of a node that comes earlier in the record.
	alias bool
	// announced is the address that clients have for the master.
	announced bool
}

func newPlan(rec *group.Record, view View, now time.Time) *plan {
	p := &plan{rec: rec, view: view, now: now}
	nodes := make([]node, 1+len(rec.Replicas))
	p.nodes = make([]*node, 0, len(nodes))
	for i, recorded := range rec.Nodes() {
		n := &nodes[i]
		*n = node{Node: recorded, seen: view.Nodes[recorded.Addr], announced: recorded.Addr == rec.Announced.Addr}
		if n.seen.Health == group.Up {
			n.info = n.seen.Info
		}
		if n.info != nil {
			n.stranger = p.isStranger(n)
			n.alias = n.info.Run == rec.Master.Run && n.Addr != rec.Master.Addr ||
				slices.ContainsFunc(p.nodes, func(o *node) bool { return o.usable() && o.info.Run == n.info.Run })
		}
		p.nodes = append(p.nodes, n)
	}
	p.master, p.replicas = p.nodes[0], p.nodes[1:]
	return p
}

// Strangers returns the recorded addresses at which a node of some other
// deployment answers. They are sent nothing.
func Strangers(rec *group.Record, view View) (addrs []group.Addr) {
	for _, n := range newPlan(rec, view, time.Time{}).nodes {
		if n.stranger {
			addrs = append(addrs, n.Addr)
		}
	}
	return addrs
}

// isStranger tells another deployment's node from one of ours that restarted.
// Ours may have lost its replication history, but then it has no other, unless
// it got that from or gave it to another node of ours.
func (p *plan) isStranger(n *node) bool {
	info := n.info
	if p.unclustered(n) {
		return true
	}
	if s := info.Picket; s != nil && s.Cluster != "" {
		return p.ownedByOthers(n)
	}
	if n.Seed && n.Addr != p.rec.Master.Addr && info.Keys > 0 && !info.IsReplica && !p.rec.Recognises(info) {
		return true
	}
	if info.Run == n.Run || !info.HasBacklog || len(p.rec.History) == 0 || p.rec.Recognises(info) {
		return false
	}
	recorded := func(a group.Addr) bool { _, ok := p.rec.Node(a); return ok }
	if info.IsReplica {
		master := p.view.Nodes[p.rec.Master.Addr].Info
		return !recorded(info.Master) && (master == nil || master.ReplID != info.ReplID)
	}
	if len(info.Replicas) > 0 {
		return !slices.ContainsFunc(info.Replicas, recorded)
	}
	// A lone master is doubted only if it has data to lose and, at the master's
	// address, only if the group has another copy to turn to.
	return info.Keys > 0 && (n.Addr != p.rec.Master.Addr || slices.ContainsFunc(p.rec.Replicas, p.hasHistory))
}

// unclustered reports whether a shard's node knows nothing of slots. As a master it
// would take any key.
func (p *plan) unclustered(n *node) bool {
	return p.rec.Shard && n.info != nil && (n.info.Picket == nil || n.info.Picket.Shard == nil)
}

func (p *plan) hasHistory(n group.Node) bool {
	info := p.view.Nodes[n.Addr].Info
	if info == nil {
		return true
	}
	_, related := p.rec.History.Position(info)
	return related
}

func (p *plan) ownedByOthers(n *node) bool {
	s := n.info.Picket
	return s != nil && s.Cluster != "" && (s.Cluster != p.view.Cluster || s.Group != p.rec.Name)
}

func (p *plan) find(addr group.Addr) *node {
	for _, n := range p.nodes {
		if n.Addr == addr {
			return n
		}
	}
	return nil
}

// usable reports whether the node answers and may be acted on.
func (n *node) usable() bool { return n.info != nil && !n.stranger && !n.alias }

// pending reports whether the node may yet answer.
func (n *node) pending() bool { return n.seen.Health == group.Unknown }

func (n *node) identity() group.Node { return n.info.Node(n.Addr) }

// recognised returns what to record of the node.
func (n *node) recognised() group.Node {
	if n.usable() {
		return n.identity()
	}
	return n.Node
}

func (n *node) leaving() bool { return n.info.Picket != nil && n.info.Picket.Leaving }

// fit reports whether the node may be announced. Priority 0 bars a promotion,
// but not the master that clients already know from staying.
func (n *node) fit() bool { return n.info.Priority > 0 || n.announced }

// eligible reports whether the node may end up as the master.
func (n *node) eligible() bool { return n.usable() && n.fit() && !n.info.Loading && !n.leaving() }

func (n *node) parked() bool { return n.info.IsReplica && n.info.Master == n.Addr }

// takesOrders reports whether the node's role is set by an order, and not by
// SLAVEOF. In an Async group, that is a node that has yet to be released.
func (p *plan) takesOrders(n *node) bool {
	s := n.info.Picket
	return s != nil && (p.rec.Durability.Ordered() || s.Stance != group.StanceFree)
}

// stands reports whether the node has taken a stance in the record's epoch.
func (p *plan) stands(n *node, stance group.Stance) bool {
	s := n.info.Picket
	return p.rec.Durability.Ordered() && s != nil && s.Cluster == p.view.Cluster && s.Epoch == p.rec.Epoch && s.Stance == stance
}

// deliver sends the record to a node that takes orders, if it lacks it or has
// gone so long without one that it might think its sentinels gone.
func (p *plan) deliver(n *node) {
	if n.info.Loading {
		return // it would refuse
	}
	if s := n.info.Picket; s.Version < p.rec.Version || s.Cluster == "" || s.Silence >= group.OrphanAfter/3 {
		p.step(n, group.Deliver)
	}
}

// member reports whether the process that answers is in the in-sync set.
func (p *plan) member(n *node) bool {
	return n.usable() && p.rec.Durability.Ordered() && (n.info.Run == p.rec.Master.Run || p.rec.Set.Has(n.info.Run))
}

// follows reports whether n is pointed at the master, under whatever name.
func (p *plan) follows(n *node) bool {
	m := p.master.info
	return n.info.IsReplica && (n.info.Master == p.master.Addr ||
		m != nil && n.info.LinkUp && n.info.ReplID == m.ReplID && slices.Contains(m.Replicas, n.Addr))
}

// masterGone reports whether the process that was chosen as master is down, or
// has been replaced.
func (p *plan) masterGone() bool {
	m := p.master
	return m.seen.Health == group.Down || m.info != nil && m.info.Run != m.Run && p.fresh(m)
}

// masterHere reports whether that process answers.
func (p *plan) masterHere() bool { return p.master.info != nil && p.master.info.Run == p.master.Run }

func filter(nodes []*node, keep func(*node) bool) (kept []*node) {
	for _, n := range nodes {
		if keep(n) {
			kept = append(kept, n)
		}
	}
	return kept
}
