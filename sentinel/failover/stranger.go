package failover

import (
	"fmt"

	"github.com/picket-ha/picket/internal/group"
)

// leaveAlone returns the reason for a stranger, with what an operator can do if it is none.
func (p *plan) leaveAlone(n *node) Reason {
	r := Reason{Kind: Stranger, Node: n.Addr, Detail: "if that is wrong, make it a replica of a node of this group"}
	switch m := p.master; {
	case p.ownedByOthers(n):
		r.Detail = "if its sentinels are gone for good, send it PICKET RELEASE"
	case p.loneStranger():
		r.Detail = "if it is this group's after all, accept it with SENTINEL FAILOVER <name> FORCE"
	case n.Seed && !n.info.IsReplica && m.usable():
		swap := fmt.Sprintf("make %s a replica of it", m.Addr)
		if p.rec.Durability.Ordered() {
			swap = fmt.Sprintf("send SENTINEL SET <name> durability async, %s, and set durability back to sync once it is the master", swap)
		}
		r.Detail = fmt.Sprintf("to drop its data, make it a replica of %s; to drop the group's instead, %s", m.Addr, swap)
	}
	return r
}

// loneStranger reports whether the only node that the group ever had is back with a
// history and peers that the sentinels never saw. A reused address looks the same,
// so only an operator can tell.
func (p *plan) loneStranger() bool {
	return len(p.replicas) == 0 && p.master.stranger && !p.ownedByOthers(p.master) && !p.rec.Durability.Ordered()
}

// acceptStranger takes an operator's word that the lone stranger is the master.
func (p *plan) acceptStranger() {
	p.accept(p.master, group.CauseRequested)
	p.edit().Failover.Lossy = true // nothing shows that it has what the master had
}
