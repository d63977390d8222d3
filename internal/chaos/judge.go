package chaos

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/picket-ha/picket/internal/chaos/fault"
	"github.com/picket-ha/picket/internal/chaos/history"
	"github.com/picket-ha/picket/internal/chaos/report"
	"github.com/picket-ha/picket/internal/chaos/workload"
	"github.com/picket-ha/picket/internal/lab"
)

const (
	// checkLimit bounds the search for an order of one register's operations.
	checkLimit = 20 * time.Second
	// readLimit bounds reading the writes back from a group.
	readLimit = 30 * time.Second
	// maxEvents is how many different events the report has for one fault.
	maxEvents = 100
	// clock is how times are written, so that they can be found in logs.
	clock = "15:04:05.000"
)

// judge builds the result of one fault.
type judge struct {
	*group
	start  time.Time
	result *report.Fault
	writes []workload.Write
	// firstLost and firstStale each describe one case, to start a search from.
	firstLost, firstStale string
}

func newJudge(g *group, f fault.Fault) *judge {
	return &judge{group: g, start: g.since, result: &report.Fault{
		Number: f.Number, Name: f.Name(), Group: g.number,
		Start: report.MillisOf(g.since.Sub(g.origin)), Began: g.since.Format(clock),
		Linearizable: history.Linearizable,
	}}
}

func (j *judge) offset(t time.Time) report.Millis { return report.MillisOf(t.Sub(j.start)) }

func (j *judge) violation(text string) {
	j.result.Violations = append(j.result.Violations, strings.Join(strings.Fields(text), " "))
}

// closeWindow moves the clients to fresh keys, and checks the old registers.
func (j *judge) closeWindow() {
	w := j.clients.Rotate()
	j.since = w.End
	j.ledger.add(w)
	j.writes = append(j.writes, w.Writes...)
	for _, ops := range w.Registers {
		j.checkRegister(w.Start, ops)
	}
}

func (j *judge) checkRegister(start time.Time, ops []history.Op) {
	for _, op := range ops {
		if !op.Write && op.Outcome == history.Acknowledged {
			j.result.Reads++
		}
	}
	stale := history.StaleReads(ops)
	j.result.StaleReads += len(stale)
	if len(stale) > 0 && j.firstStale == "" {
		read, missed := stale[0].Read, stale[0].Missed
		j.firstStale = fmt.Sprintf("at %s %s missed a write acknowledged at %s to %s",
			start.Add(read.Call).Format(clock), read.Client, start.Add(missed.Return).Format(clock), missed.Client)
	}
	j.result.Linearizable = j.result.Linearizable.And(history.Check(ops, checkLimit))
}

// describe fills in what happened, from the start to the last window's end.
func (j *judge) describe(steps []step) {
	r := j.result
	r.Duration = j.offset(j.since)
	measure(r, j.writes, j.start, j.since)
	for _, s := range steps {
		r.Steps = append(r.Steps, report.Mark{At: j.offset(s.at), Text: s.text})
	}
	// Most events come from all sentinels alike. The first of each is kept.
	seen := map[string]*lab.Process{}
	r.Events = []report.Mark{}
	for _, e := range j.lab.Events.Since(j.start) {
		text := e.Channel + " " + e.Payload
		if first := seen[text]; first != nil && first != e.Sentinel || e.At.After(j.since) || len(r.Events) == maxEvents {
			continue
		}
		seen[text] = e.Sentinel
		r.Events = append(r.Events, report.Mark{At: j.offset(e.At), Text: text})
	}
}

// measure counts writes by outcome and by time, and finds the longest gap.
func measure(r *report.Fault, writes []workload.Write, start, end time.Time) {
	r.Throughput = make([]report.Sample, end.Sub(start)/report.Bucket+1)
	for _, w := range writes {
		sample := &r.Throughput[min(int(w.At.Sub(start)/report.Bucket), len(r.Throughput)-1)]
		switch w.Outcome {
		case history.Acknowledged:
			r.Acknowledged++
			sample.Acknowledged++
		case history.Refused:
			r.Refused++
			sample.Failed++
		case history.Unknown:
			r.Unknown++
			sample.Failed++
		}
	}
	r.Gap = longestGap(writes, start, end)
}

func longestGap(writes []workload.Write, start, end time.Time) report.Millis {
	var gap time.Duration
	last := start
	for _, w := range writes {
		if w.Outcome == history.Acknowledged {
			gap, last = max(gap, w.At.Sub(last)), w.At
		}
	}
	return report.MillisOf(max(gap, end.Sub(last)))
}

// audit looks for lost writes: among the recent ones, and among all if any of
// those is missing or this is the last chance. It also demands that the replicas
// hold what the master does.
func (j *judge) audit(ctx context.Context, last bool) {
	defer j.ledger.settle()
	if !j.result.Converged {
		// The group has had its time, and is about to be replaced.
		ctx, cancel := context.WithTimeout(ctx, readLimit/10)
		defer cancel()
		j.readBack(ctx, j.ledger.all())
		return
	}
	accounts := j.ledger.recent()
	if last {
		accounts = j.ledger.all()
	}
	if j.readBack(ctx, accounts) && j.result.Lost > 0 {
		j.readBack(ctx, j.ledger.all())
	}
	limited, cancel := context.WithTimeout(ctx, readLimit)
	defer cancel()
	err := lab.Wait(limited, "the servers to hold what they should", func(ctx context.Context) error {
		return j.shape.agree(ctx, accounts)
	})
	if err != nil {
		j.result.Converged = false
		j.violation("did not converge: " + err.Error())
		j.readBack(ctx, j.ledger.all())
	}
}

// readBack compares accounts with the master's data, and reports whether it
// could.
func (j *judge) readBack(ctx context.Context, accounts []account) bool {
	ctx, cancel := context.WithTimeout(ctx, readLimit)
	defer cancel()
	var values []string
	err := lab.Wait(ctx, "the master to answer", func(ctx context.Context) (err error) {
		values, err = j.shape.read(ctx, accounts)
		return err
	})
	if err != nil {
		j.violation("the writes could not be read back, so losses are not counted: " + err.Error())
		return false
	}
	for i, a := range accounts {
		j.count(a, a.Audit(values[i]))
	}
	return true
}

func (j *judge) count(a account, found history.Findings) {
	j.result.Phantoms += found.Phantoms
	if a.excused {
		j.result.LostWithEveryCopy += len(found.Lost)
		return
	}
	j.result.Lost += len(found.Lost)
	if len(found.Lost) > 0 && j.firstLost == "" {
		j.firstLost = fmt.Sprintf("entry %d of %s", found.Lost[0], a.Key)
	}
}

// conclude turns the counts into violations.
func (j *judge) conclude() {
	r := j.result
	if r.Lost > 0 {
		j.violation(fmt.Sprintf("acknowledged writes lost: %d (for one, %s)", r.Lost, j.firstLost))
	}
	if j.durable && len(j.lab.Events.Since(j.start, "+writes-may-be-lost")) > 0 {
		j.violation("the sentinels said that writes may be lost")
	}
	if r.Phantoms > 0 {
		j.violation(fmt.Sprintf("writes that took effect though refused, or twice: %d", r.Phantoms))
	}
	if r.StaleReads > 0 {
		j.violation(fmt.Sprintf("stale reads: %d (for one, %s)", r.StaleReads, j.firstStale))
	}
	if r.Linearizable == history.NotLinearizable {
		j.violation("the history is not linearizable")
	}
}
