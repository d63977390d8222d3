package sandbox

import (
	"iter"
	"maps"
	"math"
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

// Library returns a table of functions.
func Library(functions map[string]lua.LGFunction) *lua.LTable {
	t := NewTable(0, len(functions))
	for name, f := range sorted(functions) {
		t.RawSetString(name, Func(f))
	}
	return t
}

// sorted gives pairs the same order in every process.
func sorted[V any](m map[string]V) iter.Seq2[string, V] {
	return func(yield func(string, V) bool) {
		for _, key := range slices.Sorted(maps.Keys(m)) {
			if !yield(key, m[key]) {
				return
			}
		}
	}
}

// Return pushes a library function's results, and returns their number.
func Return(l *lua.LState, values ...lua.LValue) int {
	for _, v := range values {
		l.Push(v)
	}
	return len(values)
}

// ArgError raises an error about argument n. It does not return.
func ArgError(l *lua.LState, n int, problem string) int {
	name := "?"
	if caller := frameAt(l, 1); caller.inLua() {
		pc := caller.pc()
		if kind, quoted, ok := strings.Cut(caller.name(caller.instruction(pc).a, pc), " "); ok {
			if name = strings.Trim(quoted, "'"); kind == "method" {
				n--
			}
		}
	}
	return Errorf(l, "bad argument #%d to '%s' (%s)", n, name, problem)
}

func typeError(l *lua.LState, n int, want string) {
	got := "no value"
	if n <= l.GetTop() {
		got = l.Get(n).Type().String()
	}
	ArgError(l, n, want+" expected, got "+got)
}

// CheckAny returns argument n, which may be nil but not absent.
func CheckAny(l *lua.LState, n int) lua.LValue {
	if n > l.GetTop() {
		ArgError(l, n, "value expected")
	}
	return l.Get(n)
}

// CheckString returns argument n, which must be a string or a number.
func CheckString(l *lua.LState, n int) string {
	s, ok := ToString(l.Get(n))
	if !ok {
		typeError(l, n, "string")
	}
	Spend(l, len(s)/bytesPerStep)
	return s
}

// CheckNumber returns argument n, which must be a number or a string of one.
func CheckNumber(l *lua.LState, n int) float64 {
	f, ok := ToNumber(l.Get(n))
	if !ok {
		typeError(l, n, "number")
	}
	return f
}

// CheckInt is [CheckNumber] without the fraction. The result is small enough for
// sums of a few not to overflow.
func CheckInt(l *lua.LState, n int) int {
	const bound = math.MaxInt / 8
	return int(max(min(Truncate(CheckNumber(l, n)), bound), -bound))
}

// OptInt is [CheckInt] for an argument that may be nil or absent.
func OptInt(l *lua.LState, n, otherwise int) int {
	if l.Get(n) == lua.LNil {
		return otherwise
	}
	return CheckInt(l, n)
}

func checkTable(l *lua.LState, n int) *lua.LTable {
	t, ok := l.Get(n).(*lua.LTable)
	if !ok {
		typeError(l, n, "table")
	}
	return t
}

func checkFunction(l *lua.LState, n int) *lua.LFunction {
	f, ok := l.Get(n).(*lua.LFunction)
	if !ok {
		typeError(l, n, "function")
	}
	return f
}

// call calls fn, and returns its first result.
func call(l *lua.LState, fn lua.LValue, args ...lua.LValue) lua.LValue {
	l.Push(fn)
	l.Call(Return(l, args...), 1)
	result := l.Get(-1)
	l.Pop(1)
	return result
}
