package aof

import (
	"errors"
	"slices"
	"time"

	"github.com/picket-ha/picket/server/disk"
	"github.com/picket-ha/picket/server/insync"
)

// Policy is appendfsync.
type Policy string

// The policies. Under each, the log is also synced once [syncSize] bytes wait for it.
const (
	Always      Policy = "always"
	EverySecond Policy = "everysec"
	Never       Policy = "no"
)

const (
	// MaxBuffered is the number of unsynced bytes at which the owner should stop
	// adding. They stay in memory, since a failed sync may drop them from the file.
	MaxBuffered = 64 << 20
	syncSize    = MaxBuffered / 4
	// keptBuffer is the largest buffer that is kept between flushes.
	keptBuffer = 1 << 20
)

// Position counts the bytes that a [Log] has taken, whichever files they went
// to. Unlike an offset of the stream, it never goes back.
type Position = int64

// Progress is what the disk has done.
type Progress struct {
	// Written and Synced say how much would survive the end of the process, and a
	// power cut. They stand still while no manifest lists the file being written.
	Written, Synced Position
	// SyncedOffset is Synced as an offset of the stream, or -1.
	SyncedOffset int64
	// Released is how much of the log is no longer held in memory.
	Released Position
	// Size is that of all the listed files, and BaseSize what it was after the
	// last rewrite or at the start.
	Size, BaseSize int64
	// Err is set from a failed write or sync until all has been stored after all.
	Err error
}

// Log takes the replication stream, and has a goroutine of its own store it. One
// goroutine owns it. Only Open, Resume, Settle and Close wait for the disk.
//
// A new Log has no file, and drops what it is given. It gets one from Resume, or
// from a rewrite: [Log.Prepare], then [Log.Cut], then [Log.Commit] or [Log.Abort].
type Log struct {
	w *writer
	// flushed is the position of the first byte in staged. group is the commands
	// that follow staged, and skipped what has been left out before them.
	flushed       Position
	staged, group []byte
	skipped       int64
	// offset is where group begins in the stream.
	offset int64
	// second is the time to record, and stamped the last one recorded.
	second, stamped int64
}

// NewLog returns a log that must be closed. notify tells the owner, from another
// goroutine, that there is progress or that a rewrite has an outcome.
func NewLog(layout Layout, notify func()) *Log {
	return &Log{w: newWriter(layout, notify)}
}

// Open locks the files, and returns those to load, of which there may be none.
// It comes before any other call.
func (l *Log) Open() (paths []string, err error) {
	d, err := openDirectory(l.w.layout)
	if err != nil {
		return nil, err
	}
	l.w.dir = d
	if err := d.adoptSingleFile(); err != nil {
		return nil, err
	}
	return d.Paths(d.manifest), d.checkNotOrphaned()
}

// Unused reports whether the files that Open has returned, which hold c, are the
// first that a server made, and it never had a write before or since.
func (l *Log) Unused(c *Contents) bool {
	return l.w.dir.baseSeq == 1 && !c.Foreign && c.Mark.Offset == 0
}

// KeepTorn copies the end that [Log.Resume] would cut off, if another program wrote
// the files: without checksums, a damaged length looks just like a torn end. It
// returns the path of the copy, or "" if none is needed.
func (l *Log) KeepTorn(c *Contents) (string, error) {
	if c.Torn == nil || !c.Foreign {
		return "", nil
	}
	return disk.BackUp(l.w.layout.FS, c.Torn.Path, c.Torn.Keep, ".cut")
}

// Resume goes on at the end of the files that Open has returned, and cuts off
// what is torn there. A [Log.Mark] must follow.
func (l *Log) Resume(c *Contents) error {
	if c.Torn != nil {
		if err := c.Torn.Cut(l.w.layout.FS); err != nil {
			return err
		}
	}
	return l.w.resume(c.Sizes)
}

// Add takes the next bytes of the stream.
func (l *Log) Add(p []byte) {
	if cap(l.group)-len(l.group) < len(p) {
		l.group = slices.Grow(l.group, max(len(l.group), len(p)))
	}
	l.group = append(l.group, p...)
}

