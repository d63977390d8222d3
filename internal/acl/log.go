package acl

import (
	"slices"
	"time"

	"github.com/picket-ha/picket/internal/resp"
)

// A denial that repeats one of the latest few within this time is only counted.
const (
	groupingDepth = 10
	groupingTime  = time.Minute
)

// Context is where a command was refused.
type Context uint8

// The contexts.
const (
	TopLevel Context = iota
	InMulti
	AtExec
	InScript
)

// String returns the name that ACL LOG gives the context.
func (c Context) String() string { return [...]string{"toplevel", "multi", "multi", "lua"}[c] }

// Log is ACL LOG: the latest denials.
type Log struct {
	limit   int
	entries []logEntry // oldest first
	nextID  int64
	counts  [reasons]int64
}

type logEntry struct {
	Denial
	context, client  string
	id, count        int64
	created, updated time.Time
}

// Add records a denial. client describes the connection, as CLIENT INFO does.
func (l *Log) Add(d Denial, context Context, client string, now time.Time) {
	if d.Reason == NoPattern {
		return // as in Redis, where it is SORT that refuses
	}
	l.counts[d.Reason]++
	entry := logEntry{Denial: d, context: context.String(), id: l.nextID, created: now}
	recent := max(len(l.entries)-groupingDepth, 0)
	if i := slices.IndexFunc(l.entries[recent:], func(e logEntry) bool {
		return e.Denial == d && e.context == entry.context && now.Sub(e.updated) <= groupingTime
	}); i >= 0 {
		entry = l.entries[recent+i]
		l.entries = slices.Delete(l.entries, recent+i, recent+i+1)
	} else {
		l.nextID++
	}
	entry.count, entry.client, entry.updated = entry.count+1, clip([]byte(client)), now
	l.entries = append(l.entries, entry)
	l.entries = l.entries[max(len(l.entries)-l.limit, 0):]
}

// Count returns how many denials there have been for a reason, logged or not.
func (l *Log) Count(r Reason) int64 { return l.counts[r] }

// ResetCounts zeroes what [Log.Count] returns.
func (l *Log) ResetCounts() { clear(l.counts[:]) }

// Reset forgets the entries.
func (l *Log) Reset() { l.entries = nil }

// Write writes the latest n entries, newest first.
func (l *Log) Write(w *resp.Writer, n int64, now time.Time) {
	shown := l.entries[len(l.entries)-int(min(max(n, 0), int64(len(l.entries)))):]
	text := func(field, value string) {
		w.BulkString(field)
		w.BulkString(value)
	}
	number := func(field string, value int64) {
		w.BulkString(field)
		w.Int(value)
	}
	w.Array(len(shown))
	for _, e := range slices.Backward(shown) {
		w.Map(10)
		number("count", e.count)
		text("reason", e.Reason.String())
		text("context", e.context)
		text("object", e.Object)
		text("username", e.User)
		w.BulkString("age-seconds")
		w.Double(float64(now.Sub(e.updated).Milliseconds()) / 1000)
		text("client-info", e.client)
		number("entry-id", e.id)
		number("timestamp-created", e.created.UnixMilli())
		number("timestamp-last-updated", e.updated.UnixMilli())
	}
}
