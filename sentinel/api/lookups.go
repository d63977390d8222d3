package api

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/picket-ha/picket/internal/group"
)

func (s *Server) lookups() []spec {
	return withAliases([]spec{
		{Name: "get-master-addr-by-name", Arity: 3, Flags: public, Handler: s.masterAddr, Syntax: "<name>", Summary: "Return the host and port of a group's master."},
		{Name: "master", Arity: 3, Flags: public, Handler: s.ofGroup(s.master), Syntax: "<name>", Summary: "Describe a group's master."},
		{Name: "masters", Arity: 2, Flags: public, Handler: s.masters, Summary: "Describe the master of every group."},
		{Name: "replicas", Arity: 3, Flags: public, Handler: s.ofGroup(replicas), Syntax: "<name>", Summary: "Describe a group's replicas."},
		{Name: "sentinels", Arity: 3, Flags: public, Handler: s.ofGroup(sentinels), Syntax: "<name>", Summary: "Describe the other sentinels that watch a group."},
		{Name: "ckquorum", Arity: 3, Flags: public, Handler: s.ofGroup(s.checkQuorum), Syntax: "<name>", Summary: "Check that the sentinels could agree on a failover now."},
		{Name: "myid", Arity: 2, Flags: public, Handler: s.myID, Summary: "Return this sentinel's id."},
		{Name: "is-master-down-by-addr", Arity: 6, Flags: public, Handler: s.isMasterDown, Syntax: "<host> <port> <epoch> <id>", Summary: "Say whether this sentinel sees the master at an address down."},
		{Name: "info-cache", Arity: -3, Flags: admin, Handler: s.infoCache, Syntax: "<name> ...", Summary: "Return what is kept of each node's last INFO, and its age."},
		{Name: "pending-scripts", Arity: 2, Flags: admin, Handler: s.pendingScripts, Summary: "Describe the scripts that run or wait."},
	})
}

// aliases holds the second names of subcommands: Valkey's, and an old one.
var aliases = map[string]string{
	"get-master-addr-by-name": "get-primary-addr-by-name",
	"is-master-down-by-addr":  "is-primary-down-by-addr",
	"master":                  "primary",
	"masters":                 "primaries",
	"replicas":                "slaves",
}

func withAliases(specs []spec) []spec {
	for _, s := range specs {
		if alias, ok := aliases[s.Name]; ok {
			s.Name, s.Summary = alias, "The same as "+strings.ToUpper(s.Name)+"."
			specs = append(specs, s)
		}
	}
	return specs
}

// ofGroup is for a subcommand whose first argument names a group. h gets the
// arguments after that.
func (s *Server) ofGroup(h func(c *client, v View, args [][]byte)) handler {
	return func(c *client, args [][]byte) {
		if v, ok := s.backend.Group(string(args[2])); ok {
			h(c, v, args[3:])
		} else {
			c.conclude(ErrNoSuchGroup)
		}
	}
}

func (s *Server) masterAddr(c *client, args [][]byte) {
	v, ok := s.backend.Group(string(args[2]))
	if !ok {
		c.reply.NullArray()
		return
	}
	c.reply.Array(2)
	c.reply.BulkString(v.Record.Announced.Addr.Host)
	c.reply.BulkInt(int64(v.Record.Announced.Addr.Port))
}

func (s *Server) master(c *client, v View, _ [][]byte) {
	newEntries(&c.reply).master(v, s.backend.Self())
}

func (s *Server) masters(c *client, _ [][]byte) {
	views, self, e := s.groups(), s.backend.Self(), newEntries(&c.reply)
	c.reply.Array(len(views))
	for _, v := range views {
		e.master(v, self)
	}
}

func replicas(c *client, v View, _ [][]byte) {
	listed := slices.DeleteFunc(v.replicas(), func(n group.Node) bool {
		info := v.Seen[n.Addr].Info
		return info != nil && info.Hidden
	})
	e := newEntries(&c.reply)
	c.reply.Array(len(listed))
	for _, n := range listed {
		e.replica(v, n)
	}
}

func sentinels(c *client, v View, _ [][]byte) {
	e := newEntries(&c.reply)
	c.reply.Array(len(v.Peers))
	for _, p := range v.Peers {
		e.sentinel(v, p)
	}
}

func (s *Server) checkQuorum(c *client, v View, _ [][]byte) {
	self := s.backend.Self()
	usable, voters := 1, self.Voters
	for _, p := range v.Peers {
		if p.Seen.Health != group.Down && p.Seen.Health != group.Denied {
			usable++
		} else if p.Voter {
			voters--
		}
	}
	var problems []string
	if usable < v.Record.Settings.Quorum {
		problems = append(problems, "Not enough available Sentinels to reach the specified quorum for this master")
	}
	if !canAuthorize(v, self, voters) {
		problems = append(problems, "Not enough available Sentinels to reach the majority and authorize a failover")
	}
	for _, n := range v.Record.Nodes() {
		if seen := v.Seen[n.Addr]; seen.Health == group.Denied {
			problems = append(problems, fmt.Sprintf("%s refuses this Sentinel: %s", n.Addr, seen.Problem))
		}
	}
	if len(problems) > 0 {
		c.reply.Errorf("NOQUORUM %d usable Sentinels. %s", usable, strings.Join(problems, ". "))
		return
	}
	c.reply.Status(fmt.Sprintf("OK %d usable Sentinels. Quorum and failover authorization can be reached", usable))
}

func (s *Server) myID(c *client, _ [][]byte) { c.reply.BulkString(string(s.backend.Self().ID)) }

func (s *Server) role(c *client, _ [][]byte) {
	views := s.groups()
	c.reply.Array(2)
	c.reply.BulkString("sentinel")
	c.reply.Array(len(views))
	for _, v := range views {
		c.reply.BulkString(v.Record.Name)
	}
}

func (s *Server) infoCache(c *client, args [][]byte) {
	var views []View
	for _, name := range slices.Compact(slices.Sorted(slices.Values(texts(args[2:])))) {
		if v, ok := s.backend.Group(name); ok {
			views = append(views, v)
		}
	}
	w, now := &c.reply, time.Now()
	w.Array(2 * len(views))
	for _, v := range views {
		nodes := append([]group.Node{v.master()}, v.replicas()...)
		w.BulkString(v.Record.Name)
		w.Array(len(nodes))
		for _, n := range nodes {
			seen := v.Seen[n.Addr]
			w.Array(2)
			w.Int(millisSince(seen.InfoAt, now))
			if seen.Info == nil {
				w.Null()
			} else {
				w.Bulk(nodeInfo(seen.Info))
			}
		}
	}
}

func (s *Server) pendingScripts(c *client, _ [][]byte) {
	jobs, w := s.notifier.Jobs(), &c.reply
	now := time.Now()
	w.Array(len(jobs))
	for _, j := range jobs {
		state, clock, millis := "scheduled", "run-delay", max(j.Start.Sub(now).Milliseconds(), 0)
		if j.Running {
			state, clock, millis = "running", "run-time", millisSince(j.Start, now)
		}
		w.Map(5)
		w.BulkString("argv")
		w.Strings(j.Argv...)
		w.BulkString("flags")
		w.BulkString(state)
		w.BulkString("pid")
		w.BulkInt(int64(j.PID))
		w.BulkString(clock)
		w.BulkInt(millis)
		w.BulkString("retry-num")
		w.BulkInt(int64(j.Tries))
	}
}
