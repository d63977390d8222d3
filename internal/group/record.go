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
	// Shard marks a group of the slot map. Every sentinel watches it, and its nodes
	// follow orders even if the master has no replica.
	Shard bool `json:"shard,omitempty"`

	// Recovered is set by "picket recover". The rest of the record may then be
	// long out of date, until the leader has learned better from the nodes.
	Recovered bool `json:"recovered,omitempty"`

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
	// Stock lists the stock sentinels that are in charge of the group. While
	// there are any, picket follows them and sends the nodes nothing.
	Stock []StockSentinel `json:"stock,omitempty"`
}

// StockSentinel is a Redis or Valkey sentinel.
type StockSentinel struct {
	Addr Addr   `json:"addr"`
	ID   string `json:"id,omitempty"`
	// Met says that it has been heard on the group's nodes, and is more than a
	// line in a config file.
	Met bool `json:"met,omitempty"`
}

// Deferred reports whether stock sentinels are in charge.
func (r *Record) Deferred() bool { return len(r.Stock) > 0 }

// Announcement is the answer to a client that asks for the master.
type Announcement struct {
	Addr  Addr   `json:"addr"`
	Epoch uint64 `json:"epoch"` // Sentinel's config-epoch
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
	c.Stock = slices.Clone(r.Stock)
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
