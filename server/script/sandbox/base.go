package sandbox

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

func baseFunctions() map[string]lua.LGFunction {
	nextItem := Func(ipairsStep)
	return map[string]lua.LGFunction{
		"assert": baseAssert, "error": baseError, "pcall": pcall, "xpcall": xpcall,
		"tonumber": toNumber, "tostring": toString, "select": baseSelect, "unpack": unpack, "next": new(traversal).step,
		"getmetatable": getMetatable, "setmetatable": setMetatable, "getfenv": getfenv, "setfenv": setfenv,
		"loadstring": loadString, "load": load, "collectgarbage": collectGarbage, "rawset": rawSet,
		"gcinfo":   func(l *lua.LState) int { return Return(l, lua.LNumber(vmOf(l).kilobytes())) },
		"type":     func(l *lua.LState) int { return Return(l, typeNames[CheckAny(l, 1).Type()]) },
		"pairs":    func(l *lua.LState) int { return Return(l, Func(new(traversal).step), checkTable(l, 1), lua.LNil) },
		"ipairs":   func(l *lua.LState) int { return Return(l, nextItem, checkTable(l, 1), lua.LNumber(0)) },
		"rawget":   func(l *lua.LState) int { return Return(l, Get(checkTable(l, 1), CheckAny(l, 2))) },
		"rawequal": func(l *lua.LState) int { return Return(l, lua.LBool(CheckAny(l, 1) == CheckAny(l, 2))) },
	}
}

// typeNames saves type an allocation.
var typeNames = func() (names [lua.LTChannel]lua.LValue) {
	for t := range names {
		names[t] = lua.LString(lua.LValueType(t).String())
	}
	return names
}()

func baseAssert(l *lua.LState) int {
	switch {
	case lua.LVAsBool(CheckAny(l, 1)):
		return l.GetTop()
	case l.Get(2) == lua.LNil:
		return Errorf(l, "assertion failed!")
	}
	return Errorf(l, "%s", CheckString(l, 2))
}

func baseError(l *lua.LState) int {
	value, level := l.Get(1), OptInt(l, 2, 1)
	if text, ok := ToString(value); ok && level > 0 {
		Reserve(l, len(text))
		value = lua.LString(frameAt(l, level).position().prefix() + text)
	}
	return Throw(l, value)
}

// try calls the first argument with the next n on a thread of its own. It pushes
// true and the results, or returns what was thrown.
func try(l *lua.LState, n int) lua.LValue {
	vm := vmOf(l)
	if vm.nesting >= maxNesting {
		return lua.LString("C stack overflow")
	}
	thread := vm.takeThread()
	defer vm.returnThread(thread)
	for i := range n + 1 {
		thread.Push(l.Get(i + 1))
	}
	thrown := vm.protect(thread)
	if vm.stopped != nil {
		vm.stop(vm.stopped)
	}
	if thrown == nil {
		l.SetTop(0)
		l.Push(lua.LTrue)
		thread.XMoveTo(l, thread.GetTop())
	}
	return thrown
}

// pcall gives a script the text of an error reply, and not its table, as Redis does.
func pcall(l *lua.LState) int {
	CheckAny(l, 1)
	thrown := try(l, l.GetTop()-1)
	if thrown == nil {
		return l.GetTop()
	}
	if t, ok := thrown.(*lua.LTable); ok && lua.LVCanConvToString(t.RawGetString("err")) {
		thrown = t.RawGetString("err")
	}
	return Return(l, lua.LFalse, thrown)
}

func xpcall(l *lua.LState) int {
	handler := CheckAny(l, 2)
	thrown := try(l, 0)
	if thrown == nil {
		return l.GetTop()
	}
	l.Replace(1, handler)
	l.Replace(2, thrown)
	if try(l, 1) != nil {
		return Return(l, lua.LFalse, lua.LString("error in error handling"))
	}
	return Return(l, lua.LFalse, l.Get(2))
}

func toNumber(l *lua.LState) int {
	base := OptInt(l, 2, 10)
	if base == 10 {
		if f, ok := ToNumber(CheckAny(l, 1)); ok {
			return Return(l, lua.LNumber(f))
		}
		return Return(l, lua.LNil)
	}
	digits := strings.ToLower(strings.Trim(CheckString(l, 1), spaces))
	if base < 2 || base > 36 {
		return ArgError(l, 2, "base out of range")
	}
	digits, negative := strings.CutPrefix(digits, "-")
	if digits = strings.TrimPrefix(digits, "+"); base == 16 {
		digits = strings.TrimPrefix(digits, "0x")
	}
	n, err := strconv.ParseUint(digits, base, 64)
	switch {
	case errors.Is(err, strconv.ErrSyntax):
		return Return(l, lua.LNil)
	case negative && err == nil:
		n = -n // as strtoul does
	}
	return Return(l, lua.LNumber(n))
}

func toString(l *lua.LState) int {
	v := CheckAny(l, 1)
	if method := metamethod(v, "__tostring"); method != lua.LNil {
		return Return(l, call(l, method, v))
	}
	return Return(l, lua.LString(Describe(v)))
}

// Describe is tostring without metamethods.
func Describe(v lua.LValue) string {
	if s, ok := ToString(v); ok {
		return s
	}
	if u, ok := v.(*lua.LUserData); ok && u.Value == nil {
		return "userdata: (nil)"
	}
	return v.String()
}

