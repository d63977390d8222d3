package integration

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/lab"
)

// refuses fails the test if p answers the command with anything but an error.
// Not answering is a refusal too.
func (r rig) refuses(p *lab.Process, args ...any) {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.ctx, grace)
	defer cancel()
	if cmd := p.Do(ctx, args...); cmd.Err() == nil || errors.Is(cmd.Err(), goredis.Nil) {
		r.t.Errorf("%s served %s", p, cmd)
	}
}

// conn returns a connection that is open now, and is never dialled again.
func (r rig) conn(p *lab.Process) *goredis.Conn {
	r.t.Helper()
	opt := p.Options()
	opt.ReadTimeout = lab.WaitLimit
	client := goredis.NewClient(opt)
	conn := client.Conn()
	r.t.Cleanup(func() { _, _ = conn.Close(), client.Close() })
	must(r.t, conn.Ping(r.ctx).Err())
	return conn
}

func TestRestartedMasterAwaitsItsRole(t *testing.T) {
	t.Parallel()
	for name, wiped := range map[string]bool{"with its dir": false, "wiped and sentinel-managed": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := start(t, picket.spec(t))
			w, old := r.written(), r.Servers[0]
			thaw := freeze(r.Sentinels...)
			old.Kill()
			if wiped {
				must(t, old.Wipe())
				must(t, old.AppendConfig("sentinel-managed yes"))
			}
			r.up(old)
			if stance := r.info(old).Picket.Stance; stance != group.StanceGuarded {
				t.Errorf("its stance is %s", stance)
			}
			r.refuses(old, "SET", "k", "v")
			r.refuses(old, "GET", w.Key(0))
			r.refuses(old, "PSYNC", "?", "-1")

			thaw()
			r.intact(w)
		})
	}
}

func TestGroupStartsFromManagedServers(t *testing.T) {
	t.Parallel()
	spec := picket.spec(t)
	spec.Servers = lab.Nodes(3, spec.Servers[0].Command, "sentinel-managed yes")
	r := start(t, spec)
	w := r.writer()
	r.crash()
	r.serves(w)
	r.intact(w)
}

// strand leaves server 1 running alone, outside the in-sync set and without
// the writes that it returns. The master is dead, and the other member frozen.
func (r rig) strand() (w *lab.Writer, since time.Time) {
	r.t.Helper()
	outsider, member := r.Servers[1], r.Servers[2]
	w, since = r.outrun(outsider, member), time.Now()
	thaw := freeze(r.Sentinels...) // or they might drop the member first
	member.Freeze()
	must(r.t, r.Servers[0].KillAhead(r.ctx, outsider))
	thaw()
	r.event(since, "+odown")
	r.noSwitch(since)
	return w, since
}

func TestFailoverWaitsForAMember(t *testing.T) {
	t.Parallel()
	r := start(t, picket.spec(t))
	w, _ := r.strand()
	r.refuses(r.Servers[1], "SET", "k", "v")
	r.Servers[2].Thaw()
	r.intact(w)
}

func TestForceAcceptsTheLoss(t *testing.T) {
	t.Parallel()
	r := start(t, picket.spec(t))
	kept := r.written()
	missed, since := r.strand()
	r.Servers[2].Kill()

	// Whether it is refused or waits, it must not promote the outsider.
	_ = r.Sentinels[0].Do(r.ctx, "SENTINEL", "FAILOVER", lab.MasterName)
	r.noSwitch(since)

	r.do(r.Sentinels[0], "SENTINEL", "FAILOVER", lab.MasterName, "FORCE")
	r.wantMaster(r.Servers[1])
	r.writer()
	r.intact(kept)
	lost, err := missed.Lost(r.ctx, r.Servers[1])
	must(t, err)
	if len(lost) != len(missed.Acks()) {
		t.Errorf("the outsider lacks %d of the %d writes that it should have missed", len(lost), len(missed.Acks()))
	}
}

// With no sentinel to drop it, a frozen member holds every write back.
func TestWritesWaitForTheSet(t *testing.T) {
	t.Parallel()
	r := start(t, picket.spec(t))
	master := r.Servers[0]
	lab.Kill(r.Sentinels...)
	thaw := freeze(r.Servers[1])
	r.refuses(master, "SET", "k", "held")
	r.refuses(master, "GET", "k")
	r.do(master, "PING")
	thaw()
	r.do(master, "SET", "k", "v")
}

func TestDurabilityAsyncWaitsForNobody(t *testing.T) {
	t.Parallel()
	spec := picket.spec(t)
	spec.Async = true
	r := start(t, spec)
	w := r.written()
	master := r.crash()
	r.intact(w)

	freeze(append(r.Replicas(master), r.Sentinels...)...)
	r.do(master, "SET", "k", "v")
	r.do(master, "GET", "k")
}

func TestDeposedMasterServesNothing(t *testing.T) {
	t.Parallel()
	r := start(t, picket.spec(t))
	old := r.Servers[0]
	r.do(old, "SET", "k", "stale")
	reader, writer := r.conn(old), r.conn(old)
	old.Freeze()
	master := r.converge()
	r.do(master, "SET", "k", "fresh")

	// It wakes to waiting commands, and at first no sentinel can tell it why
	// its replicas have gone.
	thaw := freeze(r.Sentinels...)
	var sent sync.WaitGroup
	sent.Go(func() {
		if value, err := reader.Get(r.ctx, "k").Result(); err == nil && value != "fresh" {
			t.Errorf("the deposed master served the read %q", value)
		}
	})
	sent.Go(func() {
		if writer.Set(r.ctx, "k", "rogue", 0).Err() == nil {
			t.Error("the deposed master acknowledged a write")
		}
	})
	old.Thaw()
	r.refuses(old, "SET", "k", "rogue")
	thaw()
	sent.Wait()

	r.wantMaster(master)
	for _, p := range r.Servers {
		if value := r.do(p, "GET", "k"); value != "fresh" {
			t.Errorf("%s has %q", p, value)
		}
	}
}

func TestWaitAgreesWithTheSet(t *testing.T) {
	t.Parallel()
	r := start(t, picket.spec(t))
	conn := r.conn(r.Servers[0])
	check := func(replicas int, timeout time.Duration, want int64) {
		t.Helper()
		must(t, conn.Set(r.ctx, "k", fmt.Sprint(want), 0).Err())
		if got, err := conn.Do(r.ctx, "WAIT", replicas, timeout.Milliseconds()).Int64(); err != nil || got != want {
			t.Errorf("WAIT %d: got %d (%v), want %d", replicas, got, err, want)
		}
	}
	// An acknowledged write is on all members already, so no time is needed.
	check(2, time.Millisecond, 2)
	r.Servers[1].Kill()
	r.converge()
	check(1, 0, 1)
	check(2, 50*time.Millisecond, 1)
	r.up(r.Servers[1])
	r.converge()
	check(2, 0, 2)
}

func TestMasterHandsOverOnSIGTERM(t *testing.T) {
	t.Parallel()
	spec := picket.spec(t)
	// Only a hand-over can bring a new master within the test's time.
	spec.DownAfter = time.Hour
	spec.Sentinels = lab.Nodes(3, spec.Sentinels[0].Command, lab.SentinelLine("failover-on-crash", "no"))
	r := start(t, spec)
	w := r.writer()
	must(t, r.Servers[0].Terminate(r.ctx))
	r.serves(w)
	r.intact(w)
}
