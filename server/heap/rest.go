package heap

import "time"

const (
	// restTime is how long data must keep its size to count as being at rest.
	restTime = 500 * time.Millisecond
	// leastWobble is the change of size that is always too small to count.
	leastWobble = 64 << 10
)

// rest notices when a spell of growth has ended. Without more writes, nothing
// would collect the garbage that it has left, or give that memory back.
type rest struct {
	tidied int64 // the size at the last release
	level  int64
	since  time.Time // when the size came to level
}

// follows reports whether the data has grown by so much that a collection is
// worth its cost, and has since kept its size.
func (r *rest) follows(now time.Time, needed int64) bool {
	const wobbleShare = 4096
	if change := needed - r.level; max(change, -change) > max(needed/wobbleShare, leastWobble) {
		r.level, r.since = needed, now
	}
	return needed-r.tidied > headroom(needed) && now.Sub(r.since) >= restTime
}
