package engine

import (
	"strings"
	"sync"
	"testing"

	"github.com/picket-ha/picket/server/disk/disktest"
)

func TestASaveMayFollowFlushAllAtOnce(t *testing.T) {
	for line, reply := range map[string]string{"SAVE": "+OK", "BGSAVE": "+Background saving started"} {
		for _, pipelined := range []bool{true, false} {
			d := newDisk()
			r := newRig(t, d)
			r.pipeline([]string{"MSET old 1 older 1", "SAVE"})
			lines, want := []string{"FLUSHALL", "SET new 1", line}, "+OK\r\n+OK\r\n"+reply+"\r\n"
			client, conn := r.connect()
			if !pipelined {
				client.Received([]byte(lines[0] + "\r\n"))
				r.until("the save of FLUSHALL has begun", func() bool { return r.files.running != nil })
				lines = lines[1:]
			}
			client.Received([]byte(strings.Join(lines, "\r\n") + "\r\n"))
			r.until("all are answered", func() bool { return strings.Count(string(conn.written), "\n") == 3 })
			if got := string(conn.written); got != want {
				t.Fatalf("%s, pipelined %v: got %q, want %q", line, pipelined, got, want)
			}
			r.awaitSave()
			restarted := newRig(t, d.Crash(0))
			restarted.want("DBSIZE", "1")
			restarted.want("GET new", "1")
		}
	}
}

func TestFlushedDataStaysGoneOnceFlushAllIsAnswered(t *testing.T) {
	for name, c := range map[string]struct{ request, lastReply string }{
		"alone":            {"FLUSHALL ASYNC", "+OK"},
		"in a transaction": {"MULTI\r\nFLUSHALL\r\nEXEC", "*1\r\n+OK"},
		"in a script":      {`EVAL "return redis.call('FLUSHALL')" 0`, "+OK"},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDisk()
			r := newRig(t, d)
			r.pipeline([]string{"DEBUG POPULATE 50 k 100000", "SAVE"})
			r.attach() // it reads nothing, and so would keep the snapshot
			r.until("the full sync begins", r.snapshotting)
			held := make(chan struct{})
			release := sync.OnceFunc(func() { close(held) })
			defer release()
			d.SetFault(func(disktest.Op, string) error {
				<-held
				return nil
			})
			client, conn := r.connect()
			client.Received([]byte(c.request + "\r\n"))
			answered := func() bool { return strings.HasSuffix(string(conn.written), c.lastReply+"\r\n") }
			if r.want("SET other 1", "OK"); answered() {
				t.Fatal("the reply has come while the old file is on the disk")
			}
			release()
			r.until("the reply comes", answered)
			newRig(t, d.Crash(0)).want("EXISTS k:0", "0")
		})
	}
}

func TestFlushAllIsAnsweredThoughItsSaveFails(t *testing.T) {
	d := newDisk()
	r := newRig(t, d)
	d.SetCapacity(0)
	r.want("FLUSHALL", "OK")
	r.wantField("rdb_last_bgsave_status", "err")
}
