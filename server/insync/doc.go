// Package insync holds a data server's decisions about durability: what it
// does under the sentinels' orders, which replicas it waits for, and when a
// held reply may go. It has no I/O, clock or goroutine, so that a simulator can
// drive the same code as the server.
//
// The invariant is that every acknowledged write is on every member of the
// in-sync set that the sentinels have recorded. A master keeps it by always
// waiting for a superset of that set: it waits for a replica before it asks to
// add it, and stops only after it has seen a set version without it.
//
// # What the driver does
//
// One goroutine owns a [Node]. Times come from a monotonic clock that is
// positive and runs through suspend.
//
// Orders. Pass each to [Node.Apply], and carry out the [Change] before any
// other command runs. At start, carry out [Node.Start].
//
// Commands that touch the keyspace. Ask [Node.Admit] first. After running one,
// take a gate from [Node.Wrote] if it added a change of data to the stream, and
// from [Node.Read] if not, even if it failed. Send the reply only once
// [Node.Open] says so. Gates may open after Apply and [Node.Acked]. Call Wrote
// too for changes that no client asked for, such as expiry. The stream's offset
// must advance with every write, replicas or none, and must stand still unless
// [Node.Streams].
//
// As a master. A picket replica presents its [Link] before PSYNC; go on only if
// [Node.Accept] agrees, and close any older link of that incarnation first.
// Report what the link sends to Acked, and its end to [Node.Lost]. A PSYNC
// without a Link is served unless [Node.Guarded], and never counts. Call
// [Node.Tick] once per turn of the event loop, after reading and before
// writing. Beats travel on the link behind the stream's bytes so far, between
// commands, and are no part of the offset or the backlog.
//
// As a replica. While [Node.Link] returns one, present it and sync only from a
// master that accepts it. Replace the data of a full sync atomically. Once in
// sync, pass beats to [Node.Beat], and send [Node.Ack] at once, then after every
// read from the link, even of part of a command, and at no other time: silence
// is how a master sees that its bytes do not arrive.
//
// With files. Store a [Mark] from [Node.Stamp] beside the data, and pass it to
// [Node.Restore] after loading. Call [Node.Synced] when a master begins to feed
// the node, and [Node.Diverged] if its stream cannot be applied. While the stored
// mark is whole, no reply and no Ack may leave before what it covers is synced,
// the mark included. Withhold all of an Ack: the master then drops the replica.
//
// # The stored mark
//
// A mark is one JSON object: "format", which is [MarkFormat], and the fields of
// [Mark] that are not zero. A higher format is refused with [ErrNewerMark].
package insync
