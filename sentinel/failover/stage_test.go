package failover

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/picket-ha/picket/internal/group"
)

// stage is a group whose nodes obey at once, unless they are down or frozen.
// Its master is m, at offset 1000 of the history "h".
type stage struct {
	t          *testing.T
	rec, kept  *group.Record
	view       View
	now        time.Time
	frozen     map[string]bool
	detached   bool
	transcript strings.Builder
}

func addr(name string) group.Addr { return group.Addr{Host: name, Port: 1} }

// newStage takes the replicas' names, and "sync" for a group of picket nodes.
func newStage(t *testing.T, words []string) *stage {
	s := &stage{t: t, now: time.Unix(1e9, 0), frozen: map[string]bool{}}
	s.view = View{Cluster: "c", Nodes: map[group.Addr]group.Observation{}, Since: s.now.Add(-time.Minute)}
	s.rec = group.NewRecord("g", addr("m"), group.DefaultSettings(2))
	s.rec.Version, s.rec.History = 1, group.History{{ID: "h"}}
	sync := words[0] == "sync"
	if sync {
		s.rec.Durability, s.rec.Set.Version, words = group.Sync, 1, words[1:]
	}
	for _, name := range append([]string{"m"}, words...) {
		info := group.Info{Run: group.RunID(name), Keys: 1, ReplID: "h", Offset: 1000, HasBacklog: true, BacklogStart: 500, Priority: 100}
		if sync {
			info.Picket = &group.Status{ID: group.NodeID(name), Stance: group.StanceMaster, Cluster: "c", Group: "g", Version: 1}
		}
		if name == "m" {
			s.rec.Master = info.Node(addr(name))
		} else {
			info.IsReplica, info.Master, info.LinkUp = true, addr("m"), true
			s.rec.Replicas = append(s.rec.Replicas, info.Node(addr(name)))
			s.command("node", []string{"m", "feeds=" + name})
			if sync {
				info.Picket.Stance = group.StanceReplica
			}
		}
		s.see(name, info)
	}
	if sync {
		s.rec.Set.Replicas = slices.Clone(s.rec.Replicas)
		s.view.Nodes[addr("m")].Info.Picket.Set = s.rec.Set
	}
	return s
}

func (s *stage) info(name string) group.Info {
	info := *s.view.Nodes[addr(name)].Info
	if info.Picket != nil {
		info.Picket = new(*info.Picket)
	}
	return info
}

func (s *stage) see(name string, info group.Info) {
	seen := s.view.Nodes[addr(name)]
	if seen.Info == nil || seen.Info.Run != info.Run || seen.Info.Master != info.Master {
		seen.RoleSince = s.now
	}
	seen.Health, seen.Info, seen.InfoAt, seen.LastOK = group.Up, &info, s.now, s.now
	s.view.Nodes[addr(name)] = seen
}

func (s *stage) command(verb string, args []string) {
	switch verb {
	case "node": // node NAME field=value...
		info := s.info(args[0])
		for _, arg := range args[1:] {
			s.set(&info, arg)
		}
		delete(s.frozen, args[0])
		s.see(args[0], info)
	case "down":
		seen := s.view.Nodes[addr(args[0])]
		seen.Health, seen.DownSince = group.Down, s.now
		s.view.Nodes[addr(args[0])] = seen
	case "freeze": // it answers nothing, but is not yet SDOWN
		s.frozen[args[0]] = true
	case "reports":
		s.view.Down = s.number(args[0])
	case "wait":
		s.now = s.now.Add(time.Duration(s.number(args[0])) * time.Millisecond)
	case "pause":
		s.rec.PausedUntil = s.now.Add(time.Duration(s.number(args[0])) * time.Millisecond)
	case "set": // the recorded in-sync replicas
		s.rec.Set.Replicas = s.nodes(args)
	case "want":
		info := s.info(s.rec.Master.Addr.Host)
		info.Picket.Want = &group.Set{Version: s.rec.Set.Version, Replicas: s.nodes(args)}
		s.see(s.rec.Master.Addr.Host, info)
	case "seed": // the record is new, and the config file names this node
		s.rec = group.NewRecord("g", addr(args[0]), s.rec.Settings)
	case "also-seed": // another sentinel's file names this node
		s.rec.Replicas = append(s.without(args[0]), group.Node{Addr: addr(args[0]), Seed: true})
	case "forget": // as SENTINEL RESET does
		s.now = s.now.Add(1)
		s.rec.Replicas, s.view.Pruned = s.without(args[0]), s.now
	case "detach": // the master stops listing its replicas, which its next INFO will show
		s.detached = true
	case "move": // move OLD NEW WITNESS: a node restarts at another address, and tells the witness
		moved, witness := s.info(args[0]), s.info(args[2])
		s.set(&moved, "restarted")
		s.see(args[1], moved)
		witness.Picket.Seekers = []group.Node{moved.Node(addr(args[1]))}
		s.see(args[2], witness)
	case "durability":
		s.rec.Settings.Async = args[0] == "async"
	case "shard":
		s.rec.Shard = true
	case "remember": // the record is kept, to be recovered later
		s.kept = s.rec
	case "recover":
		version := s.rec.Version
		s.rec = s.kept.Clone()
		s.rec.Version, s.rec.Recovered = version+100, true
	case "end":
		s.rec.Ended, s.view.Since = true, s.now
	case "cluster":
		s.view.Cluster = group.ClusterID(args[0])
	case "failover": // failover [force|TARGET]
		s.ask(strings.Join(args, ""))
	default:
		s.t.Fatalf("unknown command %q", verb)
	}
}

