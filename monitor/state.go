package monitor

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/picket-ha/picket/internal/group"
)

// state is what a node's tasks have found. Node.mu guards it, and the methods
// in this file need that lock unless they say otherwise.
type state struct {
	obs      group.Observation
	changed  bool // OnChange is due
	localIP  string
	muted    bool
	acting   bool // this sentinel decides on the node
	punctual bool // hellos keep their period, however many nodes there are

	link       *link
	holder     holder
	nextHolder chan *link // a step that waits for the prober to be done
	sub        *subscription
	endSearch  context.CancelFunc

	// Times for judging silence. Zero is unset.
	aliveAt awake // the last valid reply or denial, or the start
	askedAt awake // the first PING or dial since then
	sentAt  awake // the PING that the link has yet to answer
	lostAt  awake // when the link was given up, while there is none

	answering bool // a valid PING and an INFO, and no sign of trouble since
	down      bool
	overdue   bool // the link has been silent for longer than patience
	broken    bool // the last connection ended from the node's side
	stale     bool // obs.Info predates a reconnect or a time of being down
	killSent  bool // SCRIPT KILL has been tried since the node went down

	problem       string // why the node is not answering
	denied        string // why it refuses PING or INFO
	deniedListen  string // why it refuses SUBSCRIBE
	deniedPublish string // why it refuses PUBLISH
	deniedStep    string // why it would refuse a step
	audited       group.RunID
	warning       string // the last one that an audit logged

	youngEnds        int // of subscriptions, in a row
	resubscribeAt    time.Time
	resubscribePaced bool // the next must first take its turn

	sampled    bool      // a new link has just answered, so the prober need only plan
	probeAt    time.Time // when the next routine probe is due
	probeAfter awake     // and the earliest that it may be sent

	eager      bool      // counted in load.eager
	infoWanted bool      // at once
	infoOwed   bool      // by infoDue
	changedAt  time.Time // when either was last set
	infoRead   time.Time // when obs.Info arrived
	infoDue    time.Time
	stirredAt  time.Time // when the node's role or replication link last changed
}

// holder is who uses the link.
type holder uint8

const (
	heldByNobody holder = iota
	heldByProber
	heldByStep   // which can start again on another link
	heldByChange // which must keep this one, as it has proved who answers
)

// update takes the lock to run change, derives the node's health, and then
// calls OnChange if that is due. It does nothing once the node is stopped.
func (n *Node) update(change func()) {
	n.mu.Lock()
	if n.ctx.Err() != nil {
		n.mu.Unlock()
		return
	}
	change()
	n.handOver()
	n.judge()
	notify := n.changed && n.cfg.OnChange != nil
	n.changed = false
	if notify {
		n.workers.Add(1)
		defer n.workers.Done()
	}
	n.mu.Unlock()
	if notify {
		n.cfg.OnChange()
	}
}

func (n *Node) judge() {
	health, problem := group.Up, ""
	switch lacks := cmp.Or(n.deniedStep, n.deniedListen, n.deniedPublish); {
	case n.down:
		health, problem = group.Down, n.problem
	case n.denied != "":
		health, problem = group.Denied, n.denied
	case !n.answering:
		health, problem = group.Unknown, n.problem
	case lacks != "":
		health, problem = group.Denied, lacks
	}
	if health != n.obs.Health {
		n.changed = true
		n.obs.DownSince = time.Time{}
		if health == group.Down {
			n.obs.DownSince = time.Now()
		}
	}
	n.obs.Health, n.obs.Problem, n.obs.Connected = health, problem, n.link != nil
}

// ask notes that the node is being given a chance to answer.
func (n *Node) ask() {
	if n.askedAt == 0 {
		n.askedAt = n.monitor.clock.now()
		n.obs.PingSent = time.Now()
	}
	n.setAlarm()
}

// alive notes a reply that restarts down-after.
func (n *Node) alive() {
	n.aliveAt, n.askedAt = n.monitor.clock.now(), 0
	n.obs.PingSent = time.Time{}
	n.killSent = false
}

// deadlines returns when the node is down, when its link is overdue, and when a
// reconnect has taken too long for it to stay Up.
func (n *Node) deadlines() (down, overdue, unknown awake) {
	down, overdue, unknown = untilKicked, untilKicked, untilKicked
	if n.askedAt != 0 && !n.down {
		// If we asked late, the node is not the one to blame.
		down = max(n.aliveAt, n.askedAt-2*n.pingPeriod()) + min(n.opts.downAfter, untilKicked/2)
	}
	if n.sentAt != 0 && !n.overdue {
		overdue = n.sentAt + n.opts.patience()
	}
	if n.lostAt != 0 && n.answering {
		unknown = n.lostAt + n.opts.patience()
	}
	return down, overdue, unknown
}

