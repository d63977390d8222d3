package sim

import (
	"slices"
	"time"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/server/insync"
)

// write is one entry of a replication stream, and stands for the data that the
// stream has built up to there. nil is no data.
type write struct {
	parent *write
	offset int64
}

func (w *write) end() int64 {
	if w == nil {
		return 0
	}
	return w.offset
}

func (w *write) includes(other *write) bool {
	for w.end() > other.end() {
		w = w.parent
	}
	return w == other
}

// node is a data node's machine. It outlives its processes.
type node struct {
	w        *world
	end      endpoint
	addr     group.Addr
	picket   bool
	managed  bool
	priority int
	storage  storage
	disk     disk
	proc     *process // nil while it is down
}

// process is one incarnation of a node.
type process struct {
	*node
	run  group.RunID
	sync *insync.Node // nil for a stock node
	// Its clock has an origin and a speed of its own.
	origin time.Duration
	speed  float64
	wake   insync.Time

	replication
	held    []reply
	acked   *write // the most that it has revealed to a client as a master
	leaving bool
	loading bool
}

// reply is an answer that waits behind a gate.
type reply struct {
	gate insync.Gate
	data *write // what it reveals
	// known is what had been acknowledged when a read began.
	known   *write
	isWrite bool
	promise int
}

func (n *node) start() {
	w := n.w
	p := &process{node: n, run: group.RunID(w.newID("run")), origin: time.Second + w.upTo(time.Hour), speed: 0.97 + 0.06*w.rng.Float64()}
	n.proc = p
	w.logf("%s starts as %s", n.addr.Host, p.run)
	p.replID, p.loading = w.newID("history"), true
	if n.picket {
		if n.disk.id == "" {
			n.disk.id = group.NodeID(w.newID("node"))
		}
		p.sync = insync.New(insync.Config{ID: n.disk.id, Run: p.run, Timeout: insync.DefaultTimeout, Managed: n.managed}, n.disk.order, p.clock())
	}
	if n.storage == snapshots {
		p.saveLoop()
	}
	if n.storage == inMemory || n.disk.data == nil || w.chance(50) {
		p.load()
		return
	}
	w.timer(n.end, w.duration(), func() {
		if p.alive() {
			p.load()
			p.publishNews()
		}
	})
}

func (n *node) crash() {
	p := n.proc
	n.proc = nil
	p.closeUpstream()
	p.closeDownstream(func(*link) bool { return true })
	for _, s := range n.w.sentinels {
		s.noticeCrash(p)
	}
}

func (p *process) alive() bool { return p.proc == p }

func (p *process) clock() insync.Time { return p.origin + time.Duration(float64(p.w.now)*p.speed) }

func (p *process) info() *group.Info {
	info := &group.Info{
		Run: p.run, Loading: p.loading, Keys: p.data.end(), Priority: group.DefaultPriority,
		ReplID: p.replID, Offset: p.data.end(), PrevReplID: p.prevReplID, PrevEnd: p.prevEnd,
		HasBacklog: p.hasBacklog, BacklogStart: max(p.data.end()-backlogSize, 0) + 1,
	}
	for _, l := range p.downstream {
		info.Replicas = append(info.Replicas, l.replica.addr)
	}
	if !p.isMaster() {
		info.IsReplica, info.Master, info.LinkUp, info.Priority = true, p.master, p.linkUp(), p.priority
		if !p.everLinked {
			info.LinkDown = -time.Second
		}
	}
	if p.sync != nil {
		info.Picket = new(p.sync.Status(p.clock()))
	}
	return info
}

// obey carries out a sentinel's step.
func (p *process) obey(step group.Step) {
	switch {
	case step.Action == group.Probe || p.loading:
		return
	case step.Action == group.Deliver && p.sync != nil:
		change, err := p.sync.Apply(*step.Order, insync.Place{Offset: p.data.end(), IsMaster: p.isMaster()}, p.clock())
		if err != nil {
			p.w.violate(Refused, "%s: %v", p.addr.Host, err)
		}
		p.carryOut(change)
		p.w.logf("%s has order %d, and is %s at offset %d", p.addr.Host, step.Order.Version, p.sync.Stance(), p.data.end())
		p.w.checkStance(p)
	case step.Run != p.run || p.sync != nil && p.sync.Enrolled():
		return
	case step.Action == group.Park:
		p.setMaster(p.addr)
	default:
		p.setMaster(step.Master)
		p.disk.master = step.Master
		p.held = nil // a final role comes with CLIENT KILL
	}
	p.w.clientBurst()
	p.turn()
}

func (p *process) carryOut(c insync.Change) {
	if c.CloseClients {
		p.held = nil
	}
	if c.CloseLinks {
		p.closeDownstream(func(l *link) bool { return l.identified })
	}
	switch c.Role {
	case insync.Lead:
		p.setMaster(group.Addr{})
	case insync.Follow, insync.Park:
		p.setMaster(c.Master)
	}
	if c.StoreNow || c.Store && p.w.chance(p.w.orderSaves) {
		p.disk.order = p.sync.Order()
	}
}

// serve runs a client's command, if the node takes it as a master.
func (p *process) serve(isWrite bool) {
	if !p.isMaster() || p.loading || isWrite && p.disk.failing || p.sync != nil && p.sync.Admit(p.clock()) != insync.Run {
		return
	}
	r := reply{isWrite: isWrite, known: p.w.acked, promise: p.w.promise}
	if isWrite {
		p.data = &write{parent: p.data, offset: p.data.end() + 1}
	}
	r.data = p.data
	switch {
	case p.sync == nil:
	case isWrite:
		r.gate = p.sync.Wrote(p.data.end())
	default:
		r.gate = p.sync.Read(p.clock())
	}
	p.held = append(p.held, r)
	p.turn()
}

// turn is the end of one round of the event loop.
func (p *process) turn() {
	p.feed()
	if p.sync != nil {
		p.tick()
	}
	p.held = slices.DeleteFunc(p.held, func(r reply) bool {
		open := p.sync == nil || p.sync.Open(r.gate) && p.mayAcknowledge()
		if open {
			p.w.checkReply(p, r)
		}
		return open
	})
	if p.leaving && !p.isMaster() && p.master != p.addr {
		p.acknowledge()
		p.w.logf("%s has handed over, and exits", p.addr.Host)
		p.exit()
	}
}

func (p *process) tick() {
	now := p.clock()
	work := p.sync.Tick(p.data.end(), now)
	if work.Beat != 0 {
		p.beat(work.Beat)
	}
	if work.News {
		p.publishNews()
	}
	if work.Wake != 0 && (p.wake <= now || work.Wake < p.wake) {
		p.wake = work.Wake
		p.w.timer(p.end, time.Duration(float64(work.Wake-now)/p.speed)+time.Microsecond, func() {
			if p.alive() && p.wake == work.Wake {
				p.turn()
			}
		})
	}
}

func (p *process) publishNews() {
	for _, s := range p.w.sentinels {
		if s.leads {
			p.w.message(p.end, s.end, func() { s.probe(p.node) })
		}
	}
}
