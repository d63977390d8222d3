package aof

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/picket-ha/picket/server/disk"
)

// ManifestSuffix ends the name of a manifest.
const ManifestSuffix = ".manifest"

const (
	// lockSuffix ends the name of the file that a running server has locked.
	lockSuffix = ".lock"
	// firstSuffix ends the name of a file that stands from before the first data
	// file until there is a manifest. Without it, data files and no manifest
	// mean that the manifest has been lost.
	firstSuffix = ".starting"
)

// Layout says where the files are.
type Layout struct {
	FS disk.FS
	// Dir is the path of appenddirname, and Name is appendfilename.
	Dir, Name string
}

func (l Layout) path(name string) string { return filepath.Join(l.Dir, name) }

// ManifestPath returns where the manifest is.
func (l Layout) ManifestPath() string { return l.path(l.Name + ManifestSuffix) }

// singlePath returns where Redis before 7 kept its one file.
func (l Layout) singlePath() string { return filepath.Join(filepath.Dir(l.Dir), l.Name) }

// Lock keeps other processes from the files.
func (l Layout) Lock() (io.Closer, error) { return l.FS.Lock(l.path(l.Name + lockSuffix)) }

// ReadManifest returns the manifest. Its error wraps fs.ErrNotExist if there is none.
func (l Layout) ReadManifest() (Manifest, error) {
	const maxManifest = 16 << 20
	f, err := l.FS.Open(l.ManifestPath())
	if err != nil {
		return Manifest{}, err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, maxManifest+1))
	if err != nil {
		return Manifest{}, err
	}
	m, err := ParseManifest(text)
	if len(text) > maxManifest {
		err = fmt.Errorf("it is longer than %d bytes", maxManifest)
	}
	if err != nil {
		return Manifest{}, fmt.Errorf("%s: %w", l.ManifestPath(), err)
	}
	return m, nil
}

// Paths returns the files that m lists, in order.
func (l Layout) Paths(m Manifest) (paths []string) {
	for _, e := range m.Entries() {
		paths = append(paths, l.path(e.Name))
	}
	return paths
}

func (l Layout) exists(path string) (bool, error) {
	f, err := l.FS.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	return true, f.Close()
}

// dataFiles returns the names in the directory that a base or an incremental
// file could have, listed or not.
func (l Layout) dataFiles() ([]string, error) {
	numbered := regexp.MustCompile(`^\.\d+\.(base\.rdb|base\.aof|incr\.aof)(\.tmp)?$`)
	names, err := l.FS.List(l.Dir)
	return slices.DeleteFunc(names, func(name string) bool {
		n := len(l.Name)
		return len(name) < n || name[:n] != l.Name || (len(name) > n && !numbered.MatchString(name[n:]))
	}), err
}

// directory is the files of a [Layout] while they are locked.
type directory struct {
	Layout
	lock     io.Closer
	manifest Manifest // zero if there is none
	// baseSeq and incrementSeq are the highest used. A number is never used again,
	// since after a failure it is not known which manifest the disk holds.
	baseSeq, incrementSeq int64
}

// openDirectory makes the directory if need be, and locks it.
func openDirectory(l Layout) (*directory, error) {
	if err := l.FS.Mkdir(l.Dir); err != nil {
		return nil, err
	}
	lock, err := l.Lock()
	if errors.Is(err, disk.ErrLocked) {
		err = fmt.Errorf("%w: give each server a dir or an appendfilename of its own", err)
	}
	if err != nil {
		return nil, err
	}
	d := &directory{Layout: l, lock: lock}
	if d.manifest, err = l.ReadManifest(); errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	if err == nil && !d.empty() {
		_ = l.FS.Remove(l.path(l.Name + firstSuffix)) // there is one only after a crash
	}
	if err == nil {
		err = d.syncNames() // the last process may have been killed before it did
	}
	if err != nil {
		lock.Close()
		return nil, err
	}
	d.baseSeq = d.manifest.Base.Seq
	for _, e := range d.manifest.Increments {
		d.incrementSeq = e.Seq
	}
	return d, nil
}

