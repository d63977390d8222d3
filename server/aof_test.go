package server_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/picket-ha/picket/server"
	"github.com/picket-ha/picket/server/aof"
	"github.com/picket-ha/picket/server/disk"
	"github.com/picket-ha/picket/server/disk/disktest"
)

func appendOnly(policy string, more ...string) []string {
	return append([]string{"--appendonly", "yes", "--appendfsync", policy, "--enable-debug-command", "yes"}, more...)
}

// startSimulated runs a server on a disk that can crash.
func startSimulated(t testing.TB, args ...string) *node {
	dir := t.TempDir()
	return startOn(t, disktest.New(dir), dir, args...)
}

func (n *node) twin() *disktest.Disk { return n.disk.(*disktest.Disk) }

// reboot ends a server whose disk is gone, and starts one on next.
func (n *node) reboot(next *disktest.Disk) {
	n.t.Helper()
	n.abandon()
	n.disk = next
	eventually(n.t, "the port is free", n.run)
}

// abandon ends a server that has no way to store anything.
func (n *node) abandon() {
	if !n.hasExited() {
		n.dial().send("SHUTDOWN NOW NOSAVE")
		eventually(n.t, "the server exits", n.hasExited)
	}
	n.err = nil
}

func (n *node) layout() aof.Layout {
	return aof.Layout{FS: n.disk, Dir: filepath.Join(n.dir, "appendonlydir"), Name: "appendonly.aof"}
}

// lastFile returns the path and content of the file that is appended to.
func (n *node) lastFile() (path, text string) {
	n.t.Helper()
	manifest, err := n.layout().ReadManifest()
	if err != nil {
		n.t.Fatal(err)
	}
	paths := n.layout().Paths(manifest)
	data, err := disk.ReadFile(n.disk, paths[len(paths)-1])
	if err != nil {
		n.t.Fatal(err)
	}
	return paths[len(paths)-1], string(data)
}

func (n *node) editLastFile(edit func(string) string) string {
	n.t.Helper()
	path, text := n.lastFile()
	if err := disk.WriteFile(n.disk, path, []byte(edit(text))); err != nil {
		n.t.Fatal(err)
	}
	return path
}

func (n *node) awaitRewrite() {
	n.t.Helper()
	n.awaitField("aof_rewrite_in_progress", "0")
	n.wantField("aof_last_bgrewrite_status", "ok")
}

// wantNoStart checks why a server with the node's files does not start.
func (n *node) wantNoStart(args []string, causes ...string) {
	n.t.Helper()
	l, addr := listen(n.t)
	l.Close()
	ctx, cancel := context.WithTimeout(n.t.Context(), patience)
	defer cancel()
	err := server.RunOn(ctx, n.disk, append(args, "--save", "", "--bind", addr.Host, "--port", strconv.Itoa(addr.Port), "--dir", n.dir, "--logfile", "log"))
	for _, cause := range causes {
		if err == nil || !strings.Contains(err.Error(), cause) {
			n.t.Fatalf("got %v, want an error with %q", err, cause)
		}
	}
}

func TestAppendOnlyFileKeepsTheData(t *testing.T) {
	n := start(t, appendOnly("everysec")...)
	c := n.dial()
	c.send("SET a 1", "SELECT 2", "SET brief x PX 1", "SET kept x PX 100000", "PERSIST kept", "MULTI", "INCR n", "PUBLISH inside m", "INCR n", "EXEC", "SELECT 3", "PUBLISH channel secret", "SET b 2")
	c.expect("OK", "OK", "OK", "OK", "1", "OK", "QUEUED", "QUEUED", "QUEUED", "[1 0 2]", "OK", "0", "OK")
	if _, text := n.lastFile(); strings.Contains(text, "secret") || !strings.Contains(text, "PERSIST") {
		t.Fatalf("the file has %q", text)
	}
	n.awaitField("expired_keys", "1")
	want, before := n.contents(), n.info()
	check := func(after string) {
		t.Helper()
		if got := n.contents(); !slices.Equal(got, want) {
			t.Fatalf("after %s there is %q, want %q", after, got, want)
		}
	}
	n.want("DEBUG LOADAOF", "OK")
	check("DEBUG LOADAOF")
	n.restart()
	check("a restart")
	n.wantField("master_replid2", before.ReplID)
	n.wantField("master_repl_offset", strconv.FormatInt(before.Offset, 10))
	n.wantField("aof_rewrites", "0")

	c = n.dial()
	c.send("BGREWRITEAOF", "BGREWRITEAOF")
	c.expect("Background append only file rewriting started", "-ERR Background append only file rewriting already...")
	n.awaitRewrite()
	n.restart()
	check("a rewrite")
	wantNames := []string{"appendonly.aof.2.base.rdb", "appendonly.aof.2.incr.aof", "appendonly.aof.lock", "appendonly.aof.manifest"}
	if names, err := n.disk.List(n.layout().Dir); !slices.Equal(names, wantNames) {
		t.Fatalf("the directory has %q, %v", names, err)
	}
	n.wantNoStart(appendOnly("no"), "in use by another process")
}

