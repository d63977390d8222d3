package engine

import (
	"fmt"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/internal/version"
)

const noClusterError = "ERR This instance has cluster support disabled"

// standaloneCommands are those of the features that picket lacks. Clients probe
// for some, and get the answer of a Redis that has the feature turned off.
func standaloneCommands() []spec {
	const acl = command.CatConnection
	noCluster := refuse(noClusterError)
	noModules := refuse("ERR picket has no modules")
	const why, whyNoModule = "Refused: there is no cluster mode.", "Refused: there are no modules."
	return []spec{
		{Name: "cluster", Arity: -2, Flags: command.Stale | command.NoScript, Handler: noCluster, Summary: why},
		{Name: "readonly", Arity: 1, Flags: quick, ACL: acl, Handler: readOnly(true), Summary: "In a cluster, let this connection read from a replica."},
		{Name: "readwrite", Arity: 1, Flags: quick, ACL: acl, Handler: readOnly(false), Summary: "Undo READONLY."},
		{Name: "asking", Arity: 1, Flags: command.Fast, ACL: acl, Handler: noCluster, Summary: why},
		{Name: "module", Arity: -2, Summary: "Manage modules, of which there are none.", Subcommands: []spec{
			{Name: "list", Arity: 2, Flags: admin, Handler: func(c *Client, _ [][]byte) { c.out.Array(0) }, Summary: "Return an empty list."},
			{Name: "load", Arity: -3, Flags: admin, Handler: noModules, Summary: whyNoModule},
			{Name: "loadex", Arity: -3, Flags: admin, Handler: noModules, Summary: whyNoModule},
			{Name: "unload", Arity: 3, Flags: admin, Handler: noModules, Summary: whyNoModule},
		}},
		{
			Name: "failover", Arity: -1, Flags: admin, Summary: "Refused: the sentinels move the master.",
			Handler: refuse("ERR FAILOVER is not supported: send SENTINEL FAILOVER to a sentinel, which loses no write"),
		},
		{Name: "lolwut", Arity: -1, Flags: command.Fast, ACL: command.CatRead, Handler: lolwut, Summary: "Draw a picket fence, and give the version."},
	}
}

func refuse(text string) handler { return func(c *Client, _ [][]byte) { c.out.Error(text) } }

func lolwut(c *Client, _ [][]byte) {
	const fence = " ^   ^   ^   ^   ^\n| |=| |=| |=| |=| |\n|_|=|_|=|_|=|_|=|_|\n"
	c.out.Verbatim(fmt.Appendf(nil, "%spicket %s, Redis ver. %s\n", fence, version.String(), version.Redis))
}
