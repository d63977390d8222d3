package script

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/server/rdb"
)

// fixedHost gives every call the same reply. Package server tests scripts with
// the real one.
type fixedHost struct{ reply []byte }

func (h fixedHost) Call(*Run, [][]byte) []byte {
	if len(h.reply) == 0 {
		panic("a broken invariant")
	}
	return h.reply
}

func (fixedHost) Allows([][]byte) (allowed, known bool) { return true, true }
func (fixedHost) Running(*Run, time.Duration) error     { return nil }
func (fixedHost) Replicate([][]byte)                    {}
func (fixedHost) Obeys() bool                           { return false }
func (fixedHost) Log(int, string)                       {}

// serve returns a function that runs a command, and gives its reply in RESP3.
func serve(t testing.TB, reply string) func(args ...[]byte) []byte {
	s := New(fixedHost{[]byte(reply)})
	s.SetMemoryLimit(64 << 20)
	table := command.NewTable(func(h command.Builtin) Handler { return Handler(h) }, s.Commands())
	w := &resp.Writer{RESP3: true}
	return func(args ...[]byte) []byte {
		spec, err := table.Resolve(args)
		if err != nil {
			t.Fatal(err)
		}
		w.Buf = w.Buf[:0]
		spec.Handler(w, args)
		return w.Buf
	}
}

func words(line string) [][]byte { return bytes.Split([]byte(line), []byte("|")) }

func TestRepliesSurviveTheTripThroughLua(t *testing.T) {
	for _, reply := range []string{
		"+OK;", "-CODE text;", ":-7;", "$3;a\rb;", "_;", "#t;", "#f;", ",1.5;", ",-inf;", "(12345678901234567890;", "=5;mkd:a;",
		"*2;*0;:1;", "%1;$1;k;~1;:1;",
	} {
		reply = strings.ReplaceAll(reply, ";", "\r\n")
		if got := serve(t, reply)(words("EVAL|redis.setresp(3) return redis.pcall('any')|0")...); string(got) != reply {
			t.Errorf("%q became %q", reply, got)
		}
	}
}

func TestScriptCannotHideTheHostsPanic(t *testing.T) {
	defer func() {
		if cause := fmt.Sprint(recover()); !strings.Contains(cause, "a broken invariant") {
			t.Fatalf("recovered %s", cause)
		}
	}()
	serve(t, "")(words("EVAL|pcall(redis.call, 'any') return 1|0")...)
}

// A payload with a sound checksum is taken whole, or changes nothing.
func FuzzRestore(f *testing.F) {
	const register = "\nredis.register_function('%', function() end)"
	library := func(name string) string { return "#!lua name=" + name + strings.Replace(register, "%", name, 1) }
	f.Add(library("a"), library("b"))
	f.Add(library("a"), library("first"))
	f.Add(library("a"), "#!lua name=x flags=1\n")
	f.Fuzz(func(t *testing.T, one, another string) {
		do := serve(t, "")
		do(words("FUNCTION|LOAD|" + library("first"))...)
		reply := string(do(append(words("FUNCTION|RESTORE"), rdb.DumpLibraries([]string{one, another}))...))
		want := "*1\r\n"
		if reply == "+OK\r\n" {
			want = "*3\r\n"
		}
		if got := do(words("FUNCTION|LIST")...); !bytes.HasPrefix(got, []byte(want)) || strings.Contains(reply, "internal error") {
			t.Fatalf("after %q the libraries are %q", reply, got)
		}
	})
}

func BenchmarkEval(b *testing.B) {
	for name, c := range map[string]struct{ script, reply string }{
		"empty": {"return 1", ""},
		"get":   {"return redis.call('get', KEYS[1])", "$5\r\nvalue\r\n"},
		"set":   {"return redis.call('set', KEYS[1], ARGV[1])", "+OK\r\n"},
		"index": {"local a, s = {3,1,4,1,5,9,2,6}, 0 for i = 1, #a do for j = 1, #a do s = s + a[i] * a[j] end end return s", ""},
		"loop":  {"local t = {} for i = 1, 100 do t[i] = redis.call('incr', KEYS[1] .. i) end return #t", ":1\r\n"},
	} {
		b.Run(name, func(b *testing.B) {
			do, args := serve(b, c.reply), words("EVAL|"+c.script+"|1|key|value")
			b.ReportAllocs()
			for b.Loop() {
				do(args...)
			}
		})
	}
}
