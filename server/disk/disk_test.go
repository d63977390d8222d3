package disk_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/picket-ha/picket/server/disk"
	"github.com/picket-ha/picket/server/disk/disktest"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func TestTheTwinBehavesAsTheRealOne(t *testing.T) {
	root := t.TempDir()
	for name, fsys := range map[string]disk.FS{"os": disk.OS{}, "twin": disktest.New(root)} {
		t.Run(name, func(t *testing.T) {
			dir := filepath.Join(root, "d")
			a, b := filepath.Join(dir, "a"), filepath.Join(dir, "b")
			if _, err := fsys.Create(a); !errors.Is(err, fs.ErrNotExist) {
				t.Errorf("Create without a directory: %v", err)
			}
			check(t, fsys.Mkdir(dir), fsys.Mkdir(dir), disk.WriteFile(fsys, a, []byte("hello")))
			f := must(fsys.Append(a))
			check(t, f.Truncate(4))
			must(f.Write([]byte("!")))
			check(t, f.Sync(), f.Close(), fsys.Rename(a, b))
			if got := string(must(disk.ReadFile(fsys, b))); got != "hell!" {
				t.Errorf("read %q", got)
			}
			if _, err := fsys.Append(a); !errors.Is(err, fs.ErrNotExist) {
				t.Errorf("Append to the old name: %v", err)
			}
			lock := must(fsys.Lock(a))
			if _, err := fsys.Lock(a); !errors.Is(err, disk.ErrLocked) {
				t.Errorf("a second Lock: %v", err)
			}
			check(t, lock.Close())
			check(t, must(fsys.Lock(a)).Close())
			if got := must(fsys.List(dir)); !slices.Equal(got, []string{"b"}) {
				t.Errorf("the directory holds %q", got)
			}
		})
	}
	if mode := must(os.Stat(filepath.Join(root, "d", "b"))).Mode(); mode != 0o600 {
		t.Errorf("a data file has the mode %v", mode)
	}
}

func TestReplaceSurvivesACrashAtEveryStep(t *testing.T) {
	const steps = 5 // create, write, sync, rename, sync the directory
	for seed := range uint64(40 * (steps + 1)) {
		d := disktest.New()
		check(t, disk.WriteFile(d, "f", []byte("old")))
		var after *disktest.Disk
		left := seed % (steps + 1)
		d.SetFault(func(disktest.Op, string) error {
			if left--; after == nil && int64(left) < 0 {
				after = d.Crash(seed)
			}
			return nil
		})
		err := disk.WriteFile(d, "f", []byte("newer"))
		if after == nil {
			after = d.Crash(seed)
		}
		if got := string(must(disk.ReadFile(after, "f"))); got != "newer" && (got != "old" || err == nil) {
			t.Fatalf("seed %d: the file holds %q after the error %v", seed, got, err)
		}
	}
}

func TestTheTwinLosesWhatIsUnsynced(t *testing.T) {
	seen := map[string]bool{}
	for seed := range uint64(100) {
		d := disktest.New()
		check(t, disk.WriteFile(d, "f", []byte("a")))
		must(must(d.Append("f")).Write([]byte("bc")))
		seen[string(must(disk.ReadFile(d.Kill().Crash(seed), "f")))] = true
	}
	if len(seen) != 5 || !seen["a"] || !seen["ab"] || !seen["abc"] || !seen["ab\x00"] || !seen["a\x00\x00"] {
		t.Errorf("crashes left %v", seen)
	}

	d := disktest.New()
	f := must(d.Create("f"))
	must(f.Write([]byte("a")))
	d.SetFault(func(disktest.Op, string) error { return syscall.EIO })
	if err := f.Sync(); !errors.Is(err, syscall.EIO) {
		t.Errorf("Sync: %v", err)
	}
	d.SetFault(nil)
	d.SetCapacity(2)
	if n, err := f.Write([]byte("bc")); n != 1 || !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("a write to a full disk gave %d, %v", n, err)
	}
	check(t, f.Sync(), d.SyncDir("."), must(d.Create("unnamed")).Sync())
	d = d.Crash(0)
	if got, names := string(must(disk.ReadFile(d, "f"))), must(d.List(".")); got != "\x00b" || len(names) != 1 {
		t.Errorf("a failed sync and a crash left %q, and the files %q", got, names)
	}
}
