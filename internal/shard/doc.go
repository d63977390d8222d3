// Package shard is what sentinels, data servers and tools share about a cluster.
//
// A shard is a sync group that owns slots. The sentinels agree on a [Map] of
// them, through Raft. Their leader sends each node a [Layout], which is the map
// and the shards' records as they all stood at one moment. The node answers with
// a [group.ShardStatus] inside its INFO reply. Tools ask for changes with a [Request].
//
// # Why a slot never has two writers
//
// A node serves its shard's slots only while its layout names its own incarnation
// as the master, in the term in which it leads. That layout is from after its
// promotion, so it shows every move that the shard finished before then.
//
// Within a term, a shard loses slots only to a [Move] that its master has called
// ready. The master has then stopped serving those slots, and every member of the
// target's in-sync set has all their data. It serves them again only if a later map
// says that the move was undone. The switch is one commit, which is refused if the
// record of either shard has changed since the leader checked that both are still
// in the epochs in which the move began. A failover on either side so undoes the move.
//
// Maps and layouts are stored and sent as JSON. Field names and the names of
// enumerated values are therefore part of the stored format.
package shard
