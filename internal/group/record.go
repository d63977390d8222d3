package group

import (
	"slices"
	"time"
)

// RunID is a node's run_id. It names one incarnation: a process, and so the
// data that this process has held without a break.
type RunID string

// NodeID names a picket node across its restarts. It lives in the node's dir.
type NodeID string

// SentinelID names a member of the sentinels' Raft cluster.
type SentinelID string

// ClusterID names a Raft cluster of sentinels.
type ClusterID string

// Node is a data node as it was last recognised. Run is empty until the node
// has been seen, and ID is empty for stock Redis and Valkey.
type Node struct {
	Addr Addr   `json:"addr"`
	Run  RunID  `json:"run,omitempty"`
	ID   NodeID `json:"id,omitempty"`
	// Seed marks an address that a "sentinel monitor" line gave, and at which no
	// node of the group has been seen yet.
	Seed bool `json:"seed,omitempty"`
}

// Record is all that the sentinels have agreed about a group. A record that
// has been committed is shared and never changed: edit a [Record.Clone].
type Record struct {
	Name string `json:"name"`
	// Version is the Raft index of the commit that wrote this record. A
	// proposal carries the version it was derived from, 0 for a new group, and
	// is refused unless that is still the current one.
	Version  uint64    `json:"version"`
	Settings Settings  `json:"settings"`
	Watchers []Watcher `json:"watchers"`
	// Ended is set when the last watcher has left. The record stays, since tools
	// remove a group only to add it again, and its epochs must never be reused.
	Ended bool `json:"ended,omitempty"`

	// Epoch grows with every attempt to change the master. Each epoch has at
	// most one master.
	Epoch uint64 `json:"epoch"`
	// Term is the epoch in which Master was chosen.
	Term     uint64  `json:"term"`
	Master   Node    `json:"master"`
	Replicas []Node  `json:"replicas"`
	History  History `json:"history"`
	// Abandoned are replication ids that a master once had, but that do not lead
	// to History. A node that returns with one is still the group's own.
	Abandoned []string `json:"abandoned,omitempty"`
	// Announced is what clients are told. It follows Master once Master is
	// known to take writes, and is there to stay.
	Announced Announcement `json:"announced"`

	Durability Durability `json:"durability"`
	Set        Set        `json:"set"`
	// Retired is the previous master, if it was fenced before Master was
	// chosen. It serves no reads, so nobody need wait out its lease.
	Retired RunID `json:"retired,omitempty"`

	Failover Failover `json:"failover"`
	// Request is a wish for a new master that the leader has yet to take up.
	Request *Request `json:"request,omitempty"`
	// PausedUntil is the end of a maintenance pause, during which the sentinels
	// change no node's role unless they are asked to.
	PausedUntil time.Time `json:"pausedUntil,omitzero"`
}

// Announcement is the answer to a client that asks for the master.
type Announcement struct {
	Addr  Addr   `json:"addr"`
	Epoch uint64 `json:"epoch"` // Sentinel's config-epoch
}

// Settings are a group's tunables. They are the same on every sentinel.
type Settings struct {
	Quorum          int           `json:"quorum"`
	DownAfter       time.Duration `json:"downAfter"`
	FailoverTimeout time.Duration `json:"failoverTimeout"`
	ParallelSyncs   int           `json:"parallelSyncs"`
	// FailoverOnCrash makes a node SDOWN as soon as its process is gone.
	FailoverOnCrash bool `json:"failoverOnCrash"`
	// Async keeps a group of picket servers from becoming [Sync].
	Async    bool   `json:"async"`
	AuthUser string `json:"authUser,omitempty"`
	AuthPass string `json:"authPass,omitempty"`
}

// DefaultSettings returns what a bare "sentinel monitor" line gives.
func DefaultSettings(quorum int) Settings {
	return Settings{
		Quorum:          quorum,
		DownAfter:       30 * time.Second,
		FailoverTimeout: 3 * time.Minute,
		ParallelSyncs:   1,
		FailoverOnCrash: true,
	}
}

// Watcher is a sentinel that was told to monitor the group.
type Watcher struct {
	ID SentinelID `json:"id"`
	// Configured is what its config file said when it last started. It tells
	// an edit of the file from a setting that was changed at run time.
	Configured Settings `json:"configured"`
}

// Durability is the promise that a group makes for acknowledged writes.
type Durability string

// The durabilities. A group goes from Async through Enrolling to Sync, and
// back only when an operator asks.
const (
	// Async is Redis's replication: a crash can lose acknowledged writes.
	Async Durability = "async"
	// Enrolling nodes follow orders, but no replica has joined the set yet.
	Enrolling Durability = "enrolling"
	// Sync keeps every acknowledged write on every member of the set.
	Sync Durability = "sync"
)