func (s *stage) without(name string) []group.Node {
	return slices.DeleteFunc(slices.Clone(s.rec.Replicas), func(n group.Node) bool { return n.Addr == addr(name) })
}

func (s *stage) ask(arg string) {
	req := group.Request{Force: arg == "force"}
	if arg != "" && !req.Force {
		req.Target = addr(arg)
	}
	if next, err := Ask(s.rec, s.view, req, s.now); err != nil {
		s.say("refused: %v", err)
	} else {
		s.commit(next)
	}
}

func (s *stage) nodes(names []string) (nodes []group.Node) {
	for _, name := range names {
		nodes = append(nodes, s.view.Nodes[addr(name)].Info.Node(addr(name)))
	}
	return nodes
}

func (s *stage) number(text string) int {
	n, err := strconv.Atoi(text)
	if err != nil {
		s.t.Fatal(err)
	}
	return n
}

func (s *stage) set(info *group.Info, arg string) {
	switch field, value, _ := strings.Cut(arg, "="); field {
	case "offset":
		info.Offset = int64(s.number(value))
	case "priority":
		info.Priority = s.number(value)
	case "keys":
		info.Keys = int64(s.number(value))
	case "history":
		info.ReplID, info.HasBacklog = value, true
	case "follows":
		info.IsReplica, info.Master, info.LinkUp, info.Syncing = true, addr(value), true, false
	case "feeds":
		info.Replicas = append(info.Replicas, addr(value))
	case "link-down":
		info.LinkUp, info.LinkDown = false, time.Duration(s.number(value))*time.Second
	case "promoted":
		promote(info)
	case "loading":
		info.Loading = true
	case "restored": // restored=HISTORY:OFFSET[:PREVIOUS:END], after a restart
		parts := append(strings.Split(value, ":"), "", "0")
		info.Loading, info.Keys, info.HasBacklog = false, 1, true
		info.ReplID, info.Offset, info.PrevReplID, info.PrevEnd = parts[0], int64(s.number(parts[1])), parts[2], int64(s.number(parts[3]))
		info.BacklogStart, info.IsReplica = info.Offset-100, true
	case "holds":
		info.Picket.Holds = []group.RunID{group.RunID(value)}
	case "data-epoch":
		info.Picket.DataEpoch = uint64(s.number(value))
	case "disk":
		info.Picket.DiskFailing = value == "failing"
	case "silence":
		info.Picket.Silence = time.Duration(s.number(value)) * time.Second
	case "clustered":
		info.Picket.Shard = new(group.ShardStatus)
	case "leaving":
		info.Picket.Leaving = true
	case "released":
		info.Picket = &group.Status{ID: info.Picket.ID, Stance: group.StanceFree}
	case "wiped": // after a restart, it has lost its dir too
		info.Picket = &group.Status{ID: info.Picket.ID + "'", Stance: group.StanceFree}
	case "restarted": // as an empty master
		*info = group.Info{Run: info.Run + "'", ReplID: "blank-" + string(info.Run), Priority: info.Priority, Picket: info.Picket}
		if info.Picket != nil {
			info.Picket = &group.Status{ID: info.Picket.ID, Stance: group.StanceGuarded, Cluster: "c", Group: "g"}
		}
	default:
		s.t.Fatalf("unknown field %q", arg)
	}
}

func promote(info *group.Info) {
	if info.IsReplica {
		info.PrevReplID, info.PrevEnd, info.ReplID = info.ReplID, info.Offset, info.ReplID+"+"
		info.IsReplica, info.Master, info.LinkUp = false, group.Addr{}, false
	}
}

func (s *stage) say(format string, args ...any) { fmt.Fprintf(&s.transcript, format+"\n", args...) }

