package shard

import "github.com/picket-ha/picket/internal/group"

// Request is a tool's wish, in "PICKET CLUSTER <json>" to any sentinel. The reply
// is the JSON of the [Map] that results, or an error that names the obstacle. The
// moves are only queued by then: the sentinels carry them out, tool or no tool.
type Request struct {
	Action Action `json:"action"`
	// DryRun returns the map without committing anything.
	DryRun bool `json:"dryRun,omitempty"`

	// Shards are the groups for Create and Add. Their replicas are found through their masters.
	Shards []Seed `json:"shards,omitempty"`
	// Settings are for those groups and Adopt's. Add takes the first shard's by default.
	Settings *group.Settings `json:"settings,omitempty"`
	// Empty makes Add move no slots.
	Empty bool `json:"empty,omitempty"`
	// Names are the shards for Remove.
	Names []string `json:"names,omitempty"`
	// Layout is a node's, for Adopt.
	Layout *Layout `json:"layout,omitempty"`
}

// Seed is a new shard.
type Seed struct {
	Name   string     `json:"name"`
	Master group.Addr `json:"master"`
}

// Action is the kind of a [Request].
type Action string

// The actions.
const (
	// Show changes nothing.
	Show Action = "show"
	// Create shares the slots evenly among the first shards.
	Create Action = "create"
	// Add brings in shards, and rebalances.
	Add Action = "add"
	// Remove moves all slots off shards, which then leave.
	Remove Action = "remove"
	// Rebalance evens the shards' numbers of slots out, and moves as few as it can.
	Rebalance Action = "rebalance"
	// Cancel drops the queued moves, undoes those that are copying, and keeps leaving shards.
	Cancel Action = "cancel"
	// Adopt gives sentinels that have no map the cluster that the nodes remember.
	Adopt Action = "adopt"
)
