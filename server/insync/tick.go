package insync

import (
	"slices"
	"time"
)

const (
	// usualBeat is the time between beats that no read asks for. They find a
	// stalled member before a write does, and show when a dropped one has caught up.
	usualBeat = 100 * time.Millisecond
	// restBeat takes its place once all has been well, and no client has touched
	// the data, for restAfter. Each beat wakes every member's process.
	restBeat  = 500 * time.Millisecond
	restAfter = 2 * time.Second
	// lastMemberTimeout is how long a master waits before it asks to be left
	// with no replica. Alone, it is one crash away from losing writes.
	lastMemberTimeout = time.Second
	// ownStall is how late a tick must be to show that the master itself stood
	// still. Its replicas are not to blame for that time.
	ownStall = 50 * time.Millisecond
)

// Work is what a tick leaves the driver to do.
type Work struct {
	// Beat, unless 0, goes to every accepted link that is in sync.
	Beat Time
	// News says that Status has changed, and that the sentinels should be told.
	// Gates may have opened.
	News bool
	// Wake, unless 0, is the latest time for the next Tick, and for asking
	// Admit again.
	Wake Time
}

// Tick lets time pass. offset is the end of the stream.
func (n *Node) Tick(offset int64, now Time) (w Work) {
	l := n.lead
	if l == nil {
		return w
	}
	if l.lastWrite != l.seenWrite || slices.ContainsFunc(l.peers, (*peer).unsettled) {
		l.seenWrite, l.lastStir = l.lastWrite, now
	}
	if l.beatNow || l.lastRead-l.lastBeat > renewal || now >= l.nextBeat() {
		l.beatNow, l.lastBeat = false, max(now, l.lastBeat+1)
		w.Beat = l.lastBeat
	}
	stalled := l.wake != 0 && now-l.wake > ownStall
	for _, p := range l.peers {
		owes := p.offset < offset || p.beat < l.lastBeat
		if owes && p.silentSince == 0 || stalled && p.silentSince != 0 {
			p.silentSince = now
		}
	}
	w.News = l.review(n.cfg.Timeout, now)
	l.wake = l.nextWake(n.cfg.Timeout, now)
	w.Wake = l.wake
	return w
}

func (l *leader) nextBeat() Time {
	if l.lastBeat-max(l.lastStir, l.lastRead) >= restAfter {
		return l.lastBeat + restBeat
	}
	return l.lastBeat + usualBeat
}

func (p *peer) unsettled() bool { return !p.recorded || !p.wanted }

func (p *peer) silence(now Time) time.Duration {
	if p.silentSince == 0 {
		return 0
	}
	return now - p.silentSince
}

func (p *peer) failing(timeout time.Duration, now Time) bool {
	return p.closed || p.leaving || p.silence(now) >= timeout
}

// qualified reports whether the peer holds every acknowledged write.
func (p *peer) qualified() bool {
	return p.recorded || p.awaited && p.offset >= p.mustHold
}

// review decides which set to ask for, and reports whether anything changed.
func (l *leader) review(timeout time.Duration, now Time) (changed bool) {
	patient := l.patient(timeout, now)
	asking := false
	for _, p := range l.peers {
		failing := p.failing(timeout, now)
		if failing && p.awaited && !p.recorded && !p.asked {
			p.awaited, changed = false, true
		}
		wanted := p.qualified() && (!failing || patient && p.recorded && !p.leaving)
		changed = changed || wanted != p.wanted
		p.wanted = wanted
		p.asked = p.asked || wanted && !p.recorded
		// Only a new set version withdraws a request, so one that is regretted
		// is followed by another, even for the set that is recorded.
		asking = asking || p.asked || wanted != p.recorded
	}
	changed = changed || asking != l.asking
	l.asking = asking
	if changed {
		l.settle()
	}
	return changed
}

// patient reports whether failing members are kept for now, because no replica
// is seen to be well. They then go all at once, which tells the sentinels that
// the fault may be the master's.
func (l *leader) patient(timeout time.Duration, now Time) bool {
	patient := false
	for _, p := range l.peers {
		if p.qualified() && p.linked && !p.failing(timeout/2, now) {
			return false
		}
		if p.recorded && !p.leaving && p.silence(now) < max(timeout, lastMemberTimeout) {
			patient = true
		}
	}
	return patient
}

func (l *leader) nextWake(timeout time.Duration, now Time) Time {
	wake := l.nextBeat()
	consider := func(t Time) {
		if t > now {
			wake = min(wake, t)
		}
	}
	consider(l.notBefore)
	for _, p := range l.peers {
		if p.awaited && p.silentSince != 0 {
			consider(p.silentSince + timeout)
			consider(p.silentSince + lastMemberTimeout)
		}
	}
	return wake
}
