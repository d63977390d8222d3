package operator

import (
	"strings"
	"testing"
	"time"

	"github.com/picket-ha/picket/internal/shard"
	"github.com/picket-ha/picket/internal/slot"
	"github.com/picket-ha/picket/internal/status"
)

func TestALogGetsEachSetbackAndLastingWaitOnce(t *testing.T) {
	var out strings.Builder
	start := time.Now()
	m := newMeter(&out, false, start)
	for _, step := range []struct {
		second float64
		move   status.Move
	}{
		{0, status.Move{Wait: "brief"}},
		{0.5, status.Move{Keys: 2000, Copied: 10}},
		{1, status.Move{Tries: 1, Problem: "full\n", Wait: "silent for 1s"}},
		{2, status.Move{Tries: 1, Problem: "full\n", Wait: "silent for 2s"}},
		{4, status.Move{Tries: 1, Problem: "full\n", Wait: "silent for 4s"}},
		{5, status.Move{Keys: 2000, Copied: 1500}},
		{6, status.Move{Keys: 2000, Copied: 1900}},
	} {
		step.move.From, step.move.To = "a", "b"
		m.show(moveProgress(&status.SlotMap{Moves: []status.Move{step.move}}, "Moving"), start.Add(time.Duration(step.second*float64(time.Second))))
	}
	const want = `a to b: attempt 1 failed: full\u000a
Waiting: a to b: silent for 2s
Moving; copying, at 1,500 of 2,000 keys
`
	if out.String() != want {
		t.Errorf("got\n%s", &out)
	}
}

func TestMovesThatWereGivenUpAreUnhealthy(t *testing.T) {
	doc := status.Cluster{
		Groups:  []status.Group{{Name: "a", Readiness: status.Readiness{Ready: true}}},
		SlotMap: &status.SlotMap{Shards: []status.Shard{{Name: "a", Slots: slot.Span(0, slot.Count-1), SlotCount: slot.Count, Serving: true}}},
	}
	if !whole(doc) {
		t.Error("a cluster at rest is not whole")
	}
	doc.SlotMap.Moves = []status.Move{{Phase: shard.Queued}}
	if !ready(doc) || whole(doc) {
		t.Error("a cluster with a move must be ready, but not whole")
	}
	doc.SlotMap.Moves, doc.SlotMap.Problem = nil, "no\x1broom"
	if text := new(Tool).clusterTable(doc, true); ready(doc) || !strings.Contains(text, `Why:   no\u001broom`) {
		t.Errorf("ready is %v, with\n%s", ready(doc), text)
	}
}
