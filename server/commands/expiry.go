package commands

import (
	"math"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/server/keyspace"
	"github.com/picket-ha/picket/server/peer"
)

func expirySpecs() []Spec {
	return inCategory(command.CatKeyspace, []Spec{
		{Name: "expire", Arity: -3, Flags: writeFast, Keys: oneKey.With(command.Writes), Handler: expire(seconds), Summary: "Make a key expire in some seconds."},
		{Name: "pexpire", Arity: -3, Flags: writeFast, Keys: oneKey.With(command.Writes), Handler: expire(millis), Summary: "Make a key expire in some milliseconds."},
		{Name: "expireat", Arity: -3, Flags: writeFast, Keys: oneKey.With(command.Writes), Handler: expire(unixSeconds), Summary: "Make a key expire at a Unix time in seconds."},
		{Name: "pexpireat", Arity: -3, Flags: writeFast, Keys: oneKey.With(command.Writes), Handler: expire(unixMillis), Summary: "Make a key expire at a Unix time in milliseconds."},
		{Name: "ttl", Arity: 2, Flags: readFast, Keys: oneKey, Handler: ttl(seconds), Summary: "Return the seconds that a key has left."},
		{Name: "pttl", Arity: 2, Flags: readFast, Keys: oneKey, Handler: ttl(millis), Summary: "Return the milliseconds that a key has left."},
		{Name: "expiretime", Arity: 2, Flags: readFast, Keys: oneKey, Handler: ttl(unixSeconds), Summary: "Return a key's expiry as a Unix time in seconds."},
		{Name: "pexpiretime", Arity: 2, Flags: readFast, Keys: oneKey, Handler: ttl(unixMillis), Summary: "Return a key's expiry as a Unix time in milliseconds."},
		{Name: "persist", Arity: 2, Flags: writeFast, Keys: oneKey.With(command.Writes), Handler: persist, Summary: "Remove a key's expiry."},
	})
}

// timeUnit is one of the four ways in which commands state a time.
type timeUnit struct {
	millis   int64 // in one unit
	absolute bool
}

var (
	seconds     = timeUnit{1000, false}
	millis      = timeUnit{1, false}
	unixSeconds = timeUnit{1000, true}
	unixMillis  = timeUnit{1, true}
)

func unitNamed(word []byte) (timeUnit, bool) {
	switch {
	case command.Is(word, "ex"):
		return seconds, true
	case command.Is(word, "px"):
		return millis, true
	case command.Is(word, "exat"):
		return unixSeconds, true
	}
	return unixMillis, command.Is(word, "pxat")
}

// origin returns the Unix millisecond from which unit counts.
func (c *Context) origin(unit timeUnit) int64 {
	if unit.absolute {
		return 0
	}
	return c.Keys.Now()
}

// deadline converts n to Unix milliseconds, or replies that it does not fit.
func (c *Context) deadline(n int64, unit timeUnit) (at int64, ok bool) {
	origin := c.origin(unit)
	if n > (math.MaxInt64-origin)/unit.millis || n < math.MinInt64/unit.millis {
		return 0, c.refuseTime()
	}
	return origin + n*unit.millis, true
}

func (c *Context) refuseTime() bool {
	return c.refuse("ERR invalid expire time in '" + c.name() + "' command")
}

// hasPassed reports whether a key given this expiry is to be deleted at once.
// Only a master decides so: a replica stores the time, and awaits the DEL.
func (c *Context) hasPassed(at int64) bool {
	return at <= c.Keys.Now() && c.Keys.Expiry == keyspace.DeleteExpired
}

// expireKeyAt gives an expiry to the command's key, which exists.
func (c *Context) expireKeyAt(at int64) {
	if c.hasPassed(at) {
		c.deleteKey()
		return
	}
	at = max(at, 1) // 0 would mean no expiry
	c.db().SetExpiry(c.Key, at)
	c.changed(c.Key)
	c.Notify(GenericEvent, "expire", c.Key.Name)
	c.propagateAs(wordPExpireAt, c.Key.Name, c.decimal(at))
}

// persistKey removes the expiry that the command's key has.
func (c *Context) persistKey() {
	c.db().SetExpiry(c.Key, 0)
	c.changed(c.Key)
	c.Notify(GenericEvent, "persist", c.Key.Name)
	c.propagateAs(wordPersist, c.Key.Name)
}

// condition is the options of the EXPIRE family.
type condition struct{ nx, xx, gt, lt bool }

func (o *condition) parse(c *Context) bool {
	for _, arg := range c.Args[3:] {
		switch {
		case command.Is(arg, "nx"):
			o.nx = true
		case command.Is(arg, "xx"):
			o.xx = true
		case command.Is(arg, "gt"):
			o.gt = true
		case command.Is(arg, "lt"):
			o.lt = true
		default:
			return c.refuse("ERR Unsupported option " + string(arg))
		}
	}
	if o.nx && (o.xx || o.gt || o.lt) {
		return c.refuse("ERR NX and XX, GT or LT options at the same time are not compatible")
	}
	return !o.gt || !o.lt || c.refuse("ERR GT and LT options at the same time are not compatible")
}

// allows reports whether an expiry may change. No expiry counts as the latest of all.
func (o *condition) allows(from, to int64) bool {
	if from == 0 {
		return !o.xx && !o.gt
	}
	return !o.nx && (!o.gt || to > from) && (!o.lt || to < from)
}

func expire(unit timeUnit) func(*Context) {
	return func(c *Context) {
		var cond condition
		if !cond.parse(c) {
			return
		}
		n, ok := c.integer(c.Args[2])
		if !ok {
			return
		}
		at, ok := c.deadline(n, unit)
		if !ok {
			return
		}
		if cond != (condition{}) && c.fromMaster() {
			c.Uses.Add(peer.ExpiryConditions)
		}
		it, found := c.db().Get(c.Key)
		applies := found && cond.allows(it.ExpireAt, at)
		if applies {
			c.expireKeyAt(at)
		}
		c.flag(applies)
	}
}

func ttl(unit timeUnit) func(*Context) {
	const noKey, noExpiry = -2, -1
	return func(c *Context) {
		switch it, found := c.db().Peek(c.Key); {
		case !c.counted(found):
			c.Out.Int(noKey)
		case it.ExpireAt == 0:
			c.Out.Int(noExpiry)
		default:
			left, per := uint64(max(it.ExpireAt-c.origin(unit), 0)), uint64(unit.millis)
			c.Out.Int(int64((left + per/2) / per))
		}
	}
}

func persist(c *Context) {
	it, _ := c.db().Get(c.Key)
	if it.ExpireAt != 0 {
		c.persistKey()
	}
	c.flag(it.ExpireAt != 0)
}
