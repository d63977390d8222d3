package insync

import (
	"fmt"

	"github.com/picket-ha/picket/internal/group"
)

// Role is a change to a node's place in replication.
type Role uint8

// The roles.
const (
	// Keep changes nothing.
	Keep Role = iota
	// Lead is REPLICAOF NO ONE.
	Lead
	// Follow closes any link to a master, even to the same address, and
	// connects to Change.Master.
	Follow
	// Park closes any link to a master, abandons a full sync, and makes no new
	// link. The node shows as a replica of Change.Master, its own address.
	Park
)

// Change is what the driver must do after an order.
type Change struct {
	Role   Role
	Master group.Addr
	// CloseLinks closes every link that Accept has let in, with no call to Lost.
	CloseLinks bool
	// CloseClients closes the normal and pubsub connections, but for the one
	// that sent the order. Their held replies are never sent.
	CloseClients bool
	// Store saves Node.Order, or its absence. The save may trail behind, but
	// one marked StoreNow, which decides whether the next start is guarded,
	// comes before the reply.
	Store, StoreNow bool
}

// Place is where a node stands in replication.
type Place struct {
	Offset   int64 // the end of all that it holds
	IsMaster bool
}

// Apply takes an order. One that is older than another that the node has seen
// changes nothing.
func (n *Node) Apply(o group.Order, at Place, now Time) (Change, error) {
	if last := n.order; last != nil {
		sameOwner := last.Cluster == o.Cluster && last.Group == o.Group
		if !sameOwner && last.Enrolled {
			if !o.Enrolled && now-n.heard >= group.OrphanAfter {
				return n.Release(), nil
			}
			return Change{}, fmt.Errorf("this node belongs to group %q of sentinel cluster %s", last.Group, last.Cluster)
		}
		if sameOwner && o.Version < last.Version || n.predatesData(&o) {
			return Change{}, nil
		}
		if sameOwner && o.Version == last.Version && n.told {
			n.heard = now
			return Change{}, nil
		}
	}
	wasEnrolled := n.Enrolled()
	oldLink, _ := n.Link()
	oldLead := n.lead
	// A client that connected during the guard may have been told "master", and
	// would go on to read from a replica.
	posed := n.guarded && at.IsMaster
	n.order, n.told, n.heard = &o, true, now
	n.hasLed = n.hasLed || n.stance == group.StanceFree && at.IsMaster
	n.voidPromises(o)

	var c Change
	switch {
	case !o.Enrolled:
		c = n.release(o)
	case o.Phase == group.Fencing:
		n.stance, n.lead = group.StanceFenced, nil
		c = Change{Role: Park, Master: o.Self}
	case o.Master.Run == n.cfg.Run:
		c = n.takeLead(o, at.Offset, now)
	case o.Master.Addr == o.Self:
		// The record still names the process that ran here before.
		c = Change{Role: Park, Master: o.Self, CloseClients: !n.guarded}
		n.stance, n.guarded, n.hasLed, n.lead = group.StanceGuarded, true, false, nil
	default:
		c = n.follow(o, oldLink)
	}
	c.CloseClients = c.CloseClients || posed && (c.Role == Follow || c.Role == Park)
	c.CloseLinks = oldLead != nil && oldLead != n.lead
	c.Store, c.StoreNow = true, wasEnrolled != o.Enrolled
	return c, nil
}

func (n *Node) takeLead(o group.Order, offset int64, now Time) (c Change) {
	if n.lead == nil || n.lead.term != o.Term {
		n.lead = newLeader(o.Term, offset, n.promisedUntil())
		c.Role = Lead
		n.joinTerm()
	}
	n.lead.record(o.Set, now)
	n.stance, n.guarded, n.hasLed = group.StanceMaster, false, true
	if o.Phase == group.Draining {
		n.stance = group.StanceDraining
	}
	return c
}

func (n *Node) follow(o group.Order, oldLink Link) (c Change) {
	c.CloseClients = n.hasLed
	n.stance, n.guarded, n.hasLed, n.lead = group.StanceReplica, false, false, nil
	if link, _ := n.Link(); link != oldLink {
		c.Role, c.Master = Follow, o.Master.Addr
		n.lastBeat = 0
	}
	return c
}

// release leaves the node in the role that the record gives it, and to
// REPLICAOF from then on.
func (n *Node) release(o group.Order) (c Change) {
	switch {
	case n.stance == group.StanceFree:
	case o.Phase != group.Fencing && o.Master.Run == n.cfg.Run:
		c = Change{Role: Lead}
	case o.Phase == group.Fencing || o.Master.Addr == o.Self:
		c = Change{Role: Park, Master: o.Self, CloseClients: n.hasLed}
	default:
		c = Change{Role: Follow, Master: o.Master.Addr, CloseClients: n.hasLed}
	}
	n.free()
	return c
}

// Release takes a node from sentinels that are gone for good, as an operator or
// their successors ask. The node keeps its place in replication and its data.
func (n *Node) Release() Change {
	c := Change{CloseLinks: n.lead != nil, CloseClients: n.hasLed, Store: true, StoreNow: true}
	if _, linked := n.Link(); linked {
		c.Role, c.Master = Follow, n.order.Master.Addr
	}
	n.order, n.told = nil, false
	n.free()
	return c
}

func (n *Node) free() {
	n.stance, n.guarded, n.hasLed, n.lead = group.StanceFree, false, false, nil
	n.origin = origin{}
}
