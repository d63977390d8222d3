// Package election is the sentinels' Raft: a replicated compare-and-set store
// of group records and the slot map, the membership of the cluster that holds it,
// and a channel for reports between its members. It knows nothing about failover.
// docs/raft.md describes forming, merging and replacement.
//
// Raft knows a member by its id alone, which also serves as its Raft address.
// Network addresses are looked up at each dial, so they can change without a
// quorum.
//
// # Stored formats
//
// A log entry is the JSON of [command], and a snapshot the JSON of [image].
// Both begin with "format", which is 2 if they hold a slot map and otherwise 1. A
// member that meets a format it does not know stops, for skipping it would leave
// members with different records.
//
// The file "committed" holds the index and term of the last entry known to be
// committed, as two big-endian 64-bit words. It is a hint that is checked
// against the log, so it needs neither a checksum nor an fsync.
//
// member.json is the [identity], written by package statefile with format 1. It
// names the directory that holds the rest: "committed", the log in raft.db as
// hashicorp/raft-boltdb keeps it, and hashicorp/raft's snapshots/.
//
// # Wire format
//
// A connection starts as RESP: an optional AUTH, then
//
//	PICKET PEER <protocol> <JSON of offer>
//
// which is answered by a simple string with the JSON of [answer]. What follows
// depends on the offer's purpose: nothing, hashicorp/raft's own protocol, or
// frames, each a big-endian 32-bit length and the JSON of [frame].
//
// A hello on the data nodes is one line without commas:
//
//	picket <protocol> <id> <host:port> <token> <cluster>/<generation> <group>
package election
