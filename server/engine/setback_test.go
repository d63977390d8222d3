package engine

import (
	"slices"
	"testing"
	"time"
)

func TestRepeatedBreaksAskForEverRarerFullSyncs(t *testing.T) {
	var s setbacks
	var waits []time.Duration
	now := time.Unix(1000, 0)
	breakAfter := func(lasting time.Duration) time.Duration {
		s.linked(now)
		wait := s.afterBreak(now.Add(lasting))
		now = now.Add(lasting + wait)
		return wait
	}
	for range 12 {
		waits = append(waits, breakAfter(time.Second))
	}
	if want := []time.Duration{time.Second, 30 * time.Second, time.Minute}; !slices.Equal(waits[:3], want) || waits[11] != time.Hour {
		t.Errorf("the waits are %v", waits)
	}
	if wait := breakAfter(forgiveAfter); wait != time.Second {
		t.Errorf("after a link that lasted, the wait is %s", wait)
	}
}
