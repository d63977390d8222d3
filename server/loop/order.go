package loop

import (
	"cmp"
	"slices"
)

// crowd is how many events make a turn long enough for their order to matter.
const crowd = 8

// order puts first the connections that have gone longest without being read.
// The poller keeps those of the last turn ahead of any that came since, so one
// that has just missed a turn would wait through the whole of the next as well.
func (l *Loop) order(events []event) {
	if len(events) < crowd {
		return
	}
	for i := range events {
		if ev := &events[i]; ev.fd < len(l.conns) && l.conns[ev.fd] != nil {
			ev.lastRead = l.conns[ev.fd].lastRead
		}
	}
	slices.SortStableFunc(events, func(a, b event) int { return cmp.Compare(a.lastRead, b.lastRead) })
}
