// Package report holds the results of a chaos run and renders them as a table,
// as JSON and as a page. The JSON is these types as they stand.
package report

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/picket-ha/picket/internal/chaos/fault"
	"github.com/picket-ha/picket/internal/chaos/history"
)

// Bucket is the time that one [Sample] covers.
const Bucket = 100 * time.Millisecond

// Millis is a time in milliseconds.
type Millis float64

// MillisOf converts d, to a tenth of a millisecond.
func MillisOf(d time.Duration) Millis { return Millis(d.Microseconds()/100) / 10 }

func (m Millis) String() string {
	if m < 1000 {
		return fmt.Sprintf("%.0f ms", m)
	}
	return fmt.Sprintf("%.2f s", m/1000)
}

// Report is the result of one plan of faults.
type Report struct {
	// Seed is text in JSON, whose readers often round large numbers.
	Seed      uint64 `json:"seed,string"`
	DownAfter Millis `json:"downAfterMs"`
	Rate      int    `json:"writesPerSecond"`
	Shards    int    `json:"shards,omitempty"`
	Planned   int    `json:"plannedFaults"`
	// Notes say what the run left out, and why.
	Notes []string `json:"notes,omitempty"`
	// Runs starts with the system under test. Any other is there to compare.
	Runs []*Run `json:"runs"`
}

// Run is what one system made of the plan.
type Run struct {
	System   string   `json:"system"`
	Server   []string `json:"server"`
	Sentinel []string `json:"sentinel"`
	Result   Result   `json:"result"`
	// Error is what stopped the run early.
	Error   string `json:"error,omitempty"`
	Elapsed Millis `json:"elapsedMs"`
	// Logs is the directory that was kept, if any.
	Logs   string  `json:"logs,omitempty"`
	Totals Summary `json:"totals"`
	Faults []Fault `json:"faults"`
}

// Result is the judgement on a run.
type Result string

// The results. Only Passed says that the system kept its promises.
const (
	Passed     Result = "passed"
	Violated   Result = "violated"
	Incomplete Result = "incomplete" // stopped early, or a check could not decide
)

// Counts are the figures that add up over faults.
type Counts struct {
	// Acknowledged, Refused and Unknown count the unique writes by outcome.
	Acknowledged int `json:"acknowledgedWrites"`
	Refused      int `json:"refusedWrites"`
	Unknown      int `json:"unknownWrites"`
	Lost         int `json:"lostWrites"`
	// LostWithEveryCopy were lost when all servers died and none persisted its
	// data. They are not in Lost, and are no violation.
	LostWithEveryCopy int `json:"lostWithEveryCopy"`
	// Phantoms are writes that took effect though refused, or twice.
	Phantoms   int `json:"phantomWrites"`
	Reads      int `json:"reads"`
	StaleReads int `json:"staleReads"`
	// MovesFinished and MovesUndone count a cluster's moves of slots by how they ended.
	MovesFinished int `json:"movesFinished,omitempty"`
	MovesUndone   int `json:"movesUndone,omitempty"`
}

// Add adds o to c.
func (c *Counts) Add(o Counts) {
	c.Acknowledged += o.Acknowledged
	c.Refused += o.Refused
	c.Unknown += o.Unknown
	c.Lost += o.Lost
	c.LostWithEveryCopy += o.LostWithEveryCopy
	c.Phantoms += o.Phantoms
	c.Reads += o.Reads
	c.StaleReads += o.StaleReads
	c.MovesFinished += o.MovesFinished
	c.MovesUndone += o.MovesUndone
}

// Fault is one fault, from the healthy group before it to the checks after it.
type Fault struct {
	Number int    `json:"number"` // its place in the plan, from 1
	Name   string `json:"name"`
	Group  int    `json:"group"`
	// Side is the end of a move at which a fault struck a cluster, and Phase how far
	// that move had come. Phase is empty if the move was over.
	Side  fault.Side  `json:"side,omitempty"`
	Phase fault.Phase `json:"phase,omitempty"`
	// Start counts from the start of the run, the times of marks from Start.
	Start    Millis `json:"startMs"`
	Began    string `json:"began"` // Start on the wall clock, to find it in logs
	Duration Millis `json:"durationMs"`
	Healed   Millis `json:"healedMs"`
	// Gap is the longest time in which no client had a write acknowledged.
	Gap Millis `json:"writeGapMs"`
	Counts
	Linearizable history.Verdict `json:"linearizable"`
	Converged    bool            `json:"converged"`
	// Violations has one sentence for each broken promise.
	Violations []string `json:"violations,omitempty"`

	Steps      []Mark   `json:"steps"`
	Events     []Mark   `json:"events"`
	Throughput []Sample `json:"throughput"`
}

