package acl

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/internal/conf"
	"github.com/picket-ha/picket/internal/group"
)

var commands = func() *Commands {
	type spec = command.Spec[command.Builtin]
	one := command.Keys{First: 1, Last: 1, Step: 1}
	return Describe(command.NewTable(func(b command.Builtin) command.Builtin { return b }, []spec{
		{Name: "get", Arity: 2, Flags: command.ReadOnly, Keys: one},
		{Name: "incr", Arity: 2, Flags: command.Write, Keys: one},
		{Name: "sort", Arity: -2, Flags: command.ReadOnly, Keys: one},
		{Name: "eval", Arity: -3, Keys: command.Keys{Find: func(args [][]byte) []command.Key { return command.Counted(args, 2, 0) }}},
		{Name: "subscribe", Arity: -2, Flags: command.PubSub},
		{Name: "slaveof", Arity: 3, Flags: command.Admin},
		{Name: "psync", Arity: 3, Flags: command.Admin},
		{Name: "picket", Arity: -2, Subcommands: []spec{
			{Name: "order", Arity: 2, Flags: command.Admin}, {Name: "link", Arity: 2, Flags: command.Admin},
		}},
	}))
}()

func newUsers(t testing.TB, cfg conf.Common) *Users {
	t.Helper()
	users, err := New(commands, &cfg)
	if err != nil {
		t.Fatal(err)
	}
	return users
}

func TestChecks(t *testing.T) {
	for _, c := range []struct {
		rules, call string
		want        Reason
	}{
		{"+slaveof", "picket order", Allowed},
		{"+slaveof", "picket link", NoCommand},
		{"+psync", "picket link", Allowed},
		{"+@all -slaveof", "picket order", NoCommand},
		{"+slaveof|no", "picket order", NoCommand},
		{"+subscribe &" + group.HelloChannel, "subscribe " + group.NewsChannel, Allowed},
		{"+subscribe &other", "subscribe " + group.NewsChannel, NoChannel},
		{"+@all %R~a* %W~*1", "incr a1", NoKey}, // one pattern must give both
		{"+get ~a (+incr ~b)", "incr a", NoKey},
		{"+get ~a (+incr ~b)", "incr b", Allowed},
		{"+@all ~a", "eval x 1 a b", Allowed},
		{"+@all ~a", "eval x 2 a b", NoKey},
		{"+@all ~a", "eval x 9223372036854775807 b", Allowed}, // EVAL itself refuses that
		{"+@all ~a", "sort a by nosort limit 0 1", Allowed},
		{"+@all ~a", "sort a by w*", NoPattern},
		{"+@all ~a", "sort a get b", NoPattern},
		{"+@all %R~*", "sort a get b", Allowed},
		{"+@all ~a -debug -@json +cluster|slots -json.set alldbs", "get a", Allowed},
	} {
		users := newUsers(t, conf.Common{})
		if err := users.Set("u", strings.Fields(c.rules)); err != nil {
			t.Fatalf("%s: %v", c.rules, err)
		}
		args := bytes.Fields([]byte(c.call))
		id, err := commands.Resolve(args)
		if got := users.Get("u").Check(id, args); err != nil || got.Reason != c.want {
			t.Errorf("%s, %s: got %+v, %v", c.rules, c.call, got, err)
		}
	}
}

func TestFileLoadsWholeOrNotAtAll(t *testing.T) {
	path := filepath.Join(t.TempDir(), "users.acl")
	write := func(text string) {
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	write("\ufeff# Ours.\r\nuser default on nopass ~* +@all\r\n\r\nuser app on >p\"w ~a +get\nuser old on nopass\n")
	users := newUsers(t, conf.Common{RequirePass: "pw", ACL: conf.ACL{File: path}})
	app, old := users.Get("app"), users.Get("old")
	if u, _ := users.LogIn([]byte("app"), []byte(`p"w`)); u != app || users.Open() {
		t.Errorf("logged in as %v; open: %v", u, users.Open())
	}
	for text, want := range map[string]string{
		"user app off\nuser b +nosuch": `users.acl:2: user: rule 1, "+nosuch": Unknown command`,
		"user app off\nuser app on":    "users.acl:2: Duplicate user",
		"user app off db=1":            "by database",
		"requirepass x":                "users.acl:1: a line should start with user",
	} {
		write(text)
		if err := users.Load(); err == nil || !strings.Contains(err.Error(), want) || !app.enabled || old.Deleted() {
			t.Errorf("%q: got %v, and %s", text, err, app.Line())
		}
	}
	write("user app off")
	if err := users.Load(); err != nil || app.enabled || !old.Deleted() || users.Open() {
		t.Errorf("got %v, and %v", err, users.All())
	}
	if err := users.Save(); err != nil {
		t.Fatal(err)
	}
	if info, _ := os.Stat(path); info.Mode().Perm() != 0o600 {
		t.Errorf("saved with mode %v", info.Mode())
	}
}

func TestLogGroupsAndForgets(t *testing.T) {
	log, now := Log{limit: 3}, time.Now()
	for i, key := range strings.Fields("a b c b d b") {
		log.Add(Denial{NoKey, key, "u"}, TopLevel, "", now.Add(time.Duration(i/5)*2*groupingTime))
	}
	var got string
	for _, e := range log.entries {
		got += fmt.Sprint(e.Object, e.count)
	}
	if got != "b2d1b1" || log.Count(NoKey) != 6 {
		t.Errorf("got %s of %d", got, log.Count(NoKey))
	}
}

// Whatever rules are accepted must survive being written to a file.
func FuzzUserReadsBack(f *testing.F) {
	for _, seed := range []string{
		"on\n>pw\n~a\n%R~b\n&c\n+@all\n-get\n+get|x", "(\n+get\n~a)\n()", "%R~*\n%W~*\n~x", "(~a) +get)", "+get|a b", "%R", "(", "+", "+get|x)",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, rules string) {
		users := newUsers(t, conf.Common{})
		if users.Set("u", strings.Split(rules, "\n")) != nil {
			return
		}
		line := users.Get("u").Line()
		if err := users.define([]conf.Line{{Name: "user", Args: words(line)[1:]}}); err != nil || users.Get("u").Line() != line {
			t.Errorf("%q reads back as %q, %v", line, users.Get("u").Line(), err)
		}
	})
}
