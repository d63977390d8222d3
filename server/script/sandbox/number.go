package sandbox

import (
	"errors"
	"math"
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

// Digits is the precision with which Lua turns a number into a string.
const Digits = 14

const spaces = " \t\n\v\f\r"

// AppendNumber appends f as C's %g does with that precision.
func AppendNumber(b []byte, f float64, digits int) []byte {
	if name := nonFinite(f); name != "" {
		return append(b, name...)
	}
	if n := int64(f); float64(n) == f && n != 0 && digits >= Digits && math.Abs(f) < 1e14 {
		return strconv.AppendInt(b, n, 10)
	}
	return strconv.AppendFloat(b, f, 'g', digits, 64)
}

func nonFinite(f float64) (name string) {
	switch {
	case math.IsNaN(f):
		name = "nan"
	case math.IsInf(f, 0):
		name = "inf"
	default:
		return ""
	}
	if math.Signbit(f) {
		return "-" + name
	}
	return name
}

// ParseNumber reads what C's strtod reads, with white space around it.
func ParseNumber(s string) (float64, bool) {
	if f, ok := plainDigits(s); ok {
		return f, true
	}
	s = strings.Trim(s, spaces)
	if strings.Contains(s, "_") {
		return 0, false
	}
	if strings.ContainsAny(s, "xX") && !strings.ContainsAny(s, "pP") {
		s += "p0" // Go demands the exponent
	}
	if strings.EqualFold(s, "-nan") {
		return math.Copysign(math.NaN(), -1), true
	}
	f, err := strconv.ParseFloat(s, 64)
	return f, err == nil || errors.Is(err, strconv.ErrRange)
}

// plainDigits reads what most numbers in arguments and replies are: so few digits
// that a float64 holds them exactly.
func plainDigits(s string) (float64, bool) {
	const exactDigits = 15
	var n int64
	for i := range min(len(s), exactDigits) {
		if s[i]-'0' > 9 {
			return 0, false
		}
		n = n*10 + int64(s[i]-'0')
	}
	return float64(n), len(s) > 0 && len(s) <= exactDigits
}

// Truncate converts as C does on amd64, whatever this processor would do: what
// does not fit becomes the least integer.
func Truncate(f float64) int64 {
	if f >= math.MinInt64 && f < math.MaxInt64 {
		return int64(f)
	}
	return math.MinInt64
}

// Unsigned converts to an unsigned integer as C does on amd64.
func Unsigned(f float64) uint64 {
	if f >= 1<<63 {
		return uint64(Truncate(f-(1<<63))) ^ 1<<63
	}
	return uint64(Truncate(f))
}

// ToNumber converts a number, or a string of one.
func ToNumber(v lua.LValue) (float64, bool) {
	switch v := v.(type) {
	case lua.LNumber:
		return float64(v), true
	case lua.LString:
		return ParseNumber(string(v))
	}
	return 0, false
}

// ToString converts a string or a number.
func ToString(v lua.LValue) (string, bool) {
	switch v := v.(type) {
	case lua.LString:
		return string(v), true
	case lua.LNumber:
		var room [32]byte
		return string(AppendNumber(room[:0], float64(v), Digits)), true
	}
	return "", false
}

// stringArithmetic returns the metamethods that read strings as numbers. Left to
// itself, gopher-lua would read them as Go does, where "010" is 8.
func stringArithmetic() map[string]lua.LGFunction {
	methods := map[string]lua.LGFunction{}
	for event, op := range map[string]func(a, b float64) float64{
		"__add": func(a, b float64) float64 { return a + b },
		"__sub": func(a, b float64) float64 { return a - b },
		"__mul": func(a, b float64) float64 { return a * b },
		"__div": func(a, b float64) float64 { return a / b },
		"__mod": func(a, b float64) float64 { return a - float64(math.Floor(a/b)*b) },
		"__pow": math.Pow,
		"__unm": func(a, _ float64) float64 { return -a },
	} {
		methods[event] = func(l *lua.LState) int {
			left, right := l.Get(1), l.Get(l.GetTop())
			a, leftOK := ToNumber(left)
			b, rightOK := ToNumber(right)
			if leftOK && rightOK {
				return Return(l, lua.LNumber(op(a, b)))
			}
			if method := metamethod(right, event); method != lua.LNil {
				return Return(l, call(l, method, left, right))
			}
			if leftOK {
				return misused(l, arithmetic, 2, right)
			}
			return misused(l, arithmetic, 1, left)
		}
	}
	return methods
}
