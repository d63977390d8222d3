package engine

import (
	"github.com/picket-ha/picket/internal/acl"
	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/server/keyspace"
)

// queuedOverhead is what a queued command counts towards the limit on input,
// beyond its bytes.
const queuedOverhead = 64

// keptTransaction is the size of the largest whose memory is kept for the next.
const keptTransaction = 4 << 10

// transaction is a client's MULTI and WATCH.
type transaction struct {
	open bool
	// queue holds the commands, and raw their bytes, which EXEC parses again.
	queue []*spec
	raw   []byte
	size  int
	// some and notAll are the flags that any command has, and that any lacks.
	some, notAll command.Flags
	// lengthy says that EXEC may take long, and so has to be timed.
	lengthy bool
	// rejected says that a command could not be queued.
	rejected bool
	ready    readiness
	// reach is the slots of the queued commands, in cluster mode.
	reach reach

	// watched says of each key whether it was live when it was watched.
	watched map[watchedKey]bool
	// stale says that a watched key has changed.
	stale bool
}

func (t *transaction) add(r *request, flags command.Flags) {
	t.queue, t.raw = append(t.queue, r.spec), append(t.raw, r.raw...)
	t.size += len(r.raw) + queuedOverhead
	t.some |= flags
	t.notAll |= ^flags
	t.lengthy = t.lengthy || !hasConstantCost(r.spec) || len(t.queue) > quickQueue || len(t.raw) > bulkyCall
}

// flags returns EXEC's flags, given its own. Whether a watched key has changed
// is a read.
func (t *transaction) flags(own command.Flags) command.Flags {
	if len(t.watched) > 0 {
		own |= command.ReadOnly
	}
	return (own | t.some&(touchesData|command.MayReplicate|command.DenyOOM)) &^ (t.notAll & command.Stale)
}

func (e *Engine) endTransaction(c *Client) {
	e.unwatch(c)
	if t := &c.multi; t.size <= keptTransaction {
		*t = transaction{queue: t.queue[:0], raw: t.raw[:0]}
	} else {
		*t = transaction{}
	}
}

func multi(c *Client, _ [][]byte) {
	if c.multi.open {
		c.out.Error("ERR MULTI calls can not be nested")
		return
	}
	c.multi.open = true
	c.out.OK()
}

func discard(c *Client, _ [][]byte) {
	if !c.multi.open {
		c.out.Error("ERR DISCARD without MULTI")
		return
	}
	c.e.endTransaction(c)
	c.out.OK()
}

func exec(c *Client, _ [][]byte) {
	e := c.e
	switch {
	case !c.multi.open:
		c.out.Error("ERR EXEC without MULTI")
		return
	case c.multi.rejected:
		c.out.Error("EXECABORT Transaction discarded because of previous errors.")
	case c.multi.stale || e.watchedDiffers(c):
		c.out.NullArray()
	default:
		e.runTransaction(c)
	}
	e.endTransaction(c)
}

func (e *Engine) runTransaction(c *Client) {
	e.unwatch(c)
	c.out.Array(len(c.multi.queue))
	e.writes.block = blockIfSeveral
	var parser resp.Parser
	r, rest, isSmall := &e.queued, c.multi.raw, c.multi.size <= keptTransaction
	for _, queued := range c.multi.queue {
		var n int
		r.args, n, _ = parser.Parse(r.args[:0], rest) // these bytes have been parsed before
		r.spec, r.raw, r.key, rest = queued, rest[:n], keyspace.Key{}, rest[n:]
		r.hashKey()
		// An earlier command of the transaction may have changed the node's role,
		// and the user's rights may have changed since the command was queued.
		if problem := e.refusal(c, r, e.flagsOf(c, r), acl.AtExec); problem != "" {
			e.reject(c, r, problem)
		} else {
			e.call(c, r)
		}
	}
	if e.request = nil; !isSmall {
		*r = request{}
	}
	e.endBlock()
}

type watchedKey struct {
	db   int
	name string
}

// watchers holds who watches each key, by database.
type watchers [keyspace.Databases]map[string]map[*Client]struct{}

func watch(c *Client, args [][]byte) {
	if c.multi.open {
		c.out.Error("ERR WATCH inside MULTI is not allowed")
		return
	}
	keys := &c.e.watchers[c.db]
	if *keys == nil {
		*keys = map[string]map[*Client]struct{}{}
	}
	if c.multi.watched == nil {
		c.multi.watched = map[watchedKey]bool{}
	}
	for _, arg := range args[1:] {
		key := watchedKey{c.db, string(arg)}
		if _, again := c.multi.watched[key]; again {
			continue
		}
		c.multi.watched[key] = c.e.isLive(key)
		if (*keys)[key.name] == nil {
			(*keys)[key.name] = map[*Client]struct{}{}
		}
		(*keys)[key.name][c] = struct{}{}
	}
	c.out.OK()
}

func unwatch(c *Client, _ [][]byte) {
	c.e.unwatch(c)
	c.out.OK()
}

func (e *Engine) unwatch(c *Client) {
	if c.multi.watched == nil {
		return
	}
	for key := range c.multi.watched {
		keys := e.watchers[key.db]
		if delete(keys[key.name], c); len(keys[key.name]) == 0 {
			delete(keys, key.name)
		}
	}
	c.multi.watched, c.multi.stale = nil, false
}

func (e *Engine) isLive(key watchedKey) bool {
	return e.typeOf(key.db, []byte(key.name)) != keyspace.None
}

// watchedDiffers finds the changes that touch no key: one has run out of time,
// or has arrived with a whole database.
func (e *Engine) watchedDiffers(c *Client) bool {
	if len(c.multi.watched) == 0 {
		return false
	}
	for key, wasLive := range c.multi.watched {
		if wasLive != e.isLive(key) {
			return true
		}
	}
	return false
}

// spoil fails the transactions that watch a key.
func (e *Engine) spoil(db int, name []byte) {
	if len(e.watchers[db]) == 0 {
		return
	}
	for c := range e.watchers[db][string(name)] {
		// A key that had expired when it was watched does not change by going.
		if !e.expiring || c.multi.watched[watchedKey{db, string(name)}] {
			c.multi.stale = true
		}
	}
}

// spoilAll fails the transactions that watch a live key of a database that is
// emptied or replaced.
func (e *Engine) spoilAll(db int) {
	for name, clients := range e.watchers[db] {
		for c := range clients {
			c.multi.stale = c.multi.stale || c.multi.watched[watchedKey{db, name}]
		}
	}
}
