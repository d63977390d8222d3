package engine

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/server/replication"
)

// The handshakes of a replica that may be Redis 6.2, and of Valkey 9.
const (
	asOldRedis = "REPLCONF listening-port 1 capa eof\r\n"
	asValkey   = "REPLCONF listening-port 2 capa eof version 9.1.0\r\n"
)

// join attaches a replica by a partial resync, so that no snapshot tells its kind.
func (r *rig) join(handshake string) syncer {
	r.t.Helper()
	r.stream.Retain()
	c, conn := r.connect()
	c.Received(fmt.Appendf(nil, "%sPSYNC %s %d\r\n", handshake, r.history.ID, r.stream.End()+1))
	if r.step(); c.replica.state != online {
		r.t.Fatalf("the replica got %q", conn.written)
	}
	return syncer{c, conn}
}

// syncAnew attaches a replica by a full sync, and forgets the snapshot.
func (r *rig) syncAnew(handshake string) syncer {
	c, conn := r.connect()
	c.Received([]byte(handshake + "PSYNC ? -1\r\n"))
	r.until("the snapshot is sent", func() bool { return c.replica.state >= loading })
	c.Received([]byte("REPLCONF ACK 0\r\n"))
	conn.written = nil
	return syncer{c, conn}
}

// linkToMaster makes the rig a replica, and returns what plays its master's stream.
func (r *rig) linkToMaster() (play func(lines ...string)) {
	r.park(group.Addr{Host: "127.0.0.1", Port: 1})
	link, _ := r.connect()
	r.upstream.link = link
	r.linkUp(&replication.Result{ID: r.history.ID})
	return func(lines ...string) {
		for _, line := range lines {
			link.Received(resp.AppendCommand(nil, strings.Fields(line)...))
		}
		r.step()
	}
}

func (s syncer) got(word string) bool { return bytes.Contains(s.conn.written, []byte(word)) }

// Redis 6.2 discards all of a transaction that has a command it does not know.
func TestOldReplicaGetsNoTransactionThatItWouldDiscard(t *testing.T) {
	for _, requests := range []string{
		"MULTI\r\nSET written 1\r\nSPUBLISH c m\r\nEXEC\r\n",
		"MULTI\r\nSET written 1\r\nFUNCTION FLUSH\r\nEXEC\r\n",
		`EVAL "redis.call('set', 'written', 1) redis.call('spublish', 'c', 'm')" 0` + "\r\n",
	} {
		r := newRig(t, newDisk())
		old, recent := r.join(asOldRedis), r.join(asValkey)
		r.want("SPUBLISH c m", "")
		if r.want("FUNCTION FLUSH", "OK"); old.closed {
			t.Error("a command that stands alone, and changes no data, cost the replica its link")
		}
		r.client.Received([]byte(requests))
		if r.step(); old.got("written") || !old.closed {
			t.Errorf("after %q the old replica got %q", requests, old.conn.written)
		}
		if !recent.got("written") {
			t.Errorf("after %q the recent replica got %q", requests, recent.conn.written)
		}
	}
}

func TestConditionalExpiryIsRestatedForAnOldReplica(t *testing.T) {
	r := newRig(t, newDisk())
	play := r.linkToMaster()
	old, recent := r.join(asOldRedis), r.join(asValkey)
	if play("SET k v", "PEXPIREAT k 9000000000000 NX"); old.got("NX") || !recent.got("NX") {
		t.Fatalf("the old replica got %q, and the recent one %q", old.conn.written, recent.conn.written)
	}
	old = r.syncAnew(asOldRedis)
	if play("PEXPIREAT k 9000000000001 GT"); old.closed || old.got("GT") || !old.got("9000000000001") {
		t.Errorf("after a full sync the old replica got %q", old.conn.written)
	}
	if again := r.syncAnew(asValkey); again.replica.source != &r.stream {
		t.Error("the recent replica does not get the master's own stream")
	}
}

func TestOldReplicaGetsNoSuchTransactionFromARestoredBacklog(t *testing.T) {
	for _, message := range []string{"SPUBLISH", "PUBLISH"} {
		d, args := newDisk(), []string{"--appendonly", "yes", "--appendfsync", "always"}
		r := newRig(t, d, args...)
		r.join(asValkey)
		r.want("SET before 1", "OK")
		psync := fmt.Sprintf("PSYNC %s %d\r\n", r.history.ID, r.stream.End()+1)
		r.pipeline([]string{"MULTI", "SET written 1", message + " c m", "EXEC"})

		r = newRig(t, d.Kill(), args...)
		for handshake, resumes := range map[string]bool{asValkey: true, asOldRedis: message == "PUBLISH"} {
			c, conn := r.connect()
			c.Received([]byte(handshake + psync))
			if r.step(); (syncer{c, conn}).got(message) != resumes {
				t.Errorf("after %q a replica got %q", handshake, conn.written)
			}
		}
	}
}
