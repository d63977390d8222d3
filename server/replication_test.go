package server_test

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/lab"
	"github.com/picket-ha/picket/internal/lab/labtest"
	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/server/collection"
	"github.com/picket-ha/picket/server/rdb"
)

func stock(t *testing.T, system lab.System, config ...string) *node {
	p := labtest.Server(t, system, append(config, "repl-diskless-sync-delay 0")...)
	return &node{t: t, addr: p.Addr}
}

func replicaOf(master *node, args ...string) *node {
	master.t.Helper()
	n := start(master.t, append(args, "--replicaof", master.addr.Host, master.port())...)
	n.awaitLevel(master)
	return n
}

// churn makes writes of every shape that the stream carries.
func (n *node) churn(prefix string) {
	n.t.Helper()
	lines := strings.Split(strings.ReplaceAll(`SET @a 1 EX 1000;INCRBYFLOAT @a 0.25;SETEX @b 1000 x;APPEND @b y;GETEX @b PERSIST;`+
		`SELECT 2;MSET @c 1 @d 2;INCR @c;EXPIRE @d 500;MULTI;SET @e 1;SELECT 1;SETRANGE @f 3 z;PUBLISH a b;EXEC;`+
		`GETSET @g 1;RENAME @g @h;COPY @h @i DB 3;GETDEL @h;SET @j 1;EXPIRE @j -1;SETNX @k 1;MOVE @k 0`, "@", prefix), ";")
	c := n.dial()
	defer c.Close()
	c.send(lines...)
	for _, line := range lines {
		if err := c.value().Err(); err != nil {
			n.t.Fatalf("%s: %v", line, err)
		}
	}
}

// exercise takes a pair through a full sync, a broken link, and a swap of roles.
func exercise(master, replica *node) {
	master.fill("k", 2000, 100)
	master.churn("before")
	replica.want("SET stale 1", "OK")
	replica.follow(master.addr)
	replica.awaitLevel(master)
	master.churn("after")
	replica.wantSameData(master)
	replica.want("SET k 1", "-READONLY...")

	c := master.dial()
	c.send("SELECT 2", "SET waited 1", "WAIT 1 0", "CLIENT KILL TYPE replica", "INCR waited")
	c.expect("OK", "OK", "1", "1", "2")
	replica.wantSameData(master)
	master.wantField("sync_partial_ok", "1")

	master.follow(master.addr)
	eventually(master.t, "the parked master has drained", func() bool { return replica.info().Offset == master.info().Offset })
	replica.want("REPLICAOF NO ONE", "OK")
	replica.churn("swapped")
	master.follow(replica.addr)
	master.wantSameData(replica)
	replica.wantField("sync_full", "0")
}

func TestReplication(t *testing.T) {
	t.Run("picket from picket", func(t *testing.T) { exercise(start(t), start(t)) })
	for name, system := range map[string]func(testing.TB) lab.System{"redis": labtest.Redis, "valkey": labtest.Valkey} {
		t.Run(name+" from picket", func(t *testing.T) { exercise(start(t), stock(t, system(t))) })
		t.Run("picket from "+name, func(t *testing.T) { exercise(stock(t, system(t)), start(t)) })
		t.Run("picket from the disk of "+name, func(t *testing.T) { exercise(stock(t, system(t), "repl-diskless-sync no"), start(t)) })
	}
}

func TestFullSyncUnderWrites(t *testing.T) {
	master := start(t)
	master.fill("k", 4000, 4000)
	slow := newRelay(t, master.addr)
	first, second := start(t), start(t)
	first.follow(slow.addr)
	master.awaitField("sync_full", "1")
	slow.hold()
	second.follow(master.addr)
	master.fill("k", 3000, 7)
	master.churn("during")
	slow.resume()
	first.wantSameData(master)
	second.wantSameData(master)
	master.wantField("sync_full", "2")
}

