package status

import (
	"time"

	"github.com/picket-ha/picket/internal/group"
)

// TypeFailover is the type of the entry that sums a change of master up.
const TypeFailover = "failover"

// Entry is one thing that a sentinel has seen happen.
type Entry struct {
	// Seq numbers the entries of one sentinel's history, from 1.
	Seq  uint64    `json:"seq,omitempty"`
	Time time.Time `json:"time"`
	// Type is an event's name, such as "+sdown", or [TypeFailover].
	Type    string `json:"type"`
	Group   string `json:"group,omitempty"`
	Warning bool   `json:"warning,omitempty"`
	// Text is the event's payload, or a sentence about the failover.
	Text     string    `json:"text"`
	Reason   string    `json:"reason,omitempty"`
	Failover *Failover `json:"failover,omitempty"`
}

// Failover is a change of master that has ended, whether planned or not.
type Failover struct {
	Cause group.Cause `json:"cause"`
	From  group.Addr  `json:"from"`
	// To equals From if the attempt was given up, and the master stayed.
	To    group.Addr `json:"to"`
	Epoch uint64     `json:"epoch"`
	// Lossy says that a sync group got a master from outside its in-sync set.
	Lossy bool `json:"lossy,omitempty"`
	// Steps follow each other without a gap, and end at the entry's time. There
	// are none if this sentinel learned only of the outcome.
	Steps []Step `json:"steps,omitempty"`
	Took  Millis `json:"tookMs"` // the sum of the steps
}

// Detecting names the step from the master's last answer to the decision to
// replace it. Every other step is named after its [group.Phase].
const Detecting = "detecting"

// Step is a stage of a failover, timed by the sentinel that tells of it.
type Step struct {
	Name string `json:"name"`
	Took Millis `json:"tookMs"`
}

// Millis is a duration in milliseconds.
type Millis float64

// MillisOf rounds d to the microsecond.
func MillisOf(d time.Duration) Millis { return Millis(d.Microseconds()) / 1000 }

// Query selects entries. The zero value selects all that are kept.
type Query struct {
	After     uint64 // only those with a higher Seq
	Group     string // only this group's, unless empty
	Failovers bool   // only those of [TypeFailover]
	Last      int    // only the newest so many, unless 0
}
