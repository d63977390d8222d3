package main

import (
	"cmp"
	"context"
	"errors"
	"math"
	"time"

	"github.com/spf13/cobra"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/operator"
)

const (
	// clusterDownAfter is far below Sentinel's default, which no file here has to match.
	clusterDownAfter = 5 * time.Second

	nodesHelp = `

The nodes' password comes from --node-password-file or PICKET_NODE_PASSWORD, and
their user from --node-user or PICKET_NODE_USER. They are reached with the same
TLS settings as the sentinels.`
)

func newClusterCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cluster",
		Short: "Create a sharded cluster, and add, remove or rebalance its shards",
		Long: `Shares the keys among shards, for clients that speak Redis Cluster. Each shard is
a group of picket servers that were started with "cluster-enabled yes".

Each command waits for the outcome, is safe to repeat, and has --dry-run. The
sentinels move the slots, so a move goes on if the command is interrupted.
"picket status" shows the cluster.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newCreateCommand(), newAddShardCommand(), newRemoveShardCommand(), newRebalanceCommand(), newCancelCommand(), newAdoptCommand())
	return cmd
}

// clusterFunc is the work of a command that changes a cluster.
type clusterFunc func(ctx context.Context, tool *operator.Tool, args []string, opt operator.ClusterOptions) error

// connectCluster is [connect] with --dry-run and --wait.
func connectCluster(cmd *cobra.Command, wait time.Duration, run clusterFunc) *connection {
	var opt operator.ClusterOptions
	cmd.Flags().BoolVar(&opt.DryRun, "dry-run", false, "print the plan, and change nothing")
	cmd.Flags().DurationVar(&opt.Wait, "wait", wait, "how long to wait for the outcome; 0 is as long as it takes")
	c := connect(cmd, func(ctx context.Context, tool *operator.Tool, args []string) error {
		if opt.Wait < 0 {
			return errors.New("--wait cannot be negative")
		}
		return run(ctx, tool, args, opt)
	})
	cmd.ValidArgsFunction = cobra.NoFileCompletions
	return c
}

// reachNodes adds the flags by which the tool logs in to data nodes.
func (c *connection) reachNodes(cmd *cobra.Command) {
	c.nodes = true
	cmd.Flags().StringVar(&c.nodeUser, "node-user", "", "the `NAME` of the ACL user to log in to the nodes as")
	cmd.Flags().StringVar(&c.nodePasswordFile, "node-password-file", "", "the `FILE` that holds the nodes' password")
	cmd.Long += nodesHelp
}

func (c *connection) shardNames() cobra.CompletionFunc {
	return c.completing(func(ctx context.Context, tool *operator.Tool, _ []string) []string { return tool.ShardNames(ctx) })
}

// settingsFlags adds the flags for the shards' settings, and returns what reads them.
func settingsFlags(cmd *cobra.Command) func(*operator.Tool) (group.Settings, error) {
	s, flags := group.DefaultSettings(0), cmd.Flags()
	flags.IntVar(&s.Quorum, "quorum", 0, "the `COUNT` of sentinels that must see a master down (default a majority)")
	flags.DurationVar(&s.DownAfter, "down-after", clusterDownAfter, "how long a node may be silent before it counts as down")
	flags.StringVar(&s.AuthUser, "auth-user", "", "the `NAME` that the sentinels log in to the nodes as (default --node-user)")
	file := flags.String("auth-pass-file", "", "the `FILE` that holds their password for that (default the nodes' password)")
	return func(tool *operator.Tool) (_ group.Settings, err error) {
		switch {
		case flags.Changed("quorum") && s.Quorum < 1:
			err = errors.New("--quorum must be 1 or greater")
		case s.DownAfter < time.Millisecond:
			err = errors.New("--down-after must be 1ms or more")
		case *file != "":
			s.AuthPass, err = operator.ReadPassword(*file)
		case s.AuthUser != "":
			err = errors.New("--auth-user needs --auth-pass-file")
		default:
			s.AuthUser, s.AuthPass = tool.NodeLogin()
		}
		return s, err
	}
}

func nodeAddrs(texts []string) (addrs []group.Addr, err error) {
	for _, text := range texts {
		addr, err := nodeAddr(text)
		if err != nil {
			return nil, err
		}
		addrs = append(addrs, addr)
	}
	return addrs, nil
}

func newCreateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "create HOST:PORT...",
		Short: "Make a cluster of empty nodes",
		Long: `Divides the nodes into shards, shares the slots evenly among those, and waits
until each serves and has its replicas in sync. Masters are spread over the hosts,
and replicas go on other hosts than their master, as far as that can be done.

