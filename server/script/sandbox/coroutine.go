package sandbox

import (
	"errors"
	"iter"

	lua "github.com/yuin/gopher-lua"
)

const (
	// maxCoroutines bounds those that have begun and not ended.
	maxCoroutines = 1000
	// coroutineFrames bounds the depth of calls in one.
	coroutineFrames = 200
)

var errAbandoned = errors.New("the script has ended")

// coroutine is a Lua thread on a goroutine of its own, which runs only while its
// resumer waits. gopher-lua's own cannot be unwound from outside.
type coroutine struct {
	body   *lua.LFunction
	status lua.LString
	// passed holds the values of the latest resume, yield or return.
	passed []lua.LValue
	thrown lua.LValue

	resume func() (struct{}, bool)
	yield  func(struct{}) bool
	stop   func()
	// nesting is the VM's while the body runs outside any protected call.
	nesting int
}

const (
	suspended lua.LString = "suspended"
	running   lua.LString = "running"
	normal    lua.LString = "normal"
	dead      lua.LString = "dead"
)

func (c *coroutine) String() string       { return "thread: " + c.body.String()[len("function: "):] }
func (c *coroutine) Type() lua.LValueType { return lua.LTThread }

type coroutines struct {
	running *coroutine
	begun   map[*coroutine]struct{}
}

func coroutineFunctions() map[string]lua.LGFunction {
	return map[string]lua.LGFunction{
		"create": func(l *lua.LState) int { return Return(l, newCoroutine(l)) },
		"status": func(l *lua.LState) int { return Return(l, checkCoroutine(l).status) },
		"yield":  yield,
		"running": func(l *lua.LState) int {
			if c := vmOf(l).coroutines.running; c != nil {
				return Return(l, c)
			}
			return Return(l, lua.LNil)
		},
		"resume": func(l *lua.LState) int {
			c := checkCoroutine(l)
			if thrown := c.run(l, 2); thrown != nil {
				return Return(l, lua.LFalse, thrown)
			}
			return Return(l, lua.LTrue) + Return(l, c.passed...)
		},
		"wrap": func(l *lua.LState) int {
			c := newCoroutine(l)
			return Return(l, Func(func(l *lua.LState) int {
				if thrown := c.run(l, 1); thrown != nil {
					l.SetTop(0)
					l.Push(thrown)
					return baseError(l)
				}
				return Return(l, c.passed...)
			}))
		},
	}
}

func newCoroutine(l *lua.LState) *coroutine {
	body, ok := l.Get(1).(*lua.LFunction)
	if !ok || body.IsG {
		ArgError(l, 1, "Lua function expected")
	}
	return &coroutine{body: body, status: suspended}
}

func checkCoroutine(l *lua.LState) *coroutine {
	c, ok := l.Get(1).(*coroutine)
	if !ok {
		ArgError(l, 1, "coroutine expected")
	}
	return c
}

func (c *coroutine) take(l *lua.LState, first int) {
	c.passed = c.passed[:0]
	for i := first; i <= l.GetTop(); i++ {
		c.passed = append(c.passed, l.Get(i))
	}
}

// run resumes c with the arguments from first on, and returns what it threw, or nil.
func (c *coroutine) run(l *lua.LState, first int) lua.LValue {
	vm := vmOf(l)
	switch {
	case c.status != suspended:
		return "cannot resume " + c.status + " coroutine"
	case vm.nesting >= maxNesting:
		return lua.LString("C stack overflow")
	case c.resume == nil && len(vm.coroutines.begun) >= maxCoroutines:
		return lua.LString("too many coroutines")
	case c.resume == nil:
		c.begin(vm)
	}
	c.take(l, first)
	outer := vm.coroutines.running
	if outer != nil {
		outer.status = normal
	}
	vm.nesting++
	vm.coroutines.running, c.status, c.nesting = c, running, vm.nesting
	if _, more := c.resume(); more {
		c.status = suspended
	}
	vm.nesting--
	if vm.coroutines.running, vm.current = outer, l; outer != nil {
		outer.status = running
	}
	if vm.stopped != nil {
		vm.stop(vm.stopped)
	}
	return c.thrown
}

func (c *coroutine) begin(vm *VM) {
	if vm.coroutines.begun == nil {
		vm.coroutines.begun = map[*coroutine]struct{}{}
	}
	vm.coroutines.begun[c] = struct{}{}
	c.resume, c.stop = iter.Pull(func(yield func(struct{}) bool) {
		c.yield = yield
		thread := vm.newThread(coroutineFrames)
		Return(thread, vm.entry, c.body)
		Return(thread, c.passed...)
		c.thrown, c.status = vm.protect(thread), dead
		c.take(thread, 1)
		delete(vm.coroutines.begun, c)
	})
}

func yield(l *lua.LState) int {
	vm := vmOf(l)
	c := vm.coroutines.running
	if c == nil || c.nesting != vm.nesting {
		return Throw(l, lua.LString("attempt to yield across metamethod/C-call boundary"))
	}
	c.take(l, 1)
	resumed := c.yield(struct{}{})
	if vm.current = l; !resumed {
		vm.stop(errAbandoned)
	}
	return Return(l, c.passed...)
}

// endCoroutines unwinds those that a run has left suspended.
func (vm *VM) endCoroutines() {
	for c := range vm.coroutines.begun {
		c.stop()
	}
}
