package sentinel

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/picket-ha/picket/election"
	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/logging"
	"github.com/picket-ha/picket/internal/shard"
	"github.com/picket-ha/picket/internal/status"
	"github.com/picket-ha/picket/internal/task"
	"github.com/picket-ha/picket/monitor"
	"github.com/picket-ha/picket/notify"
	"github.com/picket-ha/picket/notify/history"
	"github.com/picket-ha/picket/notify/webhook"
	"github.com/picket-ha/picket/sentinel/config"
)

// reviewPeriod paces what concerns all groups at once, and is in no hurry.
const reviewPeriod = 2 * time.Second

const (
	maxRounds  = 2 // watches that run at once
	maxGreeted = 16
)

// rankDelay lets many groups that enrol together be ranked once.
const rankDelay = 10 * time.Millisecond

// supervisor is what a sentinel's watches share.
type supervisor struct {
	cfg      *config.Config
	log      *logging.Log
	shutdown func()
	raft     *election.Node
	monitor  *monitor.Monitor
	notifier *notify.Notifier
	history  *history.History
	webhooks *webhook.Sender
	onEntry  []func(status.Entry)
	catalog  *catalog
	reports  *reports
	address  *address
	steward  *steward
	yielding yielding
	rankDue  *time.Timer
	rounds   *task.Queue
	chores   chores

	migration migration

	// cluster is the membership and leadership that the watches go by.
	cluster atomic.Pointer[clusterView]

	// ctx ends the watches, and tasks waits for what they have started.
	ctx   context.Context
	stop  func()
	tasks sync.WaitGroup

	mu      sync.RWMutex
	watches map[string]*watch
}

type clusterView struct {
	self group.SentinelID
	election.Status
	members []election.Member
}

func newSupervisor(cfg *config.Config, log *logging.Log, shutdown func()) (*supervisor, error) {
	s := &supervisor{cfg: cfg, log: log, shutdown: shutdown, watches: map[string]*watch{}}
	s.rounds = task.NewQueue(maxRounds)
	s.notifier = notify.New(log.Logger, cfg.Dir)
	s.webhooks = webhook.New(cfg.Webhooks, webhookPeers{s}, log.Logger)
	s.reports = newReports(s.post, s.wake, s.webhooks.PeersChanged)
	// Peers are dialled only once the catalog has their credentials.
	loaded := make(chan struct{})
	var err error
	s.raft, err = election.Open(election.Config{
		Dir: cfg.Dir, Bind: firstBind(cfg), Port: cfg.MainPort(), Log: log.Logger, Peers: cfg.Peers,
		ServicePort: cfg.ServicePort(), Dial: s.dialPeer,
		Credentials: func() (string, string) { <-loaded; return s.peerCredentials() },
		OnReport:    s.reports.received, OnPeerLost: s.reports.lost,
	})
	if err != nil {
		return nil, err
	}
	s.catalog, err = openCatalog(election.StateDir(cfg.Dir, firstBind(cfg), cfg.MainPort()), cfg)
	close(loaded)
	if err == nil {
		err = s.openHistory(s.catalog.dir)
	}
	if err == nil {
		err = s.openMigration(s.catalog.dir)
	}
	if err != nil {
		return nil, errors.Join(err, s.raft.Close())
	}
	s.ctx, s.stop = context.WithCancel(context.Background())
	s.monitor, s.steward = monitor.New(), newSteward(s)
	s.address = &address{cfg: cfg, set: s.raft.SetAddr}
	s.applyGlobals(s.catalog.globals())
	s.raft.SetQuorum(s.catalog.leastQuorum())
	s.rankDue = time.NewTimer(0)
	s.readCluster()
	for _, rec := range s.raft.Shards().Records {
		s.followShard(rec.Name)
	}
	for _, name := range s.catalog.names() {
		s.tell(name, func(*mailbox) {})
	}
	return s, nil
}

func firstBind(cfg *config.Config) string {
	if len(cfg.Bind) == 0 {
		return ""
	}
	return cfg.Bind[0]
}

func (s *supervisor) peerCredentials() (user, password string) {
	if s.catalog != nil {
		if g := s.catalog.globals(); g.Pass != "" {
			return g.User, g.Pass
		}
	}
	return "", s.cfg.RequirePass
}

func (s *supervisor) applyGlobals(g config.Globals) {
	s.log.SetLevel(g.LogLevel)
	s.address.announce(g.AnnounceIP, g.AnnouncePort)
}

