package sentinel

import (
	"time"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/notify"
	"github.com/picket-ha/picket/sentinel/failover"
)

// herald turns changes in what a watch sees into Sentinel's events. It keeps
// what has been said, so that each change is said once.
type herald struct {
	events     []notify.Event
	nodes      map[group.Addr]said
	peers      map[group.SentinelID]saidOfPeer
	odownSince time.Time
	// accused is a master whose failover is under way. It stays down in events
	// until then, even on a sentinel that was outvoted.
	accused group.Addr
}

type said struct {
	down, denied bool
	run          group.RunID
	isReplica    bool
	// reconfiguring replicas have yet to follow the master of the last switch.
	reconfiguring bool
}

type saidOfPeer struct {
	addr group.Addr
	down bool
}

func (h *herald) say(events ...notify.Event) { h.events = append(h.events, events...) }

func (h *herald) take() []notify.Event {
	events := h.events
	h.events = nil
	return events
}

func (h *herald) amend(addr group.Addr, change func(*said)) {
	if h.nodes == nil {
		h.nodes = map[group.Addr]said{}
	}
	s := h.nodes[addr]
	change(&s)
	h.nodes[addr] = s
}

// turn says on or off about subject if *state is not yet now.
func (h *herald) turn(state *bool, now bool, on, off notify.Event) {
	switch {
	case *state == now:
	case now:
		h.say(on)
	default:
		h.say(off)
	}
	*state = now
}

func subject(rec *group.Record) notify.Subject { return notify.Master(rec.Name, rec.Announced.Addr) }

// observe says what has changed in the nodes and the peers.
func (h *herald) observe(w *watch, rec *group.Record, view failover.View, cluster *clusterView, now time.Time) {
	for addr := range h.nodes {
		if _, known := rec.Node(addr); !known {
			delete(h.nodes, addr)
		}
	}
	for _, n := range rec.Nodes() {
		if n.Seed && n.Addr != rec.Master.Addr {
			continue
		}
		seen := view.Nodes[n.Addr]
		down := seen.Health == group.Down || n.Addr == h.accused || n.Addr == rec.Master.Addr && w.flagged
		h.amend(n.Addr, func(s *said) { h.observeNode(s, rec, n.Addr, seen, down) })
	}
	// As in Sentinel, ODOWN is said only by one that sees the master down itself.
	if rec.Master.Addr == rec.Announced.Addr && h.accused.IsZero() {
		h.setODown(rec, h.nodes[rec.Master.Addr].down && failover.ODown(rec, view), view.Down, now)
	}
	h.observePeers(w, rec, cluster, now)
}

func (h *herald) observeNode(s *said, rec *group.Record, addr group.Addr, seen group.Observation, down bool) {
	if info := seen.Info; info != nil {
		if s.run != "" && s.run != info.Run {
			h.say(subject(rec).Node(addr).Event(notify.Reboot))
		}
		if s.run != "" && s.isReplica != info.IsReplica {
			h.say(subject(rec).Node(addr).RoleChange(info.IsReplica))
		}
		s.run, s.isReplica = info.Run, info.IsReplica
		if s.reconfiguring && info.LinkUp && info.Master == rec.Announced.Addr {
			s.reconfiguring = false
			h.say(subject(rec).Replica(addr).Event(notify.ReconfDone))
		}
	}
	if denied := seen.Health == group.Denied; down != s.down || denied != s.denied {
		node := subject(rec).Node(addr)
		h.turn(&s.down, down, node.Event(notify.SDown).Because(seen.Problem), node.Event(notify.SDownCleared))
		h.turn(&s.denied, denied, node.Event(notify.Denied).Because(seen.Problem), node.Event(notify.DeniedCleared))
	}
}

func (h *herald) setODown(rec *group.Record, odown bool, reports int, now time.Time) {
	switch {
	case odown && h.odownSince.IsZero():
		h.odownSince = now
		h.say(subject(rec).ODown(reports, rec.Settings.Quorum))
	case !odown && !h.odownSince.IsZero():
		h.odownSince = time.Time{}
		h.say(subject(rec).Event(notify.ODownCleared))
	}
}

func (h *herald) observePeers(w *watch, rec *group.Record, cluster *clusterView, now time.Time) {
	if h.peers == nil {
		h.peers = map[group.SentinelID]saidOfPeer{}
	}
	present := 0
	for _, m := range cluster.members {
		if m.Self || !rec.WatchedBy(m.ID) {
			continue
		}
		present++
		s, known := h.peers[m.ID]
		down := !m.Connected && w.lasted(latest(m.LastContact, w.shown.Load().started), rec.Settings.DownAfter, now)
		if known && s == (saidOfPeer{m.Addr, down}) {
			continue
		}
		peer := subject(rec).Sentinel(m.ID, m.Addr)
		if !known {
			h.say(peer.Event(notify.SentinelAdded))
		} else if s.addr != m.Addr {
			h.say(subject(rec).SentinelMoved(m.ID, m.Addr))
		}
		h.turn(&s.down, down, peer.Event(notify.SDown).Because(m.Problem), peer.Event(notify.SDownCleared))
		h.peers[m.ID] = saidOfPeer{m.Addr, down}
	}
	for id, s := range h.peers {
		if present < len(h.peers) && !rec.WatchedBy(id) {
			delete(h.peers, id)
			h.say(subject(rec).Sentinel(id, s.addr).Event(notify.SentinelRemoved))
		}
	}
}

// stepped says why the leader has pointed a node at the master.
func (h *herald) stepped(rec *group.Record, step group.Step, before, after *group.Info) {
	if step.Action == group.Probe || before == nil || after == nil || before.Master == after.Master || after.Master != rec.Announced.Addr {
		return
	}
	node := subject(rec).Replica(step.Addr)
	switch {
	case !before.IsReplica:
		h.say(node.Event(notify.ConvertToReplica))
	case !h.nodes[step.Addr].reconfiguring && before.Master != step.Addr:
		h.say(node.Event(notify.FixReplicaConfig))
	}
}
