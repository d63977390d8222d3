// Package sharding decides what the sentinels do with the slot map.
//
// [Apply] turns an operator's request into a change of the map, [Plan] takes the
// moves in it one phase further, and [Layout] is what the nodes are told. All are
// pure functions. Each move's phase is in the map and each master's progress is in
// its INFO, so a new leader carries on from wherever the last one stopped.
//
//	Queued -> Copying -> Switched -> (gone)
//	Queued -> Copying -> Undone -> Queued
//
// A move records the epochs of its two groups when both are steady. Package failover
// gives a steady, ordered group a new epoch before it changes its master or its term,
// so equal epochs mean the same two processes. The one exception is a record that was
// recovered, and the end of a recovery undoes every move that was copying.
package sharding
