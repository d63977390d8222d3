package site

import (
	"maps"
	"slices"
	"sync"

	"github.com/picket-ha/picket/internal/status"
	"github.com/picket-ha/picket/internal/web"
	"github.com/picket-ha/picket/notify"
)

// tally counts the changes of master since the sentinel started.
type tally struct {
	mu      sync.Mutex
	byGroup map[string]changes
}

// changes is the tally of one group.
type changes struct {
	count, lossy int
	last         status.Millis
}

func (t *tally) add(e status.Entry) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch f := e.Failover; {
	case e.Type == string(notify.Unmonitor):
		delete(t.byGroup, e.Group)
	case f != nil && (f.To != f.From || f.Lossy):
		c := t.byGroup[e.Group]
		c.count, c.last = c.count+1, f.Took
		if f.Lossy {
			c.lossy++
		}
		t.byGroup[e.Group] = c
	}
}

// scrape is what the metrics are read from.
type scrape struct {
	status.Cluster
	byGroup map[string]changes
}

func (t *tally) scrape(c status.Cluster) *scrape {
	t.mu.Lock()
	defer t.mu.Unlock()
	return &scrape{c, maps.Clone(t.byGroup)}
}

type metric = web.Metric[*scrape]

// metrics has no label for a node, so that the series neither grow with the
// replicas nor change at a failover.
func metrics() []metric {
	voters := func(counts func(status.Sentinel) bool) func(*scrape) float64 {
		return func(s *scrape) float64 {
			return count(s.Sentinels, func(m status.Sentinel) bool { return m.Voter && counts(m) })
		}
	}
	return slices.Concat([]metric{
		web.Single("picket_sentinel_has_leader", "Whether this sentinel knows of a Raft leader.", func(s *scrape) float64 { return web.Flag(s.Leader != "") }),
		web.Single("picket_sentinel_is_leader", "Whether this sentinel is the Raft leader.", func(s *scrape) float64 { return web.Flag(s.Leader == s.Self) }),
		web.Single("picket_sentinel_raft_term", "The Raft term, which grows with each election.", func(s *scrape) float64 { return float64(s.Term) }),
		web.Single("picket_sentinel_voters", "Sentinels that vote.", voters(func(status.Sentinel) bool { return true })),
		web.Single("picket_sentinel_voters_up", "Voters that this sentinel reaches, itself included.", voters(func(m status.Sentinel) bool { return m.Up })),
		web.Single("picket_sentinel_groups", "Groups that this sentinel watches.", func(s *scrape) float64 { return float64(len(s.Groups)) }),
	}, groupMetrics(), clusterMetrics())
}

func groupMetrics() []metric {
	byGroup := func(name, help string, value func(*status.Group, changes) float64) metric {
		return metric{Name: "picket_group_" + name, Help: help, Labels: []string{"group"}, Read: func(s *scrape, add web.Sample) {
			for i := range s.Groups {
				g := &s.Groups[i]
				add(value(g, s.byGroup[g.Name]), g.Name)
			}
		}}
	}
	nodes := func(role status.Role, counts func(status.Node) bool) func(*status.Group, changes) float64 {
		return func(g *status.Group, _ changes) float64 {
			return count(g.Nodes, func(n status.Node) bool { return n.Role == role && counts(n) })
		}
	}
	isUp := func(n status.Node) bool { return n.State == status.Up }
	return []metric{
		byGroup("protected", "Whether a replica keeps up with the master.", func(g *status.Group, _ changes) float64 { return web.Flag(g.Protection != status.Unprotected) }),
		byGroup("epoch", "Grows with each attempt to change the master.", func(g *status.Group, _ changes) float64 { return float64(g.Epoch) }),
		byGroup("failover_ready", "Whether a failover would work now.", func(g *status.Group, _ changes) float64 { return web.Flag(g.Readiness.Ready) }),
		byGroup("master_up", "Whether the master answers this sentinel.", nodes(status.Master, isUp)),
		byGroup("replicas", "Known replicas.", nodes(status.Replica, func(status.Node) bool { return true })),
		byGroup("replicas_up", "Replicas that answer and follow the master.", nodes(status.Replica, isUp)),
		byGroup("in_sync_replicas", "Replicas that hold every acknowledged write.", nodes(status.Replica, func(n status.Node) bool { return n.InSync })),
		byGroup("replica_lag_bytes", "The most that a replica has yet to acknowledge.", func(g *status.Group, _ changes) (most float64) {
			for _, n := range g.Nodes {
				if n.Lag != nil {
					most = max(most, float64(*n.Lag))
				}
			}
			return most
		}),
		byGroup("failovers_total", "Changes of master, planned ones included.", func(_ *status.Group, c changes) float64 { return float64(c.count) }),
		byGroup("lossy_failovers_total", "Those that gave a sync group a master from outside its in-sync set.", func(_ *status.Group, c changes) float64 { return float64(c.lossy) }),
		byGroup("last_failover_seconds", "How long the latest took, or 0.", func(_ *status.Group, c changes) float64 { return float64(c.last) / 1000 }),
	}
}

func count[T any](items []T, counts func(T) bool) (n float64) {
	for _, item := range items {
		n += web.Flag(counts(item))
	}
	return n
}
