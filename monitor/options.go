package monitor

import (
	"maps"
	"strings"
	"sync/atomic"
	"time"

	"github.com/picket-ha/picket/internal/group"
)

const (
	minPingPeriod      = time.Millisecond
	maxUsualPingPeriod = time.Second
	minInfoPeriod      = time.Second
	maxInfoPeriod      = 10 * time.Second
	minPatience        = 25 * time.Millisecond
	maxPatience        = time.Second
)

// options are a node's settings at one time. They are never changed.
type options struct {
	downAfter  time.Duration
	onCrash    bool
	user, pass string
	renames    map[string]string // keys in upper case
}

func newOptions(s group.Settings, renames map[string]string) *options {
	o := &options{downAfter: s.DownAfter, onCrash: s.FailoverOnCrash, user: s.AuthUser, pass: s.AuthPass}
	if len(renames) > 0 {
		o.renames = make(map[string]string, len(renames))
	}
	for usual, actual := range renames {
		o.renames[strings.ToUpper(usual)] = actual
	}
	return o
}

// holds reports whether o is surely what newOptions would return.
func (o *options) holds(s group.Settings, renames map[string]string) bool {
	return o.downAfter == s.DownAfter && o.onCrash == s.FailoverOnCrash && o.user == s.AuthUser && o.pass == s.AuthPass &&
		maps.Equal(o.renames, renames)
}

// sameDialect reports whether a connection opened under p suits o too.
func (o *options) sameDialect(p *options) bool {
	return o.user == p.user && o.pass == p.pass && maps.Equal(o.renames, p.renames)
}

// name returns what the node calls a command.
func (o *options) name(usual string) string {
	if actual, ok := o.renames[usual]; ok {
		return actual
	}
	return usual
}

// auth returns the command that logs in, or nil if there are no credentials.
func (o *options) auth() command {
	switch {
	case o.user != "":
		return command{"AUTH", o.user, o.pass}
	case o.pass != "":
		return command{"AUTH", o.pass}
	}
	return nil
}

// pingPeriod is a tenth of down-after, and at most a second. Where that would pass
// maxPingRate, it grows to as much as a quarter of down-after, or a third for a
// replica. It needs the lock.
func (n *Node) pingPeriod() time.Duration {
	usual := clamp(n.opts.downAfter/10, minPingPeriod, maxUsualPingPeriod)
	period := n.monitor.load.stretch(usual, maxPingRate)
	if info := n.obs.Info; period > usual && info != nil && info.IsReplica {
		return max(usual, min(2*period, n.opts.downAfter/3))
	}
	return max(usual, min(period, n.opts.downAfter/4))
}

// infoPeriod needs the lock. It stays well under [group.OrphanAfter], for INFO is
// how the leader learns that a picket node is due an order. A stock replica that
// has its link has less to tell.
func (n *Node) infoPeriod() time.Duration {
	usual := clamp(n.opts.downAfter/3, minInfoPeriod, maxInfoPeriod)
	longest := group.OrphanAfter / 2
	if info := n.obs.Info; info.Picket == nil && info.LinkUp {
		longest *= 2
	}
	return min(n.monitor.load.stretch(usual, maxInfoRate), longest)
}

// patience is how long a reply may take before another connection is tried.
func (o *options) patience() time.Duration {
	return clamp(o.downAfter/4, minPatience, maxPatience)
}

func clamp(d, lo, hi time.Duration) time.Duration { return min(max(d, lo), hi) }

// Rates per second that all nodes together should keep to. They stretch the
// quick schedules only when hundreds of nodes are on them at once.
const (
	maxRedialRate      = 250
	maxEagerInfoRate   = 100
	maxOwedInfoRate    = 100
	maxResubscribeRate = 100 // to stock nodes
	maxInfoRate        = 100
	maxAuditRate       = 200
	maxOpenAuditRate   = 10 // of nodes that need no password
	maxPingRate        = 1000
	maxHelloRate       = 50
)

// How many connections all nodes together may have open besides their two each.
const (
	maxBriefAttempts = 128
	maxSpareAttempts = 32
	maxAudits        = 32
)

// load counts what shares those limits.
type load struct {
	nodes    atomic.Int64
	seeking  atomic.Int64
	eager    atomic.Int64  // nodes on the eager INFO schedule
	attempts atomic.Int64  // brief ones
	spares   atomic.Int64  // patient attempts beside an overdue link
	audits   chan struct{} // holds a token for each

	newcomers                  newcomers
	owedInfos, resubscriptions pacer
}

// resubscription returns when to restore a subscription. A crash is seen late
// until then, so even if all have ended none waits more than 10 s.
func (l *load) resubscription() time.Time {
	const longest = 10
	return l.resubscriptions.turn(max(maxResubscribeRate, time.Duration(l.nodes.Load())/longest))
}

// share returns the period at which each of count nodes may do a thing, if all
// together may do it rate times a second.
func share(count *atomic.Int64, rate time.Duration) time.Duration {
	return time.Duration(count.Load()) * time.Second / rate
}

// stretch returns the period for a thing that every node does: the least
// multiple of usual that keeps to rate. A schedule then stays as it is while
// nodes come and go.
func (l *load) stretch(usual, rate time.Duration) time.Duration {
	return usual * max(1, (share(&l.nodes, rate)+usual-1)/usual)
}
