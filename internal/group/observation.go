package group

import "time"

// Health is one sentinel's view of whether a node answers.
type Health uint8

// The healths.
const (
	// Unknown is a node that has not answered yet, or whose connection is
	// lost, while it is too early to call it down.
	Unknown Health = iota
	// Up is a node that answers.
	Up
	// Denied is a node that answers, but refuses this sentinel's credentials
	// or commands. It is not SDOWN.
	Denied
	// Down is SDOWN: no valid reply for down-after-milliseconds or, with
	// failover-on-crash, a connection that was lost and then refused.
	Down
)

// Observation is what one sentinel knows of one node. It is a value: the Info
// that it points to is never changed.
type Observation struct {
	Health Health
	// Problem says why the node is not Up. It holds no secret.
	Problem   string
	Connected bool
	DownSince time.Time // zero unless Health is Down

	PingSent  time.Time // of the oldest unanswered PING; zero if none
	LastReply time.Time // of any kind
	LastOK    time.Time // the last valid reply; zero if there never was one

	// Info is the latest INFO reply, or nil. It stays while the node is down.
	Info *Info
	// InfoAt is when that INFO was sent, so Info holds at least all that had
	// happened by then.
	InfoAt time.Time
	// RoleSince is when Info first showed its present run id, role and master.
	RoleSince time.Time
}

// Action is what a step does to a node.
type Action uint8

// The actions. Each ends by reading the node's INFO, and is safe to repeat.
const (
	// Probe only reads INFO.
	Probe Action = iota
	// Park makes a node a replica that has no master. It turns read-only,
	// keeps its history, and still drains to its replicas. Its config file is
	// left alone.
	Park
	// Promote makes a node a master.
	Promote
	// Follow makes a node a replica of Step.Master.
	Follow
	// Deliver hands Step.Order to a picket node.
	Deliver
)

// String returns the action's name.
func (a Action) String() string {
	return [...]string{"probe", "park", "promote", "follow", "deliver"}[a]
}

// Step is one thing to do to one node.
type Step struct {
	Action Action
	Addr   Addr
	// Run is the incarnation that was judged. Another one at the same address
	// is sent nothing.
	Run    RunID
	Master Addr   // for Follow
	Order  *Order // for Deliver
}
