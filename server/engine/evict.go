package engine

import (
	"time"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/server/insync"
	"github.com/picket-ha/picket/server/keyspace"
)

const oomError = "OOM command not allowed when used memory > 'maxmemory'."

// Budgets are in the units of [keyspace.Keyspace.Evict]: about a cache miss.
const (
	// turnEviction bounds the work of eviction in a turn, though each command may
	// still do commandEviction.
	turnEviction    = 16 << 10
	commandEviction = 64
	// compactEvery is the evicted bytes after which their pages are compacted.
	compactEvery = 64 << 10
	// Once it has begun, eviction frees a little more than it must, since a few keys
	// at a time cost less each: this share of the limit, up to maxSlack.
	slackShare = 8 << 10
	maxSlack   = 2 << 10
	// maxAhead is how much a client may write that eviction has yet to make up for.
	maxAhead = 16 << 10
)

// eviction is the state of keeping to maxmemory.
//
// The work is spread over turns, so the data can be over the limit for a while.
// Meanwhile a client that has written maxAhead waits for the next round, which
// begins when the data is no larger than it was at the start of this one. So
// large writes cannot outrun eviction, and small ones do not wait for it.
type eviction struct {
	// checked is the count of changes at which the data was within the limit, or -1.
	checked int64
	// behind says that the data is over the limit, and keys can be evicted.
	behind      bool
	spent       int // in this turn
	uncompacted int64
	round       uint64
	level       int64 // the size at which the round ends
	overSince   time.Time
	onEvict     func(db int, name []byte)
}

// ahead is what a client has written in a round of eviction.
type ahead struct {
	round uint64
	bytes int
}

// needsMemory reports whether a command is refused while the data is full. Any
// that is queued takes memory; a transaction that has begun runs to its end.
func needsMemory(c *Client, flags command.Flags) bool {
	return flags&command.DenyOOM != 0 || c.multi.open && flags&command.Immediate == 0
}

// chooseEviction applies the settings.
func (e *Engine) chooseEviction() {
	e.keys.SetPolicy(e.cfg.Policy())
	v := &e.eviction
	v.checked, v.level, v.behind, e.full = -1, e.countedMemory(), false, false
	v.onEvict = func(db int, name []byte) {
		e.stats.evicted++
		e.data.OnEvict(db, name)
	}
	if e.cfg.MaxMemory == 0 {
		e.noteExcess(false)
	}
}

// makeRoom evicts before a command, and reports false, having stalled the
// client, if that has to wait for more.
func (e *Engine) makeRoom(c *Client, r *request, flags command.Flags) bool {
	v := &e.eviction
	if v.checked == e.data.Changes {
		return true
	}
	grows := flags&command.DenyOOM != 0 || r.spec != nil && runsScript(r.spec)
	if e.evict(); !v.behind || !grows {
		return true
	}
	if c.ahead.round != v.round {
		c.ahead = ahead{round: v.round}
	}
	if c.ahead.bytes >= maxAhead {
		c.stallFor(stall{reason: forTurn})
		return false
	}
	c.ahead.bytes += len(r.raw)
	return true
}

// evict brings the data towards the limit, and sets e.full if it cannot. Only a
// master that takes writes evicts: a replica holds what its master sends.
func (e *Engine) evict() {
	v, used := &e.eviction, e.countedMemory()
	over := e.isMaster() && used > e.cfg.MaxMemory
	v.behind, e.full = false, false
	if over && e.streams() && e.admission().node == insync.Run {
		used = e.evictKeys(used)
		over = used > e.cfg.MaxMemory
		v.behind = over && !e.full
	}
	if used <= max(v.level, e.cfg.MaxMemory) || !v.behind {
		v.round, v.level = v.round+1, used
	}
	v.checked = choose(used > e.cfg.MaxMemory, -1, e.data.Changes)
	e.noteExcess(over)
}

// evictKeys does a bounded share of eviction, and returns the new size. To
// replicas and to clients, evictions are a write of their own.
func (e *Engine) evictKeys(used int64) int64 {
	e.endStreak()
	v := &e.eviction
	e.keys.Expiry, e.writes.changed = keyspace.DeleteExpired, false
	goal := e.cfg.MaxMemory - min(e.cfg.MaxMemory/slackShare, maxSlack)
	for end := max(turnEviction, v.spent+commandEviction); used > goal && v.spent < end; {
		cost := e.keys.Evict(v.onEvict)
		if cost == 0 {
			e.full = used > e.cfg.MaxMemory
			break
		}
		now := e.countedMemory()
		v.spent, v.uncompacted = v.spent+cost, v.uncompacted+max(used-now, 0)
		used = now
		// New values may be of other sizes, and could not use the holes.
		if v.uncompacted >= compactEvery {
			const leastCell = 16
			v.uncompacted = 0
			e.keys.Compact(compactEvery / leastCell)
		}
	}
	if e.writes.changed {
		e.sendPushes(e.wrote())
	}
	return used
}

func (e *Engine) noteExcess(over bool) {
	switch since := &e.eviction.overSince; {
	case over && since.IsZero():
		*since = e.now
	case !over && !since.IsZero():
		e.stats.overLimit += e.now.Sub(*since)
		*since = time.Time{}
	}
}

// tendEviction goes on evicting when no command does, and starts the next turn's budget.
func (e *Engine) tendEviction() {
	if e.cfg.MaxMemory == 0 {
		return
	}
	start := e.readClock()
	e.evict()
	e.spike("eviction-cycle", e.readClock()-start)
	e.eviction.spent = 0
	e.again = e.again || e.eviction.behind
}
