package insync

import (
	"slices"
	"testing"
	"time"

	"github.com/picket-ha/picket/internal/group"
)

// The simulator checks that these rules are safe. The tests here pin down when
// things happen, and what a node refuses.

const ms = time.Millisecond

func member(name string) group.Node {
	return group.Node{Addr: group.Addr{Host: name, Port: 1}, Run: group.RunID(name), ID: group.NodeID(name)}
}

func order(to string, version uint64, set ...string) group.Order {
	o := group.Order{
		Cluster: "c", Group: "g", Version: version, Self: member(to).Addr, Enrolled: true,
		Phase: group.Steady, Master: member("m"), Set: group.Set{Version: version},
	}
	for _, name := range set {
		o.Set.Replicas = append(o.Set.Replicas, member(name))
	}
	return o
}

// bench is a node and its driver.
type bench struct {
	*Node
	t      *testing.T
	now    Time
	offset int64
}

func start(t *testing.T, name string, stored *group.Order) *bench {
	cfg := Config{ID: group.NodeID(name), Run: group.RunID(name), Timeout: DefaultTimeout}
	return &bench{Node: New(cfg, stored, time.Hour), t: t, now: time.Hour}
}

// master returns a master whose replicas are members, and have answered a beat.
func master(t *testing.T, replicas ...string) *bench {
	b := start(t, "m", nil)
	b.apply(order("m", 1, replicas...))
	for _, name := range replicas {
		b.link(name)
	}
	b.pass(ms, replicas...)
	return b
}

func (b *bench) apply(o group.Order) Change {
	b.t.Helper()
	c, err := b.Apply(o, Place{Offset: b.offset}, b.now)
	if err != nil {
		b.t.Fatal(err)
	}
	return c
}

func (b *bench) link(name string) {
	b.t.Helper()
	if err := b.Accept(Link{Cluster: "c", Group: "g", Master: "m", Replica: member(name)}, b.now); err != nil {
		b.t.Fatal(err)
	}
}

// pass lets time go by, with the named replicas answering everything.
func (b *bench) pass(d time.Duration, answering ...string) {
	for end := b.now + d; b.now < end; {
		b.now += ms
		b.Tick(b.offset, b.now)
		for _, name := range answering {
			b.Acked(group.RunID(name), Ack{Offset: b.offset, Beat: b.lead.lastBeat}, b.now)
		}
	}
}

func (b *bench) write() Gate {
	b.offset += 10
	return b.Wrote(b.offset)
}

func (b *bench) wants(asking bool, names ...string) {
	b.t.Helper()
	want := b.Status(b.now).Want
	if (want != nil) != asking || asking && !slices.Equal(want.Replicas, order("m", 0, names...).Set.Replicas) {
		b.t.Fatalf("the master asks for %+v, want %t %v", want, asking, names)
	}
}

func TestSilentReplicaIsDroppedOnlyByACommit(t *testing.T) {
	b := master(t, "a", "b")
	gate := b.write()
	b.pass(DefaultTimeout, "a")
	b.wants(false)
	b.pass(ms, "a")
	b.wants(true, "a")
	b.pass(time.Minute, "a")
	if b.Open(gate) {
		t.Fatal("a timeout turned into success")
	}
	b.apply(order("m", 2, "a"))
	if !b.Open(gate) {
		t.Fatal("the write is still held after the drop")
	}
}

func TestClosedLinkIsDroppedAtOnce(t *testing.T) {
	b := master(t, "a", "b")
	b.Lost("b", b.now)
	b.pass(ms, "a")
	b.wants(true, "a")
}

func TestLastReplicasGoTogetherAfterASecond(t *testing.T) {
	b := master(t, "a", "b")
	b.write()
	b.pass(lastMemberTimeout)
	b.wants(false)
	b.pass(ms)
	b.wants(true)
}

func TestLeavingReplicaGoesAtOnceEvenIfLast(t *testing.T) {
	b := master(t, "a")
	b.Acked("a", Ack{Leaving: true}, b.now)
	b.pass(ms)
	b.wants(true)
}

