package sandbox

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

var randomScripts = flag.Int("scripts", 150, "how many random scripts to compare")

// scriptMaker writes scripts that use t[k] wherever an expression may stand.
type scriptMaker struct{ *rand.Rand }

// fill picks one of forms, and puts an expression in place of each ?.
func (m scriptMaker) fill(depth int, forms ...string) string {
	form := forms[m.IntN(len(forms))]
	for strings.Contains(form, "?") {
		form = strings.Replace(form, "?", m.expression(depth), 1)
	}
	return form
}

func (m scriptMaker) expression(depth int) string {
	if depth == 0 || m.IntN(4) == 0 {
		return m.fill(0, "t[one]", "t[no]", "t[far]", "t[gap]", "t[one + 1]", "t[#t]", "box.t[one]", "t[900]", "a", "b", "nil", "true", "false", "7")
	}
	return m.fill(depth-1, "(? and ?)", "(? or ?)", "(? and ? or ?)", "(not ?)", "(? == ?)", "(? ~= ?)", "id(?)", "({?, ?})[two]", "({x = ?}).x",
		"({[t[one]] = ?})[t[one]]", "(t[one] + t[far])", "(-t[far])", "(t[one] < t[far])", "(t[one] .. t[far])", "all[one].x", "all[one][one]",
		"all[two](?)", "all[far]:len()", "#all[far]", "all[far]:rep(t[one])", "(function(t) return ? end)(t)", "(function() return ? end)()",
		"t[?]", "select(two, ?, ?)", "(?)")
}

func (m scriptMaker) script() string {
	var b strings.Builder
	b.WriteString(`local one, two, no, far, gap, out = 1, 2, 3, 900, 901, {}
local function id(...) return ... end
local function say(...) for i = 1, select('#', ...) do out[#out + 1] = tostring((select(i, ...))) end end
local t, all = {2, 5, false, [900] = 9}, {{4, x = 6}, id, [900] = 'text'}
local box = {t = t}
local function body(a, b)
`)
	for range 4 {
		b.WriteString(m.fill(3, "a = ?", "b = ?", "a, b = ?, ?", "local a = ?", "local b, a = ?, ?", "local a, b = ?", "box.x = ? say(box.x)", "say(?, ?)",
			"if ? then say(1) elseif ? then say(2) else say(3) end", "for i = t[one], t[far], t[two] do say(i, ?) end", "while ? do say(4) break end",
			"do local n = 0 repeat n = n + 1 until ? or n > 1 say(n) end", "for _, v in all[two](ipairs{?}) do say(v) end", "all[one].y = ? say(all[one].y)",
			"(function() a = ? end)()"))
		b.WriteString(";\nsay(a, b);\n")
	}
	b.WriteString(m.fill(2, "return ?", "return ?, ?"))
	b.WriteString("\nend\nsay(body(8, false))\nreturn table.concat(out, ' ')")
	return b.String()
}

// notPlain keeps a script from the quick form of t[k].
const notPlain = " -- setmetatable"

func TestBothFormsOfALookUpAgree(t *testing.T) {
	vm := newWorld()
	agree := func(script string) string {
		quick, careful := run(vm, unhurried(), script), run(vm, unhurried(), script+notPlain)
		if quick != careful {
			t.Errorf("%s\n got %s\nwant %s", script, quick, careful)
		}
		return careful
	}
	for _, object := range []string{"nil", "5", "true", "print", "'text'", "_VERSION", "math"} {
		for _, use := range []string{"t[k]", "u.t[k]", "t[k].x", "t[k]()", "t[k]:m()", "t[k] + 1", "#t[k]", "-t[k]", "t[k] .. 'x'", "t[k] < 1", "t[k][k]", "missing[k]"} {
			agree(fmt.Sprintf("local t, k = %s, 1 local u = {t = t} return %s", object, use))
			agree(fmt.Sprintf("local t, k = {%s}, 1 local u = {t = t} return type((%s))", object, use))
		}
	}
	for seed := 0; seed < *randomScripts && !t.Failed(); seed++ {
		script := scriptMaker{rand.New(rand.NewPCG(uint64(seed), 0))}.script()
		if result := agree(script); strings.HasPrefix(result, "!") {
			t.Errorf("%s\nfails: %s", script, result)
		}
	}
}

func TestAnIteratorMayBeAnyExpression(t *testing.T) {
	const setting = "local t, one, s = {5, 6, 7}, 1, '' local ways = {pairs} local function id(...) return ... end "
	for iterator, want := range map[string]string{
		"ways[one](t)":       "123",
		"id(pairs)(t)":       "123",
		"id(ways)[1](id(t))": "123",
		"next, t":            "123",
		"next, t, id(1)":     "23",
		"next, id(t, 2)":     "3",
		"id(next), id(t)":    "123",
		"(id(next, 1)), t":   "123",
	} {
		script := setting + "for k in " + iterator + " do s = s .. k end return s" + notPlain
		if got := run(newWorld(), unhurried(), script); got != want {
			t.Errorf("for k in %s\n got %s, want %s", iterator, got, want)
		}
	}
}
