package command

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/picket-ha/picket/internal/resp"
)

func same(b Builtin) Builtin { return b }

func testTable() *Table[Builtin] {
	ok := func(w *resp.Writer, _ [][]byte) { w.OK() }
	return NewTable(same, []Spec[Builtin]{
		{Name: "get", Arity: 2, Flags: ReadOnly | Fast, ACL: CatString, Keys: Keys{First: 1, Last: 1, Step: 1}, Summary: "Read.", Handler: ok},
		{Name: "mset", Arity: -3, Flags: Write, Keys: Keys{First: 1, Last: -1, Step: 2}, Handler: ok},
		{Name: "box", Arity: -2, Subcommands: []Spec[Builtin]{{Name: "open", Arity: 3, Syntax: "<id>", Summary: "Open it.", Handler: ok}}},
	}, []Spec[Builtin]{
		{Name: "box", Arity: -2, Subcommands: []Spec[Builtin]{{Name: "shut", Arity: 2, Summary: "Shut it.", Handler: ok}}},
	})
}

func TestTable(t *testing.T) {
	table := testTable()
	for request, want := range map[string]string{
		"GeT k":                              "+OK",
		"BOX Shut":                           "+OK",
		"box open 1":                         "+OK",
		"get":                                "-ERR wrong number of arguments for 'get' command",
		"mset k":                             "-ERR wrong number of arguments for 'mset' command",
		"box":                                "-ERR wrong number of arguments for 'box' command",
		"box open":                           "-ERR wrong number of arguments for 'box|open' command",
		"box lift":                           "-ERR unknown subcommand 'lift'. Try BOX HELP.",
		"got a b":                            "-ERR unknown command 'got', with args beginning with: 'a' 'b'",
		"command count":                      ":4",
		"command getkeys mset a 1 b 2":       "*2 $1 a $1 b",
		"command getkeys box shut":           "-ERR The command has no key arguments",
		"command list filterby aclcat READ":  "*1 $3 get",
		"command list filterby pattern *|o*": "*1 $8 box|open",
		"command docs get nothing":           "*2 $3 get *4 $7 summary $5 Read. $5 group $6 string",
		"command info get nothing":           "*2 *10 $3 get :2 *2 +readonly +fast :1 :1 :1 *3 +@read +@string +@fast *0 *1 *6 $5 flags *2 +RO +access $12 begin_search *4 $4 type $5 index $4 spec *2 $5 index :1 $9 find_keys *4 $4 type $5 range $4 spec *6 $7 lastkey :0 $7 keystep :1 $5 limit :0 *0 $-1",
		"box help": "*7 +BOX <subcommand> [<arg> [value] [opt] ...]. Subcommands are: " +
			"+HELP + Print this help. +OPEN <id> + Open it. +SHUT + Shut it.",
	} {
		var w resp.Writer
		args := bytes.Fields([]byte(request))
		if spec, err := table.Resolve(args); err != nil {
			w.Error(err.Error())
		} else {
			spec.Handler(&w, args)
		}
		if got := strings.Join(strings.Fields(string(w.Buf)), " "); got != want {
			t.Errorf("%s:\n got %s\nwant %s", request, got, want)
		}
	}
}

func TestLookupSurvivesCollisions(t *testing.T) {
	var specs []Spec[Builtin]
	for i := range 500 {
		specs = append(specs, Spec[Builtin]{Name: fmt.Sprintf("c%03d_ro", i)})
	}
	table := NewTable(same, specs)
	for _, s := range specs {
		if got := table.Lookup([]byte(strings.ToUpper(s.Name))); got == nil || got.Name != s.Name {
			t.Fatalf("%s: got %v", s.Name, got)
		}
	}
	for _, name := range []string{"", "c500_ro", "c001\x7fro"} {
		if table.Lookup([]byte(name)) != nil {
			t.Errorf("found %q", name)
		}
	}
}

func TestErrorsRepeatLittle(t *testing.T) {
	long := bytes.Repeat([]byte("x"), 1<<20)
	if _, err := testTable().Resolve([][]byte{long, long, long}); len(err.Error()) > 400 {
		t.Fatalf("the error has %d bytes", len(err.Error()))
	}
}
