package engine

import (
	"errors"
	"io"
	"slices"

	"github.com/picket-ha/picket/server/disk"
	"github.com/picket-ha/picket/server/insync"
	"github.com/picket-ha/picket/server/rdb"
)

// snapshotFile is a request to write all the data, as it is at one moment, to an
// RDB file. The file takes the place of any other durably, or not at all.
type snapshotFile struct {
	// begin runs at that moment, between two commands.
	begin func() (path string, mark insync.Mark)
	// before, unless nil, runs off the loop before the file is created.
	before func() error
	// done runs on the loop, once for each begin.
	done func(size int64, err error)

	dump  *rdb.Dump // nil once the spool has all that it will get
	spool *disk.Spool
}

// snapshotFiles are written one at a time and in order, so a later moment is never
// replaced by an earlier one. The keyspace has one snapshot at a time, for which
// they take turns with the replicas and with moves of slots.
type snapshotFiles struct {
	running *snapshotFile
	waiting []*snapshotFile
}

// dumping reports whether a file has the keyspace's snapshot.
func (s *snapshotFiles) dumping() bool { return s.running != nil && s.running.dump != nil }

// snapshotting reports whether a file, a replica or a move has the keyspace's snapshot.
func (e *Engine) snapshotting() bool {
	return e.feeds.snapshot != nil || e.files.dumping() || e.exportsSnapshot()
}

// writeSnapshot begins f at the end of this turn, or when its own turn comes.
func (e *Engine) writeSnapshot(f *snapshotFile) {
	e.files.waiting, e.again = append(e.files.waiting, f), true
}

// writeSnapshotNow does all of f before it returns, after the file that is under
// way. No replica may have the snapshot, and no transaction be half done.
func (e *Engine) writeSnapshotNow(f *snapshotFile) {
	if e.exportsSnapshot() {
		e.failExport(errors.New("a save could not wait for the copy"))
	}
	e.finishSnapshotFile()
	e.beginSnapshotFile(f)
	e.finishSnapshotFile()
}

// cancelSnapshotFile forgets f if it has not begun. Otherwise f soon ends with
// [disk.ErrAborted], unless it is all but done.
func (e *Engine) cancelSnapshotFile(f *snapshotFile) {
	e.files.waiting = slices.DeleteFunc(e.files.waiting, func(other *snapshotFile) bool { return other == f })
	if f != nil && f == e.files.running {
		f.abort()
	}
}

func (f *snapshotFile) abort() {
	f.spool.Abort()
	if f.dump != nil {
		f.dump.Abort()
		f.dump = nil
		f.spool.Close()
	}
}

// tendSnapshotFiles does a turn's share of the work.
func (e *Engine) tendSnapshotFiles() {
	s := &e.files
	if e.keys.StepLoans() { // for a replica's snapshot too, however slow the replica is
		e.again = true
	}
	if s.running != nil && s.running.spool.Ended() {
		e.finishSnapshotFile()
	}
	if s.running == nil && len(s.waiting) > 0 && !e.snapshotting() {
		next := s.waiting[0]
		s.waiting = s.waiting[1:]
		e.beginSnapshotFile(next)
	}
	// What writes have put aside goes out at once, so that it does not pile up.
	for s.dumping() && s.running.step(false) {
		if e.again = true; !s.dumping() || s.running.dump.Buffered() < snapshotStep {
			break
		}
	}
}

func (e *Engine) beginSnapshotFile(f *snapshotFile) {
	path, mark := f.begin()
	dump, err := rdb.NewDump(e.keys, rdb.Aux{
		ReplID: mark.ID, ReplOffset: mark.Offset, StreamDB: mark.DB, Mark: string(mark.Encode()), Libraries: e.scripts.Libraries(),
		LogEnd: e.leftLog().encode(), Compress: e.cfg.Compression, Unsealed: true,
	})
	if err != nil {
		f.done(0, err)
		return
	}
	transport, sums := e.transport, e.cfg.Checksum
	f.dump, f.spool = dump, disk.NewSpool(e.cfg.Disk, disk.Job{
		Path: path, Before: f.before, Wake: func() { transport.Post(func() {}) },
		Filter: func(w io.Writer) io.WriteCloser { return rdb.Seal(w, sums) },
	})
	e.files.running = f
}

// step hands the spool one buffer, and reports whether it had room for it.
func (f *snapshotFile) step(wait bool) bool {
	buf, ok := f.spool.Take(wait)
	if !ok {
		return false
	}
	buf, done := f.dump.Step(buf, snapshotStep)
	if f.spool.Put(buf); done {
		f.dump = nil
		f.spool.Close()
	}
	return true
}

// finishSnapshotFile blocks until the file that is under way, if any, is done.
func (e *Engine) finishSnapshotFile() {
	f := e.files.running
	if f == nil {
		return
	}
	for f.dump != nil {
		if !f.step(true) {
			f.abort()
		}
	}
	e.files.running, e.late = nil, true
	f.done(f.spool.Wait())
}

// closeSnapshotFiles gives up all files, and waits until the disk is left alone.
func (e *Engine) closeSnapshotFiles() {
	if f := e.files.running; f != nil {
		f.abort()
		e.finishSnapshotFile()
	}
}
