package shard

import "github.com/picket-ha/picket/internal/group"

// State is the map and its shards' records, as they all stood after one commit.
// All that it refers to is shared, and never changed.
type State struct {
	// Map is nil while the sentinels have none.
	Map *Map
	// Records has one for each of the map's shards, in their order.
	Records []*group.Record
}

// Change is one commit of the map. It takes effect as a whole, or not at all.
type Change struct {
	// Replaces is the revision that the map must have, or zero if there must be none.
	Replaces Revision `json:"replaces"`
	Map      *Map     `json:"map"`
	// Guards has, by group, the version that its record must have.
	Guards map[string]uint64 `json:"guards,omitempty"`
	// Records are those of the shards that come or go. Each carries the version
	// that it replaces, 0 for a new group.
	Records []*group.Record `json:"records,omitempty"`
}

// Revision tells the committed maps apart. A map that may be stale keeps its
// serial when it is marked as recovered, so that it cannot pass for a newer one.
type Revision struct {
	Serial    uint64 `json:"serial"`
	Recovered bool   `json:"recovered,omitempty"`
}

// Revision returns the map's, or zero for a nil map.
func (m *Map) Revision() Revision {
	if m == nil {
		return Revision{}
	}
	return Revision{m.Serial, m.Recovered}
}

// Follows reports whether a map of revision r may replace one of revision old.
func (r Revision) Follows(old Revision) bool {
	return r.Serial > old.Serial || r.Serial == old.Serial && r.Recovered && !old.Recovered
}
