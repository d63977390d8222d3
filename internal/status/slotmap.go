package status

import (
	"slices"

	"github.com/picket-ha/picket/internal/shard"
	"github.com/picket-ha/picket/internal/slot"
)

// SlotMap is a sharded cluster: who owns the slots, and which are on their way.
type SlotMap struct {
	ID     string `json:"id"`
	Serial uint64 `json:"serial"`
	// Recovered is set until the sentinels know that no node has a newer map.
	Recovered bool    `json:"recovered,omitempty"`
	Shards    []Shard `json:"shards"`
	Moves     []Move  `json:"moves,omitempty"`
	// Wait says what the sentinels are waiting for, if anything.
	Wait string `json:"wait,omitempty"`
	// Problem says why the last planned moves were given up, if they were.
	Problem string `json:"problem,omitempty"`
}

// Shard is the part that the [Group] of the same name has in the cluster.
type Shard struct {
	Name      string   `json:"name"`
	Slots     slot.Set `json:"slots"`
	SlotCount int      `json:"slotCount"`
	// Serving says that the master answers, and serves the slots. Problem says why not.
	Serving bool   `json:"serving"`
	Problem string `json:"problem,omitempty"`
	// Keys is nil unless the shard is serving.
	Keys *int64 `json:"keys,omitempty"`
	// Leaving says that the shard is being removed.
	Leaving bool `json:"leaving,omitempty"`
}

// Move is slots that pass from one shard to another.
type Move struct {
	From      string      `json:"from"`
	To        string      `json:"to"`
	Slots     slot.Set    `json:"slots"`
	SlotCount int         `json:"slotCount"`
	Phase     shard.Phase `json:"phase"`
	// While the move is copying, the source has Keys in its slots, and the target Copied.
	Keys   int64 `json:"keys"`
	Copied int64 `json:"copied"`
	// Wait says what holds the move up, if anything.
	Wait string `json:"wait,omitempty"`
	// Tries counts the attempts that have failed, and Problem says why the last did.
	Tries   int    `json:"tries,omitempty"`
	Problem string `json:"problem,omitempty"`
}

// Shard returns the shard of that name, or nil. m may be nil.
func (m *SlotMap) Shard(name string) *Shard {
	if m != nil {
		if i := slices.IndexFunc(m.Shards, func(s Shard) bool { return s.Name == name }); i >= 0 {
			return &m.Shards[i]
		}
	}
	return nil
}

// Unserved counts the slots whose shard is not serving.
func (m *SlotMap) Unserved() (slots int) {
	for _, s := range m.Shards {
		if !s.Serving {
			slots += s.SlotCount
		}
	}
	return slots
}

// Moving counts the slots that have yet to change hands.
func (m *SlotMap) Moving() (slots int) {
	for _, move := range m.Moves {
		if move.Phase != shard.Switched {
			slots += move.SlotCount
		}
	}
	return slots
}

// Healthy reports whether every shard serves, and no plan was given up.
func (m *SlotMap) Healthy() bool {
	return m.Problem == "" && !slices.ContainsFunc(m.Shards, func(s Shard) bool { return !s.Serving })
}

// Group returns the group of that name, or nil.
func (c *Cluster) Group(name string) *Group {
	if i := slices.IndexFunc(c.Groups, func(g Group) bool { return g.Name == name }); i >= 0 {
		return &c.Groups[i]
	}
	return nil
}
