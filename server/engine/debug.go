package engine

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/internal/glob"
	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/server/config"
	"github.com/picket-ha/picket/server/insync"
	"github.com/picket-ha/picket/server/keyspace"
)

const (
	maxSleep = time.Hour
	// maxPopulated bounds the bytes that one DEBUG POPULATE makes, counting
	// populatedKey for each key.
	maxPopulated = 16 << 30
	populatedKey = 64
)

// debugCommands returns DEBUG. As in Redis, it is one command to ACL and to the
// statistics, so its subcommands have a table of their own.
func debugCommands() []spec {
	accepted := func(c *Client, _ [][]byte) { c.out.OK() }
	const noEffect = "Accepted for Redis's test suite, without effect."
	table := command.NewTable(builtin, []spec{{Name: "debug", Arity: -2, Subcommands: []spec{
		{Name: "cpu-profile", Arity: 3, Handler: new(profiler).debug, Syntax: "(START|STOP)", Summary: "Take a CPU profile. STOP returns it, for go tool pprof."},
		{Name: "digest", Arity: 2, Handler: debugDigest, Summary: "Return a fingerprint of all the data."},
		{Name: "digest-value", Arity: -2, Handler: debugDigestValue, Syntax: "[<key> ...]", Summary: "Return fingerprints of values."},
		{Name: "error", Arity: 3, Handler: debugError, Syntax: "<text>", Summary: "Reply with an error."},
		{Name: "loadaof", Arity: 2, Handler: debugLoadAOF, Summary: "Replace the data by what the append-only file holds."},
		{Name: "log", Arity: 3, Handler: debugLog, Syntax: "<text>", Summary: "Write to the log."},
		{Name: "object", Arity: 3, Handler: debugObject, Syntax: "<key>", Summary: "Describe how a key is kept."},
		{Name: "pause-cron", Arity: 3, Handler: debugPauseCron, Syntax: "(0|1)", Summary: "Put off the periodic work for an hour, or resume it."},
		{Name: "populate", Arity: -3, Handler: debugPopulate, Syntax: "<count> [<prefix> [<size>]]", Summary: "Make string keys, and replicate them."},
		{Name: "protocol", Arity: 3, Handler: debugProtocol, Syntax: "<type>", Summary: "Reply with a sample of a type of RESP."},
		{Name: "quicklist-packed-threshold", Arity: 3, Handler: accepted, Syntax: "<size>", Summary: noEffect},
		{Name: "reload", Arity: -2, Handler: debugReload, Syntax: "[NOSAVE]", Summary: "Save the RDB file, and load it back."},
		{Name: "replybuffer", Arity: 4, Handler: accepted, Syntax: "<option> <value>", Summary: noEffect},
		{Name: "set-active-expire", Arity: 3, Handler: debugActiveExpire, Syntax: "(0|1)", Summary: "Choose whether keys expire without being looked up."},
		{Name: "set-disable-deny-scripts", Arity: 3, Handler: debugScripts, Syntax: "(0|1)", Summary: "Choose whether scripts may call DEBUG."},
		{Name: "sleep", Arity: 3, Handler: debugSleep, Syntax: "<seconds>", Summary: "Stop the server for a time."},
		{Name: "stringmatch-len", Arity: 2, Handler: debugMatch, Summary: "Try random patterns on the matcher."},
	}}})
	run := func(c *Client, args [][]byte) {
		sub, err := table.Resolve(append([][]byte{[]byte("debug")}, args[1:]...))
		switch who := c.e.cfg.Debug; {
		case who == config.Nobody || (who == config.Local && c.remote.IsValid() && !c.remote.IsLoopback()):
			c.out.Error(`ERR DEBUG command not allowed. Set enable-debug-command to "yes" or "local" in the configuration, and restart the server.`)
		case err != nil:
			c.out.Error(err.Error())
		default:
			sub.Handler(c, args)
		}
	}
	return []spec{{Name: "debug", Arity: -2, Flags: admin, Handler: run, Summary: "Tools for tests, if enable-debug-command allows them."}}
}

func debugError(c *Client, args [][]byte) { c.out.Error(string(args[2])) }

func debugLog(c *Client, args [][]byte) {
	c.e.log.Warn().Bytes("text", args[2]).Msg("DEBUG LOG")
	c.out.OK()
}

func debugActiveExpire(c *Client, args [][]byte) {
	c.e.noActiveExpiry = string(args[2]) == "0"
	c.out.OK()
}

func debugPauseCron(c *Client, args [][]byte) {
	c.e.nextCron = c.e.now.Add(choose(string(args[2]) == "0", 0, time.Hour))
	c.out.OK()
}

func debugSleep(c *Client, args [][]byte) {
	seconds, err := strconv.ParseFloat(string(args[2]), 64)
	if valid := err == nil && seconds >= 0 && seconds <= maxSleep.Seconds(); !valid {
		c.out.Errorf("ERR the time must be from 0 to %v seconds", maxSleep.Seconds())
		return
	}
	time.Sleep(time.Duration(seconds * float64(time.Second)))
	c.out.OK()
}