func TestAppendOnlyFileBesideASnapshot(t *testing.T) {
	n := startSimulated(t)
	n.want("SET k saved", "OK")
	n.want("SAVE", "OK")
	n.args = appendOnly("always")
	n.restart()
	n.want("GET k", "saved")
	n.want("SET k appended", "OK")
	n.reboot(n.twin().Crash(0))
	n.want("GET k", "appended")

	n.stop()
	if err := n.disk.Remove(n.layout().ManifestPath()); err != nil {
		t.Fatal(err)
	}
	n.wantNoStart(n.args, "appendonly.aof.manifest is missing")
}

func TestSnapshotGivenToANewServer(t *testing.T) {
	source := start(t)
	source.want("SET k restored", "OK")
	source.want("SAVE", "OK")
	backup, err := os.ReadFile(filepath.Join(source.dir, "dump.rdb"))
	if err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct{ before, want string }{
		"never written to": {"SAVE", "restored"},
		"emptied":          {"FLUSHALL", "nil"},
	} {
		t.Run(name, func(t *testing.T) {
			n := startSimulated(t, appendOnly("always")...)
			n.want(c.before, "OK")
			n.restart()
			n.stop()
			if err := disk.WriteFile(n.disk, filepath.Join(n.dir, "dump.rdb"), backup); err != nil {
				t.Fatal(err)
			}
			n.restart()
			n.want("GET k", c.want)
			n.want("SET later 1", "OK")
			n.reboot(n.twin().Crash(0))
			n.want("MGET k later", "["+c.want+" 1]")
		})
	}
}

func TestAppendOnlyAtRunTime(t *testing.T) {
	n := startSimulated(t, "--appendfsync", "always")
	n.want("SET k 0", "OK")
	n.want("WAITAOF 1 0 0", "-ERR WAITAOF cannot be used when numlocal...")
	for _, value := range []string{"1", "2"} {
		c := n.dial()
		c.send("CONFIG SET appendonly no", "SET unlogged "+value)
		c.expect("OK", "OK")
		c.send("CONFIG SET appendonly yes", "SET k "+value, "WAITAOF 1 0 0")
		c.expect("OK", "OK", "[1 0]")
	}
	n.args = appendOnly("always")
	n.reboot(n.twin().Crash(0))
	n.want("MGET k unlogged", "[2 2]")

	// With the file off, a rewrite is a snapshot in its layout.
	n.want("CONFIG SET appendonly no", "OK")
	n.want("SET k 3", "OK")
	n.want("BGREWRITEAOF", "Background...")
	n.awaitRewrite()
	n.want("SET k 4", "OK")
	n.restart()
	n.want("GET k", "3")

	// An exit finishes the first base.
	c := n.dial()
	c.want("CONFIG SET appendonly no", "OK")
	c.send("SET k 5", "CONFIG SET appendonly yes", "SHUTDOWN")
	eventually(t, "the server exits", n.hasExited)
	n.reboot(n.twin().Crash(0))
	n.want("GET k", "5")
}

func TestAutomaticRewrite(t *testing.T) {
	n := startSimulated(t, appendOnly("no", "--auto-aof-rewrite-min-size", "100kb")...)
	n.fill("k", 10, 5000)
	n.wantField("aof_rewrites", "1")
	n.fill("k", 10, 5000)
	n.fill("k", 10, 5000)
	n.awaitField("aof_rewrites", "2")
	if size, _ := strconv.Atoi(n.field("aof_current_size")); size > 110_000 {
		t.Fatalf("the files have %d bytes", size)
	}
}

func TestSingleFileOfOlderRedis(t *testing.T) {
	for _, preamble := range []bool{false, true} {
		n := start(t)
		n.want("SET old 1", "OK")
		n.want("SAVE", "OK")
		n.stop()
		text, err := os.ReadFile(filepath.Join(n.dir, "dump.rdb"))
		if !preamble {
			text = []byte(encode("SELECT 0", "SET old 1"))
		}
		single := filepath.Join(n.dir, "appendonly.aof")
		if err = errors.Join(err, os.WriteFile(single, append(text, encode("SELECT 0", "INCR old", "MULTI", "INCR old")...), 0o600)); err != nil {
			t.Fatal(err)
		}
		n.args = appendOnly("always")
		for _, want := range []string{"3", "4"} {
			n.restart()
			n.want("INCR old", want)
		}
		if _, err := os.Stat(single); err == nil || !strings.Contains(n.log(), "transaction that has no EXEC") {
			t.Fatal("the file has not been moved, or its cut not logged")
		}
		if !strings.Contains(n.log(), "appendonly.aof.cut") {
			t.Error("the log does not say where the end is kept")
		}
		if cut, err := os.ReadFile(filepath.Join(n.dir, "appendonlydir", "appendonly.aof.cut")); string(cut) != encode("MULTI", "INCR old") {
			t.Fatalf("the end that was cut off is kept as %q: %v", cut, err)
		}
	}
}

