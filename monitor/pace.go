package monitor

import (
	"sync"
	"time"
)

// pacer spreads out work that many nodes want to do at once. It lets through
// at once what it would in pacerBurst.
type pacer struct {
	mu   sync.Mutex
	last time.Time // the latest turn that was given
}

const pacerBurst = 250 * time.Millisecond

// turn returns when the next of rate turns a second comes, which may be past.
func (p *pacer) turn(rate time.Duration) time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	if earliest := time.Now().Add(-pacerBurst); p.last.Before(earliest) {
		p.last = earliest
	}
	p.last = p.last.Add(time.Second / rate)
	return p.last
}
