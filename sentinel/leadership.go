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
	// deafPatience is how long the leader waits for a master to tell it what a
	// peer has heard.
	deafPatience = 500 * time.Millisecond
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
type doubts struct{ blind, deaf, wanting spell }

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

// yieldIfDeaf hands leadership to hearer, if it names a sentinel that hears the
// master ask for a new set, and the leader gets no answer from that master. Where
// it does get one, the peer is only behind, as under load, and a change of leader
// would put everyone further behind.
func (w *watch) yieldIfDeaf(rec *group.Record, heardAt time.Time, hearer group.SentinelID, now time.Time) {
	deaf := &w.doubts.deaf
	asked := !deaf.since.IsZero()
	if !deaf.holds(hearer != "", now) {
		return
	}
	if asked && !w.lasted(deaf.since, deafPatience, now) {
		return
	}
	if asked && heardAt.Before(deaf.since) {
		w.s.yield(hearer, "it hears a master that this sentinel does not")
	}
	deaf.since = now
	w.wakeAt(now.Add(deafPatience))
	if master := w.nodes[rec.Master.Addr]; master != nil {
		master.Refresh()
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
