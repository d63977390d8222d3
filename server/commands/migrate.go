package commands

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/server/keyspace"
	"github.com/picket-ha/picket/server/rdb"
)

const (
	// The server does nothing else during a MIGRATE, so its timeout bounds the
	// whole exchange, and has a bound itself.
	defaultMigrateWait = time.Second
	maxMigrateWait     = time.Minute

	// A batch is sent before its replies are read. It ends at either limit, so
	// that the target never waits for room to reply.
	migrateBatchKeys  = 256
	migrateBatchBytes = 1 << 20
	maxMigrateReply   = 4 << 10

	// The places of MIGRATE's arguments.
	migrateKeyAt, migrateOptionsAt = 3, 6
)

// migration is a MIGRATE request.
type migration struct {
	keep, replace bool
	login         [][]byte // the arguments of AUTH
	keys          []command.Key
}

// parse returns the error for options that are not valid, or "".
func (m *migration) parse(args [][]byte) (problem string) {
	const access = command.Pops
	m.keys = []command.Key{{Index: migrateKeyAt, Access: access}}
	for i := migrateOptionsAt; i < len(args); i++ {
		switch arg, rest := args[i], args[i+1:]; {
		case command.Is(arg, "copy"):
			m.keep = true
		case command.Is(arg, "replace"):
			m.replace = true
		case command.Is(arg, "auth") && len(rest) >= 1:
			m.login, i = rest[:1], i+1
		case command.Is(arg, "auth2") && len(rest) >= 2:
			m.login, i = rest[:2], i+2
		case !command.Is(arg, "keys"):
			return errSyntax
		case len(args[migrateKeyAt]) > 0:
			return "ERR When using MIGRATE KEYS option, the key argument must be set to the empty string"
		default:
			m.keys = m.keys[:0]
			for i++; i < len(args); i++ {
				m.keys = append(m.keys, command.Key{Index: i, Access: access})
			}
		}
	}
	return ""
}

func migrateKeys(args [][]byte) []command.Key {
	var m migration
	m.parse(args) // the command refuses what is not valid
	return m.keys
}

func migrate(c *Context) {
	var m migration
	if problem := m.parse(c.Args); problem != "" {
		c.Out.Error(problem)
		return
	}
	ms, ok := c.integer(c.Args[5])
	if ok {
		_, ok = c.integer(c.Args[4])
	}
	if !ok {
		return
	}
	var keys []keyspace.Key
	for _, key := range m.keys {
		if k := c.key(key.Index); c.counted(exists(c.db(), k)) {
			keys = append(keys, k)
		}
	}
	if len(keys) == 0 {
		c.Out.Status("NOKEY")
		return
	}
	wait := defaultMigrateWait
	if ms > 0 {
		wait = time.Duration(min(ms, maxMigrateWait.Milliseconds())) * time.Millisecond
	}
	taken, err := m.send(c, keys, wait)
	if !m.keep {
		c.deleteMigrated(taken)
	}
	if err != nil {
		c.Out.Error(err.Error())
		return
	}
	c.Out.OK()
}

// send returns the keys that the target has confirmed, and the error to reply
// with. After an IOERR the target may have others too.
func (m *migration) send(c *Context, keys []keyspace.Key, wait time.Duration) (taken []keyspace.Key, err error) {
	deadline := time.Now().Add(wait)
	ctx, cancel := context.WithDeadline(context.Background(), deadline)
	defer cancel()
	conn, err := c.Dial(ctx, net.JoinHostPort(string(c.Args[1]), string(c.Args[2])))
	if err != nil {
		return nil, targetFailure("connecting to")
	}
	defer conn.Close()
	if conn.SetDeadline(deadline) != nil {
		return nil, targetFailure("connecting to")
	}
	t := migrationTarget{conn: conn, in: resp.NewReader(conn, maxMigrateReply)}
	t.in.MaxSize = maxMigrateReply
	// No key is sent until the target has let us into the right database.
	if m.login != nil {
		t.add(slices.Concat([][]byte{[]byte("AUTH")}, m.login)...)
	}
	t.add([]byte("SELECT"), c.Args[4])
	if _, err := t.exchange(); err != nil || t.refusal != nil {
		return nil, t.outcome(err)
	}
	for len(keys) > 0 && err == nil {
		for t.queued < min(len(keys), migrateBatchKeys) && len(t.out) < migrateBatchBytes {
			t.add(m.restoreCommand(c, keys[t.queued])...)
		}
		var accepted []int
		batch := keys[:t.queued]
		keys = keys[t.queued:]
		accepted, err = t.exchange()
		for _, i := range accepted {
			taken = append(taken, batch[i])
		}
	}
	return taken, t.outcome(err)
}

// restoreCommand gives the time that k has left, for the target's clock may differ.
func (m *migration) restoreCommand(c *Context, k keyspace.Key) [][]byte {
	it, _ := c.db().Get(k)
	var left int64
	if it.ExpireAt != 0 {
		left = max(it.ExpireAt-c.Keys.Now(), 1)
	}
	args := [][]byte{wordRestore, k.Name, c.decimal(left), rdb.Payload(it)}
	if m.replace {
		args = append(args, wordReplace)
	}
	return args
}

// deleteMigrated deletes keys, and replicates that as one DEL.
func (c *Context) deleteMigrated(keys []keyspace.Key) {
	if len(keys) == 0 {
		return
	}
	c.rewrite.begin(wordDel)
	for _, k := range keys {
		if c.db().Delete(k) {
			c.changed(k)
			c.Notify(GenericEvent, "del", k.Name)
			c.rewrite.add(k.Name)
		}
	}
	c.propagateRewrite()
}

// migrationTarget is the connection to the server that takes the keys.
type migrationTarget struct {
	conn    net.Conn
	in      *resp.Reader
	out     []byte
	queued  int   // commands in out
	refusal error // the first error reply
}

func (t *migrationTarget) add(args ...[]byte) {
	t.out = resp.AppendCommand(t.out, args...)
	t.queued++
}

// exchange sends the queued commands, and returns the places of those that got OK.
func (t *migrationTarget) exchange() (accepted []int, err error) {
	out, queued := t.out, t.queued
	t.out, t.queued = t.out[:0], 0
	if _, err := t.conn.Write(out); err != nil {
		return nil, targetFailure("writing to")
	}
	for i := range queued {
		switch reply, err := t.in.ReadValue(); {
		case err == nil && reply.Kind == resp.KindStatus && reply.Text == "OK":
			accepted = append(accepted, i)
		case err != nil || reply.Kind != resp.KindError:
			return accepted, targetFailure("reading to") // Redis's wording
		case t.refusal == nil:
			t.refusal = errors.New("ERR Target instance replied with error: " + reply.Text)
		}
	}
	return accepted, nil
}

// outcome prefers the target's refusal, which may be why the connection failed.
func (t *migrationTarget) outcome(failure error) error {
	if t.refusal != nil {
		return t.refusal
	}
	return failure
}

func targetFailure(step string) error {
	return fmt.Errorf("IOERR error or timeout %s target instance", step)
}
