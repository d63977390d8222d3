package insync

import (
	"errors"
	"fmt"

	"github.com/picket-ha/picket/internal/group"
)

// Link says who a replica is, and whom it expects at the other end.
type Link struct {
	Cluster group.ClusterID `json:"cluster"`
	Group   string          `json:"group"`
	Term    uint64          `json:"term"`
	Master  group.RunID     `json:"master"`
	Replica group.Node      `json:"replica"`
}

// Ack is a replica's answer to bytes from its master.
type Ack struct {
	Offset  int64 // all up to here is applied
	Beat    Time  // the latest beat received, on the master's clock
	Leaving bool
}

// Link returns what the node presents to its master. It reports false if the
// node has no master, or one that REPLICAOF gave it. A stored order may trail
// the stored data, and its master would then replace that with older.
func (n *Node) Link() (Link, bool) {
	o := n.order
	resumes := !n.told && n.Enrolled() && o.Phase != group.Fencing && o.Master.Addr != o.Self && o.Term >= n.dataEpoch()
	if n.stance != group.StanceReplica && !resumes {
		return Link{}, false
	}
	self := group.Node{Addr: o.Self, Run: n.cfg.Run, ID: n.cfg.ID}
	return Link{Cluster: o.Cluster, Group: o.Group, Term: o.Term, Master: o.Master.Run, Replica: self}, true
}

// Beat notes a beat from the master, sent at the time sent on its clock. By
// acknowledging it, the node grants the master a lease.
func (n *Node) Beat(sent, now Time) {
	if link, ok := n.Link(); ok {
		n.lastBeat = sent
		n.promise(link, now)
	}
}

// Ack returns the acknowledgement for a replica that has applied offset.
func (n *Node) Ack(offset int64) Ack {
	return Ack{Offset: offset, Beat: n.lastBeat, Leaving: n.leaving}
}

// Accept lets a replica in, or says why not. The replica should try again
// soon, since either side may be about to get a newer order.
func (n *Node) Accept(link Link, now Time) error {
	switch {
	case n.lead == nil:
		return fmt.Errorf("this node is %s, not the recorded master", n.stance)
	case link.Cluster != n.order.Cluster || link.Group != n.order.Group:
		return errors.New("this node belongs to another group")
	case link.Master != n.cfg.Run:
		return errors.New("this is not the incarnation that the replica was told to follow")
	case link.Term != n.lead.term:
		return fmt.Errorf("the replica is in epoch %d, the master in %d", link.Term, n.lead.term)
	case link.Replica.Addr.IsZero() || link.Replica.Run == "" || link.Replica.Run == n.cfg.Run:
		return errors.New("the replica needs an address and a run id of its own")
	}
	n.lead.link(link.Replica, now)
	return nil
}

// Acked takes an acknowledgement from the current link of the replica run.
func (n *Node) Acked(run group.RunID, ack Ack, now Time) {
	if n.lead != nil {
		n.lead.acked(run, ack, n.cfg.Timeout, now)
	}
}

// Lost notes that the current link of the replica run has closed.
func (n *Node) Lost(run group.RunID, now Time) {
	if n.lead != nil {
		n.lead.lost(run, now)
	}
}
