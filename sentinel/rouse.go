package sentinel

import "time"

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
