// Package engine runs the data server's commands. It takes bytes and gives
// bytes, and knows no sockets.
//
// One goroutine owns an [Engine] and all that it holds. It works in turns. In
// each, the transport hands every ready connection's bytes to its [Client],
// which runs the commands in them at once. [Engine.EndTurn] then does the timed
// work, feeds each replica with one write, and sends the replies that may go.
//
// A reply that reveals the keyspace waits behind a gate until the in-sync set
// has what it reveals. Package insync decides all of that; this one only asks.
package engine

import (
	"cmp"
	"iter"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/picket-ha/picket/internal/acl"
	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/logging"
	"github.com/picket-ha/picket/internal/pubsub"
	"github.com/picket-ha/picket/internal/session"
	"github.com/picket-ha/picket/internal/version"
	"github.com/picket-ha/picket/server/commands"
	"github.com/picket-ha/picket/server/config"
	"github.com/picket-ha/picket/server/heap"
	"github.com/picket-ha/picket/server/insync"
	"github.com/picket-ha/picket/server/keyspace"
	"github.com/picket-ha/picket/server/nodefile"
	"github.com/picket-ha/picket/server/replication"
	"github.com/picket-ha/picket/server/stream"
	"github.com/picket-ha/picket/server/timing"
)

// Conn is the transport's side of a connection. No method blocks.
type Conn interface {
	// Write takes as much of p as it can. If that is not all, the transport
	// calls [Client.Writable] once there is room.
	Write(p []byte) (int, error)
	// SetReading stops or resumes the calls of [Client.Received].
	SetReading(on bool)
	SetKeepAlive(idle time.Duration) error
	Addrs() (remote, local netip.AddrPort)
	FD() int
	Close()
}

// Transport is what an engine needs of the loop that drives it.
type Transport interface {
	// Post has the owning goroutine call f, and then end a turn. Any goroutine
	// may post.
	Post(f func())
	// Poll hands over what has arrived, from within a command that takes long.
	Poll()
	// Adopt takes over the connection to a master, and passes it to open.
	Adopt(conn net.Conn, open func(Conn) *Client) error
	// Uptime reads a monotonic clock that is positive and runs through suspend.
	Uptime() time.Duration
}

// Engine is the state of one data server.
type Engine struct {
	cfg       config.Config
	log       *logging.Log
	transport Transport
	auth      *acl.Users
	runID     group.RunID
	started   time.Time
	stats     stats
	byCommand []commandStats // by ID
	slowLog   timing.SlowLog
	spikes    timing.Spikes

	// now is read anew for each batch of commands.
	now           time.Time
	lastUptime    insync.Time
	uptimeIsFresh bool
	// clock is the time from started to when a command was last timed, or to
	// now. late says that a slow command has made now stale.
	clock time.Duration
	late  bool
	turn  uint64
	// again asks for another turn without waiting.
	again                bool
	nextCron, nextShrink time.Time
	resting              bool
	seenChanges          int64 // data.Changes at the latest cron
	changedAt            time.Time

	table  *command.Table[handler]
	exec   *spec
	batch  batch
	streak streak
	// queued is the command of a transaction that runs.
	queued request
	// running is the client whose command runs, and request that command.
	running *Client
	request *request
	// topLevel is the request that the client sent, of which request may be a
	// part. It is nil for a master's.
	topLevel *request

	clients  map[*Client]struct{}
	lastID   int64
	unsent   clientList // with output that may be sent
	holding  clientList // with replies behind a gate
	stalled  clientList // with a command that cannot run or finish yet
	pushed   clientList // with messages whose gate is not known yet
	monitors []*Client
	hub      pubsub.Hub[*Client]
	blocking blocking
	tracker  tracker
	watchers watchers
	pause    pause
	scripts  scripting

	keys *keyspace.Keyspace
	data commands.Context
	// eventText is room for a keyspace notification.
	eventText [256]byte
	// parts is room for what sendLoans sends.
	parts [][]byte
	// sweeping is set while expiry or compaction has more to do.
	sweeping bool
	// noActiveExpiry is set by DEBUG SET-ACTIVE-EXPIRE.
	noActiveExpiry bool
	// expiring is set while a key is deleted because its time has passed.
	expiring bool
	// full says that the data is over maxmemory, and that no key can be evicted.
	full     bool
	eviction eviction
	governor heap.Governor

	stream  stream.Stream
	history replication.History
	writes  writes
	// diverged is set while the data may not be what history and offset say.
	diverged bool
	upstream *upstream // nil on a master
	feeds    feeds

	node     *insync.Node
	nodeFile *nodefile.File
	news     bool // the sentinels should be told to read INFO
	shutdown *shutdown
	checks   []masterCheck
	cluster  *sharding // nil outside cluster mode

	loading *restoring // nil once the data is loaded
	files   snapshotFiles
	saves   saves
	aof     appending
	seeking seeking
	failure error

	background sync.WaitGroup
}

