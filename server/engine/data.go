package engine

import (
	"context"
	"net"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/server/commands"
	"github.com/picket-ha/picket/server/insync"
	"github.com/picket-ha/picket/server/keyspace"
)

// sweepBudget bounds the keys that expiry and compaction each look at in a turn.
const sweepBudget = 1024

// dataHost is the engine as the data commands see it.
type dataHost struct{ e *Engine }

func (h dataHost) Propagate(db int, args [][]byte) { h.e.propagate(db, args) }
func (h dataHost) Touched(db int, key []byte)      { h.e.touch(db, key) }

func (h dataHost) Flushed(db int) {
	if h.e.touchAll(db); h.e.cluster != nil {
		h.e.flushedSlots()
	}
}

// touch tells all who depend on a key that it has changed.
func (e *Engine) touch(db int, name []byte) {
	e.spoil(db, name)
	e.blocking.signal(db, name)
	if e.tracker.active() {
		e.tracker.invalidate(name, choose(e.expiring, nil, e.running))
	}
}

// touchAll is touch for a database that is emptied or replaced.
func (e *Engine) touchAll(db int) {
	e.spoilAll(db)
	e.blocking.signalAll(db)
	e.tracker.flushed = e.tracker.active()
}

// typeOf looks at a key without deleting it if it has expired.
func (e *Engine) typeOf(db int, name []byte) keyspace.Type {
	e.keys.Expiry = keyspace.HideExpired
	it, _ := e.keys.DB(db).Peek(keyspace.NewKey(name))
	return it.Type
}

func (e *Engine) bindData() {
	e.data = commands.Context{Keys: e.keys, Limits: &e.cfg.Packing, Host: dataHost{e}}
	e.data.OnLarge = e.replyLarge
	e.data.OnEvent, e.data.OnBlock, e.data.OnSignal = e.announce, e.block, e.blocking.signal
	e.data.OnTogether, e.data.Dial = e.beginOwnBlock, e.dialTarget
	e.data.OnFlushAll = e.flushedAll
	e.keys.OnExpire = func(db int, name []byte) {
		e.stats.expired++
		e.expiring = true
		e.data.OnExpire(db, name)
		e.expiring = false
	}
}

// dialTarget connects for MIGRATE, under TLS if replication is.
func (e *Engine) dialTarget(ctx context.Context, addr string) (net.Conn, error) {
	e.late = true // the command waits for the network
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	return e.cfg.TLS.Outgoing().Client(conn), nil
}

func (e *Engine) dataHandler(run func(*commands.Context)) handler {
	return func(c *Client, args [][]byte) {
		r, d := e.request, &e.data
		switch {
		case c.isMaster || c.intake != nil:
			e.keys.Expiry = keyspace.KeepExpired
		case e.streams() || (e.isMaster() && r.spec.Flags&command.Write != 0):
			e.keys.Expiry = keyspace.DeleteExpired
		default:
			e.keys.Expiry = keyspace.HideExpired
		}
		d.MaxBulk = c.parser.MaxBulk // a master's stream is not held to this node's setting
		d.Args, d.Key, d.DB, d.Out = args, r.key, c.db, c.out
		d.CanBlock, e.keys.NoTouch = r == e.topLevel, c.noTouch && r.spec.Name != "touch"
		e.keys.BeginCommand()
		d.InScript = c == &e.scripts.standIn
		misses := d.Misses
		run(d)
		if e.writes.ownBlock {
			e.endBlock()
		}
		if d.Events&commands.KeyMissEvent != 0 && d.Misses > misses {
			e.announceMisses(c.db, r)
		}
	}
}

// sweep does a bounded share of expiry and compaction. While there is more, the
// turns follow each other without waiting.
func (e *Engine) sweep() {
	if !e.sweeping {
		return
	}
	d := &e.data
	d.Args, d.Key, d.Out = nil, keyspace.Key{}, nil // these may point into large buffers
	e.sweeping = e.keys.Compact(sweepBudget)
	if e.noActiveExpiry || !e.streams() || e.node.Admit(e.lastUptime) != insync.Run {
		return
	}
	e.keys.Expiry, e.writes.changed = keyspace.DeleteExpired, false
	start := e.readClock()
	e.sweeping = e.keys.ExpireDue(sweepBudget) || e.sweeping
	e.sweeping = d.ExpireFields(sweepBudget) || e.sweeping
	e.spike("expire-cycle", e.readClock()-start)
	if e.writes.changed {
		e.wrote()
	}
}
