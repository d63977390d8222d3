package main

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/picket-ha/picket/internal/lab"
	"github.com/picket-ha/picket/internal/lab/labtest"
)

func TestMain(m *testing.M) { labtest.Main(m) }

// slow lets updates overtake a reader that is about to fill the cache.
type slow struct{ Database }

func (s slow) Read(ctx context.Context, key string) (string, error) {
	defer time.Sleep(2 * time.Millisecond)
	return s.Database.Read(ctx, key)
}

func TestNothingStaleThroughFailover(t *testing.T) {
	const key, readers = "k", 4
	group := labtest.Start(t, labtest.Picket(t).Spec())
	client := redis.NewFailoverClient(group.FailoverOptions(time.Second))
	defer client.Close()
	cache := Cache{Client: client, Database: slow{&memory{values: map[string]string{}}}, TTL: time.Hour}

	// The value counts up. written is the latest whose Set has returned.
	var written, hits atomic.Int64
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	for range readers {
		running.Go(func() {
			for lab.Sleep(ctx, time.Millisecond) == nil {
				least := written.Load()
				value, cached, err := cache.Get(ctx, key)
				if n, _ := strconv.ParseInt(value, 10, 64); err != nil || n < least {
					t.Errorf("read %q, %v after %d was written", value, err, least)
				}
				if cached {
					hits.Add(1)
				}
			}
		})
	}
	write := func() {
		if err := cache.Set(ctx, key, strconv.FormatInt(written.Load()+1, 10)); err != nil {
			t.Fatal(err)
		}
		written.Add(1)
	}
	awaitHits := func() {
		goal := hits.Load() + 2*readers // more than can be under way
		if err := lab.Wait(ctx, "reads from the cache", func(context.Context) error {
			if n := hits.Load(); n < goal {
				return fmt.Errorf("%d of %d", n, goal)
			}
			return nil
		}); err != nil {
			t.Fatal(err)
		}
	}
	churn := func() {
		for range 10 {
			write()
			time.Sleep(time.Millisecond)
			write()
			awaitHits()
		}
	}
	churn()
	write()
	group.Servers[0].Kill() // the moment that it has acknowledged the DEL
	awaitHits()
	churn()
}
