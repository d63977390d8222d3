package insync

import (
	"math"
	"slices"
	"time"

	"github.com/picket-ha/picket/internal/group"
)

// leader is a master's state for one term.
type leader struct {
	term      uint64
	notBefore Time   // when the leases of earlier masters have run out
	version   uint64 // of the recorded set
	peers     []*peer

	lastWrite int64 // where the latest change of data ends
	lastRead  Time
	lastBeat  Time
	beatNow   bool
	seenWrite int64 // lastWrite at the latest tick
	lastStir  Time  // the latest tick that found a new write, or a peer on its way in or out

	// committed and leasedUntil are what every awaited peer has confirmed.
	committed   int64
	leasedUntil Time

	asking bool // the wanted peers are not the recorded set, or an ask is outstanding
	wake   Time // when Tick expected to be called at the latest
}

// peer is a replica that is linked, awaited, or both.
type peer struct {
	node group.Node

	linked  bool
	closed  bool // it had a link in this term, and has none now
	greeted bool // the link has sent its first Ack
	leaving bool
	offset  int64 // -1 before the first Ack
	beat    Time
	// silentSince is when it began to owe an Ack; 0 while it owes none.
	silentSince Time

	// awaited peers hold replies back. Each recorded or asked peer is awaited.
	awaited  bool
	recorded bool
	// asked peers are named in a request that may yet be committed.
	asked bool
	// wanted peers make up the set that the master asks for now.
	wanted bool
	// mustHold bounds what was acknowledged before the peer was awaited.
	mustHold int64
}

// newLeader counts all of the node's data as one unacknowledged write, so that
// nothing is served until every member holds it.
func newLeader(term uint64, offset int64, notBefore Time) *leader {
	return &leader{term: term, lastWrite: offset, notBefore: notBefore}
}

func (l *leader) peer(run group.RunID) *peer {
	for _, p := range l.peers {
		if p.node.Run == run {
			return p
		}
	}
	return nil
}

func (l *leader) addPeer(node group.Node) *peer {
	p := l.peer(node.Run)
	if p == nil {
		p = &peer{node: node, offset: -1}
		l.peers = append(l.peers, p)
	}
	return p
}

// record takes the set from an order. A new version ends every request that
// was made against an older one.
func (l *leader) record(set group.Set, now Time) {
	if set.Version != l.version {
		l.version, l.asking = set.Version, false
		for _, member := range set.Replicas {
			if p := l.addPeer(member); !p.linked && p.silentSince == 0 {
				p.silentSince = now
			}
		}
		for _, p := range l.peers {
			joining := p.awaited && !p.recorded
			p.recorded = set.Has(p.node.Run)
			p.awaited = p.recorded || joining
			p.asked, p.wanted = false, p.recorded
		}
	}
	l.settle()
}

func (l *leader) link(node group.Node, now Time) {
	p := l.addPeer(node)
	p.node, p.linked, p.closed, p.greeted = node, true, false, false
	if p.silentSince == 0 {
		p.silentSince = now
	}
}

func (l *leader) lost(run group.RunID, now Time) {
	p := l.peer(run)
	if p == nil {
		return
	}
	p.linked, p.closed = false, true
	if p.silentSince == 0 {
		p.silentSince = now
	}
	l.settle()
}

func (l *leader) acked(run group.RunID, ack Ack, timeout time.Duration, now Time) {
	p := l.peer(run)
	if p == nil || !p.linked {
		return
	}
	// A beat queues behind the stream, so its round trip measures the lag.
	// Waiting for a replica that is far behind would stall every client.
	keepsUp := ack.Beat > p.beat && now-ack.Beat < timeout/2
	if !p.awaited && keepsUp && !ack.Leaving && now >= l.notBefore {
		p.awaited, p.mustHold = true, l.lastWrite
	}
	l.beatNow = l.beatNow || !p.greeted
	p.greeted, p.leaving, p.silentSince = true, ack.Leaving, 0
	p.offset, p.beat = max(p.offset, ack.Offset), max(p.beat, min(ack.Beat, l.lastBeat))
	l.settle()
}

// settle forgets the peers that no longer matter, and works out what the
// awaited ones have all confirmed.
func (l *leader) settle() {
	l.peers = slices.DeleteFunc(l.peers, func(p *peer) bool { return !p.linked && !p.awaited })
	l.committed, l.leasedUntil = math.MaxInt64, math.MaxInt64
	for _, p := range l.peers {
		if p.awaited {
			l.committed = min(l.committed, p.offset)
			l.leasedUntil = min(l.leasedUntil, p.leasedUntil())
		}
	}
}

func (p *peer) leasedUntil() Time {
	if p.beat == 0 {
		return 0
	}
	return p.beat + lease
}

// want returns the set to ask for, or nil.
func (l *leader) want() *group.Set {
	if !l.asking {
		return nil
	}
	set := &group.Set{Version: l.version}
	for _, p := range l.peers {
		if p.wanted {
			set.Replicas = append(set.Replicas, p.node)
		}
	}
	return set
}