func (n *Node) setAlarm() {
	down, overdue, unknown := n.deadlines()
	if next := min(down, overdue, unknown); next == untilKicked {
		n.alarm.Stop()
	} else {
		n.alarm.Reset(next - n.monitor.clock.now())
	}
}

// onAlarm takes the lock. After a stall it finds that no deadline has come, and
// waits for the rest.
func (n *Node) onAlarm() {
	n.update(func() {
		now := n.monitor.clock.now()
		down, overdue, unknown := n.deadlines()
		if now >= unknown {
			n.answering = false
		}
		if now >= overdue {
			n.overdue, n.infoWanted, n.changedAt = true, true, time.Now()
			n.restartSearch()
		}
		if now >= down {
			n.markDown(cmp.Or(n.problem, fmt.Sprintf("no reply for %v", n.opts.downAfter)))
		}
		n.setAlarm()
	})
}

func (n *Node) markDown(problem string) {
	n.down, n.answering, n.stale = true, false, true
	n.problem, n.denied = problem, ""
	n.dropSubscription() // it may be half open
}

// deny notes a node that is alive, but refuses PING or INFO.
func (n *Node) deny(err error) {
	n.alive()
	n.obs.LastReply = time.Now()
	n.down, n.answering = false, false
	n.changed = n.changed || n.denied != err.Error()
	n.denied = err.Error()
	n.setAlarm()
}

// setLink replaces the link. l may be nil.
func (n *Node) setLink(l *link) {
	if n.link != nil && n.holder != heldByChange {
		n.link.close()
	}
	n.link, n.holder = l, heldByNobody
	n.sentAt, n.overdue, n.stale = 0, false, true
}

// dropLink gives up the link and looks for another. The node stays Up for now.
func (n *Node) dropLink() {
	n.setLink(nil)
	if n.lostAt == 0 {
		n.lostAt = n.monitor.clock.now()
	}
	n.problem = "reconnecting"
	n.setAlarm()
	n.restartSearch()
}

// loseLink is dropLink for a link that failed.
func (n *Node) loseLink() {
	n.broken = true
	n.dropLink()
}

// startAfresh forgets what was found for another process, or with other
// credentials.
func (n *Node) startAfresh() {
	n.audited, n.deniedStep, n.deniedListen, n.deniedPublish = "", "", "", ""
	n.youngEnds, n.resubscribeAt = 0, time.Time{}
	n.dropSubscription()
}

func (n *Node) wantInfo() {
	n.infoWanted, n.changedAt = true, time.Now()
	n.prober.Kick()
}

// oweInfo is wantInfo if that keeps to maxOwedInfoRate. If not, the INFO goes
// with the first PING after its turn.
func (n *Node) oweInfo() {
	n.changedAt = time.Now()
	if n.infoOwed || n.infoWanted {
		return
	}
	if turn := n.monitor.load.owedInfos.turn(maxOwedInfoRate); !turn.After(n.changedAt) {
		n.wantInfo()
	} else if n.infoOwed = true; turn.Before(n.infoDue) {
		n.infoDue = turn
	}
}

// recordInfo stores an INFO that was asked for at sent.
//
// Of two that were in flight together, on different connections, either may be
// the newer. The second to arrive is therefore dropped, and read again.
func (n *Node) recordInfo(info *group.Info, sent time.Time) {
	if sent.Before(n.infoRead) {
		n.wantInfo()
		return
	}
	if info.Master == nowhere {
		info.Master = n.cfg.Addr // both mean parked
	} else if _, err := group.ParseAddr(info.Master.String()); err != nil {
		info.Master = group.Addr{} // Redis takes any host and port 0, but a record does not
	}
	now, prev := time.Now(), n.obs.Info
	if prev != nil && prev.Run != info.Run {
		n.startAfresh()
	}
	if prev == nil || prev.Run != info.Run || prev.IsReplica != info.IsReplica || prev.Master != info.Master {
		n.obs.RoleSince, n.stirredAt = now, now
	} else if prev.LinkUp != info.LinkUp || prev.Loading != info.Loading {
		n.stirredAt = now
	}
	n.obs.Info, n.obs.InfoAt, n.infoRead = info, sent, now
	if sent.After(n.changedAt) {
		n.infoWanted, n.infoOwed = false, false
	}
	if !n.infoOwed {
		n.infoDue = n.monitor.clock.slotAfter(now, n.infoPeriod(), n.phase)
	}
	n.stale, n.changed = false, true
}
