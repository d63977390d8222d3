package sandbox

import (
	"errors"
	"runtime"
	"strings"
	"testing"
	"time"

	lua "github.com/yuin/gopher-lua"
)

const testMemory = 16 << 20

var errStop = errors.New("stopped")

// stopAfter ends a run at its nth check.
func stopAfter(n int) *Limits {
	return &Limits{Memory: testMemory, Check: func(time.Duration) error {
		if n--; n <= 0 {
			return errStop
		}
		return nil
	}}
}

func newWorld() *VM {
	vm := New()
	vm.Globals = vm.Strict(vm.NewGlobals())
	return vm
}

// run returns a script's result, or "!" and its error.
func run(vm *VM, limits *Limits, source string, args ...lua.LValue) string {
	fn, err := vm.Compile(source, "s", vm.Globals)
	if err != nil {
		return "!" + err.Error()
	}
	result, failure := vm.Run(limits, fn, args...)
	if failure != nil {
		return "!" + Describe(failure.Value)
	}
	return Describe(result)
}

// wantAll runs scripts one after another in one world, which must survive them.
func wantAll(t *testing.T, limits func() *Limits, want string, scripts ...string) {
	t.Helper()
	vm := newWorld()
	for _, script := range scripts {
		if got := run(vm, limits(), script); !strings.HasPrefix(got, "!") || !strings.Contains(got, want) {
			t.Errorf("%.120s\n got %.200s, want an error with %q", script, got, want)
		}
		if got := run(vm, unhurried(), "return ('a'):rep(2) .. select(2, pcall(math.abs, -1))"); got != "aa1" {
			t.Fatalf("%.120s\nleft the next script with %s", script, got)
		}
	}
}

func unhurried() *Limits { return &Limits{Memory: testMemory} }

func TestEndlessWorkCanBeStopped(t *testing.T) {
	wantAll(t, func() *Limits { return stopAfter(3) }, errStop.Error(),
		"while true do end",
		"local function f() return f() end f()",
		"while true do pcall(function() while true do end end) end",
		"xpcall(function() while true do end end, function() while true do end end)",
		"while true do coroutine.resume(coroutine.create(function() while true do end end)) end",
		"return string.find(('a'):rep(100), ('a*'):rep(50) .. 'b')",
		"return string.gsub(('('):rep(1e6), '%b()', '')",
		"table.insert({}, -1e15, 1)",
		"table.sort({1, 2}, function() while true do end end)",
		"load(function() while true do end end)",
	)
}

func TestMemoryIsBounded(t *testing.T) {
	wantAll(t, unhurried, ErrMemory.Error(),
		"return ('x'):rep(1e9)",
		"return ('xy'):rep(1e300 % 1 + 2^62)",
		"return pcall(string.rep, 'x', 1e9)",
		"local s = 'x' while true do s = s .. s end",
		"local t = {} for i = 1, math.huge do t[i] = i end",
		"local t while true do t = {t} end",
		"local s, t = ('x'):rep(1e6), {} for i = 1, 1e4 do t[i] = s end return table.concat(t)",
		"local s = ('x'):rep(1e5) return s:gsub('.', s)",
	)
}

func TestGarbageAndSparseKeysCostNothing(t *testing.T) {
	script := "local t = {[6e7] = 1} t[5e7] = 2 rawset(t, 4e7, 3) table.insert(t, 3e7, 4) " +
		"for i = 1, 100 do local s = ('x'):rep(1e6) end return #t + t[6e7] + t[5e7] + t[4e7] + t[3e7]"
	if got := run(newWorld(), unhurried(), script); got != "10" {
		t.Fatal(got)
	}
}

func TestRecursionEnds(t *testing.T) {
	roomy := func() *Limits { return &Limits{Memory: 1 << 30} }
	wantAll(t, roomy, "stack overflow",
		"local function f() return 1 + f() end f()",
		"local function f(...) return 1 + f(1, ...) end f()",
		"return setmetatable({}, {__index = function(t, k) return t[k] + 1 end})[100]",
		"local function f() string.gsub('a', 'a', f) end f()",
		"local function f() error(select(2, pcall(f)), 0) end f()",
		"local function f() coroutine.wrap(f)() end f()",
	)
	wantAll(t, roomy, "too complex", "return ('a'):rep(1e4):find(('a?'):rep(1e4))")
	wantAll(t, roomy, "too many coroutines", "while true do coroutine.wrap(function() coroutine.yield() end)() end")
}

func TestCompilingIsBounded(t *testing.T) {
	var constants strings.Builder
	for i := range 50_000 {
		constants.WriteString(Describe(lua.LNumber(i)) + ",")
	}
	wantAll(t, unhurried, "too many syntax levels", "return "+strings.Repeat("not ", 1e4)+"1", "return 1"+strings.Repeat("+1", 1e4),
		"return "+strings.Repeat("(", 1e6), "return "+strings.Repeat("a^", 5e5))
	wantAll(t, unhurried, "too complex", "return {"+constants.String()+"}", "return {"+strings.Repeat("1,", 30_000)+"}",
		"local a, b for i = 1, 2 do "+strings.Repeat("a=b ", 140_000)+"end")
	wantAll(t, unhurried, "longer than", strings.Repeat(" ", MaxSource+1))
	wantAll(t, unhurried, "no goto", "::a:: goto a")
}

