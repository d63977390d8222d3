package election

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/picket-ha/picket/internal/group"
)

const (
	// raftTimeout is the heartbeat, election and lease timeout.
	raftTimeout = 250 * time.Millisecond
	// maxBatch is how many entries share one write.
	maxBatch         = 512
	snapshotInterval = 30 * time.Second
	snapshotAfter    = 8192
	trailingLogs     = 8192
)

// cluster is a running Raft, with the links to its other members.
type cluster struct {
	node    *Node
	self    group.SentinelID
	lineage lineage
	raft    *raft.Raft
	store   *store
	trans   *transport
	tasks   *tasks

	readyTerm    atomic.Uint64 // the last in which this node led and passed a barrier
	transferring atomic.Bool
	proposals    atomic.Int64         // requests being carried out
	announced    atomic.Pointer[mark] // the last commit that a leader told of
	catchUp      signal
	peerGone     signal

	mu    sync.Mutex
	links map[group.SentinelID]*link

	// delivery orders the callbacks. It guards inbound, which holds each peer's
	// newest connection to this node.
	delivery sync.Mutex
	inbound  map[group.SentinelID]*wire
}

func (n *Node) startCluster() error {
	self := n.self.Load()
	c := &cluster{
		node:     n,
		self:     self.ID,
		lineage:  self.Cluster,
		store:    n.store,
		tasks:    newTasks(n.tasks.ctx),
		catchUp:  newSignal(),
		peerGone: newSignal(),
		links:    map[group.SentinelID]*link{},
		inbound:  map[group.SentinelID]*wire{},
	}
	conf := raft.DefaultConfig()
	conf.LocalID = raft.ServerID(self.ID)
	conf.Logger = raftLogger(n.log)
	conf.HeartbeatTimeout, conf.ElectionTimeout, conf.LeaderLeaseTimeout = raftTimeout, raftTimeout, raftTimeout
	conf.CommitTimeout = raftTimeout // followers learn of commits over the links
	conf.MaxAppendEntries = maxBatch
	conf.SnapshotInterval, conf.SnapshotThreshold = snapshotInterval, snapshotAfter
	conf.TrailingLogs = cmp.Or(n.cfg.trailingLogs, trailingLogs)
	conf.NoSnapshotRestoreOnStart = true // the fsm has loaded it
	conf.ShutdownOnRemove = false

	c.trans = newTransport(c, conf.Logger)
	logs := raftLog{LogStore: c.store.logs, store: c.store, stored: c.catchUp.raise}
	var err error
	if c.raft, err = raft.NewRaft(conf, n.fsm, logs, n.store.bolt, n.store.snapshots, c.trans); err != nil {
		c.tasks.stop()
		_ = c.trans.Close() // it cannot fail
		return fmt.Errorf("start Raft in %s: %w", n.store.dir, err)
	}
	close(c.trans.started)
	c.raft.RegisterObserver(raft.NewObserver(nil, false, func(o *raft.Observation) bool {
		switch o.Data.(type) {
		case raft.LeaderObservation, raft.RaftState, raft.PeerObservation:
			n.changed.notify()
		}
		return false
	}))
	n.cluster.Store(c)
	for _, task := range []func(context.Context){c.trans.relay, c.watch, c.follow, c.lead, c.succeed} {
		c.tasks.spawn(task)
	}
	n.helloChanged.raise()
	n.changed.notify()
	return nil
}

func (n *Node) stopCluster() {
	c := n.cluster.Swap(nil)
	if c == nil {
		return
	}
	c.tasks.stop()
	_ = c.raft.Shutdown().Error() // it only waits
	n.statusChanged.raise()
	n.helloChanged.raise()
	n.changed.notify()
}

func (c *cluster) leader() group.SentinelID {
	_, id := c.raft.LeaderWithID()
	return group.SentinelID(id)
}

func (c *cluster) leads(term uint64) bool {
	return c.raft.State() == raft.Leader && c.raft.CurrentTerm() == term
}

func (c *cluster) status() Status {
	if !c.node.fsm.established() {
		return Status{}
	}
	s := Status{Cluster: c.lineage.ID, Term: c.raft.CurrentTerm(), Leader: c.leader()}
	s.Leading = s.Leader == c.self && c.readyTerm.Load() == s.Term && c.leads(s.Term)
	return s
}

// servers returns Raft's latest configuration, which must not be changed.
func (c *cluster) servers() []raft.Server {
	return c.raft.GetConfiguration().Configuration().Servers
}

func (c *cluster) has(id group.SentinelID) bool {
	return slices.ContainsFunc(c.servers(), func(s raft.Server) bool { return s.ID == raft.ServerID(id) })
}

// misremembers reports whether Raft counts on entries that it has cleared. That
// happens when it installs a snapshot over a longer log that conflicts with it.
// It would reject everything after the snapshot until it is restarted.
func (c *cluster) misremembers() bool {
	last := c.raft.LastIndex()
	stored, err := c.store.logs.LastIndex()
	return err == nil && stored == 0 && last > c.store.snapshotMark().Index
}

// watch keeps one link to each member, and tells the node's user of changes.
func (c *cluster) watch(ctx context.Context) {
	var status Status
	var members []Member
	c.node.repeat(ctx, pingInterval, func() {
		c.updateLinks()
		s, m := c.status(), c.members()
		if s.Leader != status.Leader && s.Leader != "" {
			c.node.log.Debug().Str("leader", string(s.Leader)).Uint64("term", s.Term).Bool("self", s.Leader == c.self).
				Msg("the sentinels have a leader")
		}
		if s != status || !slices.EqualFunc(m, members, Member.sameState) {
			status, members = s, m
			c.node.statusChanged.raise()
		}
	})
}

// follow applies what the leader says is committed, as soon as the log has it.
func (c *cluster) follow(ctx context.Context) {
	for {
		select {
		case <-c.catchUp:
		case <-ctx.Done():
			return
		}
		if m := c.announced.Load(); m != nil {
			// Raft brings the same entries later, and deals with any fault then.
			_ = c.node.fsm.advance(*m)
		}
	}
}
