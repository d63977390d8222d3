package main

import (
	"context"
	"fmt"
	"time"

	"github.com/picket-ha/picket/integration/scale"
	"github.com/picket-ha/picket/internal/lab"
	"github.com/picket-ha/picket/internal/lab/light"
)

// flood times one sentinel's probes where they arrive, with and without a flood.
// The sentinel is alone, so that every probe is its own.
func (b *bench) flood(ctx context.Context) error {
	nodes, err := light.Start()
	if err != nil {
		return err
	}
	defer nodes.Close()
	spec := b.picket.Spec()
	spec.Sentinels = spec.Sentinels[:1]
	return inLab(spec, func(l *lab.Lab) error {
		downAfter := l.Spec().DownAfter
		heading(fmt.Sprintf("Time between probes, which are due every %v, as light nodes see it.", downAfter/10),
			"Clients", "Median / p99 / worst", "Replies")
		if err := scale.Monitor(l, lightName(0), nodes.Addrs()[0], downAfter); err != nil {
			return err
		}
		if err := l.Boot(ctx); err != nil {
			return err
		}
		row("none", spread(b.probeGaps(ctx, nodes)), "")
		flood, err := scale.StartFlood(ctx, l.Sentinels[0], b.clients)
		if err != nil {
			return err
		}
		defer flood.Stop()
		began := time.Now()
		gaps := b.probeGaps(ctx, nodes)
		row(fmt.Sprintf("%d that pipeline lookups, and a stuck subscriber", b.clients), spread(gaps),
			fmt.Sprintf("%.0f MB/s", float64(flood.Received())/1e6/time.Since(began).Seconds()))
		if events := l.Events.Since(began, "+sdown"); len(events) > 0 {
			return fmt.Errorf("a healthy node was taken to be down: %s", events[0])
		}
		return ctx.Err()
	})
}

func (b *bench) probeGaps(ctx context.Context, nodes *light.Group) (gaps []time.Duration) {
	nodes.OnPing(func(gap time.Duration) { gaps = append(gaps, gap) })
	_ = lab.Sleep(ctx, b.window/4) // the caller checks ctx
	nodes.OnPing(nil)
	return gaps
}
