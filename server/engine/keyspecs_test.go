package engine

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/server/keyspace"
)

// optionalKeys are calls whose keys follow options, which chance seldom gets right.
const optionalKeys = `sort list alpha store x;sort list alpha store x limit 0 1 store y;sort_ro list alpha limit 0 1
georadius geo 1 1 500 km store x;georadius geo 1 1 500 km store x count 1 storedist y;georadiusbymember geo a 500 km storedist x store y
georadiusbymember geo store 500 km store x;geosearchstore x geo frommember a byradius 500 km;zrangestore x zset 0 -1
zunionstore x 2 zset set weights 1 2;zinterstore x 2 zset set;zdiffstore x 2 zset set;zunion 2 zset set;zinter 2 zset set;zdiff 2 zset set
zintercard 2 zset set limit 1;sintercard 2 set x limit 1;lmpop 2 x list left;blmpop 1 2 x list left;zmpop 2 x zset min;bzmpop 1 2 x zset min
xread count 1 streams stream x 0 0;xreadgroup group g streams streams stream 0;msetex 2 x 1 y 2 ex 10;bitop and x str num;pfmerge x hll y
lmove list x left left;blmove list x left left 1;brpoplpush list x 1;smove set x a;copy str x replace;lcs str num`

// keyWatch is told of each key that a command changes.
type keyWatch struct {
	dataHost
	used *[]string
}

func (w keyWatch) Touched(_ int, key []byte) { *w.used = append(*w.used, string(key)) }

// usedKeys runs a request, and returns the keys that it has written or looked for,
// as far as any are not its declared ones. Each other argument is made a key that
// has expired, so that a mere look at it shows.
func usedKeys(e *Engine, c *Client, args, declared []string) (used []string) {
	c.Received([]byte(hostileData))
	for _, arg := range args[1:] {
		if !slices.Contains(declared, arg) {
			e.keys.DB(0).Set(keyspace.NewKey([]byte(arg)), keyspace.Item{Type: keyspace.String, Value: []byte("v"), ExpireAt: 1})
		}
	}
	e.data.Host = keyWatch{dataHost{e}, &used}
	c.Received(resp.AppendCommand(nil, args...))
	e.data.Host = dataHost{e}
	return used
}

// A key that its command's spec does not name would escape routing, and the copying
// of a slot. SORT's patterns and scripts have checks of their own in a cluster.
func TestCommandsUseOnlyTheKeysThatTheyDeclare(t *testing.T) {
	const callsEach = 20
	e, rng := newEngine(t), rand.New(rand.NewPCG(1, 0))
	e.noActiveExpiry, e.cfg.MaxBulk = true, 1<<20
	var calls [][]string
	for line := range strings.SplitSeq(strings.ReplaceAll(optionalKeys, "\n", ";"), ";") {
		calls = append(calls, strings.Fields(line))
	}
	wholeDatabase := []string{"keys", "scan", "randomkey", "dbsize", "flushdb", "flushall", "swapdb", "pfselftest"}
	for _, s := range e.table.All() {
		switch hasKeys := s.Keys.First > 0 || s.Keys.Find != nil; {
		case s.Flags&touchesData == 0 || s.ACL&command.CatScripting != 0 || slices.Contains(wholeDatabase, s.Name):
		case !hasKeys:
			t.Errorf("%s uses data, and declares no keys", s.FullName)
		case s.Name != "migrate": // it would reach the network
			for range callsEach {
				calls = append(calls, hostileRequest(rng, s))
			}
		}
	}
	for _, args := range calls {
		var raw [][]byte
		for _, arg := range args {
			raw = append(raw, []byte(arg))
		}
		s, err := e.table.Resolve(raw)
		if err != nil {
			t.Fatalf("%q: %v", args, err)
		}
		var declared []string
		for _, key := range s.Keys.Of(raw) {
			declared = append(declared, string(key))
		}
		c, _ := connect(e, "127.0.0.1:1")
		for _, key := range usedKeys(e, c, args, declared) {
			if !slices.Contains(declared, key) {
				t.Errorf("%q used %q, and declares %q", args, key, declared)
			}
		}
		c.close()
		e.EndTurn()
	}
}
