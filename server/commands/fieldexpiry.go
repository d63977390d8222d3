package commands

import (
	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/server/collection"
	"github.com/picket-ha/picket/server/keyspace"
)

func fieldExpirySpecs() []Spec {
	written := oneKey.With(command.Writes)
	return []Spec{
		{Name: "hexpire", Arity: -6, Flags: growFast, Keys: written, Handler: hexpire(seconds), Summary: "Make fields expire in some seconds."},
		{Name: "hpexpire", Arity: -6, Flags: growFast, Keys: written, Handler: hexpire(millis), Summary: "Make fields expire in some milliseconds."},
		{Name: "hexpireat", Arity: -6, Flags: growFast, Keys: written, Handler: hexpire(unixSeconds), Summary: "Make fields expire at a Unix time in seconds."},
		{Name: "hpexpireat", Arity: -6, Flags: growFast, Keys: written, Handler: hexpire(unixMillis), Summary: "Make fields expire at a Unix time in milliseconds."},
		{Name: "httl", Arity: -5, Flags: readFast, Keys: oneKey, Handler: httl(seconds), Summary: "Return the seconds that fields have left."},
		{Name: "hpttl", Arity: -5, Flags: readFast, Keys: oneKey, Handler: httl(millis), Summary: "Return the milliseconds that fields have left."},
		{Name: "hexpiretime", Arity: -5, Flags: readFast, Keys: oneKey, Handler: httl(unixSeconds), Summary: "Return the expiry of fields as Unix times in seconds."},
		{Name: "hpexpiretime", Arity: -5, Flags: readFast, Keys: oneKey, Handler: httl(unixMillis), Summary: "Return the expiry of fields as Unix times in milliseconds."},
		{Name: "hpersist", Arity: -5, Flags: writeFast, Keys: written, Handler: hpersist, Summary: "Remove the expiry of fields."},
		{Name: "hgetex", Arity: -5, Flags: writeFast, Keys: oneKey, Handler: hgetEx, Summary: "Return the values of fields and change their expiry."},
		{Name: "hgetdel", Arity: -5, Flags: writeFast, Keys: oneKey.With(command.Pops), Handler: hgetDel, Summary: "Return the values of fields and remove them."},
		{Name: "hsetex", Arity: -6, Flags: growFast, Keys: written, Handler: hsetEx, Summary: "Give fields values and an expiry."},
	}
}

// What the commands reply for each field.
const (
	fieldMissing   = -2
	fieldTimeless  = -1
	fieldUnchanged = 0
	fieldChanged   = 1
	fieldDeleted   = 2
)

var (
	wordHPExpireAt = []byte("HPEXPIREAT")
	wordHPersist   = []byte("HPERSIST")
)

// expiryBatch is the most fields that expire in one step, so that a great many
// with the same time cause no pause. The rest stay hidden meanwhile.
const expiryBatch = 256

// ExpireFields removes about budget fields whose time has passed, and reports
// whether there may be more. It does nothing unless the mode is DeleteExpired.
func (c *Context) ExpireFields(budget int) (more bool) {
	if c.Keys.Expiry != keyspace.DeleteExpired {
		return false
	}
	const keyCost = 4
	for range keyspace.Databases {
		// Move on even when the budget runs out, so that no database starves.
		c.DB, c.expiringIn = c.expiringIn, (c.expiringIn+1)%keyspace.Databases
		for name, due := c.db().DueKey(); due; name, due = c.db().DueKey() {
			if budget -= keyCost + c.expireFields(keyspace.NewKey(name), nil); budget <= 0 {
				return true
			}
		}
	}
	return false
}

// expireFields removes a batch of the expired fields of a hash, and any among
// named. It returns how many.
func (c *Context) expireFields(k keyspace.Key, named [][]byte) (n int) {
	var h storedHash
	c.db().Open(k, keyspace.Hash, 0, &h.item)
	c.loadHash(&h.Hash, &h.item)
	c.rewrite.begin(wordHDel, k.Name)
	for ; n < expiryBatch && h.HasHidden(); n++ {
		c.rewrite.addCopy(h.Field(h.FirstDue()))
		h.RemoveAt(h.FirstDue())
	}
	for _, field := range named {
		if place, found := h.FindStored(field); found && h.IsHidden(place) {
			c.rewrite.add(field)
			h.RemoveAt(place)
			n++
		}
	}
	if n > 0 {
		c.ExpiredFields += int64(n)
		c.commitHash(k, &h, "hexpired")
		c.propagateRewrite()
	}
	return n
}

// retiming gives fields of the command's key one expiry time, or with 0 none.
// A time that has passed deletes them.
type retiming struct {
	at      int64
	deletes bool
	fields  int
}

// retimeHead is the most words that go before the fields in a retiming's command.
const retimeHead = 5

func (c *Context) beginRetiming(at int64) retiming {
	c.rewrite.begin(make([][]byte, retimeHead)...)
	return retiming{at: at, deletes: at != 0 && c.hasPassed(at)}
}

func (r *retiming) apply(c *Context, h *storedHash, field []byte, place int) {
	if r.deletes {
		h.RemoveAt(place)
	} else {
		h.Expire(field, r.at)
	}
	c.rewrite.add(field)
	r.fields++
}

