package commands

import (
	"bytes"
	"strings"
	"testing"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/server/collection"
	"github.com/picket-ha/picket/server/keyspace"
)

// rig runs commands as the engine does, and records what they replicate.
type rig struct {
	Context
	table   *command.Table[func(*Context)]
	stream  []byte
	touched int
}

func newRig() *rig {
	r := &rig{table: command.NewTable(func(command.Builtin) func(*Context) { return nil }, Specs())}
	limits := collection.DefaultLimits()
	r.Context = Context{Limits: &limits, Keys: keyspace.New(), Host: r, Out: &resp.Writer{}}
	r.Keys.OnExpire = r.OnExpire
	r.Keys.SetNow(1000)
	return r
}

func (r *rig) Propagate(_ int, args [][]byte) {
	for _, arg := range args {
		r.stream = append(append(r.stream, arg...), ' ')
	}
}
func (r *rig) Touched(int, []byte) { r.touched++ }
func (r *rig) Flushed(int)         { r.touched++ }

func (r *rig) run(t *testing.T, args [][]byte) {
	spec, err := r.table.Resolve(args)
	if err != nil {
		t.Fatal(err)
	}
	r.Args, r.Out.Buf, r.stream, r.touched = args, r.Out.Buf[:0], r.stream[:0], 0
	if spec.Keys.First > 0 {
		r.Key = keyspace.NewKey(args[spec.Keys.First])
	}
	spec.Handler(&r.Context)
}

// play runs lines of the form "request | reply | what is replicated".
func (r *rig) play(t *testing.T, script string) {
	t.Helper()
	for line := range strings.Lines(strings.TrimSpace(script)) {
		request, _, _ := strings.Cut(line, "|")
		r.run(t, bytes.Fields([]byte(request)))
		got := strings.Join(strings.Fields(request+"| "+string(r.Out.Buf)+" | "+string(r.stream)), " ")
		if want := strings.Join(strings.Fields(line), " "); got != want {
			t.Errorf("\n got %s\nwant %s", got, want)
		}
		if (r.touched > 0) != (len(r.stream) > 0) {
			t.Errorf("%s: touched %d keys, but replicated %q", request, r.touched, r.stream)
		}
	}
}

func TestWritesReplicateWithoutAClock(t *testing.T) {
	newRig().play(t, `
		set k v                | +OK    | set k v
		set k w nx             | $-1    |
		set k w xx get ex 5    | $1 v   | SET k w PXAT 6000
		set k 1 keepttl        | +OK    | SET k 1 PXAT 6000
		incrbyfloat k 0.1      | $3 1.1 | SET k 1.1 KEEPTTL
		incrbyfloat k 0.2      | $3 1.3 | SET k 1.3 KEEPTTL
		pttl k                 | :5000  |
		psetex k 7 v           | +OK    | SET k v PXAT 1007
		getex k ex 1           | $1 v   | PEXPIREAT k 2000
		getex k persist        | $1 v   | PERSIST k
		getex k persist        | $1 v   |
		expire k 3 gt          | :0     |
		expire k 3 lt          | :1     | PEXPIREAT k 4000
		getset k w             | $1 v   | SET k w
		expire k -1            | :1     | DEL k
		set k v pxat 1         | +OK    |
		setnx k v              | :1     | setnx k v
		set k v pxat 1         | +OK    | DEL k
		append k v             | :1     | append k v
		getdel k               | $1 v   | DEL k
		del k                  | :0     |
		flushall               | +OK    | flushall`)
}

func TestOnlyTheMasterExpiresKeys(t *testing.T) {
	r := newRig()
	r.Keys.Expiry = keyspace.KeepExpired
	r.play(t, `
		set k 1 pxat 5 | +OK | set k 1 pxat 5
		incr k         | :2  | incr k
		pexpireat k 6  | :1  | PEXPIREAT k 6`)
	r.Keys.Expiry = keyspace.HideExpired
	r.play(t, `
		get k  | $-1 |
		keys * | *0  |
		dbsize | :1  |`)
	r.Keys.Expiry = keyspace.DeleteExpired
	r.play(t, `
		incr k | :1  | DEL k incr k
		ttl k  | :-1 |`)
}

func TestOtherTypesAreLeftAlone(t *testing.T) {
	r := newRig()
	r.db().Set(keyspace.NewKey([]byte("k")), keyspace.Item{Type: keyspace.List, Value: []byte("1")})
	for request := range strings.SplitSeq("get k,getdel k,getex k,getset k v,set k v get,strlen k,append k v,"+
		"setrange k 0 v,getrange k 0 1,incr k,incrbyfloat k 1", ",") {
		r.play(t, request+" | -"+errWrongType+" |")
	}
	r.play(t, `
		mget k  | *1 $-1 |
		type k  | +list  |
		set k v | +OK    | set k v`)
}

func TestEncodingsAreThoseOfRedis72(t *testing.T) {
	long := strings.Repeat("x", 45)
	newRig().play(t, `
		mset a 12 b 012 c `+long+` | +OK | mset a 12 b 012 c `+long+`
		object encoding a | $3 int    |
		object encoding b | $6 embstr |
		object encoding c | $3 raw    |
		append a 3        | :3        | append a 3
		object encoding a | $3 raw    |`)
}

func TestLimits(t *testing.T) {
	r := newRig()
	r.MaxBulk = 100
	const tooLong = "-ERR string exceeds maximum allowed size (proto-max-bulk-len) |"
	r.play(t, `
		setrange k 99 v                  | :100 | setrange k 99 v
		append k v                       | `+tooLong+`
		setrange k 9223372036854775807 v | `+tooLong+`
		lcs k k                          | -ERR Insufficient memory, transient memory for LCS exceeds proto-max-bulk-len |
		incrbyfloat f 1e999999999        | -ERR value is not a valid float |
		incrbyfloat f 1e-60000000        | -ERR value is not a valid float |
		incrbyfloat f 1e-999999999       | -ERR value is not a valid float |`)
}

func TestCommonCommandsDoNotAllocate(t *testing.T) {
	r := newRig()
	for _, request := range []string{"set k 1", "get k", "incr k", "set k 1 ex 10", "setex k 10 1", "expire k 5", "mset a 1 b 2", "mget a b"} {
		args := bytes.Fields([]byte(request))
		if n := testing.AllocsPerRun(100, func() { r.run(t, args) }); n > 0 {
			t.Errorf("%s: %v allocations", request, n)
		}
	}
}
