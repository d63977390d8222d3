// Package cluster is a data server's reading of its layout: which shard serves a
// slot, and what clients are told of that. It does no I/O.
package cluster

import (
	"fmt"
	"slices"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/shard"
	"github.com/picket-ha/picket/internal/slot"
)

// The errors by which Redis Cluster turns a command away, other than redirections.
const (
	CrossSlot  = "CROSSSLOT Keys in request don't hash to the same slot"
	Unassigned = "CLUSTERDOWN Hash slot not served"
	Down       = "CLUSTERDOWN The cluster is down"
)

// Self is what a node knows of itself.
type Self struct {
	ID  group.NodeID
	Run group.RunID
	// Order is the one that it is enrolled by, or nil.
	Order *group.Order
	// IsMaster says that the order has made this incarnation the master.
	IsMaster bool
}

// View is a layout as one node sees it. It is never changed.
type View struct {
	// Layout is nil for a node that is in no cluster.
	Layout *shard.Layout
	Self   Self
	// Own is the position of the node's shard in the layout, or -1.
	Own int
	// Owned are that shard's slots, and Leaving those that it is sending to another.
	Owned, Leaving slot.Set
	// Serving says that the node is the shard's master by both its order and the layout.
	Serving bool
	// Changing says that the shard's master is being replaced, or that order and
	// layout disagree about it. Another of either is then on its way.
	Changing bool
}

// NewView returns the view of a layout that has passed its Check, or of none.
func NewView(l *shard.Layout, self Self) *View {
	v := &View{Layout: l, Self: self, Own: -1}
	if l == nil {
		return v
	}
	if self.Order != nil {
		v.Own = l.Map.Index(self.Order.Group)
	} else {
		v.Own = slices.IndexFunc(l.Groups, func(g shard.Group) bool {
			return v.IsSelf(g.Master) || slices.ContainsFunc(g.Replicas, v.IsSelf)
		})
	}
	if v.Own < 0 {
		return v
	}
	own, g := &l.Map.Shards[v.Own], &l.Groups[v.Own]
	named := g.Master.Run == self.Run
	v.Owned, v.Serving = own.Slots, named && self.IsMaster && g.Term == self.Order.Term
	v.Changing = !v.Serving && (g.Changing || named || self.IsMaster)
	for _, move := range l.Map.Moves {
		if move.From == own.Name && move.Phase == shard.Copying {
			v.Leaving = move.Slots
		}
	}
	return v
}

// IsSelf reports whether n is this node, or an earlier incarnation of it.
func (v *View) IsSelf(n shard.Node) bool {
	return n.ID == v.Self.ID || v.Self.Order != nil && n.Addr == v.Self.Order.Self
}

// Name returns the name of the node's shard, or "".
func (v *View) Name() string {
	if v.Own < 0 {
		return ""
	}
	return v.Layout.Map.Shards[v.Own].Name
}

// Moves returns the moves that the node may act on now.
func (v *View) Moves() []shard.Move {
	if !v.Serving || v.Layout.Map.Recovered {
		return nil
	}
	return v.Layout.Map.Moves
}

// Group returns the group of a shard in the layout.
func (v *View) Group(name string) *shard.Group { return &v.Layout.Groups[v.Layout.Map.Index(name)] }

// Live reports whether a move is copying, and no failover has yet doomed it.
func (v *View) Live(move *shard.Move) bool {
	return move.Phase == shard.Copying && v.Group(move.From).Epoch == move.FromEpoch && v.Group(move.To).Epoch == move.ToEpoch
}

// Redirect returns the error that sends a client to the master of a slot, which
// this node does not serve. kind is MOVED or ASK.
func (v *View) Redirect(kind string, n slot.Slot) string {
	if v.Layout == nil {
		return Unassigned
	}
	owner := 0
	for !v.Layout.Map.Shards[owner].Slots.Has(n) {
		owner++
	}
	master := v.Layout.Groups[owner].Master
	if master.Down || v.IsSelf(master) {
		return Down
	}
	return fmt.Sprintf("%s %d %s:%d", kind, n, master.Addr.Host, master.Addr.Port) // Redis puts no IPv6 address in brackets
}

// Peers returns the addresses of the cluster's other nodes. One that is listed
// twice, as it may be after a change of address, is given once.
func (v *View) Peers() (peers []group.Addr) {
	if v.Layout == nil {
		return nil
	}
	seen := map[group.NodeID]bool{}
	for _, down := range []bool{false, true} {
		for _, g := range v.Layout.Groups {
			for _, n := range append([]shard.Node{g.Master}, g.Replicas...) {
				if n.Down == down && !v.IsSelf(n) && !seen[n.ID] {
					peers, seen[n.ID] = append(peers, n.Addr), n.ID != ""
				}
			}
		}
	}
	return peers
}
