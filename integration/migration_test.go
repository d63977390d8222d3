package integration

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/picket-ha/picket/internal/lab"
	"github.com/picket-ha/picket/internal/lab/labtest"
)

// mixed is a group whose sentinels are of both kinds. It has three spare seats
// for sentinels, after the three that it starts with.
type mixed struct {
	rig
	stock, picket lab.Command
	isStock       map[*lab.Process]bool
}

// startMixed runs a group under three stock sentinels, or three of picket.
func startMixed(t *testing.T, stock, data servers, onStock bool) mixed {
	t.Helper()
	spec := data.spec(t)
	spec.Sentinels, spec.Quorum, spec.FailoverTimeout = slices.Repeat(spec.Sentinels, 2), 2, 3*time.Second
	spec.DownAfter = 2 * time.Second
	m := mixed{rig{labtest.New(t, spec), t, t.Context()}, stock.find(t).Sentinel, labtest.Picket(t).Sentinel, map[*lab.Process]bool{}}
	m.up(m.Servers...)
	m.converge()
	charge := "picket"
	for _, s := range m.Sentinels[:3] {
		if onStock {
			charge = "stock"
			m.runStock(s)
		} else {
			m.runPicket(s)
		}
	}
	m.settle(charge)
	return m
}

func (m mixed) runStock(s *lab.Process) {
	m.t.Helper()
	s.SetCommand(m.stock)
	m.isStock[s] = true
	m.up(s)
	// Its own timers would make each stage take ten seconds, and a stall thirty.
	// It also redials only once a ping period, and may call a new master down
	// meanwhile, on what the others said of the old one.
	m.do(s, "SENTINEL", "DEBUG", "ping-period", 200, "info-period", 500, "publish-period", 500, "tilt-period", 1000)
}

func (m mixed) runPicket(s *lab.Process) {
	m.t.Helper()
	s.SetCommand(m.picket)
	m.isStock[s] = false
	m.up(s)
}

// settle waits until all running sentinels name one master with its replicas
// attached, know each other, and agree on who is in charge.
func (m mixed) settle(charge string) (master *lab.Process) {
	m.t.Helper()
	must(m.t, lab.Wait(m.ctx, "the sentinels to settle under "+charge, func(ctx context.Context) (err error) {
		if master, err = m.Master(ctx); err != nil {
			return err
		}
		if master.State() != lab.Running {
			return fmt.Errorf("the master is %s", master.State())
		}
		for _, s := range lab.Live(m.Sentinels) {
			if err := m.settled(ctx, s, master, charge); err != nil {
				return fmt.Errorf("%s: %w", s, err)
			}
		}
		return m.Err()
	}))
	return master
}

func (m mixed) settled(ctx context.Context, s, master *lab.Process, charge string) error {
	entry, errMaster := s.MasterEntry(ctx)
	peers, errPeers := s.Entries(ctx, "SENTINELS")
	replicas, errReplicas := s.Entries(ctx, "REPLICAS")
	if err := errors.Join(errMaster, errPeers, errReplicas, s.Do(ctx, "SENTINEL", "CKQUORUM", lab.MasterName).Err()); err != nil {
		return err
	}
	if entry["flags"] != "master" || !m.isStock[s] && entry["picket-in-charge"] != charge {
		return fmt.Errorf("the master has flags %s, and %s in charge", entry["flags"], entry["picket-in-charge"])
	}
	for _, p := range lab.Except(lab.Live(m.Sentinels), s) {
		peer := peers[p.Addr]
		if peer == nil || peer.Flagged("s_down", "disconnected") || !m.isStock[s] && (peer["picket-kind"] == "stock") != m.isStock[p] {
			return fmt.Errorf("%s is listed as %v", p, peer)
		}
	}
	for _, p := range m.Replicas(master) {
		if r := replicas[p.Addr]; r["flags"] != "slave" || r["master-link-status"] != "ok" || r["master-port"] != fmt.Sprint(master.Addr.Port) {
			return fmt.Errorf("%s is listed as %v", p, r)
		}
	}
	return nil
}

