package sentinel

import "sync"

// maxChores bounds the commits and probes under way that no failover waits for,
// so that they never queue up in front of one.
const maxChores = 32

// chores hands out turns at those. What waits for a turn is the watch and not its
// chore, which would be out of date by then, and in the way of a failover.
type chores struct {
	mu      sync.Mutex
	taken   int
	waiting []*watch
}

// choreTurn is where a watch stands with [chores].
type choreTurn uint8

const (
	noTurn choreTurn = iota
	awaitsTurn
	hasTurn // until the end of this round
)

// take reports whether w may start a chore, and must then call pass when that has
// ended. If not, w gets a round when it may.
func (c *chores) take(w *watch) bool {
	switch w.turn {
	case hasTurn:
		w.turn = noTurn
		return true
	case awaitsTurn:
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.taken < maxChores {
		c.taken++
		return true
	}
	c.waiting, w.turn = append(c.waiting, w), awaitsTurn
	return false
}

// pass gives a turn to the watch that has waited longest.
func (c *chores) pass() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.waiting) == 0 {
		c.taken--
		return
	}
	next := c.waiting[0]
	c.waiting[0], c.waiting = nil, c.waiting[1:]
	next.post(func(m *mailbox) { m.results = append(m.results, func(w *watch) { w.turn = hasTurn }) })
}

// decline passes on a turn for which w's round has found no use.
func (c *chores) decline(w *watch) {
	if w.turn == hasTurn {
		w.turn = noTurn
		c.pass()
	}
}
