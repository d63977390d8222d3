package main

import (
	"context"
	"time"

	"github.com/picket-ha/picket/integration/scoreboard"
	"github.com/picket-ha/picket/internal/lab"
	"github.com/picket-ha/picket/internal/lab/routed"
)

// quickTimeout is down-after, and cluster-node-timeout, for the failover.
const quickTimeout = time.Second

func failoverTrial() trial {
	return trial{name: "failover", run: failover, figures: []scoreboard.Figure{
		{Name: "kill -9 of a master: its shard's write gap", Format: "%.0f ms", Target: scoreboard.Under(200, " ms")},
		{Name: "kill -9 of a master: the same through go-redis", Format: "%.0f ms"},
		{Name: "kill -9 of a master: the other shards' longest gap", Format: "%.0f ms"},
		{Name: "kill -9 of a master: writes lost", Format: "%.0f", Target: scoreboard.None},
	}}
}

// failover has a lean client on each shard, and go-redis on the one that loses its master.
func failover(ctx context.Context, system lab.System) ([]float64, error) {
	c, err := start(ctx, system, quickTimeout)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	tags := routed.Tags(shards)
	victim, err := c.master(ctx, tags[0])
	if err != nil {
		return nil, err
	}
	writers := crowd{{series: stringsAt(tags[0] + "stock:"), sender: c.goRedis(lab.DefaultTimeout)}}
	for _, tag := range tags {
		writers = append(writers, &writer{series: stringsAt(tag + "lean:"), sender: c.lean(lab.DefaultTimeout)})
	}
	var killed time.Time
	err = writers.during(ctx, func() error {
		killed = time.Now()
		victim.Kill()
		return nil
	})
	if err != nil {
		return nil, err
	}
	var lost int
	err = lab.Wait(ctx, "the writes to be read back", func(ctx context.Context) (err error) {
		lost, err = writers.lost(ctx, c)
		return err
	})
	return []float64{writers[1:2].longestGap(killed), writers[:1].longestGap(killed), writers[2:].longestGap(killed), float64(lost)}, err
}
