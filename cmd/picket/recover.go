package main

import (
	"github.com/spf13/cobra"

	"github.com/picket-ha/picket/sentinel"
)

func newRecoverCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "recover [FILE] [--directive value ...]",
		Short: "Rebuild the sentinels' cluster from one survivor",
		Long: `Makes one stopped sentinel a cluster of its own, when the state of a majority
is gone for good. Give it the arguments with which that sentinel runs. Then start
it, and start new sentinels: they join it.

If the majority is only down, do not use this: start it again.

The survivor learns from the data nodes what it has missed. It keeps a master that
answers, with all of its in-sync set; otherwise it waits for
SENTINEL FAILOVER <name> FORCE.`,
		Example: "  picket recover /etc/redis/sentinel.conf",
		// The arguments follow Redis's rules.
		DisableFlagParsing:    true,
		DisableFlagsInUseLine: true,
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 && (args[0] == "-h" || args[0] == "--help") {
			return cmd.Help()
		}
		return sentinel.Recover(args, cmd.OutOrStdout())
	}
	return cmd
}
