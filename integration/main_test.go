// Package integration tests picket as whole processes, beside stock Redis and
// Valkey. The tests assert behaviour and never speed; benchfailover times the
// same scenarios.
package integration

import (
	"context"
	"testing"
	"time"

	"github.com/picket-ha/picket/internal/lab"
	"github.com/picket-ha/picket/internal/lab/labtest"
)

func TestMain(m *testing.M) { labtest.Main(m) }

// patient keeps a writer going on a loaded machine.
var patient = lab.WriterOptions{Timeout: time.Second}

// grace is how long a test watches for something that must not happen. On a
// slow machine it may miss a fault, but never reports one that is not there.
const grace = time.Second

// servers is a kind of data server for picket's sentinels to watch.
type servers struct {
	name string
	find func(testing.TB) lab.System
	// sync is set if such a group loses no acknowledged write.
	sync bool
}

var (
	picket = servers{"picket", labtest.Picket, true}
	redis  = servers{"redis", labtest.Redis, false}
	valkey = servers{"valkey", labtest.Valkey, false}

	allServers = []servers{picket, redis, valkey}
	// bothWays has one kind for each way of driving nodes: orders and SLAVEOF.
	bothWays = []servers{picket, redis}
)

func (s servers) system(t *testing.T) lab.System { return labtest.Picket(t).Over(s.find(t)) }

func (s servers) spec(t *testing.T) lab.Spec { return s.system(t).Spec() }

// over runs test in parallel for each kind.
func over(t *testing.T, kinds []servers, test func(*testing.T, servers)) {
	t.Parallel()
	for _, kind := range kinds {
		t.Run(kind.name, func(t *testing.T) {
			t.Parallel()
			test(t, kind)
		})
	}
}

// rig is a lab whose methods fail the test instead of returning errors.
type rig struct {
	*lab.Lab
	t   *testing.T
	ctx context.Context
}

func start(t *testing.T, spec lab.Spec) rig {
	t.Helper()
	return rig{labtest.Start(t, spec), t, t.Context()}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (r rig) converge() *lab.Process {
	r.t.Helper()
	master, err := r.WaitConverged(r.ctx)
	must(r.t, err)
	return master
}

func (r rig) wantMaster(want *lab.Process) {
	r.t.Helper()
	if got := r.converge(); got != want {
		r.t.Fatalf("the master is %s, want %s", got, want)
	}
}

func (r rig) leader() (leader *lab.Process) {
	r.t.Helper()
	must(r.t, lab.Wait(r.ctx, "a Raft leader", func(ctx context.Context) (err error) {
		leader, err = r.Leader(ctx)
		return err
	}))
	return leader
}

func (r rig) event(since time.Time, channel string, on ...*lab.Process) lab.Event {
	r.t.Helper()
	e, err := r.Events.Wait(r.ctx, since, channel, on...)
	must(r.t, err)
	return e
}

// noSwitch watches for a while, and fails if a new master was announced.
func (r rig) noSwitch(since time.Time) {
	r.t.Helper()
	must(r.t, lab.Sleep(r.ctx, grace))
	if events := r.Events.Since(since, "+switch-master"); len(events) > 0 {
		r.t.Fatalf("there must be no failover, yet: %s", events[0])
	}
}

func (r rig) do(p *lab.Process, args ...any) any {
	r.t.Helper()
	reply, err := p.Do(r.ctx, args...).Result()
	if err != nil {
		r.t.Fatalf("%v to %s: %v", args, p, err)
	}
	return reply
}

func (r rig) up(procs ...*lab.Process) {
	r.t.Helper()
	for _, p := range procs {
		must(r.t, p.Start(r.ctx))
	}
}

// writer returns a writer that has had some writes acknowledged.
func (r rig) writer() *lab.Writer {
	r.t.Helper()
	w := r.StartWriter(r.ctx, patient)
	r.t.Cleanup(w.Stop)
	r.serves(w)
	return w
}

func (r rig) serves(w *lab.Writer) {
	r.t.Helper()
	must(r.t, w.WaitAcks(r.ctx, 20))
}

// written returns a writer that has stopped, with its writes on all replicas.
func (r rig) written() *lab.Writer {
	r.t.Helper()
	w := r.writer()
	w.Stop()
	r.converge()
	return w
}

// intact stops w, and checks that every running server has all its writes.
func (r rig) intact(w *lab.Writer) {
	r.t.Helper()
	w.Stop()
	r.converge()
	for _, p := range lab.Live(r.Servers) {
		lost, err := w.Lost(r.ctx, p)
		must(r.t, err)
		if len(lost) > 0 {
			r.t.Errorf("%s lacks %d of %d acknowledged writes, from %s on", p, len(lost), len(w.Acks()), w.Key(lost[0].Seq))
		}
	}
}

// crash kills the master, and returns its successor.
func (r rig) crash() *lab.Process {
	r.t.Helper()
	r.converge().Kill()
	return r.converge()
}

func freeze(procs ...*lab.Process) (thaw func()) {
	for _, p := range procs {
		p.Freeze()
	}
	return func() {
		for _, p := range procs {
			p.Thaw()
		}
	}
}
