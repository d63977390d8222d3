// Package status holds the documents in which a sentinel describes itself to
// operators: the [Cluster] as it is now, and each [Entry] of its history.
//
// They are served as JSON to the command-line tools, over HTTP and to webhooks,
// so field names and enumerated values are an interface. They hold no secret.
// Names, addresses and problems are other people's text: escape them for
// whatever displays them.
package status

import (
	"time"

	"github.com/picket-ha/picket/internal/group"
)

// Cluster is the sentinels and their groups, as one sentinel sees them.
type Cluster struct {
	Time    time.Time        `json:"time"`
	Version string           `json:"version"` // of picket, on the sentinel that answers
	Self    group.SentinelID `json:"self"`
	// ID is empty until the sentinels have found each other.
	ID group.ClusterID `json:"id,omitempty"`
	// Leader is empty while there is none.
	Leader    group.SentinelID `json:"leader,omitempty"`
	Term      uint64           `json:"term"`
	Sentinels []Sentinel       `json:"sentinels"` // by address
	Groups    []Group          `json:"groups"`    // by name
	// SlotMap is nil unless some groups are the shards of a cluster. A document
	// about chosen groups has none.
	SlotMap *SlotMap `json:"slotMap,omitempty"`
}

// Sentinel is a member of the cluster.
type Sentinel struct {
	ID    group.SentinelID `json:"id"`
	Addr  group.Addr       `json:"addr"`
	Voter bool             `json:"voter"`
	// Up says that the sentinel that answers reaches this one, and Problem why not.
	Up      bool   `json:"up"`
	Problem string `json:"problem,omitempty"`
}

// Group is a master and its replicas.
type Group struct {
	Name       string     `json:"name"`
	Master     group.Addr `json:"master"` // as clients are told
	Epoch      uint64     `json:"epoch"`
	Protection Protection `json:"protection"`
	// Enrolling says that the group is about to become [Sync].
	Enrolling bool `json:"enrolling,omitempty"`
	// Phase is "steady" unless the master is being changed.
	Phase  group.Phase `json:"phase"`
	Quorum int         `json:"quorum"`
	// Watchers counts the sentinels that monitor the group, and WatchersUp those
	// of them that are up.
	Watchers    int       `json:"watchers"`
	WatchersUp  int       `json:"watchersUp"`
	PausedUntil time.Time `json:"pausedUntil,omitzero"`
	// Wait says what the sentinels are waiting for, if anything.
	Wait      string    `json:"wait,omitempty"`
	Nodes     []Node    `json:"nodes"` // the master, then the replicas by address
	Readiness Readiness `json:"readiness"`
}

// Protection says what becomes of acknowledged writes if the master is lost.
type Protection string

// The protections.
const (
	// Sync has every acknowledged write on at least one replica.
	Sync Protection = "sync"
	// Async has replicas, which may lack the latest writes.
	Async Protection = "async"
	// Unprotected has no replica that keeps up with the master.
	Unprotected Protection = "unprotected"
)

// Node is a data node.
type Node struct {
	Addr    group.Addr `json:"addr"`
	Role    Role       `json:"role"` // in the group's record, whatever the node says
	State   State      `json:"state"`
	Problem string     `json:"problem,omitempty"`
	// Picket is false for Redis and Valkey, and for a node that was never seen.
	Picket bool `json:"picket"`
	// InSync says that the node is a member of the in-sync set, as the master of
	// a sync group is.
	InSync bool  `json:"inSync"`
	Offset int64 `json:"offset"`
	// Lag is how many bytes of the master's stream a replica had yet to
	// acknowledge at the last probe. It is nil if that is not known.
	Lag      *int64 `json:"lagBytes,omitempty"`
	Priority int    `json:"priority"`
}

// Role is a node's part in its group.
type Role string

// The roles.
const (
	Master  Role = "master"
	Replica Role = "replica"
)

// State is how a node is doing.
type State string

// The states.
const (
	Up       State = "up"
	Unknown  State = "unknown" // it has not answered yet, or not lately
	Down     State = "down"
	Denied   State = "denied"   // it refuses the sentinel's credentials or commands
	Loading  State = "loading"  // it is reading its data, from disk or in a full sync
	Unlinked State = "unlinked" // a replica that gets nothing from the master, or a master that takes no writes
	Stranger State = "stranger" // it belongs to another deployment
)

// Readiness answers: if the master died now, would a failover work?
type Readiness struct {
	Ready bool `json:"ready"`
	// Successor is the node that would be the master, if Ready.
	Successor group.Addr `json:"successor,omitzero"`
	// Obstacles is empty if Ready.
	Obstacles []Obstacle `json:"obstacles,omitempty"`
	// Risks would prevent it only if more were lost than the master's process.
	Risks []Obstacle `json:"risks,omitempty"`
}

// Changing is the kind of the obstacle that a change of master is, from when it is
// asked for until it ends.
const Changing = "changing"

// Obstacle is something that would prevent a failover.
type Obstacle struct {
	// Kind is a word for programs, such as "no-majority" or "paused".
	Kind    string `json:"kind"`
	Problem string `json:"problem"`
	Remedy  string `json:"remedy"`
}
