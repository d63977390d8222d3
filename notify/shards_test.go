package notify

import (
	"slices"
	"testing"

	"github.com/picket-ha/picket/internal/shard"
	"github.com/picket-ha/picket/internal/slot"
)

func TestMapEvents(t *testing.T) {
	move := func(id uint64, phase shard.Phase) shard.Move {
		return shard.Move{ID: id, From: "a", To: "b", Slots: slot.Span(1, slot.Slot(id)), Phase: phase, Problem: "why"}
	}
	old := &shard.Map{
		Shards: []shard.Shard{{Name: "a"}, {Name: "gone"}},
		Moves:  []shard.Move{move(2, shard.Copying), move(3, shard.Copying), move(4, shard.Copying), move(5, shard.Switched)},
	}
	next := &shard.Map{
		Shards: []shard.Shard{{Name: "a"}, {Name: "b"}}, Problem: "enough",
		Moves: []shard.Move{move(0, shard.Queued), move(2, shard.Copying), move(3, shard.Switched), move(4, shard.Undone), move(6, shard.Copying)},
	}
	var got []string
	for _, e := range MapEvents(old, next) {
		got = append(got, string(e.Type)+" "+e.Payload+"|"+e.Reason)
	}
	want := []string{
		"+shard b|", "+switch-slots 3 slots from a to b|", "-move 4 slots from a to b|why", "+move 6 slots from a to b|",
		"-shard gone|", "-moves-given-up enough|",
	}
	if !slices.Equal(got, want) || len(MapEvents(next, next)) > 0 {
		t.Errorf("got %q", got)
	}
}
