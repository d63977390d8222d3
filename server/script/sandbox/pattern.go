package sandbox

import (
	"strings"

	lua "github.com/yuin/gopher-lua"
)

const (
	maxCaptures = 32
	// maxChoices bounds the points of a match that it may have to return to.
	maxChoices = 5000

	noMatch = -1
	// These stand for a capture's end.
	stillOpen    = -1
	onlyPosition = -2
)

// matcher matches one of Lua's patterns by backtracking. That can take
// exponential time, so it counts its steps.
type matcher struct {
	l                *lua.LState
	meter            *meter
	subject, pattern string
	depth            int
	level            int // how many captures have begun
	captures         [maxCaptures]struct{ start, end int }
}

func newMatcher(l *lua.LState, subject, pattern string) *matcher {
	pattern, _, _ = strings.Cut(pattern, "\x00") // in Lua 5.1 a pattern is a C string
	return &matcher{l: l, meter: &vmOf(l).meter, subject: subject, pattern: pattern}
}

// matchAt returns the end of the match that begins at start, or noMatch.
func (m *matcher) matchAt(start int) int {
	m.level, m.depth = 0, 0
	return m.try(start, 0)
}

// try matches the pattern from p on against the subject from s on.
func (m *matcher) try(s, p int) int {
	if m.depth++; m.depth > maxChoices {
		Errorf(m.l, "pattern too complex")
	}
	for s != noMatch && p < len(m.pattern) {
		m.meter.spend(1)
		s, p = m.step(s, p)
	}
	m.depth--
	return s
}

// step matches one item. One that involves a choice also matches all that follows.
func (m *matcher) step(s, p int) (nextS, nextP int) {
	done := len(m.pattern)
	switch c, following := m.pattern[p], byteAt(m.pattern, p+1); {
	case c == '(' && following == ')':
		return m.open(s, p+2, onlyPosition), done
	case c == '(':
		return m.open(s, p+1, stillOpen), done
	case c == ')':
		return m.close(s, p+1), done
	case c == '$' && p+1 == done:
		if s != len(m.subject) {
			return noMatch, done
		}
		return s, done
	case c == '%' && following == 'b':
		return m.balanced(s, p+2), p + 4
	case c == '%' && following == 'f':
		return m.frontier(s, p+2)
	case c == '%' && isDigit(following):
		return m.repeated(s, int(following)-'1'), p + 2
	}
	end := m.classEnd(p)
	class := m.pattern[p:end]
	switch byteAt(m.pattern, end) {
	case '?':
		return m.longest(s, class, end+1, 0, 1), done
	case '*':
		return m.longest(s, class, end+1, 0, len(m.subject)), done
	case '+':
		return m.longest(s, class, end+1, 1, len(m.subject)), done
	case '-':
		return m.shortest(s, class, end+1), done
	}
	if !m.has(s, class) {
		return noMatch, done
	}
	return s + 1, end
}

func (m *matcher) longest(s int, class string, rest, least, most int) int {
	n := 0
	for n < most && m.has(s+n, class) {
		n++
	}
	for ; n >= least; n-- {
		if end := m.try(s+n, rest); end != noMatch {
			return end
		}
	}
	return noMatch
}

func (m *matcher) shortest(s int, class string, rest int) int {
	for ; ; s++ {
		if end := m.try(s, rest); end != noMatch || !m.has(s, class) {
			return end
		}
	}
}

func (m *matcher) open(s, p, kind int) int {
	if m.level == maxCaptures {
		Errorf(m.l, "too many captures")
	}
	m.captures[m.level].start, m.captures[m.level].end = s, kind
	m.level++
	end := m.try(s, p)
	if end == noMatch {
		m.level--
	}
	return end
}

func (m *matcher) close(s, p int) int {
	for i := m.level - 1; i >= 0; i-- {
		if c := &m.captures[i]; c.end == stillOpen {
			c.end = s
			end := m.try(s, p)
			if end == noMatch {
				c.end = stillOpen
			}
			return end
		}
	}
	return Errorf(m.l, "invalid pattern capture")
}

// balanced is %b.
func (m *matcher) balanced(s, p int) int {
	if p+1 >= len(m.pattern) {
		Errorf(m.l, "unbalanced pattern")
	}
	left, right := m.pattern[p], m.pattern[p+1]
	if s >= len(m.subject) || m.subject[s] != left {
		return noMatch
	}
	for depth := 1; s+1 < len(m.subject); {
		m.meter.spend(1)
		switch s++; m.subject[s] {
		case right:
			if depth--; depth == 0 {
				return s + 1
			}
		case left:
			depth++
		}
	}
	return noMatch
}

