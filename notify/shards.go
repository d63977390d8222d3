package notify

import (
	"fmt"

	"github.com/picket-ha/picket/internal/shard"
)

// MapEvents returns what happened between two slot maps, of which old may be nil.
func MapEvents(old, next *shard.Map) (events []Event) {
	if old == nil {
		old = new(shard.Map)
	}
	for i := range next.Shards {
		if name := next.Shards[i].Name; old.Index(name) < 0 {
			events = append(events, Event{Type: ShardAdded, Group: name, Payload: name})
		}
	}
	was := make(map[uint64]shard.Phase, len(old.Moves))
	for i := range old.Moves {
		was[old.Moves[i].ID] = old.Moves[i].Phase
	}
	for i := range next.Moves {
		if move := &next.Moves[i]; move.Phase != shard.Queued && move.Phase != was[move.ID] {
			events = append(events, moveEvent(move))
		}
	}
	for i := range old.Shards {
		if name := old.Shards[i].Name; next.Index(name) < 0 {
			events = append(events, Event{Type: ShardRemoved, Group: name, Payload: name})
		}
	}
	if next.Problem != "" && next.Problem != old.Problem {
		events = append(events, Event{Type: MovesGivenUp, Payload: next.Problem})
	}
	return events
}

func moveEvent(move *shard.Move) Event {
	e := Event{Type: MoveBegan, Group: move.From, Payload: fmt.Sprintf("%d slots from %s to %s", move.Slots.Len(), move.From, move.To)}
	switch move.Phase {
	case shard.Switched:
		e.Type = MoveSwitched
	case shard.Undone:
		e.Type, e.Reason = MoveUndone, move.Problem
	}
	return e
}

// MapBlocked returns the event for a wait of the slot map's that may take an
// operator to end. name is the shard that is in the way, or "".
func MapBlocked(name, why string) Event {
	return Event{Type: Blocked, Group: name, Payload: "slot map: " + why}
}
