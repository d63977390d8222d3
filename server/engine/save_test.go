package engine

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/picket-ha/picket/server/disk"
	"github.com/picket-ha/picket/server/disk/disktest"
	"github.com/picket-ha/picket/server/keyspace"
)

const dumpFile = rigDir + "/dump.rdb"

func wantFiles(t *testing.T, d *disktest.Disk, want ...string) {
	t.Helper()
	if got, err := d.List(rigDir); err != nil || !slices.Equal(got, want) {
		t.Fatalf("dir holds %q (%v), want %q", got, err, want)
	}
}

// growers each add member $ to a collection at key @, whose type is in its name.
var growers = []string{
	"RPUSH list@ element-$", "SADD set@ member-$", "SADD ints@ $", "ZADD zset@ $ member-$", "HSET hash@ field-$ value-$",
	"HSETEX fields@ EX 9999 FIELDS 1 field-$ value-$", "XADD stream@ * field value-$", "APPEND text@ $", "BF.ADD bloom@ $",
}

var changers = append([]string{
	"LPOP list@", "SPOP set@", "ZPOPMIN zset@", "HINCRBY hash@ count $", "XTRIM stream@ MAXLEN $", "SETBIT text@ $ 1", "SET plain@ $ EX 9999",
	"XGROUP CREATE stream@ group$ 0", "XREADGROUP GROUP group reader$ COUNT 2 STREAMS stream@ >", "HPERSIST fields@ FIELDS 1 field-$",
	"DEL list@ set@", "RENAME zset@ renamed@", "ZADD renamed@ $ new", "COPY hash@ copy@ REPLACE", "MOVE hash@ 1", "EXPIRE set@ 9999",
	"LMOVE list$ list@ LEFT RIGHT", `EVAL "return redis.call('SADD', KEYS[1], 'scripted')" 1 set@`,
}, growers...)

func fillIn(line string, key, member int) string {
	return strings.NewReplacer("@", strconv.Itoa(key), "$", strconv.Itoa(member)).Replace(line)
}

// pipeline runs requests whose replies do not matter.
func (r *rig) pipeline(lines []string) {
	r.client.Received([]byte(strings.Join(lines, "\r\n") + "\r\n"))
	r.EndTurn() // the replies may have gone without one
	r.until("all have run", func() bool { return r.client.stall.reason == notStalled && len(r.client.out.Buf) == 0 })
}

// describe has what DEBUG DIGEST covers, and the values of which it misses a part.
func (r *rig) describe(keys int) map[string]string {
	all := map[string]string{"digest": r.do("DEBUG DIGEST")}
	for key := range keys {
		for _, line := range []string{"XINFO STREAM stream@ FULL COUNT 0", "HPEXPIRETIME fields@ FIELDS 3 field-0 field-1 field-2", "DUMP bloom@"} {
			line = fillIn(line, key, 0)
			r.do("%s", line)
			all[line] = strings.Clone(string(r.conn.written))
		}
	}
	return all
}

func TestSnapshotUnderWritesIsOfOneMoment(t *testing.T) {
	const keys, small, large = 12, 3, 6000
	d, random := newDisk(), rand.New(rand.NewPCG(1, 2))
	r := newRig(t, d)
	var lines []string
	for key := range keys {
		for member := range choose(key < 2, large, small) {
			for _, line := range growers {
				lines = append(lines, fillIn(line, key, member))
			}
		}
		lines = append(lines, fillIn("XGROUP CREATE stream@ group 0", key, 0))
	}
	r.pipeline(append(lines, "DEBUG POPULATE 3000 filler 50"))

	for round := range 3 {
		want, changes := r.describe(keys), 0
		r.want("BGSAVE", "Background saving started")
		for ; r.files.dumping(); changes += len(lines) {
			lines = lines[:0]
			for range 8 {
				lines = append(lines, fillIn(changers[random.IntN(len(changers))], random.IntN(1+random.IntN(keys)), random.IntN(large)))
			}
			if round == 2 && changes == 16 {
				lines = append(lines, "SWAPDB 0 1", "FLUSHDB", "SWAPDB 0 1", "FLUSHDB")
			}
			r.pipeline(lines)
		}
		r.awaitSave()
		if changes <= 16 || maps.Equal(r.describe(keys), want) {
			t.Fatalf("round %d: only %d writes came during the snapshot", round, changes)
		}
		file, err := disk.ReadFile(d, dumpFile)
		other := newDisk()
		if err = errors.Join(err, disk.WriteFile(other, dumpFile, file)); err != nil {
			t.Fatal(err)
		}
		for what, got := range newRig(t, other).describe(keys) {
			if got != want[what] {
				t.Fatalf("round %d: %s gives %.300q, but gave %.300q at the cut", round, what, got, want[what])
			}
		}
	}
}

