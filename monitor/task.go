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
	t.timer = time.AfterFunc(untilKicked, func() {
		if t.claim() {
			t.work()
		}
	})
	return t
}

// kick never blocks, and may be called with any lock held. It leaves the timer
// alone, because moving one to the present makes the runtime scan them all.
func (t *task) kick() {
	if t.claim() {
		go t.work()
	}
}

// kickIn plans the first run.
func (t *task) kickIn(delay time.Duration) {
	if delay <= 0 {
		t.kick()
	} else {
		t.timer.Reset(delay)
	}
}

// claim asks for a run, and reports whether the caller must call work.
func (t *task) claim() bool {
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

func (t *task) work() {
	defer t.done.Done()
	t.mu.Lock()
	defer t.mu.Unlock()
	delay := untilKicked
	for t.again && !t.stopped {
		t.again = false
		t.mu.Unlock()
		delay = t.run()
		t.mu.Lock()
	}
	t.running = false
	if delay == untilKicked || t.stopped {
		t.timer.Stop()
	} else {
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
