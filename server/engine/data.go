package engine

import (
	"runtime/debug"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/server/commands"
	"github.com/picket-ha/picket/server/insync"
	"github.com/picket-ha/picket/server/keyspace"
)

// sweepBudget bounds the keys that expiry and compaction each look at in a turn.
const sweepBudget = 1024

// minGiveBack is the least freed memory that is worth a garbage collection.
const minGiveBack = 32 << 20

// dataHost is the engine as the data commands see it.
type dataHost struct{ e *Engine }

func (h dataHost) Propagate(db int, args [][]byte) { h.e.propagate(db, args) }
func (h dataHost) Touched(db int, key []byte)      { h.e.touch(db, key) }
func (h dataHost) Flushed(db int)                  { h.e.touchAll(db) }

func (e *Engine) bindData() {
	e.data = commands.Context{Keys: e.keys, Limits: &e.cfg.Packing, Host: dataHost{e}}
	e.keys.OnExpire = func(db int, name []byte) {
		e.stats.expired++
		e.expiring = true
		e.data.OnExpire(db, name)
		e.expiring = false
	}
}

func (e *Engine) dataHandler(run func(*commands.Context)) handler {
	return func(c *Client, args [][]byte) {
		r, d := e.request, &e.data
		switch {
		case c.isMaster:
			e.keys.Expiry = keyspace.KeepExpired
		case e.streams() || (e.isMaster() && r.spec.Flags&command.Write != 0):
			e.keys.Expiry = keyspace.DeleteExpired
		default:
			e.keys.Expiry = keyspace.HideExpired
		}
		d.MaxBulk = c.parser.MaxBulk // a master's stream is not held to this node's setting
		d.Args, d.Key, d.DB, d.Out = args, r.key, c.db, c.out
		run(d)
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
	if !e.streams() || e.node.Admit(e.lastUptime) != insync.Run {
		return
	}
	e.keys.Expiry, e.writes.changed = keyspace.DeleteExpired, false
	e.sweeping = e.keys.ExpireDue(sweepBudget) || e.sweeping
	if e.writes.changed {
		e.wrote()
	}
}

// giveMemoryBack runs the collector once the data has shrunk by a quarter.
// Commands make no garbage, so nothing else would.
func (e *Engine) giveMemoryBack() {
	held := e.keys.Memory().Held
	e.mostHeld = max(e.mostHeld, held)
	if e.mostHeld-held > max(e.mostHeld/4, minGiveBack) && e.feeds.snapshot == nil {
		e.mostHeld = held
		e.background.Go(debug.FreeOSMemory)
	}
}
