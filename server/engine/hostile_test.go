package engine

import (
	"bytes"
	"errors"
	"flag"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/picket-ha/picket/internal/resp"
)

var hostileSeeds = flag.Int("hostile-seeds", 2, "how many runs of hostile commands to make")

var (
	hostileKeys    = strings.Fields("str num list set hash zset stream hll geo bloom none")
	hostileNumbers = strings.Fields(`0 0 1 1 1 2 2 3 -1 -1 -2 10 64 0.5 -0 1e308 1e-320 inf -inf nan 2147483647 2147483648
		-2147483649 4294967296 4611686018427387904 9223372036854775807 -9223372036854775807 -9223372036854775808
		18446744073709551615 18446744073709551616 0-0 1-1 1-* 18446744073709551615-18446744073709551615`)
	hostileWords = append(strings.Fields(`a b g c * - + $ > ( [ (1 [a = ~ # #1 u8 i64 u64 [^ *->f nx xx gt lt ch incr get set incrby
		ex px exat keepttl persist left right before after min max count limit match type by store storedist alpha desc rev
		byscore bylex withscores withvalues weights aggregate sum rank maxlen minid streams group block noack mkstream idle
		force justid full entriesread fields bit byte and not overflow sat km frommember fromlonlat byradius bybox any withdist
		replace absttl db len idx on off yes no bcast prefix optin redirect noloop id skipme error items capacity expansion`),
		"", "\x00", "\r\n", "return redis.pcall(unpack(ARGV))", strings.Repeat("x", 300))
	hostileData = "FLUSHALL\r\nSET str hello\r\nSET num 7 EX 100\r\nRPUSH list a b c 1 2\r\nSADD set a b 1\r\nHSET hash a 1 b x\r\n" +
		"ZADD zset 1 a 2 b inf c\r\nXADD stream 1-1 a b\r\nXGROUP CREATE stream g 0\r\nXREADGROUP GROUP g c STREAMS stream >\r\n" +
		"PFADD hll a b\r\nGEOADD geo 1 1 a 2 2 b\r\nBF.ADD bloom a\r\n"
)

// hostileRequest has the command's arity, and mostly keys where keys belong.
func hostileRequest(rng *rand.Rand, s *spec) []string {
	args := strings.Split(s.FullName, "|")
	size := s.Arity
	if size < 0 {
		size = -size + rng.IntN(3)*rng.IntN(4)
	}
	pools := [][]string{hostileKeys, hostileNumbers, hostileNumbers, hostileNumbers, hostileWords, hostileWords}
	for len(args) < size {
		pool := pools[rng.IntN(len(pools))]
		if len(args) >= s.Keys.First && len(args) <= max(s.Keys.First, s.Keys.Last) {
			pool = hostileKeys
		}
		args = append(args, pool[rng.IntN(len(pool))])
	}
	return args
}

// Every command gets arguments that are out of range, of the wrong kind or in
// the wrong place, from clients that are in transactions, subscribed, tracking,
// blocked or gone. What they are sent must be RESP, and others must be served.
func TestHostileCommands(t *testing.T) {
	for seed := range *hostileSeeds {
		throwCommands(t, uint64(seed))
	}
}

func throwCommands(t *testing.T, seed uint64) {
	const requests, betweenResets = 20_000, 100
	rng, e := rand.New(rand.NewPCG(seed, 0)), newEngine(t)
	specs := slices.DeleteFunc(slices.Clone(e.table.All()), func(s *spec) bool {
		// These end the server or the protocol, or would reach the network. The last is
		// slow, and takes no arguments.
		return slices.Contains([]string{"shutdown", "replicaof", "slaveof", "migrate", "sync", "psync", "pfselftest"}, s.Name)
	})
	var last []string
	defer func() {
		if p := recover(); p != nil {
			t.Errorf("seed %d: %q", seed, last)
			panic(p)
		}
	}()
	var clients [4]*Client
	var conns [len(clients)]*memoryConn
	for n := range requests {
		if n%betweenResets == 0 {
			resetData(t, e)
		}
		i := rng.IntN(len(clients))
		if c := clients[i]; c == nil || c.closing || rng.IntN(choose(c.blocked() || c.subscribed || c.monitors, 3, 200)) == 0 {
			if c != nil {
				c.Ended(io.ErrClosedPipe)
			}
			clients[i], conns[i] = connect(e, "127.0.0.1:1")
			clients[i].Received([]byte(choose(rng.IntN(2) == 0, "HELLO 3\r\nCLIENT TRACKING ON\r\n", "PING\r\n")))
		}
		if last = hostileRequest(rng, specs[rng.IntN(len(specs))]); rng.IntN(10) == 0 {
			last = append([]string{"eval", "return redis.pcall(unpack(ARGV))", "0"}, last...)
		}
		clients[i].Received(resp.AppendCommand(nil, last...))
		e.pause = pause{}
		e.EndTurn()
		if err := wellFormed(conns[i].written); err != nil {
			t.Fatalf("seed %d: %q was sent %.300q: %v", seed, last, conns[i].written, err)
		}
		conns[i].written = conns[i].written[:0]
	}
	for c := range e.clients {
		c.close()
	}
	if keys, _ := e.blocking.keys(); keys+len(e.blocking.deadlines)+len(e.monitors)+len(e.tracker.readers) > 0 {
		t.Errorf("seed %d: clients that have left are remembered", seed)
	}
}

func resetData(t *testing.T, e *Engine) {
	c, conn := connect(e, "127.0.0.1:2")
	c.Received([]byte("CONFIG SET proto-max-bulk-len 1mb notify-keyspace-events AKEmn\r\n" + hostileData + "QUIT\r\n"))
	if e.EndTurn(); !conn.closed || bytes.Contains(conn.written, []byte("\n-")) {
		t.Fatalf("a plain client got %q", conn.written)
	}
}

func wellFormed(replies []byte) error {
	for r := resp.NewReader(bytes.NewReader(replies), 4096); ; {
		switch v, err := r.ReadValue(); {
		case errors.Is(err, io.EOF) && r.Buffered() == 0:
			return nil
		case err != nil:
			return err
		case strings.Contains(v.Text, "internal error"): // a panic that a script has caught
			return v.Err()
		}
	}
}
