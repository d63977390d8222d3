package timing

import (
	"fmt"
	"iter"
	"slices"
	"time"
)

// An entry keeps no more of a command than this.
const (
	maxArgs      = 32
	maxArgLength = 128
)

// SlowEntry is one slow command.
type SlowEntry struct {
	ID         int64
	At         time.Time
	Took       time.Duration
	Args       []string
	Addr, Name string // the client's
}

// SlowLog holds the latest slow commands. The zero value is empty.
type SlowLog struct {
	entries []SlowEntry // oldest first
	nextID  int64
}

// Add gives entry its ID and a shortened copy of args, and adds it.
func (l *SlowLog) Add(entry SlowEntry, args [][]byte) {
	for i, arg := range args[:min(len(args), maxArgs)] {
		text := string(arg[:min(len(arg), maxArgLength)])
		if i == maxArgs-1 && len(args) > maxArgs {
			text = fmt.Sprintf("... (%d more arguments)", len(args)-i)
		} else if len(arg) > maxArgLength {
			text += fmt.Sprintf("... (%d more bytes)", len(arg)-maxArgLength)
		}
		entry.Args = append(entry.Args, text)
	}
	entry.ID = l.nextID
	l.nextID++
	l.entries = append(l.entries, entry)
}

// Keep drops all but the latest n entries.
func (l *SlowLog) Keep(n int) {
	surplus := max(len(l.entries)-n, 0)
	clear(l.entries[:surplus])
	l.entries = l.entries[surplus:]
}

// Len returns the number of entries.
func (l *SlowLog) Len() int { return len(l.entries) }

// Latest yields the latest n entries, which there must be, newest first.
func (l *SlowLog) Latest(n int) iter.Seq2[int, SlowEntry] {
	return slices.Backward(l.entries[len(l.entries)-n:])
}
