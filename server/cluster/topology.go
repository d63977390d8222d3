package cluster

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/internal/shard"
	"github.com/picket-ha/picket/internal/slot"
)

// Presence is what a node says of itself beyond its layout.
type Presence struct {
	// Addr is where it is reached, for when the layout does not list it.
	Addr   group.Addr
	Offset int64
	// Able says that it has its data and its role.
	Able bool
	// TLS says that the cluster's ports take TLS.
	TLS bool
}

// Topology is a view in Redis Cluster's terms. Its Write methods give the replies
// of the CLUSTER subcommands.
//
// A master that is down keeps its slots in all of them, since redis-py and Jedis
// refuse to start on a map with a gap. A move does not show until it is switched.
type Topology struct {
	view     *View
	presence Presence
	shards   []listedShard
	// own is the shard that lists the node. For a node in none, it is made up.
	own *listedShard
}

type listedShard struct {
	id     string
	epoch  uint64
	ranges []slot.Range
	// nodes has the master first.
	nodes []listedNode
}

type listedNode struct {
	id         string
	addr       group.Addr
	self, down bool
}

// Topology returns what the node tells clients of the cluster.
func (v *View) Topology(p Presence) *Topology {
	t := &Topology{view: v, presence: p}
	if l := v.Layout; l != nil {
		for i, g := range l.Groups {
			s := listedShard{id: madeID(l.Map.ID, l.Map.Shards[i].Name), epoch: g.Epoch, ranges: l.Map.Shards[i].Slots.Ranges()}
			for _, n := range append([]shard.Node{g.Master}, g.Replicas...) {
				s.nodes = append(s.nodes, listedNode{
					id: cmp.Or(string(n.ID), madeID(l.Map.ID, n.Addr.String())), addr: n.Addr, down: n.Down,
					self: i == v.Own && v.IsSelf(n) && !s.hasSelf(),
				})
			}
			t.shards = append(t.shards, s)
		}
	}
	if v.Own >= 0 {
		t.own = &t.shards[v.Own]
	} else {
		t.shards = append(t.shards, listedShard{id: madeID("", string(v.Self.ID))})
		t.own = &t.shards[len(t.shards)-1]
	}
	if !t.own.hasSelf() {
		t.own.nodes = append(t.own.nodes, listedNode{id: string(v.Self.ID), addr: p.Addr, self: true, down: v.Own >= 0})
	}
	return t
}

// madeID returns an id in Redis's form, which every node makes alike.
func madeID(mapID, name string) string {
	const idBytes = 20
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q", mapID, name))
	return hex.EncodeToString(sum[:idBytes])
}

func (s *listedShard) hasSelf() bool {
	return slices.ContainsFunc(s.nodes, func(n listedNode) bool { return n.self })
}

// failed is false of the node that answers, as in Redis.
func (n *listedNode) failed() bool { return n.down && !n.self }

// WriteShardID answers CLUSTER MYSHARDID.
func (t *Topology) WriteShardID(w *resp.Writer) { w.BulkString(t.own.id) }

// WriteInfo answers CLUSTER INFO. The state is the node's own: some clients use
// no shard at all while it is "fail".
func (t *Topology) WriteInfo(w *resp.Writer) {
	var assigned, failed, nodes, size int
	var epoch uint64
	for _, s := range t.shards {
		nodes, size, epoch = nodes+len(s.nodes), size+min(len(s.ranges), 1), max(epoch, s.epoch)
		for _, r := range s.ranges {
			slots := int(r.Last-r.First) + 1
			if assigned += slots; s.nodes[0].failed() {
				failed += slots
			}
		}
	}
	state := "fail"
	if t.view.Own >= 0 && t.presence.Able {
		state = "ok"
	}
	w.Verbatim(fmt.Appendf(nil, "cluster_state:%s\r\ncluster_slots_assigned:%d\r\ncluster_slots_ok:%d\r\n"+
		"cluster_slots_pfail:0\r\ncluster_slots_fail:%d\r\ncluster_known_nodes:%d\r\ncluster_size:%d\r\n"+
		"cluster_current_epoch:%d\r\ncluster_my_epoch:%d\r\n"+
		"cluster_stats_messages_sent:0\r\ncluster_stats_messages_received:0\r\ntotal_cluster_links_buffer_limit_exceeded:0\r\n",
		state, assigned, assigned-failed, failed, nodes, size, epoch, t.own.epoch))
}

