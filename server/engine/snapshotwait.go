package engine

import (
	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/server/keyspace"
)

// awaitsSnapshot stalls a client whose write would first have to save a large
// collection. That is done a step at a time instead, while others are served. The
// keys that a script uses without declaring them cannot be known in time.
func (e *Engine) awaitsSnapshot(c *Client, r *request, flags command.Flags) (waits bool) {
	switch {
	case r.spec == e.exec && c.multi.open:
		waits = !e.readyForTransaction(c)
	case !c.multi.open:
		waits = !e.readyFor(c.db, r, flags)
	}
	if waits {
		c.stallFor(stall{reason: forTurn})
	}
	return waits
}

// readyFor reports whether all the keys that r may write are [keyspace.DB.Ready].
func (e *Engine) readyFor(db int, r *request, flags command.Flags) bool {
	if flags&(command.Write|command.MayReplicate) == 0 {
		return true
	}
	for key := range r.spec.Keys.In(r.args) {
		if key.Access == command.Reads || key.Access == command.Inspects {
			continue
		}
		k := r.key
		if key.Index != r.spec.Keys.First || k.Name == nil {
			k = keyspace.NewKey(r.args[key.Index])
		}
		if !e.keys.DB(db).Ready(k) {
			return false
		}
	}
	return true
}

// readiness is how far the commands of a transaction have been found ready, so
// that one which waits for many turns goes through them once.
type readiness struct {
	commands, bytes int
	db              int // that is selected after those
}

func (e *Engine) readyForTransaction(c *Client) bool {
	t, done := &c.multi, &c.multi.ready
	if done.commands == 0 {
		done.db = c.db
	}
	var parser resp.Parser
	var r request
	for _, r.spec = range t.queue[done.commands:] {
		var n int
		r.args, n, _ = parser.Parse(r.args[:0], t.raw[done.bytes:]) // these bytes have been parsed before
		if !e.readyFor(done.db, &r, e.flagsOf(c, &r)) {
			return false
		}
		if r.spec.FullName == "select" {
			if db, ok := resp.ParseInt(r.args[1]); ok && uint64(db) < keyspace.Databases {
				done.db = int(db)
			}
		}
		done.commands, done.bytes = done.commands+1, done.bytes+n
	}
	return true
}
