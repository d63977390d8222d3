package commands

import (
	"bytes"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/server/keyspace"
)

func stringSpecs() []Spec {
	return inCategory(command.CatString, []Spec{
		{Name: "get", Arity: 2, Flags: readFast, Keys: oneKey, Handler: get, Summary: "Return a key's value."},
		{Name: "getdel", Arity: 2, Flags: writeFast, Keys: oneKey.With(command.Pops), Handler: getDel, Summary: "Return a key's value and delete it."},
		{Name: "getex", Arity: -2, Flags: writeFast, Keys: oneKey, Handler: getEx, Summary: "Return a key's value and change its expiry."},
		{Name: "mget", Arity: -2, Flags: readFast, Keys: allKeys, Handler: mget, Summary: "Return the values of several keys."},
		{Name: "set", Arity: -3, Flags: grow, Keys: command.Keys{First: 1, Last: 1, Step: 1, Find: setKeys, Steady: true}, Handler: set, Summary: "Give a key a value."},
		{Name: "setnx", Arity: 3, Flags: growFast, Keys: oneKey.With(command.Creates), Handler: msetNX, Summary: "Give a key a value, unless it exists."},
		{Name: "setex", Arity: 4, Flags: grow, Keys: oneKey.With(command.Overwrites), Handler: setFor(seconds), Summary: "Give a key a value for some seconds."},
		{Name: "psetex", Arity: 4, Flags: grow, Keys: oneKey.With(command.Overwrites), Handler: setFor(millis), Summary: "Give a key a value for some milliseconds."},
		{Name: "getset", Arity: 3, Flags: growFast, Keys: oneKey, Handler: getSet, Summary: "Give a key a value and return the old one."},
		{Name: "mset", Arity: -3, Flags: grow, Keys: pairKeys.With(command.Overwrites), Handler: mset, Summary: "Give several keys values."},
		{Name: "msetnx", Arity: -3, Flags: grow, Keys: pairKeys.With(command.Creates), Handler: msetNX, Summary: "Give several keys values, unless any exists."},
		{Name: "strlen", Arity: 2, Flags: readFast, Keys: oneKey.With(command.Inspects), Handler: strlen, Summary: "Return the length of a value."},
		{Name: "append", Arity: 3, Flags: growFast, Keys: oneKey.With(command.Inserts), Handler: appendCommand, Summary: "Add to the end of a value."},
		{Name: "setrange", Arity: 4, Flags: grow, Keys: oneKey.With(command.Writes), Handler: setRange, Summary: "Overwrite part of a value."},
		{Name: "getrange", Arity: 4, Flags: read, Keys: oneKey, Handler: getRange, Summary: "Return part of a value."},
		{Name: "substr", Arity: 4, Flags: read, Keys: oneKey, Handler: getRange, Summary: "The older name of GETRANGE."},
		{Name: "lcs", Arity: -3, Flags: read, Keys: twoKeys, Handler: lcs, Summary: "Find the longest common subsequence of two values."},
	})
}

// setKeys knows that SET reads its key only with the option GET or a comparison.
func setKeys(args [][]byte) []command.Key {
	key := command.Key{Index: 1, Access: command.Overwrites}
	for _, option := range args[3:] {
		if _, compares := comparisonNamed(option); compares || command.Is(option, "get") {
			key.Access = command.ReadsWrites
		}
	}
	return []command.Key{key}
}

// stringOrNone reports whether a lookup gave a string or nothing, and
// otherwise replies with the error.
func (c *Context) stringOrNone(it *keyspace.Item) bool {
	return it.Type == keyspace.String || it.Type == keyspace.None || c.refuse(errWrongType)
}

// replyValue replies with the value of the command's key, and returns its type.
func (c *Context) replyValue() keyspace.Type {
	it, found := c.db().Get(c.Key)
	if !c.counted(found) {
		c.Out.Null()
	} else if c.stringOrNone(&it) {
		c.Out.Bulk(it.Value)
	}
	return it.Type
}

func (c *Context) setString(k keyspace.Key, value []byte, expireAt int64) {
	var it keyspace.Item // a literal would be built elsewhere and copied
	it.Type, it.Value, it.ExpireAt = keyspace.String, value, expireAt
	c.db().Put(k, &it)
	c.changed(k)
}

// largeValue is the size from which it pays to send a value without copying it.
const largeValue = 4 << 10

func get(c *Context) {
	var it keyspace.Item
	switch {
	case !c.counted(c.db().Read(c.Key, &it)):
		c.Out.Null()
	case !c.stringOrNone(&it):
	case len(it.Value) >= largeValue && c.OnLarge != nil:
		c.OnLarge(it.Value)
	default:
		c.Out.Bulk(it.Value)
	}
}

