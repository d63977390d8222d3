package sim

import (
	"slices"
	"time"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/server/insync"
)

const (
	backlogSize = 12 // in writes
	redialLimit = 100 * time.Millisecond
)

// replication is PSYNC2, as Redis and picket both speak it.
type replication struct {
	data               *write
	replID, prevReplID string
	prevEnd            int64
	hasBacklog         bool

	master     group.Addr // zero on a master
	upstream   *link
	redial     time.Duration
	everLinked bool
	downstream []*link
}

// link is a connection from a replica to its master.
type link struct {
	replica, master *process
	up, down        pipe
	identity        insync.Link
	identified      bool
	synced          bool   // as the replica knows
	sent            *write // as the master knows
}

func (p *process) isMaster() bool { return p.master.IsZero() }

func (p *process) linkUp() bool { return p.upstream != nil && p.upstream.synced }

// setMaster is REPLICAOF.
func (p *process) setMaster(addr group.Addr) {
	p.closeUpstream()
	if addr.IsZero() && !p.isMaster() {
		p.branch(p.w.newID("history"))
	}
	p.master, p.redial = addr, 0
	if !addr.IsZero() && addr != p.addr {
		p.dial()
	}
}

// branch carries the data on under a new id, which replicas must come back for.
func (p *process) branch(replID string) {
	p.replID, p.prevReplID, p.prevEnd = replID, p.replID, p.data.end()
	p.closeDownstream(func(*link) bool { return true })
}

func (p *process) dial() {
	target := p.w.node(p.master)
	l := &link{replica: p, up: pipe{from: p.end, to: target.end}, down: pipe{from: target.end, to: p.end}}
	p.upstream = l
	delay := p.redial
	p.redial = min(2*p.redial+5*time.Millisecond, redialLimit)
	p.w.timer(p.end, delay, func() {
		if p.upstream != l {
			return
		}
		if p.sync != nil {
			l.identity, l.identified = p.sync.Link()
		}
		replID, offset := p.replID, p.data.end()
		p.w.send(&l.up, func() {
			if l.master = target.proc; l.master == nil || !l.master.psync(l, replID, offset) {
				p.w.send(&l.down, l.brokenAtReplica)
			}
		})
	})
}

// psync answers a replica, and reports whether it was let in.
func (p *process) psync(l *link, replID string, offset int64) bool {
	if p.loading || !p.isMaster() && !p.linkUp() {
		return false
	}
	if l.identified {
		older := func(o *link) bool { return o.identified && o.replica == l.replica }
		if p.sync == nil || p.sync.Accept(l.identity, p.clock()) != nil {
			return false
		}
		p.closeDownstream(older)
	} else if p.sync != nil && p.sync.Guarded() {
		return false
	}
	prefix := replID == p.replID || replID == p.prevReplID && offset <= p.prevEnd
	partial := prefix && p.hasBacklog && offset <= p.data.end() && offset >= p.data.end()-backlogSize
	p.hasBacklog, l.sent = true, p.data
	p.downstream = append(p.downstream, l)
	delay := p.w.latency()
	if !partial {
		delay += p.w.upTo(40 * time.Millisecond)
	}
	replID, data := p.replID, p.data
	p.w.sendAfter(&l.down, delay, func() { l.resync(replID, data, partial) })
	if p.sync != nil {
		p.publishNews()
	}
	p.turn()
	return true
}

func (l *link) resync(replID string, data *write, partial bool) {
	p := l.replica
	if p.upstream != l {
		return
	}
	p.w.logf("%s syncs from %s to offset %d, partial: %t", p.addr.Host, l.master.addr.Host, data.end(), partial)
	if replID != p.replID || !partial {
		p.branch(replID)
	}
	if !partial {
		p.data, p.prevReplID, p.prevEnd = data, "", 0
	}
	l.synced, p.everLinked, p.hasBacklog, p.redial, p.acked = true, true, true, 0, nil
	if p.sync != nil {
		p.sync.Synced()
	}
	l.receive(data)
	if p.sync != nil {
		p.publishNews()
	}
}

func (l *link) receive(data *write) {
	p := l.replica
	if p.upstream != l {
		return
	}
	if !data.includes(p.data) {
		p.w.violate(Diverged, "%s continued a stream that it holds no prefix of", p.addr.Host)
	}
	p.data = data
	p.acknowledge()
	p.turn()
}

// feed sends each replica what it has not been sent.
func (p *process) feed() {
	for _, l := range p.downstream {
		if data := p.data; l.sent != data {
			l.sent = data
			p.w.send(&l.down, func() { l.receive(data) })
		}
	}
}

func (p *process) beat(sent insync.Time) {
	for _, l := range p.downstream {
		if !l.identified {
			continue
		}
		p.w.send(&l.down, func() {
			if r := l.replica; r.upstream == l {
				r.sync.Beat(sent, r.clock())
				r.acknowledge()
			}
		})
	}
}

func (p *process) acknowledge() {
	l := p.upstream
	if !p.linkUp() || !l.identified || !p.mayAcknowledge() {
		return
	}
	ack := p.sync.Ack(p.data.end())
	p.w.send(&l.up, func() {
		if m := l.master; slices.Contains(m.downstream, l) {
			m.sync.Acked(p.run, ack, m.clock())
			m.turn()
		}
	})
}

func (p *process) closeUpstream() {
	if l := p.upstream; l != nil {
		p.upstream = nil
		p.w.send(&l.up, l.brokenAtMaster)
	}
}

func (p *process) closeDownstream(which func(*link) bool) {
	p.downstream = slices.DeleteFunc(p.downstream, func(l *link) bool {
		if which(l) {
			p.w.send(&l.down, l.brokenAtReplica)
		}
		return which(l)
	})
}

func (l *link) brokenAtReplica() {
	if l.replica.upstream == l {
		l.replica.closeUpstream()
		l.replica.dial()
	}
}

func (l *link) brokenAtMaster() {
	m := l.master
	if m == nil || !slices.Contains(m.downstream, l) {
		return
	}
	m.closeDownstream(func(o *link) bool { return o == l })
	if l.identified {
		m.sync.Lost(l.replica.run, m.clock())
	}
	m.turn()
}
