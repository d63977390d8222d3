package notify

import (
	"time"

	"github.com/rs/zerolog"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/status"
)

// Note is an event as the history and webhooks tell it.
type Note struct {
	status.Entry
	Origin Origin
	// Gist is the same on every sentinel that sees the same thing happen.
	Gist string
}

// Origin says how a sentinel came to know of an event. The zero value is for
// what it has seen for itself.
type Origin struct {
	// Agreed, unless 0, is a number that every sentinel has for the occasion: the
	// version of the record that the event follows from, or a Raft term.
	Agreed uint64
	// Late marks what happened while this sentinel was away.
	Late bool
}

// OnNote has take called with each event that is worth keeping, in order. It must
// not block, and must be set before the first event.
func (n *Notifier) OnNote(take func(Note)) { n.onNote = take }

func (n *Notifier) note(e Event) {
	note := Note{Origin: e.Origin,
		Time: e.at.UTC().Truncate(time.Millisecond), Type: string(e.Type), Group: e.Group, Text: e.Payload, Reason: e.Reason,
		Warning: e.isWarning(), Failover: e.failover}
	if e.peer.id != "" {
		note.Group, note.Text = "", e.peer.instance
	}
	if note.Gist = e.gist; e.gist == "" {
		note.Gist = note.Text
	}
	note.Gist = note.Type + " " + note.Group + " " + note.Gist
	n.onNote(note)
}

// isWarning reports whether an operator should look at the event. Sentinel also
// logs good news as warnings.
func (e Event) isWarning() bool {
	switch e.Type {
	case SDownCleared, ODownCleared, DeniedCleared, Monitor, Unmonitor, Set, ResetMaster, Resume, PicketInCharge, TryFailover, MajorityBack:
		return false
	case Failover:
		f := e.failover
		planned := f.Cause == group.CauseRequested || f.Cause == group.CauseLeaving || f.Cause == group.CauseByHand
		return !planned || f.Lossy || f.From == f.To
	}
	return e.Type.level() >= zerolog.WarnLevel
}

// peerState is what has been said of another sentinel.
type peerState struct {
	known, down bool
	instance    string
}

// repeats reports whether e says again, for one more group, what has been said of
// another sentinel. Clients expect it for each group, but people want it once.
func (n *Notifier) repeats(e Event) bool {
	if e.peer.id == "" {
		return false
	}
	was := n.peers[e.peer.id]
	next := was
	switch e.Type {
	case SentinelAdded, SentinelAddressSwitch:
		next.known, next.instance = true, e.peer.instance
	case SentinelRemoved:
		delete(n.peers, e.peer.id)
		return !was.known
	case SDown, SDownCleared:
		next.down = e.Type == SDown
	default:
		return false
	}
	n.peers[e.peer.id] = next
	return next == was
}
