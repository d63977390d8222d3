package task

import (
	"runtime"
	"sync"
)

// Queue runs a few functions at a time, and holds no goroutine for those that
// wait. The runtime runs goroutines in the order in which they became ready, so
// thousands at once would put seconds of work in front of all else.
type Queue struct {
	mu      sync.Mutex
	free    int
	waiting []func()
}

// NewQueue returns a queue that runs up to width functions at once.
func NewQueue(width int) *Queue { return &Queue{free: width} }

func (q *Queue) add(f func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting = append(q.waiting, f)
	if q.free > 0 {
		q.free--
		Go(q.drain)
	}
}

func (q *Queue) drain() {
	for f := q.next(); f != nil; f = q.next() {
		f()
		runtime.Gosched()
	}
}

// next gives the caller's place up if nothing waits.
func (q *Queue) next() (f func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) == 0 {
		q.free++
		return nil
	}
	f, q.waiting[0] = q.waiting[0], nil
	q.waiting = q.waiting[1:]
	return f
}
