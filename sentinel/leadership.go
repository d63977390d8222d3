package sentinel

import (
	"context"
	"sync"
	"time"

	"github.com/picket-ha/picket/internal/group"
)

const (
	// yieldPause keeps two sentinels with different blind spots from passing
	// leadership back and forth without end.
	yieldPause   = time.Second
	yieldTimeout = 2 * time.Second
	// blindMargin, beyond two of the nodes' ping periods, is how long the leader
	// may see more nodes down than a peer before that counts as its own fault.
	blindMargin = 100 * time.Millisecond
)

// spell is a condition, and since when it has held.
type spell struct{ since time.Time }

func (s *spell) holds(condition bool, now time.Time) bool {
	if !condition {
		s.since = time.Time{}
	} else if s.since.IsZero() {
		s.since = now
	}
	return condition
}

// doubts are a watch's reasons to think that another sentinel should lead.
type doubts struct{ blind, wanting spell }

type yielding struct {
	mu   sync.Mutex
	last time.Time
}

// yieldIfBlind hands leadership to better, if it names a sentinel that has kept
// reaching nodes which the leader does not.
func (w *watch) yieldIfBlind(rec *group.Record, better group.SentinelID, now time.Time) {
	patience := 2*min(rec.Settings.DownAfter/10, time.Second) + blindMargin
	if w.doubts.blind.holds(better != "", now) && w.lasted(w.doubts.blind.since, patience, now) {
		w.s.yield(better, "it reaches nodes that this sentinel does not")
		w.wakeAt(now.Add(yieldPause))
	}
}

// avoidMasters moves leadership to the host with the fewest masters, so that the
// loss of one host seldom takes both. It waits until all is well.
func (s *supervisor) avoidMasters(records []*group.Record) {
	cluster := s.cluster.Load()
	if !cluster.Leading || !s.reports.calm() {
		return
	}
	masters := map[string]int{}
	for _, r := range records {
		if r.Changing() {
			return
		}
		if !r.Ended {
			masters[r.Master.Addr.Host]++
		}
	}
	var best group.SentinelID
	least := masters[s.raft.Addr().Host]
	for _, m := range cluster.members {
		if n := masters[m.Addr.Host]; n < least && m.Voter && m.Connected && !m.Leaving {
			best, least = m.ID, n
		}
	}
	if best != "" {
		s.yield(best, "its host has fewer masters")
	}
}

// yield hands leadership over in the background.
func (s *supervisor) yield(to group.SentinelID, why string) {
	s.yielding.mu.Lock()
	defer s.yielding.mu.Unlock()
	if time.Since(s.yielding.last) < yieldPause || s.ctx.Err() != nil {
		return
	}
	s.yielding.last = time.Now()
	s.tasks.Go(func() {
		ctx, cancel := context.WithTimeout(s.ctx, yieldTimeout)
		defer cancel()
		err := s.raft.TransferTo(ctx, to)
		s.log.Info().Err(err).Str("to", string(to)).Msg("handing leadership over: " + why)
	})
}