// Omit takes back the last n bytes that were added: a whole command, outside any
// transaction, that changed no data.
func (l *Log) Omit(n int) {
	if l.group = l.group[:len(l.group)-n]; len(l.group) > 0 {
		l.endGroup()
	}
	l.skipped, l.offset = l.skipped+int64(n), l.offset+int64(n)
}

// Mark records where the data stands.
func (l *Log) Mark(m insync.Mark) {
	l.endGroup()
	l.stageSkip()
	l.staged, l.offset = appendMark(l.staged, m), m.Offset
}

func (l *Log) stageSkip() {
	if l.skipped > 0 {
		l.staged, l.skipped = appendNumbered(l.staged, skipPrefix, l.skipped), 0
	}
}

// stageHeader stages all that goes before the group, and moves past that.
func (l *Log) stageHeader() {
	if len(l.group) == 0 {
		return
	}
	if l.stageSkip(); l.second != l.stamped && l.second != 0 {
		l.staged, l.stamped = appendNumbered(l.staged, timePrefix, l.second), l.second
	}
	l.staged = appendGroupHeader(l.staged, l.offset, l.group)
	l.offset += int64(len(l.group))
}

func (l *Log) endGroup() {
	l.stageHeader()
	l.staged, l.group = append(l.staged, l.group...), l.group[:0]
}

// End returns a position that [Progress] reaches only with all that has been
// taken so far.
func (l *Log) End() Position { return l.flushed + int64(len(l.staged)+len(l.group)) }

// SetTime has the groups from now on stamped with t, or with nothing if it is zero.
func (l *Log) SetTime(t time.Time) { l.second = max(t.Unix(), 0) }

// Flush hands all that has been taken to the disk, and must come between
// transactions. It asks for a sync as soon as syncUpTo has been written.
func (l *Log) Flush(policy Policy, syncUpTo Position) {
	l.stageHeader()
	l.flushed = l.End()
	l.w.hand(l.staged, l.group, l.offset, policy, syncUpTo)
	l.staged, l.group = recycle(l.staged), recycle(l.group)
}

func recycle(buf []byte) []byte {
	if cap(buf) > keptBuffer {
		return nil
	}
	return buf[:0]
}

// Progress returns what the disk has done by now.
func (l *Log) Progress() Progress { return l.w.published() }

// Unsynced returns a copy of the commands and annotations that have been flushed
// and are not synced.
func (l *Log) Unsynced() (text []byte) {
	w := l.w
	w.mu.Lock()
	defer w.mu.Unlock()
	for at := w.progress.Released; at < w.end.position; {
		run := w.buffer.Bytes(at, w.end.position)
		text, at = append(text, run...), at+int64(len(run))
	}
	return text
}

// Settle waits until all that has been taken is synced, for at most patience.
func (l *Log) Settle(patience time.Duration) error {
	settled := make(chan error, 1)
	l.then(func(syncErr error) {
		l.w.publish()
		settled <- syncErr
	})
	return await(settled, patience)
}

// ErrStuck is the outcome of what the disk has not finished in time.
var ErrStuck = errors.New("the disk does not answer")

func await(outcome <-chan error, patience time.Duration) error {
	select {
	case err := <-outcome:
		return err
	case <-time.After(patience):
		return ErrStuck
	}
}

// then has the writer run step once it has tried to sync all that was taken.
func (l *Log) then(step func(syncErr error)) {
	l.Flush("", 0)
	l.w.enqueue(step)
}

// Detach gives up the file, because what comes next does not follow from it. The
// files keep their data until a rewrite replaces them.
func (l *Log) Detach() { l.then(func(error) { l.w.detach() }) }

// Stop is Detach, and unlocks the files.
func (l *Log) Stop() { l.then(func(error) { l.w.stop() }) }

// Close stores what has been flushed, unlocks the files and ends the goroutine.
// It gives up on a disk that has not finished within patience.
func (l *Log) Close(patience time.Duration) error {
	closed := make(chan error, 1)
	l.w.enqueue(func(syncErr error) {
		l.w.stop()
		l.w.removing.Wait()
		l.w.closed = true
		closed <- syncErr
	})
	return await(closed, patience)
}
