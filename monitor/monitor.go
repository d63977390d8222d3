package monitor

import (
	"context"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/task"
)

const untilKicked = task.UntilKicked

// DialFunc opens a connection to a data node. It must give up when ctx ends,
// and wrap the system's error, so that a refusal can be recognised.
type DialFunc func(ctx context.Context, addr group.Addr) (net.Conn, error)

// DialTCP is the default [DialFunc]. It resolves the host at each call.
func DialTCP(ctx context.Context, addr group.Addr) (net.Conn, error) {
	dialer := net.Dialer{KeepAlive: -1} // every connection has its own pings
	return dialer.DialContext(ctx, "tcp", addr.String())
}

// Config says how to watch one node of one group. Only Addr and Settings are
// required.
//
// The callbacks run on the node's goroutines, possibly several at once and
// before [Monitor.Watch] has returned. They must not block, nor call [Node.Do]
// or [Node.Stop].
type Config struct {
	Addr     group.Addr
	Settings group.Settings
	// Renames maps a command's usual name, in any case, to its name on the node.
	Renames map[string]string
	Dial    DialFunc
	// Log is told of trouble that leaves the node's health alone, such as a
	// CONFIG REWRITE that fails.
	Log zerolog.Logger

	// OnChange is called after the node's health has changed, and after each
	// new INFO.
	OnChange func()
	// OnHello is given each message on the hello channel, our own included.
	OnHello func(payload string)
	// Hellos returns the messages to publish now. localIP is this end of the
	// connection to the node.
	Hellos func(localIP string) []string
}

// Monitor holds what the watched nodes of one sentinel share: a clock, and
// limits on the work that they cause together.
type Monitor struct {
	clock   clock
	beats   *task.Task
	load    load
	drivers drivers

	mu    sync.Mutex
	nodes map[*Node]struct{}
}

// New returns a monitor that watches nothing yet. The caller must close it.
func New() *Monitor {
	m := &Monitor{clock: clock{start: lastBeatBefore(time.Now())}, nodes: map[*Node]struct{}{}}
	m.load.audits = make(chan struct{}, maxAudits)
	m.drivers = make(drivers, maxIdleDrivers)
	m.beats = task.New(m.beat)
	m.beats.Kick()
	return m
}

func (m *Monitor) beat() time.Duration {
	next, late := m.clock.tick()
	m.load.newcomers.beat(late)
	return next
}

// Close stops every node that is still watched. Watch must not be called
// during or after it.
func (m *Monitor) Close() {
	m.mu.Lock()
	nodes := slices.Collect(maps.Keys(m.nodes))
	m.mu.Unlock()
	for _, n := range nodes {
		n.cancel() // so that the last do not keep working while the first are awaited
	}
	for _, n := range nodes {
		n.Stop()
	}
	m.beats.Stop()
	m.drivers.close()
}

// Watch starts to watch a node. It does no I/O itself. The node is dialled at
// once, unless hundreds of others have just been added.
func (m *Monitor) Watch(cfg Config) *Node {
	if cfg.Dial == nil {
		cfg.Dial = DialTCP
	}
	n := &Node{
		monitor:  m,
		cfg:      cfg,
		phase:    phaseOf(cfg.Addr),
		stepping: make(chan struct{}, 1),
		opts:     newOptions(cfg.Settings, cfg.Renames),
	}
	n.ctx, n.cancel = context.WithCancel(context.Background())
	n.prober, n.seeker, n.subscriber = task.New(n.probe), task.New(n.seek), task.New(n.subscribe)
	n.greeter, n.auditor = task.New(n.greet), task.New(n.audit)
	n.alarm = time.AfterFunc(untilKicked, n.onAlarm)

	m.mu.Lock()
	m.nodes[n] = struct{}{}
	m.load.nodes.Store(int64(len(m.nodes)))
	m.mu.Unlock()

	n.update(func() {
		n.aliveAt = m.clock.now()
		n.problem = "no reply yet"
	})
	m.load.newcomers.add(n)
	return n
}

// Node is one watched data node. Its methods are safe for concurrent use, and
// only Do and Stop block.
type Node struct {
	monitor *Monitor
	cfg     Config // its Settings and Renames are superseded by opts
	phase   time.Duration
	ctx     context.Context
	cancel  context.CancelFunc

	prober, seeker, subscriber, greeter, auditor *task.Task

	alarm    *time.Timer    // runs while a reply is awaited
	workers  sync.WaitGroup // the subscription's reader, and callbacks under way
	stepping chan struct{}  // holds a token during Do

	mu   sync.Mutex
	opts *options
	state
}

// Observation returns what is known of the node now.
func (n *Node) Observation() group.Observation {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.obs
}

// LocalIP returns this end of the latest connection to the node, or "" if
// there has been none.
func (n *Node) LocalIP() string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.localIP
}

// Update replaces the settings and renames. It is cheap if nothing differs.
// New credentials or names bring new connections, which is no fault.
func (n *Node) Update(settings group.Settings, renames map[string]string) {
	n.update(func() {
		prev := n.opts
		if prev.holds(settings, renames) {
			return
		}
		next := newOptions(settings, renames)
		n.opts = next
		if !next.sameDialect(prev) {
			n.dropLink()
			n.startAfresh()
		}
		if next.downAfter != prev.downAfter {
			n.setAlarm()
			n.prober.Kick()
		}
	})
}

// Refresh asks for a new INFO without waiting for it.
func (n *Node) Refresh() {
	n.update(n.wantInfo)
}

// RefreshSoon is Refresh for an INFO that no failover waits for. It comes at
// once, unless many others have just been asked for.
func (n *Node) RefreshSoon() {
	n.update(n.oweInfo)
}

// SetActing says whether this sentinel decides on the node now. Otherwise the
// node's news can wait while there is much of it.
func (n *Node) SetActing(acting bool) {
	n.update(func() {
		if acting && !n.acting && n.infoOwed {
			n.wantInfo()
		}
		n.acting = acting
	})
}

// Hello publishes the hellos now, rather than at their next turn.
func (n *Node) Hello() {
	n.greeter.Kick()
}

// KeepHelloPeriod says whether the hellos must go out every 2 s, as stock
// sentinels expect. Otherwise they grow rarer once hundreds of nodes are watched.
func (n *Node) KeepHelloPeriod(keep bool) {
	n.update(func() {
		if keep && !n.punctual {
			n.greeter.Kick()
		}
		n.punctual = keep
	})
}

// Mute marks the node as a stranger, or ends that. A stranger is still probed,
// but it is sent no hellos and no SCRIPT KILL, and its hellos are dropped.
func (n *Node) Mute(muted bool) {
	n.update(func() {
		if n.muted && !muted {
			n.greeter.Kick()
			n.auditor.Kick()
		}
		n.muted = muted
	})
}

// Stop closes the node's connections, ends a step that is under way, and waits
// until no callback runs. It may be called more than once.
func (n *Node) Stop() {
	n.cancel()
	n.mu.Lock()
	n.alarm.Stop()
	n.setEager(false)
	if n.link != nil {
		n.link.close()
	}
	n.dropSubscription()
	n.mu.Unlock()

	for _, t := range []*task.Task{n.prober, n.seeker, n.subscriber, n.greeter, n.auditor} {
		t.Stop()
	}
	n.workers.Wait()

	m := n.monitor
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.nodes, n)
	m.load.nodes.Store(int64(len(m.nodes)))
}
