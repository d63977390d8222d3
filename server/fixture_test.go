package server_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/picket-ha/picket/internal/fixture"
	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/server"
	"github.com/picket-ha/picket/server/disk"
	"github.com/picket-ha/picket/server/insync"
)

const fixtureEpoch = 7

// fixtureData is every kind of value, in its small and its large encoding. The
// append-only file has it twice: in its base, and as commands.
func fixtureData(prefix string) (writes, reads []string) {
	var many, pairs strings.Builder
	for i := range 600 {
		fmt.Fprintf(&many, " m%d", i)
		fmt.Fprintf(&pairs, " %d m%d", i, i)
	}
	inNamespace := func(lines ...string) []string {
		for i := range lines {
			lines[i] = strings.ReplaceAll(lines[i], "@", prefix)
		}
		return lines
	}
	return inNamespace(
			"SELECT 0", "SET @text hello PXAT 99999999999999", "SET @number -12345", "SET @long "+strings.Repeat("ab", 500),
			"RPUSH @list a 1 b", "RPUSH @biglist"+many.String(), "SADD @ints 1 2 3", "SADD @set a b", "SADD @bigset"+many.String(),
			"ZADD @zset 1.5 a -inf b", "ZADD @bigzset"+pairs.String(), "HSET @hash a 1 b 2", "HSET @bighash"+pairs.String(),
			"HSET @fading a 1 b 2", "HPEXPIREAT @fading 69999999999999 FIELDS 1 a", "PFADD @hll a b c", "BF.ADD @bloom a",
			"XADD @stream 1-1 f v", "XADD @stream 2-1 f w", "XADD @stream 3-1 g x", "XDEL @stream 3-1",
			"XGROUP CREATE @stream readers 0", "XREADGROUP GROUP readers ann COUNT 1 STREAMS @stream >",
			"SELECT 3", "MULTI", "SET @elsewhere 1", "INCR @elsewhere", "EXEC",
		), inNamespace(
			"PEXPIRETIME @text", "HPEXPIRETIME @fading FIELDS 2 a b", "PFCOUNT @hll", "BF.MEXISTS @bloom a b",
			"XINFO STREAM @stream", "XINFO GROUPS @stream", "XPENDING @stream readers", "FCALL one 0", "DEBUG DIGEST",
		)
}

func (n *node) runAll(lines []string) (replies []string) {
	n.t.Helper()
	c := n.dial()
	defer c.Close()
	for _, line := range lines {
		reply := c.do(strings.Fields(line)...)
		if strings.HasPrefix(reply, "-") {
			n.t.Fatalf("%.60s: %s", line, reply)
		}
		replies = append(replies, reply)
	}
	return replies
}

// fillForFixture calls between after the first half.
func (n *node) fillForFixture(between func()) (reads []string) {
	n.t.Helper()
	n.do("FUNCTION", "LOAD", "#!lua name=lib\nredis.register_function('one', function() return 1 end)")
	first, firstReads := fixtureData("first:")
	second, secondReads := fixtureData("second:")
	n.runAll(first)
	between()
	n.runAll(second)
	return append(firstReads, secondReads...)
}

// leadAlone makes the node the master of an enrolled group.
func (n *node) leadAlone(version uint64) {
	n.t.Helper()
	order, _ := json.Marshal(group.Order{
		Cluster: "c", Group: "g", Version: version, Self: n.addr, Enrolled: true,
		Epoch: fixtureEpoch, Term: fixtureEpoch, Phase: group.Steady, Master: n.identity(),
	})
	if reply := n.do("PICKET", "ORDER", string(order)); reply != "OK" {
		n.t.Fatal(reply)
	}
}

// place is where the fixture's writer stood when it ended.
type place struct {
	Run    group.RunID
	ReplID string
	Offset int64
}

func writeDataFixture(t *testing.T, dir string) {
	n := start(t, "--appendonly", "yes", "--appendfsync", "always", "--save", "100000 1")
	n.leadAlone(1)
	n.fillForFixture(func() {
		n.do("BGREWRITEAOF")
		n.awaitField("aof_rewrite_in_progress", "0")
	})
	info := n.info()
	n.stop()
	text, _ := json.Marshal(place{info.Run, info.ReplID, info.Offset})
	snapshot, err := os.ReadFile(filepath.Join(n.dir, "dump.rdb"))
	if err := errors.Join(err,
		os.WriteFile(filepath.Join(dir, "place.json"), text, 0o600),
		os.WriteFile(filepath.Join(dir, "dump.rdb"), snapshot, 0o600),
		os.CopyFS(filepath.Join(dir, "appendonlydir"), os.DirFS(filepath.Join(n.dir, "appendonlydir"))),
	); err != nil {
		t.Fatal(err)
	}
}

func TestDataFixtures(t *testing.T) {
	t.Parallel()
	model := start(t, "--enable-debug-command", "yes")
	reads := model.fillForFixture(func() {})
	want := model.runAll(reads)
	fixture.Each(t, insync.MarkFormat, writeDataFixture, func(t *testing.T, dir string) {
		var was place
		if text, err := os.ReadFile(filepath.Join(dir, "place.json")); err != nil || json.Unmarshal(text, &was) != nil {
			t.Fatal("cannot read place.json", err)
		}
		for _, appendOnly := range []string{"no", "yes"} {
			n := start(t)
			n.leadAlone(1)
			n.stop()
			if err := os.CopyFS(n.dir, os.DirFS(dir)); err != nil {
				t.Fatal(err)
			}
			if n.args = []string{"--appendonly", appendOnly, "--enable-debug-command", "yes"}; appendOnly == "yes" {
				n.args = append(n.args, "--dbfilename", "absent.rdb")
			}
			n.restart()
			info := n.info()
			if got := (place{was.Run, info.ReplID, info.Offset}); got != was || info.Picket.DataEpoch != fixtureEpoch || !slices.Contains(info.Picket.Holds, was.Run) {
				t.Errorf("appendonly %s: it stands at %+v with %+v, want %+v", appendOnly, got, info.Picket, was)
			}
			n.leadAlone(2)
			for i, got := range n.runAll(reads) {
				if got != want[i] {
					t.Errorf("appendonly %s: %s is %s, want %s", appendOnly, reads[i], got, want[i])
				}
			}
		}
	})
}

func TestNewerDataIsRefused(t *testing.T) {
	t.Parallel()
	newerLog := fixture.Newer(t, insync.MarkFormat, "appendonlydir/*.incr.aof")
	newerSnapshot := fixture.Newer(t, insync.MarkFormat, "dump.rdb")
	// A checksum of zero is not verified.
	path := filepath.Join(newerSnapshot, "dump.rdb")
	snapshot, err := os.ReadFile(path)
	if err != nil || os.WriteFile(path, append(snapshot[:len(snapshot)-8], make([]byte, 8)...), 0o600) != nil {
		t.Fatal("cannot clear the checksum", err)
	}
	for appendOnly, dir := range map[string]string{"no": newerSnapshot, "yes": newerLog} {
		l, addr := listen(t)
		l.Close()
		err := server.RunOn(t.Context(), disk.OS{}, []string{
			"--bind", addr.Host, "--port", fmt.Sprint(addr.Port), "--dir", dir, "--logfile", "log", "--appendonly", appendOnly,
		})
		if !errors.Is(err, insync.ErrNewerMark) || !strings.Contains(err.Error(), dir) {
			t.Errorf("appendonly %s: %v", appendOnly, err)
		}
	}
}
