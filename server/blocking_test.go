package server_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/picket-ha/picket/internal/group"
)

// block returns a connection on which the first of lines has blocked.
func (n *node) block(lines ...string) *client {
	n.t.Helper()
	before, _ := strconv.Atoi(n.field("blocked_clients"))
	c := n.dial()
	c.send(lines...)
	n.awaitField("blocked_clients", strconv.Itoa(before+1))
	return c
}

func TestBlockedClientsAreServedInOrder(t *testing.T) {
	n := start(t)
	replica := replicaOf(n)
	replica.awaitLevel(n)
	gone, otherType := n.block("BLPOP q 0"), n.block("BZPOPMIN q 0")
	first, mover, last := n.block("BLPOP q q 0", "ECHO next"), n.block("BLMOVE q done LEFT LEFT 0"), n.block("BLPOP q 0")
	chained, reader := n.block("BRPOP done 0"), replica.block("XREAD BLOCK 0 STREAMS s $")
	gone.Close()
	n.awaitField("blocked_clients", "5")

	c := n.dial()
	c.send("MULTI", "RPUSH q lost", "DEL q", "RPUSH q a b", "LLEN q", "BLPOP none 0", "EXEC", "EXISTS q done", "XADD s 1-1 f v")
	c.expect("OK", "QUEUED", "QUEUED", "QUEUED", "QUEUED", "QUEUED", "[1 1 2 2 nil]", "0", "1-1")
	first.expect("[q a]", "next")
	mover.expect("b")
	chained.expect("[done b]")
	reader.expect("[[s [[1-1 [f v]]]]]")
	c.want("ZADD q 1 m", "1")
	otherType.expect("[q m 1]")
	last.expectSilence()
	replica.awaitLevel(n)
	replica.want("KEYS *", "[s]")
}

func TestKeysThatArriveWakeClients(t *testing.T) {
	n := start(t)
	c := n.dial()
	for _, lines := range [][]string{
		{"RPUSH src v", "RENAME src q"},
		{"RPUSH src v", "COPY src q"},
		{"RPUSH src v", "SORT src ALPHA STORE q"},
		{"EVAL redis.call('rpush','q','v') 0"},
		{"SELECT 1", "RPUSH q v", "MOVE q 0"},
		{"SELECT 1", "RPUSH q v", "SWAPDB 0 1"},
	} {
		c.want("FLUSHALL", "OK")
		waiter := n.block("BLPOP q 0")
		c.send(lines...)
		for range lines {
			c.value()
		}
		waiter.expect("[q v]")
	}
	n.want("XGROUP CREATE s g $ MKSTREAM", "OK")
	consumer := n.block("XREADGROUP GROUP g c BLOCK 0 STREAMS s >")
	c.want("FLUSHALL", "OK")
	consumer.expect("-NOGROUP ...")
}

func TestWaitsEnd(t *testing.T) {
	n := start(t)
	began := time.Now()
	if n.want("BLPOP q 0.03", "nil"); time.Since(began) < 30*time.Millisecond {
		t.Error("the timeout came early")
	}
	c := n.dial()
	id := c.do("CLIENT", "ID")
	for reason, reply := range map[string]string{"TIMEOUT": "nil", "ERROR": "-UNBLOCKED client unblocked..."} {
		c.send("BLPOP q 0")
		n.awaitField("blocked_clients", "1")
		n.want("CLIENT UNBLOCK "+id+" "+reason, "1")
		c.expect(reply)
	}
	n.want("CLIENT UNBLOCK "+id, "0")

	waiter := n.block("BLPOP q 0")
	c.send("MULTI", "CLIENT PAUSE 100000 WRITE", "RPUSH q v", "EXEC")
	c.expect("OK", "QUEUED", "QUEUED", "[OK 1]")
	waiter.expectSilence()
	c.send("CLIENT UNPAUSE", "LPOP q")
	c.expect("OK", "nil")
	waiter.expect("[q v]")

	waiter = n.block("BLPOP q 0")
	n.follow(n.addr)
	waiter.expect("-UNBLOCKED force unblock...")
	waiter.expectClosed()
}

func TestBlockedClientsWaitOutAFence(t *testing.T) {
	g := newSyncGroup(t)
	patient := g.master.block("BLPOP q 0")
	g.enter(group.Fencing, g.master, g.replica)
	patient.expectSilence()
	g.choose(g.master, g.replica.identity())
	g.tell(g.master, g.replica)
	g.master.want("RPUSH q v", "1")
	patient.expect("[q v]")
}
