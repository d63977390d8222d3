// Package notify announces a sentinel's events, under Sentinel's names and with
// its payloads, to pub/sub clients, the log, and the operator's scripts. Those
// that are worth keeping also become a [Note], for the history and for webhooks.
//
// Each way out has a bounded queue of its own. So announcing never blocks,
// and a full disk or a hung script cannot keep +switch-master from clients.
package notify

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/picket-ha/picket/internal/group"
)

// maxQueued bounds the events that wait in each queue. It holds the failovers of
// thousands of groups at once. Past it, new events are dropped and counted.
const maxQueued = 1 << 16

// Publisher delivers to pub/sub clients, without waiting for any of them.
type Publisher interface {
	Publish(channel, payload string)
}

// Notifier fans events out. It is safe for concurrent use.
type Notifier struct {
	log                       zerolog.Logger
	toClients, toLog, toNotes queue
	dropped                   atomic.Int64
	runner                    *runner
	onNote                    func(Note)

	mu      sync.Mutex
	scripts map[string]Scripts // by group
	peers   map[group.SentinelID]peerState
}

// New returns a notifier whose scripts run in dir. Events wait until [Notifier.Run].
func New(log zerolog.Logger, dir string) *Notifier {
	n := &Notifier{log: log, scripts: map[string]Scripts{}, peers: map[group.SentinelID]peerState{}}
	n.toClients.ready, n.toLog.ready, n.toNotes.ready = newSignal(), newSignal(), newSignal()
	n.runner = newRunner(dir, n.Emit, &n.dropped)
	return n
}

// SetScripts says which scripts a group's later events run. The zero value
// forgets the group.
func (n *Notifier) SetScripts(group string, s Scripts) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.scripts[group] = s; s == (Scripts{}) {
		delete(n.scripts, group)
	}
}

// Emit announces events in order, and never blocks. A client may act on one at
// once, so lookups must already give the answer that it describes.
func (n *Notifier) Emit(events ...Event) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, e := range events {
		if e.at = time.Now(); !n.repeats(e) {
			n.enqueue(&n.toLog, e)
			if n.onNote != nil && !e.routine && !e.Type.isDetail() {
				n.enqueue(&n.toNotes, e)
			}
		}
		if e.Type.isForPeople() {
			continue
		}
		n.enqueue(&n.toClients, e)
		s := n.scripts[e.Group]
		if s.ClientReconfig != "" && e.reconfig != nil {
			n.runner.schedule(append([]string{s.ClientReconfig}, e.reconfig...))
		}
		if s.Notification != "" && e.Type.level() == zerolog.WarnLevel {
			n.runner.schedule([]string{s.Notification, string(e.Type), e.Payload})
		}
	}
}

func (n *Notifier) enqueue(q *queue, e Event) {
	if !q.push(e) {
		n.dropped.Add(1)
	}
}

// Run delivers events until ctx ends. It then delivers those that are queued,
// and waits for running scripts, which it kills after a short grace.
func (n *Notifier) Run(ctx context.Context, clients Publisher) {
	var wg sync.WaitGroup
	wg.Go(func() { n.toClients.drain(ctx, func(e Event) { clients.Publish(string(e.Type), e.Payload) }) })
	wg.Go(func() { n.toLog.drain(ctx, n.write) })
	wg.Go(func() { n.toNotes.drain(ctx, n.note) })
	wg.Go(func() { n.runner.run(ctx) })
	wg.Wait()
}

func (n *Notifier) write(e Event) {
	entry := n.log.WithLevel(e.Type.level())
	if e.Reason != "" {
		entry = entry.Str("reason", e.Reason)
	}
	if f := e.failover; f != nil && len(f.Steps) > 0 {
		entry = entry.Str("steps", f.Timing())
	}
	entry.Msg(string(e.Type) + " " + e.Payload)
	if dropped := n.dropped.Swap(0); dropped > 0 {
		n.log.Error().Int64("count", dropped).Msg("events or script runs were dropped because a queue was full")
	}
}

// signal wakes one goroutine. Raising it twice is as raising it once.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// queue is a channel that takes memory only for what it holds.
type queue struct {
	ready  signal
	mu     sync.Mutex
	events []Event
}

func (q *queue) push(e Event) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.events) >= maxQueued {
		return false
	}
	q.events = append(q.events, e)
	q.ready.raise()
	return true
}

func (q *queue) drain(ctx context.Context, deliver func(Event)) {
	for last := false; !last; {
		select {
		case <-q.ready:
		case <-ctx.Done():
			last = true
		}
		q.mu.Lock()
		batch := q.events
		q.events = nil
		q.mu.Unlock()
		for _, e := range batch {
			deliver(e)
		}
	}
}
