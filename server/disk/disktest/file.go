package disktest

import (
	"bytes"
	"io"
	"syscall"
)

// inode is a file or a directory.
type inode struct {
	dir     bool
	data    []byte // what reads see
	cache   []byte // data, with zeros where a failed sync has dropped it
	flushed int    // how much of cache the next sync takes to be done
	stored  []byte // what a power cut is sure to leave
}

type handle struct {
	disk *Disk
	node *inode
	path string
}

func (h *handle) Close() error { return nil }

func (h *handle) Size() (int64, error) {
	h.disk.mu.Lock()
	defer h.disk.mu.Unlock()
	return int64(len(h.node.data)), nil
}

type reader struct {
	handle
	offset int64
}

func (r *reader) Read(p []byte) (int, error) {
	n, err := r.ReadAt(p, r.offset)
	if r.offset += int64(n); n > 0 {
		return n, nil
	}
	return 0, err
}

func (r *reader) ReadAt(p []byte, offset int64) (n int, err error) {
	err = r.disk.do(Read, r.path, func(string) error {
		n = copy(p, r.node.data[min(offset, int64(len(r.node.data))):])
		return nil
	})
	if err == nil && n < len(p) {
		err = io.EOF
	}
	return n, err
}

type writer struct{ handle }

func (w *writer) Write(p []byte) (n int, err error) {
	err = w.disk.do(Write, w.path, func(string) error {
		n = int(max(0, min(int64(len(p)), w.disk.capacity-w.disk.used())))
		w.node.data = append(w.node.data, p[:n]...)
		w.node.cache = append(w.node.cache, p[:n]...)
		if n < len(p) {
			return syscall.ENOSPC
		}
		return nil
	})
	return n, err
}

// Sync covers nothing that is written while a [Fault] holds it up. If it fails it
// drops what it should have stored, as Linux does.
func (w *writer) Sync() error {
	size, _ := w.Size()
	n := w.node
	covered := func() int { return max(n.flushed, min(int(size), len(n.cache))) }
	err := w.disk.do(Sync, w.path, func(string) error {
		n.flushed = covered()
		n.stored = n.cache[:n.flushed:n.flushed]
		return nil
	})
	if err != nil {
		w.disk.mu.Lock()
		defer w.disk.mu.Unlock()
		clear(n.cache[n.flushed:covered()])
		n.flushed = covered()
	}
	return err
}

func (w *writer) Truncate(size int64) error {
	return w.disk.do(Truncate, w.path, func(string) error {
		n := w.node
		if size < 0 || size > int64(len(n.data)) {
			return syscall.EINVAL
		}
		n.data, n.cache = n.data[:size], bytes.Clone(n.cache[:size])
		n.flushed = min(n.flushed, int(size))
		return nil
	})
}
