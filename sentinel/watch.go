package sentinel

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/picket-ha/picket/election"
	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/task"
	"github.com/picket-ha/picket/monitor"
	"github.com/picket-ha/picket/notify"
	"github.com/picket-ha/picket/sentinel/config"
	"github.com/picket-ha/picket/sentinel/failover"
	"github.com/picket-ha/picket/sentinel/stock"
)

const (
	// endedLinger is how long the leader still looks at the nodes of a group that
	// nobody watches, which is enough to release them.
	endedLinger = time.Minute
	// endedExpiry is when it deletes the record.
	endedExpiry = time.Hour
	// noteworthy is how long a wait must last to be logged.
	noteworthy = 250 * time.Millisecond
)

// watch looks after one group. Other goroutines use only post, wake and shown.
type watch struct {
	s    *supervisor
	name string
	log  zerolog.Logger

	rounds *task.Task
	mu     sync.Mutex
	mail   mailbox
	shown  atomic.Pointer[shown]

	entry  *entry        // nil unless this sentinel watches the group
	record *group.Record // nil until the cluster has one
	draft  *group.Record // stands in for it until then
	since  time.Time     // as in failover.View
	pruned time.Time     // likewise
	// leadTerm is the Raft term in which this sentinel leads, or 0.
	leadTerm uint64
	nodes    map[group.Addr]*monitor.Node // replaced, never edited

	deadline    time.Time // the earliest that this round has asked for
	flagged     bool      // the master is SDOWN, as clients are told
	wouldCommit bool      // the latest plan changes the record
	turn        choreTurn
	actor       actor
	herald      herald
	doubts      doubts
	company     company

	stopwatch stopwatch

	reason       failover.Reason
	reasonSince  time.Time
	reasonLogged bool
}

// mailbox is what has happened since a watch last looked.
type mailbox struct {
	changes []election.Change
	results []func(*watch)
	hello   bool
}

// shown is what lookups need of a watch.
type shown struct {
	draft      *group.Record
	nodes      map[group.Addr]*monitor.Node
	started    time.Time
	sdown      group.Node // the master, if it is SDOWN
	odown      group.Node // a shard's master, if it is ODOWN
	odownSince time.Time
	wait       string
	troubled   bool // a leader would have something to do
	company    companyShown
}

func newWatch(s *supervisor, name string) *watch {
	w := &watch{s: s, name: name, log: s.log.With().Str("group", name).Logger(), since: time.Now()}
	w.rounds = task.NewIn(s.rounds, w.run)
	w.resumeCompany()
	w.shown.Store(&shown{started: w.since, company: w.company.shown})
	return w
}

func (w *watch) post(word func(*mailbox)) {
	w.mu.Lock()
	word(&w.mail)
	w.mu.Unlock()
	w.wake()
}

func (w *watch) wake() { w.rounds.Kick() }

// wakeAt asks for another round no later than t.
func (w *watch) wakeAt(t time.Time) {
	if !t.IsZero() && (w.deadline.IsZero() || t.Before(w.deadline)) {
		w.deadline = t
	}
}

// lasted reports whether d has passed since start, and if not asks for a round
// when it has.
func (w *watch) lasted(start time.Time, d time.Duration, now time.Time) bool {
	if end := start.Add(d); now.Before(end) {
		w.wakeAt(end)
		return false
	}
	return true
}

// run makes a round, and returns how long the next may wait.
func (w *watch) run() time.Duration {
	if w.s.ctx.Err() != nil {
		return task.UntilKicked
	}
	w.deadline = time.Time{}
	cluster := w.s.cluster.Load()
	if w.round(time.Now()); w.s.cluster.Load() != cluster {
		w.wake() // rousing may have missed the trouble that this round has found
	}
	w.s.chores.decline(w)
	if w.entry == nil && w.record == nil && w.actor.idle() && w.turn == noTurn && w.s.retire(w) || w.deadline.IsZero() {
		return task.UntilKicked
	}
	return time.Until(w.deadline)
}

// current returns the record that the watch goes by.
func (w *watch) current() *group.Record { return stock.Follow(w.agreed(), w.company.followed) }

// agreed returns the committed record, or else the draft.
func (w *watch) agreed() *group.Record {
	if w.record != nil && (!w.record.Ended || w.entry == nil) {
		return w.record
	}
	return w.draft
}