func TestOnlyItsWriterWaitsForALargeCollection(t *testing.T) {
	r := newRig(t, newDisk())
	r.want(`EVAL "for i = 1, 40000 do redis.call('SADD', 'large', 'member-' .. i) end return 'OK'" 0`, "OK")
	r.want("BGSAVE", "Background saving started")
	writer, conn := r.connect()
	writer.Received([]byte("SADD large new\r\n"))
	r.want("SET other 1", "OK")
	r.want("SISMEMBER large new", "0")
	r.until("the write has run", func() bool { return string(conn.written) == ":1\r\n" })
	r.awaitSave()
	r.want("DEBUG RELOAD NOSAVE", "OK")
	r.want("SCARD large", "40000")

	r.want("BGSAVE", "Background saving started")
	if r.keys.DB(0).Ready(keyspace.NewKey([]byte("large"))) {
		t.Fatal("the set was saved in one turn")
	}
	r.want("FLUSHALL", "OK") // gives the save up halfway through the set
	r.awaitSave()
	r.want("DEBUG RELOAD NOSAVE", "OK")
	r.want("DBSIZE", "0")
}

func TestTransactionsAndScriptsWaitForALargeCollection(t *testing.T) {
	r := newRig(t, newDisk())
	r.want(`EVAL "for i = 1, 40000 do redis.call('RPUSH', 'large', 'element-' .. i) end return 'OK'" 0`, "OK")
	for i, write := range []string{
		"MULTI\r\nSET a b\r\nRPUSH large new\r\nEXEC",
		"SELECT 1\r\nMULTI\r\nSET a b\r\nSELECT 0\r\nRPUSH large new\r\nEXEC",
		`EVAL "return redis.call('RPUSH', KEYS[2], 'new')" 2 a large`,
		"RPUSH small new\r\nLMOVE small large LEFT RIGHT",
	} {
		r.want("BGSAVE", "Background saving started")
		writer, conn := r.connect()
		writer.Received([]byte(write + "\r\nECHO done\r\n"))
		r.want("LLEN large", fmt.Sprint(40000+i))
		r.until("the write has run", func() bool { return strings.HasSuffix(string(conn.written), "done\r\n") })
		r.want("LLEN large", fmt.Sprint(40001+i))
		r.awaitSave()
	}
}

func TestACrashAtAnyStepOfASaveLeavesAWholeFile(t *testing.T) {
	seen := map[string]int{}
	for step, finished := 0, false; !finished; step++ {
		for seed := range uint64(6) {
			d := newDisk()
			r := newRig(t, d, "--rdbcompression", "no")
			r.pipeline([]string{"SET old 1", "SAVE", "DEBUG POPULATE 30 new 10000"})
			var after *disktest.Disk
			left := step
			d.SetFault(func(disktest.Op, string) error {
				if left--; left == -1 {
					after = d.Crash(seed)
				}
				return nil
			})
			r.want("BGSAVE", "Background saving started")
			if r.awaitSave(); after == nil {
				after, finished = d.Crash(seed), true
			}
			keys, saved := newRig(t, after).do("DBSIZE"), r.field("rdb_last_bgsave_status") == "ok"
			if seen[keys]++; keys != "31" && (keys != "1" || saved) {
				t.Fatalf("step %d, seed %d: %s keys; the save succeeded: %v", step, seed, keys, saved)
			}
			wantFiles(t, after, "dump.rdb")
		}
	}
	if seen["1"] == 0 || seen["31"] <= 6 {
		t.Errorf("the crashes left these numbers of keys: %v", seen)
	}
}

