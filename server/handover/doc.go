// Package handover is the source's side of a move of slots. Package shard says
// how a move fits into the slot map.
//
// The source's master connects to the target's, with the credentials that it would
// use as a replica, and sends
//
//	PICKET IMPORT <map id> <move id>    answered by +OK, or by TRYAGAIN while the target prepares
//	<writes>                            not answered unless they fail, which ends the move
//	PICKET CHECKPOINT [SEAL]            answered by +OK once the in-sync set has all before it
//	PICKET CHECKPOINT STORE             likewise, but by +STORED if a power cut would leave all before the first of these
//
// The writes are ordinary commands: first those that rebuild a snapshot of the slots,
// then those by which the slots have changed since. The target passes them on to its
// replicas and its files like any others. Checkpoints pace the source, so that the
// target's own clients never queue behind much. STORE follows the snapshot, and is
// repeated until the answer is STORED: keys that the source's files hold must not come
// to rest on the target's memory alone. SEAL says that the source has stopped serving
// the slots. A later write takes that back.
package handover
