package webhook

import (
	"context"
	"math/rand/v2"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/picket-ha/picket/internal/status"
)

const (
	// maxQueued holds the failovers of thousands of groups at once.
	maxQueued = 1 << 14
	// maxAge is how long an event is tried.
	maxAge = 15 * time.Minute
	// The pause after a failure doubles from firstRetry to lastRetry.
	firstRetry, lastRetry = time.Second, time.Minute
	// grace is how long a sentinel leaves an event to each that is ahead of it.
	grace = 2 * time.Second
	// recheck is how often it looks whether those are still there.
	recheck = 250 * time.Millisecond
	// idle is the longest sleep, after which old receipts are cleared away.
	idle = 10 * time.Second
)

type job struct {
	*Message
	gist string
	at   time.Time
}

// hook is the queue for one URL.
type hook struct {
	sender *Sender
	url    *url.URL
	key    string
	log    zerolog.Logger
	woken  chan struct{}

	mu       sync.Mutex
	arrivals []*job

	// The rest belongs to run.
	queue    []*job
	receipts receipts
	posting  bool
	yielded  time.Time // when a peer was last seen posting
	retryAt  time.Time
	backoff  time.Duration
	problem  string // the last that was logged
	dropped  int    // since that was last logged
	lamented time.Time
}

func newHook(s *Sender, u *url.URL, log zerolog.Logger) *hook {
	return &hook{sender: s, url: u, key: digest(u.String()), log: log, woken: make(chan struct{}, 1), receipts: newReceipts()}
}

func (h *hook) add(m *Message, gist string) {
	h.mu.Lock()
	// This bound is reached only if run is stuck, as on a log that nobody reads.
	if len(h.arrivals) < 4*maxQueued {
		h.arrivals = append(h.arrivals, &job{m, gist, time.Now()})
	}
	h.mu.Unlock()
	h.wake()
}

func (h *hook) wake() {
	select {
	case h.woken <- struct{}{}:
	default:
	}
}

func (h *hook) run(ctx context.Context) {
	h.sender.tell(h.key, HookState{})
	for ctx.Err() == nil {
		now := time.Now()
		ahead, yield := h.survey(now)
		h.trim(now)
		if yield {
			h.yielded = now
		}
		wait := idle
		if len(h.queue) > 0 {
			// If the peer that was posting stops, the others again go in turn.
			turn := max(h.queue[0].at.Sub(now), h.yielded.Sub(now)) + time.Duration(ahead)*grace
			if wait = max(turn, h.retryAt.Sub(now)); yield || wait > recheck {
				wait = recheck
			}
		}
		if h.announce(wait <= 0, now); wait <= 0 {
			h.deliver(ctx)
			continue
		}
		select {
		case <-h.woken:
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
}

// survey takes in new events and receipts. It returns how many peers have their
// turn before this sentinel, and whether to leave the posting to one.
func (h *hook) survey(now time.Time) (ahead int, yield bool) {
	self := h.sender.cluster.Self().ID
	h.mu.Lock()
	arrivals := h.arrivals
	h.arrivals = nil
	h.mu.Unlock()
	h.queue = append(h.queue, arrivals...)
	news := false
	for id, state := range h.sender.cluster.Peers() {
		if peer, has := state[h.key]; has {
			news = h.receipts.hear(peer.Receipts, now) || news
			if id < self {
				ahead++
			}
			yield = yield || peer.Posting && (id < self || !h.posting)
		}
	}
	if news || len(arrivals) > 0 {
		h.queue = h.receipts.strike(h.queue, now)
	}
	return ahead, yield
}

// trim drops what is too old or too much: the oldest first, and failovers last.
func (h *hook) trim(now time.Time) {
	before := len(h.queue)
	for len(h.queue) > 0 && now.Sub(h.queue[0].at) > maxAge {
		h.queue = h.queue[1:]
	}
	if excess := len(h.queue) - maxQueued; excess > 0 {
		excess += maxQueued / 16 // so that this is seldom done
		h.queue = slices.DeleteFunc(h.queue, func(j *job) bool {
			if excess == 0 || j.Type == status.TypeFailover {
				return false
			}
			excess--
			return true
		})
		h.queue = h.queue[excess:]
	}
	if h.dropped += before - len(h.queue); h.dropped > 0 && now.Sub(h.lamented) >= lastRetry {
		h.log.Error().Int("count", h.dropped).Msg("gave up on events that a webhook did not take")
		h.dropped, h.lamented = 0, now
	}
}

// announce tells the peers whether this sentinel posts, and what it has delivered.
func (h *hook) announce(posting bool, now time.Time) {
	if due := h.receipts.due(now); due || posting != h.posting {
		h.posting = posting
		h.sender.tell(h.key, HookState{Posting: posting, Receipts: h.receipts.issue(now)})
	}
}

// deliver tries the first event once.
func (h *hook) deliver(ctx context.Context) {
	j := h.queue[0]
	final, err := post(ctx, h.sender.client, h.url, j.Message)
	if ctx.Err() != nil {
		return
	}
	now := time.Now()
	if final {
		h.queue, h.backoff = h.queue[1:], 0
		h.receipts.delivered(j, now)
	} else {
		// Chance keeps the sentinels from trying again in step.
		h.backoff = min(max(2*h.backoff, firstRetry), lastRetry)
		h.retryAt = now.Add(h.backoff - rand.N(h.backoff/2))
	}
	switch {
	case err == nil && h.problem != "":
		h.problem = ""
		h.log.Info().Msg("a webhook works again")
	case err != nil && err.Error() != h.problem:
		h.problem = err.Error()
		h.log.Warn().Err(err).Bool("retrying", !final).Msg("cannot post to a webhook")
	}
}
