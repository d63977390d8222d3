package api

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/shard"
	"github.com/picket-ha/picket/internal/status"
	"github.com/picket-ha/picket/sentinel/config"
	"github.com/picket-ha/picket/sentinel/stock"
)

// Backend is the sentinel behind the commands. Any number of connections call
// it at once, and none holds a lock of this package meanwhile.
//
// The calls without a context answer from memory, and wait for no commit or
// node. Those that take one may wait until it ends. When one of them returns
// nil, this sentinel's views should show the change. Its events are for the
// backend to emit. It fails with one of this package's errors, optionally
// wrapped as "%w: why", or else with any error, whose text the client sees.
type Backend interface {
	Self() Self
	// Group returns a group that this sentinel watches.
	Group(name string) (View, bool)
	// Groups returns all of them, in any order, in a slice that the caller owns.
	Groups() []View
	// Status describes the groups that it knows among names, or else all of them.
	Status(names ...string) status.Cluster
	// Freshen has the nodes of those groups read again, if they are few, and waits
	// for that for a moment.
	Freshen(ctx context.Context, names ...string)
	History(q status.Query) status.History

	// Monitor makes this sentinel a watcher. It fails with [ErrDuplicate] if it
	// is one already.
	Monitor(ctx context.Context, name string, seed group.Addr, settings group.Settings) error
	// Remove withdraws this sentinel as a watcher.
	Remove(ctx context.Context, name string) error
	// Set applies all of the changes, or none.
	Set(ctx context.Context, name string, changes []config.Change) error
	// Reset prunes the dead entries of these groups.
	Reset(ctx context.Context, names []string) error
	// Failover returns once the request is accepted, and does not wait for the
	// new master. It fails with [ErrInProgress] or [ErrNoGoodReplica].
	Failover(ctx context.Context, name string, request group.Request) error
	// Pause suspends automatic failover for d from now. Zero ends a pause.
	Pause(ctx context.Context, name string, d time.Duration) error
	// ForgetReplica and ForgetSentinel drop one that this sentinel sees down.
	ForgetReplica(ctx context.Context, name string, addr group.Addr) error
	ForgetSentinel(ctx context.Context, id group.SentinelID) error
	// Reshard carries out a request about the slot map, and returns the map that results.
	Reshard(ctx context.Context, req shard.Request) (*shard.Map, error)
	// SetGlobals replaces [Self.Globals]. Calls do not overlap.
	SetGlobals(ctx context.Context, globals config.Globals) error

	// Vote answers a stock sentinel that stands for election, with the vote that
	// holds in the group, or with none. It may wait for the disk.
	Vote(name string, asked stock.Vote) stock.Vote

	// Peer takes over a connection that sent "PICKET PEER args...". It writes
	// the reply and, at any later time, closes conn. The caller has given the
	// password, if there is one; trusted is false for a remote caller in
	// protected mode. Peer may block, but only until the sentinel stops.
	Peer(conn net.Conn, args []string, trusted bool)
	// Shutdown asks the sentinel to stop, and does not wait.
	Shutdown()
}

// The errors of a [Backend] for which clients expect certain words.
var (
	ErrNoSuchGroup   = errors.New("no such group")
	ErrDuplicate     = errors.New("the group is already monitored")
	ErrInProgress    = errors.New("a failover is in progress")
	ErrNoGoodReplica = errors.New("no replica can be promoted")
	// ErrNoLeader says that nothing was changed, for lack of a Raft leader.
	ErrNoLeader = errors.New("no leader")
)

// RaftRole is a sentinel's part in the Raft cluster.
type RaftRole string

// The roles. A Forming sentinel belongs to no cluster yet.
const (
	Forming   RaftRole = "forming"
	Follower  RaftRole = "follower"
	Candidate RaftRole = "candidate"
	Leader    RaftRole = "leader"
)

// Self is what a sentinel knows of itself.
type Self struct {
	ID      group.SentinelID
	Cluster group.ClusterID // empty while forming
	Role    RaftRole
	Leader  group.Addr // zero if there is none
	Voters  int
	Globals config.Globals
}

// View is one sentinel's knowledge of one group at one moment. Nothing that it
// refers to is changed afterwards.
type View struct {
	// Record is the last committed record or, before there is one, a record
	// made from the config file.
	Record *group.Record
	// Seen holds this sentinel's observations. A node may be missing.
	Seen map[group.Addr]group.Observation
	// ODownSince is zero unless the master is ODOWN.
	ODownSince time.Time
	// Peers are the other sentinels that watch the group.
	Peers []Peer
	Local config.Local
	// Wait says what a failover is waiting for, or is empty. It holds no secret.
	Wait string
	// Since is when this sentinel began to watch. The age of a reply that never
	// came counts from then.
	Since time.Time
}

// Peer is another sentinel.
type Peer struct {
	ID    group.SentinelID
	Addr  group.Addr
	Voter bool
	// Seen needs only Health, Connected, DownSince and LastOK.
	Seen group.Observation
	// MasterDown says that it reports the group's master SDOWN.
	MasterDown bool
	// Stock marks a Redis or Valkey sentinel, and Electable one that has the
	// votes for a failover.
	Stock, Electable bool
}
