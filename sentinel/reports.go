package sentinel

import (
	"encoding/json"
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/picket-ha/picket/election"
	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/notify/webhook"
	"github.com/picket-ha/picket/sentinel/failover"
)

const (
	// reportLife is how long a report counts. Peers confirm theirs four times as often.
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

// A sentinel's report has an item for each finding that is not zero, and one for
// its webhooks. Their values are JSON.
const (
	findingPrefix = "group "
	webhooksKey   = "webhooks"
)

// report is what a peer has told so far.
type report struct {
	findings map[string]finding // by group
	webhooks webhook.State
	at       time.Time
}

// reports holds this sentinel's findings, and the latest of each peer.
type reports struct {
	post func(key string, value []byte)
	wake func(name string)
	// hooksHeard is called when a peer's report on its webhooks may have changed.
	hooksHeard func()

	mu    sync.RWMutex
	own   map[string]finding
	peers map[group.SentinelID]report
}

func newReports(post func(key string, value []byte), wake func(name string), hooksHeard func()) *reports {
	return &reports{post: post, wake: wake, hooksHeard: hooksHeard, own: map[string]finding{}, peers: map[group.SentinelID]report{}}
}

func (r *reports) publish(name string, f finding) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var value []byte
	switch {
	case r.own[name] == f:
		return
	case f == finding{}:
		delete(r.own, name)
	default:
		r.own[name] = f
		value, _ = json.Marshal(f) // plain values cannot fail
	}
	r.post(findingPrefix+name, value)
}

// parsed returns the zero value for an item that is withdrawn or does not parse.
func parsed[T finding | webhook.State](value []byte) (item T) {
	if json.Unmarshal(value, &item) != nil {
		return *new(T)
	}
	return item
}

// received takes a peer's news, and wakes the groups for which the peer now says
// something else.
func (r *reports) received(from group.SentinelID, news election.Report) {
	if news.Whole {
		r.lost(from)
	}
	found := map[string]finding{}
	for key, value := range news.Items {
		if name, ok := strings.CutPrefix(key, findingPrefix); ok {
			found[name] = parsed[finding](value)
		}
	}
	hooks, hooksChanged := news.Items[webhooksKey]

	r.mu.Lock()
	rep := r.peers[from]
	if rep.findings == nil {
		rep.findings = map[string]finding{}
	}
	for name, f := range found {
		if rep.findings[name] = f; f == (finding{}) {
			delete(rep.findings, name)
		}
	}
	if hooksChanged {
		rep.webhooks = parsed[webhook.State](hooks)
	}
	if time.Since(rep.at) > reportLife {
		// All that it has said counts again.
		maps.Copy(found, rep.findings)
		hooksChanged = len(rep.webhooks) > 0
	}
	rep.at = time.Now()
	r.peers[from] = rep
	r.mu.Unlock()

	if hooksChanged {
		r.hooksHeard()
	}
	for name := range found {
		r.wake(name)
	}
}

func (r *reports) lost(from group.SentinelID) {
	r.mu.Lock()
	old := r.peers[from]
	delete(r.peers, from)
	r.mu.Unlock()
	for name := range old.findings {
		r.wake(name)
	}
}

// of returns a peer's finding, and reports whether it has a fresh report.
func (r *reports) of(id group.SentinelID, name string, now time.Time) (finding, bool) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if rep := r.peers[id]; now.Sub(rep.at) <= reportLife {
		return rep.findings[name], true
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
	for _, f := range r.peers[id].findings {
		difference -= f.Down
	}
	return difference > 0
}

// calm reports whether no sentinel sees anything amiss.
func (r *reports) calm() bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	for _, rep := range r.peers {
		if len(rep.findings) > 0 {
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