// end commits and replicates, if any field has changed.
func (r *retiming) end(c *Context, h *storedHash) {
	if r.fields == 0 {
		return
	}
	count := c.decimal(int64(r.fields))
	switch {
	case r.deletes:
		c.rewrite.head(retimeHead, wordHDel, c.Key.Name)
		c.commitHash(c.Key, h, "hdel")
	case r.at == 0:
		c.rewrite.head(retimeHead, wordHPersist, c.Key.Name, wordFields, count)
		c.commitHash(c.Key, h, "hpersist")
	default:
		c.commitHash(c.Key, h, "hexpire")
		r.propagateTime(c, c.Key)
		return
	}
	c.propagateRewrite()
}

func hexpire(unit timeUnit) func(*Context) {
	return func(c *Context) {
		var h storedHash
		var req fieldRequest
		if !c.openHash(&h) || !req.parseExpire(c, unit) {
			return
		}
		if unit != unixMillis || req.when != (condition{}) || req.at == collection.LatestFieldExpiry {
			c.dialect()
		}
		r := c.beginRetiming(req.at)
		c.Out.Array(len(req.fields))
		for _, field := range req.fields {
			switch place, found := h.Find(field); {
			case !found:
				c.Out.Int(fieldMissing)
			case !req.when.allows(h.ExpireAt(place), req.at):
				c.Out.Int(fieldUnchanged)
			case r.deletes:
				r.apply(c, &h, field, place)
				c.Out.Int(fieldDeleted)
			default:
				r.apply(c, &h, field, place)
				c.Out.Int(fieldChanged)
			}
		}
		r.end(c, &h)
	}
}

func httl(unit timeUnit) func(*Context) {
	return func(c *Context) {
		var h collection.Hash
		if !c.readHash(&h) || !c.onlyFields() {
			return
		}
		c.Out.Array(len(c.Args) - firstField)
		for _, field := range c.Args[firstField:] {
			switch place, found := h.Find(field); {
			case !found:
				c.Out.Int(fieldMissing)
			case h.ExpireAt(place) == 0:
				c.Out.Int(fieldTimeless)
			default: // rounded up, unlike a key's
				c.Out.Int((h.ExpireAt(place) - c.origin(unit) + unit.millis - 1) / unit.millis)
			}
		}
	}
}

func hpersist(c *Context) {
	var h storedHash
	if !c.openHash(&h) || !c.onlyFields() {
		return
	}
	r := c.beginRetiming(0)
	c.Out.Array(len(c.Args) - firstField)
	for _, field := range c.Args[firstField:] {
		switch place, found := h.Find(field); {
		case !found:
			c.Out.Int(fieldMissing)
		case h.ExpireAt(place) == 0:
			c.Out.Int(fieldTimeless)
		default:
			r.apply(c, &h, field, place)
			c.Out.Int(fieldChanged)
		}
	}
	r.end(c, &h)
}

func hgetEx(c *Context) {
	c.dialect()
	var h storedHash
	var req fieldRequest
	if !c.openHash(&h) || !req.parseAccess(c, false) {
		return
	}
	r := c.beginRetiming(req.at)
	c.Out.Array(len(req.fields))
	for _, field := range req.fields {
		if place, found := c.replyField(&h.Hash, field); found && (req.at != 0 || req.timed && h.ExpireAt(place) != 0) {
			r.apply(c, &h, field, place)
		}
	}
	r.end(c, &h)
}

func hgetDel(c *Context) {
	c.dialect()
	var h storedHash
	if !c.openHash(&h) || !c.onlyFields() {
		return
	}
	r := c.beginRetiming(0)
	r.deletes = true
	c.Out.Array(len(c.Args) - firstField)
	for _, field := range c.Args[firstField:] {
		if place, found := c.replyField(&h.Hash, field); found {
			r.apply(c, &h, field, place)
		}
	}
	r.end(c, &h)
}

func hsetEx(c *Context) {
	c.dialect()
	var h storedHash
	var req fieldRequest
	if !req.parseAccess(c, true) || !c.openHash(&h) {
		return
	}
	if !req.whenKey.allowsExisting(h.Len() > 0) {
		c.Out.Int(0)
		return
	}
	pairs := req.fields
	for i := 0; i < len(pairs) && (req.when.nx || req.when.xx); i += 2 {
		if _, found := h.Find(pairs[i]); !req.when.allowsExisting(found) {
			c.Out.Int(0)
			return
		}
	}
	c.Out.Int(1)
	if r := c.beginRetiming(req.at); r.deletes {
		for i := 0; i < len(pairs); i += 2 {
			if place, found := h.Find(pairs[i]); found {
				r.apply(c, &h, pairs[i], place)
			}
		}
		r.end(c, &h)
		return
	}
	at := req.at
	if at == 0 && req.timed {
		at = collection.KeepTTL
	}
	for i := 0; i < len(pairs); i += 2 {
		h.Set(pairs[i], pairs[i+1], at, c.Limits)
	}
	if c.commitHash(c.Key, &h, "hset"); at > 0 {
		c.Notify(HashEvent, "hexpire", c.Key.Name)
	}
	c.propagateFields(&h, pairs)
}

// propagateFields replicates the values and times of fields that have just been
// set. HSETEX would say it in one command, but Redis 7.4 lacks that.
func (c *Context) propagateFields(h *storedHash, pairs [][]byte) {
	c.propagateTogether()
	c.rewrite.begin(wordHSet, c.Key.Name)
	c.rewrite.add(pairs...)
	c.propagateRewrite()
	if h.Due() == 0 {
		return
	}
	c.propagateFieldTimes(c.Key, func(yield func([]byte, int64) bool) {
		for i := 0; i < len(pairs); i += 2 {
			if place, _ := h.FindStored(pairs[i]); !yield(pairs[i], h.ExpireAt(place)) {
				return
			}
		}
	})
}
