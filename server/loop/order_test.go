package loop

import (
	"slices"
	"testing"
)

func TestACrowdIsServedLongestUnreadFirst(t *testing.T) {
	// Descriptor 0 is closed, and 9 is beyond those of connections, as the pipe may be.
	l := &Loop{conns: []*Conn{nil}}
	for _, lastRead := range []uint64{12, 13, 14, 15, 16, 17, 3, 11} {
		l.conns = append(l.conns, &Conn{lastRead: lastRead})
	}
	for _, c := range []struct{ ready, want []int }{
		{[]int{1, 2, 3, 4, 5, 6, 8, 7, 9, 0}, []int{9, 0, 7, 8, 1, 2, 3, 4, 5, 6}},
		{[]int{2, 1, 7}, []int{2, 1, 7}},
	} {
		var events []event
		for _, fd := range c.ready {
			events = append(events, event{fd: fd})
		}
		l.order(events)
		if !slices.EqualFunc(events, c.want, func(ev event, fd int) bool { return ev.fd == fd }) {
			t.Errorf("%v are served as %v, want %v", c.ready, events, c.want)
		}
	}
}
