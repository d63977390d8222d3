package lab

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// resubscribePause is how often a sentinel that has just started is tried.
	resubscribePause = 10 * time.Millisecond
	// maxEvents bounds the recorder. Past it, the older half is forgotten.
	maxEvents = 1 << 20
)

// Event is one message that a sentinel published.
type Event struct {
	At       time.Time // when it arrived here
	Sentinel *Process
	Channel  string
	Payload  string
}

// String returns the event as a line of a log.
func (e Event) String() string {
	return fmt.Sprintf("%s %s %s %s", e.At.Format("15:04:05.000"), e.Sentinel.Name, e.Channel, e.Payload)
}

// Recorder subscribes to all events of every sentinel, and again after each
// restart. What a sentinel publishes before that is missed.
type Recorder struct {
	ctx    context.Context
	cancel context.CancelFunc
	wg     sync.WaitGroup

	mu         sync.Mutex
	events     []Event          // in order of arrival; entries are never changed
	grown      chan struct{}    // closed and replaced at each event
	subscribed map[*Process]int // the pid that confirmed the subscription
}

func newRecorder() *Recorder {
	r := &Recorder{grown: make(chan struct{}), subscribed: map[*Process]int{}}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	return r
}

func (r *Recorder) stop() {
	r.cancel()
	r.wg.Wait()
}

func (r *Recorder) follow(s *Process) {
	r.wg.Go(func() {
		for Sleep(r.ctx, resubscribePause) == nil {
			if s.State() == Running {
				r.listen(s)
			}
		}
	})
}

// listen records the events of s until its connection fails.
func (r *Recorder) listen(s *Process) {
	pid := s.PID()
	client := s.Client()
	defer client.Close()
	sub := client.PSubscribe(r.ctx, "*")
	defer sub.Close()
	defer context.AfterFunc(r.ctx, func() { _ = sub.Close() })()
	defer r.setSubscribed(s, 0)
	for {
		received, err := sub.Receive(r.ctx)
		if err != nil {
			return
		}
		switch m := received.(type) {
		case *redis.Subscription:
			r.setSubscribed(s, pid)
		case *redis.Message:
			r.add(Event{Sentinel: s, Channel: m.Channel, Payload: m.Payload})
		}
	}
}

func (r *Recorder) setSubscribed(s *Process, pid int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.subscribed[s] = pid
}

func (r *Recorder) listening(s *Process) bool {
	pid := s.PID()
	r.mu.Lock()
	defer r.mu.Unlock()
	return pid != 0 && r.subscribed[s] == pid
}

func (r *Recorder) add(e Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.events) == maxEvents {
		r.events = slices.Clone(r.events[maxEvents/2:])
	}
	e.At = time.Now()
	r.events = append(r.events, e)
	close(r.grown)
	r.grown = make(chan struct{})
}

// Since returns the events that arrived at or after t, oldest first. With
// channels, it returns only those.
func (r *Recorder) Since(t time.Time, channels ...string) []Event {
	events, _ := r.since(t)
	return slices.DeleteFunc(slices.Clone(events), func(e Event) bool {
		return len(channels) > 0 && !slices.Contains(channels, e.Channel)
	})
}

func (r *Recorder) since(t time.Time) (events []Event, grown <-chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	i, _ := slices.BinarySearchFunc(r.events, t, func(e Event, t time.Time) int { return e.At.Compare(t) })
	return r.events[i:], r.grown
}

// Wait returns the first event on channel since t, as soon as there is one.
// With sentinels, it must come from one of them.
func (r *Recorder) Wait(ctx context.Context, t time.Time, channel string, sentinels ...*Process) (Event, error) {
	what := channel
	if len(sentinels) > 0 {
		what = fmt.Sprint(channel, " on ", sentinels)
	}
	return r.WaitFunc(ctx, t, what, func(e Event) bool {
		return e.Channel == channel && (len(sentinels) == 0 || slices.Contains(sentinels, e.Sentinel))
	})
}

// WaitFunc returns the first event since t that matches, as soon as there is
// one. what names it for the error.
func (r *Recorder) WaitFunc(ctx context.Context, t time.Time, what string, match func(Event) bool) (Event, error) {
	ctx, cancel := context.WithTimeout(ctx, WaitLimit)
	defer cancel()
	for {
		events, grown := r.since(t)
		if i := slices.IndexFunc(events, match); i >= 0 {
			return events[i], nil
		}
		select {
		case <-grown:
		case <-ctx.Done():
			return Event{}, fmt.Errorf("waiting for %s: %w after %d other events", what, ctx.Err(), len(events))
		}
	}
}
