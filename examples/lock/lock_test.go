package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/picket-ha/picket/internal/lab"
	"github.com/picket-ha/picket/internal/lab/labtest"
)

func TestMain(m *testing.M) { labtest.Main(m) }

// advance waits until a counter has risen by n.
func advance(t *testing.T, what string, counter *atomic.Int64, n int64) {
	t.Helper()
	goal := counter.Load() + n
	if err := lab.Wait(t.Context(), what, func(context.Context) error {
		if now := counter.Load(); now < goal {
			return fmt.Errorf("%d of %d", now, goal)
		}
		return nil
	}); err != nil {
		t.Error(err)
	}
}

// The master dies the moment that it has granted the lock, and the holder keeps it
// until the others have asked the new master many times.
func TestNeverHeldTwiceThroughFailover(t *testing.T) {
	const contenders = 4
	group := labtest.Start(t, labtest.Picket(t).Spec())
	client := redis.NewFailoverClient(group.FailoverOptions(time.Second))
	defer client.Close()
	var holders, turns, refusals atomic.Int64
	client.AddHook(refusalCounter{&refusals})
	lock := Lock{Client: client, Key: "lock", TTL: lab.WaitLimit}
	hold := func(ctx context.Context, during func()) error {
		return lock.Do(ctx, func(context.Context) error {
			if n := holders.Add(1); n != 1 {
				t.Errorf("%d hold the lock", n)
			}
			during()
			holders.Add(-1)
			turns.Add(1)
			return nil
		})
	}
	ctx, stop := context.WithCancel(t.Context())
	var others sync.WaitGroup
	defer others.Wait()
	defer stop()
	for range contenders {
		others.Go(func() {
			for pause(ctx, retryPause) {
				_ = hold(ctx, func() { time.Sleep(time.Millisecond) }) // it fails once the test is over
			}
		})
	}
	advance(t, "turns under the first master", &turns, 20)
	if err := hold(ctx, func() {
		group.Servers[0].Kill()
		advance(t, "the new master to refuse the others", &refusals, 10*contenders)
	}); err != nil {
		t.Fatal(err)
	}
	advance(t, "turns under the new master", &turns, 20)
}

// refusalCounter counts the times that SET finds the lock taken.
type refusalCounter struct{ n *atomic.Int64 }

func (refusalCounter) DialHook(next redis.DialHook) redis.DialHook { return next }

func (refusalCounter) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

func (c refusalCounter) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		err := next(ctx, cmd)
		if err == nil && cmd.Name() == "set" {
			c.n.Add(1)
		}
		return err
	}
}

func TestRenewsUntilTheLockIsTaken(t *testing.T) {
	client := labtest.Server(t, labtest.Picket(t)).Client()
	defer client.Close()
	lock := Lock{Client: client, Key: "lock", TTL: 3 * time.Second}
	err := lock.Do(t.Context(), func(ctx context.Context) error {
		first := client.PExpireTime(ctx, lock.Key).Val()
		if err := lab.Wait(ctx, "a renewal", func(ctx context.Context) error {
			if client.PExpireTime(ctx, lock.Key).Val() <= first {
				return errors.New("the lock still runs out at the same time")
			}
			return nil
		}); err != nil {
			t.Error(err)
		}
		client.Set(t.Context(), lock.Key, "another's", 0)
		<-ctx.Done()
		return nil
	})
	if holder := client.Get(t.Context(), lock.Key).Val(); !errors.Is(err, ErrLost) || holder != "another's" {
		t.Fatalf("got %v, and left the lock with %q", err, holder)
	}
}
