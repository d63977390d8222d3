package aof

import (
	"cmp"
	"errors"
	"sync"
	"time"

	"github.com/picket-ha/picket/server/disk"
	"github.com/picket-ha/picket/server/stream"
)

const (
	syncPeriod = time.Second
	// After a failure the writer waits minRetry, and then twice as long each time.
	minRetry = 20 * time.Millisecond
	maxRetry = time.Second
)

// point is the end of a flush, as a position and as an offset of the stream.
type point struct {
	position Position
	offset   int64
}

// step is work on the files that must come at one point of the log.
type step struct {
	at  point
	run func(syncErr error)
}

// handover is what the owner and the writer share.
type handover struct {
	mu sync.Mutex
	// buffer holds every byte that is not synced, by position.
	buffer   stream.Stream
	end      point
	steps    []step
	policy   Policy
	syncUpTo Position
	progress Progress

	wake chan struct{}
}

func (h *handover) hand(staged, group []byte, offset int64, policy Policy, syncUpTo Position) {
	h.mu.Lock()
	news := len(staged) > 0 || syncUpTo > max(h.syncUpTo, h.progress.Synced) || (policy != "" && policy != h.policy)
	if len(staged) > 0 {
		h.buffer.Append(staged)
		h.buffer.Append(group)
		h.end = point{h.buffer.End(), offset}
	}
	h.policy, h.syncUpTo = cmp.Or(policy, h.policy), max(h.syncUpTo, syncUpTo)
	h.mu.Unlock()
	if news {
		h.signal()
	}
}

func (h *handover) enqueue(run func(syncErr error)) {
	h.mu.Lock()
	h.steps = append(h.steps, step{h.end, run})
	h.mu.Unlock()
	h.signal()
}

func (h *handover) signal() {
	select {
	case h.wake <- struct{}{}:
	default:
	}
}

func (h *handover) published() Progress {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.progress
}

// writer is the goroutine that does all that may wait for the disk.
type writer struct {
	handover
	layout Layout
	notify func()

	dir  *directory // nil while the files are not locked
	file disk.File  // nil while the log is dropped
	// listed says that the manifest has file.
	listed bool
	// origin is the position of the file's first byte, and cursor that of its end.
	origin, cursor  Position
	written, synced point
	// older is the size of the listed files before this one.
	older, baseSize int64

	// syncing, unless nil, gets the result of a sync up to syncingTo.
	syncing   chan error
	syncingTo point
	lastSync  time.Time
	// dropped says that a sync has failed, so the file is not to be trusted past synced.
	dropped bool
	err     error
	retry   time.Duration
	retryAt time.Time

	removing sync.WaitGroup
	closed   bool
}

func newWriter(layout Layout, notify func()) *writer {
	w := &writer{layout: layout, notify: notify}
	w.buffer.Retain()
	w.wake, w.progress.SyncedOffset = make(chan struct{}, 1), -1
	go func() {
		<-w.wake // until the first call that needs it, the owner may use the files
		w.run()
	}()
	return w
}

// resume opens the last incremental file. The sync is for what a killed process
// had only written, which is about to be served.
func (w *writer) resume(sizes []int64) (err error) {
	var file disk.File
	if increments := w.dir.manifest.Increments; len(increments) == 0 {
		_, file, err = w.dir.extend()
	} else {
		file, err = w.layout.FS.Append(w.dir.path(increments[len(increments)-1].Name))
		sizes = sizes[:len(sizes)-1]
	}
	if err != nil {
		return err
	}
	size, err := file.Size()
	if err = errors.Join(err, file.Sync()); err != nil {
		file.Close()
		return err
	}
	w.use(file, size, true)
	w.remove(w.dir.unfinished()...)
	for _, size := range sizes {
		w.older += size
	}
	if len(sizes) > 0 {
		w.baseSize = sizes[0]
	}
	w.publish()
	return nil
}

func (w *writer) run() {
	timer := time.NewTimer(0)
	for !w.closed {
		wait, more := w.work()
		if more {
			continue
		}
		var due <-chan time.Time
		if wait > 0 {
			timer.Reset(wait)
			due = timer.C
		}
		select {
		case <-w.wake:
		case <-due:
		case err := <-w.syncing:
			if w.endSync(err) != nil {
				w.fail(err)
			}
		}
	}
}