// failOver runs fault, which must take the master down. It checks that the given
// kind of sentinel promotes exactly one replica, and that each sentinel says so
// once. The old master then returns as a replica.
func (m mixed) failOver(charge string, fault func(master *lab.Process)) {
	m.t.Helper()
	old, err := m.Master(m.ctx)
	must(m.t, err)
	w := m.writer()
	w.Stop()
	for _, p := range m.Replicas(old) {
		must(m.t, p.WaitLevel(m.ctx, old))
	}
	since := time.Now()
	fault(old)
	master := m.settle(charge)
	must(m.t, old.AppendConfig(fmt.Sprintf("replicaof %s %d", master.Addr.Host, master.Addr.Port)))
	m.up(old)
	if now := m.settle(charge); now != master {
		m.t.Fatalf("the master went from %s to %s, and then to %s", old, master, now)
	}
	for _, s := range lab.Live(m.Sentinels) {
		m.event(since, "+switch-master", s)
	}
	if switches := m.Events.Since(since, "+switch-master"); len(switches) != len(lab.Live(m.Sentinels)) {
		m.t.Fatalf("want one switch on each sentinel, got %v", switches)
	}
	// A stock leader may give up on replicas of which its INFO is old, and be
	// elected again. Such an attempt touches no node.
	elected, aborted := m.Events.Since(since, "+elected-leader"), m.Events.Since(since, "-failover-abort-no-good-slave")
	wrongKind := func(e lab.Event) bool { return m.isStock[e.Sentinel] != (charge == "stock") }
	if len(elected) != 1+len(aborted) || slices.ContainsFunc(elected, wrongKind) {
		m.t.Fatalf("want one leader that acts, a %s sentinel, got %v", charge, elected)
	}
	if lost, err := w.Lost(m.ctx, master); err != nil || len(lost) > 0 {
		m.t.Fatalf("%s lacks %d replicated writes (%v)", master, len(lost), err)
	}
}

func crashing(others ...*lab.Process) func(*lab.Process) {
	return func(master *lab.Process) { lab.Kill(append(others, master)...) }
}

func TestStockSentinelsAreReplacedOneAtATime(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		stock, data servers
		moves       bool
	}{
		"redis in place":            {redis, redis, false},
		"valkey at new addresses":   {valkey, valkey, true},
		"redis over picket servers": {redis, picket, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := startMixed(t, c.stock, c.data, true)
			for i, charge := range []string{"stock", "stock", "picket"} {
				old, successor := m.Sentinels[i], m.Sentinels[i]
				must(t, old.Terminate(m.ctx))
				if c.moves {
					successor = m.Sentinels[i+3]
					must(t, successor.Inherit(old))
				}
				m.runPicket(successor)
				master := m.settle(charge)
				if charge == "stock" {
					m.wantStockInCharge(successor, m.Sentinels[2], master)
				} else {
					m.converge()
				}
				m.failOver(charge, crashing())
			}
		})
	}
}

// wantStockInCharge checks that picket keeps its hands off, and has not added to
// the voters that a stock sentinel counts.
func (m mixed) wantStockInCharge(picket, stock, master *lab.Process) {
	m.t.Helper()
	if err := picket.Do(m.ctx, "SENTINEL", "FAILOVER", lab.MasterName).Err(); !strings.Contains(fmt.Sprint(err), "stock sentinels are in charge") {
		m.t.Fatalf("SENTINEL FAILOVER to %s gave %v", picket, err)
	}
	info, err := master.Info(m.ctx)
	must(m.t, err)
	if info.Picket != nil && info.Picket.Cluster != "" {
		m.t.Fatalf("%s was enrolled under stock sentinels", master)
	}
	entry, err := stock.MasterEntry(m.ctx)
	must(m.t, err)
	if n := entry["num-other-sentinels"]; n != "2" {
		m.t.Fatalf("%s counts %s other sentinels, want 2", stock, n)
	}
}

// replace puts picket in the place of stock sentinels that are not the last.
func (m mixed) replace(sentinels ...*lab.Process) {
	m.t.Helper()
	for _, s := range sentinels {
		must(m.t, s.Terminate(m.ctx))
		m.runPicket(s)
		m.settle("stock")
	}
}

func TestPicketWithoutAClusterCastsTheDecidingVote(t *testing.T) {
	t.Parallel()
	m := startMixed(t, valkey, valkey, true)
	m.replace(m.Sentinels[0])
	m.failOver("stock", crashing(m.Sentinels[1]))
}

