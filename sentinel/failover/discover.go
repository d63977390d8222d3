package failover

import (
	"slices"
	"time"

	"github.com/picket-ha/picket/internal/group"
)

// locate moves a master that has never been seen, and is only the address from
// a config file, to where the nodes say that it is. It reports whether it did.
func (p *plan) locate() bool {
	addr := p.masterByHearsay()
	if n := p.find(addr); addr.IsZero() || n == p.master || n != nil && n.seen.Info != nil && n.seen.Info.IsReplica {
		return false
	}
	announce(p.seat(group.Node{Addr: addr}))
	return true
}

func (p *plan) masterByHearsay() (addr group.Addr) {
	seed := p.master.info
	switch {
	case seed != nil && seed.IsReplica:
		return seed.Master
	case seed != nil && len(seed.Replicas) > 0, p.master.pending():
		return group.Addr{}
	}
	for _, n := range filter(p.replicas, func(n *node) bool { return n.info != nil }) {
		switch {
		case n.info.LinkUp && n.info.Master == p.master.Addr:
			return group.Addr{}
		case n.info.LinkUp:
			addr = n.info.Master
		case !n.info.IsReplica && (len(n.info.Replicas) > 0 || n.Seed && seed == nil):
			return n.Addr
		}
	}
	return addr
}

// preferFullSeed settles a new group whose sentinels were given different
// masters: one with data takes the place of one without. It reports whether it
// changed the master.
func (p *plan) preferFullSeed() bool {
	if p.rec.Epoch > 0 || p.rec.Durability != group.Async || p.master.info.Keys > 0 {
		return false
	}
	for _, n := range p.replicas {
		if n.Seed && n.stranger && !n.info.IsReplica && n.info.Keys > 0 && !p.ownedByOthers(n) {
			if p.seenSince(p.master, n.seen.RoleSince) {
				p.accept(n, group.CauseByHand)
			}
			return true
		}
	}
	return false
}

// moveToSeed follows a group that has moved as a whole: every node that it had
// is down, and a config file now names a master that answers. It reports
// whether it did.
func (p *plan) moveToSeed() bool {
	if p.rec.Durability.Ordered() || slices.ContainsFunc(p.nodes, func(n *node) bool { return !n.Seed && n.seen.Health != group.Down }) {
		return false
	}
	for _, n := range p.replicas {
		if n.Seed && n.info != nil && !n.info.IsReplica && !n.info.Loading && !p.ownedByOthers(n) {
			p.accept(n, group.CauseByHand)
			return true
		}
	}
	return false
}

// accept makes a node that is already a master the group's, in a new epoch.
func (p *plan) accept(n *node, cause group.Cause) {
	p.begin(group.Steady, group.Request{Cause: cause})
	p.acceptInEpoch(n)
}

func (p *plan) acceptInEpoch(n *node) {
	next := p.seat(n.identity())
	if !n.info.IsReplica {
		next.Continue(n.info)
	}
	announce(next)
}

// Explore returns rec with what the nodes say of the group's shape, or nil if
// that is nothing new. It is for a sentinel that has no cluster yet, and must
// find the nodes on which to meet the others. It decides nothing.
func Explore(rec *group.Record, view View) *group.Record {
	p := newPlan(rec, view, time.Time{})
	if !p.locate() && p.master.info != nil && !p.master.info.IsReplica {
		p.discover()
	}
	return p.out.Commit
}

// discover records what a healthy master says of its history and replicas, and
// which process now runs at each replica's address.
func (p *plan) discover() {
	listed := p.master.info.Replicas
	if p.master.info.ReplID != p.rec.History.Current() {
		p.edit().Continue(p.master.info)
	}
	var replicas []group.Node
	for _, n := range p.replicas {
		if !p.superseded(n) && !p.longDead(n) {
			replicas = append(replicas, n.recognised())
		}
	}
	for _, addr := range listed {
		known := addr == p.master.Addr || slices.ContainsFunc(replicas, func(n group.Node) bool { return n.Addr == addr })
		if !known && len(replicas) < maxReplicas && p.seenSince(p.master, p.view.Pruned) {
			replicas = append(replicas, group.Node{Addr: addr})
		}
	}
	if !slices.Equal(replicas, p.rec.Replicas) {
		p.edit().Replicas = replicas
	}
}

// longDead reports whether a replica has been down for so long that it is no
// longer worth dialling. It is found again if it attaches to the master.
func (p *plan) longDead(n *node) bool {
	return n.seen.Health == group.Down && p.now.Sub(n.seen.DownSince) > forgetAfter &&
		!p.rec.Set.Has(n.Run) && !slices.Contains(p.master.info.Replicas, n.Addr)
}

// superseded reports whether the record has the same node at a better address:
// one that is the master's, or that the master lists.
func (p *plan) superseded(n *node) bool {
	listed := p.master.info.Replicas
	if slices.Contains(listed, n.Addr) || p.rec.Set.Has(n.Run) && n.info == nil {
		return false
	}
	return slices.ContainsFunc(p.nodes, func(o *node) bool {
		if o == n || o.info == nil || o != p.master && !slices.Contains(listed, o.Addr) {
			return false
		}
		return n.info != nil && n.info.Run == o.info.Run
	})
}
