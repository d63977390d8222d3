// Package workload keeps clients busy with a group or a cluster, and records
// what they are told.
//
// Beside each server are four clients, each with one command in flight:
//   - a writer of unique entries, which gives up on a reply quickly, and so
//     finds a new master as soon as there is one;
//   - another that waits out a fault, and so hears what a deposed master says
//     of a write that it was holding;
//   - a writer of the registers;
//   - a reader of the registers.
//
// A group's clients are stock go-redis. A cluster's are those of package routed, in
// three such fours. They spread their keys over hash tags, and the first four keep
// a stale slot table.
//
// Time is divided into windows, each with keys of its own, so that a history
// can be checked and dropped while the run goes on.
package workload

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
	"time"

	"github.com/picket-ha/picket/internal/chaos/history"
	"github.com/picket-ha/picket/internal/lab"
	"github.com/picket-ha/picket/internal/lab/routed"
	"github.com/picket-ha/picket/internal/slot"
)

const (
	// registers is the least number of them. Each tag has at least one.
	registers = 3
	// The pauses between one client's operations on registers.
	registerWriteInterval = 40 * time.Millisecond
	registerReadInterval  = 20 * time.Millisecond
)

// Dialer connects from one place in the network.
type Dialer func(ctx context.Context, network, addr string) (net.Conn, error)

// Options describe a workload.
type Options struct {
	// Sides has the dialer of the clients beside each server.
	Sides []Dialer
	// Rate is how many unique writes all clients together try in a second.
	Rate int
	// Patience is how long the patient writers wait for a reply.
	Patience time.Duration
	// Tags are the hash tags of a cluster's keys, and nil for a group.
	Tags []string
}

// Window is what the clients did with one set of keys. It is complete, and the
// caller's, once [Workload.Rotate] has returned it.
type Window struct {
	Start, End time.Time
	// Writes are the unique writes, in the order in which they ended.
	Writes   []Write
	Journals []*history.Journal
	// Registers has each register's history, with times since Start.
	Registers [][]history.Op

	prefix    string
	lastValue int64
	inFlight  sync.WaitGroup
}

// Write is the end of one unique write.
type Write struct {
	At      time.Time
	Outcome history.Outcome
	Slot    slot.Slot
}

// Workload is a set of running clients.
type Workload struct {
	clients []*client
	writers int
	tags    []string // for a group, one that is empty
	cancel  context.CancelFunc
	running sync.WaitGroup

	// mu also guards the windows in use, and what clients note of themselves.
	mu       sync.Mutex
	window   *Window
	windows  int
	favoured []int // indexes of tags
}

// Start starts the clients. The caller must Stop them.
func Start(l *lab.Lab, opt Options) *Workload {
	ctx, cancel := context.WithCancel(context.Background())
	w := &Workload{cancel: cancel, writers: 2 * len(opt.Sides), tags: opt.Tags}
	if opt.Tags == nil {
		w.tags = []string{""}
	}
	w.window = w.newWindow()
	interval := time.Second * time.Duration(w.writers) / time.Duration(opt.Rate)
	for side := range opt.Sides {
		for _, job := range []job{
			{role: "writer", journal: 2 * side, interval: interval, timeout: lab.DefaultTimeout, step: w.appendEntry},
			{role: "patient writer", journal: 2*side + 1, interval: interval, timeout: opt.Patience, step: w.appendEntry},
			{role: "register writer", interval: registerWriteInterval, timeout: lab.DefaultTimeout, step: w.writeRegister},
			{role: "reader", interval: registerReadInterval, timeout: lab.DefaultTimeout, step: w.readRegister, masterOnly: true},
		} {
			c := job.client(l, opt, side)
			w.clients = append(w.clients, c)
			// Writers take turns, so that a gap is measured to one write's interval.
			delay := job.interval * time.Duration(job.journal) / time.Duration(w.writers)
			w.running.Go(func() { w.run(ctx, c, delay) })
		}
	}
	return w
}

func (j job) client(l *lab.Lab, opt Options, side int) *client {
	c, dial := &client{job: j, rng: rand.New(rand.NewPCG(rand.Uint64(), 0))}, opt.Sides[side]
	switch {
	case opt.Tags == nil:
		c.name = fmt.Sprintf("the %s beside %s", j.role, l.Servers[side].Name)
		c.open = func(ctx context.Context) session { return j.openFailover(ctx, l, dial) }
	case side == 0:
		// It stays with a master for longer than the sentinels take to depose one.
		c.name = "the stale " + j.role
		c.open = func(context.Context) session { return j.openCluster(l, dial, 2*l.Spec().DownAfter) }
	default:
		c.name = fmt.Sprintf("%s %d", j.role, side)
		c.open = func(context.Context) session { return j.openCluster(l, dial, 0) }
	}
	return c
}

// Favour gives half of all commands to the keys in slots, if there are any.
func (w *Workload) Favour(slots slot.Set) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.favoured = nil
	for i, tag := range w.tags {
		if slots.Has(routed.SlotOf(tag)) {
			w.favoured = append(w.favoured, i)
		}
	}
}

func (w *Workload) newWindow() *Window {
	w.windows++
	win := &Window{Start: time.Now(), prefix: fmt.Sprintf("chaos:%d:", w.windows)}
	win.Registers = make([][]history.Op, max(registers, len(w.tags)))
	for _, tag := range w.tags {
		for i := range w.writers {
			win.Journals = append(win.Journals, &history.Journal{Key: fmt.Sprintf("%s%sjournal:%d", win.prefix, tag, i)})
		}
	}
	return win
}

func (w *Workload) run(ctx context.Context, c *client, delay time.Duration) {
	if lab.Sleep(ctx, delay) != nil {
		return
	}
	ticker := time.NewTicker(c.interval)
	defer ticker.Stop()
	for ctx.Err() == nil {
		w.useClient(ctx, c, ticker.C)
	}
}

// useClient runs c's job on one session, until it is due to be replaced.
func (w *Workload) useClient(ctx context.Context, c *client, ticks <-chan time.Time) {
	c.session = c.open(ctx)
	defer c.session.close()
	for failures := 0; failures < poolSize-1; {
		if w.attempt(ctx, c) != nil {
			failures++
		}
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
	}
}

func (w *Workload) attempt(ctx context.Context, c *client) error {
	w.mu.Lock()
	win := w.window
	win.inFlight.Add(1)
	w.mu.Unlock()
	defer win.inFlight.Done()

	began := time.Now()
	err := c.step(ctx, c, win)

	w.mu.Lock()
	defer w.mu.Unlock()
	if c.lastErr = err; err == nil {
		c.served = began
	}
	return err
}

// Rotate moves the clients to fresh keys. It returns the old window as soon as
// the last command on it has been answered or has timed out.
func (w *Workload) Rotate() *Window {
	w.mu.Lock()
	old := w.window
	w.window = w.newWindow()
	old.End = w.window.Start
	w.mu.Unlock()
	old.inFlight.Wait()
	return old
}

// Served fails unless every client has had success with a command that it
// began after since.
func (w *Workload) Served(since time.Time) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, c := range w.clients {
		if c.served.Before(since) {
			return errors.Join(fmt.Errorf("%s is not being served", c.name), c.lastErr)
		}
	}
	return nil
}

// Wrote reports whether a write that began after since has been acknowledged.
func (w *Workload) Wrote(since time.Time) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, c := range w.clients {
		if !c.masterOnly && c.served.After(since) {
			return true
		}
	}
	return false
}

// Stop ends the clients, and with them any command in flight.
func (w *Workload) Stop() {
	w.cancel()
	w.running.Wait()
}
