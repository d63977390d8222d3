package main

import (
	"fmt"
	"os"
	"runtime"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/picket-ha/picket/internal/demo"
	"github.com/picket-ha/picket/internal/version"
	"github.com/picket-ha/picket/sentinel"
	"github.com/picket-ha/picket/server"
)

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "picket",
		Short: "High availability for Redis",
		Long: `picket is high availability for Redis: a replacement for Redis Sentinel that
fails over in milliseconds, and a data server that loses no acknowledged write.

Start with "picket demo".

Through a link named redis-server, redis-sentinel, valkey-server or
valkey-sentinel, it acts as that program.`,
		Version:       versionText(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetVersionTemplate("{{.Version}}\n")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w (see %q)", err, cmd.CommandPath()+" --help")
	})
	showSwitchesPlainly(root)
	root.AddCommand(
		newServerCommand(server.Run),
		newSentinelCommand(sentinel.Run),
		newStatusCommand(),
		newEventsCommand(),
		newSwitchoverCommand(),
		newGroupCommand(),
		newClusterCommand(),
		newCheckCommand(),
		newRecoverCommand(),
		newDemoCommand(),
		newChaosCommand(),
		newVersionCommand(),
	)
	return root
}

// showSwitchesPlainly keeps pflag from writing "[=true|false]" after every switch
// in the help, which it does for a value that has an IsBoolFlag method.
func showSwitchesPlainly(root *cobra.Command) {
	usage := root.UsageFunc()
	root.SetUsageFunc(func(cmd *cobra.Command) error {
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			if f.Value.Type() == "bool" {
				f.Value = struct{ pflag.Value }{f.Value}
			}
		})
		return usage(cmd)
	})
}

func newDemoCommand() *cobra.Command {
	var opt demo.Options
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Start a local group, kill its master and watch the failover",
		Long: `Starts one master, two replicas and three sentinels as real processes on free
loopback ports, and writes to them through a stock go-redis client. Then it kills
the master, and shows the sentinels' events, how long writes stopped and how many
were lost.

With --shards, it starts a cluster instead, kills the master of one shard, and
then adds a shard while the writes go on.

It all stays up for you to try until Ctrl-C. Nothing is left behind.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if cmd.Flags().Changed("shards") && (opt.Shards < 2 || opt.Shards > demo.MaxShards) {
				return fmt.Errorf("--shards must be from 2 to %d", demo.MaxShards)
			}
			if opt.Binary, err = os.Executable(); err != nil {
				return err
			}
			opt.Out = cmd.OutOrStdout()
			return demo.Run(cmd.Context(), opt)
		},
	}
	cmd.Flags().BoolVar(&opt.Once, "once", false, "exit at the end of the story, with a non-zero status if it failed")
	cmd.Flags().IntVar(&opt.Shards, "shards", 0, "run a cluster of `COUNT` shards")
	return cmd
}

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		Run:   func(cmd *cobra.Command, _ []string) { fmt.Fprintln(cmd.OutOrStdout(), versionText()) },
	}
}

// versionText has the "v=" word that scripts look for in the output of
// redis-server --version.
func versionText() string {
	return fmt.Sprintf("picket %s v=%s %s %s/%s", version.String(), version.Redis, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
