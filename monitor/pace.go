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

// First dials go with the clock's beats, and fewer with one that is late. A start
// with thousands of nodes then takes what the machine has to spare, and leaves no
// queue of work for Raft's heartbeats to wait in.
const (
	dialsPerBeat     = 5
	dialsPerLateBeat = 1
	maxDialsAtOnce   = 125
)

// newcomers are the nodes that await their first dial.
type newcomers struct {
	mu      sync.Mutex
	dialled int // of maxDialsAtOnce, and not yet made up for by beats
	waiting []*Node
}

func (c *newcomers) add(n *Node) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.waiting = append(c.waiting, n)
	c.dial()
}

func (c *newcomers) beat(late bool) {
	dials := dialsPerBeat
	if late {
		dials = dialsPerLateBeat
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.dialled = max(c.dialled-dials, 0)
	c.dial()
}

// dial needs the lock.
func (c *newcomers) dial() {
	for ; len(c.waiting) > 0 && c.dialled < maxDialsAtOnce; c.dialled++ {
		c.waiting[0].seeker.Kick()
		c.waiting[0], c.waiting = nil, c.waiting[1:]
	}
}