// frontier is %f.
func (m *matcher) frontier(s, p int) (nextS, nextP int) {
	if byteAt(m.pattern, p) != '[' {
		Errorf(m.l, "missing '[' after '%%f' in pattern")
	}
	end := m.classEnd(p)
	var before byte
	if s > 0 {
		before = m.subject[s-1]
	}
	if set := m.pattern[p:end]; inSet(before, set) || !inSet(byteAt(m.subject, s), set) {
		return noMatch, end
	}
	return s, end
}

// repeated is %1 to %9.
func (m *matcher) repeated(s, i int) int {
	if i < 0 || i >= m.level || m.captures[i].end == stillOpen {
		Errorf(m.l, "invalid capture index")
	}
	c := m.captures[i]
	if c.end == onlyPosition {
		return noMatch
	}
	if m.meter.spend((c.end - c.start) / bytesPerStep); !strings.HasPrefix(m.subject[s:], m.subject[c.start:c.end]) {
		return noMatch
	}
	return s + c.end - c.start
}

// classEnd returns where the class of characters that begins at p ends.
func (m *matcher) classEnd(p int) int {
	switch m.pattern[p] {
	case '%':
		if p+1 == len(m.pattern) {
			Errorf(m.l, "malformed pattern (ends with '%%')")
		}
		return p + 2
	case '[':
		if p++; byteAt(m.pattern, p) == '^' {
			p++
		}
		for first := p; p < len(m.pattern); p++ {
			if m.pattern[p] == '%' {
				p++
			} else if m.pattern[p] == ']' && p > first {
				m.meter.spend(p - first)
				return p + 1
			}
		}
		Errorf(m.l, "malformed pattern (missing ']')")
	}
	return p + 1
}

// has reports whether the subject has a character of the class at s.
func (m *matcher) has(s int, class string) bool {
	if s >= len(m.subject) {
		return false
	}
	m.meter.spend(len(class))
	switch c := m.subject[s]; class[0] {
	case '.':
		return true
	case '%':
		return inClass(c, class[1])
	case '[':
		return inSet(c, class)
	default:
		return c == class[0]
	}
}

func inSet(c byte, bracketed string) bool {
	set, negated := strings.CutPrefix(bracketed[1:len(bracketed)-1], "^")
	for i := 0; i < len(set); i++ {
		found := set[i] == c
		if set[i] == '%' {
			i++
			found = inClass(c, byteAt(set, i))
		} else if i+2 < len(set) && set[i+1] == '-' {
			found = set[i] <= c && c <= set[i+2]
			i += 2
		}
		if found {
			return !negated
		}
	}
	return negated
}

func inClass(c, name byte) bool {
	const caseBit = 'a' - 'A'
	letter := c|caseBit-'a' < 26
	var in bool
	switch name | caseBit {
	case 'a':
		in = letter
	case 'c':
		in = c < ' ' || c == 0x7f
	case 'd':
		in = isDigit(c)
	case 'l':
		in = c-'a' < 26
	case 'p':
		in = c > ' ' && c < 0x7f && !letter && !isDigit(c)
	case 's':
		in = c == ' ' || c-'\t' <= '\r'-'\t'
	case 'u':
		in = c-'A' < 26
	case 'w':
		in = letter || isDigit(c)
	case 'x':
		in = isDigit(c) || c|caseBit-'a' < 6
	case 'z':
		in = c == 0
	default:
		return c == name
	}
	return in == (name&caseBit != 0)
}

// capture returns capture i of the match from start to end, which is itself the
// only capture of a pattern that has none.
func (m *matcher) capture(i, start, end int) lua.LValue {
	if i >= m.level {
		if i > 0 {
			Errorf(m.l, "invalid capture index")
		}
		return lua.LString(m.subject[start:end])
	}
	c := m.captures[i]
	switch c.end {
	case stillOpen:
		Errorf(m.l, "unfinished capture")
	case onlyPosition:
		return lua.LNumber(c.start + 1)
	}
	return lua.LString(m.subject[c.start:c.end])
}

func (m *matcher) pushCaptures(start, end int) int {
	n := max(m.level, 1)
	for i := range n {
		m.l.Push(m.capture(i, start, end))
	}
	return n
}
