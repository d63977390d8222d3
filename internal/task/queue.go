package task

import (
	"runtime"
	"sync"
)

// Queue runs a few functions at a time, and holds no goroutine for those that
// wait. The runtime runs goroutines in the order in which they became ready, so
// thousands at once would put seconds of work in front of all else.
type Queue struct {
	mu          sync.Mutex
	free        int
	soon, later []func()
}

// NewQueue returns a queue that runs up to width functions at once.
func NewQueue(width int) *Queue { return &Queue{free: width} }

// add runs f after the others that wait. One for later also lets those pass that
// come after it.
func (q *Queue) add(f func(), later bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if later {
		q.later = append(q.later, f)
	} else {
		q.soon = append(q.soon, f)
	}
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
	for _, list := range []*[]func(){&q.soon, &q.later} {
		if len(*list) > 0 {
			f, (*list)[0] = (*list)[0], nil
			*list = (*list)[1:]
			return f
		}
	}
	q.free++
	return nil
}
