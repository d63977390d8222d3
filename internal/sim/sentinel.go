package sim

import (
	"time"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/sentinel/failover"
)

const (
	pingPeriod  = 50 * time.Millisecond
	infoPeriod  = time.Second
	stepTimeout = 500 * time.Millisecond
	// repeatDelay spaces out a step that the plan asks for again.
	repeatDelay = 15 * time.Millisecond
)

// sentinel stands in for the supervisor and its monitors.
type sentinel struct {
	w   *world
	end endpoint

	record  *group.Record
	view    failover.View
	leads   bool // as it believes
	started time.Time
	links   [maxNodes]nodeLink
	// reported is the stage in which the others were last told that this
	// sentinel sees the master down, if they were.
	reported    failover.Stage
	reportsDown bool

	planned, proposing bool
	wake               time.Time
	reason             failover.Reason
}

type nodeLink struct {
	proc     *process // at the other end of the connection
	stepping bool
	lastStep group.Action
	version  uint64
}

func (s *sentinel) start() {
	s.forget()
	s.record = s.w.record
	var ping func()
	ping = func() {
		s.ping()
		s.w.timer(s.end, pingPeriod, ping)
	}
	s.w.timer(s.end, s.w.upTo(pingPeriod), ping)
}

// forget is a restart: only the log survives.
func (s *sentinel) forget() {
	s.started, s.leads, s.reportsDown, s.links = s.w.clock(), false, false, [maxNodes]nodeLink{}
	s.view = failover.View{Cluster: clusterID, Nodes: map[group.Addr]group.Observation{}, Busy: map[group.Addr]bool{}, Since: s.started}
}

// elect makes s the leader. The one before finds out late.
func (w *world) elect(s *sentinel) {
	w.logf("sentinel %d leads", s.end)
	if old := w.leader; old != nil && old != s {
		w.timer(old.end, w.latency()+w.upTo(200*time.Millisecond), func() { old.leads = old.leads && w.leader == old })
	}
	w.leader = s
	s.learn(w.record)
	s.leads, s.view.Since = true, w.clock()
	s.replan()
}

func (s *sentinel) learn(rec *group.Record) {
	if rec.Version <= s.record.Version {
		return
	}
	if failover.StageOf(rec) != failover.StageOf(s.record) {
		s.view.Since = s.w.clock()
	}
	s.record = rec
	s.replan()
}

func (s *sentinel) reaches(n *node) bool {
	return !s.w.blocked(s.end, n.end) && !s.w.blocked(n.end, s.end)
}

// ping judges health without messages, which keeps a run short.
func (s *sentinel) ping() {
	now := s.w.clock()
	for _, n := range s.w.nodes {
		if _, known := s.record.Node(n.addr); !known {
			continue
		}
		seen := s.view.Nodes[n.addr]
		switch answers := n.proc != nil && s.reaches(n); {
		case answers && (seen.Health != group.Up || s.links[n.end].proc != n.proc):
			s.probe(n)
		case answers:
			seen.LastOK = now
			s.view.Nodes[n.addr] = seen
			if now.Sub(seen.InfoAt) > infoPeriod {
				s.probe(n)
			}
		case now.Sub(seen.LastOK) > s.record.Settings.DownAfter && now.Sub(s.started) > s.record.Settings.DownAfter:
			s.setHealth(n, group.Down)
		}
	}
	s.report()
}

func (s *sentinel) noticeCrash(p *process) {
	s.w.message(p.end, s.end, func() {
		switch {
		case s.links[p.end].proc != p:
		case p.proc == nil:
			s.setHealth(p.node, group.Down)
		default:
			s.setHealth(p.node, group.Unknown)
			s.probe(p.node)
		}
	})
}

func (s *sentinel) setHealth(n *node, health group.Health) {
	if seen := s.view.Nodes[n.addr]; seen.Health != health {
		seen.Health, seen.DownSince = health, s.w.clock()
		s.view.Nodes[n.addr] = seen
		s.replan()
	}
}

// report tells the others, late, whether this sentinel sees the master down.
func (s *sentinel) report() {
	stage, down := failover.StageOf(s.record), failover.SDown(s.record, s.view)
	if down == s.reportsDown && (!down || stage == s.reported) {
		return
	}
	s.reported, s.reportsDown = stage, down
	for _, other := range s.w.sentinels {
		if other.leads {
			s.w.message(s.end, other.end, other.replan)
		}
	}
}

func (s *sentinel) probe(n *node) { s.exchange(n, group.Step{Addr: n.addr}, func() {}) }

