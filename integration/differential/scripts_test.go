package differential

import (
	_ "embed"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/picket-ha/picket/internal/lab"
	"github.com/picket-ha/picket/internal/lab/labtest"
	"github.com/picket-ha/picket/internal/resp"
)

//go:embed testdata/scripts.txt
var writtenScripts string

func TestWrittenScriptsMatchPeers(t *testing.T) {
	picket := labtest.Server(t, labtest.Picket(t))
	for name, find := range map[string]func(testing.TB) lab.System{"redis": labtest.Redis, "valkey": labtest.Valkey} {
		t.Run(name, func(t *testing.T) {
			peer := labtest.Server(t, find(t))
			for _, protocol := range []int{2, 3} {
				ours, theirs := dial(t, picket, protocol), dial(t, peer, protocol)
				for _, script := range lines(writtenScripts) {
					if got, want := ours.do("EVAL", script, "0"), theirs.do("EVAL", script, "0"); unbranded(got) != unbranded(want) {
						t.Errorf("RESP%d: %s\n got %s\nwant %s", protocol, script, unbranded(got), unbranded(want))
					}
				}
			}
		})
	}
}

// scriptFamily runs random programs, and scripts that pass commands on.
var scriptFamily = family{
	name: "scripts",
	forms: lines(`
eval <program> 0
eval <program> 0
eval <matching> 0 <subject> <luapattern>
eval <relay> 0 <command>
eval <relay> 0 <command>
eval_ro <relay> 0 <command>
eval <relay> <numkeys> <key> <command>`),
	pools: map[string]string{
		"numkeys": "1,1,1,-1,99,x",
		"command": "set <key> <value>,get <key>,incr <key>,del <key> <key>,mget <key> <key>,rpush <key> <value>,lrange <key> 0 -1," +
			"lpop <key>,zadd <key> 1.5 <text>,zrange <key> 0 -1 withscores,hset <key> f <int>,hgetall <key>,select <db>,ping,multi,nosuch",
	},
	invent: map[string]func(*generator) string{
		"program": randomProgram,
		"matching": func(g *generator) string {
			return g.pick("return {string.find(ARGV[1], ARGV[2])}", "return {string.gsub(ARGV[1], ARGV[2], '<%1>')}",
				"local r = {} for m in string.gmatch(ARGV[1], ARGV[2]) do r[#r + 1] = m end return r")
		},
		"subject": func(g *generator) string { return g.join(12, "a", "a", "b", "1", " ", "(", ")") },
		"luapattern": func(g *generator) string {
			return g.join(6, strings.Fields(`a b . %a %d %W [ab] [^a] * + - ? ^ $ ( ) (a*) () %1 %b() %f[a] [ %`)...)
		},
		"relay": func(g *generator) string {
			return g.pick("", "redis.setresp(3) ", "redis.pcall('incr', 'calls') ") + "return " +
				g.pick("redis.call(unpack(ARGV))", "{type(redis.pcall(unpack(ARGV))), redis.pcall(unpack(ARGV))}")
		},
	},
	agree: func(_ []string, got, want resp.Value) bool { return unbranded(got) == unbranded(want) },
}

// branding is what Valkey has changed in the errors of scripts.
var branding = regexp.MustCompile(`(Redis|Valkey) | for this .*call|Lua redis lib |[0-9a-f]{40}, `)

// unbranded shows all of a reply but that.
func unbranded(v resp.Value) string {
	if v.Kind == resp.KindError {
		v.Text = branding.ReplaceAllString(v.Text, "")
	}
	text := fmt.Sprintf("%c%q", v.Kind, v.Text)
	for _, elem := range v.Elems {
		text += " " + unbranded(elem)
	}
	return "(" + text + ")"
}

func (g *generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g *generator) join(most int, pieces ...string) (text string) {
	for range g.IntN(most + 1) {
		text += g.pick(pieces...)
	}
	return text
}

// randomProgram exercises the compiler. A statement that fails is skipped, since
// the written scripts check the words of errors.
func randomProgram(g *generator) string {
	var b strings.Builder
	b.WriteString("local a, b, c, t, n = 1, '2', nil, {3, x = 4}, 0 local function f(...) return ... end local g = f local function run(p, q) ")
	for range 1 + g.IntN(4) {
		b.WriteString(g.lua(luaStatements, 3) + " ")
	}
	b.WriteString("return p, q end local r = {pcall(run, 5)} if not r[1] then r[2] = nil end " +
		"r[4], r[5], r[6], r[7], r[8], r[9], r[10], r[11] = a, b, c, t[1], t[20], t.x, n, g() " +
		"for i = 1, 11 do r[i] = (type(r[i]) == 'table' or r[i] ~= r[i]) and 'opaque' or tostring(r[i]) end return r")
	return b.String()
}

// In these forms E is an expression, S a statement and V a variable. The first has no E or S.
var (
	luaStatements = []string{
		"V = V", "V = E", "V = E", "V, V = E, E", "V, V, V = f(E, E)", "local p, c = E V = p", "local q = E", "local a, q = E, E",
		"if E then S else S end", "if E then S elseif E then S end", "for i = 1, 2 do S end", "do S S end", "pcall(function() S S end)",
		"for _, c in ipairs({E, E}) do V = c end", "while E do S break end", "repeat local b = E S until b or true", "if E then return E, E end",
		"while E do S n = n + 1 if n > 5 then break end end", "repeat S n = n + 1 until n > 5 or E", "repeat if E then break end S until true",
		"local c = E g = function() return c end", "V = g()",
	}
	luaExpressions = []string{
		"V", "V", "K", "K", "E and E", "E or E", "E and E or E", "not E", "(E)", "(E == E)", "(E ~= E)", "(V < K)", "(V + K)", "(E .. '')",
		"(K .. V .. K)", "f(E)", "f(E, E)", "(f())", "({E, E})[2]", "({x = E}).x", "({[20] = E})[20]", "(function(a) return E end)(E)", "select('#', E, E)",
	}
)

func (g *generator) lua(forms []string, depth int) string {
	form := forms[0]
	if depth > 0 {
		form = g.pick(forms...)
	}
	var b strings.Builder
	for _, c := range form {
		switch c {
		case 'E':
			b.WriteString(g.lua(luaExpressions, depth-1))
		case 'S':
			fmt.Fprint(&b, g.lua(luaStatements, depth-1), ";")
		case 'V':
			b.WriteString(g.pick("a", "b", "c", "p", "q", "t[1]", "t[20]", "t.x"))
		case 'K':
			b.WriteString(g.pick("1", "7", "0.25", "'3'", "'s'", "true", "false", "nil"))
		default:
			b.WriteRune(c)
		}
	}
	return b.String()
}
