package script

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	lua "github.com/yuin/gopher-lua"

	"github.com/picket-ha/picket/server/script/sandbox"
)

const (
	// loadTimeout bounds the top level of a library that a client sends.
	loadTimeout = 500 * time.Millisecond
	// maxLibraryBytes bounds the sources of all libraries together.
	maxLibraryBytes = 16 << 20
)

type library struct {
	name, source string
	functions    []*function
	taken        map[string]bool // by the functions' keys
}

type function struct {
	name        string
	description lua.LValue // a string or nil
	flags       flags
	body        *lua.LFunction
}

// key is the name in lower case, by which the function is found.
func (f *function) key() string { return strings.ToLower(f.name) }

// catalog is a set of libraries whose functions all have different names.
type catalog struct {
	byName    map[string]*library
	functions map[string]*function
	bytes     int
}

func (c *catalog) find(name []byte) *function {
	if f := c.functions[string(name)]; f != nil {
		return f
	}
	return c.functions[string(bytes.ToLower(name))]
}

func (c *catalog) clone() catalog {
	return catalog{maps.Clone(c.byName), maps.Clone(c.functions), c.bytes}
}

func (c *catalog) remove(name string) {
	if lib := c.byName[name]; lib != nil {
		for _, f := range lib.functions {
			delete(c.functions, f.key())
		}
		delete(c.byName, name)
		c.bytes -= len(lib.source)
	}
}

// add adds a library in place of any of its name, or else changes nothing.
func (c *catalog) add(lib *library) error {
	old := cmp.Or(c.byName[lib.name], &library{})
	for _, f := range lib.functions {
		if c.functions[f.key()] != nil && !old.taken[f.key()] {
			return errorReply("Function ", f.name, " already exists")
		}
	}
	if c.bytes-len(old.source)+len(lib.source) > maxLibraryBytes {
		return fmt.Errorf("all libraries together may be at most %d bytes long", maxLibraryBytes)
	}
	if c.remove(lib.name); c.byName == nil {
		c.byName, c.functions = map[string]*library{}, map[string]*function{}
	}
	c.byName[lib.name], c.bytes = lib, c.bytes+len(lib.source)
	for _, f := range lib.functions {
		c.functions[f.key()] = f
	}
	return nil
}

func (c *catalog) sorted() []*library {
	return slices.SortedFunc(maps.Values(c.byName), func(a, b *library) int { return strings.Compare(a.name, b.name) })
}

// Libraries returns the sources of the libraries, for a snapshot.
func (s *Scripts) Libraries() (sources []string) {
	for _, lib := range s.libraries.sorted() {
		sources = append(sources, lib.source)
	}
	return sources
}

// Prepare loads the libraries of a snapshot. Nothing changes until install is
// called, which puts them in place of all others.
func (s *Scripts) Prepare(sources []string) (install func(), err error) {
	loaded, err := s.loadAll(sources, time.Time{})
	return func() { s.libraries = loaded }, err
}

func (s *Scripts) loadAll(sources []string, deadline time.Time) (loaded catalog, err error) {
	for _, source := range sources {
		if err == nil {
			_, err = s.loadInto(&loaded, source, false, deadline)
		}
	}
	return loaded, err
}

// loadDeadline is zero for a master's libraries: what has loaded there must load
// here, however slow this node is.
func (s *Scripts) loadDeadline() time.Time {
	if s.host.Obeys() {
		return time.Time{}
	}
	return time.Now().Add(loadTimeout)
}

func (s *Scripts) loadInto(c *catalog, source string, replace bool, deadline time.Time) (name string, err error) {
	if err := checkSize(source); err != nil {
		return "", err
	}
	name, body, err := parseLibraryHeader(source)
	if err != nil {
		return "", err
	}
	if c.byName[name] != nil && !replace {
		return "", errorReply("Library '", name, "' already exists")
	}
	lib := &library{name: name, source: source, taken: map[string]bool{}}
	if err := s.register(lib, body, deadline); err != nil {
		return "", err
	}
	return name, c.add(lib)
}

// register runs a library's top level, which registers its functions.
func (s *Scripts) register(lib *library, body string, deadline time.Time) error {
	limits := sandbox.Limits{Memory: s.limits.Memory, Check: func(time.Duration) error {
		if !deadline.IsZero() && time.Now().After(deadline) {
			return errorReply("FUNCTION LOAD timeout")
		}
		return nil
	}}
	if err := limits.Check(0); err != nil {
		return err
	}
	in := s.interpreter()
	top, err := in.vm.Compile(body, "user_function", in.libraryGlobals)
	if err != nil {
		return errorReply("Error compiling function: ", err.Error())
	}
	s.loading, *in.libraryGlobals = lib, *in.loadGlobals
	_, failure := in.vm.Run(&limits, top)
	s.loading, *in.libraryGlobals = nil, *in.functionGlobals
	switch {
	case failure != nil:
		return errorReply("Error registering functions: ", s.describe(failure))
	case len(lib.functions) == 0:
		return errorReply("No functions registered")
	}
	return nil
}

