package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/sentinel/failover"
)

// Rule names a promise that a run can break.
type Rule string

// The rules.
const (
	LostWrite    Rule = "lost write"
	StaleRead    Rule = "stale read"
	TwoMasters   Rule = "two masters in an epoch"
	BadRecord    Rule = "bad record"
	NeedlessLoss Rule = "needless loss"
	BetterCopy   Rule = "better copy passed over"
	Flapping     Rule = "flapping"
	Diverged     Rule = "diverged replica"
	Refused      Rule = "refused order"
	Stuck        Rule = "no convergence"
)

// Violation is a broken rule.
type Violation struct {
	Seed   uint64
	At     time.Duration
	Rule   Rule
	Detail string
}

func (v *Violation) Error() string {
	return fmt.Sprintf("seed %d at %v: %s: %s", v.Seed, v.At, v.Rule, v.Detail)
}

type checker struct {
	leader    *sentinel
	violation *Violation
	converged bool

	// acked is all that clients have been shown under the present promise. A new
	// promise begins when the group becomes Sync or accepts a loss, and binds
	// the masters from firstTerm on.
	acked     *write
	promise   int
	firstTerm uint64
	masters   map[uint64]group.RunID
	recorded  map[string]bool // every replication id that a record has held
	// requestedAt is when a new master was last asked for.
	requestedAt time.Duration
}

func (w *world) violate(rule Rule, format string, args ...any) {
	if w.violation == nil {
		w.violation = &Violation{At: w.now, Rule: rule, Detail: fmt.Sprintf(format, args...)}
	}
}

// members returns the live processes of the recorded set.
func (w *world) members(rec *group.Record) (live []*process) {
	for _, n := range w.nodes {
		if p := n.proc; p != nil && isMember(rec, p) {
			live = append(live, p)
		}
	}
	return live
}

func isMember(rec *group.Record, p *process) bool {
	return p.run == rec.Master.Run || rec.Set.Has(p.run)
}

// checkMembers is the invariant: every acknowledged write is on every member.
func (w *world) checkMembers() {
	if w.record.Durability != group.Sync {
		return
	}
	for _, n := range w.nodes {
		if p := n.proc; p != nil && !p.data.includes(w.acked) && isMember(w.record, p) {
			w.violate(LostWrite, "member %s, at offset %d, lacks the write acknowledged at %d", n.addr.Host, p.data.end(), w.acked.end())
		}
	}
}

// checkReply sees a reply reach its client. What a read shows counts as
// acknowledged too.
func (w *world) checkReply(p *process, r reply) {
	if r.data.end() > p.acked.end() {
		p.acked = r.data
	}
	if !w.promised(p) {
		return
	}
	if r.isWrite {
		w.stats.Writes++
	} else {
		w.stats.Reads++
	}
	switch {
	case !r.isWrite && r.promise == w.promise && !r.data.includes(r.known):
		w.violate(StaleRead, "%s answered from offset %d, without the write acknowledged at %d", p.addr.Host, r.data.end(), r.known.end())
	case r.data.includes(w.acked):
		w.acked = r.data
	case !w.acked.includes(r.data):
		w.violate(LostWrite, "%s acknowledged offset %d of another history", p.addr.Host, r.data.end())
	}
}

// promised reports whether p's replies fall under the promise. Those of a node
// that has never been enrolled do not, nor of a master from before the promise.
func (w *world) promised(p *process) bool {
	if w.record.Durability != group.Sync || p.sync == nil {
		return false
	}
	order := p.sync.Order()
	return order != nil && order.Enrolled && order.Term >= w.firstTerm
}

func (w *world) checkStance(p *process) {
	if p.sync.Stance() != group.StanceMaster {
		return
	}
	epoch := p.sync.Status(p.clock()).Epoch
	if other, taken := w.masters[epoch]; taken && other != p.run {
		w.violate(TwoMasters, "%s and %s in epoch %d", other, p.run, epoch)
	}
	w.masters[epoch] = p.run
}

func (w *world) checkCommit(old, next *group.Record) {
	w.stats.Commits++
	w.checkRecord(old, next)
	w.checkStorage(old, next)
	for _, branch := range next.History {
		w.recorded[branch.ID] = true
	}
	master := w.node(next.Master.Addr).proc
	promoted := next.Term != old.Term
	if promoted {
		w.stats.Promotions++
	}
	if old.Failover.Phase == group.Draining && next.Master.Run != old.Master.Run {
		w.checkHandOver(old.Master, next.Master)
	}
	if next.Failover.Phase == group.Relaying && old.Failover.Phase != group.Relaying {
		w.stats.Relays++
	}
	switch {
	case old.Durability != group.Sync && next.Durability == group.Sync:
		w.newPromise(next.Term)
		if master != nil && master.run == next.Master.Run {
			w.acked = master.acked
		}
	case promoted && old.Failover.Phase == group.Fencing && next.Failover.Lossy && old.Durability == group.Sync && len(next.Set.Replicas) == 0:
		if !old.Failover.Force && !old.Failover.Lossy {
			w.checkLoss(old, next)
		}
		w.stats.Lossy++
		w.newPromise(next.Term)
	}
}

