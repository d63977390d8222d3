package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/picket-ha/picket/integration/scoreboard"
	"github.com/picket-ha/picket/internal/lab"
	"github.com/picket-ha/picket/internal/lab/routed"
)

const (
	// slowTimeout is Redis's default cluster-node-timeout. With a short one, the
	// MIGRATE of a large key would set off a failover.
	slowTimeout = 15 * time.Second
	// leanWriters is how many lean clients write all over the slots, beside one go-redis.
	leanWriters = 4
)

// dataSet is what a cluster holds while it is rebalanced.
type dataSet struct {
	load func(context.Context, cluster) error
	// missing counts what is gone of it.
	missing func(context.Context, cluster) (int, error)
	// edits are writes to it, for a client each.
	edits []series
}

func rebalanceTrial(name, title string, data dataSet) trial {
	t := trial{name: name, run: data.rebalance, figures: []scoreboard.Figure{
		{Name: title + ": 3 shards to 4 and back", Format: "%.2f s", Target: scoreboard.HalfOfRedis},
		{Name: title + ": the longest pause of any client", Format: "%.0f ms", Target: scoreboard.Under(50, " ms")},
		{Name: title + ": errors", Format: "%.0f", Target: scoreboard.None},
		{Name: title + ": data missing, writes lost", Format: "%.0f", Target: scoreboard.None},
	}}
	if len(data.edits) > 0 {
		t.figures = append(t.figures, scoreboard.Figure{Name: title + ": the longest pause on other keys", Format: "%.0f ms", Target: scoreboard.Under(50, " ms")})
	}
	return t
}

func (d dataSet) rebalance(ctx context.Context, system lab.System) ([]float64, error) {
	c, err := start(ctx, system, slowTimeout)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	if err := errors.Join(d.load(ctx, c), c.enlist(ctx), c.settle(ctx)); err != nil {
		return nil, err
	}
	writers := crowd{{series: stringsAt("stock:"), sender: c.goRedis(patience)}}
	for i := range leanWriters {
		writers = append(writers, &writer{series: stringsAt(fmt.Sprintf("lean:%d:", i)), sender: c.lean(patience)})
	}
	for _, edits := range d.edits {
		writers = append(writers, &writer{series: edits, sender: c.lean(patience)})
	}
	var began time.Time
	var took time.Duration
	err = writers.during(ctx, func() (err error) {
		began = time.Now()
		took, err = c.thereAndBack(ctx)
		return err
	})
	if err != nil {
		return nil, err
	}
	failed := 0
	for _, w := range writers {
		failed += w.errors
	}
	gone, errData := d.missing(ctx, c)
	lost, errWrites := writers.lost(ctx, c)
	others := writers[:1+leanWriters]
	return []float64{took.Seconds(), writers.longestGap(began), float64(failed), float64(gone + lost), others.longestGap(began)}, errors.Join(errData, errWrites)
}

// thereAndBack returns how long the tools ran. It fails unless the new shard got keys, and lost them.
func (c cluster) thereAndBack(ctx context.Context) (took time.Duration, err error) {
	for i, step := range []func(context.Context) error{c.grow, c.shrink} {
		began := time.Now()
		if err := step(ctx); err != nil {
			return 0, err
		}
		took += time.Since(began)
		if err := c.settle(ctx); err != nil {
			return 0, err
		}
		if info, err := c.spares()[0].Info(ctx); err != nil {
			return 0, err
		} else if grown := i == 0; (info.Keys > 0) != grown {
			return 0, fmt.Errorf("after step %d the new shard has %d keys", i+1, info.Keys)
		}
	}
	return took, nil
}

func succeeded(_ int, reply *redis.Cmd) error { return reply.Err() }

func (b *bench) stringsTrial() trial {
	keys := stringsAt("key:")
	return rebalanceTrial("rebalance", fmt.Sprint(b.keys, " keys"), dataSet{
		load: func(ctx context.Context, c cluster) error {
			return c.each(ctx, b.keys, pipeline, keys.write, succeeded)
		},
		missing: func(ctx context.Context, c cluster) (int, error) {
			return c.missing(ctx, keys, b.keys, func(i int) int { return i })
		},
	})
}

// collection is one large key.
type collection struct {
	key string
	// add takes members, each after a number if paired is set. count counts them.
	add, count string
	paired     bool
}

// collections has a type for each shard, in the first and in the last quarter of its
// slots. Tools differ in which of the two they move, but each moves one.
func collections() (all []collection) {
	const quarters = 4
	tags := routed.Tags(shards * quarters)
	for i, kind := range []collection{{"", "HSET", "HLEN", true}, {"", "ZADD", "ZCARD", true}, {"", "SADD", "SCARD", false}} {
		for _, quarter := range []int{0, quarters - 1} {
			kind.key = "large:" + tags[i*quarters+quarter]
			all = append(all, kind)
		}
	}
	return all
}

func (k collection) load(ctx context.Context, c cluster, members int) error {
	const perCommand, perPipeline = 1000, 10
	return c.each(ctx, (members+perCommand-1)/perCommand, perPipeline, func(i int) []string {
		args := []string{k.add, k.key}
		for n := i * perCommand; n < min((i+1)*perCommand, members); n++ {
			if k.paired {
				args = append(args, strconv.Itoa(n))
			}
			args = append(args, "member:"+strconv.Itoa(n))
		}
		return args
	}, succeeded)
}

func (b *bench) collectionsTrial() trial {
	all := collections()
	data := dataSet{
		load: func(ctx context.Context, c cluster) (err error) {
			for _, k := range all {
				err = errors.Join(err, k.load(ctx, c, b.members))
			}
			return err
		},
		missing: func(ctx context.Context, c cluster) (gone int, err error) {
			err = c.each(ctx, len(all), len(all), func(i int) []string { return []string{all[i].count, all[i].key} }, func(_ int, reply *redis.Cmd) error {
				count, err := reply.Int()
				gone += max(0, b.members-count)
				return err
			})
			return gone, err
		},
	}
	for _, hash := range all[:2] {
		data.edits = append(data.edits, series{
			write: func(n int) []string { return []string{"HSET", hash.key, fmt.Sprint("new:", n), value(n)} },
			read:  func(n int) []string { return []string{"HGET", hash.key, fmt.Sprint("new:", n)} },
		})
	}
	return rebalanceTrial("collections", fmt.Sprintf("%d collections of %d", len(all), b.members), data)
}