// run passes what happens in the cluster on to the watches, until close.
func (s *supervisor) run() {
	review := time.NewTicker(reviewPeriod)
	defer review.Stop()
	var rousing rousing
	story := resumeStory(s.History(status.Query{}).Entries)
	for {
		select {
		case change, open := <-s.raft.Changes():
			if !open {
				return
			}
			s.dispatch(change)
		case <-s.raft.StatusChanged():
			// While it forms, a cluster is nothing to the watches.
			old := s.cluster.Load()
			if s.readCluster(); old.Cluster != "" || s.cluster.Load().Cluster != "" {
				rousing.begin(s.allWatches())
			}
			s.tellLeader(&story, time.Now())
		case <-rousing.due:
			rousing.wake(nextRoused)
		case <-s.raft.HelloChanged():
			s.greet()
		case <-s.rankDue.C:
			s.raft.SetRank(rank(s.raft.Records(), s.raft.Map()))
		case <-review.C:
			records := s.raft.Records()
			s.raft.SetRank(rank(records, s.raft.Map()))
			s.avoidMasters(records)
			s.tellLeader(&story, time.Now())
		}
	}
}

func (s *supervisor) dispatch(change election.Change) {
	post := func(m *mailbox) { m.changes = append(m.changes, change) }
	if change.Kind == election.Reset {
		s.readCluster()
		for _, name := range s.catalog.names() {
			s.followShard(name)
		}
		s.tellAll(post)
		return
	}
	if change.NewMap != nil {
		s.mapChanged(change)
		return
	}
	if isShard(change.Old) || isShard(change.New) {
		s.steward.rounds.Kick()
	}
	if isShard(change.Old) != isShard(change.New) || change.Kind == election.Replayed {
		s.followShard(change.Name)
	}
	s.tell(change.Name, post)
	// A cluster that has just enrolled nodes must not lose a merge.
	if change.New != nil && change.New.Durability.Ordered() && (change.Old == nil || !change.Old.Durability.Ordered()) {
		s.rankDue.Reset(rankDelay)
	}
}

// post sets one item of this sentinel's report to its peers.
func (s *supervisor) post(key string, value []byte) {
	if err := s.raft.Post(key, value); err != nil {
		s.log.Error().Err(err).Msg("cannot report to the other sentinels")
	}
}

func (s *supervisor) readCluster() {
	s.cluster.Store(&clusterView{self: s.raft.ID(), Status: s.raft.Status(), members: s.raft.Members()})
}

// rank says how much a cluster has to lose if it meets another: first a slot map,
// then the nodes that it owns, then the failovers that it has seen through.
func rank(records []*group.Record, slots *shard.Map) (rank uint64) {
	const owner, sharded = 1 << 63, 1 << 62
	if slots != nil {
		return owner | sharded | slots.Serial
	}
	for _, r := range records {
		if r.Durability.Ordered() {
			rank = max(rank, owner|r.Epoch)
		}
		rank = max(rank, r.Epoch)
	}
	return rank
}

// tell leaves word for a group's watch, which it starts if need be.
func (s *supervisor) tell(name string, word func(*mailbox)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	w := s.watches[name]
	if w == nil {
		if s.ctx.Err() != nil {
			return
		}
		w = newWatch(s, name)
		s.watches[name] = w
	}
	w.post(word)
}

func (s *supervisor) allWatches() []*watch {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.Collect(maps.Values(s.watches))
}

func (s *supervisor) tellAll(word func(*mailbox)) {
	for _, w := range s.allWatches() {
		w.post(word)
	}
}

// greet publishes a new hello at once on a few groups. Peers need hear it only
// once, and the other groups follow in their turn.
func (s *supervisor) greet() {
	s.mu.RLock()
	defer s.mu.RUnlock()
	left := maxGreeted
	for _, w := range s.watches {
		w.post(func(m *mailbox) { m.hello = true })
		if left--; left == 0 {
			return
		}
	}
}

func (s *supervisor) watch(name string) *watch {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.watches[name]
}

func (s *supervisor) wake(name string) {
	if w := s.watch(name); w != nil {
		w.wake()
	}
}

// retire forgets a watch that has nothing to do, unless it has just been woken.
func (s *supervisor) retire(w *watch) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !w.rounds.Retire() {
		return false
	}
	delete(s.watches, w.name)
	return true
}

// close hands leadership over, then stops watching.
func (s *supervisor) close() error {
	err := s.raft.Close()
	s.mu.Lock()
	s.stop()
	watches := slices.Collect(maps.Values(s.watches))
	s.mu.Unlock()
	for _, w := range watches {
		w.rounds.Stop()
	}
	s.steward.rounds.Stop()
	s.tasks.Wait()
	s.monitor.Close()
	s.migration.prober.Close()
	return err
}
