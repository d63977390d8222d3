package sentinel

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/picket-ha/picket/election"
	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/status"
	"github.com/picket-ha/picket/internal/terminal"
	"github.com/picket-ha/picket/sentinel/failover"
)

// readiness says whether the group could fail over now. That takes sentinels that
// can agree, and a plan that finds a new master. g has all but its readiness.
func (v survey) readiness(rec *group.Record, view failover.View, g status.Group) (r status.Readiness) {
	r.Obstacles = v.disagreement(rec, g)
	switch {
	case rec.Deferred():
		r.Obstacles = []status.Obstacle{{
			Kind: "stock-in-charge", Problem: "stock sentinels are in charge, and picket cannot answer for them",
			Remedy: "ask them with SENTINEL CKQUORUM; picket takes over once they can no longer elect a leader",
		}}
	case v.cluster.Cluster == "":
	case len(view.Nodes) == 0 && !rec.WatchedBy(v.self):
		r.Obstacles = append(r.Obstacles, status.Obstacle{
			Kind: "not-watched", Problem: "this sentinel does not watch the group, and so cannot tell",
			Remedy: fmt.Sprintf("ask the leader, or have all sentinels watch it: picket group add %s %s --quorum %d", terminal.ShellWord(rec.Name), terminal.ShellWord(g.Master.String()), g.Quorum),
		})
	default:
		successor, reason := failover.Rehearse(rec, view, v.now)
		switch {
		case rec.Changing() && (!successor.IsZero() || !reason.Obstacle()) || rec.Changing() && rec.Failover.Phase != group.Fencing:
			r.Obstacles = append(r.Obstacles, status.Obstacle{Kind: status.Changing, Problem: "the master is being changed", Remedy: "wait for that to end"})
		case successor.IsZero():
			r.Obstacles = append(r.Obstacles, obstacleOf(reason, g, v.now))
		case len(r.Obstacles) == 0:
			r.Ready, r.Successor, r.Risks = true, successor, v.hostRisks(rec, successor)
		}
	}
	return r
}

// disagreement returns what would keep the sentinels from deciding on a failover.
func (v survey) disagreement(rec *group.Record, g status.Group) (obstacles []status.Obstacle) {
	if v.cluster.Cluster == "" && rec.Durability == group.Sync {
		return []status.Obstacle{{
			Kind: "forming", Problem: "this sentinel has not joined the sentinels that the nodes belong to, which takes a majority of those",
			Remedy: "ask one of them; if too many are gone for good, use picket recover on a survivor",
		}}
	}
	if v.cluster.Cluster == "" {
		return []status.Obstacle{{
			Kind: "forming", Problem: "this sentinel has not found the others yet",
			Remedy: fmt.Sprintf("start at least %d sentinels for this group, and check that they reach its master and each other", rec.Settings.Quorum),
		}}
	}
	if _, present := leaderOf(v.cluster, v.members); !present {
		obstacles = append(obstacles, noMajority(v.members))
	}
	if g.WatchersUp < g.Quorum && (len(obstacles) == 0 || g.Watchers < g.Quorum) {
		remedy := "start the sentinels that are down"
		if g.Watchers < g.Quorum {
			remedy = "have more sentinels watch it"
		}
		obstacles = append(obstacles, status.Obstacle{
			Kind:    string(failover.NoQuorum),
			Problem: fmt.Sprintf("the quorum is %d, but only %d of the group's %d sentinels are up", g.Quorum, g.WatchersUp, g.Watchers),
			Remedy:  fmt.Sprintf("%s, or lower the quorum: picket group set %s quorum %d", remedy, terminal.ShellWord(g.Name), max(g.WatchersUp, 1)),
		})
	}
	return obstacles
}

func noMajority(members []election.Member) status.Obstacle {
	var voters int
	var missing []string
	for _, m := range members {
		if m.Voter {
			voters++
		}
		if m.Voter && !m.Connected {
			missing = append(missing, m.Addr.String())
		}
	}
	if up := voters - len(missing); 2*up <= voters {
		slices.Sort(missing)
		return status.Obstacle{
			Kind:    "no-majority",
			Problem: fmt.Sprintf("this sentinel reaches %d of %d, itself included, and a failover takes %d", up, voters, voters/2+1),
			Remedy:  fmt.Sprintf("start or reconnect %s; only if their state is gone for good, use picket recover", strings.Join(missing, ", ")),
		}
	}
	return status.Obstacle{Kind: "no-leader", Problem: "the sentinels have no leader", Remedy: "an election takes under a second; if this lasts, read their logs"}
}

