package script

import (
	"slices"

	lua "github.com/yuin/gopher-lua"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/internal/glob"
	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/server/rdb"
)

func (s *Scripts) fcall(readOnly bool) Handler {
	return func(w *resp.Writer, args [][]byte) {
		f := s.libraries.find(args[1])
		if f == nil {
			w.Error("ERR Function not found")
			return
		}
		if keys, rest, ok := splitKeys(w, args, "ERR Bad number of keys provided"); ok {
			s.lua.vm.Globals = s.lua.functionGlobals
			run := Run{Name: f.name, IsFunction: true, ReadOnly: readOnly, command: args}
			s.execute(w, run, f.flags, f.body, stringArray(keys), stringArray(rest))
			s.weighLibraries()
		}
	}
}

func (s *Scripts) functionLoad(w *resp.Writer, args [][]byte) {
	options, source := args[2:len(args)-1], args[len(args)-1]
	for _, option := range options {
		if !command.Is(option, "replace") {
			w.Error("ERR Unknown option given: " + command.Quoted(option))
			return
		}
	}
	name, err := s.loadInto(&s.libraries, string(source), len(options) > 0, s.loadDeadline())
	if err != nil {
		replyWith(w, err)
		return
	}
	s.host.Replicate(args)
	w.BulkString(name)
	s.weighLibraries()
}

func (s *Scripts) functionDelete(w *resp.Writer, args [][]byte) {
	if s.libraries.byName[string(args[2])] == nil {
		w.Error("ERR Library not found")
		return
	}
	s.libraries.remove(string(args[2]))
	s.host.Replicate(args)
	w.OK()
}

func tooManyArguments(w *resp.Writer, args [][]byte) {
	w.Errorf("ERR unknown subcommand or wrong number of arguments for '%s'. Try FUNCTION HELP.", args[1])
}

func (s *Scripts) functionFlush(w *resp.Writer, args [][]byte) {
	switch {
	case len(args) > 3:
		tooManyArguments(w, args)
	case len(args) == 3 && !isFlushMode(args[2]):
		w.Error("ERR FUNCTION FLUSH only supports SYNC|ASYNC option")
	default:
		s.libraries = catalog{}
		s.host.Replicate(args)
		w.OK()
	}
}

func (s *Scripts) functionDump(w *resp.Writer, _ [][]byte) { w.Bulk(rdb.DumpLibraries(s.Libraries())) }

func (s *Scripts) functionRestore(w *resp.Writer, args [][]byte) {
	policy := func(name string) bool { return len(args) == 4 && command.Is(args[3], name) }
	switch {
	case len(args) > 4:
		tooManyArguments(w, args)
	case len(args) == 4 && !policy("flush") && !policy("append") && !policy("replace"):
		w.Error("ERR Wrong restore policy given, value should be either FLUSH, APPEND or REPLACE.")
	default:
		sources, err := rdb.RestoreLibraries(args[2])
		if err == nil {
			err = s.restore(sources, policy("flush"), policy("replace"))
		}
		if err != nil {
			replyWith(w, err)
			return
		}
		// A replica may not know the version that the client sent.
		s.host.Replicate(append([][]byte{args[0], args[1], rdb.DumpLibraries(sources)}, args[3:]...))
		w.OK()
	}
}

// restore takes all of a payload or none.
func (s *Scripts) restore(sources []string, flush, replace bool) error {
	restored, err := s.loadAll(sources, s.loadDeadline())
	if err != nil {
		return err
	}
	var next catalog
	if !flush {
		next = s.libraries.clone()
	}
	for _, lib := range restored.sorted() {
		if next.byName[lib.name] != nil && !replace {
			return errorReply("Library ", lib.name, " already exists")
		}
		next.remove(lib.name)
	}
	for _, lib := range restored.sorted() {
		if err := next.add(lib); err != nil {
			return err
		}
	}
	s.libraries = next
	return nil
}

func (s *Scripts) functionList(w *resp.Writer, args [][]byte) {
	libraries, withCode, filtered := s.libraries.sorted(), false, false
	for i := 2; i < len(args); i++ {
		switch {
		case !withCode && command.Is(args[i], "withcode"):
			withCode = true
		case filtered || !command.Is(args[i], "libraryname"):
			w.Error("ERR Unknown argument " + command.Quoted(args[i]))
			return
		case i == len(args)-1:
			w.Error("ERR library name argument was not given")
			return
		default:
			i, filtered = i+1, true
			libraries = slices.DeleteFunc(libraries, func(lib *library) bool { return !glob.MatchFold(args[i], []byte(lib.name)) })
		}
	}
	w.Array(len(libraries))
	for _, lib := range libraries {
		lib.describe(w, withCode)
	}
}

func bulks(w *resp.Writer, items ...string) {
	for _, item := range items {
		w.BulkString(item)
	}
}

func (lib *library) describe(w *resp.Writer, withCode bool) {
	if withCode {
		w.Map(4)
	} else {
		w.Map(3)
	}
	bulks(w, "library_name", lib.name, "engine", "LUA", "functions")
	w.Array(len(lib.functions))
	for _, f := range lib.functions {
		w.Map(3)
		bulks(w, "name", f.name, "description")
		if f.description == lua.LNil {
			w.Null()
		} else {
			w.BulkString(f.description.String())
		}
		w.BulkString("flags")
		w.Set(len(f.flags.names()))
		for _, name := range f.flags.names() {
			w.Status(name)
		}
	}
	if withCode {
		bulks(w, "library_code", lib.source)
	}
}

func (s *Scripts) functionStats(w *resp.Writer, _ [][]byte) {
	run := s.run
	if run != nil && !run.IsFunction {
		w.Error(run.BusyError())
		return
	}
	w.Map(2)
	w.BulkString("running_script")
	if run == nil {
		w.Null()
	} else {
		w.Map(3)
		bulks(w, "name", run.Name, "command")
		w.Buf = resp.AppendCommand(w.Buf, run.command...)
		w.BulkString("duration_ms")
		w.Int(run.elapsed.Milliseconds())
	}
	stats := s.Stats()
	w.BulkString("engines")
	w.Map(1)
	w.BulkString("LUA")
	w.Map(2)
	w.BulkString("libraries_count")
	w.Int(stats.Libraries)
	w.BulkString("functions_count")
	w.Int(stats.Functions)
}
