package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/picket-ha/picket/internal/lab"
	"github.com/picket-ha/picket/internal/lab/routed"
)

const (
	// pace is the time between one client's writes.
	pace = time.Millisecond
	// pipeline is how many small commands are sent together, to load or check data.
	pipeline = 3000
)

// series is numbered writes, each with the command that reads its value back. A
// command's key is its first argument.
type series struct {
	write, read func(n int) []string
}

func value(n int) string { return fmt.Sprintf("%032d", n) }

func stringsAt(prefix string) series {
	return series{
		write: func(n int) []string { return []string{"SET", fmt.Sprint(prefix, n), value(n)} },
		read:  func(n int) []string { return []string{"GET", fmt.Sprint(prefix, n)} },
	}
}

// missing reads back count writes, the ith of which has number(i), and counts those that are gone.
func (c cluster) missing(ctx context.Context, s series, count int, number func(i int) int) (gone int, err error) {
	err = c.each(ctx, count, pipeline, func(i int) []string { return s.read(number(i)) }, func(i int, reply *redis.Cmd) error {
		text, err := reply.Text()
		if err != nil && !errors.Is(err, redis.Nil) {
			return err
		}
		if text != value(number(i)) {
			gone++
		}
		return nil
	})
	return gone, err
}

// sender is a client.
type sender struct {
	send  func(context.Context, []string) error
	close func()
}

// lean reads the slot table again after each error.
func (c cluster) lean(timeout time.Duration) sender {
	client := routed.New(routed.Options{Seeds: lab.Addrs(c.Servers[:shards*shardSize]), Dial: lab.Loopback{}.Dial, DialTimeout: timeout, Timeout: timeout})
	return sender{func(ctx context.Context, args []string) error {
		_, err := client.Do(ctx, routed.SlotOf(args[1]), args)
		return err
	}, client.Close}
}

// goRedis is told to do the same. By itself it would dial a dead master for a minute.
func (c cluster) goRedis(timeout time.Duration) sender {
	client := redis.NewClusterClient(c.ClusterOptions(timeout))
	return sender{func(ctx context.Context, args []string) error {
		err := client.Do(ctx, anys(args)...).Err()
		if err != nil {
			client.ReloadState(ctx)
		}
		return err
	}, func() { _ = client.Close() }}
}

// writer is one client that writes a series at a steady pace. Only served may be read while it runs.
type writer struct {
	series
	sender
	// served is when its latest acknowledged write was sent.
	served atomic.Pointer[time.Time]
	acks   []ack
	errors int
}

type ack struct {
	number int
	at     time.Time
}

func (w *writer) run(ctx context.Context, stopped *atomic.Bool) {
	defer w.close()
	ticker := time.NewTicker(pace)
	defer ticker.Stop()
	for n := 0; !stopped.Load(); n++ {
		if sent := time.Now(); w.send(ctx, w.write(n)) == nil {
			w.acks = append(w.acks, ack{n, time.Now()})
			w.served.Store(&sent)
		} else {
			w.errors++
		}
		<-ticker.C
	}
}

// crowd is writers that run together.
type crowd []*writer

// during has the writers write from before work until after it.
func (all crowd) during(ctx context.Context, work func() error) error {
	const warmUp = 300 * time.Millisecond
	var stopped atomic.Bool
	var running sync.WaitGroup
	defer running.Wait()
	defer stopped.Store(true)
	for _, w := range all {
		running.Go(func() { w.run(ctx, &stopped) })
	}
	if err := errors.Join(all.awaitService(ctx), lab.Sleep(ctx, warmUp)); err != nil {
		return err
	}
	if err := work(); err != nil {
		return err
	}
	return all.awaitService(ctx)
}

func (all crowd) awaitService(ctx context.Context) error {
	since := time.Now()
	return lab.Wait(ctx, "every client to be served", func(context.Context) error {
		for i, w := range all {
			if served := w.served.Load(); served == nil || served.Before(since) {
				return fmt.Errorf("client %d is not", i)
			}
		}
		return nil
	})
}

// longestGap returns, in milliseconds, the longest that any writer went without an
// acknowledgement, of the waits that ended after since.
func (all crowd) longestGap(since time.Time) float64 {
	var gap time.Duration
	for _, w := range all {
		for i := 1; i < len(w.acks); i++ {
			if w.acks[i].at.After(since) {
				gap = max(gap, w.acks[i].at.Sub(w.acks[i-1].at))
			}
		}
	}
	return gap.Seconds() * 1000
}

func (all crowd) lost(ctx context.Context, c cluster) (lost int, err error) {
	for _, w := range all {
		gone, err := c.missing(ctx, w.series, len(w.acks), func(i int) int { return w.acks[i].number })
		if err != nil {
			return 0, err
		}
		lost += gone
	}
	return lost, nil
}
