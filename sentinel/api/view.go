package api

import (
	"slices"
	"strings"

	"github.com/picket-ha/picket/internal/group"
)

// master returns the master as clients are told it. Record.Master can be ahead
// of that, and be a node that takes no writes yet or is only a relay.
func (v View) master() group.Node {
	addr := v.Record.Announced.Addr
	n, _ := v.Record.Node(addr)
	n.Addr = addr
	return n
}

// replicas returns every other node.
func (v View) replicas() []group.Node {
	return slices.DeleteFunc(v.Record.Nodes(), func(n group.Node) bool { return n.Addr == v.Record.Announced.Addr })
}

func (v View) sdown() bool { return v.Seen[v.Record.Announced.Addr].Health == group.Down }

// odown needs sdown, as in Sentinel. So a verdict on the old master never
// sticks to the new one, which clients would then refuse.
func (v View) odown() bool { return v.sdown() && !v.ODownSince.IsZero() }

// failoverState returns Sentinel's name for the stage of a failover, or "" if
// there is none. For clients it is over once its master is announced.
func (v View) failoverState() string {
	r := v.Record
	switch r.Failover.Phase {
	case group.Fencing:
		return "select_slave"
	case group.Draining:
		return "send_slaveof_noone"
	case group.Promoting, group.Relaying:
		if r.Announced != (group.Announcement{Addr: r.Master.Addr, Epoch: r.Term}) {
			return "wait_promotion"
		}
	}
	if r.Request != nil {
		return "wait_start"
	}
	return ""
}

// groups returns the backend's groups by name.
func (s *Server) groups() []View {
	views := s.backend.Groups()
	slices.SortFunc(views, func(a, b View) int { return strings.Compare(a.Record.Name, b.Record.Name) })
	return views
}