func (w *watch) round(now time.Time) {
	w.mu.Lock()
	mail := w.mail
	w.mail = mailbox{}
	w.mu.Unlock()

	cluster := w.s.cluster.Load()
	w.readCatalog()
	for _, result := range mail.results {
		result(w)
	}
	for _, change := range mail.changes {
		w.take(change, cluster, now)
	}
	if term := leadTerm(cluster); term != w.leadTerm {
		w.leadTerm, w.since = term, time.Now()
	}
	rec := w.current()
	w.attend(rec, mail.hello, now)
	if rec == nil {
		w.partCompany()
		w.s.reports.publish(w.name, finding{})
		return
	}
	view := w.view(rec, cluster)
	w.report(rec, &view, cluster, now)
	w.flagged = w.flagsDown(rec, view, cluster, now)
	w.herald.observe(w, rec, view, cluster, now)
	w.decide(rec, view, cluster, now)
	w.show(rec, view)
	if events := w.herald.take(); w.entry != nil {
		w.s.notifier.Emit(events...)
	}
}

func leadTerm(cluster *clusterView) uint64 {
	if cluster.Leading {
		return cluster.Term
	}
	return 0
}

// readCatalog notices MONITOR, REMOVE and SET.
func (w *watch) readCatalog() {
	old, e := w.entry, w.s.catalog.entry(w.name)
	if e == old {
		return
	}
	w.entry = e
	if e == nil {
		w.draft, w.herald = nil, herald{}
		w.s.notifier.SetScripts(w.name, notify.Scripts{})
		return
	}
	w.s.notifier.SetScripts(w.name, e.Local.Scripts)
	if old == nil || old.Seed != e.Seed {
		w.draft = w.s.catalog.draft(w.name, e)
		return
	}
	w.draft = w.draft.Clone()
	w.draft.Settings = e.Settings
}

// take moves on to a newly committed record.
func (w *watch) take(change election.Change, cluster *clusterView, now time.Time) {
	old := w.current()
	if change.Kind == election.Reset && old != nil && w.entry != nil {
		w.draft = redraft(old)
	}
	if change.Kind == election.Reset {
		w.actor.awaited = 0
	}
	w.record = change.New
	rec := w.current()
	if old == nil || rec == nil {
		return
	}
	if failover.StageOf(old) != failover.StageOf(rec) {
		// The change was committed before this reading, though perhaps not before now.
		w.since = time.Now()
	}
	if len(rec.Replicas) < len(old.Replicas) {
		w.pruned = time.Now()
	}
	if change.Kind != election.Replayed {
		live, first := change.Kind == election.Live && old.Version != 0, len(w.herald.events)
		w.herald.recorded(old, rec, live, cluster, now)
		w.chronicle(old, rec, live, now)
		for i := first; i < len(w.herald.events); i++ {
			w.herald.events[i].Origin = notify.Origin{Agreed: rec.Version, Late: change.Kind != election.Live}
		}
	}
	if old.Announced.Addr != rec.Announced.Addr {
		for _, n := range w.nodes {
			n.RefreshSoon()
		}
	}
}

// attend watches the nodes of rec, and no others. A leader also watches groups
// that it was never told of, since only it can act on them.
func (w *watch) attend(rec *group.Record, hello bool, now time.Time) {
	var wanted []group.Node
	if w.entry != nil || rec != nil && w.leadTerm != 0 && (!rec.Ended || !w.lasted(w.since, endedLinger, now)) {
		wanted = rec.Nodes()
	}
	var local config.Local
	if w.entry != nil {
		local = w.entry.Local
	}
	if len(wanted) != len(w.nodes) || slices.ContainsFunc(wanted, func(n group.Node) bool { return w.nodes[n.Addr] == nil }) {
		gone := maps.Clone(w.nodes)
		nodes := make(map[group.Addr]*monitor.Node, len(wanted))
		for _, n := range wanted {
			if nodes[n.Addr] = gone[n.Addr]; nodes[n.Addr] == nil {
				nodes[n.Addr] = w.watchNode(n.Addr, rec.Settings, local)
			}
			delete(gone, n.Addr)
		}
		w.nodes = nodes
		for _, n := range gone {
			w.s.tasks.Go(n.Stop)
		}
	}
	for _, n := range w.nodes {
		n.Update(rec.Settings, local.Renamed)
		n.KeepHelloPeriod(w.company.shown.hello.Picket)
		n.SetActing(w.leadTerm != 0)
		if hello {
			n.Hello()
		}
	}
}

