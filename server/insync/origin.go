package insync

import (
	"crypto/sha256"
	"fmt"

	"github.com/picket-ha/picket/internal/group"
)

// maxHolds bounds the restarts in a row, unseen by the sentinels, through which
// a node can still show that it has all that a member had.
const maxHolds = 6

// origin is what a node knows of where its data came from.
type origin struct {
	owner          string
	epoch, version uint64
	// holds are earlier incarnations, of which no acknowledged write is missing.
	holds []group.RunID
}

// ownerOf stands for an order's cluster and group, whose name has no bound.
func ownerOf(o *group.Order) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q", o.Cluster, o.Group))
	return fmt.Sprintf("%x", sum[:8])
}

// Restore takes the mark of the data that the node has loaded. It comes before
// [Node.Start]. A node that is not enrolled may be told to do anything with its
// data, and so can vouch for nothing.
func (n *Node) Restore(m Mark, now Time) {
	if m.ID == "" || !n.Enrolled() {
		return
	}
	n.origin = origin{owner: m.Owner, epoch: m.Epoch, version: m.Version, holds: m.Holds}
	// The process before this one may have granted a lease just before it ended.
	n.promises = append(n.promises, promise{until: now + lease + leaseMargin})
}

// Stamp adds to m what the node knows. whole says that the file will hold every
// write that this incarnation ever acknowledges: it is the last that the process
// saves, or nothing is acknowledged before it is synced.
func (n *Node) Stamp(m Mark, whole bool) Mark {
	m.Owner, m.Epoch, m.Version, m.Holds = n.origin.owner, n.origin.epoch, n.origin.version, n.origin.holds
	if whole {
		m.Holds = append([]group.RunID{n.cfg.Run}, m.Holds[:min(len(m.Holds), maxHolds-1)]...)
	}
	return m
}

// Synced notes that a master has begun to feed the node. One that accepted its
// link is no older than its data, and so has all that it ever acknowledged.
func (n *Node) Synced() {
	if _, linked := n.Link(); linked {
		n.joinTerm()
	} else {
		n.origin = origin{}
	}
}

// Diverged notes that the data may no longer be what the stream has built.
func (n *Node) Diverged() { n.origin = origin{} }

func (n *Node) joinTerm() {
	if owner := ownerOf(n.order); owner != n.origin.owner {
		n.origin = origin{owner: owner}
	}
	n.origin.epoch, n.origin.version = n.order.Term, max(n.origin.version, n.order.Version)
}

// predatesData reports whether o is older than an order that the data was
// written under. The stored order alone cannot tell, since its save may trail.
func (n *Node) predatesData(o *group.Order) bool {
	return o.Version < n.origin.version && n.origin.owner == ownerOf(o)
}

// dataEpoch returns the epoch of the data, or 0 if it is another group's.
func (n *Node) dataEpoch() uint64 {
	if n.origin.epoch == 0 || !n.Enrolled() || n.origin.owner != ownerOf(n.order) {
		return 0
	}
	return n.origin.epoch
}

// DiskUse is a bit for each of the things that the driver needs its disk for.
type DiskUse uint8

// SetDiskFailing says whether the node, as a master, would refuse writes because
// use fails. It reports whether Status has changed.
func (n *Node) SetDiskFailing(use DiskUse, failing bool) (news bool) {
	was := n.diskFailing != 0
	if n.diskFailing &^= use; failing {
		n.diskFailing |= use
	}
	return was != (n.diskFailing != 0)
}