func TestOwnStallIsNotBlamedOnReplicas(t *testing.T) {
	b := master(t, "a", "b")
	b.write()
	b.pass(ms)
	b.now += time.Minute
	b.pass(10*ms, "a")
	b.wants(false)
}

func TestRegrettedRequestIsWithdrawnByANewVersion(t *testing.T) {
	b := master(t, "a")
	b.link("b")
	b.pass(5*ms, "a", "b")
	b.wants(true, "a", "b")
	b.Lost("b", b.now)
	gate := b.write()
	b.pass(5*ms, "a")
	b.wants(true, "a")
	if b.Open(gate) {
		t.Fatal("the first request could still be committed, so b must be awaited")
	}
	b.apply(order("m", 2, "a"))
	if b.pass(ms, "a"); !b.Open(gate) {
		t.Fatal("the write is still held")
	}
}

func TestReadWithoutLeaseWaitsARoundTrip(t *testing.T) {
	b := master(t, "a")
	if !b.Open(b.Read(b.now)) {
		t.Fatal("a read inside the lease is held")
	}
	b.now += lease + ms
	gate := b.Read(b.now)
	if b.Open(gate) {
		t.Fatal("a read outside the lease is not held")
	}
	if b.pass(ms, "a"); !b.Open(gate) {
		t.Fatal("the read is still held after a beat was answered")
	}
}

func TestNewMasterWaitsOutItsPromise(t *testing.T) {
	for _, retired := range []group.RunID{"", "m"} {
		b := start(t, "a", nil)
		b.apply(order("a", 1, "a"))
		b.Beat(5, b.now)
		promotion := order("a", 2)
		promotion.Epoch, promotion.Term, promotion.Master, promotion.Retired = 1, 1, member("a"), retired
		if c := b.apply(promotion); c.Role != Lead {
			t.Fatalf("got %+v", c)
		}
		if waits := b.Admit(b.now+lease) == Wait; waits != (retired == "") || b.Admit(b.now+2*lease) != Run {
			t.Errorf("retired %q: waits %t", retired, waits)
		}
	}
}

func TestDeposedMasterAnswersNothing(t *testing.T) {
	b := master(t, "a")
	gate := b.write()
	next := order("m", 2)
	next.Epoch, next.Term, next.Master = 1, 1, member("a")
	if c := b.apply(next); !c.CloseClients || !c.CloseLinks || c.Role != Follow || b.Open(gate) {
		t.Fatalf("got %+v, open %t", c, b.Open(gate))
	}
	if c := b.apply(order("m", 1, "a")); c != (Change{}) || b.Stance() != group.StanceReplica {
		t.Fatalf("an older order had an effect: %+v", c)
	}
	if b.CheckReplicaOf(member("a").Addr) != nil || b.CheckReplicaOf(group.Addr{}) == nil {
		t.Error("REPLICAOF should pass only if it restates the record")
	}
}

func TestRestartIsGuarded(t *testing.T) {
	stored := order("m", 1)
	stored.Master.Run = "the earlier process"
	b := start(t, "m", &stored)
	if c := b.Start(); c.Role != Park {
		t.Errorf("starts with %+v", c)
	}
	if b.apply(stored); b.Admit(b.now) != Refuse {
		t.Error("an order that names an earlier incarnation lifted the guard")
	}
	if New(Config{Managed: true}, nil, 1).Admit(1) != Refuse {
		t.Error("sentinel-managed does not guard a node with no stored order")
	}
}

func TestOtherClusterMayOnlyReleaseAnOrphan(t *testing.T) {
	b := master(t)
	enrol := order("m", 9)
	enrol.Cluster = "other"
	release := enrol
	release.Enrolled = false
	if _, err := b.Apply(release, Place{}, b.now); err == nil {
		t.Fatal("released while its own sentinels are heard")
	}
	b.now += group.OrphanAfter
	if _, err := b.Apply(enrol, Place{}, b.now); err == nil {
		t.Fatal("enrolled without a release")
	}
	if c := b.apply(release); c.Role != Keep || b.Enrolled() {
		t.Fatalf("got %+v", c)
	}
}
