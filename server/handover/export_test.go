package handover

import (
	"testing"
	"time"

	"github.com/picket-ha/picket/internal/group"
)

// sealed returns an export that has sent its first seal at the time returned.
func sealed() (*Export, time.Time) {
	now, l := time.Unix(0, 0), &link{batches: make(chan batch, maxUnconfirmed), cancel: func(error) {}}
	l.progress.accepted = true
	x := &Export{stage: streaming, link: l, maxChanges: 1 << 20, heardAt: now, freeze: firstFreeze}
	x.Tend(nil, false, now)
	return x, now
}

func TestHungTargetFreezesTheSlotsOnce(t *testing.T) {
	x, now := sealed()
	var frozen time.Duration
	for x.stage != failed {
		next := x.Tend(nil, false, now)
		if x.Frozen() {
			frozen += next.Sub(now)
		}
		now = next
	}
	if frozen != firstFreeze {
		t.Errorf("the slots were frozen for %v in all, want %v", frozen, firstFreeze)
	}
}

func TestLateAnswerToASealProvesNothing(t *testing.T) {
	x, now := sealed()
	now = now.Add(firstFreeze)
	x.Tend(nil, false, now)
	x.Changed([][]byte{[]byte("DEL"), []byte("k")})
	x.Tend(nil, false, now)
	now = now.Add(firstFreeze)
	// The answers are to the first seal, the change, and the second seal.
	for _, want := range []group.MoveState{group.MoveBusy, group.MoveBusy, group.MoveReady} {
		x.link.progress.confirmed++
		x.Tend(nil, false, now)
		if state, _ := x.State(); state != want || !x.Frozen() {
			t.Fatalf("after %d answers the move is %s, want it %s and frozen", x.link.progress.confirmed, state, want)
		}
	}
}
