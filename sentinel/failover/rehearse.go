package failover

import (
	"maps"
	"time"

	"github.com/picket-ha/picket/internal/group"
)

const (
	// levelWithin is how far, in bytes, a linked replica may be behind and still
	// be expected to have it all. Acknowledgements always trail a little.
	levelWithin = 1 << 20
	// maxRehearsed bounds the plans of one rehearsal. It takes three or four.
	maxRehearsed = 16
)

// Rehearse says what [Plan] would do if the master died now and a quorum saw
// it: which node would end up as the master or, if none would, why not. The
// nodes that are up are taken to obey, and the others to stay silent.
//
// Among replicas that are level, the real choice goes to the one that happens to
// have received the last write.
func Rehearse(rec *group.Record, view View, now time.Time) (successor group.Addr, obstacle Reason) {
	view = bereave(rec, view, now)
	for range maxRehearsed {
		d := Plan(rec, view, now)
		obstacle = d.Reason
		switch next := d.Commit; {
		case next != nil && next.Failover.Phase == group.Promoting && !next.Failover.Target.IsZero():
			return next.Failover.Target, Reason{}
		case next != nil && next.Failover.Phase == group.Promoting:
			return next.Master.Addr, Reason{}
		case next != nil:
			rec = next
			rec.Version++
		case obey(view, d.Steps, now):
		case d.Wake.IsZero() || obstacle.Kind == Paused:
			return group.Addr{}, obstacle
		default:
			now = d.Wake
		}
	}
	return group.Addr{}, obstacle
}

// bereave returns view as it would be just after the master's death.
func bereave(rec *group.Record, view View, now time.Time) View {
	nodes := make(map[group.Addr]group.Observation, len(view.Nodes))
	maps.Copy(nodes, view.Nodes)
	master := nodes[rec.Master.Addr]
	for addr, seen := range nodes {
		if seen.Health != group.Up || master.Health != group.Up || !seen.Info.LinkUp || seen.Info.ReplID != master.Info.ReplID {
			continue
		}
		// Their offsets were read at different times, and the master's list at one.
		seen.Info = new(*seen.Info)
		seen.Info.Offset = master.Info.Offset
		if lag, known := master.Info.Lag(addr); known && lag > levelWithin {
			seen.Info.Offset -= lag
		}
		nodes[addr] = seen
	}
	master.Health, master.DownSince = group.Down, now
	nodes[rec.Master.Addr] = master
	return View{Cluster: view.Cluster, Nodes: nodes, Down: rec.Settings.Quorum, Since: now}
}

// obey makes view show that the steps which lead up to a choice have been taken,
// and reports whether that changed anything.
func obey(view View, steps []group.Step, now time.Time) (changed bool) {
	for _, step := range steps {
		seen := view.Nodes[step.Addr]
		if seen.Health != group.Up {
			continue
		}
		info := new(*seen.Info)
		switch {
		case step.Action == group.Park:
			info.IsReplica, info.Master, info.LinkUp = true, step.Addr, false
		case step.Action == group.Deliver && step.Order.Phase == group.Fencing:
			s := new(*info.Picket)
			s.Stance, s.Cluster, s.Group, s.Silence = group.StanceFenced, step.Order.Cluster, step.Order.Group, 0
			s.Version, s.Epoch = step.Order.Version, step.Order.Epoch
			info.Picket = s
		case !seen.InfoAt.Before(now):
			continue
		}
		seen.Info, seen.InfoAt, changed = info, now, true
		view.Nodes[step.Addr] = seen
	}
	return changed
}
