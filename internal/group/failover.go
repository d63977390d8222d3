package group

// Phase is the stage that a change of master has reached.
type Phase string

// The phases. A failover goes through Fencing and Promoting; a switchover
// through Draining and Promoting.
const (
	// Steady means that no change is under way.
	Steady Phase = "steady"
	// Fencing stops all replication, so that offsets can be compared.
	Fencing Phase = "fencing"
	// Draining stops the master's writes until the target has them all.
	Draining Phase = "draining"
	// Promoting waits for the chosen node to say that it is the master.
	Promoting Phase = "promoting"
	// Relaying lets the target catch up from a master that is not announced,
	// and was promoted only because it had the most data.
	Relaying Phase = "relaying"
)

// Cause is why a change of master began.
type Cause string

// The causes.
const (
	CauseDown      Cause = "down"      // the master is ODOWN
	CauseRestarted Cause = "restarted" // the master came back with less than a replica has
	CauseDemoted   Cause = "demoted"   // the master says that it is a replica
	CauseIsolated  Cause = "isolated"  // the master has lost replicas that the sentinels reach
	CauseLeaving   Cause = "leaving"   // the master is shutting down
	CauseDisk      Cause = "disk"      // the master cannot store writes
	CauseRequested Cause = "requested" // SENTINEL FAILOVER
	CauseRecovered Cause = "recovered" // the sentinels were rebuilt from one survivor
	CauseByHand    Cause = "by-hand"   // an operator changed the roles on the nodes
	CauseStock     Cause = "stock"     // stock sentinels were in charge, and did it
)

// Failover is the change of master that is under way or, in the Steady phase,
// the one that ended last.
type Failover struct {
	Phase Phase `json:"phase"`
	Cause Cause `json:"cause,omitempty"`
	// Target is the node that is to end up as master, when that is not Master.
	Target Addr `json:"target,omitzero"`
	// Unfit says that Master has replica-priority 0. It was promoted to pass its
	// data on, and is never announced.
	Unfit bool `json:"unfit,omitempty"`
	// Force allows a master that is not a member of the in-sync set.
	Force bool `json:"force,omitempty"`
	// Tries counts the switchovers for this request that have been rolled back.
	Tries int `json:"tries,omitempty"`
	// Lossy says that a Sync group got such a master.
	Lossy bool `json:"lossy,omitempty"`
}

// Request is a wish for a new master: an operator's, or a leaving master's.
type Request struct {
	Cause  Cause `json:"cause"`
	Target Addr  `json:"target,omitzero"` // zero leaves the choice to the sentinels
	Force  bool  `json:"force,omitempty"`
	Tries  int   `json:"tries,omitempty"`
}