// WriteSlots answers CLUSTER SLOTS.
func (t *Topology) WriteSlots(w *resp.Writer) {
	type entry struct {
		slot.Range
		nodes []listedNode
	}
	var entries []entry
	for _, s := range t.shards {
		readable := slices.DeleteFunc(slices.Clone(s.nodes[1:]), func(n listedNode) bool { return n.down })
		nodes := slices.Concat(s.nodes[:1], readable)
		for _, r := range s.ranges {
			entries = append(entries, entry{r, nodes})
		}
	}
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Compare(a.First, b.First) })
	w.Array(len(entries))
	for _, e := range entries {
		w.Array(2 + len(e.nodes))
		w.Int(int64(e.First))
		w.Int(int64(e.Last))
		for _, n := range e.nodes {
			w.Array(4)
			w.BulkString(n.addr.Host)
			w.Int(int64(n.addr.Port))
			w.BulkString(n.id)
			w.Map(0)
		}
	}
}

// WriteShards answers CLUSTER SHARDS.
func (t *Topology) WriteShards(w *resp.Writer) {
	w.Array(len(t.shards))
	for _, s := range t.shards {
		w.Map(2)
		w.BulkString("slots")
		w.Array(2 * len(s.ranges))
		for _, r := range s.ranges {
			w.Int(int64(r.First))
			w.Int(int64(r.Last))
		}
		w.BulkString("nodes")
		w.Array(len(s.nodes))
		for i := range s.nodes {
			t.writeShardNode(w, &s.nodes[i], i == 0)
		}
	}
}

func (t *Topology) writeShardNode(w *resp.Writer, n *listedNode, isMaster bool) {
	port, role, health, offset := "port", "replica", "online", int64(0)
	if t.presence.TLS {
		port = "tls-port"
	}
	if isMaster {
		role = "master"
	}
	if n.self {
		offset = t.presence.Offset
	}
	if n.failed() {
		health = "fail"
	} else if n.down && !isMaster {
		health = "loading"
	}
	text := func(name, value string) { w.BulkString(name); w.BulkString(value) }
	number := func(name string, value int64) { w.BulkString(name); w.Int(value) }
	w.Map(7)
	text("id", n.id)
	number(port, int64(n.addr.Port))
	text("ip", n.addr.Host)
	text("endpoint", n.addr.Host)
	text("role", role)
	number("replication-offset", offset)
	text("health", health)
}

// WriteNodes answers CLUSTER NODES.
func (t *Topology) WriteNodes(w *resp.Writer) {
	var text []byte
	for _, s := range t.shards {
		for i := range s.nodes {
			text = append(s.appendLine(text, i), '\n')
		}
	}
	w.Verbatim(text)
}

// appendLine describes a node. Nodes reach each other at the clients' port, so
// that stands for the bus's too.
func (s *listedShard) appendLine(b []byte, i int) []byte {
	n := &s.nodes[i]
	flags, master, link := "master", "-", "connected"
	if i > 0 {
		flags, master = "slave", s.nodes[0].id
	}
	if n.self {
		flags = "myself," + flags
	} else if n.down {
		flags, link = flags+",fail", "disconnected"
	}
	port := strconv.Itoa(n.addr.Port)
	b = fmt.Appendf(b, "%s %s:%s@%s %s %s 0 0 %d %s", n.id, n.addr.Host, port, port, flags, master, s.epoch, link)
	if i == 0 {
		for _, r := range s.ranges {
			b = append(append(b, ' '), r.String()...)
		}
	}
	return b
}

// find returns the shard of a node and its place there, or else nil, having replied.
func (t *Topology) find(w *resp.Writer, id string) (*listedShard, int) {
	for i := range t.shards {
		if at := slices.IndexFunc(t.shards[i].nodes, func(n listedNode) bool { return n.id == id }); at >= 0 {
			return &t.shards[i], at
		}
	}
	w.Errorf("ERR Unknown node %.128s", id)
	return nil, 0
}

// WriteReplicas answers CLUSTER REPLICAS.
func (t *Topology) WriteReplicas(w *resp.Writer, id string) {
	switch s, at := t.find(w, id); {
	case s == nil:
	case at > 0:
		w.Error("ERR The specified node is not a master")
	default:
		w.Array(len(s.nodes) - 1)
		for i := 1; i < len(s.nodes); i++ {
			w.Bulk(s.appendLine(nil, i))
		}
	}
}

// WriteFailureReports answers CLUSTER COUNT-FAILURE-REPORTS. The sentinels' word counts as one.
func (t *Topology) WriteFailureReports(w *resp.Writer, id string) {
	switch s, at := t.find(w, id); {
	case s == nil:
	case s.nodes[at].failed():
		w.Int(1)
	default:
		w.Int(0)
	}
}
