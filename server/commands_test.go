package server_test

import (
	"net"
	"strings"
	"testing"

	"github.com/picket-ha/picket/internal/lab/labtest"
)

// conversation is requests on one connection, each with the replies that follow
// it. It holds for picket and for Redis alike.
var conversation = [][]string{
	{"PING", "PONG"},
	{"PING a b", "-ERR wrong number of arguments for 'ping' command"},
	{"ECHO hi", "hi"},
	{"NOPE a", "-ERR unknown command 'NOPE', with args beginning with: 'a' "},
	{"SELECT 16", "-ERR DB index is out of range"},
	{"SELECT 4294967296", "-ERR value is out of range..."},
	{"SELECT 3", "OK"},
	{"SET k 1", "OK"},
	{"SELECT 0", "OK"},
	{"GET k", "nil"},
	{"AUTH x", "-ERR AUTH <password> called without any password..."},
	{"AUTH default x", "OK"},
	{"AUTH nobody x", "-WRONGPASS..."},
	{"HELLO 4", "-NOPROTO unsupported protocol version"},
	{"HELLO 3 x", "-ERR Syntax error in HELLO option 'x'"},
	{"CLIENT GETNAME", "nil"},
	{"CLIENT SETNAME é", "-ERR Client names cannot contain spaces, newlines or special characters."},
	{"CLIENT SETINFO lib-name x", "OK"},
	{"CLIENT SETINFO colour x", "-ERR Unrecognized option 'colour'"},
	{"CLIENT KILL TYPE odd", "-ERR Unknown client type 'odd'"},
	{"CLIENT KILL ID 0", "-ERR client-id should be greater than 0"},
	{"CLIENT KILL 127.0.0.1:1", "-ERR No such client"},
	{"CLIENT KILL TYPE pubsub", "0"},
	{"CLIENT NO-EVICT on", "OK"},
	{"CLIENT REPLY SKIP"},
	{"INCR n"},
	{"INCR n", "2"},
	{"CLIENT REPLY OFF"},
	{"INCR n"},
	{"CLIENT REPLY ON", "OK"},
	{"WAIT 0 0", "0"},
	{"WAIT 1 1", "0"},
	{"WAIT 1 -1", "-ERR timeout is negative"},

	{"EXEC", "-ERR EXEC without MULTI"},
	{"MULTI", "OK"},
	{"MULTI", "-ERR MULTI calls can not be nested"},
	{"WATCH k", "-ERR WATCH inside MULTI is not allowed"},
	{"SET k a", "QUEUED"},
	{"INCR k", "QUEUED"},
	{"WAIT 1 0", "QUEUED"},
	{"GET n", "QUEUED"},
	{"EXEC", "[OK -ERR value is not an integer or out of range 0 3]"},
	{"MULTI", "OK"},
	{"SET k b", "QUEUED"},
	{"GET", "-ERR wrong number of arguments for 'get' command"},
	{"SHUTDOWN", "-ERR Command not allowed inside a transaction"},
	{"EXEC", "-EXECABORT Transaction discarded because of previous errors."},
	{"WATCH k", "OK"},
	{"APPEND k c", "2"},
	{"MULTI", "OK"},
	{"EXEC", "nil"},
	{"WATCH missing", "OK"},
	{"FLUSHALL", "OK"},
	{"MULTI", "OK"},
	{"EXEC", "[]"},

	{"CONFIG SET replica-priority 7 timeout x", "-ERR CONFIG SET failed (possibly related to argument 'timeout')..."},
	{"CONFIG GET slave-priority", "[slave-priority 100]"},
	{"CONFIG SET nope 1", "-ERR Unknown option or number of arguments for CONFIG SET - 'nope'"},
	{"CONFIG SET min-replicas-to-write 1", "OK"},
	{"SET k 1", "-NOREPLICAS Not enough good replicas to write."},
	{"CONFIG SET min-slaves-to-write 0", "OK"},
	{"CONFIG GET client-output-buffer-limit", "[client-output-buffer-limit normal 0 0 0 slave 268435456 67108864 60 pubsub 33554432 8388608 60]"},
	{"CONFIG GET save", "[save ]"},
	{"CONFIG GET DATABASE?", "[databases 16]"},

	{"UNSUBSCRIBE", "[unsubscribe nil 0]"},
	{"SUBSCRIBE a b", "[subscribe a 1]", "[subscribe b 2]"},
	{"GET k", "-ERR Can't execute 'get'..."},
	{"PING", "[pong ]"},
	{"UNSUBSCRIBE a", "[unsubscribe a 1]"},
	{"RESET", "RESET"},
	{"HELLO 3 SETNAME me", "[server redis version ..."},
	{"CLIENT GETNAME", "me"},
	{"PSUBSCRIBE a*", ">[psubscribe a* 1]"},
	{"SUBSCRIBE b", ">[subscribe b 2]"},
	{"PUBSUB NUMSUB b c", "[b 1 c 0]"},
	{"PUBSUB CHANNELS", "[b]"},
	{"PUBSUB NUMPAT", "1"},
	{"MULTI", "OK"},
	{"PUBLISH ab hi", "QUEUED"},
	{"PING", "QUEUED"},
	{"EXEC", "[1 PONG]", ">[pmessage a* ab hi]"},
	{"QUIT", "OK"},
}

func converse(n *node) {
	c := n.dial()
	for _, step := range conversation {
		c.send(step[0])
		c.expect(step[1:]...)
	}
	c.expectClosed()
}

func TestConversation(t *testing.T) {
	t.Run("picket", func(t *testing.T) { converse(start(t)) })
	t.Run("redis", func(t *testing.T) { converse(stock(t, labtest.Redis(t))) })
	t.Run("pipelined", func(t *testing.T) {
		c := start(t).dial()
		var lines, replies []string
		for _, step := range conversation {
			lines, replies = append(lines, step[0]), append(replies, step[1:]...)
		}
		c.send(lines...)
		c.expect(replies...)
	})
}

