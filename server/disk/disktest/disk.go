// Package disktest is a [disk.FS] in memory that can lose power, fill up and fail.
package disktest

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"math"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"github.com/picket-ha/picket/server/disk"
)

// ErrGone is the error of every call on a Disk, or on one of its files, after
// [Disk.Crash] or [Disk.Kill].
var ErrGone = errors.New("the process has ended")

// Op names a call to the file system.
type Op string

// The calls that a [Fault] sees.
const (
	Open     Op = "open"
	Read     Op = "read"
	Create   Op = "create"
	Append   Op = "append"
	Write    Op = "write"
	Sync     Op = "sync"
	Truncate Op = "truncate"
	Rename   Op = "rename"
	Remove   Op = "remove"
	Mkdir    Op = "mkdir"
	List     Op = "list"
	SyncDir  Op = "syncdir"
	Lock     Op = "lock"
)

// Fault runs before each call, on the caller's goroutine, and fails it by
// returning an error. It may block, and may crash the disk. For a rename, path is
// the new name.
type Fault func(op Op, path string) error

// Disk is one process's view of a file system. Any goroutine may use it.
type Disk struct {
	mu       sync.Mutex
	names    tree     // as the process sees them
	stored   tree     // as a power cut is sure to leave them
	unsynced []change // what leads from stored to names
	locks    map[string]bool
	capacity int64
	fault    Fault
	gone     bool
}

// tree maps clean paths to files and directories.
type tree map[string]*inode

// change is one atomic step in a directory. Either name may be empty.
type change struct {
	removed, added string
	node           *inode
}

func (t tree) apply(c change) {
	delete(t, c.removed)
	if c.added != "" {
		t[c.added] = c.node
	}
}

// New returns an empty disk on which ".", "/" and dirs exist.
func New(dirs ...string) *Disk {
	d := &Disk{names: tree{}, stored: tree{}, locks: map[string]bool{}, capacity: math.MaxInt64}
	for _, dir := range append([]string{".", "/"}, dirs...) {
		for dir = filepath.Clean(dir); d.names[dir] == nil; dir = filepath.Dir(dir) {
			d.names[dir] = &inode{dir: true}
			d.stored[dir] = d.names[dir]
		}
	}
	return d
}

// SetFault installs f, or with nil makes the disk healthy again.
func (d *Disk) SetFault(f Fault) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.fault = f
}

// SetCapacity limits the bytes that all files hold together; a negative value
// lifts the limit. A write past it adds what fits and fails with syscall.ENOSPC.
func (d *Disk) SetCapacity(size int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.capacity = size; size < 0 {
		d.capacity = math.MaxInt64
	}
}

// Used returns the bytes that all files hold together.
func (d *Disk) Used() int64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.used()
}

func (d *Disk) used() (size int64) {
	for _, n := range d.names {
		size += int64(len(n.data))
	}
	return size
}

// do runs a call under the lock, unless it is made to fail.
func (d *Disk) do(op Op, path string, call func(path string) error) error {
	d.mu.Lock()
	fault, gone := d.fault, d.gone
	d.mu.Unlock()
	var err error
	if fault != nil && !gone {
		err = fault(op, path)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.gone {
		err = ErrGone
	} else if err == nil {
		err = call(filepath.Clean(path))
	}
	if err != nil {
		return &fs.PathError{Op: string(op), Path: path, Err: err}
	}
	return nil
}

func (d *Disk) change(c change) {
	d.names.apply(c)
	d.unsynced = append(d.unsynced, c)
}

func (d *Disk) find(path string, dir bool) (*inode, error) {
	switch n := d.names[path]; {
	case n == nil:
		return nil, syscall.ENOENT
	case n.dir && !dir:
		return nil, syscall.EISDIR
	case !n.dir && dir:
		return nil, syscall.ENOTDIR
	default:
		return n, nil
	}
}

// put gives n a name, in the place of any file that has it.
func (d *Disk) put(from, to string, n *inode) error {
	if _, err := d.find(filepath.Dir(to), true); err != nil {
		return err
	}
	if old := d.names[to]; old != nil && old.dir {
		return syscall.EISDIR
	}
	d.change(change{removed: from, added: to, node: n})
	return nil
}

func (d *Disk) children(dir string) (names []string) {
	for path := range d.names {
		if path != dir && filepath.Dir(path) == dir {
			names = append(names, filepath.Base(path))
		}
	}
	slices.Sort(names)
	return names
}

// Open implements [disk.FS].
func (d *Disk) Open(path string) (r disk.Reader, err error) {
	err = d.do(Open, path, func(clean string) error {
		n, err := d.find(clean, false)
		if err == nil {
			r = &reader{disk: d, node: n, path: path}
		}
		return err
	})
	return r, err
}

// Create implements [disk.FS].
func (d *Disk) Create(path string) (disk.File, error) {
	n := &inode{}
	if err := d.do(Create, path, func(clean string) error { return d.put("", clean, n) }); err != nil {
		return nil, err
	}
	return &writer{handle{disk: d, node: n, path: path}}, nil
}

// Append implements [disk.FS].
func (d *Disk) Append(path string) (f disk.File, err error) {
	err = d.do(Append, path, func(clean string) error {
		n, err := d.find(clean, false)
		if err == nil {
			f = &writer{handle{disk: d, node: n, path: path}}
		}
		return err
	})
	return f, err
}

// Rename implements [disk.FS], for files.
func (d *Disk) Rename(from, to string) error {
	return d.do(Rename, to, func(to string) error {
		from = filepath.Clean(from)
		n, err := d.find(from, false)
		if err != nil {
			return err
		}
		return d.put(from, to, n)
	})
}

// Remove implements [disk.FS].
func (d *Disk) Remove(path string) error {
	return d.do(Remove, path, func(path string) error {
		if d.names[path] == nil {
			return syscall.ENOENT
		}
		if len(d.children(path)) > 0 {
			return syscall.ENOTEMPTY
		}
		d.change(change{removed: path})
		return nil
	})
}

// Mkdir implements [disk.FS], where the parent exists.
func (d *Disk) Mkdir(path string) error {
	return d.do(Mkdir, path, func(path string) error {
		if d.names[path] != nil {
			_, err := d.find(path, true)
			return err
		}
		return d.put("", path, &inode{dir: true})
	})
}

// List implements [disk.FS].
func (d *Disk) List(dir string) (names []string, err error) {
	err = d.do(List, dir, func(dir string) error {
		names = d.children(dir)
		_, err := d.find(dir, true)
		return err
	})
	return names, err
}

// SyncDir implements [disk.FS].
func (d *Disk) SyncDir(dir string) error {
	return d.do(SyncDir, dir, func(dir string) error {
		d.unsynced = slices.DeleteFunc(d.unsynced, func(c change) bool {
			inside := filepath.Dir(cmp.Or(c.added, c.removed)) == dir
			if inside {
				d.stored.apply(c)
			}
			return inside
		})
		_, err := d.find(dir, true)
		return err
	})
}

// Lock implements [disk.FS]. It makes no file.
func (d *Disk) Lock(path string) (io.Closer, error) {
	err := d.do(Lock, path, func(path string) error {
		if d.locks[path] {
			return disk.ErrLocked
		}
		_, err := d.find(filepath.Dir(path), true)
		d.locks[path] = err == nil
		return err
	})
	if err != nil {
		return nil, err
	}
	return lock{d, filepath.Clean(path)}, nil
}

type lock struct {
	disk *Disk
	path string
}

func (l lock) Close() error {
	l.disk.mu.Lock()
	defer l.disk.mu.Unlock()
	delete(l.disk.locks, l.path)
	return nil
}
