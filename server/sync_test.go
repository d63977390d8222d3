package server_test

import (
	"encoding/json"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/picket-ha/picket/internal/group"
)

// syncGroup plays the sentinels for a master and a replica. The replica reaches
// the first master through a relay.
type syncGroup struct {
	t               *testing.T
	master, replica *node
	link            *relay
	record          *group.Record
}

func (n *node) identity() group.Node { return n.info().Node(n.addr) }

// newSyncGroup returns once the replica is in the in-sync set.
func newSyncGroup(t *testing.T) *syncGroup {
	return enrol(t, start(t, "--shutdown-timeout", "60"), start(t))
}

func enrol(t *testing.T, master, replica *node) *syncGroup {
	g := enrolAs(t, "g", master, replica)
	g.master.want("SET k 0", "OK")
	return g
}

func enrolAs(t *testing.T, name string, master, replica *node) *syncGroup {
	g := &syncGroup{t: t, master: master, replica: replica}
	g.link = newRelay(t, g.master.addr)
	g.record = group.NewRecord(name, g.master.addr, group.DefaultSettings(2))
	g.record.Durability, g.record.Master = group.Sync, g.master.identity()
	g.commitSet()
	g.tell(g.master, g.replica)
	g.grant(1)
	return g
}

func (g *syncGroup) orderFor(n *node) string {
	order := g.record.Order("cluster", n.addr)
	if n == g.replica && order.Master.Addr == g.master.addr {
		order.Master.Addr = g.link.addr
	}
	text, err := json.Marshal(order)
	if err != nil {
		g.t.Fatal(err)
	}
	return string(text)
}

// tell commits the record, and delivers it.
func (g *syncGroup) tell(nodes ...*node) {
	g.t.Helper()
	g.record.Version++
	for _, n := range nodes {
		n.want("PICKET ORDER "+g.orderFor(n), "OK")
	}
}

func (g *syncGroup) commitSet(members ...group.Node) {
	g.record.Set = group.Set{Version: g.record.Set.Version + 1, Replicas: members}
}

// awaitWant waits until the master asks for a set of that many replicas.
func (g *syncGroup) awaitWant(replicas int) (want *group.Set) {
	g.t.Helper()
	eventually(g.t, "the master asks for a new set", func() bool {
		want = g.master.info().Picket.Want
		return want != nil && len(want.Replicas) == replicas
	})
	return want
}

func (g *syncGroup) grant(replicas int) {
	g.t.Helper()
	g.commitSet(g.awaitWant(replicas).Replicas...)
	g.tell(g.master, g.replica)
}

func (g *syncGroup) enter(phase group.Phase, nodes ...*node) {
	g.t.Helper()
	g.record.Epoch++
	g.record.Failover.Phase = phase
	g.tell(nodes...)
}

// choose records a new term under master.
func (g *syncGroup) choose(master *node, members ...group.Node) {
	g.record.Epoch++
	g.record.Term, g.record.Master, g.record.Failover.Phase = g.record.Epoch, master.identity(), group.Steady
	g.commitSet(members...)
}

func TestRepliesWaitForTheSet(t *testing.T) {
	g := newSyncGroup(t)
	g.link.hold()
	writer, reader, watcher := g.master.dial(), g.master.dial(), g.master.dial()
	watcher.want("WATCH k", "OK")
	writer.send("PING", "SET k 1", "PING", "WAIT 0 1")
	writer.expect("PONG")
	g.master.awaitField("clients_with_held_replies", "1")
	reader.send("GET k")
	watcher.send("MULTI", "EXEC")
	watcher.expect("OK")
	g.master.want("PING", "PONG")
	g.master.want("PUBLISH "+group.HelloChannel+" hi", "0")
	for _, c := range []*client{writer, reader, watcher} {
		c.expectSilence()
	}
	g.link.resume()
	writer.expect("OK", "PONG", "1")
	g.replica.want("GET k", "1")
	reader.expect("1")
	watcher.expect("nil")
	g.replica.awaitLevel(g.master) // beats are no part of the offset
}

