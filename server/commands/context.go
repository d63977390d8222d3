// Package commands implements the commands that read and write data, with the
// replies and errors of Redis 7.2. There is a file for each family.
//
// Every write reaches replicas in a form whose effect depends on neither their
// clock nor their arithmetic: times are absolute, a float is sent as its
// result, and a key expires only by the master's DEL.
package commands

import (
	"cmp"
	"context"
	"net"
	"slices"
	"strconv"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/server/collection"
	"github.com/picket-ha/picket/server/keyspace"
	"github.com/picket-ha/picket/server/peer"
)

// Host is told what commands change. It must not keep the bytes it is given,
// nor use the keyspace from within Propagate or Touched.
type Host interface {
	// Propagate adds a command to the write stream. args is Context.Args itself
	// when the request goes as it came.
	Propagate(db int, args [][]byte)
	// Touched says that a key was written, deleted or expired.
	Touched(db int, key []byte)
	// Flushed says that all of a database is about to be emptied or swapped.
	Flushed(db int)
}

// Stats are counters for INFO. The owner of the Context may reset them.
type Stats struct {
	Hits, Misses  int64 // lookups by commands that read
	Changes       int64
	ExpiredFields int64
}

// Context is what a handler works with. One serves all commands in turn.
//
// Its owner keeps the time and the expiry mode of Keys current, and makes
// [Context.OnExpire] the OnExpire of Keys.
type Context struct {
	Keys *keyspace.Keyspace
	Host Host
	// MaxBulk bounds a string's length. Zero means [resp.DefaultMaxBulk].
	MaxBulk int64
	// Limits say when a collection stops being packed.
	Limits *collection.Limits
	Stats
	// Uses gathers what a replica must have in order to apply the writes so far.
	// The owner empties it.
	Uses peer.Set

	// Events are the classes of keyspace event that go to OnEvent, which must not
	// keep key or use the keyspace.
	Events  Class
	OnEvent func(db int, event string, key []byte)
	// OnBlock and OnSignal carry out [Context.Block] and [Context.Signal].
	OnBlock  func(Wait)
	OnSignal func(db int, key []byte)
	// OnLarge, if set, writes the reply to a GET of a large value.
	OnLarge func(value []byte)
	// OnTogether, if set, makes what the running command has yet to propagate
	// one transaction.
	OnTogether func()
	// OnFlushAll, if set, follows a FLUSHALL.
	OnFlushAll func()
	// Dial connects to the target of a MIGRATE.
	Dial func(ctx context.Context, addr string) (net.Conn, error)

	// These are set for each call, after the arity has been checked.
	Args [][]byte
	Key  keyspace.Key // the command's first key, if its Spec has any
	DB   int
	Out  *resp.Writer
	// CanBlock is false in a transaction, in a script and on a master's link.
	CanBlock bool
	InScript bool

	// Room that keeps the common commands from allocating.
	rewritten  [5][]byte
	deletion   [2][]byte
	digits     [20]byte
	floatText  extendedText
	streamRoom streamRoom
	pairs      [usualPairs]scored
	places     []int
	scratch    []byte
	rewrite    rewrite

	expiringIn int // the database at which ExpireFields resumes
}

// Spec is an entry of the command table.
type Spec = command.Spec[func(*Context)]

// Specs returns all the data commands.
func Specs() []Spec {
	return slices.Concat(stringSpecs(), conditionalSpecs(), counterSpecs(), keySpecs(), databaseSpecs(), expirySpecs(), dumpSpecs(),
		listSpecs(), setSpecs(), hashSpecs(), sortSpecs(), streamSpecs(), memorySpecs(),
		sortedSetSpecs(), geoSpecs(), bitmapSpecs(), hyperLogLogSpecs(), bloomSpecs())
}

const (
	read      = command.ReadOnly
	readFast  = command.ReadOnly | command.Fast
	write     = command.Write
	writeFast = command.Write | command.Fast
	grow      = command.Write | command.DenyOOM
	growFast  = grow | command.Fast
)

var (
	oneKey   = command.Keys{First: 1, Last: 1, Step: 1}
	twoKeys  = command.Keys{First: 1, Last: 2, Step: 1}
	allKeys  = command.Keys{First: 1, Last: -1, Step: 1}
	pairKeys = command.Keys{First: 1, Last: -1, Step: 2}
)

