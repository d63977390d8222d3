package lab

import (
	"context"
	"iter"
	"time"
)

// Stream yields each event since t once, as it arrives, until ctx ends.
func (r *Recorder) Stream(ctx context.Context, t time.Time) iter.Seq[Event] {
	return func(yield func(Event) bool) {
		for next := 0; ; {
			events, grown := r.since(t)
			for ; next < len(events); next++ {
				if !yield(events[next]) {
					return
				}
			}
			select {
			case <-grown:
			case <-ctx.Done():
				return
			}
		}
	}
}