// obstacleOf puts the reason for which a rehearsal failed into an operator's terms.
func obstacleOf(reason failover.Reason, g status.Group, now time.Time) status.Obstacle {
	o := status.Obstacle{Kind: string(cmp.Or(reason.Kind, failover.AwaitingMaster)), Problem: reason.String(), Remedy: "wait, and look again"}
	name, replicas := terminal.ShellWord(g.Name), g.Nodes[1:]
	denied := slices.IndexFunc(g.Nodes, func(n status.Node) bool { return n.State == status.Denied })
	switch {
	case reason.Kind == failover.Paused:
		o.Problem = fmt.Sprintf("failover is paused for another %s", g.PausedUntil.Sub(now).Round(time.Second))
		o.Remedy = "end the pause: picket group resume " + name
	case denied >= 0:
		o.Kind, o.Problem = string(failover.Denied), failover.Reason{Kind: failover.Denied, Node: g.Nodes[denied].Addr, Detail: g.Nodes[denied].Problem}.String()
		o.Remedy = "correct the group's auth-user and auth-pass, or that user's permissions on the node"
	case len(replicas) == 0 && g.Nodes[0].State == status.Stranger:
		o.Kind, o.Problem = string(failover.Stranger), fmt.Sprintf("the only known node, %s, seems to belong to another deployment", g.Master)
		o.Remedy = fmt.Sprintf("if it is this group's, accept it: picket switchover %s --force; if not, correct the address in the sentinel monitor line", name)
	case len(replicas) == 0 && g.Nodes[0].State != status.Up:
		o.Kind, o.Problem = string(failover.AwaitingMaster), fmt.Sprintf("the master %s does not answer, and no replica is known", g.Master)
		o.Remedy = "start it, or correct the address in the sentinel monitor line"
	case len(replicas) == 0:
		o.Kind, o.Problem = string(failover.NoGoodReplica), "the master has no replica"
		o.Remedy = fmt.Sprintf("start one, with: replicaof %s %d", g.Master.Host, g.Master.Port)
	case reason.Kind == failover.NoMember && g.Nodes[0].State == status.Up:
		o.Problem = "no replica that answers is in the in-sync set" + unfitness(replicas)
		o.Remedy = "start a replica, or let one catch up: it joins the set by itself"
	case reason.Kind == failover.NoMember:
		o.Problem = "no member of the in-sync set answers" + unfitness(slices.DeleteFunc(slices.Clone(g.Nodes), func(n status.Node) bool { return !n.InSync }))
		o.Remedy = fmt.Sprintf("bring a member back, or accept the loss of writes: picket switchover %s --force", name)
	case reason.Kind == failover.NoGoodReplica:
		o.Problem = "no replica can be promoted" + unfitness(replicas)
		o.Remedy = "have a replica running, linked to the master, with a replica-priority above 0"
	case reason.Kind == failover.Stranger:
		o.Problem = fmt.Sprintf("%s belongs to another deployment, or to other sentinels", reason.Node)
		o.Remedy = "if its data may go, make it a replica of this group's master; nodes whose sentinels are gone are taken over after a minute"
	case reason.Kind == failover.Healthy:
		o.Problem = "the sentinels are still finding the group's nodes"
	}
	return o
}

// unfitness lists what is amiss with nodes, as an afterthought to a sentence.
func unfitness(nodes []status.Node) string {
	var faults []string
	for _, n := range nodes {
		switch {
		case n.State == status.Unknown:
			faults = append(faults, fmt.Sprintf("%s does not answer", n.Addr))
		case n.State == status.Denied || n.State == status.Stranger:
			faults = append(faults, fmt.Sprintf("%s: %s", n.Addr, n.Problem))
		case n.State != status.Up:
			faults = append(faults, fmt.Sprintf("%s is %s", n.Addr, n.State))
		case n.Priority == 0:
			faults = append(faults, fmt.Sprintf("%s has replica-priority 0", n.Addr))
		}
	}
	if len(faults) == 0 {
		return ""
	}
	return " (" + strings.Join(faults, ", ") + ")"
}

// hostRisks says what would be missing if the master's whole host were lost.
// Hosts are compared as they are written, and loopback is taken for a trial.
func (v survey) hostRisks(rec *group.Record, successor group.Addr) (risks []status.Obstacle) {
	host := rec.Master.Addr.Host
	if ip, err := netip.ParseAddr(host); host == "localhost" || err == nil && ip.IsLoopback() {
		return nil
	}
	var voters, votersLeft, watchersLeft int
	for _, m := range v.members {
		survives := m.Connected && m.Addr.Host != host
		if m.Voter {
			voters++
		}
		if m.Voter && survives {
			votersLeft++
		}
		if survives && rec.WatchedBy(m.ID) {
			watchersLeft++
		}
	}
	if 2*votersLeft <= voters || watchersLeft < rec.Settings.Quorum {
		risks = append(risks, status.Obstacle{
			Kind: "sentinels-on-master-host", Problem: fmt.Sprintf("if the whole host %s were lost, too few sentinels would be left", host),
			Remedy: "keep a majority of the sentinels, and the quorum, up on other hosts",
		})
	}
	if successor.Host == host && !slices.ContainsFunc(rec.Replicas, func(n group.Node) bool { return n.Addr.Host != host }) {
		risks = append(risks, status.Obstacle{
			Kind: "replicas-on-master-host", Problem: fmt.Sprintf("if the whole host %s were lost, no replica would be left", host),
			Remedy: "run a replica on another host",
		})
	}
	return risks
}
