package disk

import (
	"cmp"
	"errors"
	"io"
	"sync/atomic"
)

const (
	// spoolBuffers bounds the buffers that wait for the disk.
	spoolBuffers = 32
	// syncEvery bounds what a Spool leaves unsynced before it starts a sync. A
	// whole file at once would hold up every other sync on the same disk.
	syncEvery = 32 << 20
)

// ErrAborted is the outcome of a [Spool] that was given up in time.
var ErrAborted = errors.New("given up")

// Spool is [Replace] on a goroutine of its own, for an owner that must not wait
// for the disk. The owner takes a buffer, fills it and puts it back, and ends
// with one call of Close. Only the owner may call its methods.
type Spool struct {
	full, free chan []byte
	wake       func()
	starved    atomic.Bool
	aborted    atomic.Bool
	done       chan struct{}
	size       int64
	err        error
}

// Job says what a [Spool] writes.
type Job struct {
	Path string
	// Before, unless nil, runs first on the spool's goroutine.
	Before func() error
	// Filter, unless nil, stands between the buffers and the file.
	Filter func(io.Writer) io.WriteCloser
	// Wake is called from the spool's goroutine when the spool has ended, and when
	// a buffer is free after [Spool.Take] found none.
	Wake func()
}

// NewSpool starts a job.
func NewSpool(fsys FS, job Job) *Spool {
	s := &Spool{full: make(chan []byte, spoolBuffers), free: make(chan []byte, spoolBuffers), wake: job.Wake, done: make(chan struct{})}
	for range spoolBuffers {
		s.free <- nil
	}
	go func() {
		if job.Before != nil {
			s.err = job.Before()
		}
		if s.err == nil {
			s.err = Replace(fsys, job.Path, func(f File) error { return s.copyTo(f, job.Filter) })
		}
		close(s.done)
		s.wake()
	}()
	return s
}

func (s *Spool) copyTo(f File, filter func(io.Writer) io.WriteCloser) (err error) {
	file := &steadyFile{File: f}
	defer func() { s.size, err = file.size, cmp.Or(err, file.settle()) }()
	var w io.WriteCloser = file
	if filter != nil {
		w = filter(file)
	}
	for b := range s.full {
		if s.aborted.Load() {
			break
		}
		if _, err := w.Write(b); err != nil {
			return err
		}
		if s.free <- b[:0]; s.starved.Swap(false) {
			s.wake()
		}
	}
	if s.aborted.Load() {
		return ErrAborted
	}
	return w.Close()
}

// Take returns an empty buffer. It fails if the spool has ended, or if there is
// none and wait is not set.
func (s *Spool) Take(wait bool) ([]byte, bool) {
	if len(s.free) == 0 && !wait {
		if s.starved.Store(true); len(s.free) == 0 {
			return nil, false
		}
	}
	select {
	case b := <-s.free:
		return b, true
	case <-s.done:
		return nil, false
	}
}

// Put queues a buffer that was taken.
func (s *Spool) Put(b []byte) { s.full <- b }

// Abort makes the spool leave the old file, unless it is too far on for that.
// It must still be closed.
func (s *Spool) Abort() { s.aborted.Store(true) }

// Close says that nothing more will be put.
func (s *Spool) Close() { close(s.full) }

// Ended reports whether [Spool.Wait] would return at once.
func (s *Spool) Ended() bool {
	select {
	case <-s.done:
		return true
	default:
		return false
	}
}

// Wait returns the outcome. A spool ends when it is closed, or on an error.
func (s *Spool) Wait() (size int64, err error) {
	<-s.done
	return s.size, s.err
}

// steadyFile syncs as it goes, without making its writer wait.
type steadyFile struct {
	File
	size, synced int64
	syncing      chan error // nil unless a sync has yet to be settled
}

func (f *steadyFile) Write(p []byte) (int, error) {
	n, err := f.File.Write(p)
	f.size += int64(n)
	if err == nil && f.size-f.synced >= syncEvery && (f.syncing == nil || len(f.syncing) > 0) {
		err = f.settle()
		result := make(chan error, 1)
		f.synced, f.syncing = f.size, result
		go func() { result <- f.Sync() }()
	}
	return n, err
}

// Close leaves the file open, for [Replace] to finish.
func (f *steadyFile) Close() error { return nil }

func (f *steadyFile) settle() (err error) {
	if f.syncing != nil {
		err, f.syncing = <-f.syncing, nil
	}
	return err
}