// Mark is something that was done to the group, or that a sentinel announced.
type Mark struct {
	At   Millis `json:"atMs"`
	Text string `json:"text"`
}

// Sample counts the unique writes that ended within one [Bucket].
type Sample struct {
	Acknowledged int `json:"ok"`
	Failed       int `json:"failed"`
}

// Summary sums up some faults.
type Summary struct {
	Faults    int    `json:"faults"`
	MedianGap Millis `json:"medianWriteGapMs"`
	WorstGap  Millis `json:"worstWriteGapMs"`
	Counts
	Linearizable history.Verdict `json:"linearizable"`
	Converged    int             `json:"converged"`
	Violated     int             `json:"faultsWithViolations"`
	// InMoves counts the faults that struck during a move, by its phase.
	InMoves map[fault.Phase]int `json:"faultsInMoves,omitempty"`
}

func summarize(faults []Fault) Summary {
	if len(faults) == 0 {
		return Summary{Linearizable: history.Undecided}
	}
	s := Summary{Faults: len(faults), Linearizable: history.Linearizable}
	var gaps []Millis
	for _, f := range faults {
		gaps = append(gaps, f.Gap)
		s.Add(f.Counts)
		s.Linearizable = s.Linearizable.And(f.Linearizable)
		if f.Phase != "" {
			if s.InMoves == nil {
				s.InMoves = map[fault.Phase]int{}
			}
			s.InMoves[f.Phase]++
		}
		if f.Converged {
			s.Converged++
		}
		if len(f.Violations) > 0 {
			s.Violated++
		}
	}
	slices.Sort(gaps)
	s.MedianGap, s.WorstGap = gaps[len(gaps)/2], gaps[len(gaps)-1]
	return s
}

// Conclude orders the faults, and sets Totals and Result from them and Error.
func (r *Run) Conclude() {
	slices.SortFunc(r.Faults, func(a, b Fault) int { return a.Number - b.Number })
	r.Totals = summarize(r.Faults)
	switch {
	case r.Totals.Violated > 0:
		r.Result = Violated
	case r.Error != "" || r.Totals.Linearizable != history.Linearizable:
		r.Result = Incomplete
	default:
		r.Result = Passed
	}
}

// Conclusion says in a sentence how the run ended.
func (r *Run) Conclusion() string {
	t := r.Totals
	var s string
	switch {
	case r.Result == Violated:
		s = fmt.Sprintf("violations in %d of %s", t.Violated, plural(t.Faults, "fault"))
	case r.Result == Passed:
		s = fmt.Sprintf("passed %s, with %d acknowledged writes and %d reads checked", plural(t.Faults, "fault"), t.Acknowledged, t.Reads)
	case t.Faults == 0:
		s = "no fault ran"
	case r.Error == "":
		s = "no violation found, but the linearizability check ran out of time"
	default:
		s = "no violation in " + plural(t.Faults, "fault")
	}
	if r.Error != "" {
		s += "; stopped early: " + r.Error
	}
	return s
}

// EveryCopyNote explains the losses that are no violation. It is empty if there
// were none.
func (r *Run) EveryCopyNote() string {
	if r.Totals.LostWithEveryCopy == 0 {
		return ""
	}
	return fmt.Sprintf("%d acknowledged writes were lost with every copy: all servers were killed, and they are not configured to persist. This is not counted as a violation.",
		r.Totals.LostWithEveryCopy)
}

// MovesNote says how the faults met a cluster's moves. It is empty if there were none.
func (r *Run) MovesNote() string {
	t := r.Totals
	if t.MovesFinished+t.MovesUndone == 0 {
		return ""
	}
	copying, ready, discarding := t.InMoves[fault.Copying], t.InMoves[fault.Ready], t.InMoves[fault.Discarding]
	return fmt.Sprintf("%d of %s struck during a move: %d copying, %d ready, %d discarding. %s finished, %d undone.",
		copying+ready+discarding, plural(t.Faults, "fault"), copying, ready, discarding, plural(t.MovesFinished, "move"), t.MovesUndone)
}

// Title is the fault's name, with the aim that repeats where it struck a cluster.
func (f Fault) Title() string {
	return f.Name + fault.Aim{Side: f.Side, Phase: f.Phase}.String()
}

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// WriteJSON writes the whole report.
func (r *Report) WriteJSON(w io.Writer) error { return json.NewEncoder(w).Encode(r) }
