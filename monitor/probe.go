package monitor

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/picket-ha/picket/internal/group"
)

const (
	// After a change, INFO is read at a fifth of the time since that change:
	// for eagerSpan, and for as long as a node loads or lacks its master.
	eagerSpan          = 10 * time.Second
	minEagerInfoPeriod = 50 * time.Millisecond
	maxEagerInfoPeriod = time.Second
)

var (
	cmdPing       = command{"PING"}
	cmdInfo       = command{"INFO"}
	cmdBriefInfo  = append(command{"INFO"}, group.InfoSections...)
	cmdScriptKill = command{"SCRIPT", "KILL"}
)

// sample is the answer to a PING, and perhaps to an INFO sent with it.
type sample struct {
	sent    time.Time
	pong    reply
	info    *group.Info
	infoErr error
}

// takeSample fails only if the link does.
func takeSample(l *link, withInfo bool) (sample, error) {
	cmds := []command{cmdPing, l.infoCommand()}
	if !withInfo {
		cmds = cmds[:1]
	}
	s := sample{sent: time.Now()}
	replies, err := l.exchange(cmds...)
	if err != nil {
		return s, err
	}
	s.pong = replies[0]
	if withInfo {
		s.info, s.infoErr = l.parseInfo(replies[1])
	}
	return s, nil
}

// infoCommand spares the node the sections that nobody reads, which are most of
// the cost of INFO on both sides.
func (l *link) infoCommand() command {
	if l.selective {
		return cmdBriefInfo
	}
	return cmdInfo
}

func (l *link) parseInfo(r reply) (*group.Info, error) {
	if r.err != nil {
		return nil, r.err
	}
	info, err := group.ParseInfo(r.text())
	l.selective = err == nil && info.Selective
	return info, err
}

// denial returns why the node cannot be supervised although it answers, or nil.
func (s sample) denial() error {
	switch {
	case isDenial(s.pong.err):
		return s.pong.err
	case isDenial(s.infoErr), s.infoErr != nil && s.pong.text() == "PONG" && code(s.infoErr) != "BUSY":
		return s.infoErr
	}
	return nil
}

// probe is the prober's task.
func (n *Node) probe() time.Duration {
	var l *link
	var withInfo bool
	delay := untilKicked
	n.update(func() {
		sampled := n.sampled && n.answering && !n.stale && !n.infoWanted
		if n.sampled = false; sampled {
			delay = n.planProbe(time.Now())
		} else if wait := n.postpone(); wait > 0 {
			delay = wait
		} else {
			l, withInfo = n.beginProbe()
		}
	})
	if l == nil {
		return delay
	}
	s, err := takeSample(l, withInfo)
	if err == nil && code(s.pong.err) == "BUSY" && n.shouldKillScript() {
		_, err = l.exchange(cmdScriptKill) // the next PING shows whether it helped
	}
	n.update(func() {
		if l != n.link {
			return
		}
		n.holder = heldByNobody
		if err != nil || l.closed() {
			n.loseLink()
		} else if denial := s.denial(); denial != nil {
			n.deny(denial)
			n.dropLink() // a new connection logs in again
		} else {
			n.recordSample(s)
			delay = n.planProbe(s.sent)
		}
	})
	return delay
}

// planProbe returns the time to the probe after one sent at last. It needs the lock.
func (n *Node) planProbe(last time.Time) time.Duration {
	n.probeAt = n.nextProbe(last)
	delay := time.Until(n.probeAt)
	n.probeAfter = n.monitor.clock.now() + delay/2
	return delay
}

// postpone returns how long a routine probe should wait, because this process
// has been stalled for most of the time since the last. Silence is timed on the
// same clock, so nothing is lost, and a sentinel that cannot keep up does less
// instead of starving its Raft. It needs the lock.
func (n *Node) postpone() time.Duration {
	now, wait := time.Now(), n.probeAfter-n.monitor.clock.now()
	if wait <= 0 || n.infoWanted || n.sub == nil || n.sentAt != 0 || now.Before(n.probeAt) {
		return 0
	}
	wait = max(wait, beat)
	n.probeAt = now.Add(wait)
	return wait
}

