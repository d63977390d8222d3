package engine

import (
	"testing"

	"github.com/picket-ha/picket/internal/slot"
)

// The log's progress is noted after a turn's discarding, and nothing else may come to start the next.
func TestDiscardingGoesOnOnceTheLogHasIt(t *testing.T) {
	r := newRig(t, newDisk(), "--cluster-enabled", "yes", "--appendonly", "yes", "--appendfsync", "always", "--save", "")
	r.want("DEBUG POPULATE 20000", "OK")
	d := &r.cluster.discards
	d.slots, d.pending = slot.Span(0, slot.Count-1), true
	r.until("the keys are gone", func() bool {
		if d.pending && r.passes(d.gate) && r.keys.Len() < 20000 && r.nextDeadline().After(r.now) {
			t.Fatalf("the server rests with %d keys to discard", r.keys.Len())
		}
		return !d.pending
	})
}