func getDel(c *Context) {
	if c.replyValue() == keyspace.String {
		c.deleteKey()
	}
}

func getEx(c *Context) {
	var opt options
	if !opt.parse(c, c.Args[2:], optPersist) {
		return
	}
	it, found := c.db().Get(c.Key)
	if !c.counted(found) {
		c.Out.Null()
		return
	}
	if !c.stringOrNone(&it) {
		return
	}
	at, ok := opt.deadline(c)
	if !ok {
		return
	}
	c.Out.Bulk(it.Value)
	if at != 0 {
		c.expireKeyAt(at)
	} else if opt.has(optPersist) && it.ExpireAt != 0 {
		c.persistKey()
	}
}

func mget(c *Context) {
	c.Out.Array(len(c.Args) - 1)
	for i := 1; i < len(c.Args); i++ {
		var it keyspace.Item
		if c.counted(c.db().Read(c.key(i), &it)) && it.Type == keyspace.String {
			c.Out.Bulk(it.Value)
		} else {
			c.Out.Null()
		}
	}
}

// option is a set of the words that SET and GETEX take.
type option uint8

const (
	optNX option = 1 << iota
	optXX
	optGet
	optKeepTTL
	optPersist
	optCompare // IFEQ, IFNE, IFDEQ or IFDNE
	optTime    // EX, PX, EXAT or PXAT
)

type options struct {
	given option
	unit  timeUnit
	time  []byte

	comparison comparison
	comparand  []byte
}

func (o *options) has(oneOf option) bool { return o.given&oneOf != 0 }

// parse reads args, of which a time and those in allowed are valid. A word may
// be repeated, but not mixed with its rivals. Of a repeated time, a master makes
// only the last absolute.
func (o *options) parse(c *Context, args [][]byte, allowed option) bool {
	for i := 0; i < len(args); i++ {
		var this, rivals option
		switch arg := args[i]; {
		case command.Is(arg, "nx"):
			this, rivals = optNX, optXX
		case command.Is(arg, "xx"):
			this, rivals = optXX, optNX
		case command.Is(arg, "get"):
			this = optGet
		case command.Is(arg, "keepttl"):
			this, rivals = optKeepTTL, optTime
		case command.Is(arg, "persist"):
			this, rivals = optPersist, optTime
		case len(arg) > 2 && command.Is(arg[:2], "if"):
			how, ok := comparisonNamed(arg)
			if i++; !ok || i == len(args) || o.has(optCompare) && how != o.comparison {
				return c.refuse(errSyntax)
			}
			this, rivals, o.comparison, o.comparand = optCompare, optNX|optXX, how, args[i]
		default:
			unit, ok := unitNamed(arg)
			if i++; !ok || i == len(args) || o.has(optTime) && unit != o.unit && !c.fromMaster() {
				return c.refuse(errSyntax)
			}
			this, rivals, o.unit, o.time = optTime, optKeepTTL|optPersist, unit, args[i]
		}
		if this&(allowed|optTime) == 0 || o.has(rivals) {
			return c.refuse(errSyntax)
		}
		o.given |= this
	}
	return true
}

// deadline returns the time that the options give, or 0 if they give none.
func (o *options) deadline(c *Context) (at int64, ok bool) {
	if !o.has(optTime) {
		return 0, true
	}
	n, ok := c.integer(o.time)
	if !ok {
		return 0, false
	}
	if n <= 0 {
		return 0, c.refuseTime()
	}
	return c.deadline(n, o.unit)
}

func set(c *Context) {
	var opt options
	switch {
	case !opt.parse(c, c.Args[3:], optNX|optXX|optGet|optKeepTTL|optCompare):
	case opt.has(optCompare):
		c.setIf(&opt, c.Args[2])
	default:
		c.setWith(&opt, c.Args[2])
	}
}

func setFor(unit timeUnit) func(*Context) {
	return func(c *Context) { c.setWith(&options{given: optTime, unit: unit, time: c.Args[2]}, c.Args[3]) }
}

func getSet(c *Context) { c.setWith(&options{given: optGet}, c.Args[2]) }

