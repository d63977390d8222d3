package engine

import (
	"strings"
	"syscall"
	"testing"

	"github.com/picket-ha/picket/server/disk/disktest"
)

func (r *rig) awaitRewrite() {
	r.t.Helper()
	r.until("the rewrite has ended", func() bool { return r.field("aof_rewrite_in_progress") == "0" })
}

// failOn makes op fail on the paths that contain part.
func failOn(d *disktest.Disk, op disktest.Op, part string) {
	d.SetFault(func(called disktest.Op, path string) error {
		if called == op && strings.Contains(path, part) {
			return syscall.EIO
		}
		return nil
	})
}

// DEBUG RELOAD NOSAVE does to the log what a full sync does.
func TestNewDataDuringARewriteLeavesTheOldFilesWhole(t *testing.T) {
	d := newDisk()
	r := newRig(t, d, "--appendonly", "yes", "--appendfsync", "always")
	r.pipeline([]string{"DEBUG POPULATE 10000 k 100", "SAVE"})
	r.want("BGREWRITEAOF", "Background")
	r.until("the base is being written", r.aof.cut)
	failOn(d, disktest.Rename, "base.rdb")
	r.want("DEBUG RELOAD NOSAVE", "OK")
	r.until("the next rewrite has failed", func() bool { return r.aof.rewriteErr != nil })
	newRig(t, d.Kill(), "--appendonly", "yes").want("DBSIZE", "10000")
}

func TestExitWaitsForTheAppendOnlyFile(t *testing.T) {
	for name, spoil := range map[string]func(*rig, *disktest.Disk){
		"no room for a base or a snapshot": func(r *rig, d *disktest.Disk) {
			r.pipeline([]string{"CONFIG SET appendonly no", "SET k 1"})
			d.SetCapacity(d.Used())
			r.want("CONFIG SET appendonly yes", "OK")
		},
		"only the base fails": func(r *rig, d *disktest.Disk) {
			r.pipeline([]string{"CONFIG SET appendonly no", "SET k 1"})
			failOn(d, disktest.Create, "base.rdb")
			r.want("CONFIG SET appendonly yes", "OK")
		},
		"an acknowledged write cannot be synced": func(r *rig, d *disktest.Disk) {
			failOn(d, disktest.Sync, "incr.aof")
			r.want("SET k 1", "OK")
		},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDisk()
			r := newRig(t, d, "--appendonly", "yes", "--appendfsync", "no")
			spoil(r, d)
			r.want("SHUTDOWN", "-ERR Errors trying to SHUTDOWN")
			r.Shutdown(false)
			r.want("GET k", "1")
			r.want("GET k", "1")

			d.SetFault(nil)
			d.SetCapacity(-1)
			if r.until("the server exits", func() bool { return r.exited }); r.Err() != nil {
				t.Fatal(r.Err())
			}
			r.Close()
			newRig(t, d.Crash(0), "--appendonly", "yes").want("GET k", "1")
		})
	}
}

func TestForcedExitSaysWhatTheAppendOnlyFileLacks(t *testing.T) {
	d := newDisk()
	r := newRig(t, d)
	failOn(d, disktest.Create, "base.rdb")
	r.pipeline([]string{"SET k 1", "CONFIG SET appendonly yes"})
	if r.want("SHUTDOWN FORCE", "exited"); r.Err() == nil {
		t.Error("the server ends without an error")
	}
	newRig(t, d.Crash(0)).want("GET k", "1")
}