// exchange sends a step, and reads the INFO that follows it.
func (s *sentinel) exchange(n *node, step group.Step, done func()) {
	sent := s.w.clock()
	s.w.message(s.end, n.end, func() {
		p := n.proc
		if p == nil {
			return
		}
		p.obey(step)
		info := p.info()
		s.w.message(n.end, s.end, func() {
			s.observe(p, info, sent)
			done()
		})
	})
}

func (s *sentinel) observe(p *process, info *group.Info, sent time.Time) {
	seen := s.view.Nodes[p.addr]
	if sent.Before(seen.InfoAt) || sent.Before(s.started) {
		return
	}
	if old := seen.Info; old == nil || old.Run != info.Run || old.Master != info.Master {
		seen.RoleSince = s.w.clock()
	}
	seen.Health, seen.LastOK, seen.Info, seen.InfoAt = group.Up, s.w.clock(), info, sent
	s.view.Nodes[p.addr], s.links[p.end].proc = seen, p
	s.replan()
}

func (s *sentinel) replan() {
	s.report()
	if s.leads && !s.planned {
		s.planned = true
		s.w.timer(s.end, s.w.upTo(100*time.Microsecond), s.plan)
	}
}

func (s *sentinel) plan() {
	s.planned = false
	if !s.leads {
		return
	}
	s.view.Down = 0
	for _, other := range s.w.sentinels {
		if other.reportsDown && other.record.Term == s.record.Term && other.record.Master == s.record.Master {
			s.view.Down++
		}
	}
	d := failover.Plan(s.record, s.view, s.w.clock())
	if d.Reason != s.reason {
		s.reason = d.Reason
		s.w.logf("sentinel %d: %s", s.end, d.Reason)
	}
	if d.Commit != nil {
		s.propose(d.Commit)
	}
	for _, step := range d.Steps {
		s.take(step)
	}
	if !d.Wake.IsZero() && !d.Wake.Equal(s.wake) {
		s.wake = d.Wake
		s.w.timer(s.end, d.Wake.Sub(s.w.clock()), s.replan)
	}
}

func (s *sentinel) propose(next *group.Record) {
	if s.proposing {
		return
	}
	s.proposing = true
	s.w.after(2*s.w.latency(), func() {
		if s.w.leader == s || s.w.chance(50) {
			s.w.commit(next)
		}
		s.w.timer(s.end, s.w.latency(), func() {
			s.proposing = false
			s.learn(s.w.record)
			s.replan()
		})
	})
}

// take carries out a step, unless one is under way on that node.
func (s *sentinel) take(step group.Step) {
	n := s.w.node(step.Addr)
	link := &s.links[n.end]
	if link.stepping {
		return
	}
	var delay time.Duration
	if link.lastStep == step.Action && link.version == s.record.Version {
		delay = repeatDelay
	}
	link.stepping, link.lastStep, link.version = true, step.Action, s.record.Version
	s.view.Busy[n.addr] = step.Action != group.Probe
	finished := false
	finish := func() {
		if !finished {
			finished, link.stepping, s.view.Busy[n.addr] = true, false, false
			s.replan()
		}
	}
	s.w.timer(s.end, stepTimeout, finish)
	// A command to a stock node follows a check of leadership. An order needs none.
	if step.Action != group.Probe && step.Action != group.Deliver && s.w.leader != s {
		return
	}
	if step.Action != group.Probe {
		s.w.logf("sentinel %d: %s %s %s", s.end, step.Action, n.addr.Host, step.Master.Host)
	}
	s.exchange(n, step, func() { s.w.timer(s.end, delay, finish) })
	if step.Action == group.Deliver && !s.w.healed && s.w.chance(5) {
		s.w.after(s.w.upTo(2*time.Second), func() { s.exchange(n, step, func() {}) })
	}
}

// commit is the log: it takes a proposal that was derived from its latest record.
func (w *world) commit(next *group.Record) {
	old := w.record
	if next.Version != old.Version {
		return
	}
	next.Version++
	w.record = next
	w.logf("record %d: epoch %d, master %s, %s, set %v, %+v", next.Version, next.Epoch, next.Master.Addr.Host, next.Durability, next.Set, next.Failover)
	w.checkCommit(old, next)
	for _, s := range w.sentinels {
		w.timer(s.end, w.latency(), func() { s.learn(next) })
	}
	// The moments just after a commit are where the protocol is thinnest.
	if w.faultsLeft > 0 && w.stats.Faults > 0 && w.chance(15) {
		w.after(w.upTo(4*time.Millisecond), w.fault)
	}
	if next.Failover.Phase != old.Failover.Phase {
		w.blink(next)
	}
}
