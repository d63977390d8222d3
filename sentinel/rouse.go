package sentinel

import (
	"slices"
	"time"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/sentinel/failover"
)

// After a change in the cluster, the watches of groups that are well take note in
// batches. A host may take a master and the leader down together, and thousands of
// rounds would then hold up the election and the failover.
const (
	firstRoused = 32
	nextRoused  = 8
	rousePause  = 10 * time.Millisecond
)

// rousing belongs to the supervisor's goroutine.
type rousing struct {
	asleep []*watch
	due    <-chan time.Time // nil if none is
}

// begin wakes at once the watches for which a leader would have work.
func (r *rousing) begin(watches []*watch) {
	r.asleep = nil
	for _, w := range watches {
		if w.shown.Load().troubled {
			w.wake()
		} else {
			r.asleep = append(r.asleep, w)
		}
	}
	r.wake(firstRoused)
}

func (r *rousing) wake(count int) {
	count = min(count, len(r.asleep))
	for _, w := range r.asleep[:count] {
		w.wake()
	}
	if r.asleep, r.due = r.asleep[count:], nil; len(r.asleep) > 0 {
		r.due = time.After(rousePause)
	}
}

// mayHoldWrites reports whether a master may be waiting for a member to be dropped.
// No plan need show that: a follower reads the request late, and a leader may have
// granted it and died before telling the master.
func mayHoldWrites(rec *group.Record, view failover.View) bool {
	if info := view.Nodes[rec.Master.Addr].Info; info != nil && info.Picket != nil && info.Picket.Want != nil {
		return true
	}
	return slices.ContainsFunc(rec.Set.Replicas, func(n group.Node) bool { return view.Nodes[n.Addr].Health == group.Down })
}
