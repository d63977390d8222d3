package group

// ShardStatus is what a node in cluster mode adds to its [Status], as one line of
// JSON. The node publishes news whenever more than a count of keys changes.
type ShardStatus struct {
	// Map and Serial are those of the node's slot map, and Layout is the digest of
	// the layout that this incarnation was last sent. All are zero if there is none.
	Map    string `json:"map,omitempty"`
	Serial uint64 `json:"serial,omitempty"`
	Layout string `json:"layout,omitempty"`
	// Serving says that the node is its shard's master by both its order and its layout.
	Serving bool `json:"serving,omitempty"`
	// Keys counts those in the slots that its shard owns.
	Keys int64 `json:"keys"`
	// Moves are those in which a serving node has a part.
	Moves []MoveStatus `json:"moves,omitempty"`
}

// MoveStatus is one master's side of a move of slots.
type MoveStatus struct {
	ID    uint64    `json:"id"`
	State MoveState `json:"state"`
	// Keys is how many of the slots' keys the node has.
	Keys    int64  `json:"keys"`
	Problem string `json:"problem,omitempty"`
}

// MoveState is how far a master is with its part in a move.
type MoveState string

// The states.
const (
	// MoveBusy is copying, receiving or discarding.
	MoveBusy MoveState = "busy"
	// MoveReady is a source that has stopped serving the slots until the map
	// decides, with all their data on every member of the target's in-sync set.
	MoveReady MoveState = "ready"
	// MoveFailed is a source that has given up, and serves the slots as before.
	MoveFailed MoveState = "failed"
	// MoveClean is a master that was to discard the slots' keys, and has.
	MoveClean MoveState = "clean"
)