// New returns an engine that loads its files, and then takes the role that its
// node file or else cfg gives it. It must be closed.
func New(cfg config.Config, log *logging.Log, transport Transport) (*Engine, error) {
	file, stored, err := nodefile.Open(cfg.Dir, cfg.MainPort(), func(err error) {
		log.Error().Err(err).Msg("cannot save the node file")
	})
	if err != nil {
		return nil, err
	}
	e := &Engine{
		log: log, transport: transport, nodeFile: file,
		runID: group.RunID(replication.NewID()), started: time.Now(),
		clients: map[*Client]struct{}{}, keys: keyspace.New(),
		history: replication.History{ID: replication.NewID()},
		writes:  writes{db: noDB},
		feeds:   feeds{links: map[group.RunID]*Client{}},
	}
	e.unsent.mark, e.holding.mark, e.stalled.mark, e.pushed.mark = inUnsent, inHolding, inStalled, inPushed
	e.node = insync.New(insync.Config{
		ID: cmp.Or(stored.ID, group.NodeID(replication.NewID())), Run: e.runID, Managed: cfg.Managed,
	}, stored.Order, transport.Uptime())
	e.bindData()
	e.bindScripts()
	e.buildTable(cfg.Cluster)
	e.byCommand, e.spikes = make([]commandStats, len(e.table.All())), timing.Spikes{}
	if e.auth, err = session.Secure(e.table, &cfg.Common); err != nil {
		file.Close()
		return nil, err
	}
	e.configure(cfg)
	e.newBatch()
	if e.failure = e.joinCluster(stored.Layout); e.failure == nil {
		e.restore()
	}
	if e.failure != nil {
		e.Close()
		return nil, e.failure
	}
	return e, nil
}

// Close closes every connection, and waits for the work that runs beside the
// loop. That may still post.
func (e *Engine) Close() {
	e.closeFiles() // first, for a client that sees its connection end may start the next server
	e.dropUpstream()
	e.failExport(errShutdown)
	e.seeking.stop()
	if e.cluster != nil {
		e.cluster.outbox.Close()
	}
	for c := range e.clients {
		c.close()
	}
	if e.loading != nil {
		e.loading.cancelled.Store(true)
	}
	e.background.Wait()
	e.nodeFile.Close()
}

func (e *Engine) configure(cfg config.Config) {
	e.cfg = cfg
	e.log.SetLevel(cfg.LogLevel)
	e.node.SetTimeout(cfg.SyncTimeout)
	e.scripts.SetMemoryLimit(cfg.ScriptMemory)
	e.chooseEvents()
	e.chooseEviction()
	e.chooseTiming()
}

// newBatch sets the time for the commands whose bytes have arrived by now.
func (e *Engine) newBatch() {
	e.now, e.uptimeIsFresh = time.Now(), false
	e.clock, e.late = e.now.Sub(e.started), false
	e.keys.SetNow(e.now.UnixMilli())
}

// uptime returns a reading of the steady clock from after the batch began. That
// costs a system call, so it is taken only when asked for.
func (e *Engine) uptime() insync.Time {
	if !e.uptimeIsFresh {
		e.lastUptime, e.uptimeIsFresh = e.transport.Uptime(), true
	}
	return e.lastUptime
}

func (e *Engine) isMaster() bool { return e.upstream == nil }

// Identity implements [session.Host].
func (e *Engine) Identity() session.Identity {
	id := session.Identity{Version: version.Redis, Mode: "standalone", Role: "replica"}
	if e.isMaster() {
		id.Role = "master"
	}
	if e.cluster != nil {
		id.Mode = "cluster"
	}
	return id
}

// Clients implements [session.Host].
func (e *Engine) Clients() iter.Seq[session.Client] {
	return func(yield func(session.Client) bool) {
		for c := range e.clients {
			if !yield(c) {
				return
			}
		}
	}
}