// Ordered reports whether the group's picket nodes are driven by orders,
// rather than by SLAVEOF.
func (d Durability) Ordered() bool { return d == Enrolling || d == Sync }

// Set is the in-sync set. The master is a member without being listed.
type Set struct {
	Version  uint64 `json:"version"`
	Replicas []Node `json:"replicas"`
}

// Has reports whether the incarnation run is one of the set's replicas.
func (s Set) Has(run RunID) bool {
	return slices.ContainsFunc(s.Replicas, func(n Node) bool { return n.Run == run })
}

// Phase is the stage that a change of master has reached.
type Phase string

// The phases. A failover goes through Fencing and Promoting; a switchover
// through Draining and Promoting.
const (
	// Steady means that no change is under way.
	Steady Phase = "steady"
	// Fencing stops all replication, so that offsets can be compared.
	Fencing Phase = "fencing"
	// Draining stops the master's writes until the target has them all.
	Draining Phase = "draining"
	// Promoting waits for the chosen node to say that it is the master.
	Promoting Phase = "promoting"
	// Relaying lets the target catch up from a master that is not announced,
	// and was promoted only because it had the most data.
	Relaying Phase = "relaying"
)

// Cause is why a change of master began.
type Cause string

// The causes.
const (
	CauseDown      Cause = "down"      // the master is ODOWN
	CauseRestarted Cause = "restarted" // the master came back with less than a replica has
	CauseDemoted   Cause = "demoted"   // the master says that it is a replica
	CauseIsolated  Cause = "isolated"  // the master has lost replicas that the sentinels reach
	CauseLeaving   Cause = "leaving"   // the master is shutting down
	CauseRequested Cause = "requested" // SENTINEL FAILOVER
	CauseByHand    Cause = "by-hand"   // an operator changed the roles on the nodes
)

// Failover is the change of master that is under way or, in the Steady phase,
// the one that ended last.
type Failover struct {
	Phase Phase `json:"phase"`
	Cause Cause `json:"cause,omitempty"`
	// Target is the node that is to end up as master, when that is not Master.
	Target Addr `json:"target,omitzero"`
	// Unfit says that Master has replica-priority 0. It was promoted to pass its
	// data on, and is never announced.
	Unfit bool `json:"unfit,omitempty"`
	// Force allows a master that is not a member of the in-sync set.
	Force bool `json:"force,omitempty"`
	// Tries counts the switchovers for this request that have been rolled back.
	Tries int `json:"tries,omitempty"`
	// Lossy says that a Sync group got such a master.
	Lossy bool `json:"lossy,omitempty"`
}

// Request is a wish for a new master: an operator's, or a leaving master's.
type Request struct {
	Cause  Cause `json:"cause"`
	Target Addr  `json:"target,omitzero"` // zero leaves the choice to the sentinels
	Force  bool  `json:"force,omitempty"`
	Tries  int   `json:"tries,omitempty"`
}

// NewRecord returns the first record of a group. seed is only a way in: the
// leader finds the real master from there.
func NewRecord(name string, seed Addr, settings Settings) *Record {
	return &Record{
		Name:       name,
		Settings:   settings,
		Master:     Node{Addr: seed, Seed: true},
		Announced:  Announcement{Addr: seed},
		Durability: Async,
		Failover:   Failover{Phase: Steady},
	}
}

// Clone returns a copy that shares nothing that may be edited.
func (r *Record) Clone() *Record {
	c := *r
	c.Watchers = slices.Clone(r.Watchers)
	c.Replicas = slices.Clone(r.Replicas)
	c.History = slices.Clone(r.History)
	c.Abandoned = slices.Clone(r.Abandoned)
	c.Set.Replicas = slices.Clone(r.Set.Replicas)
	if r.Request != nil {
		c.Request = new(*r.Request)
	}
	return &c
}

// Nodes returns the master, then the replicas.
func (r *Record) Nodes() []Node {
	return append([]Node{r.Master}, r.Replicas...)
}

// Node returns the master or replica at addr.
func (r *Record) Node(addr Addr) (Node, bool) {
	if r.Master.Addr == addr {
		return r.Master, true
	}
	for _, n := range r.Replicas {
		if n.Addr == addr {
			return n, true
		}
	}
	return Node{}, false
}

// WatchedBy reports whether the sentinel id monitors the group.
func (r *Record) WatchedBy(id SentinelID) bool {
	return slices.ContainsFunc(r.Watchers, func(w Watcher) bool { return w.ID == id })
}

// Changing reports whether a change of master is under way or asked for.
func (r *Record) Changing() bool {
	return r.Failover.Phase != Steady || r.Request != nil
}
