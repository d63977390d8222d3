// Package stock lets picket watch a group beside stock Redis and Valkey
// sentinels, so that either kind can replace the other one process at a time.
//
// Stock sentinels cannot be told to stand back, so picket does: while one of
// them can be elected, they are in charge. picket then passes for one of them.
// It publishes their [Hello], votes, and follows the master that they name, but
// sends the nodes nothing. Who is in charge is part of the group's record, so
// the Raft leader cannot act while a majority of picket's sentinels vote.
//
// A [Roster] holds what one sentinel knows of a group's stock sentinels, and
// [Decide], [Follow] and [Advertised] judge by it. They read no clock and open
// no socket. A [Prober] asks the stock sentinels how they are, and the [Ledger]
// keeps what must outlive a restart: stock.json holds the latest vote and
// [Claim] of each group, by name.
//
// With no stock sentinel about, nothing here sends, waits or writes.
package stock
