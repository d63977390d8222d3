package engine

import (
	"strings"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/internal/slot"
	"github.com/picket-ha/picket/server/cluster"
)

const noClusterError = "ERR This instance has cluster support disabled"

// clusterCommands are those of Redis Cluster. Outside cluster mode all are refused.
func clusterCommands(enabled bool) []spec {
	const acl = command.CatConnection
	container := spec{Name: "cluster", Arity: -2, Summary: "Describe the cluster. Needs cluster-enabled yes."}
	if enabled {
		container.Subcommands = append(clusterQueries(), clusterEdits()...)
	} else {
		container.Flags, container.Handler = command.Stale|command.NoScript, refuse(noClusterError)
	}
	return []spec{
		container,
		{Name: "readonly", Arity: 1, Flags: quick, ACL: acl, Handler: readOnly(true), Summary: "In a cluster, let this connection read from a replica."},
		{Name: "readwrite", Arity: 1, Flags: quick, ACL: acl, Handler: readOnly(false), Summary: "Undo READONLY."},
		{
			Name: "asking", Arity: 1, Flags: command.Fast, ACL: acl, Handler: inCluster(func(c *Client, _ [][]byte) { c.out.OK() }),
			Summary: "Accepted in a cluster, where it changes nothing: slots move whole.",
		},
	}
}

func clusterQueries() []spec {
	const (
		open     = command.Anytime
		operator = open | command.Admin
	)
	whole := func(write func(*cluster.Topology, *resp.Writer)) handler {
		return func(c *Client, _ [][]byte) { write(c.topology(), c.out) }
	}
	ofNode := func(write func(*cluster.Topology, *resp.Writer, string)) handler {
		return func(c *Client, args [][]byte) { write(c.topology(), c.out, string(args[2])) }
	}
	replicas := ofNode((*cluster.Topology).WriteReplicas)
	return []spec{
		{Name: "info", Arity: 2, Flags: open, Handler: whole((*cluster.Topology).WriteInfo), Summary: "Return the state of the cluster, as this node sees it."},
		{Name: "slots", Arity: 2, Flags: open, Handler: whole((*cluster.Topology).WriteSlots), Summary: "List the ranges of slots, with the nodes that serve each."},
		{Name: "shards", Arity: 2, Flags: open, Handler: whole((*cluster.Topology).WriteShards), Summary: "List the shards, with their slots and nodes."},
		{Name: "nodes", Arity: 2, Flags: open, Handler: whole((*cluster.Topology).WriteNodes), Summary: "List the nodes, one to a line."},
		{Name: "myshardid", Arity: 2, Flags: open, Handler: whole((*cluster.Topology).WriteShardID), Summary: "Return the id of this node's shard."},
		{Name: "myid", Arity: 2, Flags: open, Handler: clusterMyID, Summary: "Return this node's id."},
		{Name: "links", Arity: 2, Flags: open, Handler: emptyList, Summary: "Return an empty list: there is no cluster bus."},
		{Name: "keyslot", Arity: 3, Flags: open, Handler: clusterKeySlot, Syntax: "<key>", Summary: "Return the slot of a key."},
		{Name: "countkeysinslot", Arity: 3, Flags: command.Stale, Handler: countKeysInSlot, Syntax: "<slot>", Summary: "Count this node's keys in a slot."},
		{Name: "getkeysinslot", Arity: 4, Flags: command.Stale, Handler: getKeysInSlot, Syntax: "<slot> <count>", Summary: "Return some of this node's keys in a slot."},
		{Name: "replicas", Arity: 3, Flags: operator, Handler: replicas, Syntax: "<node-id>", Summary: "List a master's replicas."},
		{Name: "slaves", Arity: 3, Flags: operator, Handler: replicas, Syntax: "<node-id>", Summary: "The older name of REPLICAS."},
		{
			Name: "count-failure-reports", Arity: 3, Flags: operator, Handler: ofNode((*cluster.Topology).WriteFailureReports),
			Syntax: "<node-id>", Summary: "Return 1 if the sentinels see a node down, or else 0.",
		},
	}
}

// clusterEdits are the subcommands by which Redis Cluster's topology is edited.
func clusterEdits() []spec {
	const (
		join   = "use picket cluster create, or picket cluster add"
		leave  = "use picket cluster remove"
		move   = "use picket cluster rebalance"
		epochs = "the sentinels keep the epochs, from picket cluster create on"
	)
	edit := func(name string, arity int, instead string) spec {
		return spec{
			Name: name, Arity: arity, Flags: command.Admin | command.Stale, Summary: "Refused: " + instead + ".",
			Handler: refuse("ERR CLUSTER " + strings.ToUpper(name) + " is not supported: " + instead),
		}
	}
	reset := edit("reset", -2, leave)
	reset.Flags |= command.NoScript
	return []spec{
		edit("meet", -4, join), edit("replicate", -3, join), edit("addslots", -3, join), edit("addslotsrange", -4, join),
		edit("forget", 3, leave), reset, edit("flushslots", 2, leave), edit("delslots", -3, leave), edit("delslotsrange", -4, leave),
		edit("setslot", -4, move), edit("migrateslots", -4, move), edit("syncslots", -3, move),
		edit("migration", -4, move+", or picket cluster cancel"),
		edit("cancelslotmigrations", 2, "use picket cluster cancel"), edit("getslotmigrations", 2, "use picket status"),
		edit("failover", -2, "use picket switchover"),
		edit("bumpepoch", 2, epochs), edit("set-config-epoch", 3, epochs),
		edit("saveconfig", 2, "each change by picket cluster is saved as it is made"),
	}
}

// topology returns the cluster as c is told it.
func (c *Client) topology() *cluster.Topology {
	e, v := c.e, c.e.cluster.view
	p := cluster.Presence{Offset: e.stream.End(), Able: e.loading == nil && !e.node.Guarded(), TLS: e.cfg.TLS.Outgoing() != nil}
	if v.Self.Order != nil {
		p.Addr = v.Self.Order.Self
	} else if p.Addr = e.cfg.Announcement(); p.Addr.Host == "" {
		p.Addr.Host = c.localHost()
	}
	return v.Topology(p)
}

// localHost returns the address at which the client reached the server, or "".
func (c *Client) localHost() string {
	if c.conn != nil {
		if _, local := c.conn.Addrs(); local.IsValid() {
			return local.Addr().Unmap().String()
		}
	}
	return ""
}

func clusterMyID(c *Client, _ [][]byte) { c.out.BulkString(string(c.e.cluster.view.Self.ID)) }

func clusterKeySlot(c *Client, args [][]byte) { c.out.Int(int64(slot.Of(args[2]))) }

// readOnly serves READONLY and READWRITE.
func readOnly(on bool) handler {
	return inCluster(func(c *Client, _ [][]byte) {
		c.readsReplica = on
		c.out.OK()
	})
}

// inCluster refuses a command outside cluster mode.
func inCluster(h handler) handler {
	return func(c *Client, args [][]byte) {
		if c.e.cluster == nil {
			c.out.Error(noClusterError)
		} else {
			h(c, args)
		}
	}
}