func TestInlineAndProtocolErrors(t *testing.T) {
	c := start(t).dial()
	c.write("set k \"a b\"\n\r\nget k\r\n*1\r\n$x\r\nPING\r\n")
	c.expect("OK", "a b", "-ERR Protocol error: invalid bulk length")
	c.expectClosed()
}

func TestHTTPRequestRunsNothing(t *testing.T) {
	n := start(t)
	c := n.dial()
	c.write("POST / HTTP/1.1\r\nHost: localhost\r\n\r\nSET k 1\r\n")
	c.expect("-ERR unknown command...")
	c.expectClosed()
	n.want("DBSIZE", "0")
}

func TestHalfClosedClientGetsItsReplies(t *testing.T) {
	n := start(t)
	n.fill("k", 1, 1<<20)
	c := n.dial()
	c.send("GET k0", "GET k0", "GET k0", "GET k0", "GET k0", "PING")
	if err := c.Conn.(*net.TCPConn).CloseWrite(); err != nil {
		t.Fatal(err)
	}
	c.expect("k0x...", "k0x...", "k0x...", "k0x...", "k0x...", "PONG")
	c.expectClosed()
}

func TestPassword(t *testing.T) {
	n := start(t, "--requirepass", "hunter2")
	c := n.dial()
	c.want("GET k", "-NOAUTH Authentication required.")
	c.want("HELLO 3", "-NOAUTH HELLO...")
	c.want("AUTH hunter", "-WRONGPASS...")
	c.send("AUTH hunter2", "SET k "+strings.Repeat("x", 20<<10), "RESET", "GET k", "HELLO 3 AUTH default hunter2", "EXISTS k")
	c.expect("OK", "OK", "RESET", "-NOAUTH...", "[server redis...", "1")

	guest := n.dial()
	guest.write("*2\r\n$4\r\nAUTH\r\n$100000\r\n")
	guest.expect("-ERR Protocol error: unauthenticated bulk length")

	replica := start(t, "--replicaof", n.addr.Host, n.port(), "--masterauth", "hunter3")
	eventually(t, "the replica logs the cause", func() bool { return strings.Contains(replica.log(), "WRONGPASS") })
	replica.want("CONFIG SET masteruser default masterauth hunter2", "OK")
	replica.awaitField("master_link_status", "up")
	if strings.Contains(n.log()+replica.log(), "hunter") {
		t.Error("a password is in a log")
	}
}

func TestWatch(t *testing.T) {
	n := start(t)
	for _, change := range []string{"SET k 2", "DEL k", "FLUSHDB", "SWAPDB 0 1", "EXPIRE k 100"} {
		c := n.dial()
		c.send("SET k 1", "WATCH k", "MULTI", "SET other 1")
		c.expect("OK", "OK", "OK", "QUEUED")
		n.do(strings.Fields(change)...)
		c.want("EXEC", "nil")
	}

	// On a paused master the key stays, but is past its time.
	c := n.dial()
	c.send("MULTI", "SET k 1 PX 50", "EXEC", "WATCH k", "EXISTS k", "CLIENT PAUSE 60000 WRITE")
	c.expect("OK", "QUEUED", "[OK]", "OK")
	wasLive := c.value().Int == 1
	c.expect("OK")
	eventually(t, "the key has expired", func() bool { return n.do("EXISTS", "k") == "0" })
	c.send("MULTI", "EXEC")
	if c.expect("OK"); wasLive {
		c.expect("nil")
	}
}

func TestActiveExpiry(t *testing.T) {
	n := start(t)
	n.want("SET k 1 PX 1", "OK")
	n.awaitField("expired_keys", "1")
	n.want("DBSIZE", "0")
	n.want("CONFIG RESETSTAT", "OK")
	n.wantField("expired_keys", "0")
}

func TestPause(t *testing.T) {
	n := start(t)
	n.want("CLIENT PAUSE 60000 WRITE", "OK")
	c := n.dial()
	c.send("GET k", "SET k 1", "PING")
	c.expect("nil")
	c.expectSilence()
	offset := n.info().Offset
	n.want("PUBLISH __sentinel__:hello hi", "0")
	if n.info().Offset != offset {
		t.Error("the stream moved during a pause")
	}
	n.want("CLIENT UNPAUSE", "OK")
	c.expect("OK", "PONG")
	c.send("CLIENT PAUSE 20", "GET k")
	c.expect("OK", "1")
}

func TestClientListAndKill(t *testing.T) {
	n := start(t)
	subscriber, other, c := n.dial(), n.dial(), n.dial()
	subscriber.want("SUBSCRIBE news", "[subscribe news 1]")
	other.want("CLIENT SETNAME other", "OK")
	c.want("PUBLISH news hi", "1")
	subscriber.expect("[message news hi]")
	if got := c.do("CLIENT", "LIST", "TYPE", "pubsub"); strings.Count(got, "\n") != 1 || !strings.Contains(got, " flags=P db=0 sub=1 ") {
		t.Errorf("CLIENT LIST gave %q", got)
	}
	c.want("CLIENT KILL TYPE normal MAXAGE 1000", "0")
	c.want("CLIENT KILL USER default ADDR "+other.LocalAddr().String(), "1")
	other.expectClosed()
	c.want("CLIENT KILL LADDR "+n.addr.String(), "1")
	subscriber.expectClosed()
	c.want("PUBSUB NUMSUB news", "[news 0]")
	c.want("CLIENT KILL SKIPME no ID "+c.do("CLIENT", "ID"), "1")
	c.expectClosed()
}