func TestChainSurvivesPromotion(t *testing.T) {
	master := start(t)
	middle, sibling := replicaOf(master), replicaOf(master)
	c := master.dial()
	c.send("SELECT 2", "SET a 1")
	c.expect("OK", "OK")
	middle.awaitLevel(master)
	leaf := replicaOf(middle, "--replica-announce-ip", "leaf.invalid", "--replica-announce-port", "7")
	c.want("SET b 1", "OK") // the stream selects no database for it
	leaf.wantSameData(master)
	if got := middle.info().Replicas; !slices.Equal(got, []group.Addr{{Host: "leaf.invalid", Port: 7}}) {
		t.Errorf("the replicas are %v", got)
	}
	middle.want("ROLE", fmt.Sprintf("[slave 127.0.0.1 %s connected ...", master.port()))

	master.stop()
	middle.follow(sibling.addr) // before the promotion, so it has to try again
	sibling.want("REPLICAOF NO ONE", "OK")
	sibling.churn("new")
	leaf.wantSameData(sibling)
	sibling.wantField("sync_full", "0")
	middle.wantField("sync_full", "1")
}

func TestFullSyncWhenResumingIsImpossible(t *testing.T) {
	master := start(t, "--repl-backlog-size", "1")
	replica := replicaOf(master)
	replica.follow(replica.addr)
	master.fill("k", 10, 100<<10)
	replica.follow(master.addr)
	replica.wantSameData(master)
	master.wantField("sync_partial_err", "1")

	replica.want("REPLICAOF NO ONE", "OK")
	replica.fill("ours", 10, 10)
	master.want("SET theirs 1", "OK")
	master.follow(replica.addr)
	master.wantSameData(replica)
	replica.wantField("sync_partial_err", "1")
}

func TestParking(t *testing.T) {
	master := start(t)
	slow := newRelay(t, master.addr)
	replica := start(t)
	replica.follow(slow.addr)
	replica.awaitLevel(master)
	slow.hold()
	master.fill("k", 100, 100<<10)
	before := master.info()
	master.want("SLAVEOF localhost "+master.port(), "OK")
	master.want("SET k 1", "-READONLY...")
	master.want("PSYNC ? -1", "-NOMASTERLINK...")
	master.want("CONFIG SET replica-serve-stale-data no", "OK")
	master.want("GET k0", "-MASTERDOWN...")
	slow.resume()
	replica.awaitLevel(master)
	if after := master.info(); after.ReplID != before.ReplID || after.Offset < before.Offset || after.LinkUp {
		t.Errorf("before: %+v; parked: %+v", before, after)
	}
}

func TestReplicaLeavesExpiryToItsMaster(t *testing.T) {
	master := start(t)
	replica := replicaOf(master)
	c := master.dial()
	c.send("MULTI", "SET k 1 PX 30", "CLIENT PAUSE 60000 WRITE", "EXEC")
	c.expect("OK", "QUEUED", "QUEUED", "[OK OK]")
	replica.awaitLevel(master)
	eventually(t, "the replica hides the key", func() bool { return replica.do("GET", "k") == "nil" })
	replica.want("DBSIZE", "1")
	master.want("CLIENT UNPAUSE", "OK")
	eventually(t, "the master's DEL arrives", func() bool { return replica.do("DBSIZE") == "0" })
}

func TestSlowReplicaIsDropped(t *testing.T) {
	master := start(t, "--repl-backlog-size", "1", "--client-output-buffer-limit", "replica 1mb 0 0")
	c := master.dial()
	c.want("PSYNC "+master.info().ReplID+" 1", "CONTINUE")
	eventually(t, "the replica that does not read is gone", func() bool {
		master.fill("k", 4, 200<<10)
		return master.field("connected_slaves") == "0"
	})
	if held, _ := strconv.Atoi(master.field("repl_backlog_histlen")); held > 1<<20 {
		t.Errorf("the stream still holds %d bytes", held)
	}
}

// fakeMaster takes a synced replica over, and lets the test speak as its master.
func fakeMaster(replica *node) (accept func() (c *client, psync string)) {
	t := replica.t
	l, addr := listen(t)
	t.Cleanup(func() { l.Close() })
	replica.follow(addr)
	return func() (*client, string) {
		conn, err := l.Accept()
		if err != nil {
			t.Fatal(err)
		}
		c := newClient(t, conn)
		c.expect("[REPLCONF listening-port ...")
		c.expect("[REPLCONF version ...")
		c.write("+OK\r\n-ERR Unrecognized REPLCONF option: version\r\n")
		return c, show(c.value())
	}
}