func TestAFullDiskRefusesWritesUntilThereIsRoom(t *testing.T) {
	d := newDisk()
	r := newRig(t, d)
	r.pipeline([]string{"SET k old", "SAVE", "SET k new", "DEBUG POPULATE 20000"})
	d.SetCapacity(d.Used() + 1000)
	r.want("BGSAVE", "Background saving started")
	r.awaitSave()
	wantFiles(t, d, "dump.rdb")
	for _, write := range []string{"SET k 1", `EVAL "return redis.call('SET', 'k', 1)" 0`} {
		if got := r.do("%s", write); !strings.HasPrefix(got, "-MISCONF ") || !strings.Contains(got, syscall.ENOSPC.Error()) {
			t.Fatalf("%s got %q", write, got)
		}
	}
	r.want("GET k", "new")
	r.want("PING", "PONG")
	r.want("SAVE", "-ERR write "+dumpFile+".tmp: no space")
	r.want("SHUTDOWN", "-ERR Errors trying to SHUTDOWN")
	r.want("CONFIG SET stop-writes-on-bgsave-error no", "OK")
	r.want("SET k newer", "OK")
	r.want("CONFIG SET stop-writes-on-bgsave-error yes", "OK")

	d.SetCapacity(-1)
	r.saves.retryAt = time.Time{}
	r.until("a save succeeds", func() bool { return r.saves.failure == nil })
	r.want("SET other 1", "OK")
	newRig(t, d.Crash(0)).want("GET k", "newer")
}

func TestExit(t *testing.T) {
	signal := func(interrupted bool) func(*rig) {
		return func(r *rig) { r.Shutdown(interrupted) }
	}
	send := func(line string) func(*rig) {
		return func(r *rig) { r.want(line, "exited") }
	}
	for name, c := range map[string]struct {
		args  []string
		exit  func(*rig)
		saves bool
	}{
		"SIGTERM":         {nil, signal(false), true},
		"SHUTDOWN":        {nil, send("SHUTDOWN"), true},
		"NOSAVE":          {nil, send("SHUTDOWN nosave NOW"), false},
		"no rules":        {[]string{"--save", ""}, signal(false), false},
		"SAVE":            {[]string{"--save", ""}, send("SHUTDOWN SAVE"), true},
		"SIGTERM to save": {[]string{"--save", "", "--shutdown-on-sigterm", "save"}, signal(false), true},
		"SIGINT as usual": {[]string{"--shutdown-on-sigterm", "nosave"}, signal(true), true},
		"no file":         {[]string{"--dbfilename", ""}, signal(false), false},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDisk()
			r := newRig(t, d, c.args...)
			r.want("SET k 1", "OK")
			r.want("SHUTDOWN SAVE NOSAVE", "-ERR syntax error")
			c.exit(r)
			r.until("the server exits", func() bool { return r.exited })
			newRig(t, d.Crash(0)).want("DBSIZE", choose(c.saves, "1", "0"))
		})
	}
}

func TestExitOnAFullDisk(t *testing.T) {
	d := newDisk()
	d.SetCapacity(0)
	newRig(t, d, "--dbfilename", "other.rdb").want("SHUTDOWN FORCE", "exited")

	r := newRig(t, d)
	r.want("SET k 1", "OK")
	r.Shutdown(false)
	r.want("GET k", "1")
	r.wantField("rdb_last_bgsave_status", "err")
	d.SetCapacity(-1)
	r.until("the server exits", func() bool { return r.exited })
	newRig(t, d.Crash(0)).want("GET k", "1")
}

// The last file says that no write came after it, so a server that may have put it
// in place must take none. A network file system can fail a rename that it has done.
func TestExitAfterARenameThatFails(t *testing.T) {
	for _, done := range []bool{true, false} {
		d := newDisk()
		r := newRig(t, d)
		r.pipeline([]string{"SET k old", "SAVE", "SET k new"})
		d.SetFault(func(op disktest.Op, path string) error {
			if op != disktest.Rename {
				return nil
			}
			if d.SetFault(nil); done {
				return errors.Join(syscall.EIO, d.Rename(disk.TempPath(path), path))
			}
			return syscall.EIO
		})
		r.want("SHUTDOWN", choose(done, "exited", "-ERR Errors trying to SHUTDOWN"))
		if errors.Is(r.Err(), syscall.EIO) != done {
			t.Errorf("the rename was done: %v, and the server ends with %v", done, r.Err())
		}
		newRig(t, d.Kill()).want("GET k", choose(done, "new", "old"))
	}
}

