package server_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/picket-ha/picket/internal/lab"
	"github.com/picket-ha/picket/internal/lab/labtest"
)

var saving = []string{"--save", "3600 1", "--enable-debug-command", "yes"}

func TestRestartsFromSnapshotsResumeReplication(t *testing.T) {
	master := start(t, saving...)
	master.fill("k", 100, 100)
	replica := replicaOf(master, saving...)
	master.churn("a")
	replica.awaitLevel(master)

	replica.stop()
	master.want("SET while-away 1", "OK")
	replica.restart()
	replica.wantSameData(master)
	master.wantField("sync_full", "1")

	before := master.info().ReplID
	master.terminate()
	eventually(t, "the master exits", master.hasExited)
	master.restart()
	master.churn("b")
	replica.wantSameData(master)
	master.wantField("sync_full", "0")
	master.wantField("master_replid2", before)

	// A master that has lost writes must not let a replica that has them resume,
	// even once its stream is as long again.
	master.want("SAVE", "OK")
	master.want("SET lost 1", "OK")
	replica.awaitLevel(master)
	replica.stop()
	master.dial().send("SHUTDOWN NOSAVE NOW")
	eventually(t, "the master exits", master.hasExited)
	master.restart()
	master.churn("c")
	replica.restart()
	replica.wantSameData(master)
	master.wantField("sync_full", "1")

	// The file follows the full sync without waiting for a rule.
	replica.awaitField("rdb_saves", "1")
	want := replica.contents()
	master.stop()
	replica.dial().send("SHUTDOWN NOSAVE NOW")
	eventually(t, "the replica exits", replica.hasExited)
	if replica.restart(); !slices.Equal(replica.contents(), want) {
		t.Error("the replica came back with the data from before its full sync")
	}
	replica.stop()
	if files, _ := filepath.Glob(filepath.Join(replica.dir, "dump*")); len(files) != 1 {
		t.Errorf("dir holds %q", files)
	}
}

// fillWithEveryType leaves each type small and large, with strings that compress.
func (n *node) fillWithEveryType() {
	n.t.Helper()
	lines := []string{"SELECT 3", "SET timed 1 EX 9999", "SETRANGE padded 70000 x", "SELECT 0", "PFADD counted a b"}
	for _, size := range []int{3, 3000} {
		for i := range size {
			fill := strings.NewReplacer("@", strconv.Itoa(size), "$", strconv.Itoa(i), "%", strings.Repeat("ab", i%60))
			for _, line := range []string{
				"RPUSH list@ %$", "SADD set@ m%$", "SADD ints@ $", "ZADD zset@ $.5 m%$", "HSET hash@ f$ v%", "XADD stream@ * f v%", "APPEND text@ $",
			} {
				lines = append(lines, fill.Replace(line))
			}
		}
	}
	lines = append(lines, "XGROUP CREATE stream3000 g 0", "XREADGROUP GROUP g c COUNT 5 STREAMS stream3000 >")
	c := n.dial()
	defer c.Close()
	for batch := range slices.Chunk(lines, 1000) {
		c.send(batch...)
		for _, line := range batch {
			if err := c.value().Err(); err != nil {
				n.t.Fatalf("%s: %v", line, err)
			}
		}
	}
}

// loadIn has a stock server's checker and then the server read the node's file.
func (n *node) loadIn(t *testing.T, system lab.System) *node {
	t.Helper()
	path := filepath.Join(n.dir, "dump.rdb")
	checker := strings.TrimSuffix(system.Server[0], "server") + "check-rdb"
	if out, err := exec.CommandContext(t.Context(), checker, path).CombinedOutput(); err != nil || !strings.Contains(string(out), "RDB looks OK") {
		t.Fatalf("%s: %v\n%s", checker, err, out)
	}
	p := labtest.Server(t, system, "enable-debug-command yes")
	file, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	writeFile(t, p.Dir(), "dump.rdb", string(file))
	peer := &node{t: t, addr: p.Addr}
	peer.want("DEBUG RELOAD NOSAVE", "OK")
	return peer
}

func TestFilesLoadEqualInThePeers(t *testing.T) {
	n := start(t, saving...)
	n.fillWithEveryType()
	n.do("FUNCTION", "LOAD", "#!lua name=lib\nredis.register_function('one', function() return 1 end)")
	n.want("SAVE", "OK")
	redis := labtest.Redis(t)
	for _, system := range []lab.System{redis, labtest.Valkey(t)} {
		peer := n.loadIn(t, system)
		for _, line := range []string{"DEBUG DIGEST", "XPENDING stream3000 g", "FCALL one 0"} {
			peer.want(line, n.do(strings.Fields(line)...))
		}
	}

	n = start(t, "--rdbchecksum", "no")
	n.want("HSETEX h PXAT 69999999999999 FIELDS 1 f v", "1")
	n.want("SAVE", "OK")
	n.loadIn(t, redis).want("HPEXPIRETIME h FIELDS 1 f", "[69999999999999]")
}
