package failover

import (
	"slices"

	"github.com/picket-ha/picket/internal/group"
)

// diskFailing reports whether n, as a master, would refuse writes.
func (n *node) diskFailing() bool { return n.info.Picket != nil && n.info.Picket.DiskFailing }

// successorsFor returns the successors that would answer req.
func (p *plan) successorsFor(req group.Request) []holder {
	return slices.DeleteFunc(p.successors(req.Target), func(c holder) bool {
		return req.Cause == group.CauseDisk && c.diskFailing()
	})
}

// relieve moves the role from a master that cannot store writes to a replica
// that can. If none can, it stays: the master still serves reads.
func (p *plan) relieve() {
	req := group.Request{Cause: group.CauseDisk}
	p.out.Reason = Reason{Kind: DiskFailing, Node: p.master.Addr}
	resting := p.rec.Failover.Cause == group.CauseDisk && p.within(p.view.Since, diskRest)
	if !resting && len(p.successorsFor(req)) > 0 {
		p.edit().Request = &req
	}
}
