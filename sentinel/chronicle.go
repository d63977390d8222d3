package sentinel

import (
	"time"

	"github.com/picket-ha/picket/election"
	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/status"
	"github.com/picket-ha/picket/notify"
	"github.com/picket-ha/picket/notify/history"
)

// leaderlessPatience is how long an election may take before it is news.
const leaderlessPatience = 3 * time.Second

// stopwatch times the steps of a change of master.
type stopwatch struct {
	steps   []status.Step
	running string // the step under way, or "" if its start was missed
	since   time.Time
}

func (s *stopwatch) lap(next string, now time.Time) {
	if s.running != "" {
		s.steps = append(s.steps, status.Step{Name: s.running, Took: status.MillisOf(now.Sub(s.since))})
	}
	s.running, s.since = next, now
}

// chronicle times a change of master, and sums it up when it ends. Unless the
// step from old to rec is live, others may have been skipped.
func (w *watch) chronicle(old, rec *group.Record, live bool, now time.Time) {
	was, phase := old.Failover.Phase, rec.Failover.Phase
	switch {
	case !live:
		w.stopwatch = stopwatch{}
	case was == group.Steady && phase != group.Steady:
		w.stopwatch = stopwatch{}
		if began := w.faultBegan(old); rec.Failover.Cause == group.CauseDown && !began.IsZero() && began.Before(now) {
			w.stopwatch.lap(status.Detecting, began)
		}
		w.stopwatch.lap(string(phase), now)
	case was != phase && w.stopwatch.running != "":
		w.stopwatch.lap(string(phase), now)
	}
	moved := old.Announced.Addr != rec.Announced.Addr && rec.Announced.Epoch > old.Announced.Epoch
	if ended := was != group.Steady && phase == group.Steady; old.Version == 0 || !ended && !moved {
		return
	}
	f := status.Failover{
		Cause: rec.Failover.Cause, From: old.Announced.Addr, To: rec.Announced.Addr, Epoch: rec.Announced.Epoch,
		Lossy: rec.Failover.Lossy, Steps: w.stopwatch.steps,
	}
	if old.Deferred() || f.Cause == "" {
		f.Cause = group.CauseStock
	}
	var took time.Duration
	for _, step := range f.Steps {
		took += step.Took.Duration()
	}
	f.Took, w.stopwatch = status.MillisOf(took), stopwatch{}
	w.herald.say(subject(old).Failover(f))
}

// faultBegan returns the earliest time at which the master can have failed, or
// zero if this sentinel has noticed nothing.
func (w *watch) faultBegan(rec *group.Record) time.Time {
	node := w.nodes[rec.Master.Addr]
	if node == nil {
		return time.Time{}
	}
	switch seen := node.Observation(); {
	case seen.Health == group.Down && seen.DownSince.Sub(seen.LastOK) < rec.Settings.DownAfter:
		return seen.DownSince // a crash, which is noticed at once
	case seen.Health == group.Down || time.Since(seen.LastOK) > rec.Settings.DownAfter/2:
		return seen.LastOK
	}
	return time.Time{}
}

// leaderStory is what has been said of the sentinels' leader.
type leaderStory struct {
	leader     group.SentinelID
	term       uint64 // the last that had one
	vacant     spell
	complained bool
}

// resumeStory takes up a complaint from before a restart, so that whoever heard
// of a lost majority hears of its return, also by way of picket recover.
func resumeStory(history []status.Entry) (story leaderStory) {
	for _, e := range history {
		if t := notify.Type(e.Type); t == notify.MajorityLost || t == notify.MajorityBack {
			story.complained = t == notify.MajorityLost
		}
	}
	return story
}

// tellLeader says when there is a new leader, or has been none for a while.
func (s *supervisor) tellLeader(story *leaderStory, now time.Time) {
	cluster := s.cluster.Load()
	leader, present := leaderOf(cluster.Status, cluster.members)
	switch vacant := story.vacant.holds(cluster.Cluster != "" && !present, now); {
	case present && (leader.ID != story.leader || story.complained):
		s.notifier.Emit(notify.NewLeader(leader.ID, leader.Addr, cluster.Term, story.complained))
		story.leader, story.complained = leader.ID, false
	case vacant && !story.complained && now.Sub(story.vacant.since) >= leaderlessPatience:
		s.notifier.Emit(notify.Leaderless(story.term).Because(noMajority(cluster.members).Problem))
		story.complained = true
	}
	if present {
		story.term = cluster.Term
	}
}

// leaderOf returns the leader, if this sentinel is in touch with one.
func leaderOf(cluster election.Status, members []election.Member) (election.Member, bool) {
	for _, m := range members {
		if m.ID == cluster.Leader && m.Connected {
			return m, true
		}
	}
	return election.Member{}, false
}

// openHistory makes the history and the webhooks take the notifier's events.
func (s *supervisor) openHistory(dir string) (err error) {
	if s.history, err = history.Open(dir, s.log.Logger); err != nil {
		return err
	}
	s.notifier.OnNote(func(n notify.Note) {
		s.webhooks.Add(n)
		entry := s.history.Add(n.Entry)
		for _, take := range s.onEntry {
			take(entry)
		}
	})
	return nil
}

// OnEntry has take called with each new entry of the history, in order. It must
// not block, and must be given before the notifier runs.
func (s *supervisor) OnEntry(take func(status.Entry)) { s.onEntry = append(s.onEntry, take) }

// History implements api.Backend.
func (s *supervisor) History(q status.Query) status.History {
	entries, newest := s.history.Select(q)
	return status.History{Self: s.cluster.Load().self, Newest: newest, Entries: entries}
}
