package election

import (
	"context"
	"sync"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/shard"
)

// maxBacklog is how many changes may wait before those of one group merge.
const maxBacklog = 1 << 14

// Kind says how a [Change] came about.
type Kind uint8

// The kinds.
const (
	// Live is a commit that has just happened.
	Live Kind = iota
	// Replayed is a record read from disk at start-up. It is no news.
	Replayed
	// CaughtUp was committed while this node was stopped, far behind, or not
	// yet a member. It may be long past, and versions may have been skipped.
	CaughtUp
	// Reset names no record: all are gone, because this node's cluster has
	// dissolved into another. The node has a new [Node.ID], and the other
	// cluster's records follow.
	Reset
)

// Change is one step in the history of the records.
type Change struct {
	Kind Kind
	Name string
	// Old is the New of this group's previous change. It is nil for a new
	// group, as New is for a deleted one.
	Old, New *group.Record
	// OldMap and NewMap are the same for the slot map. A change of it has no Name.
	OldMap, NewMap *shard.Map
}

// Changes returns the feed of changes, in commit order, for one receiver. It
// begins with the records on disk, and is closed by [Node.Close]. A slow
// receiver holds nothing up; one that is thousands behind skips versions.
func (n *Node) Changes() <-chan Change { return n.feed.out }

type feed struct {
	out  chan Change
	wake signal

	mu      sync.Mutex
	backlog []Change
	latest  map[string]int // by group, the position of its last change in backlog
}

func newFeed() *feed {
	return &feed{out: make(chan Change), wake: newSignal(), latest: map[string]int{}}
}

func (f *feed) push(c Change) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if i, ok := f.latest[c.Name]; ok && c.Kind != Reset && len(f.backlog) >= maxBacklog {
		f.backlog[i].Kind, f.backlog[i].New, f.backlog[i].NewMap = c.Kind, c.New, c.NewMap
		return
	}
	if c.Kind == Reset {
		clear(f.latest)
	} else {
		f.latest[c.Name] = len(f.backlog)
	}
	f.backlog = append(f.backlog, c)
	f.wake.raise()
}

func (f *feed) take() []Change {
	f.mu.Lock()
	defer f.mu.Unlock()
	backlog := f.backlog
	f.backlog = nil
	clear(f.latest)
	return backlog
}

func (f *feed) deliver(ctx context.Context) {
	defer close(f.out)
	for {
		select {
		case <-f.wake:
		case <-ctx.Done():
			return
		}
		for _, c := range f.take() {
			if c.Kind != Reset && c.Old == nil && c.New == nil && c.NewMap == nil {
				continue // made and deleted while it waited
			}
			select {
			case f.out <- c:
			case <-ctx.Done():
				return
			}
		}
	}
}
