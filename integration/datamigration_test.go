package integration

import (
	"context"
	"flag"
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"github.com/picket-ha/picket/internal/lab"
	"github.com/picket-ha/picket/internal/lab/labtest"
)

var olderRedis = flag.String("older-redis", "", "directories of other releases of Redis to migrate from, separated as in PATH")

// The steps of docs/migration.md, with a client writing throughout.
func TestLiveMigrationOfDataNodes(t *testing.T) {
	kinds := []servers{redis, valkey}
	for _, dir := range filepath.SplitList(*olderRedis) {
		system := lab.System{Name: "older", Server: lab.Command{filepath.Join(dir, "redis-server")}}
		kinds = append(kinds, servers{name: "older", find: func(testing.TB) lab.System { return system }})
	}
	over(t, kinds, func(t *testing.T, kind servers) {
		spec := kind.spec(t)
		spec.Servers = slices.Concat(spec.Servers[:2], lab.Nodes(2, labtest.Picket(t).Server, "replica-priority 0"))
		r := rig{labtest.New(t, spec), t, t.Context()}
		old, added := r.Servers[:2], r.Servers[2:]
		r.up(old...)
		r.up(r.Sentinels...)
		r.wantMaster(old[0])
		w := r.writer()

		r.up(added...)
		r.wantMaster(old[0])
		r.serves(w)

		for _, p := range added {
			r.do(p, "CONFIG", "SET", "replica-priority", 10)
		}
		r.awaitPriority(10, added...)
		r.do(r.Sentinels[0], "SENTINEL", "FAILOVER", lab.MasterName)
		master := r.awaitMasterAmong(added)
		r.serves(w)
		// Redis 6.2 drops its replicas when it is parked, so a switchover may take a second try.
		if fields, err := master.Fields(r.ctx); err != nil || fields["sync_full"] != "0" && kind.name != "older" {
			t.Errorf("the switchover cost %s full syncs: %v", fields["sync_full"], err)
		}
		// Up to here the way back is open.
		r.wantAllOn(w, old...)

		must(t, lab.Terminate(r.ctx, old...))
		for _, s := range r.Sentinels {
			r.do(s, "SENTINEL", "RESET", lab.MasterName)
		}
		r.wantMaster(master)
		entry, err := r.Sentinels[0].MasterEntry(r.ctx)
		if must(t, err); entry["picket-durability"] != "sync" {
			t.Errorf("the group is %v", entry)
		}
		r.serves(w)
		r.crash()
		r.serves(w)
		r.intact(w)
	})
}

// awaitPriority waits until every sentinel has seen the replicas' priority.
func (r rig) awaitPriority(priority int, replicas ...*lab.Process) {
	r.t.Helper()
	must(r.t, lab.Wait(r.ctx, "the sentinels to see the priority", func(ctx context.Context) error {
		for _, s := range r.Sentinels {
			entries, err := s.Entries(ctx, "REPLICAS")
			for _, p := range replicas {
				if got := entries[p.Addr]["slave-priority"]; err != nil || got != fmt.Sprint(priority) {
					return fmt.Errorf("%s has %q for %s: %w", s, got, p, err)
				}
			}
		}
		return nil
	}))
}

func (r rig) awaitMasterAmong(candidates []*lab.Process) (master *lab.Process) {
	r.t.Helper()
	must(r.t, lab.Wait(r.ctx, "the switchover", func(ctx context.Context) (err error) {
		if master, err = r.Converged(ctx); err == nil && !slices.Contains(candidates, master) {
			return fmt.Errorf("the master is %s", master)
		}
		return err
	}))
	return master
}

// wantAllOn waits until servers have what a running writer has had acknowledged.
func (r rig) wantAllOn(w *lab.Writer, servers ...*lab.Process) {
	r.t.Helper()
	last := w.Acks()[len(w.Acks())-1].Seq
	for _, p := range servers {
		must(r.t, lab.Wait(r.ctx, "the writes to reach "+p.String(), func(ctx context.Context) error {
			lost, err := w.Lost(ctx, p)
			if len(lost) > 0 && lost[0].Seq <= last {
				return fmt.Errorf("it lacks %s", w.Key(lost[0].Seq))
			}
			return err
		}))
	}
}
