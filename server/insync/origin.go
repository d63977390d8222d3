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
	owner string
	epoch uint64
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
	n.origin = origin{owner: m.Owner, epoch: m.Epoch, holds: m.Holds}
	// The process before this one may have granted a lease just before it ended.
	n.promises = append(n.promises, promise{until: now + lease + leaseMargin})
}

// Stamp adds to m what the node knows. whole says that the file will hold every
// write that this incarnation ever acknowledges: it is the last that the process
// saves, or nothing is acknowledged before it is synced.
func (n *Node) Stamp(m Mark, whole bool) Mark {
	m.Owner, m.Epoch, m.Holds = n.origin.owner, n.origin.epoch, n.origin.holds
	if whole {
		m.Holds = append([]group.RunID{n.cfg.Run}, m.Holds[:min(len(m.Holds), maxHolds-1)]...)
	}
	return m
}

// Synced notes that a master has begun to feed the node, after replacing its
// data if full.
func (n *Node) Synced(full bool) {
	_, linked := n.Link()
	if full || !linked {
		n.origin = origin{}
	}
	if linked {
		n.joinTerm()
	}
}

// Diverged notes that the data may no longer be what the stream has built.
func (n *Node) Diverged() { n.origin = origin{} }

func (n *Node) joinTerm() { n.origin.owner, n.origin.epoch = ownerOf(n.order), n.order.Term }

// dataEpoch returns the epoch of the data, or 0 if it is another group's.
func (n *Node) dataEpoch() uint64 {
	if !n.Enrolled() || n.origin.owner != ownerOf(n.order) {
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
