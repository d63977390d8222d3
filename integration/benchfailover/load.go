package main

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/picket-ha/picket/integration/scenario"
	"github.com/picket-ha/picket/internal/lab"
	"github.com/picket-ha/picket/internal/lab/load"
)

const (
	valueSize   = 1000
	connections = 50
	pipeline    = 16
	// redialPause keeps the load from spinning while there is no master.
	redialPause = 20 * time.Millisecond
)

// burden is the data that each group holds, and the load that its master is under.
type burden struct {
	megabytes int           // 0 means neither
	steady    time.Duration // how long the load runs before the fault
}

var failovers = scenario.Metric{Name: "failovers", Of: func(r scenario.Result) float64 { return float64(r.Switches) }}

func (b burden) workload() load.Workload {
	return load.Workload{
		// A stock group can lose its data, so a GET may find nothing.
		Steps: []load.Step{{Command: "SET key:{key} {value}", Reply: "+OK"}, {Command: "GET key:{any}", Reply: "$?"}},
		Keys:  b.megabytes * 1_000_000 / valueSize, ValueSize: valueSize, Connections: connections, Pipeline: pipeline,
	}
}

func (b burden) String() string {
	return fmt.Sprintf(`Each group holds %d MB. %d connections send SET and GET of %d B, %d at a time, as fast as the
master answers, from %v before the fault. A run fails if a sentinel begins a failover in that time.`,
		b.megabytes, connections, valueSize, pipeline, b.steady)
}

// play fills a converged group, shows that the load alone starts no failover, and
// plays the trial under it.
func (b burden) play(ctx context.Context, t *trial) (scenario.Result, error) {
	began, server := time.Now(), load.Server{Addr: t.lab.Servers[0].Addr.String()}
	fill := b.workload()
	fill.Steps = fill.Steps[:1]
	var steady load.Result
	err := load.Fill(ctx, server, fill)
	if err == nil {
		steady, err = load.Run(ctx, server, b.workload(), b.steady)
	}
	if events := t.lab.Events.Since(began, "+try-failover", "+switch-master"); len(events) > 0 {
		return scenario.Result{}, fmt.Errorf("a false failover: %s", events[0])
	}
	if err != nil {
		return scenario.Result{}, fmt.Errorf("the load: %w", err)
	}
	t.rate = steady.Rate()

	var loading sync.WaitGroup
	defer loading.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	loading.Go(func() {
		for lab.Sleep(ctx, redialPause) == nil {
			b.loadMaster(ctx, t.lab)
		}
	})
	return t.row.Play(ctx, t.lab, lab.WriterOptions{})
}

// loadMaster loads the master until it fails or another is announced. The fault
// makes errors normal; what they cost is for the scenario's writer to measure.
func (b burden) loadMaster(ctx context.Context, l *lab.Lab) {
	began := time.Now()
	var watching sync.WaitGroup
	defer watching.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	watching.Go(func() {
		_, _ = l.Events.Wait(ctx, began, "+switch-master")
		stop()
	})
	if master, err := l.Master(ctx); err == nil {
		_, _ = load.Run(ctx, load.Server{Addr: master.Addr.String()}, b.workload(), lab.WaitLimit)
	}
}