func TestRulesAndFlushAllSave(t *testing.T) {
	d := newDisk()
	r := newRig(t, d, "--save", "100 3", "--save", "1000", "1")
	savesAfter := func(age time.Duration, write string) bool {
		r.want(write, "OK")
		before := r.saves.count
		r.saves.last, r.nextCron = time.Now().Add(-age), time.Time{}
		r.step()
		r.awaitSave()
		return r.saves.count > before
	}
	for i, c := range []struct {
		age   time.Duration
		write string
		saves bool
	}{
		{101, "MSET a 1 b 1", false}, {90, "SET c 1", false}, {101, "SELECT 0", true}, {1001, "SELECT 0", false}, {1001, "SET d 1", true},
	} {
		if got := savesAfter(c.age*time.Second, c.write); got != c.saves {
			t.Fatalf("case %d: saved: %v", i, got)
		}
	}
	r.wantField("rdb_changes_since_last_save", "0")
	if last, _ := strconv.ParseInt(r.do("LASTSAVE"), 10, 64); time.Since(time.Unix(last, 0)) > time.Minute {
		t.Errorf("LASTSAVE is %d", last)
	}
	r.want("FLUSHALL", "OK")
	r.awaitSave()
	wantFiles(t, d, "dump.rdb")
	newRig(t, d.Crash(0)).want("DBSIZE", "0")
}

func TestClientsAreToldOfLoading(t *testing.T) {
	d := newDisk()
	newRig(t, d).pipeline([]string{"SET k 1", "SAVE"})
	for _, interrupted := range []bool{true, false} {
		d = d.Kill()
		held := make(chan struct{})
		release := sync.OnceFunc(func() { close(held) })
		defer release()
		d.SetFault(func(op disktest.Op, _ string) error {
			if op == disktest.Read {
				<-held
			}
			return nil
		})
		r, err := openRig(t, d)
		if err != nil {
			t.Fatal(err)
		}
		for _, line := range []string{"PING", "GET k", "SET k 2", "SAVE", "BGSAVE", "PSYNC ? -1", "REPLICAOF NO ONE", "DEBUG RELOAD", "DEBUG POPULATE 1"} {
			r.want(line, "-LOADING")
		}
		r.wantField("loading", "1")
		if interrupted {
			r.want("SHUTDOWN SAVE", "exited") // and the next start still finds the key
			continue
		}
		release()
		r.until("the data is loaded", func() bool { return r.loading == nil })
		r.want("GET k", "1")
	}
}

func TestADamagedFileStopsTheStartAndStays(t *testing.T) {
	d := newDisk()
	newRig(t, d).pipeline([]string{"SET k value", "SAVE"})
	d = d.Kill()
	whole, _ := disk.ReadFile(d, dumpFile)
	for want, file := range map[string]string{
		"checksum":       strings.Replace(string(whole), "value", "velue", 1),
		"unexpected EOF": string(whole[:len(whole)-12]),
	} {
		if err := disk.WriteFile(d, dumpFile, []byte(file)); err != nil {
			t.Fatal(err)
		}
		r, err := openRig(t, d)
		if err == nil { // the load was slow
			r.until("the server exits", func() bool { return r.exited })
			r.Close()
			err = r.Err()
		}
		if text := fmt.Sprint(err); !strings.Contains(text, dumpFile+": RDB data at byte ") || !strings.Contains(text, want) {
			t.Errorf("got %v, want %q", err, want)
		}
		if after, _ := disk.ReadFile(d, dumpFile); string(after) != file {
			t.Error("the file was changed")
		}
	}
}

func TestTwoServersCannotShareAFile(t *testing.T) {
	d := newDisk()
	first, idle := newRig(t, d), newRig(t, d, "--save", "")
	newRig(t, d, "--dbfilename", "other.rdb").want("SAVE", "OK")
	if _, err := openRig(t, d); !errors.Is(err, disk.ErrLocked) || !strings.Contains(err.Error(), "--dir NAME") {
		t.Errorf("a second server with rules: %v", err)
	}
	idle.want("SAVE", "-ERR "+dumpFile+" is in use by another process")
	first.want("SAVE", "OK")
	if _, err := openRig(t, d, "--save", ""); !errors.Is(err, disk.ErrLocked) {
		t.Errorf("a second server that would load the file: %v", err)
	}
	first.Close()
	idle.want("SAVE", "OK")
}
