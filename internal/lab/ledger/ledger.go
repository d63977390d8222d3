// Package ledger writes to a server that is about to crash, and afterwards checks
// that it has every write that it acknowledged or showed, once and whole.
//
// Each account is a counter and a string that one transaction makes one larger.
package ledger

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

const accounts = 4

// ErrLost is what [Ledger.Audit] wraps if a write is missing.
var ErrLost = errors.New("a write is lost")

// Ledger is what clients have been told. The zero value is for an empty server.
type Ledger struct {
	// Watch adds a client that only reads, whose replies must hold too.
	Watch bool

	accounts [accounts]account
	writes   atomic.Int64
}

type account struct {
	// acknowledged and shown are the highest counts in a reply to a write and to a
	// read. unknown is how many writes have failed since the first.
	acknowledged, shown, unknown int64
}

func counter(i int) string { return "count:" + strconv.Itoa(i) }
func tally(i int) string   { return "tally:" + strconv.Itoa(i) }

// Writes returns how many writes have ever been acknowledged. Any goroutine may ask.
func (l *Ledger) Writes() int64 { return l.writes.Load() }

// Work writes, and has the server save and rewrite its files again and again,
// until stop is called. It goes on through errors.
func (l *Ledger) Work(options *redis.Options) (stop func()) {
	client, ctx := redis.NewClient(options), context.Background()
	var workers sync.WaitGroup
	var stopped atomic.Bool
	repeat := func(pause time.Duration, step func(n int) error) {
		workers.Go(func() {
			for n := 0; !stopped.Load(); n++ {
				if err := step(n); err != nil || pause > 0 {
					time.Sleep(max(pause, time.Millisecond))
				}
			}
		})
	}
	for i := range accounts {
		repeat(0, func(int) error { return l.write(ctx, client, i) })
	}
	repeat(3*time.Millisecond, func(n int) error { return client.Do(ctx, [...]string{"BGREWRITEAOF", "BGSAVE"}[n%2]).Err() })
	if l.Watch {
		repeat(0, func(n int) error {
			count, err := client.Get(ctx, counter(n%accounts)).Int64()
			l.accounts[n%accounts].shown = max(l.accounts[n%accounts].shown, count)
			return err
		})
	}
	return func() {
		stopped.Store(true)
		workers.Wait()
		client.Close()
	}
}

func (l *Ledger) write(ctx context.Context, client *redis.Client, i int) error {
	a, tx := &l.accounts[i], client.TxPipeline()
	count := tx.Incr(ctx, counter(i))
	tx.Append(ctx, tally(i), "|")
	if _, err := tx.Exec(ctx); err != nil {
		a.unknown++
		return err
	}
	a.acknowledged, a.unknown = count.Val(), 0
	l.writes.Add(1)
	return nil
}

// Audit compares the ledger with a server that has loaded its data, and goes on
// from what that has.
func (l *Ledger) Audit(ctx context.Context, options *redis.Options) error {
	client := redis.NewClient(options)
	defer client.Close()
	var problems []error
	for i := range l.accounts {
		count, err := client.Get(ctx, counter(i)).Int64()
		if err != nil && !errors.Is(err, redis.Nil) {
			return err
		}
		length, err := client.StrLen(ctx, tally(i)).Result()
		switch a := l.accounts[i]; {
		case err != nil:
			return err
		case count != length:
			return fmt.Errorf("half of a transaction: %s is %d, and %s has %d bytes", counter(i), count, tally(i), length)
		case count > a.acknowledged+a.unknown:
			return fmt.Errorf("%s is %d, though only %d writes were sent", counter(i), count, a.acknowledged+a.unknown)
		case count < max(a.acknowledged, a.shown):
			problems = append(problems, fmt.Errorf("%w: %s is %d, after %d was acknowledged and %d shown", ErrLost, counter(i), count, a.acknowledged, a.shown))
		}
		l.accounts[i] = account{acknowledged: count}
	}
	return errors.Join(problems...)
}
