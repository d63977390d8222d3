package engine

import (
	"strings"
	"testing"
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
