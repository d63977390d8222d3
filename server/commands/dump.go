package commands

import (
	"errors"
	"math"
	"strconv"
	"time"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/server/keyspace"
	"github.com/picket-ha/picket/server/rdb"
)

func dumpSpecs() []Spec {
	restored := oneKey.With(command.Overwrites)
	migrated := command.Keys{First: migrateKeyAt, Last: migrateKeyAt, Step: 1, Access: command.Pops, Moving: command.Pops, Find: migrateKeys}
	return inCategory(command.CatKeyspace, []Spec{
		{Name: "dump", Arity: 2, Flags: read, Keys: oneKey, Handler: dumpKey, Summary: "Return a key's value in serialized form."},
		{Name: "restore", Arity: -4, Flags: grow, ACL: command.CatDangerous, Keys: restored, Handler: restoreKey, Summary: "Create a key from a serialized value."},
		{Name: "restore-asking", Arity: -4, Flags: grow, ACL: command.CatDangerous, Keys: restored, Handler: restoreKey, Summary: "RESTORE, as a cluster node's MIGRATE sends it."},
		{Name: "migrate", Arity: -6, Flags: write, ACL: command.CatDangerous, Keys: migrated, Handler: migrate, Summary: "Move keys to another server."},
	})
}

var (
	wordRestore = []byte("RESTORE")
	wordReplace = []byte("REPLACE")
	wordAbsTTL  = []byte("ABSTTL")
)

func dumpKey(c *Context) {
	if it, found := c.db().Get(c.Key); c.counted(found) {
		c.Out.Bulk(rdb.Payload(it))
	} else {
		c.Out.Null()
	}
}

type restoreOptions struct {
	replace, absolute bool
	idle, frequency   int64 // -1 unless given
}

func (o *restoreOptions) parse(c *Context) (ok bool) {
	o.idle, o.frequency, ok = -1, -1, true
	for i := 4; ok && i < len(c.Args); i++ {
		switch arg, more := c.Args[i], i+1 < len(c.Args); {
		case command.Is(arg, "replace"):
			o.replace = true
		case command.Is(arg, "absttl"):
			o.absolute = true
		case command.Is(arg, "idletime") && more && o.frequency < 0:
			i++
			o.idle, ok = c.integer(c.Args[i])
			ok = ok && (o.idle >= 0 || c.refuse("ERR Invalid IDLETIME value, must be >= 0"))
		case command.Is(arg, "freq") && more && o.idle < 0:
			i++
			o.frequency, ok = c.integer(c.Args[i])
			ok = ok && (uint64(o.frequency) <= math.MaxUint8 || c.refuse("ERR Invalid FREQ value, must be >= 0 and <= 255"))
		default:
			ok = c.refuse(errSyntax)
		}
	}
	return ok
}

// restored returns the Item that RESTORE's arguments describe, or else replies with the error.
func (c *Context) restored(opt *restoreOptions) (it keyspace.Item, ok bool) {
	at, ok := c.integer(c.Args[2])
	if !ok {
		return it, false
	}
	if at < 0 {
		return it, c.refuse("ERR Invalid TTL value, must be >= 0")
	}
	it, err := rdb.ParsePayload(c.Args[3], c.Limits)
	switch {
	case errors.Is(err, rdb.ErrPayloadFooter):
		return it, c.refuse("ERR DUMP payload version or checksum are wrong")
	case errors.Is(err, rdb.ErrUnsupported):
		return it, c.refuse("ERR Bad data format: " + err.Error())
	case err != nil:
		return it, c.refuse("ERR Bad data format")
	case at != 0 && !opt.absolute:
		at, ok = c.deadline(at, millis)
	}
	it.ExpireAt = at
	return it, ok
}

func restoreKey(c *Context) {
	var opt restoreOptions
	if !opt.parse(c) {
		return
	}
	if !opt.replace && exists(c.db(), c.Key) {
		c.Out.Error("BUSYKEY Target key name already exists.")
		return
	}
	it, ok := c.restored(&opt)
	if !ok {
		return
	}
	c.Out.OK()
	if it.ExpireAt != 0 && c.hasPassed(it.ExpireAt) {
		c.deleteKey()
		return
	}
	c.commit(c.Key, &it, 1, GenericEvent, "restore")
	if counts := c.Keys.CountsUses(); counts && opt.frequency >= 0 {
		c.db().SetFrequency(c.Key, uint8(opt.frequency))
	} else if !counts && opt.idle >= 0 {
		c.db().SetIdle(c.Key, time.Duration(min(opt.idle, math.MaxInt32))*time.Second)
	}
	if !rdb.IsPortable(c.Args[3], it.Type) {
		c.dialect()
	}
	switch {
	case opt.frequency >= 0:
		c.propagateValue(c.Key, it, []byte("FREQ"), strconv.AppendInt(nil, opt.frequency, 10))
	case opt.idle >= 0:
		c.propagateValue(c.Key, it, []byte("IDLETIME"), strconv.AppendInt(nil, opt.idle, 10))
	default:
		c.propagateValue(c.Key, it)
	}
}
