package sentinel

import (
	"testing"
	"time"

	"github.com/picket-ha/picket/internal/task"
)

func TestTroubledWatchesAreRousedFirstAndAllInTheEnd(t *testing.T) {
	const count = firstRoused + 2*nextRoused + 1
	woken := make(chan *watch, count)
	watches := make([]*watch, count)
	for i := range watches {
		w := new(watch)
		w.rounds = task.New(func() time.Duration { woken <- w; return task.UntilKicked })
		w.shown.Store(&shown{troubled: i == count-1})
		watches[i] = w
	}
	seen := map[*watch]bool{}
	await := func(total int) {
		for len(seen) < total {
			seen[<-woken] = true
		}
	}
	var r rousing
	r.begin(watches)
	if await(firstRoused + 1); !seen[watches[count-1]] {
		t.Error("the troubled watch waits behind the others")
	}
	for r.due != nil {
		r.wake(nextRoused)
	}
	await(count)
}