// inCategory adds an ACL category to a family.
func inCategory(category command.Category, specs []Spec) []Spec {
	for i := range specs {
		specs[i].ACL |= category
		inCategory(category, specs[i].Subcommands)
	}
	return specs
}

const (
	errSyntax    = "ERR syntax error"
	errNotInt    = "ERR value is not an integer or out of range"
	errWrongType = "WRONGTYPE Operation against a key holding the wrong kind of value"
)

// The words of rewritten commands.
var (
	wordSet       = []byte("SET")
	wordDel       = []byte("DEL")
	wordPXAt      = []byte("PXAT")
	wordKeepTTL   = []byte("KEEPTTL")
	wordPExpireAt = []byte("PEXPIREAT")
	wordPersist   = []byte("PERSIST")
)

// OnExpire tells the Host of a key whose time has passed.
func (c *Context) OnExpire(db int, name []byte) { c.onRemoval(db, name, ExpiredEvent, "expired") }

func (c *Context) onRemoval(db int, name []byte, class Class, event string) {
	c.deletion = [2][]byte{wordDel, name}
	c.Host.Propagate(db, c.deletion[:])
	c.deletion[1] = nil
	c.Host.Touched(db, name)
	c.NotifyIn(db, class, event, name)
}

func (c *Context) db() *keyspace.DB { return c.Keys.DB(c.DB) }

func (c *Context) maxBulk() int64 { return cmp.Or(c.MaxBulk, resp.DefaultMaxBulk) }

// key returns argument i as a key.
func (c *Context) key(i int) keyspace.Key {
	if i == 1 {
		return c.Key
	}
	return keyspace.NewKey(c.Args[i])
}

// counted adds a lookup to the statistics, and returns found.
func (c *Context) counted(found bool) bool {
	if found {
		c.Hits++
	} else {
		c.Misses++
	}
	return found
}

// changed records a write to a key of the current database.
func (c *Context) changed(k keyspace.Key) { c.changedIn(c.DB, k) }

func (c *Context) changedIn(db int, k keyspace.Key) {
	c.Changes++
	c.Host.Touched(db, k.Name)
}

// propagate replicates the request as it came.
func (c *Context) propagate() { c.Host.Propagate(c.DB, c.Args) }

// propagateAs replicates another command in the request's place.
func (c *Context) propagateAs(args ...[]byte) {
	c.Host.Propagate(c.DB, append(c.rewritten[:0], args...))
	clear(c.rewritten[:])
}

// propagateTogether precedes several commands of which a replica must apply all or none.
func (c *Context) propagateTogether() {
	if c.OnTogether != nil {
		c.OnTogether()
	}
}

// deleteKey deletes the command's key, if it exists, and replicates that.
func (c *Context) deleteKey() {
	if c.db().Delete(c.Key) {
		c.changed(c.Key)
		c.Notify(GenericEvent, "del", c.Key.Name)
		c.propagateAs(wordDel, c.Key.Name)
	}
}

// decimal returns the digits of n, which are valid until the next call.
func (c *Context) decimal(n int64) []byte { return strconv.AppendInt(c.digits[:0], n, 10) }

// maxScratch bounds the buffer that a Context keeps between commands.
const maxScratch = 64 << 10

// buffer returns an empty slice with room for size bytes. Up to maxScratch it
// lasts until the next call, and beyond that it is the caller's to keep.
func (c *Context) buffer(size int) []byte {
	if size > maxScratch {
		return make([]byte, 0, size)
	}
	if c.scratch == nil {
		c.scratch = make([]byte, 0, maxScratch)
	}
	return c.scratch
}

// integer parses an argument, or else replies with the error.
func (c *Context) integer(arg []byte) (int64, bool) {
	n, ok := resp.ParseInt(arg)
	if !ok {
		c.Out.Error(errNotInt)
	}
	return n, ok
}

// refuse replies with an error, and returns false for the caller to pass on.
func (c *Context) refuse(text string) bool {
	c.Out.Error(text)
	return false
}

// refuseArity is refuse for a number of arguments that the table cannot rule out.
func (c *Context) refuseArity() bool {
	return c.refuse("ERR wrong number of arguments for '" + c.name() + "' command")
}

// flag replies with 1 or 0.
func (c *Context) flag(yes bool) {
	if yes {
		c.Out.Int(1)
	} else {
		c.Out.Int(0)
	}
}
