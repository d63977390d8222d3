package lab

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// WaitLimit bounds every wait of the lab. A context can only shorten it.
const WaitLimit = 60 * time.Second

// Polling starts fast, for what is about to happen, and then slows down, so as
// not to load the processes that are being timed.
const (
	firstPoll   = 2 * time.Millisecond
	slowestPoll = 50 * time.Millisecond
)

// Wait calls check until it returns nil. check says what is still amiss, and
// its last word is in the error if time runs out. what completes "waiting for".
func Wait(ctx context.Context, what string, check func(context.Context) error) error {
	return WaitFor(ctx, WaitLimit, what, check)
}

// WaitFor is [Wait] with a limit other than [WaitLimit].
func WaitFor(ctx context.Context, limit time.Duration, what string, check func(context.Context) error) error {
	start := time.Now()
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	deadline, _ := ctx.Deadline()
	var reason error
	for pause := firstPoll; ; pause = min(pause*3/2, slowestPoll) {
		err := check(ctx)
		switch {
		case err == nil:
			return nil
		case errors.Is(err, ErrExited):
			return fmt.Errorf("waiting for %s: %w", what, err)
		case reason == nil || ctx.Err() == nil && time.Now().Before(deadline):
			// A check that was cut short only says that time ran out.
			reason = err
		}
		if err := Sleep(ctx, pause); err != nil {
			return fmt.Errorf("waiting for %s: %w after %v: %w", what, err, time.Since(start).Round(time.Millisecond), reason)
		}
	}
}

// Sleep pauses for d, unless ctx ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err()
}
