package election

import (
	"bytes"
	"fmt"
	"maps"
	"sync"
)

const (
	// MaxItemSize bounds the key and value of one item of a report.
	MaxItemSize = 1 << 20
	// itemOverhead is what JSON adds to an item.
	itemOverhead = 8
)

// Report is news of what a member has given to [Node.Post]. A member's first is
// whole, and one comes at least every 250 ms.
type Report struct {
	// Whole says that earlier items no longer hold.
	Whole bool `json:"whole,omitempty"`
	// Items are those that have changed. An empty value withdraws one.
	Items map[string][]byte `json:"items,omitempty"`
}

// merge makes r say what r and then next do.
func (r *Report) merge(next Report) {
	if next.Whole || r.Items == nil {
		r.Whole, r.Items = r.Whole || next.Whole, next.Items
		return
	}
	maps.Copy(r.Items, next.Items)
}

// Post sets one item of this sentinel's report, and an empty value withdraws it.
// Every other member is told at once; one that is slow misses all but the latest
// value. Post never blocks, and keeps value, which must not be changed.
func (n *Node) Post(key string, value []byte) error {
	if size := len(key) + len(value); size > MaxItemSize {
		return fmt.Errorf("the item takes %d bytes, and the limit is %d", size, MaxItemSize)
	}
	n.board.post(key, value)
	return nil
}

// board holds a node's report, and what each peer has yet to be told of it.
type board struct {
	mu      sync.Mutex
	items   map[string][]byte
	readers map[*reader]struct{}
}

// reader is the place of one connection. The board's lock guards it.
type reader struct {
	news   signal
	begun  bool
	unread map[string]struct{}
}

func newBoard() *board { return &board{items: map[string][]byte{}, readers: map[*reader]struct{}{}} }

func (b *board) post(key string, value []byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if bytes.Equal(b.items[key], value) {
		return
	}
	if b.items[key] = value; len(value) == 0 {
		delete(b.items, key)
	}
	for r := range b.readers {
		r.unread[key] = struct{}{}
		r.news.raise()
	}
}

func (b *board) join() *reader {
	b.mu.Lock()
	defer b.mu.Unlock()
	r := &reader{news: newSignal(), unread: map[string]struct{}{}}
	for key := range b.items {
		r.unread[key] = struct{}{}
	}
	b.readers[r] = struct{}{}
	return r
}

func (b *board) leave(r *reader) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.readers, r)
}

// read returns as much of r's news as fits a frame, and signals if more is left.
func (b *board) read(r *reader) *Report {
	b.mu.Lock()
	defer b.mu.Unlock()
	report := &Report{Whole: !r.begun, Items: map[string][]byte{}}
	r.begun = true
	size := 0
	for key := range r.unread {
		if size += len(key) + len(b.items[key]) + itemOverhead; size > MaxItemSize && len(report.Items) > 0 {
			r.news.raise()
			break
		}
		report.Items[key] = b.items[key]
		delete(r.unread, key)
	}
	return report
}
