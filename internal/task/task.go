// Package task runs functions on demand, for things of which there are too many
// for each to have a goroutine.
package task

import (
	"math"
	"sync"
	"time"
)

// UntilKicked is what a task's function returns when it has nothing planned.
const UntilKicked = time.Duration(math.MaxInt64)

// Task runs a function when it is kicked, and again after the delay that the
// function returns. Runs never overlap, and a kick during a run brings one more.
// Unlike a goroutine in a loop, an idle task holds no stack.
type Task struct {
	run   func() time.Duration
	queue *Queue // or nil
	start func() // work, bound once

	mu      sync.Mutex
	timer   *time.Timer
	wanted  bool // a run has yet to begin
	running bool
	stopped bool
	done    sync.WaitGroup
}

// New returns a task that waits for its first kick. The caller must stop it.
func New(run func() time.Duration) *Task { return NewIn(nil, run) }

// NewIn is [New] for a task whose runs take their turn in q.
func NewIn(q *Queue, run func() time.Duration) *Task {
	t := &Task{run: run, queue: q}
	t.start = t.work
	return t
}

// Kick never blocks, and may be called with any lock held. It leaves the timer
// alone, because moving one to the present makes the runtime scan them all.
func (t *Task) Kick() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.wanted {
		if t.wanted = true; !t.running {
			t.launch()
		}
	}
}

// launch needs the lock.
func (t *Task) launch() {
	switch {
	case t.stopped:
	case t.queue == nil:
		Go(t.start)
	default:
		t.queue.add(t.start)
	}
}

// KickIn plans the first run.
func (t *Task) KickIn(delay time.Duration) {
	if delay <= 0 {
		t.Kick()
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.plan(delay)
}

// plan needs the lock. Many tasks never need a timer.
func (t *Task) plan(delay time.Duration) {
	switch {
	case delay == UntilKicked || t.stopped:
		if t.timer != nil {
			t.timer.Stop()
		}
	case t.timer == nil:
		t.timer = time.AfterFunc(delay, t.Kick)
	default:
		t.timer.Reset(delay)
	}
}

func (t *Task) work() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.stopped {
		return
	}
	t.wanted, t.running = false, true
	t.done.Add(1)
	defer t.done.Done()
	t.mu.Unlock()
	delay := t.run()
	t.mu.Lock()
	if t.running = false; !t.wanted {
		t.plan(delay)
	} else {
		t.launch()
	}
}

// Stop waits for a run that is under way.
func (t *Task) Stop() {
	t.mu.Lock()
	t.stopped = true
	t.plan(UntilKicked)
	t.mu.Unlock()
	t.done.Wait()
}

// Retire is for the task's own function. It makes this run the last and reports
// true, unless a kick has come since the run began.
func (t *Task) Retire() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.stopped = t.stopped || !t.wanted
	return t.stopped
}
