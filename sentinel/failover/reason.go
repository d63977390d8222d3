package failover

import (
	"fmt"

	"github.com/picket-ha/picket/internal/group"
)

// Reason is what a group waits for. Reasons compare with ==.
type Reason struct {
	Kind       ReasonKind
	Node       group.Addr
	Have, Need int
	Detail     string
}

// ReasonKind is the type of a Reason.
type ReasonKind string

// The kinds of reason.
const (
	Healthy           ReasonKind = ""
	Paused            ReasonKind = "paused"
	AwaitingMaster    ReasonKind = "awaiting-master"
	Denied            ReasonKind = "denied"
	NoQuorum          ReasonKind = "no-quorum"
	NoGoodReplica     ReasonKind = "no-good-replica"
	NoMember          ReasonKind = "no-member"
	Loading           ReasonKind = "loading"
	AwaitingReturn    ReasonKind = "awaiting-return"
	DiskFailing       ReasonKind = "disk-failing"
	Comparing         ReasonKind = "comparing"
	ByHand            ReasonKind = "by-hand"
	OtherOwner        ReasonKind = "other-owner"
	Stranger          ReasonKind = "stranger"
	Unclustered       ReasonKind = "unclustered"
	SyncQueued        ReasonKind = "sync-queued"
	AwaitingFence     ReasonKind = "awaiting-fence"
	AwaitingLevel     ReasonKind = "awaiting-level"
	AwaitingPromotion ReasonKind = "awaiting-promotion"
)

// Obstacle reports whether the wait may last until an operator acts.
func (r Reason) Obstacle() bool {
	switch r.Kind {
	case Denied, NoGoodReplica, NoMember, DiskFailing, OtherOwner, Stranger, Unclustered:
		return true
	}
	return false
}

// String returns the reason as a sentence for an operator.
func (r Reason) String() string {
	switch r.Kind {
	case Paused:
		return "paused for maintenance"
	case AwaitingMaster:
		return fmt.Sprintf("waiting for the master %s to answer", r.Node)
	case Denied:
		return fmt.Sprintf("%s refuses this sentinel: %s", r.Node, r.Detail)
	case NoQuorum:
		return fmt.Sprintf("not failing over, %d of %d required sentinels see the master down", r.Have, r.Need)
	case NoGoodReplica:
		return "not failing over, no reachable replica has both the data and a replica-priority above 0"
	case NoMember:
		return "not failing over, no member of the in-sync set is reachable; bring one back, or accept the loss of writes with SENTINEL FAILOVER <name> FORCE"
	case Loading:
		return fmt.Sprintf("waiting for %s to load its files, which may have the newest data", r.Node)
	case AwaitingReturn:
		return fmt.Sprintf("every member has restarted and may lack writes; waiting a while for %s, whose files may be newer", r.Node)
	case DiskFailing:
		return fmt.Sprintf("the master %s refuses writes because its disk is full or failing; it hands over once an in-sync replica with a sound disk can take its place", r.Node)
	case Comparing:
		return fmt.Sprintf("%s is a new process; waiting to compare its data with the replicas'", r.Node)
	case ByHand:
		return fmt.Sprintf("%s changed its role; waiting in case this is a switchover by hand", r.Node)
	case OtherOwner:
		return fmt.Sprintf("only watching, %s belongs to other sentinels; it is taken over once its master and members have not heard from them for a minute, or are sent PICKET RELEASE", r.Node)
	case Stranger:
		return fmt.Sprintf("leaving %s alone, its data is from another deployment; %s", r.Node, r.Detail)
	case Unclustered:
		return fmt.Sprintf("leaving %s alone, a node of a shard must be a picket server with cluster-enabled yes", r.Node)
	case SyncQueued:
		return fmt.Sprintf("%s needs a full sync, and parallel-syncs allows %d at a time", r.Node, r.Need)
	case AwaitingFence:
		return fmt.Sprintf("waiting for %s to be fenced", r.Node)
	case AwaitingLevel:
		return fmt.Sprintf("waiting for %s to catch up", r.Node)
	case AwaitingPromotion:
		return fmt.Sprintf("waiting for %s to become the master", r.Node)
	}
	return "healthy"
}