func TestReplicaAppliesTransactionsWhole(t *testing.T) {
	replica := replicaOf(start(t))
	accept := fakeMaster(replica)
	offset := replica.info().Offset
	link, psync := accept()
	half := encode("MULTI", "INCR n")
	link.write("+CONTINUE\r\n" + half)
	replica.awaitField("slave_read_repl_offset", fmt.Sprint(offset+int64(len(half))))
	replica.wantField("master_repl_offset", fmt.Sprint(offset))
	link.Close()

	link, again := accept()
	if again != psync {
		t.Fatalf("asked for %s, then for %s", psync, again)
	}
	whole := half + encode("EXEC")
	link.write("+CONTINUE\r\n" + whole)
	replica.awaitField("master_repl_offset", fmt.Sprint(offset+int64(len(whole))))
	replica.want("GET n", "1")
}

func TestReplicaKeepsItsDataFromABadMaster(t *testing.T) {
	master := start(t)
	master.want("SET k 1", "OK")
	replica := replicaOf(master)
	accept := fakeMaster(replica)
	before := replica.info()

	link, _ := accept()
	link.write("+CONTINUE\r\n" + encode("NOPE private", "SET k 2"))
	link, psync := accept()
	if log := replica.log(); psync != "[PSYNC ? -1]" || !strings.Contains(log, "NOPE") || strings.Contains(log, "private") {
		t.Fatalf("after a command that it cannot apply, the replica sent %s", psync)
	}

	id := strings.Repeat("a", 40)
	link.write("+FULLRESYNC " + id + " 0\r\n$EOF:" + id + "\r\nREDIS0011\xfe\x00\x00\x01k\x013")
	replica.awaitField("master_sync_in_progress", "1")
	link.Close()
	replica.awaitField("master_sync_in_progress", "0")
	replica.want("GET k", "1")
	if after := replica.info(); after.ReplID != before.ReplID || after.Offset != before.Offset {
		t.Errorf("before: %+v; after: %+v", before, after)
	}
}

func TestShutdownLetsReplicasCatchUp(t *testing.T) {
	master := start(t, "--shutdown-timeout", "60")
	slow := newRelay(t, master.addr)
	replica := start(t)
	replica.follow(slow.addr)
	c := master.dial()
	c.send("SET a 1", "WAIT 1 0")
	c.expect("OK", "1")
	slow.hold()
	master.fill("k", 100, 100<<10)
	master.terminate()
	master.awaitField("picket_leaving", "1")
	c.send("SET late 1")
	c.expectSilence()
	slow.resume()
	c.expectClosed()
	replica.want("DBSIZE", "101")
}

func TestPortZeroMakesAReplicaOfNobody(t *testing.T) {
	c := start(t).dial()
	c.want("REPLICAOF 127.0.0.1 0", "OK")
	c.want("ROLE", "[slave 127.0.0.1 0 connect -1]")
}

func TestSnapshotForAReplicaThatTakesNoMark(t *testing.T) {
	n := start(t)
	n.fill("k", 100, 4096)
	c := n.dial()
	c.send("SYNC")
	if err := c.SetReadDeadline(time.Now().Add(patience)); err != nil {
		t.Fatal(err)
	}
	link, size := bufio.NewReader(c), 0
	if _, err := fmt.Fscanf(link, "$%d\r\n", &size); err != nil {
		t.Fatal(err)
	}
	keys, _, err := rdb.Load(io.LimitReader(link, int64(size)), collection.DefaultLimits())
	if err != nil || keys.Len() != 100 {
		t.Fatalf("the snapshot: %v", err)
	}
	n.want("DEL k0", "1")
	c.replies = resp.NewReader(link, 4096)
	c.expect("[SELECT 0]", "[DEL k0]")
}
