// Package script implements EVAL, FUNCTION and their families, with the replies
// and errors of Redis 7.2.
//
// It holds the script cache and the function libraries, and gives Lua the table
// redis. It knows neither data nor clients: each command that a script calls goes
// to the [Host], which also decides what else may happen while a script runs.
package script

import (
	"errors"
	"fmt"
	"time"

	lua "github.com/yuin/gopher-lua"

	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/server/script/modules"
	"github.com/picket-ha/picket/server/script/sandbox"
)

// Host is the server as scripts see it. Only Running may use [Scripts], and only
// for the commands that are allowed while a script is busy.
type Host interface {
	// Call runs or refuses a command for the script. It keeps no argument, and
	// its reply is valid until the next call.
	Call(run *Run, args [][]byte) (reply []byte)
	// Allows reports whether the script's user may make a call, and whether there
	// is such a command.
	Allows(args [][]byte) (allowed, known bool)
	// Running is called about every millisecond. An error ends the script.
	Running(run *Run, elapsed time.Duration) error
	// Replicate adds the running command to the write stream.
	Replicate(args [][]byte)
	// Obeys reports whether the running command comes from the node's master.
	Obeys() bool
	// Log takes a message of redis.log, with a level from 0, debug, to 3, warning.
	Log(level int, message string)
}

// Run is a script that is running.
type Run struct {
	// Name is a script's SHA-1, or a function's name.
	Name       string
	IsFunction bool
	ReadOnly   bool
	AllowsOOM  bool
	// CrossesSlots says that in a cluster it may use keys of several slots.
	CrossesSlots bool
	// RESP3 says in which protocol Call is to reply.
	RESP3 bool
	// Wrote is for the host to set at the first command that may write.
	Wrote bool

	command [][]byte
	elapsed time.Duration
	killed  bool
}

// BusyError returns the reply to others while the script takes too long.
func (r *Run) BusyError() string {
	return "BUSY Redis is busy running a script. You can only call " + r.killCommand() + " or SHUTDOWN NOSAVE."
}

func (r *Run) killCommand() string {
	if r.IsFunction {
		return "FUNCTION KILL"
	}
	return "SCRIPT KILL"
}

// Scripts is the scripting state of one server. One goroutine owns it.
type Scripts struct {
	host   Host
	limits sandbox.Limits
	// Relayed says that the latest command's reply is an error that Host.Call
	// gave. The owner may clear it.
	Relayed bool
	// InCluster refuses the scripts that are marked no-cluster.
	InCluster bool

	cache     cache
	libraries catalog
	lua       *interpreter // nil until it is needed
	run       *Run         // nil between runs
	current   Run
	// inHost is set while a run has called on the host.
	inHost bool
	// loading is the library whose top level is running.
	loading *library
	// unweighed counts the steps that libraries have taken since they were weighed,
	// less a share of what they then weighed.
	unweighed int
}

// New returns a state with no scripts and no libraries.
func New(host Host) *Scripts {
	s := &Scripts{host: host}
	s.limits = sandbox.Limits{Check: s.check}
	return s
}

// SetMemoryLimit bounds the bytes that one run may add to the heap, and that the
// libraries may keep between runs.
func (s *Scripts) SetMemoryLimit(limit int64) { s.limits.Memory = limit }

// Stats are figures for INFO.
type Stats struct {
	Scripts, Libraries, Functions int64
	// ScriptBytes and LibraryBytes are the sizes of the sources.
	ScriptBytes, LibraryBytes int64
}

// Stats returns the current figures.
func (s *Scripts) Stats() Stats {
	return Stats{
		Scripts: int64(len(s.cache.bySHA)), ScriptBytes: int64(s.cache.sent.bytes + s.cache.loaded.bytes),
		Libraries: int64(len(s.libraries.byName)), Functions: int64(len(s.libraries.functions)), LibraryBytes: int64(s.libraries.bytes),
	}
}

// interpreter is the Lua world. Scripts and functions share it, since nothing
// that both can reach can be changed.
type interpreter struct {
	vm   *sandbox.VM
	json *modules.JSON
	// evalGlobals has KEYS and ARGV, which functionGlobals lacks.
	evalGlobals, functionGlobals *lua.LTable
	// libraryGlobals is the environment of all libraries. It is a copy of
	// loadGlobals while one is loaded, and of functionGlobals at other times.
	libraryGlobals, loadGlobals *lua.LTable

	// main calls its arguments, and writes the result to out.
	main   *lua.LFunction
	out    *resp.Writer
	call   callArguments
	tables evalTables
}