func TestFlawsAtStart(t *testing.T) {
	n := startSimulated(t, appendOnly("always")...)
	n.want("SET first value", "OK")
	n.want("FLUSHALL", "OK")
	n.want("SET last value", "OK")
	n.stop()
	_, sound := n.lastFile()
	replace := func(old, with string) string {
		return n.editLastFile(func(string) string { return strings.Replace(sound, old, with, 1) })
	}

	path := replace("value", "vaLue")
	n.wantNoStart(n.args, path, "at byte "+strconv.Itoa(strings.Index(sound, "#at")), "checksum", "picket check --fix")
	n.editLastFile(func(string) string { return sound + encode("NOSUCH k") })
	n.wantNoStart(n.args, path, "at byte "+strconv.Itoa(len(sound)), "NOSUCH")
	n.editLastFile(func(string) string { return sound + encode("SHUTDOWN") })
	n.wantNoStart(n.args, path, "no place")

	n.editLastFile(func(string) string { return sound[:strings.LastIndex(sound, "value")] })
	n.wantNoStart(appendOnly("always", "--aof-load-truncated", "no"), path, "aof-load-truncated")
	n.restart()
	n.want("DBSIZE", "0")
	if !strings.Contains(n.log(), "cutting off the end") {
		t.Fatal("the cut is not logged")
	}

	// A FLUSHALL that was a mistake can be edited out, as in Redis.
	n.stop()
	replace(encode("FLUSHALL"), "")
	n.restart()
	n.want("MGET first last", "[value value]")
	n.wantField("master_repl_offset", "0")
	n.awaitField("aof_rewrites", "1")
}

func TestRestartsResumeReplication(t *testing.T) {
	master := startSimulated(t, appendOnly("always")...)
	link := newRelay(t, master.addr)
	replica := startSimulated(t, appendOnly("always", "--replicaof", link.addr.Host, strconv.Itoa(link.addr.Port))...)
	master.fill("synced", 100, 10)
	c := master.dial()
	c.send("SELECT 1", "SET k 1", "PUBLISH channel message", "INCR k", "WAITAOF 1 1 0")
	c.expect("OK", "OK", "0", "2", "[1 1]")

	replica.reboot(replica.twin().Crash(0))
	c.want("INCR k", "3")
	replica.wantSameData(master)
	master.wantField("sync_full", "1")

	// The backlog comes back from the file, for a replica that is behind.
	replica.stop()
	c.want("INCR k", "4")
	master.reboot(master.twin().Crash(0))
	replica.restart()
	replica.wantSameData(master)
	master.wantField("sync_full", "0")
}

func TestWaitAOF(t *testing.T) {
	master, plain, logging := startSimulated(t, appendOnly("no")...), start(t), startSimulated(t, appendOnly("always")...)
	plain.follow(master.addr)
	logging.follow(master.addr)
	c := master.dial()
	c.send("SET k 1", "WAIT 2 0", "WAITAOF 1 1 0", "WAITAOF 0 2 10", "WAITAOF 2 0 0", "MULTI", "SET k 2", "WAITAOF 1 0 0", "EXEC")
	c.expect("OK", "2", "[1 1]", "[1 1]", "-ERR value is out of range...", "OK", "QUEUED", "QUEUED")
	c.value()
	logging.want("WAITAOF 0 0 0", "-ERR WAITAOF cannot be used with replica...")
	c.want("WAITAOF 1 0 0", "[1...")
	master.reboot(master.twin().Crash(0))
	master.want("GET k", "2")
}

func TestPromotedReplicaKeepsItsOwnWrites(t *testing.T) {
	master, replica := start(t), startSimulated(t, appendOnly("always", "--replica-read-only", "no")...)
	replica.follow(master.addr)
	replica.awaitLevel(master)
	replica.awaitRewrite()
	c := replica.dial()
	c.send("SET local 1", "REPLICAOF NO ONE", "INCR local")
	c.expect("OK", "OK", "2")
	replica.reboot(replica.twin().Crash(0))
	replica.want("GET local", "2")
}
