package main

import (
	"context"
	"fmt"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/spf13/cobra"
)

// runFunc is a daemon: it runs until ctx ends.
type runFunc func(ctx context.Context, args []string) error

func newServerCommand(run runFunc) *cobra.Command {
	return daemon(run, &cobra.Command{
		Use:   "server [FILE] [--directive value ...]",
		Short: "Run a data server",
		Long: `Runs a data server. It takes the arguments of redis-server: a redis.conf file,
then directives that override it. A last argument of "-" reads more from
standard input.

On SIGTERM or Ctrl-C, a master that picket sentinels supervise hands over to a
replica before it exits.`,
		Example: `  picket server
  picket server /etc/redis/redis.conf
  picket server --port 6380 --dir replica --replicaof 127.0.0.1 6379`,
	})
}

func newSentinelCommand(run runFunc) *cobra.Command {
	return daemon(run, &cobra.Command{
		Use:   "sentinel [FILE] [--directive value ...]",
		Short: "Run a sentinel, over picket, Redis or Valkey servers",
		Long: `Runs a sentinel. It takes the arguments of redis-sentinel: a sentinel.conf file,
then directives that override it. A last argument of "-" reads more from
standard input.

Sentinels that monitor the same master find each other. They keep their state
under "dir", and never write to the config file.`,
		Example: `  picket sentinel /etc/redis/sentinel.conf
  picket sentinel --port 26380 --sentinel monitor mymaster 127.0.0.1 6379 2`,
	})
}

// daemon makes cmd pass its arguments to run untouched, for they follow
// Redis's rules. As in Redis, help and version count only in first place.
func daemon(run runFunc, cmd *cobra.Command) *cobra.Command {
	cmd.DisableFlagParsing = true
	cmd.DisableFlagsInUseLine = true
	cmd.Flags().BoolP("version", "v", false, "print the version")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 {
			switch args[0] {
			case "-h", "--help":
				return cmd.Help()
			case "-v", "--version":
				_, err := fmt.Fprintln(cmd.OutOrStdout(), versionText())
				return err
			}
		}
		// Like Redis, outlive the terminal and whatever reads the log.
		signal.Ignore(syscall.SIGHUP, syscall.SIGPIPE)
		return run(cmd.Context(), args)
	}
	return cmd
}

// commandLine returns the arguments for the root command, given those of the
// process. The name of a link chooses the subcommand.
func commandLine(argv []string) []string {
	if len(argv) == 0 {
		return []string{}
	}
	args := argv[1:]
	switch filepath.Base(argv[0]) {
	case "redis-server", "valkey-server":
		if !slices.Contains(args, "--sentinel") {
			return append([]string{"server"}, args...)
		}
		fallthrough
	case "redis-sentinel", "valkey-sentinel":
		return append([]string{"sentinel"}, args...)
	}
	return args
}
