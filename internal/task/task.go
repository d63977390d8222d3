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
	run func() time.Duration

	mu      sync.Mutex
	timer   *time.Timer
	running bool
	again   bool
	stopped bool
	done    sync.WaitGroup
}

// New returns a task that waits for its first kick. The caller must stop it.
func New(run func() time.Duration) *Task {
	t := &Task{run: run}
	t.timer = time.AfterFunc(UntilKicked, t.Kick)
	return t
}

// Kick never blocks, and may be called with any lock held. It leaves the timer
// alone, because moving one to the present makes the runtime scan them all.
func (t *Task) Kick() {
	if t.claim() {
		Go(t.work)
	}
}

// KickIn plans the first run.
func (t *Task) KickIn(delay time.Duration) {
	if delay <= 0 {
		t.Kick()
	} else {
		t.timer.Reset(delay)
	}
}

// claim asks for a run, and reports whether the caller must call work.
func (t *Task) claim() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.again = true
	if t.running || t.stopped {
		return false
	}
	t.running = true
	t.done.Add(1)
	return true
}

func (t *Task) work() {
	defer t.done.Done()
	t.mu.Lock()
	defer t.mu.Unlock()
	delay := UntilKicked
	for t.again && !t.stopped {
		t.again = false
		t.mu.Unlock()
		delay = t.run()
		t.mu.Lock()
	}
	t.running = false
	if delay == UntilKicked || t.stopped {
		t.timer.Stop()
	} else {
		t.timer.Reset(delay)
	}
}

// Stop waits for a run that is under way.
func (t *Task) Stop() {
	t.mu.Lock()
	t.stopped = true
	t.timer.Stop()
	t.mu.Unlock()
	t.done.Wait()
}

// Retire is for the task's own function. It makes this run the last and reports
// true, unless a kick has come since the run began.
func (t *Task) Retire() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.stopped = t.stopped || !t.again
	return t.stopped
}
