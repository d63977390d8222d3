// Package disk is all that the data server asks of a file system, so that tests
// can put one in its place that crashes, fills up and fails (package disktest).
//
// What a power cut keeps is only this: a file's content as of its last
// successful [File.Sync], and a directory's names as of its last successful
// [FS.SyncDir]. Of later changes it may keep any part, though a rename is never
// half done.
package disk

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
)

// ErrLocked is what [FS.Lock] wraps if another holds the lock.
var ErrLocked = errors.New("in use by another process")

// ErrUnsynced is what [Replace] wraps if the new file is or may be in place, but a
// power cut may bring back the old.
var ErrUnsynced = errors.New("not known to be durable")

// FS is a file system. Any goroutine may use it, and any call may block. Errors
// are those of package os: they name the path, and wrap fs.ErrNotExist,
// syscall.ENOSPC and the like.
type FS interface {
	// Open opens a file to read. It stays readable if it is removed or replaced.
	Open(path string) (Reader, error)
	// Create makes a new, empty file that only its owner can read, in the place
	// of any that has the name.
	Create(path string) (File, error)
	// Append opens a file that exists, to write at its end.
	Append(path string) (File, error)
	// Rename replaces to, if it exists. It may have done so though it fails.
	Rename(from, to string) error
	// Remove removes a file or an empty directory.
	Remove(path string) error
	// Mkdir makes a directory for its owner alone, unless it exists.
	Mkdir(path string) error
	// List returns the sorted names in a directory.
	List(dir string) ([]string, error)
	// SyncDir makes the names in a directory durable.
	SyncDir(dir string) error
	// Lock takes an exclusive lock without waiting. It lasts until it is closed
	// or the process ends. The file at path serves for nothing else: Lock creates
	// it, and closing removes it.
	Lock(path string) (io.Closer, error)
}

// Reader is a file open for reading.
type Reader interface {
	io.ReadCloser
	io.ReaderAt
	Size() (int64, error)
}

// File is a file open for writing at its end. One goroutine may sync it while
// another writes.
type File interface {
	// Write may have added a part of p when it fails, and says how much.
	io.WriteCloser
	// Sync makes all that was written before it durable. After a failure those
	// bytes may be lost for good, even if they can still be read and a later Sync
	// succeeds: they must be written again.
	Sync() error
	// Truncate cuts the file down to size, where the next write then goes.
	Truncate(size int64) error
	Size() (int64, error)
}

// TempPath returns where [Replace] keeps the new content of path until it is
// complete. A crash may leave that file behind, and the next Replace reuses it.
func TempPath(path string) string { return path + ".tmp" }

// Replace puts what write writes at path, durably. A crash or an error leaves the
// old file or the new one, whole. The caller must be the only writer of path.
func Replace(fsys FS, path string, write func(File) error) error {
	temp := TempPath(path)
	f, err := fsys.Create(temp)
	if err != nil {
		return err
	}
	var size int64
	if err = write(f); err == nil {
		err = f.Sync()
	}
	if err == nil {
		size, err = f.Size()
	}
	if err = errors.Join(err, f.Close()); err == nil {
		if err = fsys.Rename(temp, path); err != nil && mayHaveMoved(fsys, temp, path, size) {
			return fmt.Errorf("%s is %w: %w", path, ErrUnsynced, err)
		}
	}
	if err != nil {
		_ = fsys.Remove(temp) // only to free its space; err is what matters
		return err
	}
	if err := fsys.SyncDir(filepath.Dir(path)); err != nil {
		return fmt.Errorf("%s is %w: %w", path, ErrUnsynced, err)
	}
	return nil
}

// mayHaveMoved reports whether a rename that failed may have put a file of the given
// size in place all the same, as happens on a network file system.
func mayHaveMoved(fsys FS, from, to string, size int64) bool {
	if f, err := fsys.Open(from); err == nil {
		f.Close()
		return false
	}
	f, err := fsys.Open(to)
	if err != nil {
		return !errors.Is(err, fs.ErrNotExist)
	}
	defer f.Close()
	found, err := f.Size()
	return err != nil || found == size
}

// WriteFile is [Replace] for content that is at hand.
func WriteFile(fsys FS, path string, data []byte) error {
	return Replace(fsys, path, func(f File) error {
		_, err := f.Write(data)
		return err
	})
}

// ReadFile returns all of a file.
func ReadFile(fsys FS, path string) ([]byte, error) {
	f, err := fsys.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(f)
}
