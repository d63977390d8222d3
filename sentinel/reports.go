package sentinel

import (
	"encoding/json"
	"maps"
	"sync"
	"time"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/notify/webhook"
	"github.com/picket-ha/picket/sentinel/failover"
)

const (
	// reportLife is how long a report counts. Peers repeat theirs four times as often.
	reportLife = time.Second
	// wantPatience is how long a master may ask for a new set before a follower
	// suspects that the leader cannot hear it.
	wantPatience = 250 * time.Millisecond
)

// finding is what one sentinel sees amiss in one group.
type finding struct {
	// Master, in Term, is SDOWN. A report on one master never counts against the next.
	Master group.Node `json:"master,omitzero"`
	Term   uint64     `json:"term,omitempty"`
	// Down counts the nodes that are SDOWN.
	Down int `json:"down,omitempty"`
	// Unheard says that the master's request to replace SetVersion goes unanswered.
	Unheard    bool   `json:"unheard,omitempty"`
	SetVersion uint64 `json:"set_version,omitempty"`
}

func (f finding) accuses(rec *group.Record) bool { return f.Master == rec.Master && f.Term == rec.Term }

// report is what a sentinel keeps telling its peers, as JSON.
type report struct {
	// Findings has those that are not zero, by group.
	Findings map[string]finding `json:"findings,omitempty"`
	Webhooks webhook.State      `json:"webhooks,omitempty"`

	raw string
	at  time.Time
}

// reports holds this sentinel's findings, and the latest of each peer.
type reports struct {
	wake    func(name string)
	changed chan struct{} // own or ownHooks has changed
	// hooksHeard is called when a peer's report on its webhooks may have changed.
	hooksHeard func()

	mu       sync.RWMutex
	own      map[string]finding
	ownHooks webhook.State
	peers    map[group.SentinelID]report
}

func newReports(wake func(name string), hooksHeard func()) *reports {
	r := &reports{wake: wake, hooksHeard: hooksHeard, changed: make(chan struct{}, 1), own: map[string]finding{}, peers: map[group.SentinelID]report{}}
	r.changed <- struct{}{}
	return r
}

func (r *reports) publish(name string, f finding) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.own[name] == f:
		return
	case f == finding{}:
		delete(r.own, name)
	default:
		r.own[name] = f
	}
	r.raiseChanged()
}

func (r *reports) raiseChanged() {
	select {
	case r.changed <- struct{}{}:
	default:
	}
}

func (r *reports) encode() []byte {
	r.mu.RLock()
	defer r.mu.RUnlock()
	data, _ := json.Marshal(report{Findings: r.own, Webhooks: r.ownHooks}) // plain values cannot fail
	return data
}

// received takes a peer's report. One that does not parse counts as none.
func (r *reports) received(from group.SentinelID, data []byte) {
	r.mu.RLock()
	next := r.peers[from]
	r.mu.RUnlock()
	if next.raw != string(data) {
		next = report{raw: string(data)}
		if json.Unmarshal(data, &next) != nil {
			r.lost(from)
			return
		}
	}
	next.at = time.Now()
	r.replace(from, next)
}

func (r *reports) lost(from group.SentinelID) { r.replace(from, report{}) }

// replace wakes the groups for which the peer now says something else.
func (r *reports) replace(from group.SentinelID, next report) {
	r.mu.Lock()
	old := r.peers[from]
	if r.peers[from] = next; next.at.IsZero() {
		delete(r.peers, from)
	}
	r.mu.Unlock()
	if time.Since(old.at) > reportLife {
		old = report{}
	}
	if old.raw == next.raw {
		return
	}
	if len(next.Webhooks) > 0 {
		r.hooksHeard()
	}
	for name, f := range old.Findings {
		if next.Findings[name] != f {
			r.wake(name)
		}
	}
	for name := range maps.Keys(next.Findings) {
		if _, had := old.Findings[name]; !had {
			r.wake(name)
		}
	}
}

// of returns a peer's finding, and reports whether it has a fresh report.
func (r *reports) of(id group.SentinelID, name string, now time.Time) (finding, bool) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if rep := r.peers[id]; now.Sub(rep.at) <= reportLife {
		return rep.Findings[name], true
	}
	return finding{}, false
}

// seesMore reports whether a peer finds fewer nodes down than this sentinel, over
// all groups.
func (r *reports) seesMore(id group.SentinelID) bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	difference := 0
	for _, f := range r.own {
		difference += f.Down
	}
	for _, f := range r.peers[id].Findings {
		difference -= f.Down
	}
	return difference > 0
}

// calm reports whether no sentinel sees anything amiss.
func (r *reports) calm() bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	for _, rep := range r.peers {
		if len(rep.Findings) > 0 {
			return false
		}
	}
	return len(r.own) == 0
}

// report publishes this sentinel's finding, and counts into view the watchers
// that see the master down.
func (w *watch) report(rec *group.Record, view *failover.View, cluster *clusterView, now time.Time) {
	var own finding
	if failover.SDown(rec, *view) {
		own.Master, own.Term = rec.Master, rec.Term
		if w.entry != nil {
			view.Down++
		}
	}
	for _, seen := range view.Nodes {
		if seen.Health == group.Down {
			own.Down++
		}
	}
	wanting := failover.Wanting(rec, *view)
	if w.doubts.wanting.holds(wanting && w.leadTerm == 0, now) && w.lasted(latest(w.doubts.wanting.since, w.since), wantPatience, now) {
		own.Unheard, own.SetVersion = true, rec.Set.Version
	}
	w.s.reports.publish(w.name, own)

	var better, hearer group.SentinelID
	for _, watcher := range rec.Watchers {
		f, fresh := w.s.reports.of(watcher.ID, w.name, now)
		if !fresh || watcher.ID == cluster.self {
			continue
		}
		if f.accuses(rec) {
			view.Down++
		}
		if f.Unheard && f.SetVersion == rec.Set.Version && !wanting && w.leadTerm != 0 {
			hearer = watcher.ID
		}
		if f.Down < own.Down && w.leadTerm != 0 && w.s.reports.seesMore(watcher.ID) {
			better = watcher.ID
		}
	}
	w.yieldIfDeaf(rec, view.Nodes[rec.Master.Addr].InfoAt, hearer, now)
	w.yieldIfBlind(rec, better, now)
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
