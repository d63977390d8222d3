package failover

import (
	"cmp"
	"slices"

	"github.com/picket-ha/picket/internal/group"
)

// holder is a node with its position in the history by which nodes are compared.
type holder struct {
	*node
	position int64
}

// holders returns those of nodes that have the group's data, in their order.
func (p *plan) holders(nodes []*node) []holder {
	nodes = filter(nodes, func(n *node) bool { return !n.info.Loading })
	if found := positions(p.lineage(nodes), nodes); len(found) > 0 {
		return found
	}
	// No node has the recorded history: it was lost in a restart of them all,
	// or has never been seen. The likeliest heir lends its own.
	heirs := filter(nodes, p.plausibleHeir)
	if len(heirs) == 0 {
		return nil
	}
	heir := slices.MaxFunc(heirs, func(a, b *node) int {
		return cmp.Or(
			compareBool(a.info.Keys > 0, b.info.Keys > 0),
			compareBool(a == p.master, b == p.master),
			cmp.Compare(a.info.Keys, b.info.Keys),
			cmp.Compare(a.info.Offset, b.info.Offset),
		)
	})
	return positions(group.History{}.Extend(heir.info), nodes)
}

// lineage is the recorded history, carried on by a replica that somebody else
// has promoted if that has since grown past the rest, or by a master that the
// record has yet to catch up with.
func (p *plan) lineage(nodes []*node) group.History {
	history := p.rec.History
	if n := p.unrecorded(nodes); n != nil {
		return history.Extend(n.info)
	}
	var furthest int64
	for _, c := range positions(history, nodes) {
		furthest = max(furthest, c.position)
	}
	for _, n := range nodes {
		branched := n.info.PrevReplID != "" && n.info.PrevReplID == p.rec.History.Current()
		if branched && n.info.Run == n.Run && n.info.Offset > furthest {
			history, furthest = p.rec.History.Extend(n.info), n.info.Offset
		}
	}
	return history
}

// plausibleHeir rules out a replica that has yet to get the group's data: one
// that is empty, or that has run since it was recorded and never had a link.
// FORCE in a Sync group accepts any loss, even that of everything.
func (p *plan) plausibleHeir(n *node) bool {
	if n == p.master || p.rec.Durability == group.Sync && p.rec.Failover.Force {
		return true
	}
	neverLinked := n.info.Run == n.Run && n.info.LinkDown < 0
	return len(p.rec.History) == 0 && n.info.HasBacklog || n.info.Keys > 0 && !neverLinked
}

func positions(history group.History, nodes []*node) (found []holder) {
	for _, n := range nodes {
		if position, ok := history.Position(n.info); ok {
			found = append(found, holder{n, position})
		}
	}
	return found
}

// byOffset is for nodes that are all known to hold prefixes of one stream.
func byOffset(nodes []*node) (found []holder) {
	for _, n := range nodes {
		found = append(found, holder{n, n.info.Offset})
	}
	return found
}

// prefer orders candidates as Sentinel does, best first: by the lowest
// replica-priority, then the most data, then the lowest run id. Those whose
// disk fails come after all others.
func prefer(a, b holder) int {
	return cmp.Or(
		compareBool(a.diskFailing(), b.diskFailing()),
		cmp.Compare(a.info.Priority, b.info.Priority),
		cmp.Compare(b.position, a.position),
		cmp.Compare(a.info.Run, b.info.Run),
	)
}

// ahead orders candidates by the most data, then by preference.
func ahead(a, b holder) int {
	return cmp.Or(cmp.Compare(b.position, a.position), compareBool(b.eligible(), a.eligible()), prefer(a, b))
}

func compareBool(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}
