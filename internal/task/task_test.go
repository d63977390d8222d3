package task

import (
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func TestNoKickIsLostAndRunsNeverOverlap(t *testing.T) {
	for _, q := range []*Queue{nil, NewQueue(2)} {
		const kickers, kicks = 4, 2000
		var asked, running atomic.Int64
		var once sync.Once
		caughtUp := make(chan struct{})
		task := NewIn(q, func() time.Duration {
			if running.Add(1) > 1 {
				t.Error("two runs overlap")
			}
			defer running.Add(-1)
			if asked.Load() == kickers*kicks {
				once.Do(func() { close(caughtUp) })
			}
			return UntilKicked
		})
		for range kickers {
			go func() {
				for range kicks {
					asked.Add(1)
					task.Kick()
				}
			}()
		}
		<-caughtUp
		task.Stop()
	}
}

func TestQueueRunsTasksInTurn(t *testing.T) {
	q := NewQueue(1)
	ran := make(chan string)
	named := func(name string) *Task {
		task := NewIn(q, func() time.Duration { ran <- name; return UntilKicked })
		t.Cleanup(task.Stop)
		return task
	}
	want := []string{"first", "second", "third"}
	for _, name := range want {
		named(name).Kick()
	}
	var got []string
	for range want {
		got = append(got, <-ran)
	}
	if !slices.Equal(got, want) {
		t.Errorf("ran %v, want %v", got, want)
	}
}

func TestRunsAgainAfterItsDelay(t *testing.T) {
	runs := 0
	done := make(chan struct{})
	task := New(func() time.Duration {
		if runs++; runs < 3 {
			return time.Millisecond
		}
		close(done)
		return UntilKicked
	})
	defer task.Stop()
	task.KickIn(time.Millisecond)
	<-done
	if task.Stop(); runs != 3 {
		t.Errorf("ran %d times, want 3", runs)
	}
}