func (w *watch) watchNode(addr group.Addr, settings group.Settings, local config.Local) *monitor.Node {
	return w.s.monitor.Watch(monitor.Config{
		Addr: addr, Settings: settings, Renames: local.Renamed, Log: w.log, Dial: w.s.dialNode,
		OnChange: w.wake,
		OnHello:  w.heard,
		Hellos: func(localIP string) []string {
			w.s.address.saw(localIP)
			if hello := w.s.raft.Hello(w.name); hello != "" {
				return []string{hello, w.stockHello()}
			}
			return nil
		},
	})
}

func observe(nodes map[group.Addr]*monitor.Node) map[group.Addr]group.Observation {
	seen := make(map[group.Addr]group.Observation, len(nodes))
	for addr, n := range nodes {
		seen[addr] = n.Observation()
	}
	return seen
}

func (w *watch) view(rec *group.Record, cluster *clusterView) failover.View {
	view := failover.View{Cluster: cluster.Cluster, Nodes: observe(w.nodes), Busy: w.actor.busy(), Since: w.since, Pruned: w.pruned}
	// Another cluster's picket nodes still get hellos, so that the two can merge.
	strangers := failover.Strangers(rec, view)
	for addr, n := range w.nodes {
		info := view.Nodes[addr].Info
		n.Mute(slices.Contains(strangers, addr) && (info.Picket == nil || info.Picket.Group != w.name))
	}
	return view
}

// decide brings the record in line with this sentinel's configuration and, on
// the leader, the group in line with the record.
func (w *watch) decide(rec *group.Record, view failover.View, cluster *clusterView, now time.Time) {
	if cluster.Leader != "" {
		w.actor.propose(w, enlisted(w.record, w.draft, cluster.self, w.entry), now)
	}
	if w.defers(view, cluster, now) {
		return
	}
	if rec != w.record {
		// Where there is a leader, its record is about to replace the draft.
		if explored := failover.Explore(rec, view); explored != nil && cluster.Leader == "" {
			w.herald.recorded(rec, explored, false, cluster, now)
			w.draft = explored
			w.wake()
		}
		return
	}
	d := failover.Plan(rec, view, now)
	w.wouldCommit = d.Commit != nil
	w.wakeAt(d.Wake)
	w.explain(d.Reason, now)
	if w.leadTerm == 0 {
		return
	}
	w.actor.carryOut(w, rec, view, d, now)
	w.actor.propose(w, withoutFormerMembers(rec, cluster.members), now)
	if rec.Ended && w.lasted(w.since, endedExpiry, now) {
		w.actor.expire(w, rec, now)
	}
}

// explain logs what the leader waits for, once that has lasted.
func (w *watch) explain(reason failover.Reason, now time.Time) {
	if reason != w.reason {
		w.reason, w.reasonSince, w.reasonLogged = reason, now, false
	}
	if reason.Kind == failover.Healthy || w.reasonLogged || w.leadTerm == 0 || !w.lasted(w.reasonSince, noteworthy, now) {
		return
	}
	w.reasonLogged = true
	if reason.Obstacle() {
		w.s.notifier.Emit(subject(w.record).Blocked(reason.String()))
	} else if !w.awaitsFirstDial() {
		w.log.Info().Msg(reason.String())
	}
}

// awaitsFirstDial reports whether a node has yet to have its turn, as thousands
// may after a start. To wait for that is no news.
func (w *watch) awaitsFirstDial() bool {
	for _, seen := range observe(w.nodes) {
		if seen.PingSent.IsZero() && seen.LastReply.IsZero() {
			return true
		}
	}
	return false
}

func (w *watch) show(rec *group.Record, view failover.View) {
	next := shown{draft: w.draft, nodes: w.nodes, started: w.shown.Load().started, odownSince: w.herald.odownSince, company: w.company.shown}
	next.troubled = w.flagged || view.Down > 0 || rec.Changing() || rec.Request != nil || w.wouldCommit || mayHoldWrites(rec, view)
	if w.flagged {
		next.sdown = rec.Master
	}
	if w.reason.Kind != failover.Healthy && rec == w.record {
		next.wait = w.reason.String()
	}
	if rec.Shard && failover.ODown(rec, view) {
		next.odown = rec.Master
	}
	w.shown.Store(&next)
	if rec.Shard && w.leadTerm != 0 {
		w.s.steward.rounds.Kick()
	}
}