func (s *Scripts) interpreter() *interpreter {
	if s.lua != nil {
		return s.lua
	}
	vm := sandbox.New()
	in := &interpreter{vm: vm, json: modules.NewJSON(), main: sandbox.Func(s.callAndReply)}
	api, loadAPI := vm.Freeze(s.api()), vm.Strict(s.loadAPI())
	json, msgpack, structs, bit := in.json.Table(), modules.MessagePack(), modules.Struct(), modules.Bit()
	globals := func() *lua.LTable {
		g := vm.NewGlobals()
		g.RawSetString("redis", api)
		g.RawSetString("server", api)
		g.RawSetString("cjson", vm.Freeze(json))
		g.RawSetString("cmsgpack", vm.Freeze(msgpack))
		g.RawSetString("struct", vm.Freeze(structs))
		g.RawSetString("bit", vm.Freeze(bit))
		return vm.Strict(g)
	}
	in.evalGlobals, in.functionGlobals, in.libraryGlobals = globals(), globals(), globals()
	in.loadGlobals = vm.Strict(sandbox.NewTable(0, 2))
	in.loadGlobals.RawSetString("redis", loadAPI)
	in.loadGlobals.RawSetString("server", loadAPI)
	s.lua = in
	return in
}

// splitKeys returns the keys and the other arguments of EVAL or FCALL, or else
// replies with an error.
func splitKeys(w *resp.Writer, args [][]byte, notANumber string) (keys, rest [][]byte, ok bool) {
	rest = args[3:]
	switch n, isNumber := resp.ParseInt(args[2]); {
	case !isNumber:
		w.Error(notANumber)
	case n > int64(len(rest)):
		w.Error("ERR Number of keys can't be greater than number of args")
	case n < 0:
		w.Error("ERR Number of keys can't be negative")
	default:
		return rest[:n], rest[n:], true
	}
	return nil, nil, false
}

func sizeOf(args [][]byte) (size int) {
	for _, arg := range args {
		size += valueSize + len(arg)
	}
	return size
}

func stringArray(items [][]byte) *lua.LTable {
	t := sandbox.NewTable(len(items), 0)
	setStrings(t, items)
	return t
}

// execute runs a script or function, and writes its reply.
func (s *Scripts) execute(w *resp.Writer, run Run, declared flags, call ...lua.LValue) {
	if declared&noCluster != 0 && s.InCluster && !s.host.Obeys() {
		w.Error("ERR Can not run script on cluster, 'no-cluster' flag is set.")
		return
	}
	run.CrossesSlots = declared&(allowCrossSlot|undeclared) != 0
	if run.ReadOnly && declared&(noWrites|undeclared) == 0 {
		w.Error("ERR Can not execute a script with write flag using *_ro command.")
		return
	}
	run.ReadOnly, run.AllowsOOM = run.ReadOnly || declared&noWrites != 0, declared&allowOOM != 0
	in, from := s.lua, len(w.Buf)
	s.current, s.run, in.out = run, &s.current, w
	in.json.Reset()
	if _, failure := in.vm.Run(&s.limits, in.main, call...); failure != nil {
		if s.inHost {
			// The interpreter has caught the server's own panic. The data may be
			// half changed, and must not be served or replicated.
			panic(failure.Stopped)
		}
		w.Buf = w.Buf[:from]
		text := s.describe(failure)
		if at := failure.At; at.Source != "" {
			text += fmt.Sprintf(" script: %s, on @%s:%d.", run.Name, at.Source, at.Line)
		}
		w.Error(text)
	}
	s.current, s.run, in.out = Run{}, nil, nil
	in.call.release()
}

// callAndReply converts the result within the run, since a small table can stand
// for a reply of any size.
func (s *Scripts) callAndReply(l *lua.LState) int {
	sandbox.Note(l, sizeOf(s.run.command))
	l.Call(l.GetTop()-1, 1)
	r := replier{l: l, w: s.lua.out, bools: s.run.RESP3}
	r.value(l.Get(1), 0)
	s.Relayed = isRelayed(l.Get(1))
	return 0
}

// describe returns the text of an error reply.
func (s *Scripts) describe(failure *sandbox.Failure) string {
	t, isTable := failure.Value.(*lua.LTable)
	switch {
	case errors.Is(failure.Stopped, sandbox.ErrMemory):
		return fmt.Sprintf("ERR not enough memory: a script may hold %d bytes (script-max-memory)", s.limits.Memory)
	case !isTable:
		return "ERR " + oneLine(sandbox.Describe(failure.Value))
	}
	text, ok := sandbox.ToString(t.RawGetString(errField))
	if !ok {
		return "ERR unknown error"
	}
	s.Relayed = isRelayed(t)
	return oneLine(text)
}

func (s *Scripts) check(elapsed time.Duration) error {
	run := s.run
	run.elapsed, s.inHost = elapsed, true
	err := s.host.Running(run, elapsed)
	if s.inHost = false; err != nil || !run.killed {
		return err
	}
	return errors.New("Script killed by user with " + run.killCommand() + "...")
}

func (s *Scripts) kill(function bool) Handler {
	return func(w *resp.Writer, _ [][]byte) {
		switch run := s.run; {
		case run == nil:
			w.Error("NOTBUSY No scripts in execution right now.")
		case run.Wrote:
			w.Error("UNKILLABLE Sorry the script already executed write commands against the dataset. You can either " +
				"wait the script termination or kill the server in a hard way using the SHUTDOWN NOSAVE command.")
		case run.IsFunction != function:
			w.Error(run.BusyError())
		default:
			run.killed = true
			w.OK()
		}
	}
}
