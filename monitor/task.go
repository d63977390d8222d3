package monitor

import (
	"math"
	"sync"
	"time"
)

// untilKicked is what a task's function returns when it has nothing planned.
const untilKicked = time.Duration(math.MaxInt64)

// task runs a function when it is kicked, and again after the delay that the
// function returns. Runs never overlap, and a kick during a run brings one more.
// Unlike a goroutine in a loop, an idle task holds no stack.
type task struct {
	run func() time.Duration

	mu      sync.Mutex
	timer   *time.Timer
	running bool
	again   bool
	stopped bool
	done    sync.WaitGroup
}

func newTask(run func() time.Duration) *task {
	t := &task{run: run}
	t.timer = time.AfterFunc(untilKicked, t.fire)
	return t
}

// kick never blocks, and may be called with any lock held.
func (t *task) kick() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.running {
		t.again = true
	} else if !t.stopped {
		t.timer.Reset(0)
	}
}

func (t *task) fire() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.again = true
	if t.running || t.stopped {
		return
	}
	t.running = true
	t.done.Add(1)
	defer t.done.Done()

	delay := untilKicked
	for t.again && !t.stopped {
		t.again = false
		t.mu.Unlock()
		delay = t.run()
		t.mu.Lock()
	}
	t.running = false
	if delay != untilKicked && !t.stopped {
		t.timer.Reset(delay)
	}
}

// stop waits for a run that is under way.
func (t *task) stop() {
	t.mu.Lock()
	t.stopped = true
	t.timer.Stop()
	t.mu.Unlock()
	t.done.Wait()
}
