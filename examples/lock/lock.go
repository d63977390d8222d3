package main

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"
)

// retryPause is the time between two attempts at a command.
const retryPause = 10 * time.Millisecond

// ErrLost is the cause with which a holder's context ends if the lock has run out.
var ErrLost = errors.New("the lock was lost")

// Both scripts act only on a lock that still has the holder's token.
var (
	renew   = redis.NewScript(`return redis.call('get', KEYS[1]) == ARGV[1] and redis.call('pexpire', KEYS[1], ARGV[2]) or 0`)
	release = redis.NewScript(`return redis.call('get', KEYS[1]) == ARGV[1] and redis.call('del', KEYS[1]) or 0`)
)

// Lock is a lock under one key. It may be used by many goroutines.
type Lock struct {
	Client *redis.Client
	Key    string
	// TTL is how long the lock outlives a holder that has died. It should be
	// well over the time that a failover takes.
	TTL time.Duration
}

// Do waits for the lock, and runs work while it holds and renews it. work must
// stop as soon as its context ends, for the lock may then pass to another.
func (l Lock) Do(ctx context.Context, work func(context.Context) error) error {
	token := rand.Text()
	defer l.release(context.WithoutCancel(ctx), token)
	since, err := l.acquire(ctx, token)
	if err != nil {
		return err
	}
	held, end := context.WithCancelCause(ctx)
	renewing := make(chan struct{})
	go func() {
		defer close(renewing)
		l.keep(held, token, since, func() { end(ErrLost) })
	}()
	err = errors.Join(work(held), context.Cause(held))
	end(nil)
	<-renewing
	return err
}

// acquire returns a time no later than that from which the server counts the TTL.
func (l Lock) acquire(ctx context.Context, token string) (since time.Time, err error) {
	for {
		since = time.Now()
		holder, err := l.Client.Do(ctx, "SET", l.Key, token, "NX", "GET", "PX", l.TTL.Milliseconds()).Text()
		if errors.Is(err, redis.Nil) {
			return since, nil
		}
		// An attempt whose reply was lost in a failover may have succeeded.
		if holder == token {
			if renewed, _ := l.renew(ctx, token); renewed {
				return since, nil
			}
		}
		if !pause(ctx, retryPause) {
			return since, errors.Join(ctx.Err(), err)
		}
	}
}

func (l Lock) renew(ctx context.Context, token string) (bool, error) {
	return renew.Run(ctx, l.Client, []string{l.Key}, token, l.TTL.Milliseconds()).Bool()
}

// keep renews the lock until ctx ends. It calls lose a tenth of the TTL before the
// lock could run out, which allows for clocks that differ.
func (l Lock) keep(ctx context.Context, token string, since time.Time, lose func()) {
	trusted := l.TTL - l.TTL/10
	expiry := time.AfterFunc(trusted-time.Since(since), lose)
	defer expiry.Stop()
	for wait := l.TTL / 3; pause(ctx, wait); {
		since = time.Now()
		switch renewed, err := l.renew(ctx, token); {
		case err != nil:
			wait = retryPause
		case renewed:
			expiry.Reset(trusted - time.Since(since))
			wait = l.TTL / 3
		default:
			lose()
		}
	}
}

// release tries for as long as the lock could last. After that it is free anyway.
func (l Lock) release(ctx context.Context, token string) {
	ctx, cancel := context.WithTimeout(ctx, l.TTL)
	defer cancel()
	for release.Run(ctx, l.Client, []string{l.Key}, token).Err() != nil {
		if !pause(ctx, retryPause) {
			return
		}
	}
}

// pause reports false if ctx ends first.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
