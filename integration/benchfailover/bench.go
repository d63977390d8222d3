package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/picket-ha/picket/integration/scenario"
	"github.com/picket-ha/picket/internal/lab"
)

// bootBatch is how many groups start together before they are timed one by
// one. Starting is mostly waiting, and would take longer than the faults.
const bootBatch = 3

type bench struct {
	rows     []scenario.Scenario
	columns  []column
	runs     int
	together int
	burden   burden
	progress io.Writer

	trials []*trial
	began  time.Time

	mu       sync.Mutex // guards progress and finished
	finished int
}

// trial is one run of one fault on one system.
type trial struct {
	row    scenario.Scenario
	column column

	lab    *lab.Lab
	done   bool
	result scenario.Result
	err    error
	rate   float64 // of the load before the fault
}

// slow reports whether the trial's figures are seconds spent waiting for
// timers, which other trials running beside it cannot distort.
func (t *trial) slow() bool { return t.column.stock && !t.row.KeepsMaster }

func (b *bench) measure(ctx context.Context) {
	b.began = time.Now()
	var slow, quick []*trial
	for _, row := range b.rows {
		for range b.runs {
			for _, c := range b.columns {
				t := &trial{row: row, column: c}
				b.trials = append(b.trials, t)
				if t.slow() && b.burden.megabytes == 0 {
					slow = append(slow, t)
				} else {
					quick = append(quick, t)
				}
			}
		}
	}

	for batch := range slices.Chunk(quick, bootBatch) {
		var booting sync.WaitGroup
		for _, t := range batch {
			booting.Go(func() { t.boot(ctx) })
		}
		booting.Wait()
		for _, t := range batch {
			b.play(ctx, t)
		}
	}

	var pool errgroup.Group
	pool.SetLimit(b.together)
	for _, t := range slices.Backward(slow) { // the last rows take longest
		pool.Go(func() error {
			t.boot(ctx)
			b.play(ctx, t)
			return nil
		})
	}
	_ = pool.Wait() // errors are kept in the trials
}

func (t *trial) boot(ctx context.Context) {
	if ctx.Err() != nil {
		return
	}
	if t.lab, t.err = lab.New(t.row.Spec(t.column.system)); t.err == nil {
		t.err = t.lab.Boot(ctx)
	}
}

func (b *bench) play(ctx context.Context, t *trial) {
	if t.lab != nil {
		defer t.lab.Close()
		if t.err == nil && b.burden.megabytes > 0 {
			t.result, t.err = b.burden.play(ctx, t)
		} else if t.err == nil {
			t.result, t.err = t.row.Play(ctx, t.lab, lab.WriterOptions{})
		}
	}
	if ctx.Err() != nil {
		return
	}
	if t.err != nil && t.lab != nil {
		t.err = errors.Join(t.err, keepLogs(t.lab))
	}
	t.done, t.lab = true, nil

	b.mu.Lock()
	defer b.mu.Unlock()
	b.finished++
	fmt.Fprintf(b.progress, "[%3d/%d %4.0fs] %-17s %-18s %s\n",
		b.finished, len(b.trials), time.Since(b.began).Seconds(), t.row.Name, t.column.name, t.outcome())
}

// keepLogs saves the logs of a failed run. Its error says where, or why not.
func keepLogs(l *lab.Lab) error {
	dir, err := os.MkdirTemp("", "picket-bench-logs-")
	if err == nil {
		err = l.SaveLogs(dir)
	}
	if err != nil {
		return err
	}
	return fmt.Errorf("the logs are in %s", dir)
}

func (t *trial) outcome() string {
	if t.err != nil {
		return "FAILED: " + t.err.Error()
	}
	var figures []string
	for _, m := range t.row.Shows {
		figures = append(figures, m.Name+": "+format(m, m.Of(t.result)))
	}
	if t.rate > 0 {
		figures = append(figures, fmt.Sprintf("load: %.0f commands/s", t.rate))
	}
	return strings.Join(figures, ", ")
}
