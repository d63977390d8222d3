package sim

import "time"

// endpoint numbers the nodes, then the sentinels.
type endpoint int

const endpoints = maxNodes + sentinelCount

type network struct {
	cut     [endpoints][endpoints]int // by sender and receiver, counting overlaps
	paused  [endpoints]int
	stalled []*pipe
}

// pipe is one direction of a TCP connection: ordered, and patient. What cannot
// arrive now arrives when the cut heals or the receiver wakes.
type pipe struct {
	from, to endpoint
	last     time.Duration // when the latest message is due
	held     []func()
}

func (n *network) blocked(from, to endpoint) bool { return n.cut[from][to] > 0 || n.paused[to] > 0 }

// latency is short, with a long tail until the network heals.
func (w *world) latency() time.Duration {
	switch roll := w.rng.IntN(1000); {
	case w.healed || roll < 960:
		return 50*time.Microsecond + w.upTo(time.Millisecond)
	case roll < 997:
		return w.upTo(30 * time.Millisecond)
	}
	return w.upTo(700 * time.Millisecond)
}

func (w *world) send(p *pipe, arrive func()) { w.sendAfter(p, w.latency(), arrive) }

func (w *world) sendAfter(p *pipe, delay time.Duration, arrive func()) {
	p.last = max(p.last, w.now+delay)
	w.after(p.last-w.now, func() {
		if len(p.held) == 0 && !w.blocked(p.from, p.to) {
			arrive()
			return
		}
		if len(p.held) == 0 {
			w.stalled = append(w.stalled, p)
		}
		p.held = append(p.held, arrive)
	})
}

// message sends on a connection of its own, so it may overtake or be overtaken.
func (w *world) message(from, to endpoint, arrive func()) { w.send(&pipe{from: from, to: to}, arrive) }

// timer runs f after d, or when its process wakes.
func (w *world) timer(at endpoint, d time.Duration, f func()) {
	w.sendAfter(&pipe{from: at, to: at}, d, f)
}

// unstall delivers what can now arrive, one connection at a time in any order.
func (w *world) unstall() {
	stalled := w.stalled
	w.stalled = nil
	w.rng.Shuffle(len(stalled), func(i, j int) { stalled[i], stalled[j] = stalled[j], stalled[i] })
	for _, p := range stalled {
		for len(p.held) > 0 && !w.blocked(p.from, p.to) {
			arrive := p.held[0]
			p.held = p.held[1:]
			arrive()
		}
		if len(p.held) > 0 {
			w.stalled = append(w.stalled, p)
		}
	}
}
