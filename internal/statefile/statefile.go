// Package statefile keeps small pieces of state that must survive a crash.
//
// A file is one JSON object:
//
//	{"format":1,"state":{...}}
//
// Format is the caller's version of what state holds. A file is replaced as a
// whole, so a reader finds the old content or the new, whenever power is lost.
// Only its owner may read it, for state can hold secrets.
package statefile

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// The ways in which a file that exists can be of no use.
var (
	ErrDamaged = errors.New("state file is damaged")
	ErrNewer   = errors.New("state file was written by a newer picket")
)

type envelope struct {
	Format int             `json:"format"`
	State  json.RawMessage `json:"state"`
}

// Read returns the state at path, which may be of any format up to the given
// one. The error matches [fs.ErrNotExist] if there is no file yet, and else
// [ErrDamaged] or [ErrNewer] if the content is at fault.
func Read[T any](path string, format int) (T, error) {
	var state, none T
	data, err := os.ReadFile(path)
	if err != nil {
		return none, err
	}
	var e envelope
	if err := json.Unmarshal(data, &e); err != nil {
		return none, fmt.Errorf("%s: %w: %w", path, ErrDamaged, err)
	}
	if e.Format > format {
		return none, fmt.Errorf("%s: %w: it has format %d, and this one reads up to %d", path, ErrNewer, e.Format, format)
	}
	if e.Format < 1 || len(e.State) == 0 || string(e.State) == "null" {
		return none, fmt.Errorf("%s: %w: it has no format or no state", path, ErrDamaged)
	}
	if err := json.Unmarshal(e.State, &state); err != nil {
		return none, fmt.Errorf("%s: %w: %w", path, ErrDamaged, err)
	}
	return state, nil
}

// Write replaces the file at path, and returns once that is on disk. After an
// error the file holds either the old state or the new. Formats count from 1.
// Calls for one path must not overlap.
func Write[T any](path string, format int, state T) error {
	raw, err := json.Marshal(state)
	if err != nil {
		return fmt.Errorf("encode %s: %w", path, err)
	}
	return Replace(path, fmt.Appendf(nil, "{\"format\":%d,\"state\":%s}\n", format, raw), 0o600)
}

// Replace is [Write] for a file of any content and permissions.
func Replace(path string, data []byte, mode fs.FileMode) error {
	// A fixed name means that crashes leave at most one file behind.
	temp := path + ".tmp"
	if err := writeNew(temp, data, mode); err != nil {
		return err
	}
	if err := os.Rename(temp, path); err != nil {
		return errors.Join(err, os.Remove(temp))
	}
	return SyncDir(filepath.Dir(path))
}

// writeNew never writes through what is already at path: in a shared directory
// that could be a link, or a file that others can read.
func writeNew(path string, data []byte, mode fs.FileMode) error {
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if _, err = f.Write(data); err == nil {
		err = errors.Join(f.Chmod(mode), f.Sync())
	}
	if err = errors.Join(err, f.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

// Remove deletes the file at path, if there is one, and returns once that is
// on disk.
func Remove(path string) error {
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return SyncDir(filepath.Dir(path))
}

// SyncDir puts on disk which files dir holds.
func SyncDir(dir string) error {
	d, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(d.Sync(), d.Close())
}