// weighLibraries follows a run of a library's code. A library's variables outlive
// a run, so its limit does not bound them. If they come to more than that limit,
// the libraries start afresh, as they do on a restart or a new master.
func (s *Scripts) weighLibraries() {
	const (
		leastSteps = 20_000
		// bytesPerStep keeps the weighing to a small share of the work.
		bytesPerStep = 256
		warning      = 3
	)
	if s.unweighed += s.lua.vm.Steps(); s.unweighed < leastSteps {
		return
	}
	var bodies []lua.LValue
	for _, f := range s.libraries.functions {
		bodies = append(bodies, f.body)
	}
	weight := s.lua.vm.Weigh(bodies)
	if s.unweighed = -weight / bytesPerStep; int64(weight) <= s.limits.Memory {
		return
	}
	outcome := "they have been loaded again"
	if install, err := s.Prepare(s.Libraries()); err != nil {
		outcome = "they cannot be loaded again: " + err.Error()
	} else {
		install()
	}
	s.host.Log(warning, "the variables of the function libraries held more than script-max-memory; "+outcome)
}

// loadAPI returns the table redis as a library's top level sees it.
func (s *Scripts) loadAPI() *lua.LTable {
	return s.withCommonAPI(sandbox.Library(map[string]lua.LGFunction{"register_function": s.registerFunction}))
}

const registerName = "redis.register_function"

func (s *Scripts) registerFunction(l *lua.LState) int {
	lib, f := s.loading, &function{description: lua.LNil}
	switch {
	case lib == nil:
		return raise(l, registerName+" can only be called on FUNCTION LOAD command")
	case l.GetTop() == 1:
		f.setNamed(l)
	case l.GetTop() == 2:
		f.name = stringFor(l, l.Get(1), "first argument to")
		f.body = functionFor(l, l.Get(2), "second argument to")
	default:
		raise(l, "wrong number of arguments to "+registerName)
	}
	if !isName(f.name) {
		raise(l, badName)
	}
	if lib.taken[f.key()] {
		raise(l, "Function already exists in the library")
	}
	lib.functions, lib.taken[f.key()] = append(lib.functions, f), true
	return 0
}

func stringFor(l *lua.LState, v lua.LValue, role string) string {
	s, ok := sandbox.ToString(v)
	if !ok {
		raise(l, role+" "+registerName+" must be a string")
	}
	return s
}

func functionFor(l *lua.LState, v lua.LValue, role string) *lua.LFunction {
	f, ok := v.(*lua.LFunction)
	if !ok {
		raise(l, role+" "+registerName+" must be a function")
	}
	return f
}

// setNamed reads the table that is register_function's only argument.
func (f *function) setNamed(l *lua.LState) {
	t, ok := l.Get(1).(*lua.LTable)
	if !ok {
		raise(l, "calling "+registerName+" with a single argument is only applicable to Lua table (representing named arguments).")
	}
	named := false
	for key, value := range sandbox.All(t) {
		name, ok := sandbox.ToString(key)
		if !ok {
			raise(l, "named argument key given to "+registerName+" is not a string")
		}
		switch name = strings.ToLower(name); name {
		case "function_name":
			f.name, named = stringFor(l, value, name+" argument given to"), true
		case "description":
			f.description = lua.LString(stringFor(l, value, name+" argument given to"))
		case "callback":
			f.body = functionFor(l, value, name+" argument given to")
		case "flags":
			f.setFlags(l, value)
		default:
			raise(l, "unknown argument given to "+registerName)
		}
	}
	if !named {
		raise(l, registerName+" must get a function name argument")
	}
	if f.body == nil {
		raise(l, registerName+" must get a callback argument")
	}
}

func (f *function) setFlags(l *lua.LState, value lua.LValue) {
	t, ok := value.(*lua.LTable)
	if !ok {
		raise(l, "flags argument to "+registerName+" must be a table representing function flags")
	}
	for i := 1; t.RawGetInt(i) != lua.LNil; i++ {
		flag, known := parseFlag(strings.ToLower(sandbox.Describe(t.RawGetInt(i))))
		if !known {
			raise(l, "unknown flag given")
		}
		f.flags |= flag
	}
}
