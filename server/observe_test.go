package server_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/picket-ha/picket/internal/lab/labtest"
	"github.com/picket-ha/picket/internal/resp"
)

// prepared returns a connection that has sent lines, and read a reply to each.
func (n *node) prepared(lines ...string) *client {
	n.t.Helper()
	c := n.dial()
	c.send(lines...)
	for _, line := range lines {
		if err := c.value().Err(); err != nil {
			n.t.Fatalf("%s: %v", line, err)
		}
	}
	return c
}

func TestNothingRevealsAnUnacknowledgedWrite(t *testing.T) {
	g := newSyncGroup(t)
	m := g.master
	m.want("CONFIG SET notify-keyspace-events Kx$ slowlog-log-slower-than 0", "OK")
	listeners := map[*client]string{
		m.block("BLPOP q 0"):                                       "[q v]",
		m.prepared("SUBSCRIBE __keyspace@0__:k"):                   "[message __keyspace@0__:k set]",
		m.prepared("SUBSCRIBE in-multi"):                           "[message in-multi hi]",
		m.prepared("SUBSCRIBE in-pipeline"):                        "[message in-pipeline hi]",
		m.prepared("SSUBSCRIBE in-script"):                         "[smessage in-script hi]",
		m.prepared("HELLO 3", "CLIENT TRACKING ON", "GET k"):       ">[invalidate [k]]",
		m.prepared("HELLO 3", "CLIENT TRACKING ON BCAST PREFIX k"): ">[invalidate [k]]",
	}
	m.want("SETRANGE large 100000 x", "100001")
	large := m.dial()
	unrelated, slow, writer, scripter := m.prepared("SUBSCRIBE unrelated"), m.dial(), m.dial(), m.dial()
	monitor := m.prepared("MONITOR")
	g.link.hold()

	// In each, the message comes before the write that it tells of.
	scripter.send("EVAL redis.call('spublish','in-script','hi');redis.call('set','s','1') 0")
	writer.send("MULTI", "PUBLISH in-multi hi", "SET k 1", "RPUSH q v", "EXEC", "PUBLISH in-pipeline hi")
	writer.expect("OK", "QUEUED", "QUEUED", "QUEUED")
	eventually(t, "the writes have run", func() bool { return strings.Contains(m.do("INFO", "commandstats"), "cmdstat_publish:calls=2") })
	slow.send("SLOWLOG GET 1")
	large.send("GET large")
	listeners[slow], listeners[large] = "[[...", "\x00..."
	m.want("PUBLISH unrelated hi", "1")
	unrelated.expect("[message unrelated hi]")
	for c := range listeners {
		c.expectSilence()
	}
	for line, err := monitor.next(moment); err == nil; line, err = monitor.next(moment) {
		if !strings.HasSuffix(line.Text, `"MULTI"`) && !strings.Contains(line.Text, `"INFO"`) {
			t.Fatalf("MONITOR showed %s", line.Text)
		}
	}

	g.link.resume()
	for c, want := range listeners {
		c.expect(want)
	}
	for !strings.HasSuffix(monitor.value().Text, `"SET" "k" "1"`) {
		continue
	}
}

func TestExpiryIsNotAnnouncedBeforeItIsAcknowledged(t *testing.T) {
	g := newSyncGroup(t)
	g.master.want("CONFIG SET notify-keyspace-events Ex", "OK")
	listener := g.master.prepared("SUBSCRIBE __keyevent@0__:expired")
	g.link.hold()
	g.master.dial().send("SET k 1 PX 1")
	g.master.awaitField("expired_keys", "1")
	listener.expectSilence()
	g.link.resume()
	listener.expect("[message __keyevent@0__:expired k]")
}

func TestKeyspaceEvents(t *testing.T) {
	n := start(t, "--notify-keyspace-events", "EAnm")
	replica := replicaOf(n, "--notify-keyspace-events", "E$")
	replica.awaitLevel(n)
	listener, remote := n.prepared("PSUBSCRIBE *"), replica.prepared("PSUBSCRIBE *")
	n.prepared("GET a", "SET a 1 EX 100", "INCR a", "APPEND a 0", "PERSIST a", "RENAME a b", "MOVE b 1", "SET c 1", "PEXPIRE c 1")
	for event := range strings.SplitSeq("0 keymiss a,0 new a,0 set a,0 expire a,0 incrby a,0 append a,0 persist a,0 new b,0 rename_from a,"+
		"0 rename_to b,1 new b,0 move_from b,1 move_to b,0 new c,0 set c,0 expire c,0 expired c", ",") {
		db, rest, _ := strings.Cut(event, " ")
		listener.expect(fmt.Sprintf("[pmessage * __keyevent@%s__:%s]", db, rest))
	}
	remote.expect("[pmessage * __keyevent@0__:set a]")
}