func TestLastStockSentinelGoesWithTheMaster(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*lab.Process){"killed": (*lab.Process).Kill, "frozen": (*lab.Process).Freeze} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := startMixed(t, redis, redis, true)
			m.replace(m.Sentinels[:2]...)
			last := m.Sentinels[2]
			m.failOver("picket", func(master *lab.Process) {
				end(last)
				master.Kill()
			})

			// It returns with the old master in mind, and gives way to picket's epoch.
			master := m.settle("picket")
			if last.Thaw(); last.State() != lab.Running {
				m.runStock(last)
			}
			if got := m.settle("stock"); got != master {
				t.Fatalf("the master is %s, want %s", got, master)
			}
		})
	}
}

// Sentinels that left without a successor still count in a stock majority.
func TestPicketTakesOverFromStockSentinelsWithoutAMajority(t *testing.T) {
	t.Parallel()
	m := startMixed(t, redis, redis, true)
	m.runStock(m.Sentinels[3])
	m.runPicket(m.Sentinels[4])
	m.runPicket(m.Sentinels[5])
	m.settle("stock")
	since := time.Now()
	lab.Kill(m.Sentinels[:3]...)
	m.event(since, "-stock-in-charge", m.Sentinels[4:]...)

	m.Servers[0].Kill()
	m.event(since, "+switch-master", lab.Live(m.Sentinels)...)
	if master := m.converge(); master == m.Servers[0] {
		t.Fatal("the master has not changed")
	}
	if elected := m.Events.Since(since, "+elected-leader"); len(elected) != 1 || m.isStock[elected[0].Sentinel] {
		t.Fatalf("want one leader, of picket, got %v", elected)
	}
}

func TestPicketSentinelsAreReplacedOneAtATime(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ stock, data servers }{
		"by redis":                      {redis, redis},
		"by valkey over picket servers": {valkey, picket},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := startMixed(t, c.stock, c.data, false)
			m.converge()
			m.failOver("picket", crashing())
			m.do(m.Sentinels[0], "SENTINEL", "SET", lab.MasterName, "durability", "async")
			for _, s := range m.Sentinels[:3] {
				// The file still names the first master, in epoch 0.
				must(t, s.Terminate(m.ctx))
				m.runStock(s)
				m.settle("stock")
				m.failOver("stock", crashing())
			}
		})
	}
}

// A sync group's nodes do not obey stock sentinels, so picket stays in charge.
// Until one appears, picket says nothing that it would understand.
func TestStockSentinelBesideASyncGroupIsOutbid(t *testing.T) {
	t.Parallel()
	m := startMixed(t, redis, picket, false)
	master, late := m.converge(), m.Sentinels[3]
	hellos := master.Client().Subscribe(m.ctx, "__sentinel__:hello")
	defer hellos.Close()
	for range 2 * len(lab.Live(m.Sentinels)) {
		hello, err := hellos.ReceiveMessage(m.ctx)
		must(t, err)
		if !strings.HasPrefix(hello.Payload, "picket ") {
			t.Fatalf("with no stock sentinel about, picket published %q", hello.Payload)
		}
	}

	must(t, late.AppendConfig(lab.SentinelLine("config-epoch", "40"), "sentinel current-epoch 40"))
	m.runStock(late)
	m.settle("picket")
	m.failOver("picket", crashing())
}

// Silent stock sentinels that make a majority may be at work beyond a partition.
func TestPicketWaitsForASilentMajority(t *testing.T) {
	t.Parallel()
	m := startMixed(t, redis, redis, true)
	pickets := m.Sentinels[3:5]
	for _, s := range pickets {
		// Both get the myid of a sentinel that still runs, and must give it up.
		must(t, s.Inherit(m.Sentinels[0]))
		m.runPicket(s)
	}
	m.settle("stock")
	m.leader()
	since, silent := time.Now(), m.Sentinels[0].Addr
	freeze(m.Sentinels[:3]...)
	m.Servers[0].Kill()
	for _, s := range pickets {
		must(t, lab.Wait(m.ctx, "the stock sentinels to be down", func(ctx context.Context) error {
			peers, err := s.Entries(ctx, "SENTINELS")
			if slices.ContainsFunc(m.Sentinels[:3], func(p *lab.Process) bool { return !peers[p.Addr].Flagged("s_down") }) {
				return errors.Join(err, fmt.Errorf("%s lists %v", s, peers))
			}
			return nil
		}))
	}
	m.noSwitch(since)
	m.waitError(pickets[0], "NOQUORUM", "SENTINEL", "CKQUORUM", lab.MasterName)

	m.do(pickets[0], "SENTINEL", "FORGET", lab.MasterName, silent.Host, silent.Port)
	m.event(since, "+switch-master", pickets...)
}
