package sharding

import (
	"fmt"

	"github.com/picket-ha/picket/internal/group"
)

// Reason is what a move, or the whole map, waits for. Reasons compare with ==.
type Reason struct {
	Kind   ReasonKind
	Shard  string
	Node   group.Addr
	Detail string
}

// ReasonKind is the type of a Reason.
type ReasonKind string

// The kinds of reason.
const (
	None          ReasonKind = ""
	ShardDown     ReasonKind = "shard-down"
	ShardChanging ReasonKind = "shard-changing"
	NotServing    ReasonKind = "not-serving"
	SourceBusy    ReasonKind = "source-busy"
	BackingOff    ReasonKind = "backing-off"
	AwaitingCopy  ReasonKind = "awaiting-copy"
	AwaitingClean ReasonKind = "awaiting-clean"
	Unheard       ReasonKind = "unheard"
	Forgotten     ReasonKind = "forgotten"
	NewerMap      ReasonKind = "newer-map"
)

// Obstacle reports whether the wait may last until an operator acts.
func (r Reason) Obstacle() bool {
	return r.Kind == ShardDown || r.Kind == NotServing || r.Kind == Unheard || r.Kind == Forgotten
}

// String returns the reason as a sentence for an operator, or "" if there is no wait.
func (r Reason) String() string {
	switch r.Kind {
	case ShardDown:
		return fmt.Sprintf("the master %s of %s is down, and slots move only between live masters; if all of that shard's nodes are gone for good, "+
			"start an empty node at that address, and accept the loss of its keys with SENTINEL FAILOVER %[2]s FORCE", r.Node, r.Shard)
	case ShardChanging:
		return fmt.Sprintf("waiting for the failover of %s to end", r.Shard)
	case NotServing:
		return fmt.Sprintf("waiting for %s to serve as the master of %s", r.Node, r.Shard)
	case SourceBusy:
		return fmt.Sprintf("%s is sending other slots first", r.Shard)
	case BackingOff:
		return "trying again shortly, after a failure: " + r.Detail
	case AwaitingCopy:
		return fmt.Sprintf("%s is sending the keys", r.Shard)
	case AwaitingClean:
		return fmt.Sprintf("%s is discarding the keys", r.Shard)
	case Unheard:
		return fmt.Sprintf("the slot map was recovered and may be old, so no slot moves until the nodes of %s have been heard; waiting for %s", r.Shard, r.Node)
	case Forgotten:
		return "no master remembers the recovered slot map, so its shards may all have been replaced; start the sentinels with empty directories, then use picket cluster adopt or create"
	case NewerMap:
		return fmt.Sprintf("reading a newer slot map from %s", r.Node)
	}
	return ""
}
