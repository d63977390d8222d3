package lab

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

// The defaults of [WriterOptions].
const (
	DefaultRate    = 400
	DefaultTimeout = 100 * time.Millisecond
)

// FailoverOptions returns the settings of the stock go-redis client by which
// every system is measured: no retries, and timeout for each reply.
func (l *Lab) FailoverOptions(timeout time.Duration) *redis.FailoverOptions {
	// After PoolSize failed dials go-redis stops dialling and probes once a
	// second, which would be measured as the servers' fault. Connections are
	// made only on demand, so a pool this large costs nothing.
	const poolSize = 1 << 14
	// A dial includes the lookup of the master, and go-redis leaves a silent
	// sentinel only after it has timed out twice within one dial.
	const repliesPerDial = 3
	return &redis.FailoverOptions{
		MasterName:            MasterName,
		SentinelAddrs:         Addrs(l.Sentinels),
		Password:              l.spec.Password,
		Dialer:                l.spec.Network.Dial,
		MaxRetries:            -1,
		DialerRetries:         1,
		DialerRetryTimeout:    time.Millisecond,
		DialTimeout:           repliesPerDial * timeout,
		ReadTimeout:           timeout,
		WriteTimeout:          timeout,
		ContextTimeoutEnabled: true,
		PoolSize:              poolSize,
		PipelinePoolSize:      -1,
	}
}

// WriterOptions tunes a [Writer]. The zero value gives the defaults.
type WriterOptions struct {
	Rate    int           // attempts a second, at most
	Timeout time.Duration // see [Lab.FailoverOptions]
}

// Ack is an acknowledged write.
type Ack struct {
	Seq      int
	Sent, At time.Time
}

// Writer sets one new key after another through a FailoverClient, or a cluster's
// ClusterClient, at a steady pace, and remembers which writes were acknowledged.
type Writer struct {
	lab    *Lab
	prefix string
	cancel context.CancelFunc
	done   chan struct{}

	mu      sync.Mutex
	acks    []Ack
	failed  int
	lastErr error
	stopped time.Time
}

// StartWriter starts writing, until ctx ends or [Writer.Stop].
func (l *Lab) StartWriter(ctx context.Context, opt WriterOptions) *Writer {
	ctx, cancel := context.WithCancel(ctx)
	w := &Writer{lab: l, prefix: "lab:" + rand.Text()[:4] + ":", cancel: cancel, done: make(chan struct{})}
	var client redis.UniversalClient
	if timeout := cmp.Or(opt.Timeout, DefaultTimeout); l.spec.Shards > 0 {
		client = redis.NewClusterClient(l.ClusterOptions(timeout))
	} else {
		client = redis.NewFailoverClient(l.FailoverOptions(timeout))
	}
	go func() {
		defer close(w.done)
		defer client.Close()
		w.run(ctx, client, time.Second/time.Duration(cmp.Or(opt.Rate, DefaultRate)))
	}()
	return w
}

func (w *Writer) run(ctx context.Context, client redis.UniversalClient, interval time.Duration) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for seq := 0; ctx.Err() == nil; seq++ {
		sent := time.Now()
		// The last write is left to finish, so that stopping fails none.
		err := client.Set(context.WithoutCancel(ctx), w.Key(seq), seq, 0).Err()
		if cluster, ok := client.(*redis.ClusterClient); ok && err != nil {
			cluster.ReloadState(ctx) // a dead master redirects nobody
		}
		w.mu.Lock()
		if err == nil {
			w.acks = append(w.acks, Ack{Seq: seq, Sent: sent, At: time.Now()})
		} else {
			w.failed++
			w.lastErr = err
		}
		w.mu.Unlock()
		select {
		case <-ticker.C:
		case <-ctx.Done():
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stopped = time.Now()
}

// Stop ends the writing. It may be repeated.
func (w *Writer) Stop() {
	w.cancel()
	<-w.done
}

// Key returns the key of write number seq. Its value is seq.
func (w *Writer) Key(seq int) string { return w.prefix + strconv.Itoa(seq) }

// Acks returns the acknowledged writes so far, oldest first. Do not change them.
func (w *Writer) Acks() []Ack {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clip(w.acks)
}

// Failures returns how many writes have failed, and why the latest did.
func (w *Writer) Failures() (count int, last error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.failed, w.lastErr
}

// WaitAcks waits until n writes that were sent after this call are acknowledged.
func (w *Writer) WaitAcks(ctx context.Context, n int) error {
	start := time.Now()
	return Wait(ctx, fmt.Sprintf("%d acknowledged writes", n), func(context.Context) error {
		acks := w.Acks()
		i, _ := slices.BinarySearchFunc(acks, start, func(a Ack, t time.Time) int { return a.Sent.Compare(t) })
		if len(acks)-i >= n {
			return nil
		}
		if _, err := w.Failures(); err != nil {
			return fmt.Errorf("there are %d, and the latest failure was: %w", len(acks)-i, err)
		}
		return fmt.Errorf("there are %d", len(acks)-i)
	})
}

// Gap returns the longest time without an acknowledged write, of those that
// reach past since. One that has not ended counts until now, or until Stop.
func (w *Writer) Gap(since time.Time) time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	return longestGap(w.acks, since, cmp.Or(w.stopped, time.Now()))
}

func longestGap(acks []Ack, since, until time.Time) time.Duration {
	var longest time.Duration
	last := since
	for _, a := range acks {
		if a.At.After(since) {
			longest = max(longest, a.At.Sub(last))
		}
		last = a.At
	}
	return max(longest, until.Sub(last))
}

// Lost returns the writes acknowledged so far that server does not have.
func (w *Writer) Lost(ctx context.Context, server *Process) ([]Ack, error) {
	return w.lost(ctx, server.Client(), server.String())
}

// LostFromCluster returns the writes acknowledged so far that the cluster does not have.
func (w *Writer) LostFromCluster(ctx context.Context) ([]Ack, error) {
	return w.lost(ctx, redis.NewClusterClient(w.lab.ClusterOptions(queryTimeout)), "the cluster")
}

// lost closes client.
func (w *Writer) lost(ctx context.Context, client redis.UniversalClient, whose string) (lost []Ack, err error) {
	const batch = 500
	defer client.Close()
	for acks := range slices.Chunk(w.Acks(), batch) {
		pipe, reads := client.Pipeline(), make([]*redis.StringCmd, len(acks))
		for i, a := range acks {
			reads[i] = pipe.Get(ctx, w.Key(a.Seq))
		}
		_, execErr := pipe.Exec(ctx)
		for i, a := range acks {
			for _, err := range []error{execErr, reads[i].Err()} {
				if err != nil && !errors.Is(err, redis.Nil) {
					return nil, fmt.Errorf("reading the writes back from %s: %w", whose, err)
				}
			}
			if reads[i].Val() != strconv.Itoa(a.Seq) {
				lost = append(lost, a)
			}
		}
	}
	return lost, nil
}
