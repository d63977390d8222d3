package shard

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/picket-ha/picket/internal/slot"
)

// MaxShards bounds the shards of a cluster.
const MaxShards = 256

// Map says which shard owns each slot. A map that has been committed is shared
// and never changed: edit a [Map.Clone].
type Map struct {
	// ID is random, and names the cluster for good.
	ID string `json:"id"`
	// Serial starts at 1, and grows with each commit but one that sets Recovered. Unlike
	// a Raft index it outlasts the sentinels, since the nodes store it and refuse a lower one.
	Serial uint64 `json:"serial"`
	// Recovered is set while the map may be older than the nodes'. Until every
	// shard's master has been heard, nothing changes but for taking a newer one.
	Recovered bool `json:"recovered,omitempty"`

	Shards []Shard `json:"shards"`
	// Moves are those that are planned or under way. No two share a slot.
	Moves []Move `json:"moves,omitempty"`
	// Problem says why the last planned moves were given up, if they were.
	Problem string `json:"problem,omitempty"`
}

// Shard is a group's part in the cluster.
type Shard struct {
	// Name is the group's.
	Name  string   `json:"name"`
	Slots slot.Set `json:"slots"`
	// Leaving takes the shard out of the map once it has no slots and no moves.
	Leaving bool `json:"leaving,omitempty"`
}

// Phase is the stage that a move has reached.
type Phase string

// The phases. A move goes from Queued to Copying, and on to Switched or Undone.
// It leaves either once the shard that does not own its slots has reported that
// it has none of their keys.
const (
	// Queued is a move that has not begun. It means nothing to the nodes.
	Queued Phase = "queued"
	// Copying has the source send the target a snapshot of the slots, and then their
	// changes. A shard is the source of one such move at a time.
	Copying Phase = "copying"
	// Switched has the target own the slots, and the source discard their keys.
	Switched Phase = "switched"
	// Undone has the target discard what it was sent.
	Undone Phase = "undone"
)

// Move passes slots from one shard to another, all at once.
type Move struct {
	// ID is unique to one attempt, and 0 while the move is queued.
	ID    uint64   `json:"id,omitempty"`
	From  string   `json:"from"`
	To    string   `json:"to"`
	Slots slot.Set `json:"slots"`
	Phase Phase    `json:"phase"`
	// FromEpoch and ToEpoch are those of the two groups when copying began.
	FromEpoch uint64 `json:"fromEpoch,omitempty"`
	ToEpoch   uint64 `json:"toEpoch,omitempty"`
	// Tries counts the attempts that have failed, and Problem says why the last did.
	Tries   int    `json:"tries,omitempty"`
	Problem string `json:"problem,omitempty"`
	// RetryAt is when a move whose last attempt failed may begin again.
	RetryAt time.Time `json:"retryAt,omitzero"`
	// Cancelled keeps a move that is undone from being queued again.
	Cancelled bool `json:"cancelled,omitempty"`
}

// Discarder returns the shard that has to delete the keys of the move's slots
// now, or "" if none has.
func (m *Move) Discarder() string {
	switch m.Phase {
	case Switched:
		return m.From
	case Undone:
		return m.To
	}
	return ""
}

// Clone returns a copy that shares nothing.
func (m *Map) Clone() *Map {
	c := *m
	c.Shards, c.Moves = slices.Clone(m.Shards), slices.Clone(m.Moves)
	return &c
}

// Index returns the position of a shard in Shards, or -1.
func (m *Map) Index(name string) int {
	for i := range m.Shards {
		if m.Shards[i].Name == name {
			return i
		}
	}
	return -1
}

// Check returns an error unless each slot has exactly one owner, and the moves fit that.
func (m *Map) Check() error {
	if m.ID == "" || m.Serial == 0 || len(m.Shards) > MaxShards {
		return fmt.Errorf("a slot map needs an id, a serial and at most %d shards", MaxShards)
	}
	var owned, moving slot.Set
	for i, s := range m.Shards {
		if s.Name == "" || m.Index(s.Name) != i || owned.Overlaps(s.Slots) {
			return fmt.Errorf("shard %q has no name of its own, or has slots of another", s.Name)
		}
		owned = owned.Union(s.Slots)
	}
	if owned.Len() != slot.Count {
		return errors.New("some slots have no shard")
	}
	if !slices.ContainsFunc(m.Shards, func(s Shard) bool { return !s.Leaving }) {
		return errors.New("every shard is leaving")
	}
	for _, move := range m.Moves {
		if !m.fits(&move) || move.Tries < 0 || moving.Overlaps(move.Slots) {
			return fmt.Errorf("the move from %q to %q does not fit the slot map", move.From, move.To)
		}
		moving = moving.Union(move.Slots)
	}
	return nil
}

func (m *Map) fits(move *Move) bool {
	from, to := m.Index(move.From), m.Index(move.To)
	if from < 0 || to < 0 || from == to || move.Slots.IsZero() || (move.ID == 0) != (move.Phase == Queued) {
		return false
	}
	switch move.Phase {
	case Queued, Copying, Undone:
		return move.Slots.Without(m.Shards[from].Slots).IsZero()
	case Switched:
		return move.Slots.Without(m.Shards[to].Slots).IsZero()
	}
	return false
}