func baseSelect(l *lua.LState) int {
	count := l.GetTop() - 1
	if s, ok := l.Get(1).(lua.LString); ok && strings.HasPrefix(string(s), "#") {
		return Return(l, lua.LNumber(count))
	}
	i := CheckInt(l, 1)
	if i < 0 {
		i += count + 1
	}
	if i < 1 {
		return ArgError(l, 1, "index out of range")
	}
	return max(count-i+1, 0)
}

func unpack(l *lua.LState) int {
	t := checkTable(l, 1)
	first, last := OptInt(l, 2, 1), OptInt(l, 3, t.Len())
	n := max(last-first+1, 0)
	if n+l.GetTop() > MaxResults {
		return Errorf(l, "too many results to unpack")
	}
	Spend(l, n)
	for i := range n {
		l.Push(GetInt(t, first+i))
	}
	return n
}

func ipairsStep(l *lua.LState) int {
	i := CheckInt(l, 2) + 1
	if v := GetInt(checkTable(l, 1), i); v != lua.LNil {
		return Return(l, lua.LNumber(i), v)
	}
	return 0
}

func rawSet(l *lua.LState) int {
	t := checkTable(l, 1)
	checkWritable(l, t, 0)
	Set(l, t, CheckAny(l, 2), CheckAny(l, 3))
	return Return(l, t)
}

func getMetatable(l *lua.LState) int {
	meta := l.GetMetatable(CheckAny(l, 1))
	if meta == vmOf(l).frozenMeta {
		meta = lua.LNil
	}
	return Return(l, meta)
}

func setMetatable(l *lua.LState) int {
	t, meta := checkTable(l, 1), l.Get(2)
	if l.GetTop() < 2 || (meta != lua.LNil && meta.Type() != lua.LTTable) {
		return ArgError(l, 2, "nil or table expected")
	}
	if metamethod(t, "__metatable") != lua.LNil {
		return Errorf(l, "cannot change a protected metatable")
	}
	checkWritable(l, t, 0)
	t.Metatable = meta
	return Return(l, t)
}

// functionAt returns the function that the first argument is, or gives the level of.
func functionAt(l *lua.LState) *lua.LFunction {
	if fn, ok := l.Get(1).(*lua.LFunction); ok {
		return fn
	}
	level := OptInt(l, 1, 1)
	if level < 0 {
		ArgError(l, 1, "level must be non-negative")
	}
	fn := frameAt(l, level).fn
	if fn == nil {
		ArgError(l, 1, "invalid level")
	}
	return fn
}

func getfenv(l *lua.LState) int {
	if fn := functionAt(l); !fn.IsG {
		return Return(l, fn.Env)
	}
	return Return(l, vmOf(l).Globals)
}

func setfenv(l *lua.LState) int {
	env, fn := checkTable(l, 2), functionAt(l)
	if fn.IsG {
		return Errorf(l, "'setfenv' cannot change environment of given object")
	}
	fn.Env = env
	return Return(l, fn)
}

func loadString(l *lua.LState) int {
	source := CheckString(l, 1)
	return loadChunk(l, source, source)
}

func load(l *lua.LState) int {
	reader, source := checkFunction(l, 1), NewBuffer(l)
	for source.Len() <= MaxSource {
		piece := call(l, reader)
		text, ok := ToString(piece)
		if !ok && piece != lua.LNil {
			return Return(l, lua.LNil, lua.LString("reader function must return a string"))
		}
		if text == "" {
			break
		}
		source.Add(text)
	}
	return loadChunk(l, string(source.Value()), "=(load)")
}

func loadChunk(l *lua.LState, source, name string) int {
	if l.Get(2) != lua.LNil {
		name = CheckString(l, 2)
	}
	vm := vmOf(l)
	Spend(l, quantum)
	fn, err := vm.compile(source, chunkName(name), vm.Globals, false)
	if err != nil {
		return Return(l, lua.LNil, lua.LString(err.Error()))
	}
	return Return(l, fn)
}

// chunkName returns how errors name a chunk.
func chunkName(name string) string {
	const longest = 43
	if len(name) > 1 && (name[0] == '=' || name[0] == '@') {
		return name[1:min(len(name), 60)]
	}
	shown, _, _ := strings.Cut(name[:min(len(name), longest)], "\n")
	if shown != name {
		shown += "..."
	}
	return `[string "` + shown + `"]`
}

// collectGarbage leaves collecting to Go, for it would stall the whole server.
func collectGarbage(l *lua.LState) int {
	option := "collect"
	if l.Get(1) != lua.LNil {
		option = CheckString(l, 1)
	}
	switch option {
	case "count":
		return Return(l, lua.LNumber(vmOf(l).kilobytes()))
	case "step":
		return Return(l, lua.LTrue)
	case "collect", "stop", "restart", "setpause", "setstepmul":
		return Return(l, lua.LNumber(0))
	}
	return ArgError(l, 1, fmt.Sprintf("invalid option '%.80s'", option))
}

// kilobytes returns how much the heap has grown during the run.
func (m *meter) kilobytes() int64 {
	m.measure(0)
	return max(heapSize()-m.baseline, 0) >> 10
}