Each node must be an empty picket server in cluster mode, and in no group. Name it
by an address at which the sentinels, the other nodes and the clients reach it.
The sentinels need no "sentinel monitor" line, only a "sentinel peer" line for
each of them.`,
		Example: `  picket cluster create -s 10.0.0.1 10.0.0.{1,2,3}:6379 10.0.0.{1,2,3}:6380
  picket cluster create --replicas 2 --dry-run 10.0.0.{1..9}:6379`,
		Args: words(1, math.MaxInt),
	}
	replicas := cmd.Flags().Int("replicas", 1, "the `COUNT` of replicas in each shard")
	settings := settingsFlags(cmd)
	connectCluster(cmd, time.Minute, func(ctx context.Context, tool *operator.Tool, args []string, opt operator.ClusterOptions) error {
		nodes, nodesErr := nodeAddrs(args)
		s, settingsErr := settings(tool)
		if err := cmp.Or(nodesErr, settingsErr); err != nil {
			return err
		}
		return tool.CreateCluster(ctx, nodes, *replicas, s, opt)
	}).reachNodes(cmd)
	return cmd
}

func newAddShardCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "add HOST:PORT...",
		Short: "Add shards and give them their share of the slots, or add replicas",
		Long: `Makes new shards of empty nodes, as "create" does, with the settings of the first
shard. Once their replicas are in sync and they have the cluster's functions, it
rebalances. Clients are served all the while.

With --shard, the nodes become replicas of a shard that is there already.`,
		Example: `  picket cluster add 10.0.0.4:6379 10.0.0.5:6379
  picket cluster add --shard shard-2 10.0.0.6:6379`,
		Args: words(1, math.MaxInt),
	}
	replicas := cmd.Flags().Int("replicas", 1, "the `COUNT` of replicas in each new shard")
	empty := cmd.Flags().Bool("no-rebalance", false, "move no slots yet")
	name := cmd.Flags().String("shard", "", "add the nodes as replicas to the shard of this `NAME`, or with this node")
	cmd.MarkFlagsMutuallyExclusive("shard", "replicas")
	cmd.MarkFlagsMutuallyExclusive("shard", "no-rebalance")
	c := connectCluster(cmd, 0, func(ctx context.Context, tool *operator.Tool, args []string, opt operator.ClusterOptions) error {
		switch nodes, err := nodeAddrs(args); {
		case err != nil:
			return err
		case cmd.Flags().Changed("shard"):
			return tool.AddReplicas(ctx, *name, nodes, opt)
		default:
			return tool.AddShards(ctx, nodes, *replicas, *empty, opt)
		}
	})
	c.reachNodes(cmd)
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("shard", c.shardNames()))
	return cmd
}

func newRemoveShardCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "remove SHARD|HOST:PORT...",
		Short: "Move all slots off shards, and take those out of the cluster",
		Long: `Shares the slots of each shard among those that stay, and then lets its nodes go.
An address stands for the whole shard that has that node. To drop one replica,
stop it and use "picket group forget".`,
		Example: "  picket cluster remove shard-4",
		Args:    words(1, math.MaxInt),
	}
	c := connectCluster(cmd, 0, func(ctx context.Context, tool *operator.Tool, args []string, opt operator.ClusterOptions) error {
		return tool.RemoveShards(ctx, args, opt)
	})
	cmd.ValidArgsFunction = c.shardNames()
	return cmd
}

func newRebalanceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rebalance",
		Short: "Give every shard the same number of slots",
		Long:  "Evens out the shards' numbers of slots, and moves as few as it can.",
		Args:  words(0, 0),
	}
	connectCluster(cmd, 0, func(ctx context.Context, tool *operator.Tool, _ []string, opt operator.ClusterOptions) error {
		return tool.Rebalance(ctx, opt)
	})
	return cmd
}

func newCancelCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cancel",
		Short: "Stop moving slots",
		Long: `Drops the moves that are queued, and undoes those that are copying. Slots that
have moved stay where they are, and a shard that was being removed stays too.`,
		Args: words(0, 0),
	}
	connectCluster(cmd, 0, func(ctx context.Context, tool *operator.Tool, _ []string, opt operator.ClusterOptions) error {
		return tool.CancelMoves(ctx, opt)
	})
	return cmd
}

func newAdoptCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "adopt HOST:PORT",
		Short: "Give new sentinels the cluster that its nodes remember",
		Long: `Is for when the sentinels' state is gone for good. Start new sentinels, and name
any node of the cluster: it has the slot map and every shard's nodes. The nodes
consent once they have heard from none of their old sentinels for a minute.

The nodes do not remember the shards' settings, so give those again.`,
		Example: "  picket cluster adopt 10.0.0.1:6379",
		Args:    words(1, 1),
	}
	settings := settingsFlags(cmd)
	connectCluster(cmd, 0, func(ctx context.Context, tool *operator.Tool, args []string, opt operator.ClusterOptions) error {
		node, nodeErr := nodeAddr(args[0])
		s, settingsErr := settings(tool)
		if err := cmp.Or(nodeErr, settingsErr); err != nil {
			return err
		}
		return tool.AdoptCluster(ctx, node, s, opt)
	}).reachNodes(cmd)
	return cmd
}
