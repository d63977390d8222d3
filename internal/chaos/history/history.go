// Package history judges what clients saw: which acknowledged writes are gone,
// which reads were stale, and whether a register behaved as a single copy
// would. It does no I/O.
package history

import "time"

// Outcome is what a client knows about a command that it has tried.
type Outcome uint8

// The outcomes.
const (
	// Unknown commands got no answer. They may have run, or may yet run.
	Unknown Outcome = iota
	// Acknowledged commands were answered with success.
	Acknowledged
	// Refused commands certainly did not run: they were never sent, or the
	// server said so.
	Refused
)

// Op is one read or write of a register.
type Op struct {
	Client string
	Write  bool
	// Value is what was written or read. No two writes of a register have the
	// same value, and 0 stands for a register that was never written.
	Value   int64
	Outcome Outcome
	// Call and Return are on one clock, shared by all clients.
	Call, Return time.Duration
}