// Clients keep pipelines full while the replica is fenced. It must by then hold
// every write that was answered.
func TestFencedReplicaHoldsEveryAcknowledgedWrite(t *testing.T) {
	const clients, depth, rounds = 8, 16, 50
	g := newSyncGroup(t)
	var acked [clients]atomic.Int64
	var writers sync.WaitGroup
	for i := range clients {
		c, request := g.master.dial(), encode("INCR n"+strconv.Itoa(i))
		c.write(strings.Repeat(request, depth))
		writers.Go(func() {
			for v, err := c.next(patience); err == nil; v, err = c.next(patience) {
				acked[i].Store(v.Int)
				_, _ = io.WriteString(c, request) // the next read fails too
			}
		})
	}
	for i := range clients {
		eventually(t, "every client is served", func() bool { return acked[i].Load() > depth*rounds })
	}
	g.enter(group.Fencing, g.replica)
	g.choose(g.replica)
	g.tell(g.replica, g.master)
	writers.Wait()
	for i := range clients {
		if held, _ := strconv.ParseInt(g.replica.do("GET", "n"+strconv.Itoa(i)), 10, 64); held < acked[i].Load() {
			t.Errorf("client %d was told %d, and the new master holds %d", i, acked[i].Load(), held)
		}
	}
}

func TestSilentLinkIsReplaced(t *testing.T) {
	g := newSyncGroup(t)
	g.link.hold()
	eventually(t, "the replica gives the link up", func() bool { return strings.Contains(g.replica.log(), "beats have stopped") })
	g.link.resume()
	g.master.want("SET k 1", "OK")
	g.replica.want("GET k", "1")
	g.master.wantField("sync_full", "1")
}

func TestReplicaIsDroppedOnlyByTheRecord(t *testing.T) {
	g := newSyncGroup(t)
	news := g.master.dial()
	news.want("SUBSCRIBE "+group.NewsChannel, "[subscribe ...")
	g.link.hold()
	c := g.master.dial()
	c.send("SET k 1")
	g.awaitWant(0)
	news.expect("[message ...")
	c.expectSilence()

	g.grant(0)
	c.expect("OK")
	c.want("CONFIG SET min-replicas-to-write 1", "OK")
	c.want("SET k 2", "-NOREPLICAS...")
	g.link.resume()
	g.grant(1)
	c.want("SET k 2", "OK")
	g.replica.want("GET k", "2")
}

func TestDeposedMasterAnswersNothing(t *testing.T) {
	g := newSyncGroup(t)
	g.enter(group.Fencing, g.replica)
	g.choose(g.replica)
	g.tell(g.replica)
	g.replica.want("SET k new", "OK")

	reader, writer, subscriber := g.master.dial(), g.master.dial(), g.master.dial()
	subscriber.want("SUBSCRIBE a", "[subscribe a 1]")
	reader.send("GET k")
	reader.expectSilence()
	writer.send("SET k lost")
	g.master.awaitField("clients_with_held_replies", "2")

	g.tell(g.master)
	for _, c := range []*client{reader, writer, subscriber} {
		c.expectClosed()
	}
	g.master.wantSameData(g.replica)
	g.master.want("GET k", "new")
	g.master.want("CONFIG SET replica-read-only no", "OK")
	g.master.want("SET k 1", "-READONLY...")
}

func TestCommandsWaitOutAFenceThatIsLifted(t *testing.T) {
	for _, phase := range []group.Phase{group.Fencing, group.Draining} {
		g := newSyncGroup(t)
		c := g.master.dial()
		g.enter(phase, g.master, g.replica)
		offset := g.master.info().Offset
		c.send("INCR k")
		g.master.want("PUBLISH a b", "0")
		c.expectSilence()
		if g.master.info().Offset != offset {
			t.Fatalf("the stream moved while %s", phase)
		}
		g.choose(g.master, g.replica.identity())
		g.tell(g.replica, g.master)
		c.expect("1")
		g.replica.want("GET k", "1")
		g.master.wantField("sync_full", "1")
	}
}

