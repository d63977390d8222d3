package script

import (
	lua "github.com/yuin/gopher-lua"

	"github.com/picket-ha/picket/server/script/sandbox"
)

// maxKeptOKs bounds the tables that are kept for status replies.
const maxKeptOKs = 16

// evalTables are the tables that one EVAL leaves for the next, since making them
// costs more than a short script does. No script can keep a value past its run,
// so those of a run that has changed no table are as good as new. A function can,
// and so gets none of these.
type evalTables struct {
	keys, argv *lua.LTable
	oks        []*lua.LTable
	taken      int // of oks, by the running script
}

// begin sets KEYS and ARGV.
func (e *evalTables) begin(globals *lua.LTable, keys, rest [][]byte) {
	if e.keys == nil {
		e.keys, e.argv = sandbox.NewTable(len(keys), 0), sandbox.NewTable(len(rest), 0)
		globals.RawSetString("KEYS", e.keys)
		globals.RawSetString("ARGV", e.argv)
	}
	setStrings(e.keys, keys)
	setStrings(e.argv, rest)
	e.taken = 0
}

func (e *evalTables) discard(globals *lua.LTable) {
	*e = evalTables{}
	globals.RawSetString("KEYS", lua.LFalse)
	globals.RawSetString("ARGV", lua.LFalse)
}

// ok returns a table for the status OK, that the running script has not had yet.
func (e *evalTables) ok() *lua.LTable {
	if e.taken == len(e.oks) {
		t := field(okField, lua.LString("OK"))
		if e.taken == maxKeptOKs {
			return t
		}
		e.oks = append(e.oks, t)
	}
	e.taken++
	return e.oks[e.taken-1]
}

// setStrings makes an array of strings hold items.
func setStrings(t *lua.LTable, items [][]byte) {
	for n := t.Len(); n > len(items); n-- {
		t.Remove(n)
	}
	for i, item := range items {
		if old, ok := t.RawGetInt(i + 1).(lua.LString); !ok || string(old) != string(item) {
			t.RawSetInt(i+1, lua.LString(item))
		}
	}
}
