package main

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// A key holds a value, or the claim of a reader that is fetching one.
	valueMark = "v:"
	claimMark = "c:"
	// claimTTL is how long a reader that dies keeps a key from being filled.
	claimTTL = 5 * time.Second
	// retryPause is the time between two attempts to invalidate a key.
	retryPause = 10 * time.Millisecond
)

// fill stores a value only if the claim is still there. An update in between has
// deleted it, and what the reader fetched may be older than that update.
var fill = redis.NewScript(`return redis.call('get', KEYS[1]) == ARGV[1] and redis.call('set', KEYS[1], ARGV[2], 'px', ARGV[3])`)

// Database is where the values are kept for good.
type Database interface {
	Read(ctx context.Context, key string) (string, error)
	Write(ctx context.Context, key, value string) error
}

// Cache stands before a database. A Get that begins after a Set has returned nil
// never gives an older value. It may be used by many goroutines.
type Cache struct {
	// Client must have MaxRetries -1: a claim that was sent twice could arrive
	// again after an update.
	Client   *redis.Client
	Database Database
	TTL      time.Duration
}

// Get reads from the database alone while the cache cannot be reached.
func (c Cache) Get(ctx context.Context, key string) (value string, cached bool, err error) {
	claim := claimMark + rand.Text()
	found, err := c.Client.SetArgs(ctx, key, claim, redis.SetArgs{Mode: "NX", Get: true, TTL: claimTTL}).Result()
	if value, ok := strings.CutPrefix(found, valueMark); ok {
		return value, true, nil
	}
	claimed := errors.Is(err, redis.Nil)
	if value, err = c.Database.Read(ctx, key); err == nil && claimed {
		fill.Run(ctx, c.Client, []string{key}, claim, valueMark+value, c.TTL.Milliseconds()) // a failure costs only a miss
	}
	return value, false, err
}

// Set writes to the database, and then deletes the key from the cache, waiting out
// a failover if need be. After an error the old value may be served until its TTL.
func (c Cache) Set(ctx context.Context, key, value string) error {
	written := c.Database.Write(ctx, key, value) // one that fails may still have taken effect
	for {
		err := c.Client.Del(ctx, key).Err()
		if err == nil {
			return written
		}
		select {
		case <-time.After(retryPause):
		case <-ctx.Done():
			return errors.Join(written, err)
		}
	}
}
