// Package sandbox makes gopher-lua behave as the Lua 5.1 inside Redis, and makes
// it safe to run what a client sends.
//
// It uses gopher-lua's parser, compiler and virtual machine, and none of its
// libraries: a script can reach only the functions that are written here or that
// the caller adds. The instructions that could allocate without bound, write to a
// shared table or differ from C Lua are compiled into calls (see rewrite.go).
// Whatever may take long counts its steps with [Spend], and whatever may
// allocate much asks [Reserve] first, so that a run can always be stopped.
//
// A [VM] and all its values belong to one goroutine.
package sandbox

import (
	"fmt"
	"runtime/debug"

	lua "github.com/yuin/gopher-lua"
)

const (
	// maxFrames bounds the depth of calls between one protected call and the next.
	maxFrames = 8000
	// maxNesting bounds protected calls and resumes within each other, as in C Lua.
	maxNesting = 200
	// nestedFrames is maxFrames for all but the first keptThreads of those.
	nestedFrames = 500
	keptThreads  = 3
	// maxSlots bounds the values on a thread's stack.
	maxSlots = 256 << 10
	// MaxResults bounds what one call of a library function may return.
	MaxResults = 8000
)

// VM is one Lua world.
type VM struct {
	meter
	root *lua.LState // makes threads, and runs nothing
	// Each protected call runs on a thread of its own, because an error makes
	// gopher-lua close every upvalue of its thread, and not only of the frames
	// that it unwinds. idle holds the threads that are kept for that.
	idle    []*lua.LState
	nesting int
	entry   *lua.LFunction
	helpers []lua.LValue

	frozen     map[*lua.LTable]struct{}
	frozenMeta *lua.LTable
	standard   map[string]lua.LValue
	// Globals is the environment of what loadstring compiles.
	Globals *lua.LTable

	// raisedAt is where the latest error was raised.
	raisedAt   Position
	edited     bool
	random     rand48
	coroutines coroutines
}

// Position is a line of a chunk. Its zero value is nowhere.
type Position struct {
	Source string
	Line   int
}

// Failure is an error that a run did not catch.
type Failure struct {
	Value lua.LValue
	At    Position
	// Stopped says why the run was ended in a way that pcall cannot catch: by its
	// limits, or by a panic in Go.
	Stopped error
}

// New returns a world whose Globals are nil until the caller sets them.
func New() *VM {
	vm := &VM{root: lua.NewState(lua.Options{SkipOpenLibs: true, CallStackSize: 1, RegistrySize: 128})}
	vm.meter = meter{vm: vm}
	vm.root.G.MainThread = vm.root
	vm.frozenMeta = NewTable(0, 0)
	vm.frozen = map[*lua.LTable]struct{}{}
	vm.entry = Func(enter)
	for _, h := range helpers {
		vm.helpers = append(vm.helpers, Func(h.run))
	}
	vm.openStandard()
	return vm
}

// Func wraps a Go function.
func Func(f lua.LGFunction) *lua.LFunction { return &lua.LFunction{IsG: true, GFunction: f} }

func vmOf(l *lua.LState) *VM { return l.Context().(*meter).vm }

func (vm *VM) newThread(frames int) *lua.LState {
	vm.root.Options = lua.Options{CallStackSize: frames, RegistrySize: 256, RegistryGrowStep: 8 << 10, RegistryMaxSize: maxSlots}
	thread, _ := vm.root.NewThread()
	thread.SetContext(&vm.meter)
	return thread
}

// Run calls fn under limits, and returns its first result. Runs do not nest.
func (vm *VM) Run(limits *Limits, fn *lua.LFunction, args ...lua.LValue) (result lua.LValue, failure *Failure) {
	vm.start(limits)
	vm.random.seeded, vm.edited = false, false
	thread := vm.takeThread()
	thread.Push(fn)
	for _, arg := range args {
		thread.Push(arg)
	}
	if thrown := vm.protect(thread); thrown != nil {
		failure = &Failure{Value: thrown, At: vm.raisedAt, Stopped: vm.stopped}
	}
	result = thread.Get(1)
	vm.returnThread(thread)
	vm.endCoroutines()
	return result, failure
}

// takeThread returns a thread that holds only the entry function.
func (vm *VM) takeThread() (thread *lua.LState) {
	switch last := len(vm.idle) - 1; {
	case last >= 0:
		thread, vm.idle = vm.idle[last], vm.idle[:last]
	case vm.nesting < keptThreads:
		thread = vm.newThread(maxFrames)
	default:
		thread = vm.newThread(nestedFrames)
	}
	vm.nesting++
	thread.Push(vm.entry)
	return thread
}