func (d *directory) syncNames() error {
	if err := d.FS.SyncDir(d.Dir); err != nil {
		return err
	}
	return d.FS.SyncDir(filepath.Dir(d.Dir))
}

func (d *directory) empty() bool { return len(d.manifest.Entries()) == 0 }

// adoptSingleFile makes the one file of Redis before 7 the base, in the steps
// that Redis takes, so that either can finish what the other began.
func (d *directory) adoptSingleFile() error {
	adopted := Manifest{Base: Entry{Name: d.Name, Seq: 1}}
	if !d.empty() && (d.manifest.Base.Name != d.Name || len(d.manifest.Increments) > 0) {
		return nil
	}
	if moved, err := d.exists(d.path(d.Name)); moved || err != nil {
		return err
	}
	if there, err := d.exists(d.singlePath()); !there {
		return err
	}
	if err := d.install(adopted); err != nil {
		return err
	}
	d.baseSeq = 1
	if err := d.FS.Rename(d.singlePath(), d.path(d.Name)); err != nil {
		return err
	}
	return d.syncNames()
}

// checkNotOrphaned fails if there are data files whose manifest has been lost.
func (d *directory) checkNotOrphaned() error {
	if !d.empty() {
		return nil
	}
	if starting, err := d.exists(d.path(d.Name + firstSuffix)); starting || err != nil {
		return err
	}
	names, err := d.dataFiles()
	if err == nil && len(names) > 0 {
		err = fmt.Errorf("%s is missing, though %s is there: restore the manifest, or move the directory away to start without its data",
			d.ManifestPath(), names[0])
	}
	return err
}

// declareFirst comes before any data file is made.
func (d *directory) declareFirst() error {
	if !d.empty() {
		return nil
	}
	return disk.WriteFile(d.FS, d.path(d.Name+firstSuffix), nil)
}

// createIncrement makes the next incremental file, which no manifest lists yet.
func (d *directory) createIncrement() (Entry, disk.File, error) {
	e := d.nextEntry(&d.incrementSeq, "incr.aof")
	f, err := d.FS.Create(d.path(e.Name))
	return e, f, err
}

func (d *directory) nextEntry(seq *int64, suffix string) Entry {
	for {
		*seq++
		if name := fmt.Sprintf("%s.%d.%s", d.Name, *seq, suffix); !d.manifest.lists(name) {
			return Entry{Name: name, Seq: *seq}
		}
	}
}

// extend adds an incremental file to the manifest.
func (d *directory) extend() (Entry, disk.File, error) {
	e, f, err := d.createIncrement()
	if err != nil {
		return e, nil, err
	}
	if err := d.install(Manifest{Base: d.manifest.Base, Increments: append(slices.Clone(d.manifest.Increments), e)}); err != nil {
		f.Close()
		return e, nil, err
	}
	return e, f, nil
}

// install replaces the manifest. After an error the disk may hold either one.
func (d *directory) install(m Manifest) error {
	if err := d.FS.SyncDir(d.Dir); err != nil { // the files, before what names them
		return err
	}
	if err := disk.WriteFile(d.FS, d.ManifestPath(), m.Encode()); err != nil {
		return err
	}
	d.manifest = m
	return nil
}

// lacks reports whether the manifest that can be read now is known not to list e.
func (d *directory) lacks(e Entry) bool {
	m, err := d.ReadManifest()
	return errors.Is(err, fs.ErrNotExist) || (err == nil && !m.lists(e.Name))
}

// unfinished returns the paths of the bases that a crash has cut short.
func (d *directory) unfinished() []string {
	return slices.DeleteFunc(d.unlisted(), func(path string) bool { return !strings.HasSuffix(path, disk.TempPath("")) })
}

// unlisted returns the paths of the files that are no longer needed. One that
// is missed, or cannot be removed, is found again after the next rewrite.
func (d *directory) unlisted() []string {
	names, _ := d.dataFiles()
	paths := []string{d.path(d.Name + firstSuffix)}
	for _, name := range slices.DeleteFunc(names, d.manifest.lists) {
		paths = append(paths, d.path(name))
	}
	return paths
}
