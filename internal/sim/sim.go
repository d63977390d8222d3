// Package sim runs a group of nodes and sentinels in virtual time, under
// seeded faults, and checks picket's promises after every event.
//
// The decisions are the product's own: sentinels call [failover.Plan], and each
// picket node is an [insync.Node]. The simulator supplies what surrounds them:
// clocks, a network, disks, Redis's replication, and a log that commits by
// compare-and-set. That log is harsher than Raft. Several sentinels may believe
// that they lead, and a proposal from any of them can commit.
//
// A run is a function of its seed.
package sim

import (
	"fmt"
	"io"
	"math/rand/v2"
	"time"

	"github.com/picket-ha/picket/internal/group"
)

const clusterID group.ClusterID = "sim"

const (
	sentinelCount = 3
	maxNodes      = 4
	// healLimit is how long a healed group has to converge.
	healLimit = 30 * time.Second
	// operatorDelay is how long the group is left to itself.
	operatorDelay = 2 * time.Second
)

// Stats counts what happened in a run, to show that it tested something.
type Stats struct {
	Faults, Commits, Promotions, Relays, Lossy int
	PowerCuts, DiskHandOvers                   int
	// Restored counts the masters that were chosen for what their files hold.
	Restored int
	// Writes and Reads were answered under the promise of a Sync group.
	Writes, Reads int
}

// Add adds o to s.
func (s *Stats) Add(o Stats) {
	s.Faults += o.Faults
	s.Commits += o.Commits
	s.Promotions += o.Promotions
	s.Relays += o.Relays
	s.Lossy += o.Lossy
	s.PowerCuts += o.PowerCuts
	s.DiskHandOvers += o.DiskHandOvers
	s.Restored += o.Restored
	s.Writes += o.Writes
	s.Reads += o.Reads
}

type world struct {
	rng   *rand.Rand
	trace io.Writer
	scheduler
	network

	record    *group.Record // the latest committed
	nodes     []*node
	sentinels []*sentinel
	ids       int
	// durable says that every node has appendfsync always, and keeps its files.
	durable bool
	// orderSaves is the percentage of orders that reach a node's disk in time.
	orderSaves int

	faultsLeft int
	blinksLeft int
	healed     bool
	checker
	stats Stats
}

// Run plays one seed: faults, then healing, then a demand for convergence. The
// error is a *Violation. trace, unless nil, receives the story.
func Run(seed uint64, trace io.Writer) (Stats, error) {
	w := &world{rng: rand.New(rand.NewPCG(seed, 0)), trace: trace}
	w.masters, w.recorded = map[uint64]group.RunID{}, map[string]bool{}
	w.populate()
	w.clientLoop()
	// Most runs let the group form first; the rest disturb it from the start.
	start := 300 * time.Millisecond
	if w.chance(15) {
		start = 0
	}
	w.faultsLeft, w.blinksLeft = 2+w.rng.IntN(9), w.rng.IntN(3)
	w.after(start+w.upTo(100*time.Millisecond), w.faultLoop)
	for w.violation == nil && !w.converged && w.step() {
		w.checkMembers()
	}
	if w.violation != nil {
		w.violation.Seed = seed
		return w.stats, w.violation
	}
	return w.stats, nil
}

func (w *world) populate() {
	count := []int{2, 3, 3, 3, 3, maxNodes}[w.rng.IntN(6)]
	stockShare := []int{0, 0, 0, 0, 0, 30, 100}[w.rng.IntN(7)]
	ranked, managed := w.chance(40), w.chance(40)
	storages := [][]storage{{inMemory}, {snapshots}, {always}, {inMemory, snapshots, always}}[w.rng.IntN(4)]
	w.durable = stockShare == 0 && storages[0] == always && w.chance(80)
	w.orderSaves = []int{80, 80, 20}[w.rng.IntN(3)]
	for i := range count {
		n := &node{w: w, end: endpoint(i), addr: group.Addr{Host: fmt.Sprint("n", i), Port: 1}, priority: group.DefaultPriority}
		n.picket = !w.chance(stockShare)
		n.managed = n.picket && managed
		if n.picket {
			n.storage = storages[w.rng.IntN(len(storages))]
		}
		if ranked && i > 0 {
			n.priority = []int{0, 50, 100}[w.rng.IntN(3)]
		}
		w.nodes = append(w.nodes, n)
		if i > 0 {
			n.disk.master = w.nodes[0].addr
		}
	}
	settings := group.DefaultSettings(2)
	settings.DownAfter = []time.Duration{200, 200, 400}[w.rng.IntN(3)] * time.Millisecond
	settings.Async = w.chance(5)
	w.record = group.NewRecord("g", w.nodes[0].addr, settings)
	w.record.Version = 1
	for _, n := range w.nodes {
		n.start()
	}
	for i := range sentinelCount {
		s := &sentinel{w: w, end: endpoint(maxNodes + i)}
		w.sentinels = append(w.sentinels, s)
	}
	for _, s := range w.sentinels {
		s.start()
	}
	w.elect(w.sentinels[0])
}

func (w *world) node(addr group.Addr) *node {
	for _, n := range w.nodes {
		if n.addr == addr {
			return n
		}
	}
	return nil
}

func (w *world) newID(prefix string) string {
	w.ids++
	return fmt.Sprint(prefix, w.ids)
}

func (w *world) chance(percent int) bool { return w.rng.IntN(100) < percent }

func (w *world) upTo(d time.Duration) time.Duration { return time.Duration(w.rng.Int64N(int64(d))) }

func (w *world) logf(format string, args ...any) {
	if w.trace != nil {
		fmt.Fprintf(w.trace, "%9.3f %s\n", w.now.Seconds()*1000, fmt.Sprintf(format, args...))
	}
}