func TestNothingSharedCanBeChanged(t *testing.T) {
	wantAll(t, unhurried, "readonly table",
		"x = 1", "pcall = nil", "function f() end", "local a a, x = 1, 2", "_G['x'] = 1", "string.rep = nil", "function math.abs() end",
		"rawset(string, 'rep', 1)", "setmetatable(_G, nil)", "setmetatable(table, {})", "table.insert(math, 1)", "table.sort(_G)",
		"getmetatable('').__index = {}", "getmetatable(_G).__index = nil", "getfenv(0).x = 1", "getfenv(pcall).x = 1",
		"setmetatable({}, {__newindex = string}).rep = 1", "loadstring('x = 1')()", "do local x end x = 1", "local x = function() x = 1 end x()",
	)
	wantAll(t, unhurried, "cannot change environment", "setfenv(0, {})", "setfenv(pcall, {})")
	wantAll(t, unhurried, "nonexistent global",
		"return os", "return io", "return debug", "return require", "return package", "return print", "return dofile", "return loadfile", "return channel")
}

func TestOwnEnvironmentCanBeChanged(t *testing.T) {
	if got := run(newWorld(), unhurried(), "setfenv(1, {x = 5}) y = x + 1 return y"); got != "6" {
		t.Fatal(got)
	}
}

func TestSeedEndsWithTheRun(t *testing.T) {
	vm, drawn := newWorld(), map[string]bool{}
	for range 3 {
		run(vm, unhurried(), "math.randomseed(1)")
		drawn[run(vm, unhurried(), "return math.random()")] = true
	}
	if len(drawn) == 1 {
		t.Fatal("one script has chosen the next one's numbers")
	}
}

func TestSuspendedCoroutinesEndWithTheRun(t *testing.T) {
	vm, before := newWorld(), runtime.NumGoroutine()
	const count = 100
	run(vm, unhurried(), "for i = 1, ... do coroutine.wrap(function() while true do coroutine.yield() end end)() end", lua.LNumber(count))
	if left := runtime.NumGoroutine() - before; left > count/2 {
		t.Fatalf("%d goroutines are left", left)
	}
}

func wantNoCrash(t *testing.T, got string) {
	if strings.Contains(got, "internal error") || strings.Contains(got, "cannot be compiled") {
		t.Fatal(got)
	}
}

func FuzzScript(f *testing.F) {
	f.Add("local t = {1, [20] = 2, x = ...} for k, v in pairs(t) do t[k], t.y = k .. v, #t end return unpack(t)")
	f.Add("local function f(a, ...) return a and f(...) or -a % 2 end repeat local x = pcall(f, '1') until x")
	f.Add("return coroutine.wrap(function() coroutine.yield(('%5s'):format(1):gsub('.', tostring)) end)()")
	vm := newWorld()
	f.Fuzz(func(t *testing.T, source string) {
		if !strings.Contains(source, "internal error") {
			wantNoCrash(t, run(vm, stopAfter(5), source))
		}
	})
}

func FuzzPatternsAndFormats(f *testing.F) {
	f.Add("f(a) 12", "^(%a)%b()%s*()([%d-]+)%f[%z]%1?$")
	f.Add("0x1p3", "%-+5.2d %#x %q %c %5.1s %g %%")
	vm := newWorld()
	const script = "local s, p = ... local function try(...) return tostring((select(2, pcall(...)))) end " +
		"return try(string.find, s, p) .. try(string.gsub, s, p, s) .. try(string.format, p, s, s, s, s) .. try(tonumber, s, #p)"
	f.Fuzz(func(t *testing.T, subject, pattern string) {
		if !strings.Contains(subject+pattern, "internal error") {
			wantNoCrash(t, run(vm, stopAfter(5), script, lua.LString(subject), lua.LString(pattern)))
		}
	})
}

func TestALookUpHappensOnce(t *testing.T) {
	const counted = "local n = 0 local t = set({}, {__index = function() n = n + 1 return n > 1 end}) local k = 100 "
	for script, want := range map[string]string{
		"local t, k = {[100] = 1, [200] = false, 2}, 100 k = t[k] return t[k] + t[k * 100] .. tostring(t[k * 200]) .. tostring(t[#t + 1])": "3falsenil",
		"local set = setmetatable " + counted + "return tostring(t[k]) .. n":                                                               "false1",
		"local set = _G['set' .. 'metatable'] " + counted + "return tostring(t[k]) .. n":                                                   "false1",
		"local set = getfenv()['set' .. 'metatable'] " + counted + "return tostring(t[k]) .. n":                                            "false1",
		"local set = loadstring('return set' .. 'metatable')() " + counted + "return tostring(t[k]) .. n":                                  "false1",
		"local set = setmetatable " + counted + "return tostring(loadstring('local t, k = ... return t[k]')(t, k)) .. n":                   "false1",
	} {
		if got := run(newWorld(), unhurried(), script); got != want {
			t.Errorf("%s\n got %s, want %s", script, got, want)
		}
	}
}