// checkHandOver holds for async groups too: the target of a switchover has all
// that the master has acknowledged.
func (w *world) checkHandOver(from, to group.Node) {
	m, target := w.node(from.Addr).proc, w.node(to.Addr).proc
	if m != nil && m.run == from.Run && target != nil && target.run == to.Run && !target.data.includes(m.acked) {
		w.violate(LostWrite, "%s takes over at offset %d, without the write acknowledged at %d", to.Addr.Host, target.data.end(), m.acked.end())
	}
}

func (w *world) newPromise(term uint64) {
	w.acked, w.firstTerm = nil, term
	w.promise++
}

func (w *world) checkRecord(old, next *group.Record) {
	announced := next.Announced.Addr != old.Announced.Addr && old.Master.Run != ""
	switch {
	case next.Epoch < old.Epoch || next.Term < old.Term || next.Term > next.Epoch || next.Set.Version < old.Set.Version:
		w.violate(BadRecord, "an epoch or version fell")
	case next.Master.Addr != old.Master.Addr && next.Term == old.Term && old.Master.Run != "":
		w.violate(TwoMasters, "the master changed within epoch %d", next.Term)
	case old.Durability == group.Sync && next.Durability != group.Sync && !next.Settings.Async && !next.Failover.Lossy:
		w.violate(BadRecord, "the group stopped being sync")
	case announced && next.Failover.Cause != group.CauseByHand && w.node(next.Announced.Addr).priority == 0:
		w.violate(BadRecord, "%s was announced despite priority 0", next.Announced.Addr.Host)
	case slices.ContainsFunc(next.Replicas, func(n group.Node) bool { return n.Addr == next.Master.Addr }):
		w.violate(BadRecord, "the master is its own replica")
	}
}

func (w *world) awaitConvergence(deadline time.Duration) {
	problem := w.disorder()
	switch {
	case problem == "":
		w.converged = true
	case w.now > deadline:
		w.violate(Stuck, "%s; the leader says: %s", problem, w.leader.reason)
	default:
		if w.now > deadline-healLimit+operatorDelay {
			w.operate()
		}
		w.after(40*time.Millisecond, func() { w.awaitConvergence(deadline) })
	}
}

// operate does what the leader's reason asks of an operator, but only where the
// sentinels could not have known better.
func (w *world) operate() {
	switch reason := w.leader.reason; reason.Kind {
	case failover.NoMember:
		if len(w.members(w.record)) == 0 && !w.durable {
			w.ask(w.leader, group.Request{Force: true})
		}
	case failover.Stranger:
		if p := w.node(reason.Node).proc; p != nil && !w.recorded[p.replID] && !w.recorded[p.prevReplID] {
			others := slices.DeleteFunc(w.record.Nodes(), func(n group.Node) bool { return n.Addr == p.addr })
			if len(others) == 0 {
				w.ask(w.leader, group.Request{Force: true})
				return
			}
			p.obey(group.Step{Action: group.Follow, Run: p.run, Master: others[0].Addr})
		}
	}
}

// disorder says what keeps the group from being whole, or "".
func (w *world) disorder() string {
	rec := w.record
	m := w.node(rec.Master.Addr).proc
	switch {
	case rec.Changing() || rec.Announced.Addr != rec.Master.Addr:
		return "a change of master is under way"
	case m == nil || m.run != rec.Master.Run || !m.isMaster() || m.leaving || m.disk.failing:
		return "the master is not in place"
	case m.data == nil || m.acked != m.data || len(m.held) > 0:
		return "the master has not acknowledged all its writes"
	}
	for _, n := range w.nodes {
		p := n.proc
		_, known := rec.Node(n.addr)
		switch {
		case p == m:
		case p == nil || p.loading:
			return n.addr.Host + " is down"
		case !known && p.master != m.addr:
			// It never attached to a master, so nobody can know of it.
		case p.master != m.addr || !p.linkUp() || p.data != m.data:
			return n.addr.Host + " is not level with the master"
		case m.picket && n.picket && !n.disk.failing && !rec.Settings.Async && (rec.Durability != group.Sync || !rec.Set.Has(p.run)):
			return n.addr.Host + " is not in the set"
		case n.picket && p.sync.Enrolled() != rec.Durability.Ordered(), n.picket && p.sync.Guarded():
			return n.addr.Host + " lacks its order"
		}
	}
	return ""
}