func TestHeldRepliesAreBounded(t *testing.T) {
	const reads = 1000
	g := newSyncGroup(t)
	g.master.fill("big", 1, 16<<10)
	g.link.hold()
	c := g.master.dial()
	c.send(slices.Concat([]string{"SET k 1"}, slices.Repeat([]string{"GET big0"}, reads))...)
	g.master.awaitField("clients_with_held_replies", "1")
	c.expectSilence()
	if hits, _ := strconv.Atoi(g.master.field("keyspace_hits")); hits > reads/10 {
		t.Errorf("%d reads ran behind a held write", hits)
	}
	g.link.resume()
	c.expect("OK")
	c.expect(slices.Repeat([]string{"big0x..."}, reads)...)
}

func TestRestartIsGuarded(t *testing.T) {
	g := newSyncGroup(t)
	before := g.master.identity()
	g.master.restart()
	if after := g.master.identity(); after.ID != before.ID || after.Run == before.Run {
		t.Fatalf("before: %+v; after: %+v", before, after)
	}
	g.tell(g.master) // the record names the earlier process
	g.master.want("GET k", "-MASTERDOWN...")
	g.master.want("SET k 1", "-MASTERDOWN...")
	g.master.want("PSYNC ? -1", "-NOMASTERLINK...")
	g.master.want("REPLICAOF NO ONE", "-ERR this node's role is set by the sentinels...")
	g.master.want("PICKET ORDER "+strings.Replace(g.orderFor(g.master), `:"cluster"`, `:"other"`, 1), "-ERR this node belongs to...")
	g.master.want("PICKET ORDER {", "-ERR malformed order...")
	g.replica.want("GET k", "0")

	g.master.want("PICKET RELEASE", "OK")
	g.master.restart()
	g.master.want("SET k 1", "OK")

	start(t, "--sentinel-managed", "yes").want("GET k", "-MASTERDOWN...")
}

func TestNodeThatCannotSaveStillObeys(t *testing.T) {
	g := &syncGroup{t: t, master: start(t)}
	g.record = group.NewRecord("g", g.master.addr, group.DefaultSettings(2))
	g.record.Version, g.record.Durability, g.record.Master = 1, group.Sync, g.master.identity()
	if err := os.Mkdir(g.master.dir+"/picket-node-"+g.master.port()+".json", 0o700); err != nil {
		t.Fatal(err)
	}
	g.master.want("PICKET ORDER "+g.orderFor(g.master), "OK")
	g.master.wantField("picket_stance", "master")
}

func TestHeldWriteIsNotAcknowledgedBelowMinReplicas(t *testing.T) {
	g := newSyncGroup(t)
	g.master.want("CONFIG SET min-replicas-to-write 1", "OK")
	g.link.hold()
	c := g.master.dial()
	c.send("SET k 1")
	g.master.awaitField("clients_with_held_replies", "1")
	g.commitSet()
	g.tell(g.master)
	c.expectClosed()
}

func TestTerminatedMasterHandsOver(t *testing.T) {
	g := newSyncGroup(t)
	sentinel := g.master.dial()
	sentinel.want("SUBSCRIBE "+group.NewsChannel, "[subscribe ...")
	g.master.terminate()
	sentinel.expect("[message ...")
	g.master.awaitField("picket_leaving", "1")
	g.master.want("SET k 1", "OK")

	g.enter(group.Draining, g.master)
	g.choose(g.replica)
	g.tell(g.replica, g.master)
	eventually(t, "the old master exits", g.master.hasExited)
	g.replica.want("INCR k", "2")
}

func TestTerminatedNodesDoNotLinger(t *testing.T) {
	g := newSyncGroup(t)
	g.master.terminate() // no sentinel listens
	eventually(t, "the master exits", g.master.hasExited)

	g = newSyncGroup(t)
	g.master.want("CONFIG SET sync-timeout 600000", "OK")
	g.replica.terminate()
	g.awaitWant(0) // long before the timeout, since the replica said that it leaves
}