func (vm *VM) returnThread(thread *lua.LState) {
	vm.nesting--
	thread.SetTop(0)
	if !thread.Dead && thread.Options.CallStackSize == maxFrames && len(vm.idle) < keptThreads {
		vm.idle = append(vm.idle, thread)
	}
}

// protect makes the call that is on a thread's stack, and leaves the results
// there. It returns what was thrown, or nil.
func (vm *VM) protect(thread *lua.LState) lua.LValue {
	outer := vm.current
	vm.current = thread
	err := thread.PCall(thread.GetTop()-1, lua.MultRet, nil)
	vm.current = outer
	if err == nil {
		return nil
	}
	return err.(*lua.ApiError).Object //nolint:errorlint // PCall returns this type, unwrapped
}

// noTrace stands where gopher-lua would otherwise build a stack trace, at a cost
// that a script could make as great as it liked.
const noTrace = "-"

// enter is the bottom frame of every thread. It calls its first argument with
// the others.
func enter(l *lua.LState) int {
	returned := false
	defer func() {
		if returned {
			return
		}
		cause := recover()
		if _, ok := cause.(*lua.ApiError); !ok {
			l.Dead = true // its upvalues are still open
			text := fmt.Sprint("internal error: ", cause)
			vmOf(l).stopped = fmt.Errorf("%s\n%s", text, debug.Stack())
			cause = &lua.ApiError{Object: lua.LString(text), StackTrace: noTrace}
		}
		panic(cause)
	}()
	l.Panic = unwind
	l.Call(l.GetTop()-1, lua.MultRet)
	returned = true
	return l.GetTop()
}

// Freeze makes a table read-only for the life of the VM, and returns it.
func (vm *VM) Freeze(t *lua.LTable) *lua.LTable {
	if t.Metatable == lua.LNil {
		t.Metatable = vm.frozenMeta // so that most tables need no look-up
	}
	vm.frozen[t] = struct{}{}
	return t
}

// Strict freezes a table, and makes it an error to read what it lacks.
func (vm *VM) Strict(t *lua.LTable) *lua.LTable {
	t.Metatable = vm.Freeze(Library(map[string]lua.LGFunction{"__index": func(l *lua.LState) int {
		name, ok := ToString(l.Get(2))
		if !ok {
			Errorf(l, "Second argument to luaProtectedTableError must be a string or number")
		}
		return Errorf(l, "Script attempted to access nonexistent global variable '%s'", name)
	}}))
	return vm.Freeze(t)
}

// Edited reports whether the latest run may have changed a table, other than by
// making it.
func (vm *VM) Edited() bool { return vm.edited }

// checkWritable must precede every change to a table that a script has. It raises
// an error if t is frozen, with the position of the call at that level: 0 for a
// library function, and 1 for an operator's helper.
func checkWritable(l *lua.LState, t *lua.LTable, level int) {
	vm := vmOf(l)
	if vm.edited = true; isNil(t.Metatable) {
		return
	}
	if _, frozen := vm.frozen[t]; frozen {
		Throw(l, lua.LString(frameAt(l, level).position().prefix()+"Attempt to modify a readonly table"))
	}
}

// NewGlobals returns a table of Lua's own functions and libraries, for the caller
// to add to and then make [VM.Strict].
func (vm *VM) NewGlobals() *lua.LTable {
	globals := NewTable(0, len(vm.standard))
	for name, value := range sorted(vm.standard) {
		globals.RawSetString(name, value)
	}
	globals.RawSetString("_G", globals)
	return globals
}

func (vm *VM) openStandard() {
	strings := vm.Freeze(Library(stringFunctions()))
	vm.standard = map[string]lua.LValue{
		"_VERSION":  lua.LString("Lua 5.1"),
		"string":    strings,
		"table":     vm.Freeze(Library(tableFunctions())),
		"math":      vm.Freeze(mathLibrary()),
		"coroutine": vm.Freeze(Library(coroutineFunctions())),
	}
	for name, f := range baseFunctions() {
		vm.standard[name] = Func(f)
	}
	meta := Library(stringArithmetic())
	meta.RawSetString("__index", strings)
	vm.root.SetMetatable(lua.LString(""), vm.Freeze(meta))
}
