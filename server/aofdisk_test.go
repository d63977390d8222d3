package server_test

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/lab/ledger"
	"github.com/picket-ha/picket/server/aof"
	"github.com/picket-ha/picket/server/disk/disktest"
)

var crashes = flag.Int("crashes", 10, "how often each case of TestCrashes crashes its server")

// stall makes every such call wait until release is called, or the test ends.
func (n *node) stall(op disktest.Op) (release func()) {
	gate := make(chan struct{})
	n.twin().SetFault(func(called disktest.Op, _ string) error {
		if called == op {
			<-gate
		}
		return nil
	})
	release = sync.OnceFunc(func() { close(gate) })
	n.t.Cleanup(release)
	return release
}

func (n *node) failEvery(op disktest.Op) {
	n.twin().SetFault(func(called disktest.Op, _ string) error {
		if called == op {
			return syscall.EIO
		}
		return nil
	})
}

func TestNothingLeavesBeforeTheSync(t *testing.T) {
	n := startSimulated(t, appendOnly("always", "--notify-keyspace-events", "Kl")...)
	n.fill("large", 1, 100_000)
	listener, popper, writer, reader, bulkReader := n.dial(), n.dial(), n.dial(), n.dial(), n.dial()
	listener.want("SUBSCRIBE __keyspace@0__:list", "[subscribe...")
	popper.send("BLPOP list 0")
	n.awaitField("blocked_clients", "1")

	release := n.stall(disktest.Sync)
	writer.send("PING", "RPUSH list a b")
	writer.expect("PONG")
	reader.send("LLEN list")
	bulkReader.send("GET large0")
	n.awaitField("clients_with_held_replies", "5")
	writer.expectSilence()
	release()
	writer.expect("2")
	popper.expect("[list a]")
	reader.expect("1")
	bulkReader.expect("large0xxx...")
	listener.expect("[message __keyspace@0__:list rpush]")
}

func TestEverysecWaitsOnlyForTheWrite(t *testing.T) {
	n := startSimulated(t, appendOnly("everysec")...)
	release := n.stall(disktest.Write)
	c := n.dial()
	c.send("SET k 1")
	n.awaitField("clients_with_held_replies", "1")
	n.want("GET k", "1")
	release()
	c.expect("OK")

	release = n.stall(disktest.Sync)
	c.send("SET k 2", "WAITAOF 1 0 0")
	c.expect("OK")
	n.want("SET other 1", "OK")
	c.expectSilence()
	release()
	c.expect("[1 0]")
}

func TestReplicaAcknowledgesOnlyWhatIsSynced(t *testing.T) {
	g := enrol(t, start(t, "--sync-timeout", "60000"), startSimulated(t, appendOnly("always")...))
	release := g.replica.stall(disktest.Sync)
	c := g.master.dial()
	c.send("SET k 1")
	eventually(t, "the replica has applied it", func() bool { return g.replica.do("GET", "k") == "1" })
	c.expectSilence()
	release()
	c.expect("OK")
	c.want("WAITAOF 0 1 0", "[0 1]")

	// The file vouches for this process until it says otherwise, on the disk.
	run := g.replica.identity().Run
	vouches := func() bool {
		_, text := g.replica.lastFile()
		return strings.Contains(text[strings.LastIndex(text, "#picket"):], string(run))
	}
	if !vouches() {
		t.Fatal("the last mark does not name the process")
	}
	release = g.replica.stall(disktest.Sync)
	g.replica.want("CONFIG SET appendfsync no", "OK")
	c.send("SET k 2")
	c.expectSilence()
	release()
	c.expect("OK")
	if vouches() {
		t.Fatal("the last mark still names the process")
	}
}

func TestFullSyncReplacesTheFilesWhole(t *testing.T) {
	master, replica := start(t), startSimulated(t, appendOnly("always")...)
	master.want("SET new 1", "OK")
	replica.want("SET old 1", "OK")
	replica.failEvery(disktest.Rename)
	replica.follow(master.addr)
	replica.awaitField("aof_last_bgrewrite_status", "err")
	c := master.dial()
	c.send("INCR new", "WAIT 1 100")
	c.expect("2", "0")
	replica.reboot(replica.twin().Crash(0))
	replica.want("MGET old new", "[1 nil]")

	replica.follow(master.addr)
	c.send("INCR new", "WAIT 1 0")
	c.expect("3", "1")
	replica.reboot(replica.twin().Crash(0))
	replica.want("MGET old new", "[nil 3]")
}

func TestFailingDiskRefusesWritesAndRecovers(t *testing.T) {
	faults := map[string]func(*node){
		"full":  func(n *node) { n.twin().SetCapacity(n.twin().Used() + 10) },
		"write": func(n *node) { n.failEvery(disktest.Write) },
		"sync":  func(n *node) { n.failEvery(disktest.Sync) },
	}
	for name, fault := range faults {
		t.Run(name, func(t *testing.T) {
			n := startSimulated(t, appendOnly("always")...)
			n.want("MSET k 1 other 1", "OK")
			fault(n)
			c := n.dial()
			c.want("INCR k", "-IOERR Errors writing to the AOF file, so the outcome...")
			c.expectClosed()
			n.wantField("aof_last_write_status", "err")
			n.want("SET other 2", "-MISCONF Errors writing to the AOF file: ...")
			n.want("GET k", "-MISCONF...")
			n.want("KEYS *", "-MISCONF...")
			n.want("GET other", "1")
			n.want("PING", "PONG")

			n.twin().SetFault(nil)
			n.twin().SetCapacity(-1)
			n.awaitField("aof_last_write_status", "ok")
			n.want("INCR k", "3")
			n.reboot(n.twin().Crash(0))
			n.want("MGET k other", "[3 1]")
		})
	}
}

