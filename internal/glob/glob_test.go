package glob

import (
	"strings"
	"testing"
)

func TestMatch(t *testing.T) {
	for _, c := range []struct {
		pattern, s    string
		exact, folded bool
	}{
		{"", "", true, true},
		{"*", "", false, false},
		{"", "a", false, false},
		{"a**", "a", true, true},
		{"h?llo", "hello", true, true},
		{"h?llo", "hllo", false, false},
		{"*ab*c", "aaabxabc", true, true},
		{"*ab", "abx", false, false},
		{"h[ae]llo", "hAllo", false, true},
		{"h[^e]llo", "hEllo", true, false},
		{"[c-a]", "b", true, true},
		{"[A-C]", "b", false, true},
		{"[]", "a", false, false},
		{"[^]", "a", true, true},
		{"[ab", "b", true, true},
		{`[\]]`, "]", true, true},
		{`[\A]`, "a", false, false},
		{`\*`, "*", true, true},
		{`\*`, "a", false, false},
		{`a\`, `a\`, true, true},
		{"MAX*", "maxmemory", false, true},
		{strings.Repeat("a*", 200) + "b", strings.Repeat("a", 5000), false, false},
	} {
		if got := Match([]byte(c.pattern), []byte(c.s)); got != c.exact {
			t.Errorf("Match(%.20q, %.20q) = %v", c.pattern, c.s, got)
		}
		if got := MatchFold([]byte(c.pattern), []byte(c.s)); got != c.folded {
			t.Errorf("MatchFold(%.20q, %.20q) = %v", c.pattern, c.s, got)
		}
	}
}

// exhaustive tries every split at every star.
func exhaustive(pattern, s []byte) bool {
	switch {
	case len(pattern) == 0:
		return len(s) == 0
	case pattern[0] == '*':
		return exhaustive(pattern[1:], s) || len(s) > 0 && exhaustive(pattern, s[1:])
	case len(s) == 0:
		return false
	}
	width, ok := token(pattern, s[0], false)
	return ok && exhaustive(pattern[width:], s[1:])
}

func FuzzMatch(f *testing.F) {
	f.Add([]byte(`*a[b-d]*\?`), []byte("xaacac?"))
	f.Fuzz(func(t *testing.T, pattern, s []byte) {
		got := Match(pattern, s)
		if len(s) > 0 && len(s) <= 12 && len(pattern) <= 12 && got != exhaustive(pattern, s) {
			t.Fatalf("Match(%q, %q) = %v", pattern, s, got)
		}
	})
}
