// Package check verifies and mends stored data, without a server. It loads the
// files with the server's own code, so what it calls sound is what a server loads.
package check

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/picket-ha/picket/server/aof"
	"github.com/picket-ha/picket/server/disk"
	"github.com/picket-ha/picket/server/engine"
	"github.com/picket-ha/picket/server/rdb"
)

// ErrUnsound is what [Run] returns once it has reported a flaw that is still there.
var ErrUnsound = errors.New("the data is not sound")

// Options says what to check.
type Options struct {
	FS disk.FS
	// Path names an RDB file, an append-only file, a manifest or its directory.
	Path string
	// Fix cuts an append-only file off at its first flaw, after copying it.
	Fix bool
	Out io.Writer
}

// Run writes a report.
func Run(o Options) error {
	layout, err := findManifest(o.FS, o.Path)
	if err != nil {
		return err
	}
	paths := []string{o.Path}
	if layout != nil {
		if o.Fix {
			lock, err := layout.Lock()
			if err != nil {
				return fmt.Errorf("the files cannot be mended while a server has them: %w", err)
			}
			defer lock.Close()
		}
		manifest, err := layout.ReadManifest()
		if err != nil {
			return unsound(o.Out, err)
		}
		paths = layout.Paths(manifest)
		fmt.Fprintf(o.Out, "%s\n", layout.ManifestPath())
	}
	flaw, err := verify(o, paths, layout != nil)
	if err != nil || flaw == nil {
		return err
	}
	if !o.Fix {
		fmt.Fprintf(o.Out, "--fix would cut off %s, and keep a backup.\n", describeLoss(o.FS, paths, flaw))
		return ErrUnsound
	}
	if err := fix(o, paths, flaw); err != nil {
		return err
	}
	if flaw, err = verify(o, paths, layout != nil); err == nil && flaw != nil {
		return ErrUnsound
	}
	return err
}

// findManifest returns the layout of the manifest that path names, or that lists
// the commands at path. It is nil for a file that stands alone.
func findManifest(fsys disk.FS, path string) (*aof.Layout, error) {
	layoutOf := func(dir, name string) *aof.Layout {
		return &aof.Layout{FS: fsys, Dir: dir, Name: strings.TrimSuffix(name, aof.ManifestSuffix)}
	}
	if names, err := manifestsIn(fsys, path); err == nil {
		if len(names) != 1 {
			return nil, fmt.Errorf("%s has %d files that end in %s: name the file to check", path, len(names), aof.ManifestSuffix)
		}
		return layoutOf(path, names[0]), nil
	}
	f, err := fsys.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	dir, name := filepath.Dir(path), filepath.Base(path)
	if strings.HasSuffix(name, aof.ManifestSuffix) {
		return layoutOf(dir, name), nil
	}
	if strings.HasSuffix(name, ".rdb") && aof.IsSnapshot(f) {
		return nil, nil
	}
	names, _ := manifestsIn(fsys, dir) // without them the file stands alone
	for _, manifestName := range names {
		layout := layoutOf(dir, manifestName)
		if manifest, err := layout.ReadManifest(); err == nil && slices.Contains(layout.Paths(manifest), filepath.Clean(path)) {
			return layout, nil
		}
	}
	return nil, nil
}

func manifestsIn(fsys disk.FS, dir string) ([]string, error) {
	names, err := fsys.List(dir)
	return slices.DeleteFunc(names, func(name string) bool {
		return !strings.HasSuffix(name, aof.ManifestSuffix) || strings.HasPrefix(name, "temp-")
	}), err
}

// unsound reports a flaw that cutting cannot mend. What keeps the files from being
// read says nothing about them, unless one of them is missing.
func unsound(out io.Writer, err error) error {
	if _, ok := errors.AsType[*fs.PathError](err); ok && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	fmt.Fprintf(out, "CANNOT BE LOADED: %v\n--fix cannot mend this.\n", err)
	return ErrUnsound
}

// verify returns the flaw that cutting would remove, if there is one.
func verify(o Options, paths []string, listed bool) (*aof.Flaw, error) {
	rehearsal, err := engine.NewRehearsal()
	if err != nil {
		return nil, err
	}
	defer rehearsal.Close()
	// The commands of an incremental file may fail without the data before them.
	tally := &tally{Sink: rehearsal, runs: listed || !strings.Contains(filepath.Base(o.Path), ".incr.aof")}
	contents, err := aof.Replay(o.FS, paths, tally, 0)
	flaw, _ := errors.AsType[*aof.Flaw](err)
	switch {
	case err == nil && !listed && contents.Sizes[0] == 0 && strings.HasSuffix(o.Path, ".rdb"):
		return nil, unsound(o.Out, fmt.Errorf("%s has no data", o.Path))
	case errors.Is(err, aof.ErrDamaged) && flaw.Offset == 0 && flaw.Path == paths[0]:
		return nil, unsound(o.Out, fmt.Errorf("%s is neither an RDB file nor an append-only file", flaw.Path))
	case errors.Is(err, aof.ErrDamaged):
		fmt.Fprintf(o.Out, "DAMAGED: %v\nA server will not start on it.\n", flaw)
		return flaw, nil
	case err != nil:
		return nil, unsound(o.Out, err)
	}
	report(o.Out, tally, contents, rehearsal.Keys())
	if torn := contents.Torn; torn != nil {
		fmt.Fprintf(o.Out, "TORN: %v\nA crash does that, and a server cuts it off by itself.\n", torn)
		return torn, nil
	}
	fmt.Fprintln(o.Out, "OK")
	return nil, nil
}

// tally counts what passes to a sink.
type tally struct {
	aof.Sink
	runs  bool
	files []fileTally
}

type fileTally struct {
	path     string
	format   string // of the snapshot that it begins with, if any
	aux      rdb.Aux
	commands int
}

func (t *tally) BeginFile(path string) {
	t.files = append(t.files, fileTally{path: path})
	t.Sink.BeginFile(path)
}

func (t *tally) Snapshot(r *bufio.Reader) (_ rdb.Aux, err error) {
	f := &t.files[len(t.files)-1]
	magic, _ := r.Peek(len("REDIS0011")) // the loader meets the same error
	f.format = string(magic)
	f.aux, err = t.Sink.Snapshot(r)
	return f.aux, err
}

func (t *tally) Run(commands []aof.Command) (int, error) {
	if t.files[len(t.files)-1].commands += len(commands); !t.runs {
		return len(commands), nil
	}
	return t.Sink.Run(commands)
}