// work does what is due. It says whether there is more, or else after how long
// there will be, if it knows.
func (w *writer) work() (wait time.Duration, more bool) {
	w.mu.Lock()
	next, policy, syncUpTo := step{at: w.end}, w.policy, w.syncUpTo
	if len(w.steps) > 0 {
		next, w.steps = w.steps[0], w.steps[1:]
	}
	w.mu.Unlock()
	defer w.publish()
	switch {
	case next.run != nil:
		next.run(w.store(next.at))
		return 0, true
	case w.err != nil && time.Now().Before(w.retryAt):
	case w.file == nil || w.err != nil || (policy == Always && syncUpTo > w.synced.position):
		_ = w.store(next.at) // it is in w.err
	default:
		if err := w.write(next.at); err != nil {
			w.fail(err)
		} else {
			return w.syncIfDue(policy, syncUpTo), false
		}
	}
	if w.err != nil {
		return max(time.Until(w.retryAt), 1), false
	}
	return 0, false
}

// store writes and syncs up to end. What was written before a failure is synced
// all the same.
func (w *writer) store(end point) error {
	if w.file == nil {
		w.cursor, w.written, w.synced = end.position, end, end
		return nil
	}
	if w.syncing != nil {
		_ = w.endSync(<-w.syncing) // a failure is mended here
	}
	err := w.write(end)
	if !w.dropped && w.cursor >= w.written.position && w.written.position > w.synced.position {
		w.syncingTo, w.lastSync = w.written, time.Now()
		err = cmp.Or(err, w.endSync(w.file.Sync()))
	}
	if err != nil {
		w.fail(err)
	} else {
		w.err, w.retry = nil, 0
	}
	return err
}

// write carries on where it has stopped, even in the middle of a command.
func (w *writer) write(end point) error {
	if w.dropped {
		if err := w.file.Truncate(w.fileSize(w.synced.position)); err != nil {
			return err
		}
		w.cursor, w.dropped = w.synced.position, false
	}
	for w.cursor < end.position {
		w.mu.Lock()
		run := w.buffer.Bytes(w.cursor, end.position)
		w.mu.Unlock()
		n, err := w.file.Write(run)
		if w.cursor += int64(n); err != nil {
			return err
		}
	}
	w.written = end
	return nil
}

// syncIfDue syncs beside the writing, which replies are waiting for.
func (w *writer) syncIfDue(policy Policy, syncUpTo Position) (wait time.Duration) {
	unsynced := w.written.position - w.synced.position
	if unsynced == 0 || w.syncing != nil {
		return 0
	}
	if unsynced < syncSize && syncUpTo <= w.synced.position {
		if policy == Never {
			return 0
		}
		if wait = syncPeriod - time.Since(w.lastSync); wait > 0 {
			return wait
		}
	}
	file, result := w.file, make(chan error, 1)
	w.syncing, w.syncingTo, w.lastSync = result, w.written, time.Now()
	go func() { result <- file.Sync() }()
	return 0
}

// endSync takes the result of a sync. After a failure the kernel may count the
// bytes as stored though they are not, so they are written again at once: even a
// process that takes over the file will then store them.
func (w *writer) endSync(err error) error {
	if w.syncing, w.dropped = nil, err != nil; w.dropped {
		_ = w.write(w.written) // the next attempt repeats what fails
		return err
	}
	w.synced = w.syncingTo
	return nil
}

func (w *writer) fail(err error) {
	w.retry = min(max(2*w.retry, minRetry), maxRetry)
	w.err, w.retryAt = err, time.Now().Add(w.retry)
}

func (w *writer) fileSize(at Position) int64 { return at - w.origin }

// use goes on in a file that has size bytes. All before it has been synced or given up.
func (w *writer) use(file disk.File, size int64, listed bool) {
	if w.file != nil {
		if w.listed {
			w.older += w.fileSize(w.cursor)
		}
		w.file.Close()
	}
	w.file, w.origin, w.listed = file, w.cursor-size, listed
}

// detach drops what could not be stored.
func (w *writer) detach() {
	w.publish()
	w.use(nil, 0, false)
	w.dropped, w.err, w.retry = false, nil, 0
	w.mu.Lock()
	w.progress.SyncedOffset = -1
	w.mu.Unlock()
}

func (w *writer) stop() {
	if w.detach(); w.dir != nil {
		w.removing.Wait()
		w.dir.lock.Close()
		w.dir = nil
	}
}

// publish frees what is synced, and tells the owner of any progress.
func (w *writer) publish() {
	w.mu.Lock()
	before := w.progress
	p := &w.progress
	w.buffer.Trim(w.synced.position)
	p.Released, p.Err = w.synced.position, w.err
	if w.listed {
		p.Written, p.Synced, p.SyncedOffset = w.written.position, w.synced.position, w.synced.offset
		p.Size, p.BaseSize = w.older+w.fileSize(w.cursor), w.baseSize
	}
	changed := *p != before
	w.mu.Unlock()
	if changed {
		w.notify()
	}
}
