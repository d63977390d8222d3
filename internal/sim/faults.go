package sim

import (
	"time"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/sentinel/failover"
)

func (w *world) faultLoop() {
	if w.faultsLeft == 0 {
		w.after(w.duration(), w.heal)
		return
	}
	w.fault()
	w.after(w.duration()/2, w.faultLoop)
}

func (w *world) fault() {
	if w.faultsLeft == 0 {
		return
	}
	w.faultsLeft--
	w.stats.Faults++
	// An entry is repeated to make it likelier.
	faults := []func(){
		w.crashNode, w.crashNode, w.crashNode, w.terminateNode,
		w.pauseNode, w.pauseNode,
		w.isolateNode, w.isolateNode, w.cutFromSentinels, w.cutFromSentinels, w.cutFromNodes,
		w.cutOneWay, w.cutOneWay, w.resetLink,
		w.changeLeader, w.changeLeader, w.disturbSentinel,
		w.askFailover, w.askFailover, w.rareFault,
		w.cutPower, w.failDisk, w.failDisk,
	}
	faults[w.rng.IntN(len(faults))]()
}

// duration spans the timeouts that matter, from a lease to the last member's.
func (w *world) duration() time.Duration {
	return w.upTo([]time.Duration{10, 100, 500, 500, 1600}[w.rng.IntN(5)] * time.Millisecond)
}

// victim is the master more often than not.
func (w *world) victim() *node {
	if w.chance(40) {
		return w.node(w.record.Master.Addr)
	}
	return w.nodes[w.rng.IntN(len(w.nodes))]
}

func (w *world) crashNode() { w.crash(w.victim()) }

func (w *world) crash(n *node) {
	p := n.proc
	if p == nil {
		return
	}
	w.logf("FAULT %s crashes", n.addr.Host)
	w.leaveFiles(p)
	n.crash()
	w.restartLater(n)
}

func (w *world) restartLater(n *node) {
	w.after(w.duration(), func() {
		if n.proc == nil {
			n.start()
		}
	})
}

func (w *world) terminateNode() { w.terminate(w.victim()) }

func (w *world) terminate(n *node) {
	p := n.proc
	if p == nil || p.sync == nil {
		return
	}
	w.logf("FAULT %s is told to shut down", n.addr.Host)
	w.timer(n.end, 0, func() {
		if p.alive() {
			p.leaving = true
			p.sync.Leave()
			p.publishNews()
			p.turn()
		}
	})
	w.after(300*time.Millisecond, func() {
		if p.alive() {
			p.exit()
		}
		w.restartLater(n)
	})
}

func (w *world) pauseNode() { w.pause(w.victim().end) }

func (w *world) pause(e endpoint) {
	w.logf("FAULT %d pauses", e)
	w.paused[e]++
	w.after(w.duration(), func() {
		w.logf("%d wakes", e)
		w.paused[e] = max(w.paused[e]-1, 0)
		w.unstall()
	})
}

func (w *world) isolateNode()      { w.cutOff(w.victim().end, 0, endpoints) }
func (w *world) cutFromSentinels() { w.cutOff(w.victim().end, maxNodes, endpoints) }
func (w *world) cutFromNodes()     { w.cutOff(w.victim().end, 0, maxNodes) }

// cutOff cuts e from the endpoints from first to before limit, both ways or one.
func (w *world) cutOff(e, first, limit endpoint) {
	d, ways := 2*w.duration(), w.rng.IntN(6)
	for other := first; other < limit; other++ {
		if ways != 0 {
			w.cutFor(e, other, d)
		}
		if ways != 1 {
			w.cutFor(other, e, d)
		}
	}
}

func (w *world) cutOneWay() {
	a, b := w.victim().end, endpoint(w.rng.IntN(endpoints))
	if w.chance(50) {
		a, b = b, a
	}
	w.cutFor(a, b, 2*w.duration())
}

func (w *world) cutFor(from, to endpoint, d time.Duration) {
	if from == to {
		return
	}
	w.logf("FAULT %d cannot send to %d for %v", from, to, d)
	w.cut[from][to]++
	w.after(d, func() {
		w.cut[from][to] = max(w.cut[from][to]-1, 0)
		w.unstall()
	})
}

func (w *world) resetLink() {
	if p := w.victim().proc; p != nil && p.upstream != nil {
		w.logf("FAULT %s loses its link", p.addr.Host)
		w.timer(p.end, 0, p.upstream.brokenAtReplica)
	}
}

func (w *world) anySentinel() *sentinel { return w.sentinels[w.rng.IntN(sentinelCount)] }

func (w *world) changeLeader() { w.elect(w.anySentinel()) }

// disturbSentinel stops the leader, which may wake still believing that it leads.
func (w *world) disturbSentinel() {
	s := w.leader
	w.pause(s.end)
	if w.chance(50) {
		s.forget()
	}
	w.after(w.duration()/2, func() {
		if !w.healed {
			w.changeLeader()
		}
	})
}

func (w *world) askFailover() { w.ask(w.anySentinel(), group.Request{Force: w.chance(10)}) }

func (w *world) ask(s *sentinel, req group.Request) {
	if next, err := failover.Ask(s.record, s.view, req, w.clock()); err == nil {
		w.logf("FAULT SENTINEL FAILOVER, force: %t", req.Force)
		w.commit(next)
	}
}

func (w *world) rareFault() {
	if w.chance(50) {
		stop := []func(*node){w.crash, w.terminate}[w.rng.IntN(2)]
		for _, n := range w.nodes {
			stop(n)
		}
		return
	}
	next := w.record.Clone()
	next.Settings.Async = !next.Settings.Async
	w.logf("FAULT durability async: %t", next.Settings.Async)
	w.commit(next)
}

func (w *world) heal() {
	w.logf("HEAL")
	w.healed, w.cut, w.paused = true, [endpoints][endpoints]int{}, [endpoints]int{}
	w.unstall()
	w.mendDisks()
	if !w.leader.leads {
		w.elect(w.leader)
	}
	w.awaitConvergence(w.now + healLimit)
}

// clientLoop reads and writes at every node that would serve as a master, as
// clients with every kind of stale knowledge would.
func (w *world) clientLoop() {
	w.clientCall()
	w.after(w.upTo(80*time.Millisecond), w.clientLoop)
}

func (w *world) clientBurst() {
	for range 2 {
		w.after(w.upTo(10*time.Millisecond), w.clientCall)
	}
}

func (w *world) clientCall() {
	for _, n := range w.nodes {
		if n.proc != nil && w.paused[n.end] == 0 {
			n.proc.serve(w.chance(55))
		}
	}
}
