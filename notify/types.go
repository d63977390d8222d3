package notify

import (
	"github.com/rs/zerolog"

	"github.com/picket-ha/picket/internal/status"
)

// Type is an event's name, and the channel on which it is published.
type Type string

// Sentinel's events about the health and the membership of a group.
const (
	SDown                 Type = "+sdown"
	SDownCleared          Type = "-sdown"
	ODown                 Type = "+odown"
	ODownCleared          Type = "-odown"
	Reboot                Type = "+reboot"
	RoleExpected          Type = "+role-change"
	RoleUnexpected        Type = "-role-change"
	ReplicaAdded          Type = "+slave"
	SentinelAdded         Type = "+sentinel"
	SentinelAddressSwitch Type = "+sentinel-address-switch"
	ConvertToReplica      Type = "+convert-to-slave"
	FixReplicaConfig      Type = "+fix-slave-config"
)

// Sentinel's events of a failover, in the order in which they come.
const (
	NewEpoch              Type = "+new-epoch"
	TryFailover           Type = "+try-failover"
	VoteForLeader         Type = "+vote-for-leader"
	ElectedLeader         Type = "+elected-leader"
	StateSelectReplica    Type = "+failover-state-select-slave"
	SelectedReplica       Type = "+selected-slave"
	StateSendPromotion    Type = "+failover-state-send-slaveof-noone"
	StateWaitPromotion    Type = "+failover-state-wait-promotion"
	PromotedReplica       Type = "+promoted-slave"
	StateReconfReplicas   Type = "+failover-state-reconf-slaves"
	ReconfSent            Type = "+slave-reconf-sent"
	ReconfInProgress      Type = "+slave-reconf-inprog"
	ReconfDone            Type = "+slave-reconf-done"
	FailoverEnd           Type = "+failover-end"
	ConfigUpdateFrom      Type = "+config-update-from"
	SwitchMaster          Type = "+switch-master"
	FailoverEndForTimeout Type = "+failover-end-for-timeout"
	AbortNoGoodReplica    Type = "-failover-abort-no-good-slave"
	AbortNotElected       Type = "-failover-abort-not-elected"
	AbortReplicaTimeout   Type = "-failover-abort-slave-timeout"
)

// Sentinel's events about commands, and about the sentinel itself.
const (
	Monitor       Type = "+monitor"
	Unmonitor     Type = "-monitor"
	Set           Type = "+set"
	ResetMaster   Type = "+reset-master"
	TiltEntered   Type = "+tilt"
	TiltExited    Type = "-tilt"
	ScriptError   Type = "-script-error"
	ScriptTimeout Type = "-script-timeout"
)

// picket's own events.
const (
	Pause           Type = "+pause"
	Resume          Type = "-pause"
	ReplicaRemoved  Type = "-slave"
	SentinelRemoved Type = "-sentinel"
	// InSync and OutOfSync say that a replica joined or left the in-sync set.
	InSync    Type = "+in-sync"
	OutOfSync Type = "-in-sync"
	// Denied says that a node refuses this sentinel's credentials or commands.
	Denied        Type = "+denied"
	DeniedCleared Type = "-denied"
	// WritesMayBeLost says that a sync group got a master from outside its set.
	WritesMayBeLost Type = "+writes-may-be-lost"
	// StockInCharge and PicketInCharge say who would fail a group over, when
	// stock sentinels come or go.
	StockInCharge  Type = "+stock-in-charge"
	PicketInCharge Type = "-stock-in-charge"
)

// picket's events about the slot map.
const (
	ShardAdded   Type = "+shard"
	ShardRemoved Type = "-shard"
	// MoveBegan says that slots are being copied, and MoveSwitched that they have
	// their new owner. After MoveUndone they stay where they were, for now.
	MoveBegan    Type = "+move"
	MoveSwitched Type = "+switch-slots"
	MoveUndone   Type = "-move"
	// MovesGivenUp says that a move has failed so often that no more are tried.
	MovesGivenUp Type = "-moves-given-up"
)

// picket's events for people. They reach the log, the history and webhooks, but
// neither pub/sub nor scripts.
const (
	// Failover sums up a change of master.
	Failover Type = status.TypeFailover
	// Blocked says that the leader waits for something that may take an operator.
	Blocked Type = "blocked"
	// Leader names the sentinels' new leader. MajorityLost says that there has been
	// none for seconds, and MajorityBack that there is one again.
	Leader       Type = "leader"
	MajorityLost Type = "majority-lost"
	MajorityBack Type = "majority-back"
)

func (t Type) isForPeople() bool {
	return t == Failover || t == Blocked || t == Leader || t == MajorityLost || t == MajorityBack
}

// isDetail reports whether the event is of use to programs only, mostly because
// [Failover] tells of it too.
func (t Type) isDetail() bool {
	switch t {
	case NewEpoch, VoteForLeader, ElectedLeader, StateSelectReplica, SelectedReplica, StateSendPromotion, StateWaitPromotion,
		PromotedReplica, StateReconfReplicas, ReconfSent, ReconfInProgress, ReconfDone, FailoverEnd, ConfigUpdateFrom,
		SwitchMaster, AbortReplicaTimeout, ODownCleared, RoleExpected, RoleUnexpected, ResetMaster:
		return true
	}
	return false
}

// level is the level at which Sentinel logs the event. Warnings are those that
// reach the notification-script.
func (t Type) level() zerolog.Level {
	switch t {
	case RoleExpected, RoleUnexpected:
		return zerolog.DebugLevel
	case Reboot, ReplicaAdded, SentinelAdded, SentinelAddressSwitch, ConvertToReplica, FixReplicaConfig,
		StateSendPromotion, StateWaitPromotion, ReconfSent, ReconfInProgress, ReconfDone,
		ReplicaRemoved, SentinelRemoved, InSync, Leader, ShardAdded, ShardRemoved, MoveBegan, MoveSwitched:
		return zerolog.InfoLevel
	}
	return zerolog.WarnLevel
}
