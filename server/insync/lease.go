package insync

import (
	"slices"
	"time"

	"github.com/picket-ha/picket/internal/group"
)

const (
	// lease is how long after sending a beat a master may serve reads on the
	// strength of its acknowledgement by every member.
	lease = 50 * time.Millisecond
	// leaseMargin covers the difference in speed between two nodes' clocks.
	leaseMargin = lease / 10
	// renewal is how old the latest beat may be before a read asks for another.
	renewal = lease * 2 / 5
)

// promise is a replica's side of a lease: until it ends, this node will not
// serve as a master. Any new master is a member that the old one needed a lease
// from, so its own wait is enough for the whole group.
type promise struct {
	holder group.RunID // empty if an earlier incarnation made it
	term   uint64
	until  Time
}

func (n *Node) promise(link Link, now Time) {
	n.promises = slices.DeleteFunc(n.promises, func(p promise) bool {
		return p.until <= now || p.holder == link.Master && p.term == link.Term
	})
	n.promises = append(n.promises, promise{link.Master, link.Term, now + lease + leaseMargin})
}

// voidPromises forgets what was promised to a master that has since stopped.
func (n *Node) voidPromises(o group.Order) {
	n.promises = slices.DeleteFunc(n.promises, func(p promise) bool {
		return o.Retired != "" && p.holder == o.Retired && p.term < o.Term
	})
}

func (n *Node) promisedUntil() (until Time) {
	for _, p := range n.promises {
		until = max(until, p.until)
	}
	return until
}
