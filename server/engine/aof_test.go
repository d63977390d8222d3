package engine

import (
	"fmt"
	"net"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/server/aof"
	"github.com/picket-ha/picket/server/disk"
	"github.com/picket-ha/picket/server/disk/disktest"
)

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

func TestASnapshotThatHasGrownFromTheAppendOnlyFileWins(t *testing.T) {
	on, off := []string{"--appendonly", "yes"}, []string(nil)
	type run struct {
		args  []string
		lines []string
	}
	for name, c := range map[string]struct {
		runs []run
		want string
	}{
		"turned off while running": {[]run{{on, []string{"INCR n", "CONFIG SET appendonly no", "INCR n"}}}, "2"},
		"off for two runs":         {[]run{{on, []string{"INCR n"}}, {off, []string{"INCR n"}}, {off, []string{"INCR n"}}}, "3"},
		"on again, and not saved": {[]run{
			{on, []string{"INCR n", "CONFIG SET appendonly no", "INCR n", "SAVE", "CONFIG SET appendonly yes save ''", "INCR n"}},
		}, "3"},
		"off by mistake, with older data": {[]run{
			{on, []string{"INCR n", "SAVE", "CONFIG SET save ''", "INCR n"}}, {off, []string{"SET n other", "SET n other"}},
		}, "2"},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDisk()
			for _, run := range c.runs {
				r := newRig(t, d, run.args...)
				for _, line := range run.lines {
					if reply := r.do("%s", line); strings.HasPrefix(reply, "-") {
						t.Fatal(line, reply)
					}
				}
				r.want("SHUTDOWN", "exited")
				r.Close()
			}
			r := newRig(t, d, append(on, "--appendfsync", "always")...)
			r.want("GET n", c.want)
			r.want("SET n later", "OK")
			newRig(t, d.Crash(0), on...).want("GET n", "later")
		})
	}
}

func TestAFileCannotMakeTheLoaderConnect(t *testing.T) {
	l, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	host, port, _ := net.SplitHostPort(l.Addr().String())
	d := newDisk()
	text := resp.AppendCommand(resp.AppendCommand(nil, "SET", "k", "v"), "MIGRATE", host, port, "k", "0", "1")
	if err := disk.WriteFile(d, "file", text); err != nil {
		t.Fatal(err)
	}
	rehearsal, err := NewRehearsal()
	if err != nil {
		t.Fatal(err)
	}
	defer rehearsal.Close()
	if _, err := aof.Replay(d, []string{"file"}, rehearsal, 0); !strings.Contains(fmt.Sprint(err), "may not send") {
		t.Errorf("got %v", err)
	}
}

func TestFailedRewritesLeaveNoCopiesOfTheData(t *testing.T) {
	d := newDisk()
	bases := func() []string {
		names, _ := d.List(rigDir + "/appendonlydir")
		return slices.DeleteFunc(names, func(name string) bool { return !strings.Contains(name, ".base.rdb") })
	}
	r := newRig(t, d)
	failOn(d, disktest.Rename, aof.ManifestSuffix)
	r.want("CONFIG SET appendonly yes", "OK")
	r.until("two rewrites have failed", func() bool { return r.aof.failures >= 2 })
	d.SetFault(nil)
	if r.Close(); len(bases()) > 0 {
		t.Errorf("a manifest that cannot be replaced has left %q", bases())
	}

	d = newDisk()
	newRig(t, d, "--appendonly", "yes").Close()
	if err := disk.WriteFile(d, rigDir+"/appendonlydir/appendonly.aof.7.base.rdb.tmp", nil); err != nil {
		t.Fatal(err)
	}
	if newRig(t, d, "--appendonly", "yes").Close(); len(bases()) != 1 {
		t.Errorf("the start after a crash has left %q", bases())
	}
}

func TestATornForeignFileOnAFullDisk(t *testing.T) {
	const path = rigDir + "/appendonlydir/appendonly.aof"
	d, text := newDisk(), string(resp.AppendCommand(nil, "SET", "k", "v"))+"*3\r\n$3\r\nSE"
	if err := disk.WriteFile(d, rigDir+"/appendonly.aof", []byte(text)); err != nil {
		t.Fatal(err)
	}
	d.SetFault(func(op disktest.Op, path string) error {
		return choose[error](op == disktest.Write && strings.Contains(path, ".cut"), syscall.ENOSPC, nil)
	})
	r, err := openRig(t, d, "--appendonly", "yes")
	if err == nil { // the load was slow
		r.until("the server exits", func() bool { return r.exited })
		r.Close()
		err = r.Err()
	}
	for _, want := range []string{path + " ends in 10 bytes", "make room", syscall.ENOSPC.Error()} {
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if after, _ := disk.ReadFile(d, path); string(after) != text {
		t.Errorf("the file was changed to %q", after)
	}
	newRig(t, d.Kill(), "--appendonly", "yes").want("GET k", "v")
}
