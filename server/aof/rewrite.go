package aof

import (
	"errors"

	"github.com/picket-ha/picket/server/disk"
	"github.com/picket-ha/picket/server/insync"
)

// Rewrite is one replacement of the files by a snapshot and what follows it.
type Rewrite struct {
	// Outcome gets one value for [Log.Prepare], and one for [Log.Commit]. After an
	// error the rewrite is over.
	Outcome chan error
	// BasePath is where the owner must put the snapshot, durably, once Prepare
	// has succeeded.
	BasePath string

	// The rest is the writer's.
	base, increment Entry
	// listed says that the manifest has increment, even if the rewrite fails.
	listed bool
	// err is why there is no new incremental file.
	err error
}

// Prepare begins a rewrite. Only one may be under way.
func (l *Log) Prepare() *Rewrite {
	r, w := &Rewrite{Outcome: make(chan error, 1)}, l.w
	w.enqueue(func(error) { w.report(r, w.prepare(r)) })
	return r
}

// Cut begins a new incremental file. It comes at the moment of the snapshot,
// which must name the stream and offset of m.
func (l *Log) Cut(r *Rewrite, m insync.Mark) {
	l.endGroup()
	l.stageSkip()
	l.then(func(syncErr error) { r.err = l.w.cut(r, syncErr) })
	l.stamped = 0
	l.Mark(m)
}

// Commit makes the snapshot, of size bytes, the base, and removes the older files.
func (l *Log) Commit(r *Rewrite, size int64) {
	l.then(func(syncErr error) { l.w.report(r, l.w.commit(r, size, syncErr)) })
}

// Abort ends a rewrite that has not been committed.
func (l *Log) Abort(r *Rewrite) {
	l.w.enqueue(func(error) { l.w.abort(r) })
}

func (w *writer) report(r *Rewrite, err error) {
	w.publish()
	r.Outcome <- err
	w.notify()
}

func (w *writer) prepare(r *Rewrite) (err error) {
	w.removing.Wait() // what an earlier process has left may have the next name
	if w.dir == nil {
		if w.dir, err = openDirectory(w.layout); err != nil {
			return err
		}
	}
	r.base = w.dir.nextEntry(&w.dir.baseSeq, "base.rdb")
	r.BasePath = w.dir.path(r.base.Name)
	return w.dir.declareFirst()
}

// cut lists the new file at once if it carries on from the listed ones, so that
// they stay complete whatever becomes of the rewrite.
func (w *writer) cut(r *Rewrite, syncErr error) error {
	if syncErr != nil {
		return syncErr
	}
	continues, create := w.listed, w.dir.createIncrement
	if continues {
		create = w.dir.extend
	}
	entry, file, err := create()
	if err != nil {
		return err
	}
	r.increment, r.listed = entry, continues
	w.use(file, 0, continues)
	return nil
}

func (w *writer) commit(r *Rewrite, size int64, syncErr error) error {
	err := r.err
	if err == nil && !w.listed {
		err = syncErr
	}
	if err == nil && w.file == nil {
		err = errors.New("the rewrite was given up")
	}
	if err != nil {
		w.abort(r)
		return err
	}
	if err := w.dir.install(Manifest{Base: r.base, Increments: []Entry{r.increment}}); err != nil {
		if !errors.Is(err, disk.ErrUnsynced) && w.dir.lacks(r.base) {
			w.abort(r)
		} else if !w.listed {
			w.detach() // the disk may hold the new manifest, so its files must stay
		}
		return err
	}
	w.listed, w.older, w.baseSize = true, size, size+w.fileSize(w.cursor)
	w.remove(w.dir.unlisted()...)
	return nil
}

func (w *writer) abort(r *Rewrite) {
	w.remove(r.BasePath)
	if !r.listed && r.increment != (Entry{}) {
		w.detach()
		w.remove(w.dir.path(r.increment.Name))
	}
}

// remove works beside the writer, since freeing a large file takes long.
func (w *writer) remove(paths ...string) {
	w.removing.Go(func() {
		for _, path := range paths {
			_ = w.layout.FS.Remove(path) // see directory.unlisted
		}
	})
}
