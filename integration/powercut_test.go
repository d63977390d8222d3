package integration

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/picket-ha/picket/internal/lab"
)

const lossEvent = "+writes-may-be-lost"

var (
	// snapshots are saved only when a test says so, and at a clean exit.
	snapshots = []string{"save 100000 1"}
	always    = []string{"appendonly yes", "appendfsync always"}
)

func startPersistent(t *testing.T, kind servers, config []string) rig {
	t.Helper()
	spec := kind.spec(t)
	spec.Servers = lab.Nodes(len(spec.Servers), spec.Servers[0].Command, config...)
	return start(t, spec)
}

// warned reports whether a sentinel has logged that writes may be lost. A
// subscriber could miss that just after a restart.
func (r rig) warned() bool {
	for _, s := range r.Sentinels {
		if strings.Contains(s.Log(), lossEvent) {
			return true
		}
	}
	return false
}

func (r rig) wantNoFullSync(master *lab.Process) {
	r.t.Helper()
	fields, err := master.Fields(r.ctx)
	must(r.t, err)
	if fields["sync_full"] != "0" || fields["sync_partial_ok"] == "0" {
		r.t.Errorf("%s has served %s full syncs and %s partial ones", master, fields["sync_full"], fields["sync_partial_ok"])
	}
}

// cutPower kills the sentinels first, so that the record stays as it is.
func (r rig) cutPower() {
	lab.Kill(r.Sentinels...)
	lab.Kill(r.Servers...)
}

func TestPowerCutLosesNothingThatWasSynced(t *testing.T) {
	t.Parallel()
	r := startPersistent(t, picket, always)
	w := r.writer()
	r.cutPower()

	// One replica's files are enough, and the master returns with none.
	r.up(r.Sentinels...)
	r.up(r.Servers[2])
	r.serves(w)
	must(t, os.RemoveAll(filepath.Join(r.Servers[0].Dir(), "appendonlydir")))
	r.up(r.Servers[0], r.Servers[1])
	r.intact(w)
	if r.warned() {
		t.Error("the sentinels said that writes may be lost")
	}
}

func TestPowerCutKeepsTheNewestSnapshot(t *testing.T) {
	t.Parallel()
	r := startPersistent(t, picket, snapshots)
	r.written()
	r.do(r.Servers[0], "SAVE")
	w, newest := r.written(), r.Servers[2]
	r.do(newest, "SAVE")
	r.cutPower()

	// The master is back first, with an older snapshot, and a replica with none.
	r.up(r.Servers[0], r.Servers[1])
	r.up(r.Sentinels...)
	r.leader()
	r.refuses(r.Servers[0], "GET", w.Key(0))
	r.up(newest)
	r.wantMaster(newest)
	r.intact(w)
	must(t, lab.Wait(r.ctx, lossEvent, func(context.Context) error {
		if !r.warned() {
			return fmt.Errorf("no sentinel has logged %s", lossEvent)
		}
		return nil
	}))
}

func TestCleanRestartOfEverythingResumes(t *testing.T) {
	t.Parallel()
	r := startPersistent(t, picket, append([]string{"repl-ping-replica-period 3600"}, snapshots...))
	w := r.written()
	must(t, lab.Terminate(r.ctx, r.Sentinels...))
	for _, p := range r.Servers {
		must(t, p.Terminate(r.ctx))
	}
	r.up(r.Servers...)
	r.up(r.Sentinels...)
	r.intact(w)
	r.wantNoFullSync(r.converge())
	if r.warned() {
		t.Error("the sentinels said that writes may be lost")
	}
}

func TestStockGroupReturnsFromAPowerCut(t *testing.T) {
	t.Parallel()
	r := startPersistent(t, redis, always)
	w := r.written()
	r.cutPower()
	r.up(r.Sentinels...)
	r.up(r.Servers[2], r.Servers[1], r.Servers[0])
	r.intact(w)
}

func TestMasterWithAFullDiskHandsOver(t *testing.T) {
	t.Parallel()
	if !lab.CanFillDisks {
		t.Skip("filling a process's disk needs Linux")
	}
	r := startPersistent(t, picket, snapshots)
	w, sound, since := r.writer(), r.Servers[2], time.Now()
	for _, p := range []*lab.Process{r.Servers[1], r.Servers[0]} {
		must(t, p.SetDiskFull(true))
		r.do(p, "BGSAVE")
		must(t, lab.Wait(r.ctx, "the save to fail", func(context.Context) error {
			if !r.info(p).Picket.DiskFailing {
				return fmt.Errorf("%s takes its disk for sound", p)
			}
			return nil
		}))
	}
	r.event(since, "+switch-master")
	r.wantMaster(sound)
	r.serves(w)
	r.intact(w)
}

func TestBackupOnOneEmptiedNodeBecomesTheData(t *testing.T) {
	t.Parallel()
	r := startPersistent(t, picket, snapshots)
	w, heir := r.written(), r.Servers[1]
	file := func(p *lab.Process) string { return filepath.Join(p.Dir(), "dump.rdb") }
	r.do(heir, "SAVE")
	backup, err := os.ReadFile(file(heir))
	must(t, err)
	r.do(r.Servers[0], "FLUSHALL")

	for _, p := range []*lab.Process{r.Servers[1], r.Servers[2], r.Servers[0]} {
		must(t, p.Terminate(r.ctx))
		must(t, os.Remove(file(p)))
	}
	must(t, os.WriteFile(file(heir), backup, 0o600))
	r.up(heir, r.Servers[2], r.Servers[0])
	r.intact(w)
}
