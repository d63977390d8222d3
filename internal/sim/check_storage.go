package sim

import (
	"slices"

	"github.com/picket-ha/picket/internal/group"
)

// checkLoss sees a Sync group settle for a master that may lack writes, though
// no operator told it to. No node of the set may have a better copy.
func (w *world) checkLoss(old, next *group.Record) {
	if live := w.members(old); len(live) > 0 {
		w.violate(NeedlessLoss, "member %s is alive", live[0].addr.Host)
	}
	if w.durable {
		w.violate(NeedlessLoss, "every node syncs before it acknowledges, and has kept its files")
	}
	chosen := w.node(next.Master.Addr).proc
	if chosen == nil || chosen.run != next.Master.Run {
		return
	}
	for _, member := range append([]group.Node{old.Master}, old.Set.Replicas...) {
		p := w.node(member.Addr).proc
		if p == nil || p.leaving {
			continue
		}
		data, placed := p.data, w.recorded[p.replID] || w.recorded[p.prevReplID]
		if p.loading {
			data, placed = p.disk.data, w.recorded[p.disk.mark.ID]
		}
		if has, kept := data.shares(w.acked), chosen.data.shares(w.acked); placed && has > kept {
			w.violate(BetterCopy, "%s has the writes up to %d, and %s only up to %d", p.addr.Host, has, chosen.addr.Host, kept)
		}
	}
}

// shares returns the offset up to which two streams are the same.
func (w *write) shares(other *write) int64 {
	for w != other {
		if w.end() < other.end() {
			w, other = other, w
		}
		w = w.parent
	}
	return w.end()
}

// checkStorage follows what a commit does about restarts and failing disks.
func (w *world) checkStorage(old, next *group.Record) {
	if next.Request != nil && old.Request == nil {
		w.requestedAt = w.now
	}
	if old.Failover.Phase == group.Steady && next.Failover.Phase == group.Draining && next.Failover.Cause == group.CauseDisk {
		w.stats.DiskHandOvers++
		if d := w.node(next.Failover.Target).disk; d.failing && d.failingSince < w.requestedAt {
			w.violate(Flapping, "the role moves to %s, whose disk fails too", next.Failover.Target.Host)
		}
	}
	wasMember := func(run group.RunID) bool { return run == old.Master.Run || old.Set.Has(run) }
	if p := w.node(next.Master.Addr).proc; p != nil && p.run == next.Master.Run && !wasMember(p.run) && !next.Failover.Lossy &&
		p.sync != nil && slices.ContainsFunc(p.sync.Status(p.clock()).Holds, wasMember) {
		w.stats.Restored++
	}
}
