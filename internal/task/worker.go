package task

import "sync"

// maxIdle covers the runs that thousands of tasks have under way at once.
const maxIdle = 512

// idle holds the workers that wait for a function, the latest last.
var idle struct {
	sync.Mutex
	workers []chan func()
}

// Go is the go statement for short work that calls deep. It reuses a goroutine
// that has finished, for growing a new one's stack costs more than a probe does.
func Go(f func()) {
	idle.Lock()
	last := len(idle.workers) - 1
	if last < 0 {
		idle.Unlock()
		go work(f)
		return
	}
	next := idle.workers[last]
	idle.workers = idle.workers[:last]
	idle.Unlock()
	next <- f
}

// GoIn is [Go] for a function that wg waits for.
func GoIn(wg *sync.WaitGroup, f func()) {
	wg.Add(1)
	Go(func() {
		defer wg.Done()
		f()
	})
}

func work(f func()) {
	next := make(chan func(), 1)
	for f(); rest(next); {
		(<-next)()
	}
}

// rest reports whether there is room for one more idle worker, and takes it.
func rest(worker chan func()) bool {
	idle.Lock()
	defer idle.Unlock()
	if len(idle.workers) == maxIdle {
		return false
	}
	idle.workers = append(idle.workers, worker)
	return true
}
