package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/picket-ha/picket/integration/scale"
	"github.com/picket-ha/picket/integration/scenario"
	"github.com/picket-ha/picket/internal/lab"
	"github.com/picket-ha/picket/internal/lab/light"
)

const (
	// manyRest outlasts the quick INFO schedule on which a new node starts.
	manyRest    = 12 * time.Second
	lookupPause = time.Millisecond
)

func lightName(i int) string { return "light-" + strconv.Itoa(i) }

// many measures sentinels that watch one real group among many light ones.
func (b *bench) many(ctx context.Context) error {
	heading(fmt.Sprintf("%d groups of %d light (fake) nodes at default timers, and one group of picket servers.", b.groups, 1+light.Replicas),
		"Figure", "Value")
	err := inLab(b.picket.Spec(), func(l *lab.Lab) error {
		if err := l.Boot(ctx); err != nil {
			return err
		}
		if err := b.timeFailovers(ctx, l, "alone"); err != nil {
			return err
		}
		return timeLeaderLoss(ctx, l, "alone")
	})
	if err != nil {
		return err
	}
	fleet, err := light.Spawn(b.groups)
	if err != nil {
		return err
	}
	defer fleet.Close()
	return inLab(b.picket.Spec(), func(l *lab.Lab) error { return b.among(ctx, l, fleet) })
}

func (b *bench) among(ctx context.Context, l *lab.Lab, fleet *light.Fleet) error {
	for i, addrs := range fleet.Groups {
		if err := scale.Monitor(l, lightName(i), addrs[0], 0); err != nil {
			return err
		}
	}
	for _, p := range l.Servers {
		if err := p.Start(ctx); err != nil {
			return err
		}
	}
	began := time.Now()
	if err := scale.StartSentinels(ctx, l, 1+b.groups, light.Replicas); err != nil {
		return err
	}
	row("from start until every group is known", percentile([]time.Duration{time.Since(began)}, 100))
	if err := lab.Sleep(ctx, manyRest); err != nil {
		return err
	}
	if err := b.measureUsage(ctx, l); err != nil {
		return err
	}
	if err := b.timeLookups(ctx, l); err != nil {
		return err
	}
	if err := b.timeFailovers(ctx, l, "among them"); err != nil {
		return err
	}
	// Figures from sentinels that had lost sight of nodes would mean nothing.
	var errs []error
	for _, s := range l.Sentinels {
		errs = append(errs, scale.Whole(ctx, s, 1+b.groups, light.Replicas))
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	return timeLeaderLoss(ctx, l, "among them")
}

// timeLeaderLoss leaves the lab a server and a sentinel short.
func timeLeaderLoss(ctx context.Context, l *lab.Lab, where string) error {
	result, err := scenario.CrashWithLeader.Play(ctx, l, lab.WriterOptions{})
	if err == nil {
		row("the same with the Raft leader killed too, "+where+", once", percentile([]time.Duration{result.Gap}, 100))
	}
	return err
}

func (b *bench) measureUsage(ctx context.Context, l *lab.Lab) error {
	first, last, most := make([]usage, len(l.Sentinels)), make([]usage, len(l.Sentinels)), make([]int, len(l.Sentinels))
	began := time.Now()
	for sample := 0; ; sample++ {
		for i, s := range l.Sentinels {
			u, err := usageOf(s.PID())
			if err != nil {
				return err
			}
			if last[i], most[i] = u, max(most[i], u.resident); sample == 0 {
				first[i] = u
			}
		}
		if time.Since(began) >= b.window {
			break
		}
		if err := lab.Sleep(ctx, time.Second); err != nil {
			return err
		}
	}
	elapsed := time.Since(began)
	for i, s := range l.Sentinels {
		row(s.Name+" at rest", fmt.Sprintf("%.1f%% of a core, at most %d MB resident (%d MB since its start)",
			100*float64(last[i].cpu-first[i].cpu)/float64(elapsed), most[i]/1e6, last[i].peak/1e6))
	}
	return nil
}

func (b *bench) timeLookups(ctx context.Context, l *lab.Lab) error {
	var clients []*redis.SentinelClient
	for _, s := range l.Sentinels {
		client := redis.NewSentinelClient(s.Options())
		defer client.Close()
		clients = append(clients, client)
	}
	var times []time.Duration
	for end := time.Now().Add(b.window / 4); time.Now().Before(end); time.Sleep(lookupPause) {
		sent := time.Now()
		if err := clients[len(times)%len(clients)].GetMasterAddrByName(ctx, lightName(rand.IntN(b.groups))).Err(); err != nil {
			return err
		}
		times = append(times, time.Since(sent))
	}
	row(fmt.Sprintf("lookup, median / p99 / worst of %d", len(times)), spread(times))
	return nil
}

func spread(times []time.Duration) string {
	return percentile(times, 50) + " / " + percentile(times, 99) + " / " + percentile(times, 100)
}

func (b *bench) timeFailovers(ctx context.Context, l *lab.Lab, where string) error {
	var gaps []time.Duration
	for range b.failovers {
		old, err := l.WaitConverged(ctx)
		if err != nil {
			return err
		}
		result, err := scenario.Crash.Play(ctx, l, lab.WriterOptions{})
		if err != nil {
			return err
		}
		gaps = append(gaps, result.Gap)
		if err := old.Start(ctx); err != nil {
			return err
		}
	}
	row(fmt.Sprintf("write gap after kill -9 of the real master, %s, median / worst of %d", where, len(gaps)),
		percentile(gaps, 50)+" / "+percentile(gaps, 100))
	_, err := l.WaitConverged(ctx)
	return err
}
