package sandbox

import (
	"math"
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

func stringFunctions() map[string]lua.LGFunction {
	return map[string]lua.LGFunction{
		"byte": stringByte, "char": stringChar, "rep": stringRep, "sub": stringSub, "format": format,
		"gmatch": gmatch, "gfind": gmatch, "gsub": gsub,
		"find":    func(l *lua.LState) int { return search(l, true) },
		"match":   func(l *lua.LState) int { return search(l, false) },
		"len":     func(l *lua.LState) int { return Return(l, lua.LNumber(len(CheckString(l, 1)))) },
		"lower":   transform(shiftLetters('A', 'a')),
		"upper":   transform(shiftLetters('a', 'A')),
		"reverse": transform(slices.Reverse),
		// Redis loads no compiled chunk, so all that can be done with one is to fail.
		"dump": func(l *lua.LState) int {
			checkFunction(l, 1)
			return Return(l, lua.LString("\x1bLua"))
		},
	}
}

func transform(change func([]byte)) lua.LGFunction {
	return func(l *lua.LState) int {
		s := CheckString(l, 1)
		Reserve(l, 2*len(s))
		b := []byte(s)
		change(b)
		return Return(l, lua.LString(b))
	}
}

func shiftLetters(from, to byte) func([]byte) {
	return func(b []byte) {
		for i, c := range b {
			if c-from < 26 {
				b[i] = c - from + to
			}
		}
	}
}

// absolute turns a position that may count from the end into one from the start.
func absolute(position, length int) int {
	if position < 0 {
		return max(position+length+1, 0)
	}
	return position
}

func slice(s string, first, last int) string {
	first, last = max(absolute(first, len(s)), 1), min(absolute(last, len(s)), len(s))
	if first > last {
		return ""
	}
	return s[first-1 : last]
}

func stringSub(l *lua.LState) int {
	return Return(l, lua.LString(slice(CheckString(l, 1), CheckInt(l, 2), OptInt(l, 3, -1))))
}

func stringByte(l *lua.LState) int {
	s, first := CheckString(l, 1), OptInt(l, 2, 1)
	s = slice(s, first, OptInt(l, 3, first))
	if len(s) >= MaxResults {
		return Errorf(l, "stack overflow (string slice too long)")
	}
	for i := range len(s) {
		l.Push(lua.LNumber(s[i]))
	}
	return len(s)
}

func stringChar(l *lua.LState) int {
	b := make([]byte, l.GetTop())
	for i := range b {
		c := CheckInt(l, i+1)
		if c < 0 || c > math.MaxUint8 {
			return ArgError(l, i+1, "invalid value")
		}
		b[i] = byte(c)
	}
	return Return(l, lua.LString(b))
}

func stringRep(l *lua.LState) int {
	s, n := CheckString(l, 1), max(CheckInt(l, 2), 0)
	const beyondAnyLimit = math.MaxInt / 2
	Reserve(l, int(min(float64(len(s))*float64(n), beyondAnyLimit)))
	return Return(l, lua.LString(strings.Repeat(s, n)))
}

// search is find and match.
func search(l *lua.LState, find bool) int {
	s, pattern := CheckString(l, 1), CheckString(l, 2)
	from := min(max(absolute(OptInt(l, 3, 1), len(s))-1, 0), len(s))
	if find && (lua.LVAsBool(l.Get(4)) || !strings.ContainsAny(pattern, "^$*+?.([%-")) {
		at := strings.Index(s[from:], pattern)
		if at < 0 {
			return Return(l, lua.LNil)
		}
		return Return(l, lua.LNumber(from+at+1), lua.LNumber(from+at+len(pattern)))
	}
	pattern, anchored := strings.CutPrefix(pattern, "^")
	m := newMatcher(l, s, pattern)
	for start := from; start <= len(s) && (!anchored || start == from); start++ {
		switch end := m.matchAt(start); {
		case end == noMatch:
		case !find:
			return m.pushCaptures(start, end)
		case m.level == 0:
			return Return(l, lua.LNumber(start+1), lua.LNumber(end))
		default:
			return Return(l, lua.LNumber(start+1), lua.LNumber(end)) + m.pushCaptures(start, end)
		}
	}
	return Return(l, lua.LNil)
}

func gmatch(l *lua.LState) int {
	m, from := newMatcher(l, CheckString(l, 1), CheckString(l, 2)), 0
	return Return(l, Func(func(l *lua.LState) int {
		m.l = l
		for start := from; start <= len(m.subject); start++ {
			if end := m.matchAt(start); end != noMatch {
				from = max(end, start+1)
				return m.pushCaptures(start, end)
			}
		}
		return 0
	}))
}

func gsub(l *lua.LState) int {
	s, replacement := CheckString(l, 1), l.Get(3)
	pattern, anchored := strings.CutPrefix(CheckString(l, 2), "^")
	if t := replacement.Type(); t != lua.LTFunction && t != lua.LTTable {
		template, ok := ToString(replacement)
		if !ok {
			return ArgError(l, 3, "string/function/table expected")
		}
		replacement = lua.LString(template)
	}
	m, out := newMatcher(l, s, pattern), NewBuffer(l)
	count, copied := 0, 0
	for at, most := 0, OptInt(l, 4, len(s)+1); count < most && at <= len(s); {
		end := m.matchAt(at)
		if end != noMatch {
			out.Add(s[copied:at])
			m.replace(out, replacement, at, end)
			count, copied = count+1, end
		}
		if at = max(end, at+1); anchored {
			break
		}
	}
	out.Add(s[copied:])
	return Return(l, out.Value(), lua.LNumber(count))
}

// replace adds what takes the place of one match.
func (m *matcher) replace(out *Buffer, replacement lua.LValue, start, end int) {
	l := m.l
	var value lua.LValue
	switch r := replacement.(type) {
	case lua.LString:
		m.expand(out, string(r), start, end)
		return
	case *lua.LTable:
		value = lookUp(l, r, m.capture(0, start, end))
	default:
		l.Push(r)
		l.Call(m.pushCaptures(start, end), 1)
		value = l.Get(-1)
		l.Pop(1)
	}
	switch text, ok := ToString(value); {
	case ok:
		out.Add(text)
	case lua.LVIsFalse(value):
		out.Add(m.subject[start:end])
	default:
		Errorf(l, "invalid replacement value (a %s)", value.Type())
	}
}

func (m *matcher) expand(out *Buffer, template string, start, end int) {
	for {
		Spend(m.l, 1)
		plain, rest, found := strings.Cut(template, "%")
		if out.Add(plain); !found {
			return
		}
		switch c := byteAt(rest, 0); {
		case c == '0':
			out.Add(m.subject[start:end])
		case isDigit(c):
			out.Add(Describe(m.capture(int(c-'1'), start, end)))
		default:
			out.AddBytes(c)
		}
		template = rest[min(1, len(rest)):]
	}
}

// byteAt reads a string as C does, with a zero at its end.
func byteAt(s string, i int) byte {
	if i < len(s) {
		return s[i]
	}
	return 0
}

func isDigit(c byte) bool { return c-'0' < 10 }
