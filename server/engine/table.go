package engine

import (
	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/internal/pubsub"
	"github.com/picket-ha/picket/internal/session"
	"github.com/picket-ha/picket/server/commands"
	"github.com/picket-ha/picket/server/replication"
)

// handler runs a command whose arity has been checked. args are valid only
// during the call.
type handler func(c *Client, args [][]byte)

type spec = command.Spec[handler]

const (
	plain = command.NoScript | command.Anytime
	admin = plain | command.Admin
	// adminLoaded is for what has to wait until the data is loaded.
	adminLoaded = admin &^ command.Loading
	quick       = command.Anytime | command.Fast
)

func builtin(h command.Builtin) handler {
	return func(c *Client, args [][]byte) { h(c.out, args) }
}

func (e *Engine) buildTable(sharded bool) {
	e.table = command.NewTable(builtin,
		command.Adapt(commands.Specs(), e.dataHandler),
		command.Adapt(session.Commands(e), func(h session.Handler) handler {
			return func(c *Client, args [][]byte) { h(c, args) }
		}),
		command.Adapt(append(e.hub.Commands(), e.hub.ShardCommands()...), func(h pubsub.Handler[*Client]) handler {
			return func(c *Client, args [][]byte) {
				h(c, args)
				c.subscribed = e.hub.Subscribed(c)
			}
		}),
		e.publishCommands(), e.scriptCommands(), trackingCommands(), observingCommands(), standaloneCommands(), debugCommands(), memoryCommands(),
		connectionCommands(), transactionCommands(), serverCommands(), replicationCommands(), saveCommands(), clusterCommands(sharded),
	)
	e.exec = e.table.Lookup([]byte("exec"))
	if sharded {
		e.adaptToCluster()
	}
}

func (e *Engine) publishCommands() []spec {
	const flags = quick | command.PubSub | command.MayReplicate
	return []spec{
		{Name: "publish", Arity: 3, Flags: flags, Handler: publish(e.hub.Publish), Summary: "Send a message to a channel."},
		{Name: "spublish", Arity: 3, Flags: flags, Handler: publish(e.hub.PublishToShard), Summary: "Send a message to a shard channel."},
	}
}

func connectionCommands() []spec {
	const acl = command.CatConnection
	return []spec{
		{Name: "ping", Arity: -1, Flags: command.Fast | command.Subscribed, ACL: acl, Handler: ping, Summary: "Check that the server answers."},
		{Name: "select", Arity: 2, Flags: quick, ACL: acl, Handler: selectDB, Summary: "Choose the database."},
		{
			Name: "reset", Arity: 1, Flags: plain | quick | command.NoAuth | command.Subscribed | command.Immediate, ACL: acl,
			Handler: reset, Summary: "Return the connection to its first state.",
		},
		{Name: "client", Arity: -2, Summary: "Manage connections.", Subcommands: []spec{
			{Name: "pause", Arity: -3, Flags: admin, ACL: acl, Handler: clientPause, Syntax: "<milliseconds> [WRITE|ALL]", Summary: "Make clients' commands wait."},
			{Name: "unpause", Arity: 2, Flags: admin, ACL: acl, Handler: clientUnpause, Summary: "End a pause."},
			{Name: "reply", Arity: 3, Flags: plain, ACL: acl, Handler: clientReply, Syntax: "(ON|OFF|SKIP)", Summary: "Choose whether this connection gets replies."},
			{Name: "unblock", Arity: -3, Flags: admin, ACL: acl, Handler: clientUnblock, Syntax: "<id> [TIMEOUT|ERROR]", Summary: "End a client's blocking command."},
			{Name: "no-touch", Arity: 3, Flags: plain, ACL: acl, Handler: clientNoTouch, Syntax: "(ON|OFF)", Summary: "Keep this connection's reads from counting as uses."},
			{Name: "no-evict", Arity: 3, Flags: admin, ACL: acl, Handler: clientNoEvict, Syntax: "(ON|OFF)", Summary: "Mark this connection as one not to evict."},
		}},
	}
}

