package engine

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/netip"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/server/config"
)

// memoryConn takes all that is written to it.
type memoryConn struct {
	remote  netip.AddrPort
	written []byte
	closed  bool
}

func (c *memoryConn) Write(p []byte) (int, error) {
	c.written = append(c.written, p...)
	return len(p), nil
}
func (c *memoryConn) SetReading(bool)                       {}
func (c *memoryConn) SetKeepAlive(time.Duration) error      { return nil }
func (c *memoryConn) Addrs() (remote, local netip.AddrPort) { return c.remote, local }
func (c *memoryConn) FD() int                               { return 0 }
func (c *memoryConn) Close()                                { c.closed = true }

// soloTransport serves a master, which never adopts, and posts only to be woken.
type soloTransport struct{ Transport }

func (soloTransport) Poll() {}

func (soloTransport) Post(func()) {}

func (soloTransport) Uptime() time.Duration { return time.Hour }

func newEngine(t testing.TB) *Engine { return newEngineWith(t, config.Default()) }

// newClusterEngine returns one in cluster mode, with no layout.
func newClusterEngine(t testing.TB) *Engine {
	cfg := config.Default()
	cfg.Cluster = true
	return newEngineWith(t, cfg)
}

func newEngineWith(t testing.TB, cfg config.Config) *Engine {
	cfg.Dir, cfg.SaveRules = t.TempDir(), nil
	log, err := cfg.OpenLog(io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	e, err := New(cfg, log, soloTransport{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(e.Close)
	return e
}

func connect(e *Engine, remote string) (*Client, *memoryConn) {
	conn := &memoryConn{remote: netip.MustParseAddrPort(remote)}
	return e.Accept(conn), conn
}

func TestProtectedMode(t *testing.T) {
	for _, opening := range []string{"requirepass secret", "protected-mode no"} {
		e := newEngine(t)
		if c, conn := connect(e, "192.0.2.1:1"); c != nil || !conn.closed || !strings.HasPrefix(string(conn.written), "-DENIED ") {
			t.Fatalf("a stranger got %q", conn.written)
		}
		local, _ := connect(e, "127.0.0.1:1")
		local.Received([]byte("CONFIG SET " + opening + "\r\n"))
		if c, conn := connect(e, "192.0.2.1:1"); c == nil {
			t.Errorf("after %s, a remote client got %q", opening, conn.written)
		}
	}
}

func TestHotPathDoesNotAllocate(t *testing.T) {
	e := newEngine(t)
	replica, feed := connect(e, "127.0.0.1:1")
	replica.Received([]byte("PSYNC " + e.history.ID + " 1\r\n"))
	c, conn := connect(e, "127.0.0.1:2")
	var requests []byte
	for i := range 100 {
		key := fmt.Sprint("key:", i)
		requests = resp.AppendCommand(requests, "SET", key, "value")
		requests = resp.AppendCommand(requests, "GET", key)
	}
	turn := func() {
		conn.written, feed.written = conn.written[:0], feed.written[:0]
		c.Received(requests[:len(requests)/3])
		c.Received(requests[len(requests)/3:])
		e.EndTurn()
	}
	turn()
	if n := testing.AllocsPerRun(100, turn); n != 0 {
		t.Errorf("%v allocations in a turn", n)
	}
	if want := strings.Repeat("+OK\r\n$5\r\nvalue\r\n", 100); string(conn.written) != want || strings.Count(string(feed.written), "SET") != 100 {
		t.Errorf("the client got %.50q, and the replica %.50q", conn.written, feed.written)
	}
}

func TestLargeRepliesReuseTheirBuffer(t *testing.T) {
	e := newEngine(t)
	c, conn := connect(e, "127.0.0.1:1")
	c.Received([]byte("SETRANGE k 16383 x\r\n"))
	requests := []byte(strings.Repeat("GET k\r\n", 64))
	pipeline := func() {
		conn.written = conn.written[:0]
		for c.Received(requests); len(conn.written) < 64<<14; {
			e.EndTurn()
		}
	}
	pipeline()
	if n := testing.AllocsPerRun(20, pipeline); n != 0 {
		t.Errorf("%v allocations for a pipeline", n)
	}
	for range 2 {
		e.nextShrink = time.Time{}
		e.cron()
	}
	if cap(c.out.Buf) != 0 {
		t.Errorf("an idle client keeps %d bytes", cap(c.out.Buf))
	}
}

func TestOneClientCannotTakeTheTurn(t *testing.T) {
	const reads = 100
	e := newEngine(t)
	c, conn := connect(e, "127.0.0.1:1")
	c.Received([]byte("SETRANGE k 500000 x\r\n" + strings.Repeat("GET k\r\n", reads)))
	turns := 1
	for ; e.stats.commands < 1+reads; turns++ {
		conn.written = conn.written[:0]
		if wait, _ := e.EndTurn(); wait > 0 && e.stats.commands < 1+reads {
			t.Fatal("the engine would sleep with commands left to run")
		}
	}
	if turns < reads/10 {
		t.Errorf("50 MB of replies were made in %d turns", turns)
	}
}

// FuzzClient checks that no input panics, and that all output is RESP.
func FuzzClient(f *testing.F) {
	f.Add([]byte("MULTI\nSET a 1\nSUBSCRIBE x\nPUBLISH x y\nHELLO 3\nCLIENT KILL SKIPME no TYPE pubsub\nEXEC\n"))
	f.Add([]byte("WATCH a\nCLIENT REPLY SKIP\nRESET\nPICKET LINK {}\nPICKET ACK 1 1 1\nINFO\nCOMMAND\nWAIT 1 1\n"))
	f.Fuzz(func(t *testing.T, input []byte) {
		e := newEngine(t)
		for _, s := range e.table.All() {
			switch s.FullName { // these reach outside the engine, or leave RESP, or make huge values
			case "replicaof", "slaveof", "picket|order", "migrate", "psync", "sync", "setrange":
				s.Handler = unwatch
			}
		}
		c, conn := connect(e, "127.0.0.1:1")
		c.Received(input)
		e.EndTurn()
		written := strings.NewReader(string(conn.written))
		for replies := resp.NewReader(written, 0); written.Len()+replies.Buffered() > 0; {
			if _, err := replies.ReadValue(); err != nil {
				t.Fatalf("%v in %q", err, conn.written)
			}
		}
	})
}

// BenchmarkPipeline times the engine without the kernel, at a depth of 64 over
// a million keys in random order.
func BenchmarkPipeline(b *testing.B) {
	const keys, depth = 1 << 20, 64
	const set = "SET key:? a-value-that-has-a-size-of-32-B."
	for _, load := range []struct {
		name, fill string
		commands   []string
		config     []string
	}{
		{name: "GET", fill: set, commands: []string{"GET key:?"}},
		{name: "SET", fill: set, commands: []string{set}},
		{name: "INCR", fill: "INCR n:?", commands: []string{"INCR n:?"}},
		{name: "MULTI", fill: "INCR n:?", commands: []string{"MULTI", "INCR n:?", "INCR n:?", "EXEC"}},
		{name: "evict", fill: set, commands: []string{set}, config: []string{"maxmemory 16mb", "maxmemory-policy allkeys-lru"}},
	} {
		b.Run(load.name, func(b *testing.B) {
			e := newEngine(b)
			c, conn := connect(e, "127.0.0.1:1")
			for _, line := range load.config {
				c.Received([]byte("CONFIG SET " + line + "\r\n"))
			}
			turn := func(batch []byte) {
				conn.written = conn.written[:0]
				c.Received(batch)
				e.EndTurn()
			}
			for _, batch := range pipelines(keys, depth, load.fill) {
				turn(batch)
			}
			batches := pipelines(keys, depth, load.commands...)
			for i := 0; b.Loop(); i++ {
				turn(batches[i%len(batches)])
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*depth), "ns/command")
		})
	}
}

// pipelines returns n commands in batches of depth. Each ? becomes another number below n.
func pipelines(n, depth int, commands ...string) [][]byte {
	batches := make([][]byte, n/depth)
	for i, key := range rand.Perm(n) {
		command := strings.Replace(commands[i%len(commands)], "?", strconv.Itoa(1e9+key), 1)
		batches[i/depth] = resp.AppendCommand(batches[i/depth], strings.Fields(command)...)
	}
	return batches
}
