// Package fault knows the ways to break a group: their names, how a seed
// becomes a plan of them, and how each is brought about and healed.
package fault

import (
	"context"
	"errors"

	"github.com/picket-ha/picket/internal/lab"
)

// harm is the most that a fault does to a group.
type harm int

const (
	toSentinels harm = iota // the servers and their links are left alone
	toService               // servers stall or are cut off, but keep their data
	toData                  // servers lose what they hold in memory
	toAllData               // every server does
)

// Kind is one way to break a group.
type Kind struct {
	Name, Help string
	// Partition is set for a fault that needs network namespaces.
	Partition bool

	// durable faults need servers that sync each write before they acknowledge it.
	durable bool
	// sharded faults need a cluster.
	sharded bool
	// fillsDisk faults need [lab.CanFillDisks].
	fillsDisk bool
	// keepsFiles faults only kill, which costs such servers nothing.
	keepsFiles bool

	harm harm
	// weight is how often a random plan picks it.
	weight int
	// instant faults are over once they are injected, and are not held.
	instant bool
	// fromHealth faults need a healthy group, and cannot follow another.
	fromHealth bool
	inject     func(*trial, context.Context) error
}

// Kinds lists every fault.
var Kinds = []*Kind{
	{Name: "crash", Help: "kill -9 the master", harm: toData, weight: 4, keepsFiles: true, inject: (*trial).crash},
	{Name: "crash-replica", Help: "kill -9 a replica", harm: toData, weight: 2, keepsFiles: true, inject: (*trial).crashReplica},
	{Name: "crash-two", Help: "kill -9 the master and a replica together", harm: toData, weight: 2, keepsFiles: true, inject: (*trial).crashTwo},
	{Name: "crash-with-leader", Help: "kill -9 the master and the Raft leader together", harm: toData, weight: 2, fromHealth: true, inject: (*trial).crashWithLeader},
	{Name: "double-failure", Help: "kill -9 the master, then its successor at its first write", harm: toData, weight: 2, fromHealth: true, inject: (*trial).doubleFailure},
	{Name: "empty-restart", Help: "restart the master at once, with its directory but without its data", harm: toData, weight: 3, instant: true, inject: (*trial).emptyRestart},
	{Name: "wiped-restart", Help: "restart the master at once, as on a new disk", harm: toData, weight: 2, instant: true, inject: (*trial).wipedRestart},
	{Name: "terminate", Help: "SIGTERM the master", harm: toData, weight: 2, fromHealth: true, inject: (*trial).terminate},
	{Name: "terminate-with-leader", Help: "SIGTERM the master and the Raft leader together", harm: toData, weight: 1, fromHealth: true, inject: (*trial).terminateWithLeader},
	{Name: "lagging-replica", Help: "let the preferred replica fall behind, then kill -9 the master", harm: toData, weight: 2, fromHealth: true, inject: (*trial).laggingReplica},
	{Name: "freeze", Help: "SIGSTOP the master", harm: toService, weight: 4, inject: (*trial).freeze},
	{Name: "freeze-replica", Help: "SIGSTOP a replica", harm: toService, weight: 2, inject: (*trial).freezeReplica},
	{Name: "switchover", Help: "SENTINEL FAILOVER", harm: toService, weight: 3, instant: true, inject: (*trial).switchover},
	{Name: "leader-loss", Help: "kill -9 the Raft leader", harm: toSentinels, weight: 2, inject: (*trial).leaderLoss},
	{Name: "freeze-leader", Help: "SIGSTOP the Raft leader", harm: toSentinels, weight: 2, inject: (*trial).freezeLeader},
	{Name: "majority-loss", Help: "kill -9 two of the three sentinels", harm: toSentinels, weight: 2, inject: (*trial).majorityLoss},
	{Name: "sentinels-down", Help: "kill -9 every sentinel", harm: toSentinels, weight: 1, inject: (*trial).sentinelsDown},
	{Name: "kill-all", Help: "kill -9 all processes", harm: toAllData, fromHealth: true, inject: (*trial).killAll},
	{Name: "power-cut", Help: "kill -9 all processes, and start them slowly in any order (--durable)", harm: toData, weight: 6, durable: true, keepsFiles: true, inject: (*trial).powerCut},
	{Name: "disk-full", Help: "fail the master's writes to files (--durable)", harm: toService, weight: 4, durable: true, fillsDisk: true, inject: (*trial).diskFull},
	{Name: "disks-full", Help: "fail every server's writes to files (--durable)", harm: toService, weight: 2, durable: true, fillsDisk: true, inject: (*trial).disksFull},
	{Name: "partition", Help: "cut the master, its clients and a sentinel from the rest", Partition: true, harm: toService, weight: 4, inject: (*trial).partition},
	{Name: "partition-one-way", Help: "drop what the master sends to replicas and sentinels, or what they send to it", Partition: true, harm: toService, weight: 3, inject: (*trial).partitionOneWay},
	{Name: "partition-replicas", Help: "cut the master from its replicas only", Partition: true, harm: toService, weight: 3, inject: (*trial).partitionReplicas},
	{Name: "partition-sentinels", Help: "cut the master and its clients from the sentinels only", Partition: true, harm: toService, weight: 3, inject: (*trial).partitionSentinels},
	{Name: "partition-leader", Help: "cut the Raft leader from the other sentinels", Partition: true, harm: toSentinels, weight: 2, inject: (*trial).partitionLeader},
	{Name: "crash-both", Help: "kill -9 the masters at both ends of a move (--shards)", harm: toData, weight: 3, sharded: true, keepsFiles: true, inject: (*trial).crashBoth},
	{Name: "cancel", Help: "picket cluster cancel (--shards)", harm: toSentinels, weight: 3, sharded: true, instant: true, fromHealth: true, inject: (*trial).cancel},
	{Name: "partition-shards", Help: "cut the masters at the ends of a move from each other (--shards)", Partition: true, harm: toService, weight: 3, sharded: true, inject: (*trial).partitionShards},
}

// Setting is what decides which faults can run.
type Setting struct {
	// NoNamespaces says why partitions are impossible. It is nil if they work.
	NoNamespaces error
	// Durable servers have appendfsync always.
	Durable bool
	// Shards is how many a cluster has, and 0 for one group.
	Shards int
}

// obstacle says why k cannot run, or returns nil.
func (s Setting) obstacle(k *Kind) error {
	switch {
	case k.durable && !s.Durable:
		return errors.New("it needs --durable")
	case k.sharded && s.Shards == 0:
		return errors.New("it needs --shards")
	case k.fillsDisk && !lab.CanFillDisks:
		return errors.New("it needs Linux")
	case k.Partition:
		return s.NoNamespaces
	}
	return nil
}

// mayFollow reports whether k can strike while first lasts, and still leave a
// member of the in-sync set with its data. Once servers are in trouble the set
// may shrink to one, so from then on none may lose what it holds.
func (s Setting) mayFollow(first, k *Kind) bool {
	harmless := k.harm < toData || s.Durable && k.keepsFiles
	return k != first && !k.fromHealth && first.harm != toAllData && (harmless || first.harm == toSentinels)
}