func transactionCommands() []spec {
	const (
		acl = command.CatTransaction
		now = plain | command.Immediate
	)
	return []spec{
		{Name: "multi", Arity: 1, Flags: now | quick, ACL: acl, Handler: multi, Summary: "Begin a transaction."},
		{Name: "exec", Arity: 1, Flags: now, ACL: acl, Handler: exec, Summary: "Run the queued commands as one."},
		{Name: "discard", Arity: 1, Flags: now | quick, ACL: acl, Handler: discard, Summary: "Abandon the transaction."},
		{
			Name: "watch", Arity: -2, Flags: now | quick, Keys: command.Keys{First: 1, Last: -1, Step: 1, Access: command.Inspects}, ACL: acl,
			Handler: watch, Summary: "Make the next transaction fail if keys change.",
		},
		{Name: "unwatch", Arity: 1, Flags: plain | quick, ACL: acl, Handler: unwatch, Summary: "Forget the watched keys."},
	}
}

func serverCommands() []spec {
	return []spec{
		{Name: "info", Arity: -1, Flags: command.Anytime, ACL: command.CatDangerous, Handler: info, Summary: "Describe the server."},
		{Name: "time", Arity: 1, Flags: quick, Handler: serverTime, Summary: "Return the server's time."},
		{Name: "shutdown", Arity: -1, Flags: admin | command.NoMulti, Handler: shutdownCommand, Summary: "Hand over if possible, save, and exit."},
		{Name: "config", Arity: -2, Summary: "Read and change settings.", Subcommands: []spec{
			{Name: "get", Arity: -3, Flags: admin, Handler: configGet, Syntax: "<pattern> [<pattern> ...]", Summary: "Return the settings that match."},
			{Name: "set", Arity: -4, Flags: admin, Handler: configSet, Syntax: "<name> <value> [<name> <value> ...]", Summary: "Change settings, all or none."},
			{Name: "resetstat", Arity: 2, Flags: admin, Handler: configResetStat, Summary: "Zero the counters of INFO."},
			{Name: "rewrite", Arity: 2, Flags: admin, Handler: configRewrite, Summary: "Write the settings to the config file."},
		}},
	}
}

func replicationCommands() []spec {
	const alone = adminLoaded | command.NoMulti
	return []spec{
		{Name: "replicaof", Arity: 3, Flags: adminLoaded, Handler: replicaOf, Summary: "Follow a master, or with NO ONE become one."},
		{Name: "slaveof", Arity: 3, Flags: adminLoaded, Handler: replicaOf, Summary: "The older name of REPLICAOF."},
		{Name: "role", Arity: 1, Flags: plain | quick, ACL: command.CatAdmin | command.CatDangerous, Handler: role, Summary: "Return the place in replication."},
		{Name: "wait", Arity: 3, ACL: command.CatConnection | command.CatBlocking, Handler: wait, Summary: "Wait until replicas have this connection's writes."},
		{Name: "replconf", Arity: -1, Flags: alone | command.Loading, Handler: replconf, Summary: "Set up a replication link."},
		{Name: "psync", Arity: -3, Flags: alone, Handler: psync, Summary: "Ask for the write stream from an offset."},
		{Name: "sync", Arity: 1, Flags: alone, Handler: psync, Summary: "Ask for a snapshot and the write stream."},
		{Name: "picket", Arity: -2, Summary: "Take part in a group of picket servers.", Subcommands: []spec{
			{Name: "order", Arity: 3, Flags: alone, Handler: picketOrder, Syntax: "<json>", Summary: "Apply the sentinels' record. Sent by sentinels."},
			{Name: "release", Arity: 2, Flags: alone, Handler: picketRelease, Summary: "Take the node from sentinels that are gone for good."},
			{Name: "layout", Arity: -2, Flags: alone, Handler: inCluster(picketLayout), Syntax: "[<json>]", Summary: "Take the cluster's layout, or return it. Sent by sentinels."},
			{Name: "import", Arity: 4, Flags: alone, Handler: inCluster(picketImport), Syntax: "<map> <move>", Summary: "Begin to send slots. Sent by another shard's master."},
			{Name: "checkpoint", Arity: -2, Flags: alone, Handler: picketCheckpoint, Syntax: "[SEAL]", Summary: "Confirm the slots' data so far. Sent by another shard's master."},
			{
				Name: "relay", Arity: -3, Flags: admin | command.NoMulti, Handler: inCluster(picketRelay),
				Syntax: "<map> [<channel> <message> ...]", Summary: "Deliver messages to this node's subscribers. Sent by the cluster's other nodes.",
			},
			{Name: "link", Arity: 3, Flags: alone, Handler: picketLink, Syntax: "<json>", Summary: "Present a replica. Sent by replicas."},
			{Name: "ack", Arity: replication.AckArity, Flags: alone, Handler: picketAck, Syntax: "<offset> <beat> <leaving>", Summary: "Acknowledge the stream. Sent by replicas."},
		}},
	}
}
