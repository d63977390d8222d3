package engine

import (
	"fmt"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/internal/version"
)

// standaloneCommands are those of the features that picket lacks. Clients probe
// for some, and get the answer of a Redis that has the feature turned off.
func standaloneCommands() []spec {
	noModules := refuse("ERR picket has no modules")
	const whyNoModule = "Refused: there are no modules."
	return []spec{
		{Name: "module", Arity: -2, Summary: "Manage modules, of which there are none.", Subcommands: []spec{
			{Name: "list", Arity: 2, Flags: admin, Handler: emptyList, Summary: "Return an empty list."},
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

func emptyList(c *Client, _ [][]byte) { c.out.Array(0) }

func lolwut(c *Client, _ [][]byte) {
	const fence = " ^   ^   ^   ^   ^\n| |=| |=| |=| |=| |\n|_|=|_|=|_|=|_|=|_|\n"
	c.out.Verbatim(fmt.Appendf(nil, "%spicket %s, Redis ver. %s\n", fence, version.String(), version.Redis))
}