// run plans until nothing more happens. Time stands still meanwhile, but for a
// nanosecond at each commit.
func (s *stage) run() {
	for range 100 {
		before := fmt.Sprint(s.rec.Version, s.transcript.Len(), s.freshness())
		d := Plan(s.rec, s.view, s.now)
		for _, step := range d.Steps {
			s.take(step)
		}
		if d.Commit != nil {
			s.commit(d.Commit)
		}
		if before == fmt.Sprint(s.rec.Version, s.transcript.Len(), s.freshness()) {
			s.say("=> %s", d.Reason)
			return
		}
	}
	s.t.Fatalf("the plan never rests:\n%s", s.transcript.String())
}

func (s *stage) freshness() (at []time.Time) {
	for _, n := range s.rec.Nodes() {
		at = append(at, s.view.Nodes[n.Addr].InfoAt)
	}
	return at
}

func (s *stage) commit(next *group.Record) {
	old := s.rec
	next.Version++
	s.rec, s.now = next, s.now.Add(1)
	if StageOf(next) != StageOf(old) {
		s.view.Since = s.now
	}
	if next.Term != old.Term {
		s.view.Down = 0
	}
	for _, n := range next.Replicas {
		if _, known := old.Node(n.Addr); !known {
			s.say("find %s", n.Addr.Host)
		}
	}
	if describe(next) != describe(old) {
		s.say("commit %s", describe(next))
	}
}

func describe(r *group.Record) string {
	f := r.Failover
	text := fmt.Sprintf("epoch %d, %s, master %s", r.Epoch, f.Phase, r.Master.Run)
	if !f.Target.IsZero() {
		text += ", target " + f.Target.Host
	}
	if f.Phase == group.Steady {
		text += ", announced " + r.Announced.Addr.Host
	} else {
		text += fmt.Sprintf(" (%s)", f.Cause)
	}
	if r.Durability.Ordered() {
		var set []group.RunID
		for _, n := range r.Set.Replicas {
			set = append(set, n.Run)
		}
		text += fmt.Sprint(", set ", set)
	}
	if f.Lossy {
		text += ", writes may be lost"
	}
	if r.Request != nil {
		text += ", request " + string(r.Request.Cause)
	}
	return text
}

func (s *stage) take(step group.Step) {
	name := step.Addr.Host
	if s.frozen[name] || s.view.Nodes[step.Addr].Health != group.Up {
		return
	}
	info := s.info(name)
	switch step.Action {
	case group.Probe:
		if s.detached && step.Addr == s.rec.Master.Addr {
			s.say("  probe %s", name)
			info.Replicas, s.detached = nil, false
		}
	case group.Park:
		s.say("  park %s", name)
		park(&info, step.Addr)
	case group.Promote:
		s.say("  promote %s", name)
		promote(&info)
	case group.Follow:
		s.follow(name, &info, step.Master)
	case group.Deliver:
		s.order(name, &info, step.Order)
	}
	s.see(name, info)
}

func park(info *group.Info, self group.Addr) {
	info.IsReplica, info.Master, info.LinkUp = true, self, false
}

func (s *stage) follow(name string, info *group.Info, to group.Addr) {
	master := s.info(to.Host)
	info.IsReplica, info.Master = true, to
	if info.LinkUp = canResume(info, &master); info.LinkUp {
		s.say("  %s follows %s", name, to.Host)
		info.ReplID, info.Offset = master.ReplID, master.Offset
	} else {
		s.say("  %s follows %s, by a full sync", name, to.Host)
		info.Syncing = true
	}
}

func (s *stage) order(name string, info *group.Info, o *group.Order) {
	status := info.Picket
	was := status.Stance
	status.Group = o.Group
	status.Version, status.Epoch, status.Want, status.Cluster, status.Silence, status.Set = o.Version, o.Epoch, nil, o.Cluster, 0, o.Set
	switch {
	case !o.Enrolled:
		status.Stance, status.Cluster = group.StanceFree, ""
	case o.Master.Addr != o.Self && info.Master == o.Master.Addr && o.Phase != group.Fencing:
		status.Stance = group.StanceReplica
	case o.Phase == group.Fencing:
		status.Stance = group.StanceFenced
		park(info, o.Self)
	case o.Master.Run == info.Run && o.Phase == group.Draining:
		status.Stance = group.StanceDraining
	case o.Master.Run == info.Run:
		status.Stance = group.StanceMaster
		promote(info)
	case o.Master.Addr != o.Self && info.Master != o.Master.Addr:
		status.Stance = group.StanceReplica
		s.follow(name, info, o.Master.Addr)
		return
	}
	if status.Stance != was {
		s.say("  %s is %s", name, status.Stance)
	}
}
