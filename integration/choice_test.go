package integration

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/lab"
)

func (r rig) info(p *lab.Process) *group.Info {
	r.t.Helper()
	info, err := p.Info(r.ctx)
	must(r.t, err)
	return info
}

// byRunID returns the two replicas of the first master, lowest run id first.
func (r rig) byRunID() (low, high *lab.Process) {
	r.t.Helper()
	low, high = r.Servers[1], r.Servers[2]
	if r.info(low).Run > r.info(high).Run {
		return high, low
	}
	return low, high
}

// outrun makes a replica miss some writes that the other one gets.
func (r rig) outrun(behind, ahead *lab.Process) *lab.Writer {
	r.t.Helper()
	must(r.t, behind.Lag(r.ctx))
	w := r.writer()
	w.Stop()
	must(r.t, ahead.WaitLevel(r.ctx, r.Servers[0]))
	return w
}

func TestPromotesByPriorityBeforeRunID(t *testing.T) {
	over(t, bothWays, func(t *testing.T, kind servers) {
		r := start(t, kind.spec(t))
		_, high := r.byRunID()
		r.do(high, "CONFIG", "SET", "replica-priority", 99)
		r.Servers[0].Kill()
		r.wantMaster(high)
	})
}

func TestPromotesByOffsetBeforeRunID(t *testing.T) {
	over(t, bothWays, func(t *testing.T, kind servers) {
		r := start(t, kind.spec(t))
		low, high := r.byRunID()
		w := r.outrun(low, high)
		must(t, r.Servers[0].KillAhead(r.ctx, low))
		r.wantMaster(high)
		r.intact(w)
	})
}

func TestPromotesByRunIDAmongEquals(t *testing.T) {
	over(t, bothWays, func(t *testing.T, kind servers) {
		r := start(t, kind.spec(t))
		low, high := r.byRunID()
		master := r.Servers[0]
		// The sentinels' hellos are replicated, so stop the master between two.
		must(t, lab.Wait(r.ctx, "equal offsets", func(context.Context) error {
			master.Freeze()
			if a, b := r.info(low).Offset, r.info(high).Offset; a != b {
				master.Thaw()
				return fmt.Errorf("they are %d and %d", a, b)
			}
			return nil
		}))
		master.Kill()
		r.wantMaster(low)
	})
}

func TestPriorityZeroGivesItsDataButIsNeverAnnounced(t *testing.T) {
	over(t, bothWays, func(t *testing.T, kind servers) {
		spec := kind.spec(t)
		spec.Servers[1].Config = []string{"replica-priority 0"}
		r := start(t, spec)
		barred, other := r.Servers[1], r.Servers[2]
		w := r.outrun(other, barred)
		killed := time.Now()
		must(t, r.Servers[0].KillAhead(r.ctx, other))
		r.wantMaster(other)
		r.intact(w)
		if e := r.event(killed, "+switch-master"); !strings.HasSuffix(e.Payload, words(other)) {
			t.Errorf("the first switch was not to %s: %s", other, e)
		}
	})
}

func TestNoFailoverWhileEveryReplicaHasPriorityZero(t *testing.T) {
	over(t, bothWays, func(t *testing.T, kind servers) {
		spec := kind.spec(t)
		spec.Servers[1].Config = []string{"replica-priority 0"}
		spec.Servers[2].Config = []string{"replica-priority 0"}
		r := start(t, spec)
		killed := time.Now()
		r.Servers[0].Kill()
		r.event(killed, "+odown")
		r.noSwitch(killed)

		r.do(r.Servers[2], "CONFIG", "SET", "replica-priority", 1)
		r.wantMaster(r.Servers[2])
	})
}

// Redis delays a full sync by a set time, which makes the overlap of two
// certain unless the sentinels prevent it.
func TestParallelSyncsBoundsFullSyncs(t *testing.T) {
	t.Parallel()
	for _, limit := range []int{1, 2} {
		t.Run(fmt.Sprint(limit), func(t *testing.T) {
			t.Parallel()
			system := redis.system(t)
			r := start(t, lab.Spec{
				Servers:   lab.Nodes(4, system.Server, "repl-backlog-size 16kb"),
				Sentinels: lab.Nodes(3, system.Sentinel, lab.SentinelLine("parallel-syncs", fmt.Sprint(limit))),
			})
			old, heir, stale := r.Servers[0], r.Servers[1], r.Servers[2:]
			r.do(heir, "CONFIG", "SET", "repl-diskless-sync-delay", 2)
			for _, p := range stale {
				must(t, p.Lag(r.ctx))
			}
			for range 64 {
				r.do(old, "SET", "filler", strings.Repeat("x", 16<<10))
			}
			must(t, heir.WaitLevel(r.ctx, old))
			must(t, old.KillAhead(r.ctx, stale...))

			most := 0
			must(t, lab.Wait(r.ctx, "the full syncs", func(ctx context.Context) error {
				online, syncing, err := attached(ctx, heir)
				if most = max(most, syncing); online < len(stale) {
					err = errors.Join(err, fmt.Errorf("%d replicas are online", online))
				}
				return err
			}))
			if most != limit {
				t.Errorf("%d full syncs ran at once, with parallel-syncs %d", most, limit)
			}
			r.wantMaster(heir)
		})
	}
}

// attached counts the replicas in one INFO of a master. One in a full sync may
// have two connections.
func attached(ctx context.Context, master *lab.Process) (online, syncing int, err error) {
	fields, err := master.Fields(ctx)
	waiting := map[string]bool{}
	for i := 0; fields[fmt.Sprint("slave", i)] != ""; i++ {
		if addr, state, _ := strings.Cut(fields[fmt.Sprint("slave", i)], ",state="); strings.HasPrefix(state, "online") {
			online++
		} else {
			waiting[addr] = true
		}
	}
	return online, len(waiting), err
}
