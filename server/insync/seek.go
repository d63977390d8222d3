package insync

import (
	"slices"
	"time"

	"github.com/picket-ha/picket/internal/group"
)

// The sentinels know a node by its address, and so lose one that restarts at another.
// Such a node makes itself known to those that its stored order names. They list it in
// their INFO, where the sentinels read where to look. All else follows from what the
// sentinels then see for themselves.

const (
	// SeekPeriod is how long a node waits for its sentinels before it seeks them, and
	// between two tries.
	SeekPeriod = time.Second
	// seekerLife is how long a node is listed after its last try.
	seekerLife = 5 * SeekPeriod
	// maxSeekers bounds those that are listed, and maxIDs the bytes of the ids of each.
	maxSeekers, maxIDs = 16, 256
)

type seeker struct {
	group.Node
	until Time
}

// Seek returns the nodes to tell of this one, which are none once it has had an
// order. The link to present to them names no master, so none accepts it.
func (n *Node) Seek(now Time) (link Link, peers []group.Addr) {
	o := n.order
	if n.told || !n.Enrolled() || now-n.heard < SeekPeriod {
		return Link{}, nil
	}
	for _, peer := range append([]group.Node{o.Master}, o.Set.Replicas...) {
		if peer.ID != n.cfg.ID {
			peers = append(peers, peer.Addr)
		}
	}
	return Link{Cluster: o.Cluster, Group: o.Group, Replica: group.Node{Addr: o.Self, Run: n.cfg.Run, ID: n.cfg.ID}}, peers
}

// Sought takes any link that a node at addr has presented. It reports whether that is
// a node of the group which seeks the sentinels, and was not listed yet.
func (n *Node) Sought(link Link, addr group.Addr, now Time) bool {
	who := group.Node{Addr: addr, Run: link.Replica.Run, ID: link.Replica.ID}
	ours := n.Enrolled() && link.Cluster == n.order.Cluster && link.Group == n.order.Group
	if link.Master != "" || !ours || addr.Port == 0 || who.Run == "" || who.Run == n.cfg.Run || who.ID == "" || len(who.Run)+len(who.ID) > maxIDs {
		return false
	}
	known := slices.Contains(n.listedSeekers(now), who)
	n.seekers = slices.DeleteFunc(n.seekers, func(s seeker) bool { return s.ID == who.ID || s.until <= now })
	if len(n.seekers) == maxSeekers {
		return false
	}
	n.seekers = append(n.seekers, seeker{who, now + seekerLife})
	return !known
}

func (n *Node) listedSeekers(now Time) (nodes []group.Node) {
	for _, s := range n.seekers {
		if now < s.until {
			nodes = append(nodes, s.Node)
		}
	}
	return nodes
}
