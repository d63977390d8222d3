// Package nodefile keeps what a data server must remember of its sentinels
// across a restart: its node id, their last order and, in a cluster, the layout.
//
// The file is picket-node-<port>.json in the server's dir, a [statefile] of
// format 1 that holds a [State]. It is first written when an order arrives, so a
// server that no sentinel enrols has none.
package nodefile

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"sync"
	"time"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/shard"
	"github.com/picket-ha/picket/internal/statefile"
)

const format = 1

// State is the file's content.
type State struct {
	ID    group.NodeID `json:"id"`
	Order *group.Order `json:"order,omitempty"`
	// Layout is the last that a node in cluster mode was sent.
	Layout *shard.Layout `json:"layout,omitempty"`
}

// trail is how long a save waits. A failover brings several orders in a row, and
// has better uses for the disk meanwhile.
const trail = time.Second

// File saves states in the order in which one goroutine hands them over.
type File struct {
	path    string
	onError func(error)
	timer   *time.Timer

	writing sync.Mutex // held from taking next until it is on disk
	mu      sync.Mutex
	next    *State
}

// Open reads the file of the server on port. The state is zero if there is
// none. onError is called, from any goroutine, when a [File.Save] fails.
func Open(dir string, port int, onError func(error)) (*File, State, error) {
	path := filepath.Join(dir, fmt.Sprintf("picket-node-%d.json", port))
	state, err := statefile.Read[State](path, format)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, State{}, fmt.Errorf("read the node file: %w", err)
	}
	f := &File{path: path, onError: onError}
	f.timer = time.AfterFunc(trail, f.Flush)
	f.timer.Stop()
	return f, state, nil
}

// Save returns at once. Of states that come in quick succession, only the latest
// is written.
func (f *File) Save(state State) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.next == nil {
		f.timer.Reset(trail)
	}
	f.next = &state
}

// Flush returns once all that was given to Save is on disk, or has failed. Any goroutine may call it.
func (f *File) Flush() {
	f.writing.Lock()
	defer f.writing.Unlock()
	if next := f.takeNext(); next != nil {
		if err := statefile.Write(f.path, format, *next); err != nil {
			f.onError(err)
		}
	}
}

// SaveNow returns once state is on disk.
func (f *File) SaveNow(state State) error {
	f.takeNext()
	f.writing.Lock()
	defer f.writing.Unlock()
	return statefile.Write(f.path, format, state)
}

func (f *File) takeNext() (next *State) {
	f.mu.Lock()
	defer f.mu.Unlock()
	next, f.next = f.next, nil
	return next
}

// Close writes what has yet to be.
func (f *File) Close() {
	f.timer.Stop()
	f.Flush()
}
