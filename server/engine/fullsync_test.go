package engine

import (
	"bytes"
	"testing"
	"time"
)

// syncer is a replica that has asked for a full sync, and reads nothing so far.
type syncer struct {
	*Client
	conn *slowConn
}

func (r *rig) attach() syncer {
	c, conn := r.connect()
	conn.blocked = true
	c.Received([]byte("REPLCONF capa eof\r\nPSYNC ? -1\r\n"))
	return syncer{c, conn}
}

func (s syncer) read() {
	s.conn.blocked = false
	s.Writable()
}

// finish lets the replicas read all that they lack.
func (r *rig) finish(replicas ...syncer) {
	r.t.Helper()
	for _, s := range replicas {
		s.read()
	}
	for _, s := range replicas {
		r.until("the snapshot is sent", func() bool { return s.closed || s.replica.state >= loading })
		s.Received([]byte("REPLCONF ACK 0\r\n"))
		if r.until("the stream is sent", func() bool { return s.closed || s.replica.cursor == r.stream.End() }); s.closed {
			r.t.Fatal("a replica was dropped")
		}
	}
}

func (s syncer) snapshotMark() string {
	_, rest, _ := bytes.Cut(s.conn.written, []byte("$EOF:"))
	return string(rest[:40])
}

func TestReplicasThatArriveTogetherShareASnapshot(t *testing.T) {
	r := newRig(t, newDisk())
	r.want("DEBUG POPULATE 50 k 100000", "OK")
	first := r.attach()
	if r.step(); first.replica.state != awaitingSnapshot {
		t.Fatal("the first replica did not wait for others")
	}
	second := r.attach()
	r.until("the snapshot begins", r.snapshotting)
	third := r.attach()
	r.want("BGSAVE", "Background saving scheduled")
	fourth := r.attach()
	r.finish(first, second, third, fourth)
	r.awaitSave()
	r.wantField("rdb_saves", "1")
	if first.snapshotMark() != second.snapshotMark() || third.snapshotMark() != fourth.snapshotMark() || first.snapshotMark() == third.snapshotMark() {
		t.Error("the four replicas did not get two snapshots")
	}
}

func TestASlowSyncOutlastsTheOutputLimit(t *testing.T) {
	const limit, value = 200 << 10, 50_000
	r := newRig(t, newDisk(), "--repl-backlog-size", "1", "--client-output-buffer-limit", "replica 200kb 1kb 0", "--rdbcompression", "no")
	r.want("DEBUG POPULATE 40 k 50000", "OK")
	write := func(n int) {
		for i := range n {
			r.do("SET k:%d %0*d", i%40, value, i)
		}
	}
	replicas := []syncer{r.attach(), r.attach()}
	write(30)
	if held := r.streamBytes(); held < 5*limit || held > 30*value+limit {
		t.Errorf("the stream holds %d bytes for two replicas that lack %d", held, 30*value)
	}
	r.finish(replicas...)
	if held := r.streamBytes(); held > limit {
		t.Errorf("the stream still holds %d bytes", held)
	}

	// Once a replica has caught up the limit applies, but not to one large write.
	r.want("CONFIG SET client-output-buffer-limit 'replica 200kb 0 0'", "OK")
	patient, stuck := replicas[0], replicas[1]
	patient.conn.blocked, stuck.conn.blocked = true, true
	r.want(`EVAL "return redis.call('SET', 'large', string.rep('x', 1000000))" 0`, "OK")
	r.nextCron = time.Time{}
	write(1)
	r.finish(patient)
	if write(5); !stuck.closed || patient.closed {
		t.Errorf("past the limit: dropped the one that is stuck: %v, the other: %v", stuck.closed, patient.closed)
	}

	// A sync that never ends cannot take all the memory.
	stuck = r.attach()
	if write(80); !stuck.closed {
		t.Error("a replica that lacks more than the data and the limit together was kept")
	}
}
