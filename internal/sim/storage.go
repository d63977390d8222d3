package sim

import (
	"time"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/server/insync"
)

// storage is how a picket node keeps its data.
type storage uint8

const (
	inMemory storage = iota
	// snapshots are saved now and then, and at a clean exit. An append-only file
	// that is synced every second is the same.
	snapshots
	// always syncs before each reply and each acknowledgement, and no earlier.
	always
)

// disk is what a restart finds.
type disk struct {
	id     group.NodeID
	order  *group.Order
	master group.Addr // from the config file
	data   *write
	mark   insync.Mark

	failing      bool
	failingSince time.Duration
}

// load restores the data and takes a role. A stock node and a picket master
// carry on under a new replication id.
func (p *process) load() {
	mark := p.disk.mark
	p.loading, p.data, p.hasBacklog = false, p.disk.data, mark.ID != ""
	p.w.logf("%s has loaded offset %d, epoch %d, holding %v", p.addr.Host, p.data.end(), mark.Epoch, mark.Holds)
	var start insync.Change
	if p.sync != nil {
		p.sync.Restore(mark, p.clock())
		start = p.sync.Start()
		p.noteDisk()
	}
	switch {
	case mark.ID == "":
	case p.sync != nil && (start.Role != insync.Keep || !p.disk.master.IsZero()):
		p.replID, p.prevReplID, p.prevEnd = mark.ID, mark.PrevID, mark.PrevEnd
	default:
		p.prevReplID, p.prevEnd = mark.ID, p.data.end()
	}
	if start.Role == insync.Keep {
		p.setMaster(p.disk.master)
	}
	p.carryOut(start)
	if !p.mayAcknowledge() {
		// Its files do not name it, so they cannot vouch for it if it ends now.
		p.w.durable = false
	}
}

// save stores the data as it is now, and reports whether it could.
func (p *process) save(whole bool) bool {
	if p.disk.failing || p.loading {
		return false
	}
	p.disk.data = p.data
	p.disk.mark = p.sync.Stamp(insync.Mark{ID: p.replID, Offset: p.data.end(), PrevID: p.prevReplID, PrevEnd: p.prevEnd}, whole)
	return true
}

// mayAcknowledge comes before each reply and each acknowledgement.
func (p *process) mayAcknowledge() bool { return p.storage != always || p.save(true) }

func (p *process) saveLoop() {
	p.w.timer(p.end, p.w.upTo(time.Second), func() {
		if p.alive() {
			p.save(false)
			p.saveLoop()
		}
	})
}

// exit is a clean shutdown.
func (p *process) exit() {
	if p.storage != inMemory {
		p.save(true)
	}
	p.crash()
}

func (p *process) noteDisk() {
	if p.sync.SetDiskFailing(1, p.disk.failing) {
		p.publishNews()
	}
}

// leaveFiles decides what a crash of p leaves on its disk.
func (w *world) leaveFiles(p *process) {
	d := &p.disk
	if p.storage == always && w.chance(50) {
		p.save(true) // what it had written, but not yet synced
	}
	switch roll := w.rng.IntN(10); {
	case w.durable:
	case p.picket && roll < 1:
		d.data, d.mark = nil, insync.Mark{}
	case p.picket && roll < 2: // a file that another program has edited
		d.mark = insync.Mark{}
	case p.picket && roll < 4 && p.managed:
		*d = disk{master: d.master, failing: d.failing, failingSince: d.failingSince}
	case p.picket:
	case roll < 3: // a snapshot, perhaps an old one
		d.data, d.mark = p.data, insync.Mark{ID: p.replID}
		for range w.rng.IntN(3) {
			if d.data != nil {
				d.data = d.data.parent
			}
		}
	case roll < 4: // an append-only file: the data, with no history
		d.data, d.mark = p.data, insync.Mark{}
	default:
		d.data, d.mark = nil, insync.Mark{}
	}
}

// cutPower stops every node and sentinel, though not at quite the same moment.
// They come back in any order.
func (w *world) cutPower() {
	w.logf("FAULT the power is cut")
	w.stats.PowerCuts++
	spread := []time.Duration{time.Microsecond, 10 * time.Millisecond}[w.rng.IntN(2)]
	for _, n := range w.nodes {
		w.after(w.upTo(spread), func() { w.crash(n) })
	}
	for _, s := range w.sentinels {
		w.after(w.upTo(spread), func() {
			if !w.healed {
				w.pause(s.end)
				s.forget()
			}
		})
	}
	w.after(spread+w.duration(), w.changeLeader)
}

// blink may restart a node at once in the midst of a change of master: a
// replica while its lease runs, or the new master after its first writes, which
// then has only its stored order to go by.
func (w *world) blink(rec *group.Record) {
	n, delay := w.node(rec.Master.Addr), w.upTo(150*time.Millisecond)
	if rec.Failover.Phase == group.Fencing {
		n, delay = w.nodes[w.rng.IntN(len(w.nodes))], w.upTo(time.Millisecond)
	}
	if n.storage != always || w.blinksLeft == 0 || w.chance(50) {
		return
	}
	w.blinksLeft--
	w.after(delay, func() {
		if n.proc != nil && !w.healed {
			w.crash(n)
			n.start()
			if rec.Failover.Phase != group.Fencing {
				w.cutOff(n.end, maxNodes, endpoints)
			}
		}
	})
}

// failDisk fails the disk of one node, or of all.
func (w *world) failDisk() {
	victims := []*node{w.victim()}
	if w.chance(20) {
		victims = w.nodes
	}
	for _, n := range victims {
		w.setDiskFailing(n, true)
		if w.chance(70) {
			w.after(2*w.duration(), func() { w.setDiskFailing(n, n.disk.failing && w.healed) })
		}
	}
}

func (w *world) setDiskFailing(n *node, failing bool) {
	if n.storage == inMemory || n.disk.failing == failing {
		return
	}
	w.logf("FAULT the disk of %s is failing: %t", n.addr.Host, failing)
	n.disk.failing, n.disk.failingSince = failing, w.now
	if p := n.proc; p != nil && !p.loading {
		p.noteDisk()
		w.timer(n.end, 0, func() {
			if p.alive() {
				p.turn()
			}
		})
	}
}

// mendDisks leaves one disk failing if the group can do without it.
func (w *world) mendDisks() {
	spare := false
	for _, n := range w.nodes {
		known := w.record.Durability == group.Sync && w.record.Set.Has(n.run())
		spare = spare || known && n.priority > 0 && !n.disk.failing
	}
	for _, n := range w.nodes {
		if n.disk.failing && spare {
			spare = false
		} else {
			w.setDiskFailing(n, false)
		}
	}
}

func (n *node) run() group.RunID {
	if n.proc == nil {
		return ""
	}
	return n.proc.run
}
