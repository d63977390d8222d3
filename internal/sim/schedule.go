package sim

import (
	"sort"
	"time"
)

// scheduler is virtual time.
type scheduler struct {
	now   time.Duration
	queue []event // latest first
}

type event struct {
	at  time.Duration
	run func()
}

// after runs f once d has passed. Events of the same instant keep their order.
func (s *scheduler) after(d time.Duration, f func()) {
	at := s.now + d
	i := sort.Search(len(s.queue), func(i int) bool { return s.queue[i].at <= at })
	s.queue = append(s.queue, event{})
	copy(s.queue[i+1:], s.queue[i:])
	s.queue[i] = event{at, f}
}

func (s *scheduler) step() bool {
	last := len(s.queue) - 1
	if last < 0 {
		return false
	}
	e := s.queue[last]
	s.queue, s.now = s.queue[:last], e.at
	e.run()
	return true
}

// clock returns the time as the sentinels read it.
func (s *scheduler) clock() time.Time { return time.Unix(1e9, 0).Add(s.now) }
