package sentinel

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/shard"
	"github.com/picket-ha/picket/internal/status"
	"github.com/picket-ha/picket/sentinel/sharding"
)

// slotMapStatus describes the cluster, or returns nil if there is none. doc has the
// status of every group.
func (s *supervisor) slotMapStatus(doc *status.Cluster) *status.SlotMap {
	m, wait, waits := s.slotMap()
	if m == nil {
		return nil
	}
	out := &status.SlotMap{ID: m.ID, Serial: m.Serial, Recovered: m.Recovered, Wait: wait.String(), Problem: m.Problem}
	reports := map[string]*group.ShardStatus{}
	for i := range m.Shards {
		sh := &m.Shards[i]
		shown := status.Shard{Name: sh.Name, Slots: sh.Slots, SlotCount: sh.Slots.Len(), Leaving: sh.Leaving}
		report, problem := s.mastersReport(doc.Group(sh.Name))
		if shown.Problem = problem; report != nil {
			shown.Serving, shown.Keys, reports[sh.Name] = true, new(report.Keys), report
		}
		out.Shards = append(out.Shards, shown)
	}
	for i := range m.Moves {
		out.Moves = append(out.Moves, describeMove(&m.Moves[i], waits[i], reports))
	}
	return out
}

// mastersReport returns what the master of a shard says of it, or why it is not serving.
func (s *supervisor) mastersReport(g *status.Group) (report *group.ShardStatus, problem string) {
	if g == nil {
		return nil, "this sentinel has only just learned of it"
	}
	master := g.Nodes[0]
	var info *group.Info
	if n := s.nodesOf(g.Name)[master.Addr]; n != nil {
		info = n.Observation().Info
	}
	switch {
	case master.State != status.Up || info == nil:
		return nil, fmt.Sprintf("its master is %s (%s)", master.State, cmp.Or(master.Problem, g.Wait, "no answer yet"))
	case info.Picket == nil || info.Picket.Shard == nil:
		return nil, "its master is not in cluster mode"
	case !info.Picket.Shard.Serving:
		return nil, cmp.Or(g.Wait, "its master has yet to be told that it serves the slots")
	}
	return info.Picket.Shard, ""
}

func describeMove(m *shard.Move, wait sharding.Reason, reports map[string]*group.ShardStatus) status.Move {
	keysAt := func(name string) int64 {
		if report := reports[name]; report != nil && m.Phase == shard.Copying {
			if i := slices.IndexFunc(report.Moves, func(s group.MoveStatus) bool { return s.ID == m.ID }); i >= 0 {
				return report.Moves[i].Keys
			}
		}
		return 0
	}
	shown := status.Move{
		From: m.From, To: m.To, Slots: m.Slots, SlotCount: m.Slots.Len(), Phase: m.Phase,
		Keys: keysAt(m.From), Copied: keysAt(m.To), Tries: m.Tries, Problem: m.Problem,
	}
	switch wait.Kind {
	case sharding.SourceBusy, sharding.AwaitingCopy, sharding.AwaitingClean, sharding.BackingOff:
		// Phase and Problem say as much.
	default:
		shown.Wait = wait.String()
	}
	return shown
}
