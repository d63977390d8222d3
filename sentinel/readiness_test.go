package sentinel

import (
	"strings"
	"testing"
	"time"

	"github.com/picket-ha/picket/election"
	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/sentinel/failover"
)

// scene is an async group with a node and a sentinel on each of the hosts a to c,
// as the follower on c sees it.
type scene struct {
	survey
	rec  *group.Record
	view failover.View
}

func newScene() *scene {
	s := &scene{cluster: election.Status{Cluster: "k", Leader: "b"}, self: "c", now: time.Unix(1e9, 0)}
	s.rec = group.NewRecord("it's", group.Addr{Host: "a", Port: 1}, group.DefaultSettings(2))
	s.rec.Version, s.rec.History = 1, group.History{{ID: "h"}}
	s.view = failover.View{Cluster: "k", Nodes: map[group.Addr]group.Observation{}}
	for _, host := range []string{"a", "b", "c"} {
		addr, info := group.Addr{Host: host, Port: 1}, &group.Info{Run: group.RunID(host), ReplID: "h", HasBacklog: true, Priority: 100}
		if host == "a" {
			s.rec.Master = info.Node(addr)
		} else {
			info.IsReplica, info.Master, info.LinkUp = true, s.rec.Master.Addr, true
			s.rec.Replicas = append(s.rec.Replicas, info.Node(addr))
		}
		s.view.Nodes[addr] = group.Observation{Health: group.Up, Info: info}
		s.members = append(s.members, election.Member{ID: group.SentinelID(host), Addr: group.Addr{Host: host, Port: 2}, Voter: true, Connected: true})
		s.rec.Watchers = append(s.rec.Watchers, group.Watcher{ID: group.SentinelID(host)})
	}
	return s
}

func (s *scene) set(health group.Health, hosts ...string) {
	for _, host := range hosts {
		s.view.Nodes[group.Addr{Host: host, Port: 1}] = group.Observation{Health: health}
	}
}

func TestReadiness(t *testing.T) {
	for want, change := range map[string]func(*scene){
		"async b:1":                          func(*scene) {},
		"async c:1":                          func(s *scene) { s.set(group.Unknown, "b") },
		"async b:1 sentinels-on-master-host": func(s *scene) { s.cluster.Leader, s.members[1].Connected = "a", false },
		"async no-quorum":                    func(s *scene) { s.rec.Settings.Quorum, s.members[0].Connected = 3, false },
		"async no-leader":                    func(s *scene) { s.members[1].Connected = false },
		"async no-majority":                  func(s *scene) { s.members[0].Connected, s.members[1].Connected = false, false },
		"async forming":                      func(s *scene) { s.cluster, s.members = election.Status{}, nil },
		"async paused":                       func(s *scene) { s.rec.PausedUntil = s.now.Add(time.Second) },
		"async changing":                     func(s *scene) { s.rec.Request = &group.Request{Cause: group.CauseRequested} },
		"async stock-in-charge":              func(s *scene) { s.rec.Stock = []group.StockSentinel{{}} },
		"unprotected no-good-replica":        func(s *scene) { s.set(group.Down, "b", "c") },
		"unprotected denied":                 func(s *scene) { s.set(group.Denied, "a", "b", "c") },
		"unprotected no-member":              func(s *scene) { s.rec.Durability, s.rec.Master.ID = group.Sync, "a" },
		"unprotected not-watched":            func(s *scene) { s.rec.Watchers, s.view.Nodes = s.rec.Watchers[:2], nil },
		"unprotected stranger": func(s *scene) {
			s.rec.Replicas = nil
			*s.view.Nodes[s.rec.Master.Addr].Info = group.Info{Run: "new", ReplID: "other", HasBacklog: true, Replicas: []group.Addr{{Host: "x", Port: 1}}}
		},
		"unprotected no-leader awaiting-master": func(s *scene) { s.cluster.Leader, s.rec.Replicas = "", nil; s.set(group.Down, "a") },
	} {
		s := newScene()
		change(s)
		g := describeGroup(s.rec, s.view, s.survey)
		got, r := []string{string(g.Protection)}, g.Readiness
		if r.Ready {
			got = append(got, r.Successor.String())
		}
		for _, o := range append(r.Obstacles, r.Risks...) {
			got = append(got, o.Kind)
			if o.Problem == "" || o.Remedy == "" || strings.Contains(o.Remedy, "it's") {
				t.Errorf("%s: %+v lacks a text, or has a name that is not quoted for a shell", want, o)
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("got %v, want %s", got, want)
		}
	}
}
