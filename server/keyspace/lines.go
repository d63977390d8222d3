package keyspace

import "unsafe"

const (
	cacheLine = 64
	// maxLines is enough for a batch of commands, and fits the second-level cache.
	maxLines = 1024
)

// present returns a pointer that is not nil. The compiler would test that by
// reading the first byte, which for a large array is a cache miss of its own.
func present[T any](array *T) *T {
	if array == nil {
		panic("keyspace: a reference to memory that has been freed")
	}
	return array
}

// Lines gathers cache lines, to load them together. A processor overlaps only the
// misses that are a few hundred instructions apart, so they need a loop that does
// nothing else. Lines past the first thousand are ignored.
type Lines struct {
	wanted [maxLines]*byte
	n      int
	sum    byte // keeps the loads from being optimised away
}

// Want adds the line in which a value starts. The value must have a size.
func (l *Lines) Want[T any](value *T) { l.want(unsafe.Pointer(value)) }

// WantBytes adds all the lines of b.
func (l *Lines) WantBytes(b []byte) {
	for i := 0; i < len(b)-1; i += cacheLine {
		l.Want(&b[i])
	}
	if len(b) > 0 {
		l.Want(&b[len(b)-1])
	}
}

func (l *Lines) want(p unsafe.Pointer) {
	if l.n < len(l.wanted) {
		l.wanted[l.n] = (*byte)(p)
		l.n++
	}
}

func (l *Lines) load() {
	sum := l.sum
	for _, p := range l.wanted[:l.n] {
		sum += *p
	}
	clear(l.wanted[:l.n])
	l.n, l.sum = 0, sum
}
