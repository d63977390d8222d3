package notify

import (
	"fmt"
	"strconv"
	"time"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/status"
)

// Event is something that happened, as Sentinel would publish it.
type Event struct {
	Type Type
	// Group is the master's name, or empty for an event of the sentinel itself.
	Group   string
	Payload string
	// Reason is kept from clients, which index a payload's words.
	Reason string
	Origin Origin

	at       time.Time
	peer     peer
	failover *status.Failover
	// gist stands in for a payload that differs between sentinels.
	gist string
	// routine events are left out of the history.
	routine bool
	// reconfig holds the arguments of the group's client-reconfig-script.
	reconfig []string
}

// Because returns e with a reason.
func (e Event) Because(reason string) Event {
	e.Reason = reason
	return e
}

// Routine returns e as one that only restates what is known.
func (e Event) Routine() Event {
	e.routine = true
	return e
}

// peer is the other sentinel that an event is about, if it is about one.
type peer struct {
	id       group.SentinelID
	instance string
}

func peerAt(id group.SentinelID, addr group.Addr) peer {
	return peer{id, fmt.Sprintf("sentinel %s %s", id, words(addr))}
}

// Subject is the instance that an event is about.
type Subject struct {
	group  string
	master group.Addr
	// instance describes a replica or a sentinel, and is empty for the master.
	instance string
	peer     peer
}

// Master returns the subject for a group's master, at the address that clients
// have been told.
func Master(name string, addr group.Addr) Subject { return Subject{group: name, master: addr} }

// Replica returns the subject for a replica in the group of s.
func (s Subject) Replica(addr group.Addr) Subject {
	s.instance = fmt.Sprintf("slave %s %s", addr, words(addr))
	return s
}

// Sentinel returns the subject for another sentinel that watches the group of s.
func (s Subject) Sentinel(id group.SentinelID, addr group.Addr) Subject {
	s.peer = peerAt(id, addr)
	s.instance = s.peer.instance
	return s
}

// Node returns the subject for the master or, at another address, a replica.
func (s Subject) Node(addr group.Addr) Subject {
	if addr == s.master {
		return Master(s.group, addr)
	}
	return s.Replica(addr)
}

// String returns the instance as payloads describe it.
func (s Subject) String() string {
	if s.instance == "" {
		return "master " + s.group + " " + words(s.master)
	}
	return s.instance + " @ " + s.group + " " + words(s.master)
}

func words(a group.Addr) string { return a.Host + " " + strconv.Itoa(a.Port) }

// Event returns an event whose payload is only its subject, as most are.
func (s Subject) Event(t Type) Event {
	return Event{Type: t, Group: s.group, Payload: s.String(), peer: s.peer}
}

func (s Subject) eventf(t Type, format string, args ...any) Event {
	e := s.Event(t)
	e.Payload += " " + fmt.Sprintf(format, args...)
	return e
}

// ODown returns +odown: reports sentinels see the master down.
func (s Subject) ODown(reports, quorum int) Event {
	return s.eventf(ODown, "#quorum %d/%d", reports, quorum)
}

// Monitor returns +monitor.
func (s Subject) Monitor(quorum int) Event { return s.eventf(Monitor, "quorum %d", quorum) }

// Set returns +set. change is an option and its value, with secrets hidden.
func (s Subject) Set(change fmt.Stringer) Event { return s.eventf(Set, "%s", change) }

// Pause returns +pause: automatic failover is off for d.
func (s Subject) Pause(d time.Duration) Event {
	e := s.eventf(Pause, "seconds %d", d.Round(time.Second)/time.Second)
	e.gist = s.String()
	return e
}

// RoleChange returns the event for a node that reports a new role: +role-change
// if that is the role that s has in the group, and otherwise -role-change.
func (s Subject) RoleChange(isReplica bool) Event {
	t, role := RoleUnexpected, "master"
	if isReplica {
		role = "slave"
	}
	if isReplica == (s.instance != "") {
		t = RoleExpected
	}
	return s.eventf(t, "new reported role is %s", role)
}

// SentinelMoved returns +sentinel-address-switch, of which s is the master.
func (s Subject) SentinelMoved(id group.SentinelID, to group.Addr) Event {
	s.peer = peerAt(id, to)
	return s.eventf(SentinelAddressSwitch, "ip %s port %d for %s", to.Host, to.Port, id)
}

// NewEpoch returns +new-epoch.
func (s Subject) NewEpoch(epoch uint64) Event {
	return Event{Type: NewEpoch, Group: s.group, Payload: strconv.FormatUint(epoch, 10)}
}

// Vote returns +vote-for-leader.
func (s Subject) Vote(leader group.SentinelID, epoch uint64) Event {
	return Event{Type: VoteForLeader, Group: s.group, Payload: fmt.Sprintf("%s %d", leader, epoch)}
}

// Switch returns +switch-master, from the master of s to another. It also runs
// the group's client-reconfig-script, which is told whether this sentinel led
// the failover.
func (s Subject) Switch(to group.Addr, led bool) Event {
	role := "observer"
	if led {
		role = "leader"
	}
	return Event{
		Type: SwitchMaster, Group: s.group, Payload: s.group + " " + words(s.master) + " " + words(to),
		reconfig: []string{s.group, role, "start", s.master.Host, strconv.Itoa(s.master.Port), to.Host, strconv.Itoa(to.Port)},
	}
}

// Failover returns the summary of a change of master.
func (s Subject) Failover(f status.Failover) Event {
	return Event{Type: Failover, Group: s.group, Payload: s.group + ": " + f.String(), failover: &f, gist: strconv.FormatUint(f.Epoch, 10)}
}

// Blocked returns the event for a wait that may take an operator to end.
func (s Subject) Blocked(why string) Event {
	return Event{Type: Blocked, Group: s.group, Payload: s.group + ": " + why}
}

// NewLeader returns [Leader] or, if the lack of one has been told, [MajorityBack].
func NewLeader(id group.SentinelID, addr group.Addr, term uint64, wasMissed bool) Event {
	e := Event{Type: Leader, Payload: fmt.Sprintf("the sentinel at %s leads, in term %d", addr, term), Origin: Origin{Agreed: term}, gist: string(id)}
	if wasMissed {
		e.Type = MajorityBack
	}
	return e
}

// Leaderless returns [MajorityLost]. term is the last that had a leader.
func Leaderless(term uint64) Event {
	const text = "this sentinel has no leader; unless a majority is in touch without it, no group can fail over"
	return Event{Type: MajorityLost, Payload: text, Origin: Origin{Agreed: term}}
}

// Tilt returns +tilt or -tilt.
func Tilt(entered bool) Event {
	if entered {
		return Event{Type: TiltEntered, Payload: "#tilt mode entered"}
	}
	return Event{Type: TiltExited, Payload: "#tilt mode exited"}
}