// beginProbe takes the link, if there is one and it is free. It needs the lock.
func (n *Node) beginProbe() (l *link, withInfo bool) {
	if n.link == nil {
		return nil, false
	}
	// A step that holds the link for too long is treated as a slow reply.
	if n.sentAt == 0 {
		n.sentAt = n.monitor.clock.now()
	}
	n.ask()
	if n.holder != heldByNobody {
		return nil, false
	}
	n.holder = heldByProber
	now := time.Now()
	eager, ok := n.eagerInfoDue()
	withInfo = n.infoWanted || n.stale || !now.Before(n.infoDue) || ok && !now.Before(eager)
	n.infoWanted = false
	return n.link, withInfo
}

// recordSample needs the lock.
func (n *Node) recordSample(s sample) {
	n.obs.LastReply, n.sentAt, n.denied = time.Now(), 0, ""
	if n.overdue {
		n.overdue = false
		n.restartSearch()
	}
	if s.info != nil {
		n.recordInfo(s.info, s.sent)
	} else if s.infoErr != nil {
		n.infoDue = s.sent // with the next PING
	}
	switch {
	case !isValidPong(s.pong):
		n.problem = cmp.Or(s.pong.err, errNotPong).Error()
		n.answering = n.answering && !n.stale
	case n.stale && s.infoErr != nil:
		n.problem, n.answering = s.infoErr.Error(), false
		n.obs.LastOK = n.obs.LastReply
		n.alive()
	default:
		n.obs.LastOK = n.obs.LastReply
		n.alive()
		n.recordValid()
	}
	n.setAlarm()
}

var errNotPong = errors.New("PING: the reply is not PONG")

// recordValid makes the node Up, as soon as its INFO is current.
func (n *Node) recordValid() {
	if n.stale || n.infoWanted {
		n.prober.Kick()
	}
	if n.stale {
		return
	}
	if n.sub == nil {
		n.subscriber.Kick()
	}
	if n.audited != n.obs.Info.Run && !n.muted {
		n.audited = n.obs.Info.Run
		n.auditor.KickIn(rand.N(n.firstAuditSpan() + 1))
	}
	n.down, n.answering, n.problem = false, true, ""
}

// nextProbe returns when to probe after one that was sent at last. It needs the
// lock.
func (n *Node) nextProbe(last time.Time) time.Time {
	next := n.monitor.clock.slotAfter(last, n.pingPeriod(), n.phase)
	if eager, ok := n.eagerInfoDue(); ok && eager.After(last) && eager.Before(next) {
		return eager
	}
	return next
}

// eagerInfoDue returns when to read INFO, if the node is likely to change soon.
func (n *Node) eagerInfoDue() (time.Time, bool) {
	info, age := n.obs.Info, n.infoRead.Sub(n.stirredAt)
	n.setEager(info != nil && (age <= eagerSpan || info.Loading || info.IsReplica && !info.LinkUp))
	if !n.eager {
		return time.Time{}, false
	}
	period := clamp(age/5, minEagerInfoPeriod, maxEagerInfoPeriod)
	return n.infoRead.Add(max(period, share(&n.monitor.load.eager, maxEagerInfoRate))), true
}

// setEager needs the lock.
func (n *Node) setEager(eager bool) {
	switch {
	case eager == n.eager:
	case eager:
		n.monitor.load.eager.Add(1)
	default:
		n.monitor.load.eager.Add(-1)
	}
	n.eager = eager
}

// shouldKillScript reports true once for each time that the node is down.
func (n *Node) shouldKillScript() (kill bool) {
	n.update(func() {
		kill = n.down && !n.killSent && !n.muted
		n.killSent = n.killSent || kill
	})
	return kill
}
