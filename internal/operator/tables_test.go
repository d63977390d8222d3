package operator

import (
	"fmt"
	"strings"
	"testing"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/status"
)

func healthy(name string) status.Group {
	master, replica := group.Addr{Host: "m", Port: 1}, group.Addr{Host: "r", Port: 1}
	return status.Group{
		Name: name, Master: master, Protection: status.Sync, Phase: group.Steady, Quorum: 1, Watchers: 1,
		Nodes: []status.Node{
			{Addr: master, Role: status.Master, State: status.Up, Picket: true, InSync: true},
			{Addr: replica, Role: status.Replica, State: status.Up, Picket: true, InSync: true, Lag: new(int64(1_250_000))},
		},
		Readiness: status.Readiness{Ready: true, Successor: replica},
	}
}

func clusterOf(groups ...status.Group) status.Cluster {
	return status.Cluster{ID: "c", Leader: "s", Sentinels: []status.Sentinel{{ID: "s", Voter: true, Up: true}}, Groups: groups}
}

func TestOfManyGroupsTheTroubledComeFirst(t *testing.T) {
	c := clusterOf()
	for i := range 100 {
		g := healthy(fmt.Sprint("g", i))
		g.Nodes[1].InSync = i >= 50
		c.Groups = append(c.Groups, g)
	}
	c.Groups[99].Readiness = status.Readiness{Obstacles: []status.Obstacle{{Kind: "paused", Problem: "it is paused", Remedy: "resume"}}}
	text := new(Tool).tables(answer{Cluster: c}, false)
	if strings.Count(text, "PRIORITY") != maxDetailed || !strings.HasPrefix(strings.Split(text, "\n\n")[1], "g99: sync") ||
		!strings.Contains(text, "no: paused") || !strings.Contains(text, "1.2 MB") || !strings.HasSuffix(text, "1 of 100 groups could not fail over now.\n") {
		t.Errorf("got\n%s", text)
	}
}

func TestOtherPeoplesTextStaysText(t *testing.T) {
	const odd = "\x1b[2J\u009b\nforged"
	g := healthy(odd)
	g.Wait, g.Nodes[1].Problem, g.Readiness.Risks = odd, odd, []status.Obstacle{{Problem: odd, Remedy: odd}}
	c := clusterOf(g)
	c.Version, c.Sentinels[0].Problem = odd, odd
	e := status.Entry{Type: odd, Text: odd, Reason: odd, Failover: &status.Failover{Steps: []status.Step{{Name: odd}}}}
	tool := new(Tool)
	text := tool.tables(answer{Cluster: c}, false) + tool.overview(c.Groups) + tool.entry(e) + jsonLine(c) + jsonLine(e)
	if strings.ContainsAny(text, "\x1b\u009b") || strings.Contains(text, "\nforged") {
		t.Errorf("got %q", text)
	}
}

func TestWholeAsksForMoreThanReady(t *testing.T) {
	if !whole(clusterOf(healthy("g"))) || ready(clusterOf()) {
		t.Error("a healthy group is whole, and no group at all is not ready")
	}
	for name, spoil := range map[string]func(*status.Cluster){
		"a sentinel is down":       func(c *status.Cluster) { c.Sentinels[0].Up = false },
		"a sentinel has no vote":   func(c *status.Cluster) { c.Sentinels[0].Voter = false },
		"a replica is loading":     func(c *status.Cluster) { c.Groups[0].Nodes[1].State = status.Loading },
		"a replica is no member":   func(c *status.Cluster) { c.Groups[0].Nodes[1].InSync = false },
		"the group is yet to sync": func(c *status.Cluster) { c.Groups[0].Enrolling = true },
	} {
		c := clusterOf(healthy("g"))
		if spoil(&c); whole(c) || !ready(c) {
			t.Errorf("%s: whole is %v, and ready %v", name, whole(c), ready(c))
		}
	}
}