func debugObject(c *Client, args [][]byte) {
	const dumpFraming = 11 // a type, a version and a checksum
	e, key := c.e, string(args[2])
	encoding := e.inspect(c.db, "object", "encoding", key)
	if encoding.Kind == resp.KindNull {
		c.out.Error("ERR no such key")
		return
	}
	idle, size := e.inspect(c.db, "object", "idletime", key).Int, len(e.inspect(c.db, "dump", key).Text)-dumpFraming
	c.out.Status(fmt.Sprintf("Value at:0x0 refcount:1 encoding:%s serializedlength:%d lru:%d lru_seconds_idle:%d",
		encoding.Text, size, (e.now.Unix()-idle)%(1<<24), idle))
}

// debugPopulate writes by SET, since a key that only the master had would make
// its replicas differ.
func debugPopulate(c *Client, args [][]byte) {
	e, prefix, size := c.e, "key", int64(-1)
	count, ok := resp.ParseInt(args[2])
	if len(args) > 3 {
		prefix = string(args[3])
	}
	if len(args) > 4 && ok {
		size, ok = resp.ParseInt(args[4])
		ok = ok && size >= 0 && size <= e.cfg.MaxBulk
	}
	switch problem := e.roleRefusal(command.Write); {
	case len(args) > 5:
		c.out.Error(command.WrongArity("debug|populate"))
		return
	case !ok || count < 0 || count > maxPopulated/(size+int64(len(prefix))+populatedKey):
		c.out.Error("ERR the count and size must be positive, and come to at most 16 GB")
		return
	case problem != "":
		c.out.Error(problem)
		return
	case !e.streams() || e.admission().node != insync.Run:
		c.out.Error("ERR DEBUG POPULATE needs a master that is taking writes")
		return
	}
	for i := range count {
		value := fmt.Appendf(nil, "value:%d", i)
		if size > 0 {
			value = append(value, make([]byte, size)...)[:size]
		}
		if name := fmt.Appendf(nil, "%s:%d", prefix, i); e.servesKey(name) && e.typeOf(c.db, name) == keyspace.None {
			e.keys.DB(c.db).Set(keyspace.NewKey(name), keyspace.Item{Type: keyspace.String, Value: value})
			e.touch(c.db, name)
			e.propagate(c.db, [][]byte{[]byte("SET"), name, value})
		}
	}
	c.out.OK()
}

func debugMatch(c *Client, _ [][]byte) {
	const rounds, longest, letters = 100_000, 32, `ab*?[]^-\`
	random := func() []byte {
		b := make([]byte, rand.N(longest))
		for i := range b {
			b[i] = letters[rand.N(len(letters))]
		}
		return b
	}
	for range rounds {
		glob.Match(random(), random())
	}
	c.out.Status("The matcher has survived")
}

// protocolSamples are replies in RESP2 and in RESP3, with semicolons for line ends.
// Test suites of client libraries expect these very values.
var protocolSamples = map[string][2]string{
	"string":   {"$11;Hello World;", "$11;Hello World;"},
	"integer":  {":12345;", ":12345;"},
	"double":   {"$5;3.141;", ",3.141;"},
	"bignum":   {"$37;1234567999999999999999999999999999999;", "(1234567999999999999999999999999999999;"},
	"null":     {"$-1;", "_;"},
	"array":    {"*3;:0;:1;:2;", "*3;:0;:1;:2;"},
	"set":      {"*3;:0;:1;:2;", "~3;:0;:1;:2;"},
	"map":      {"*6;:0;:0;:1;:1;:2;:0;", "%3;:0;#f;:1;#t;:2;#f;"},
	"attrib":   {"$39;Some real reply following the attribute;", "|1;$14;key-popularity;*2;$7;key:123;:90;$39;Some real reply following the attribute;"},
	"push":     {"-ERR RESP2 is not supported by this command;", "$40;Some real reply following the push reply;"},
	"verbatim": {"$25;This is a verbatim\nstring;", "=29;txt:This is a verbatim\nstring;"},
	"true":     {":1;", "#t;"},
	"false":    {":0;", "#f;"},
}

func debugProtocol(c *Client, args [][]byte) {
	w, kind := c.out, strings.ToLower(command.Quoted(args[2]))
	samples, known := protocolSamples[kind]
	if !known {
		w.Error("ERR Wrong protocol type name. Please use one of the following: " +
			"string|integer|double|bignum|null|array|set|map|attrib|push|verbatim|true|false")
		return
	}
	if kind == "push" && w.RESP3 {
		if pushed := c.push(); pushed != nil {
			pushed.Push(2)
			pushed.BulkString("server-cpu-usage")
			pushed.Int(42)
		}
	}
	w.Buf = append(w.Buf, strings.ReplaceAll(samples[w.Protocol()-2], ";", "\r\n")...)
}
