package failover

import (
	"slices"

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
	for _, n := range filter(p.replicas, (*node).usable) {
		switch {
		case n.info.LinkUp && n.info.Master == p.master.Addr:
			return group.Addr{}
		case n.info.LinkUp:
			addr = n.info.Master
		case !n.info.IsReplica && len(n.info.Replicas) > 0:
			return n.Addr
		}
	}
	return addr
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
		if !p.superseded(n) {
			replicas = append(replicas, n.recognised())
		}
	}
	for _, addr := range listed {
		known := addr == p.master.Addr || slices.ContainsFunc(replicas, func(n group.Node) bool { return n.Addr == addr })
		if !known && len(replicas) < maxReplicas {
			replicas = append(replicas, group.Node{Addr: addr})
		}
	}
	if !slices.Equal(replicas, p.rec.Replicas) {
		p.edit().Replicas = replicas
	}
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