func TestTracking(t *testing.T) {
	n := start(t)
	optIn := n.prepared("HELLO 3", "CLIENT TRACKING ON OPTIN", "GET skipped", "CLIENT CACHING YES", "MULTI", "PTTL a", "GET b", "EXEC", "GET c")
	n.want("MSET skipped 1 c 1 a 1", "OK")
	optIn.expect(">[invalidate [a]]")
	optIn.send("MULTI", "SET b 1", "SET a 2", "EXEC")
	optIn.expect("OK", "QUEUED", "QUEUED", "[OK OK]", ">[invalidate [b]]")
	n.want("FLUSHALL", "OK")
	optIn.expect(">[invalidate nil]")
	optIn.want("PING", "PONG")

	target := n.dial()
	id := target.do("CLIENT", "ID")
	target.want("SUBSCRIBE __redis__:invalidate", "[subscribe __redis__:invalidate 1]")
	n.prepared("CLIENT TRACKING ON BCAST PREFIX p: NOLOOP REDIRECT "+id, "SET p:own 1")
	n.want("MSET p:2 1 p:1 1 other 1", "OK")
	target.expect("[message __redis__:invalidate [p:1 p:2]]")

	n.want("CONFIG SET tracking-table-max-keys 1", "OK")
	n.prepared("HELLO 3", "CLIENT TRACKING ON", "MGET x y").expect(">[invalidate ...")
	n.wantField("tracking_total_keys", "1")
}

func TestSecretsAreNotObserved(t *testing.T) {
	n := start(t, "--slowlog-log-slower-than", "0")
	monitor, c := n.prepared("MONITOR"), n.dial()
	c.do("AUTH", "hunter2")
	c.do("SET", "k", "a\r\n\"\xff")
	c.want("CONFIG SET masterauth hunter2", "OK")
	for _, want := range []string{`] "AUTH" "(redacted)"`, `] "SET" "k" "a\r\n\"\xff"`} {
		if got := monitor.value().Text; !strings.HasSuffix(got, want) {
			t.Errorf("MONITOR showed %s, want %s", got, want)
		}
	}
	if log := c.do("SLOWLOG", "GET"); strings.Contains(log, "hunter2") || !strings.Contains(log, "masterauth (redacted)") {
		t.Errorf("the slow log is %s", log)
	}
	c.want("DEBUG SLEEP 0", "-ERR DEBUG command not allowed...")
}

func TestStatisticsCountEveryCall(t *testing.T) {
	n := start(t)
	c := n.prepared(slices.Repeat([]string{"INCR n"}, 100)...)
	c.send("INCR", "RPUSH l v", "INCR l")
	c.expect("-ERR ...", "1", "-WRONGTYPE ...")
	all := c.do("INFO", "all")
	for _, want := range []string{"cmdstat_incr:calls=101,", "rejected_calls=1,failed_calls=1", "errorstat_WRONGTYPE:count=1", "latency_percentiles_usec_incr:p50="} {
		if !strings.Contains(all, want) {
			t.Errorf("INFO lacks %s", want)
		}
	}
	c.want("LATENCY HISTOGRAM incr", "[incr [calls 101 ...")
}

func TestDigestIsThatOfRedis(t *testing.T) {
	var digests []string
	for _, n := range []*node{start(t, "--enable-debug-command", "local"), stock(t, labtest.Redis(t), "enable-debug-command yes")} {
		c := n.prepared("SET s v EX 1000", "RPUSH l a 1", "SADD set 1 a", "HSET h a 1 b 2", "ZADD z 1.5 a 2 b", "XADD x 1-1 f v",
			"SELECT 3", "DEBUG POPULATE 10 p 9")
		digests = append(digests, c.do("DEBUG", "DIGEST"))
		c.want("DEBUG RELOAD", "OK")
		digests = append(digests, c.do("DEBUG", "DIGEST"))
	}
	if len(slices.Compact(slices.Clone(digests))) != 1 {
		t.Errorf("the digests differ: %v", digests)
	}
}

// shapes returns the arity and key positions of each command and subcommand.
func shapes(into map[string]string, commands []resp.Value) map[string]string {
	for _, command := range commands {
		e := command.Elems
		into[e[0].Text] = fmt.Sprint(e[1].Int, e[3].Int, e[4].Int, e[5].Int, strings.Contains(show(e[2]), "movablekeys"))
		shapes(into, e[9].Elems)
	}
	return into
}

func TestCommandsHaveTheShapesOfAPeers(t *testing.T) {
	var tables []map[string]string
	for _, n := range []*node{start(t), stock(t, labtest.Redis(t)), stock(t, labtest.Valkey(t))} {
		c := n.dial()
		c.send("COMMAND")
		tables = append(tables, shapes(map[string]string{}, c.value().Elems))
	}
	// Shard channels are keys only to a cluster.
	differ := []string{"ssubscribe", "sunsubscribe", "spublish"}
	for name, shape := range tables[0] {
		redis, valkey := tables[1][name], tables[2][name]
		if redis+valkey != "" && shape != redis && shape != valkey && !slices.Contains(differ, name) {
			t.Errorf("%s has the shape %s, against %s and %s", name, shape, redis, valkey)
		}
	}
}
