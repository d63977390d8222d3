package sentinel

import (
	"slices"
	"time"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/notify"
)

// recorded says what has happened between two records. Events follow from the
// record, so every sentinel tells the same story. Unless the change is live,
// steps may have been skipped, and only the outcome is told.
func (h *herald) recorded(old, rec *group.Record, live bool, cluster *clusterView, now time.Time) {
	h.tellCharge(old, rec)
	if live {
		h.tellFailover(old, rec, cluster, now)
		h.tellSet(old, rec)
		h.tellPause(old, rec, now)
	}
	if rec.Failover.Phase == group.Steady {
		h.accused = group.Addr{}
	}
	if old.Announced.Addr != rec.Announced.Addr {
		h.tellSwitch(old, rec, cluster.Leading && live, now)
		return
	}
	for _, n := range rec.Replicas {
		if was, known := old.Node(n.Addr); !n.Seed && (!known || was.Seed) {
			h.say(subject(rec).Replica(n.Addr).Event(notify.ReplicaAdded))
		}
	}
	for _, n := range old.Replicas {
		if _, kept := rec.Node(n.Addr); live && !kept && !n.Seed {
			h.say(subject(rec).Replica(n.Addr).Event(notify.ReplicaRemoved))
		}
	}
}

func (h *herald) tellFailover(old, rec *group.Record, cluster *clusterView, now time.Time) {
	master, was, phase := subject(old), old.Failover.Phase, rec.Failover.Phase
	begins := was == group.Steady && phase != group.Steady
	if cause := rec.Failover.Cause; begins && (cause == group.CauseDown || cause == group.CauseRestarted) {
		h.accused = old.Announced.Addr
		h.amend(h.accused, func(s *said) { h.turn(&s.down, true, master.Event(notify.SDown), notify.Event{}) })
		if cause == group.CauseDown {
			h.setODown(old, true, old.Settings.Quorum, now)
		}
	}
	if rec.Epoch != old.Epoch {
		h.say(master.NewEpoch(rec.Epoch))
	}
	chosen := master.Replica(rec.Master.Addr)
	switch {
	case begins:
		h.say(master.Event(notify.TryFailover).Because(string(rec.Failover.Cause)), master.Vote(cluster.Leader, rec.Epoch))
		if cluster.Leading {
			h.say(master.Event(notify.ElectedLeader))
		}
		h.say(master.Event(notify.StateSelectReplica))
	case was == group.Steady && old.Request != nil && rec.Request == nil:
		h.say(master.Event(notify.AbortNoGoodReplica))
	case phase == was:
	case phase == group.Promoting && rec.Failover.Target.IsZero() && rec.Master.Addr != old.Announced.Addr:
		h.say(chosen.Event(notify.SelectedReplica), chosen.Event(notify.StateSendPromotion), chosen.Event(notify.StateWaitPromotion))
	case phase == group.Steady && rec.Announced.Addr == old.Announced.Addr:
		h.say(master.Event(notify.AbortReplicaTimeout).Because("the master stays"))
	case phase == group.Steady:
		h.say(chosen.Event(notify.PromotedReplica), master.Event(notify.StateReconfReplicas))
		for _, n := range rec.Replicas {
			if n.Addr != old.Announced.Addr && !n.Seed && !h.nodes[n.Addr].down {
				h.say(master.Replica(n.Addr).Event(notify.ReconfSent))
			}
		}
		h.say(master.Event(notify.FailoverEnd))
	}
	if phase == group.Steady && was != group.Steady && rec.Failover.Lossy {
		h.say(subject(rec).Event(notify.WritesMayBeLost).Because("no member of the in-sync set kept its data"))
	}
}

// tellSwitch also lists the replicas, for some clients move only on +slave.
func (h *herald) tellSwitch(old, rec *group.Record, led bool, now time.Time) {
	h.setODown(old, false, 0, now)
	h.say(subject(old).Switch(rec.Announced.Addr, led))
	for _, n := range rec.Nodes() {
		if n.Addr == rec.Announced.Addr || n.Seed {
			continue
		}
		h.say(subject(rec).Replica(n.Addr).Event(notify.ReplicaAdded).Routine())
		// A node that is still down is said to be so again, in its new role.
		h.amend(n.Addr, func(s *said) { s.down, s.reconfiguring = false, true })
	}
}

func (h *herald) tellPause(old, rec *group.Record, now time.Time) {
	switch {
	case rec.PausedUntil.Equal(old.PausedUntil):
	case rec.PausedUntil.IsZero():
		h.say(subject(rec).Event(notify.Resume))
	default:
		h.say(subject(rec).Pause(max(rec.PausedUntil.Sub(now), 0)))
	}
}

func (h *herald) tellSet(old, rec *group.Record) {
	if old.Term != rec.Term {
		return
	}
	for _, n := range old.Set.Replicas {
		if !slices.Contains(rec.Set.Replicas, n) {
			h.say(subject(rec).Replica(n.Addr).Event(notify.OutOfSync))
		}
	}
	for _, n := range rec.Set.Replicas {
		if !slices.Contains(old.Set.Replicas, n) {
			h.say(subject(rec).Replica(n.Addr).Event(notify.InSync))
		}
	}
}
