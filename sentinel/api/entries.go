package api

import (
	"cmp"
	"strings"
	"time"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/resp"
)

// entries writes the descriptions of masters, replicas and sentinels.
//
// Their fields are Sentinel's, in its order, for some tools read them by
// position. picket's own come last and start with "picket-". Every value is a
// bulk string, in RESP3 too.
type entries struct {
	out    *resp.Writer
	now    time.Time
	fields resp.Writer // of the entry being built
	count  int
}

func newEntries(out *resp.Writer) *entries { return &entries{out: out, now: time.Now()} }

func (e *entries) text(name, value string) {
	e.count++
	e.fields.BulkString(name)
	e.fields.BulkString(value)
}

func (e *entries) number(name string, n int64) {
	e.count++
	e.fields.BulkString(name)
	e.fields.BulkInt(n)
}

func (e *entries) optional(name, value string) {
	if value != "" {
		e.text(name, value)
	}
}

func (e *entries) age(name string, t time.Time) { e.number(name, millisSince(t, e.now)) }

// millisSince gives 0 for what has not happened.
func millisSince(t, now time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return max(now.Sub(t).Milliseconds(), 0)
}

func (e *entries) end() {
	e.out.Map(e.count)
	e.out.Buf = append(e.out.Buf, e.fields.Buf...)
	e.fields.Buf, e.count = e.fields.Buf[:0], 0
}

// instance is what the three kinds of entry begin with.
type instance struct {
	kind, name, runID string
	addr              group.Addr
	seen              group.Observation
	odownSince        time.Time
	failoverState     string
	// lastFlag follows the flags that all kinds have.
	lastFlag string
}

func (i instance) flags() string {
	var flags []string
	add := func(flag string, set bool) {
		if set {
			flags = append(flags, flag)
		}
	}
	add("s_down", i.seen.Health == group.Down)
	add("o_down", !i.odownSince.IsZero())
	add(i.kind, true)
	add("disconnected", !i.seen.Connected)
	add(i.lastFlag, i.lastFlag != "")
	return strings.Join(flags, ",")
}

func (e *entries) begin(v View, i instance) {
	e.text("name", i.name)
	e.text("ip", i.addr.Host)
	e.number("port", int64(i.addr.Port))
	e.text("runid", i.runID)
	e.text("flags", i.flags())
	e.number("link-pending-commands", bit(!i.seen.PingSent.IsZero()))
	e.number("link-refcount", 1)
	e.optional("failover-state", i.failoverState)
	e.age("last-ping-sent", i.seen.PingSent)
	e.age("last-ok-ping-reply", cmp.Or(i.seen.LastOK, v.Since))
	e.age("last-ping-reply", cmp.Or(i.seen.LastReply, i.seen.LastOK, v.Since))
	if i.seen.Health == group.Down {
		e.age("s-down-time", i.seen.DownSince)
	}
	if !i.odownSince.IsZero() {
		e.age("o-down-time", i.odownSince)
	}
	e.number("down-after-milliseconds", v.Record.Settings.DownAfter.Milliseconds())
}

func bit(b bool) int64 {
	if b {
		return 1
	}
	return 0
}

func roleName(isReplica bool) string {
	if isReplica {
		return "slave"
	}
	return "master"
}

// beginNode is begin for a master or a replica.
func (e *entries) beginNode(v View, n group.Node, i instance) {
	i.addr, i.runID, i.seen = n.Addr, string(n.Run), v.Seen[n.Addr]
	reported := i.kind
	if info := i.seen.Info; info != nil {
		i.runID, reported = string(info.Run), roleName(info.IsReplica)
	}
	e.begin(v, i)
	e.age("info-refresh", i.seen.InfoAt)
	e.text("role-reported", reported)
	e.age("role-reported-time", cmp.Or(i.seen.RoleSince, v.Since))
}

func (e *entries) master(v View, self Self) {
	r, master := v.Record, v.master()
	i := instance{kind: "master", name: r.Name, failoverState: v.failoverState()}
	if v.odown() {
		i.odownSince = v.ODownSince
	}
	if i.failoverState != "" {
		i.lastFlag = "failover_in_progress"
	}
	e.beginNode(v, master, i)
	e.number("config-epoch", int64(r.Announced.Epoch))
	e.number("num-slaves", int64(len(v.replicas())))
	e.number("num-other-sentinels", int64(len(v.Peers)))
	e.number("quorum", int64(r.Settings.Quorum))
	e.number("failover-timeout", r.Settings.FailoverTimeout.Milliseconds())
	e.number("parallel-syncs", int64(r.Settings.ParallelSyncs))
	e.optional("notification-script", v.Local.Scripts.Notification)
	e.optional("client-reconfig-script", v.Local.Scripts.ClientReconfig)

	inSync := make([]string, len(r.Set.Replicas))
	for i, n := range r.Set.Replicas {
		inSync[i] = n.Addr.String()
	}
	e.text("picket-durability", string(r.Durability))
	e.text("picket-in-sync", strings.Join(inSync, ","))
	e.number("picket-epoch", int64(r.Epoch))
	e.text("picket-phase", string(r.Failover.Phase))
	e.text("picket-wait", v.Wait)
	e.number("picket-pause-left", max(r.PausedUntil.Sub(e.now).Milliseconds(), 0))
	e.number("picket-failover-on-crash", bit(r.Settings.FailoverOnCrash))
	e.text("picket-in-charge", kindName(r.Deferred()))
	e.text("picket-raft-leader", self.Leader.String())
	e.text("picket-problem", v.Seen[master.Addr].Problem)
	e.end()
}

func (e *entries) replica(v View, n group.Node) {
	i := instance{kind: "slave", name: n.Addr.String()}
	if n.Addr == v.Record.Master.Addr {
		i.lastFlag = "promoted"
	}
	e.beginNode(v, n, i)
	info := v.Seen[n.Addr].Info
	if info == nil || !info.IsReplica {
		info = &group.Info{Priority: group.DefaultPriority}
	}
	status := "err"
	if info.LinkUp {
		status = "ok"
	}
	e.number("master-link-down-time", info.LinkDown.Milliseconds())
	e.text("master-link-status", status)
	e.text("master-host", cmp.Or(info.Master.Host, "?"))
	e.number("master-port", int64(info.Master.Port))
	e.number("slave-priority", int64(info.Priority))
	e.number("slave-repl-offset", info.Offset)
	e.number("replica-announced", bit(!info.Hidden))

	e.number("picket-in-sync", bit(v.Record.Set.Has(n.Run)))
	e.text("picket-problem", v.Seen[n.Addr].Problem)
	e.end()
}

func (e *entries) sentinel(v View, p Peer) {
	i := instance{kind: "sentinel", name: string(p.ID), runID: string(p.ID), addr: p.Addr, seen: p.Seen}
	if p.MasterDown && v.sdown() {
		i.lastFlag = "master_down"
	}
	e.begin(v, i)
	e.age("last-hello-message", cmp.Or(p.Seen.LastOK, v.Since))
	e.text("voted-leader", "?")
	e.number("voted-leader-epoch", 0)

	e.number("picket-voter", bit(p.Voter))
	e.text("picket-kind", kindName(p.Stock))
	e.text("picket-problem", p.Seen.Problem)
	e.end()
}
