package disk

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"
)

// Data files hold users' data, so nobody else may read them.
const (
	fileMode = 0o600
	dirMode  = 0o700
)

// OS is the operating system's file system.
type OS struct{}

type osFile struct{ *os.File }

func (f osFile) Size() (int64, error) {
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

func openToWrite(path string, flags int) (File, error) {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|flags, fileMode)
	if err != nil {
		return nil, err
	}
	return osFile{f}, nil
}

// Open implements [FS].
func (OS) Open(path string) (Reader, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	return osFile{f}, nil
}

// Create implements [FS]. It never opens what is there, which in a shared
// directory could be another user's file or link.
func (OS) Create(path string) (File, error) {
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return openToWrite(path, os.O_CREATE|os.O_EXCL)
}

// Append implements [FS].
func (OS) Append(path string) (File, error) { return openToWrite(path, 0) }

// Rename implements [FS].
func (OS) Rename(from, to string) error { return os.Rename(from, to) }

// Remove implements [FS].
func (OS) Remove(path string) error { return os.Remove(path) }

// Mkdir implements [FS].
func (OS) Mkdir(path string) error { return os.MkdirAll(path, dirMode) }

// List implements [FS].
func (OS) List(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, err
}

// SyncDir implements [FS].
func (OS) SyncDir(dir string) error {
	d, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(d.Sync(), d.Close())
}

// lockAttempts bounds how often Lock finds that it has locked a file which the
// last holder was just removing.
const lockAttempts = 10

// Lock implements [FS].
func (OS) Lock(path string) (io.Closer, error) {
	cause := ErrLocked
	for range lockAttempts {
		f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|syscall.O_NOFOLLOW, fileMode)
		if err != nil {
			return nil, err
		}
		err = syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil && stillNamed(f) {
			return osLock{f}, nil
		}
		f.Close()
		if err != nil {
			if !errors.Is(err, syscall.EWOULDBLOCK) {
				cause = err
			}
			break
		}
	}
	return nil, &fs.PathError{Op: "lock", Path: path, Err: cause}
}

func stillNamed(f *os.File) bool {
	held, errHeld := f.Stat()
	named, errNamed := os.Lstat(f.Name())
	return errHeld == nil && errNamed == nil && os.SameFile(held, named)
}

type osLock struct{ file *os.File }

func (l osLock) Close() error {
	var err error
	if stillNamed(l.file) {
		err = os.Remove(l.file.Name())
	}
	return errors.Join(err, l.file.Close())
}
