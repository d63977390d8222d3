package server_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/picket-ha/picket/internal/group"
)

func (n *node) number(field string) int {
	n.t.Helper()
	value, err := strconv.Atoi(n.field(field))
	if err != nil {
		n.t.Fatal(err)
	}
	return value
}

func TestWritesAreRefusedWhenNothingCanBeEvicted(t *testing.T) {
	for _, policy := range []string{"noeviction", "volatile-lru"} {
		n := start(t, "--maxmemory-policy", policy)
		c, queued := n.dial(), n.dial()
		queued.send("MULTI", "SET b 1")
		queued.expect("OK", "QUEUED")
		c.send("SET a 1", "CONFIG SET maxmemory 1", "SET a 2", "XADD s * f v", "GET a", "MULTI", "GET a", "EXEC", "DEL a")
		c.expect("OK", "OK", "-OOM ...", "-OOM ...", "1", "OK", "-OOM ...", "-EXECABORT ...", "1")
		queued.want("EXEC", "-EXECABORT Transaction discarded because of: OOM ...")
		if report := c.do("MEMORY", "DOCTOR"); !strings.Contains(report, "writes are refused") {
			t.Errorf("MEMORY DOCTOR says %q", report)
		}
		c.send("CONFIG SET maxmemory 0", "SET a 2")
		c.expect("OK", "OK")
	}
}

func TestOnlyTheMasterEvicts(t *testing.T) {
	master := start(t, "--maxmemory", "1mb", "--maxmemory-policy", "allkeys-lfu", "--repl-backlog-size", "64kb")
	replica := start(t, "--maxmemory", "1", "--maxmemory-policy", "allkeys-random")
	replica.follow(master.addr)
	replica.awaitLevel(master)
	master.fill("k", 3000, 1000)
	replica.awaitLevel(master)
	replica.wantSameData(master)
	replica.wantField("evicted_keys", "0")
	if used := master.number("used_memory_dataset"); used > 1<<20 || used < 800<<10 || master.number("evicted_keys") < 2000 {
		t.Errorf("the data takes %d bytes after %s evictions", used, master.field("evicted_keys"))
	}
}

// One large value takes several turns' worth of small keys.
func TestLargeWritesDoNotOutrunEviction(t *testing.T) {
	const limit, value = 8 << 20, 512 << 10
	n := start(t, "--maxmemory-policy", "allkeys-lru", "--enable-debug-command", "yes")
	c := n.dial()
	c.send("DEBUG POPULATE 200000", "CONFIG SET maxmemory "+strconv.Itoa(limit))
	c.expect("OK", "OK")
	eventually(t, "the data is within the limit", func() bool { return n.number("used_memory") <= limit })
	for i := range 12 {
		c.send("SETRANGE big"+strconv.Itoa(i)+" "+strconv.Itoa(value)+" "+strings.Repeat("x", 20<<10), "INFO memory")
	}
	for range 12 {
		c.value()
		_, text, _ := strings.Cut(c.value().Text, "used_memory:")
		if used, _ := strconv.Atoi(strings.Fields(text)[0]); used > limit+3*value {
			t.Fatalf("the data has reached %d bytes", used)
		}
	}
}

func TestEvictionIsRevealedOnlyOnceReplicasHaveIt(t *testing.T) {
	g := newSyncGroup(t)
	subscriber, tracking, reader := g.master.dial(), g.master.dial(), g.master.dial()
	subscriber.want("SUBSCRIBE __keyevent@0__:evicted", "[subscribe ...")
	tracking.send("HELLO 3", "CLIENT TRACKING on", "GET k")
	tracking.expect("[...", "OK", "0")
	g.link.hold()
	g.master.want("CONFIG SET notify-keyspace-events Ee maxmemory-policy allkeys-lru maxmemory 1", "OK")
	g.master.awaitField("evicted_keys", "1")
	reader.send("GET k")
	for _, c := range []*client{subscriber, tracking, reader} {
		c.expectSilence()
	}
	g.link.resume()
	subscriber.expect("[message __keyevent@0__:evicted k]")
	tracking.expect(">[invalidate [k]]")
	reader.expect("nil")
	g.replica.want("GET k", "nil")
}

func TestNothingIsEvictedWhilePausedOrFenced(t *testing.T) {
	const squeeze = "CONFIG SET maxmemory-policy allkeys-random maxmemory 1"
	paused := start(t)
	c := paused.dial()
	c.send("SET k v", "CLIENT PAUSE 600000 WRITE", squeeze, "GET k")
	c.expect("OK", "OK", "OK", "v")
	paused.wantField("evicted_keys", "0")
	c.want("CLIENT UNPAUSE", "OK")
	paused.awaitField("evicted_keys", "1")

	g := newSyncGroup(t)
	g.enter(group.Fencing, g.master, g.replica)
	g.master.want(squeeze, "OK")
	g.master.wantField("evicted_keys", "0")
	g.choose(g.master, g.replica.identity())
	g.tell(g.replica, g.master)
	g.master.awaitField("evicted_keys", "1")
}

func TestUseOfAKeyIsReportedAndRestored(t *testing.T) {
	c := start(t, "--lfu-log-factor", "0", "--lfu-decay-time", "0").dial()
	c.send("SET k v", "OBJECT FREQ k", "MEMORY USAGE k SAMPLES 0", "MEMORY USAGE none",
		"CONFIG SET maxmemory-policy allkeys-lfu", "APPEND k w", "OBJECT FREQ k", "OBJECT IDLETIME k")
	c.expect("OK", "-ERR An LFU maxmemory policy is not selected...", "30", "nil", "OK", "2", "6", "-ERR An LFU maxmemory policy is selected...")
	c.do("RESTORE", "copy", "0", c.do("DUMP", "k"), "FREQ", "100")
	c.want("OBJECT FREQ copy", "100")
}
