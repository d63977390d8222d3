package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/spf13/cobra"

	"github.com/picket-ha/picket/internal/operator"
	"github.com/picket-ha/picket/sentinel/config"
)

func newGroupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "group",
		Short: "Add, remove, set or pause a group, on all sentinels at once",
		Long: `Changes a group on every sentinel: those named by --sentinel, and all that they
know of. Each command says which ones it could not reach, and is safe to repeat.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newAddCommand(), newRemoveCommand(), newSetCommand(), newPauseCommand(), newResumeCommand(), newForgetCommand())
	return cmd
}

// optionsFlag adds --auth-pass-file, and returns what appends it to a list of options.
func optionsFlag(cmd *cobra.Command) func(options []string) ([]string, error) {
	file := cmd.Flags().String("auth-pass-file", "", "the `FILE` that holds the data nodes' password, to keep it off the command line")
	return func(options []string) ([]string, error) {
		if *file == "" {
			return options, nil
		}
		password, err := operator.ReadPassword(*file)
		// It goes first, where no unfinished option can take it for its value.
		return append([]string{"auth-pass", password}, options...), err
	}
}

func newAddCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "add NAME HOST:PORT [OPTION VALUE]...",
		Short: "Make all sentinels watch a group",
		Long: `Makes all sentinels watch the group that has a node at HOST:PORT. The options are
those of "picket group set". The sentinels keep the group across restarts.

Sentinels that watch nothing yet do not know each other: name them all.`,
		Example: `  picket group add cache 10.0.0.1:6379 down-after-milliseconds 2000
  picket group add cache 10.0.0.1:6379 --auth-pass-file cache.pass -s 10.0.0.1,10.0.0.2,10.0.0.3`,
		Args: words(2, math.MaxInt),
	}
	quorum := cmd.Flags().Int("quorum", 0, "the `COUNT` of sentinels that must see the master down (default a majority)")
	withPassword := optionsFlag(cmd)
	connect(cmd, func(ctx context.Context, tool *operator.Tool, args []string) error {
		seed, err := nodeAddr(args[1])
		if err != nil {
			return err
		}
		if cmd.Flags().Changed("quorum") && *quorum < 1 {
			return errors.New("--quorum must be 1 or greater")
		}
		options, err := withPassword(args[2:])
		if err != nil {
			return err
		}
		return tool.Add(ctx, args[0], seed, *quorum, options)
	})
	cmd.ValidArgsFunction = cobra.NoFileCompletions
	return cmd
}

func newRemoveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "remove NAME",
		Short: "Make all sentinels stop watching a group",
		Long: `Makes all sentinels stop watching a group, even if their files name it. Its nodes
keep running. Clients can no longer look its master up.`,
		Args: words(1, 1),
	}
	connect(cmd, func(ctx context.Context, tool *operator.Tool, args []string) error { return tool.Remove(ctx, args[0]) })
	return cmd
}

func newSetCommand() *cobra.Command {
	var names []string
	cmd := &cobra.Command{
		Use:     "set NAME [OPTION VALUE]...",
		Short:   "Change a group's options",
		Long:    "Changes a group's options on all sentinels. If one is invalid, none is changed.\n",
		Example: "  picket group set cache quorum 2 down-after-milliseconds 2000",
		Args:    words(1, math.MaxInt),
	}
	for _, o := range config.Settable() {
		names = append(names, o.Name)
		cmd.Long += fmt.Sprintf("\n  %s %s", o.Name, o.Syntax)
	}
	withPassword := optionsFlag(cmd)
	c := connect(cmd, func(ctx context.Context, tool *operator.Tool, args []string) error {
		options, err := withPassword(args[1:])
		if err != nil {
			return err
		}
		if len(options) < 2 {
			return fmt.Errorf("usage: %s", cmd.UseLine())
		}
		return tool.Set(ctx, args[0], options)
	})
	cmd.ValidArgsFunction = c.completing(func(ctx context.Context, tool *operator.Tool, args []string) []string {
		switch {
		case len(args) == 0:
			return tool.GroupNames(ctx)
		case len(args)%2 == 1:
			return names
		}
		return nil
	})
	return cmd
}

func newPauseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "pause NAME",
		Short: "Suspend automatic failover for a time",
		Long: `Keeps the sentinels from changing the group's roles by themselves, for at most
7 days. A switchover still works.`,
		Example: "  picket group pause cache --for 20m",
		Args:    words(1, 1),
	}
	d := cmd.Flags().Duration("for", time.Hour, "how long the pause lasts")
	connect(cmd, func(ctx context.Context, tool *operator.Tool, args []string) error {
		return tool.Pause(ctx, args[0], *d)
	})
	return cmd
}

func newResumeCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "resume NAME", Short: "End a pause", Long: "Lets a paused group fail over again.", Args: words(1, 1)}
	connect(cmd, func(ctx context.Context, tool *operator.Tool, args []string) error { return tool.Resume(ctx, args[0]) })
	return cmd
}

func newForgetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "forget NAME HOST:PORT",
		Short: "Drop a replica or a sentinel that is gone",
		Long: `Drops a replica or a sentinel that has been down for down-after-milliseconds. A
sentinel leaves every group, and no longer counts toward the majority.`,
		Args: words(2, 2),
	}
	c := connect(cmd, func(ctx context.Context, tool *operator.Tool, args []string) error {
		addr, err := nodeAddr(args[1])
		if err != nil {
			return err
		}
		return tool.Forget(ctx, args[0], addr)
	})
	cmd.ValidArgsFunction = c.completing(func(ctx context.Context, tool *operator.Tool, args []string) []string {
		if len(args) == 0 {
			return tool.GroupNames(ctx)
		}
		return nil
	})
	return cmd
}