func TestPromotedReplicaHidesWhatItCouldNotSync(t *testing.T) {
	master, replica := start(t), startSimulated(t, appendOnly("always")...)
	replica.follow(master.addr)
	c := master.dial()
	c.send("MSET k 1 other 1", "WAIT 1 0")
	c.expect("OK", "1")
	replica.failEvery(disktest.Sync)
	c.want("SET k 2", "OK")
	replica.awaitField("aof_last_write_status", "err")
	c = replica.dial()
	c.send("REPLICAOF NO ONE", "GET k", "GET other")
	c.expect("OK", "-MISCONF...", "1")
}

func TestFailedSyncLosesNoAcknowledgedWrite(t *testing.T) {
	n := startSimulated(t, appendOnly("everysec")...)
	n.failEvery(disktest.Sync)
	c := n.dial()
	c.send("SET k 1", "WAITAOF 1 0 0")
	c.expect("OK")
	n.awaitField("aof_last_write_status", "err")
	n.want("GET k", "1")
	n.twin().SetFault(nil)
	c.expect("[1 0]")
	n.reboot(n.twin().Crash(0))
	n.want("GET k", "1")
}

func TestFailingDiskIsToldToTheSentinels(t *testing.T) {
	g := enrol(t, startSimulated(t, appendOnly("always")...), start(t))
	g.master.failEvery(disktest.Sync)
	g.master.want("SET k 1", "-IOERR...")
	g.master.want("CONFIG SET appendonly no", "-ERR CONFIG SET failed - the append-only file says...")
	status := func() *group.Status { return g.master.info().Picket }
	if !status().DiskFailing {
		t.Fatal("the master does not say that its disk fails")
	}
	g.master.twin().SetFault(nil)
	eventually(t, "the master says that its disk works", func() bool { return !status().DiskFailing })
}

func TestSlowDiskMakesWritesWait(t *testing.T) {
	const size = 1 << 20
	n := startSimulated(t, appendOnly("everysec", "--auto-aof-rewrite-percentage", "0")...)
	release := n.stall(disktest.Sync)
	c := n.dial()
	c.want(fmt.Sprint("DEBUG POPULATE ", aof.MaxBuffered/size, " k ", size), "OK")
	c.send("SET k:0 1")
	n.awaitField("blocked_clients", "1")
	n.want("STRLEN k:0", strconv.Itoa(size))
	release()
	c.expect("OK")
}

// crashCase is a way to crash a server that is at work.
type crashCase struct {
	policy string
	// kill leaves the page cache, and flaky makes one call in so many fail.
	kill  bool
	flaky int
	loses bool
}

// Each crash comes just before a random call on the disk.
func TestCrashes(t *testing.T) {
	for name, c := range map[string]crashCase{
		"power cut under always":        {policy: "always"},
		"power cut on a flaky disk":     {policy: "always", flaky: 60},
		"kill under everysec":           {policy: "everysec", kill: true},
		"kill on a flaky disk":          {policy: "always", kill: true, flaky: 60},
		"power cut under no loses some": {policy: "no", loses: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := startSimulated(t, appendOnly(c.policy)...)
			books := &ledger.Ledger{Watch: c.policy == "always"}
			for seed := uint64(0); seed < uint64(*crashes) || c.loses; seed++ {
				c.crash(n, books, seed)
				switch err := books.Audit(t.Context(), n.options()); {
				case c.loses && errors.Is(err, ledger.ErrLost):
					return
				case err != nil || seed > 1000+uint64(*crashes):
					t.Fatalf("seed %d: %v", seed, err)
				}
			}
			t.Logf("%d crashes, %d acknowledged writes, %d rewrites", *crashes, books.Writes(), strings.Count(n.log(), "rewrote the"))
		})
	}
}

func (n *node) options() *redis.Options {
	return &redis.Options{Addr: n.addr.String(), MaxRetries: -1, ReadTimeout: patience, DisableIdentity: true}
}

func (c crashCase) crash(n *node, books *ledger.Ledger, seed uint64) {
	const mostCalls = 400
	twin, next, random := n.twin(), make(chan *disktest.Disk, 1), rand.New(rand.NewPCG(seed, 0))
	last, salt := 1+random.Int64N(mostCalls), random.Uint64()
	var calls atomic.Int64
	twin.SetFault(func(disktest.Op, string) error {
		switch call := calls.Add(1); {
		case call == last && c.kill:
			next <- twin.Kill()
		case call == last:
			next <- twin.Crash(seed)
		case c.flaky > 0 && rand.New(rand.NewPCG(salt, uint64(call))).IntN(c.flaky) == 0:
			return syscall.EIO
		}
		return nil
	})
	stop := books.Work(n.options())
	eventually(n.t, "the disk has crashed", func() bool { return len(next) > 0 })
	stop()
	n.reboot(<-next)
}

func TestWriteThatAFullSyncDiscardsIsNeverAcknowledged(t *testing.T) {
	master, n := start(t), startSimulated(t, appendOnly("always")...)
	master.want("SET new 1", "OK")
	writer := n.dial()
	release := n.stall(disktest.Sync)
	writer.send("SET discarded 1")
	n.awaitField("clients_with_held_replies", "1")
	n.follow(master.addr)
	n.awaitField("master_link_status", "up")
	release()
	writer.expectClosed()
}
