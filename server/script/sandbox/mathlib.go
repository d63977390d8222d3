package sandbox

import (
	"math"
	"math/rand/v2"

	lua "github.com/yuin/gopher-lua"
)

func mathLibrary() *lua.LTable {
	const radian = math.Pi / 180
	functions := map[string]lua.LGFunction{
		"min":    extreme(func(a, b float64) bool { return a < b }),
		"max":    extreme(func(a, b float64) bool { return a > b }),
		"random": random,
		"randomseed": func(l *lua.LState) int {
			vmOf(l).random.seed(uint32(CheckInt(l, 1)))
			return 0
		},
		"modf": func(l *lua.LState) int {
			whole, fraction := math.Modf(CheckNumber(l, 1))
			if math.IsInf(whole, 0) {
				fraction = 0
			}
			return Return(l, lua.LNumber(whole), lua.LNumber(fraction))
		},
		"frexp": func(l *lua.LState) int {
			fraction, exponent := math.Frexp(CheckNumber(l, 1))
			return Return(l, lua.LNumber(fraction), lua.LNumber(exponent))
		},
		"ldexp": func(l *lua.LState) int { return Return(l, lua.LNumber(math.Ldexp(CheckNumber(l, 1), CheckInt(l, 2)))) },
	}
	for name, f := range map[string]func(float64) float64{
		"abs": math.Abs, "ceil": math.Ceil, "floor": math.Floor, "sqrt": math.Sqrt, "exp": math.Exp, "log": math.Log, "log10": log10,
		"sin": math.Sin, "cos": math.Cos, "tan": math.Tan, "asin": math.Asin, "acos": math.Acos, "atan": math.Atan,
		"sinh": math.Sinh, "cosh": math.Cosh, "tanh": math.Tanh,
		"deg": func(x float64) float64 { return x / radian },
		"rad": func(x float64) float64 { return x * radian },
	} {
		functions[name] = func(l *lua.LState) int { return Return(l, lua.LNumber(f(CheckNumber(l, 1)))) }
	}
	for name, f := range map[string]func(a, b float64) float64{"atan2": math.Atan2, "fmod": math.Mod, "mod": math.Mod, "pow": math.Pow} {
		functions[name] = func(l *lua.LState) int { return Return(l, lua.LNumber(f(CheckNumber(l, 1), CheckNumber(l, 2)))) }
	}
	t := Library(functions)
	t.RawSetString("pi", lua.LNumber(math.Pi))
	t.RawSetString("huge", lua.LNumber(math.Inf(1)))
	return t
}

// log10 is exact for powers of ten, as C's is and Go's is not.
func log10(x float64) float64 {
	result := math.Log10(x)
	if whole := math.Round(result); math.Abs(whole) < 309 && math.Pow10(int(whole)) == x {
		return whole
	}
	return result
}

func extreme(beats func(a, b float64) bool) lua.LGFunction {
	return func(l *lua.LState) int {
		best := CheckNumber(l, 1)
		for i := 2; i <= l.GetTop(); i++ {
			if f := CheckNumber(l, i); beats(f, best) {
				best = f
			}
		}
		return Return(l, lua.LNumber(best))
	}
}

// rand48 is POSIX's generator, which Redis uses on every system. A run that sets
// no seed gets a random one.
type rand48 struct {
	state  uint64
	seeded bool
}

func (r *rand48) seed(n uint32) { r.state, r.seeded = uint64(n)<<16|0x330e, true }

func (r *rand48) fraction() float64 {
	if !r.seeded {
		r.seed(rand.Uint32())
	}
	r.state = (r.state*0x5deece66d + 0xb) & (1<<48 - 1)
	return float64(r.state>>17%math.MaxInt32) / math.MaxInt32
}

func random(l *lua.LState) int {
	fraction, n := vmOf(l).random.fraction(), l.GetTop()
	low := 1
	switch n {
	case 0:
		return Return(l, lua.LNumber(fraction))
	case 1:
	case 2:
		low = CheckInt(l, 1)
	default:
		return Errorf(l, "wrong number of arguments")
	}
	high := CheckInt(l, n)
	if low > high {
		return ArgError(l, n, "interval is empty")
	}
	return Return(l, lua.LNumber(math.Floor(fraction*float64(high-low+1))+float64(low)))
}