// setWith is SET after its options have been read.
func (c *Context) setWith(opt *options, value []byte) {
	at, ok := opt.deadline(c)
	if !ok {
		return
	}
	if opt.has(optGet) {
		if old := c.replyValue(); old != keyspace.String && old != keyspace.None {
			return
		}
	}
	if opt.has(optNX | optXX | optKeepTTL) {
		old, found := c.db().Get(c.Key)
		if found && opt.has(optNX) || !found && opt.has(optXX) {
			if !opt.has(optGet) {
				c.Out.Null()
			}
			return
		}
		if opt.has(optKeepTTL) {
			at = old.ExpireAt
		}
	}
	if !opt.has(optGet) {
		c.Out.OK()
	}
	switch {
	case !c.storeString(opt, value, at):
	case opt.given == 0, opt.given == optKeepTTL && at == 0, opt.given == optTime && opt.unit == unixMillis:
		c.propagate()
	default:
		c.propagateSet(value, at)
	}
}

// storeString gives the command's key a value, and reports that this has yet to
// be replicated. If the options' time has passed, it deletes the key instead.
func (c *Context) storeString(opt *options, value []byte, at int64) bool {
	if opt.has(optTime) && c.hasPassed(at) {
		c.deleteKey()
		return false
	}
	c.setString(c.Key, value, at)
	c.Notify(StringEvent, "set", c.Key.Name)
	if opt.has(optTime) {
		c.Notify(GenericEvent, "expire", c.Key.Name)
	}
	return true
}

func (c *Context) propagateSet(value []byte, at int64) {
	if at != 0 {
		c.propagateAs(wordSet, c.Key.Name, value, wordPXAt, c.decimal(at))
	} else {
		c.propagateAs(wordSet, c.Key.Name, value)
	}
}

func mset(c *Context) {
	if c.paired() {
		c.setPairs("set")
		c.Out.OK()
	}
}

func msetNX(c *Context) {
	if !c.paired() {
		return
	}
	for i := 1; i < len(c.Args); i += 2 {
		if _, found := c.db().Get(c.key(i)); found {
			c.Out.Int(0)
			return
		}
	}
	c.setPairs("set")
	c.Out.Int(1)
}

func (c *Context) paired() bool {
	return len(c.Args)%2 == 1 || c.refuse("ERR wrong number of arguments for '"+c.name()+"' command")
}

// name returns the command's name as errors give it.
func (c *Context) name() string { return string(bytes.ToLower(c.Args[0])) }

func (c *Context) setPairs(event string) {
	for i := 1; i < len(c.Args); i += 2 {
		c.setString(c.key(i), c.Args[i+1], 0)
		c.Notify(StringEvent, event, c.Args[i])
	}
	c.propagate()
}

func strlen(c *Context) {
	it, found := c.db().Get(c.Key)
	if c.counted(found); c.stringOrNone(&it) {
		c.Out.Int(int64(len(it.Value)))
	}
}

func appendCommand(c *Context) {
	it, found := c.db().Get(c.Key)
	if !found {
		c.setPairs("append")
		c.Out.Int(int64(len(c.Args[2])))
	} else if c.stringOrNone(&it) {
		c.writeAt("append", int64(len(it.Value)), c.Args[2])
	}
}

func setRange(c *Context) {
	offset, ok := c.integer(c.Args[2])
	if !ok {
		return
	}
	if offset < 0 {
		c.Out.Error("ERR offset is out of range")
		return
	}
	switch it, _ := c.db().Get(c.Key); {
	case !c.stringOrNone(&it):
	case len(c.Args[3]) == 0:
		c.Out.Int(int64(len(it.Value)))
	default:
		c.writeAt("setrange", offset, c.Args[3])
	}
}

func (c *Context) writeAt(event string, offset int64, data []byte) {
	if offset > c.maxBulk()-int64(len(data)) {
		c.Out.Error("ERR string exceeds maximum allowed size (proto-max-bulk-len)")
		return
	}
	c.Out.Int(int64(c.db().WriteAt(c.Key, int(offset), data)))
	c.changed(c.Key)
	c.Notify(StringEvent, event, c.Key.Name)
	c.propagate()
}

func getRange(c *Context) {
	start, ok := c.integer(c.Args[2])
	if !ok {
		return
	}
	end, ok := c.integer(c.Args[3])
	if !ok {
		return
	}
	it, found := c.db().Get(c.Key)
	if c.counted(found); c.stringOrNone(&it) {
		c.Out.Bulk(substring(it.Value, start, end))
	}
}

// substring returns s from start to end inclusive. Negative ones count from the end.
func substring(s []byte, start, end int64) []byte {
	if start < 0 && end < 0 && start > end {
		return nil
	}
	size := int64(len(s))
	if start < 0 {
		start = max(start+size, 0)
	}
	if end < 0 {
		end = max(end+size, 0)
	}
	if end = min(end, size-1); start > end {
		return nil
	}
	return s[start : end+1]
}
