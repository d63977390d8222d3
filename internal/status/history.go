package status

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/picket-ha/picket/internal/group"
)

// TypeFailover is the type of the entry that sums a change of master up.
const TypeFailover = "failover"

// History is the answer to a [Query].
type History struct {
	Self group.SentinelID `json:"self"`
	// Newest is the highest Seq so far, whether or not the query selects it.
	Newest  uint64  `json:"newest"`
	Entries []Entry `json:"entries"` // oldest first
}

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

// String sums the failover up in a sentence.
func (f Failover) String() string {
	text := fmt.Sprintf("%s took over from %s", f.To, f.From)
	if f.To == f.From {
		text = fmt.Sprintf("%s stays the master", f.To)
	}
	if len(f.Steps) > 0 {
		text += " after " + f.Took.String()
	}
	text += fmt.Sprintf(", in epoch %d: %s", f.Epoch, cmp.Or(causes[f.Cause], string(f.Cause)))
	if f.Lossy {
		text += "; writes may be lost"
	}
	return text
}

// Timing lists the steps, each with its time.
func (f Failover) Timing() string {
	steps := make([]string, len(f.Steps))
	for i, s := range f.Steps {
		steps[i] = s.Name + " " + s.Took.String()
	}
	return strings.Join(steps, ", ")
}

var causes = map[group.Cause]string{
	group.CauseDown:      "the master was down",
	group.CauseRestarted: "the master had restarted",
	group.CauseDemoted:   "the master had become a replica",
	group.CauseIsolated:  "the master had lost its replicas",
	group.CauseDisk:      "the master's disk was full or failing",
	group.CauseLeaving:   "the master was shutting down",
	group.CauseRequested: "a switchover was requested",
	group.CauseRecovered: "the sentinels were recovered",
	group.CauseByHand:    "the roles were changed by hand",
	group.CauseStock:     "stock sentinels failed over",
}

// Detecting names the step from the master's crash, or else its last answer, to
// the decision to replace it. Every other step is named after its
// [group.Phase].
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

// Duration returns m, to the microsecond.
func (m Millis) Duration() time.Duration {
	return time.Duration(math.Round(float64(m)*1000)) * time.Microsecond
}

// String returns m with a unit, and as many digits as people care for.
func (m Millis) String() string {
	if m < 1000 {
		return fmt.Sprintf("%.1fms", float64(m))
	}
	return m.Duration().Round(10 * time.Millisecond).String()
}

// Query selects entries. The zero value selects all that are kept.
type Query struct {
	After     uint64 // only those with a higher Seq
	Group     string // only this group's, unless empty
	Failovers bool   // only those of [TypeFailover]
	Last      int    // only the newest so many, unless 0
}
