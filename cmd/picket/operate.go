package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/spf13/cobra"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/operator"
)

// words accepts from least to most arguments, and else shows the usage.
func words(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return fmt.Errorf("usage: %s", cmd.UseLine())
		}
		return nil
	}
}

func nodeAddr(text string) (group.Addr, error) {
	addr, err := group.ParseAddr(text)
	if err != nil {
		return addr, fmt.Errorf("want HOST:PORT: %w", err)
	}
	return addr, nil
}

func newStatusCommand() *cobra.Command {
	var opt operator.StatusOptions
	cmd := &cobra.Command{
		Use:   "status [NAME...]",
		Short: "Show the groups, and whether each could fail over now",
		Long: `Shows the sentinels, each group's nodes, and whether a failover would work if the
master died now: to which node or, if not, why and what to do. The sentinel finds
that out by rehearsing the failover. Any sentinel will do, with or without a
majority. Of more than 10 groups, the healthy ones get a line each.

The exit status is 0 if every group could fail over, 2 if one could not or there
is none, and 1 if no sentinel could be asked. A cluster's shards and moves are
shown too. One that is down, or moves that were given up, also make it 2.`,
		Example: `  picket status
  picket status cache --sentinel 10.0.0.1:26379,10.0.0.2:26379
  picket status --wait 5m && systemctl restart picket-server`,
		Args: words(0, math.MaxInt),
	}
	cmd.Flags().BoolVar(&opt.JSON, "json", false, "print JSON, on one line")
	cmd.Flags().BoolVarP(&opt.Watch, "watch", "w", false, "show it again every second, until Ctrl-C")
	cmd.Flags().DurationVar(&opt.Wait, "wait", 0, "wait this long for every sentinel and node to be up and in sync; exit with 2 if they are not")
	cmd.MarkFlagsMutuallyExclusive("watch", "wait")
	connect(cmd, func(ctx context.Context, tool *operator.Tool, args []string) error {
		opt.Groups = args
		return tool.Status(ctx, opt)
	})
	return cmd
}

func newEventsCommand() *cobra.Command {
	var opt operator.EventsOptions
	cmd := &cobra.Command{
		Use:   "events [NAME]",
		Short: "Show what has happened, with each failover's cause and steps",
		Long: `Shows a sentinel's history, oldest first and in local time. Each sentinel keeps
what it has seen, across restarts: 10,000 events and 5,000 failovers.`,
		Example: `  picket events
  picket events cache --failovers
  picket events --follow --json`,
		Args: words(0, 1),
	}
	cmd.Flags().BoolVarP(&opt.Follow, "follow", "f", false, "go on to print new events, until Ctrl-C")
	cmd.Flags().BoolVar(&opt.Failovers, "failovers", false, "show only changes of master")
	cmd.Flags().IntVarP(&opt.Last, "last", "n", 50, "begin with the newest `COUNT`; 0 is all")
	cmd.Flags().BoolVar(&opt.JSON, "json", false, "print a line of JSON for each")
	connect(cmd, func(ctx context.Context, tool *operator.Tool, args []string) error {
		if opt.Last < 0 {
			return errors.New("--last cannot be negative")
		}
		if len(args) > 0 {
			opt.Group = args[0]
		}
		return tool.Events(ctx, opt)
	})
	return cmd
}

func newSwitchoverCommand() *cobra.Command {
	var (
		request  group.Request
		to       string
		patience time.Duration
	)
	cmd := &cobra.Command{
		Use:   "switchover NAME",
		Short: "Make a replica the master, without losing a write",
		Long: `Stops the master's writes, waits until a replica has them all, and makes that
replica the master. If it does not catch up in 3 seconds, the master carries on.
The command waits for the outcome, and exits with 0 only if the master changed or
is already the one asked for.

--force is for a group whose master and in-sync replicas are all out of reach. It
lets another replica take over, and so accepts the loss of acknowledged writes.`,
		Example: `  picket switchover cache
  picket switchover cache --to 10.0.0.2:6379`,
		Args: words(1, 1),
	}
	cmd.Flags().StringVar(&to, "to", "", "the replica to promote, as `HOST:PORT` (default the best one)")
	cmd.Flags().BoolVar(&request.Force, "force", false, "accept the loss of writes, if there is no other way")
	cmd.Flags().DurationVar(&patience, "wait", 30*time.Second, "how long to wait for the outcome")
	c := connect(cmd, func(ctx context.Context, tool *operator.Tool, args []string) (err error) {
		if cmd.Flags().Changed("to") {
			if request.Target, err = nodeAddr(to); err != nil {
				return fmt.Errorf("--to: %w", err)
			}
		}
		return tool.Switchover(ctx, args[0], request, patience)
	})
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("to", c.completing(func(ctx context.Context, tool *operator.Tool, args []string) []string {
		if len(args) == 0 {
			return nil
		}
		return tool.Replicas(ctx, args[0])
	})))
	return cmd
}
