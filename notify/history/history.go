// Package history keeps a sentinel's latest events and failovers, in memory for
// queries and on disk for the next start.
//
// It holds 10,000 events and, apart from those so that no noise displaces them,
// 5,000 failovers.
//
// # Stored format
//
// The file history.jsonl has one JSON object on each line. The first is
//
//	{"format":1}
//
// and each of the others a [status.Entry], in rising order of "seq". Entries are
// appended, and the file is replaced as a whole once it has twice as many as are
// kept. A line that does not parse, or is out of order, is skipped: a power cut
// may tear the last ones, and no decision rests on the history. A file of a
// higher format is refused, and left as it is.
package history

import (
	"cmp"
	"slices"
	"sort"
	"sync"

	"github.com/picket-ha/picket/internal/status"
)

const (
	maxEvents    = 10_000
	maxFailovers = 5_000
)

// History is safe for concurrent use. Only [History.Run] waits for the disk.
type History struct {
	file    file
	changed chan struct{}

	mu                sync.RWMutex
	last              uint64
	events, failovers []status.Entry
}

// Add appends e, and returns it with its Seq.
func (h *History) Add(e status.Entry) status.Entry {
	h.mu.Lock()
	e.Seq = h.last + 1
	h.keep(e)
	h.mu.Unlock()
	select {
	case h.changed <- struct{}{}:
	default:
	}
	return e
}

func (h *History) keep(e status.Entry) {
	list, most := &h.events, maxEvents
	if e.Type == status.TypeFailover {
		list, most = &h.failovers, maxFailovers
	}
	*list = append((*list)[max(len(*list)+1-most, 0):], e)
	h.last = e.Seq
}

// Select returns the entries that q selects, oldest first, and the Seq of the
// newest entry of all.
func (h *History) Select(q status.Query) (entries []status.Entry, newest uint64) {
	h.mu.RLock()
	entries, newest = pick(h.failovers, q), h.last
	if !q.Failovers {
		entries = append(entries, pick(h.events, q)...)
	}
	h.mu.RUnlock()
	slices.SortFunc(entries, func(a, b status.Entry) int { return cmp.Compare(a.Seq, b.Seq) })
	if q.Last > 0 {
		entries = entries[max(len(entries)-q.Last, 0):]
	}
	return entries, newest
}

// pick returns what q selects of list, newest first.
func pick(list []status.Entry, q status.Query) []status.Entry {
	picked := []status.Entry{}
	first := sort.Search(len(list), func(i int) bool { return list[i].Seq > q.After })
	for _, e := range slices.Backward(list[first:]) {
		if q.Last > 0 && len(picked) == q.Last {
			break
		}
		if q.Group == "" || e.Group == q.Group {
			picked = append(picked, e)
		}
	}
	return picked
}
