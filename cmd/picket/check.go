package main

import (
	"github.com/spf13/cobra"

	"github.com/picket-ha/picket/server/check"
	"github.com/picket-ha/picket/server/disk"
)

func newCheckCommand() *cobra.Command {
	var fix bool
	cmd := &cobra.Command{
		Use:   "check FILE",
		Short: "Verify and summarise an RDB file or an append-only file",
		Long: `Loads stored data as a server would, and says what it holds or what is wrong
with it. That takes as much memory as the data does. Nothing is changed without --fix.

FILE is an RDB file, an append-only file, a manifest, or the directory that has
the manifest. It may come from picket, Redis or Valkey. For a file of commands that
a manifest beside it lists, all the listed files are checked.

--fix cuts an append-only file off where it is torn or damaged. Every write after
that point is lost, so first see whether a replica or a backup has the data. Each
file that it changes is copied to FILE.bak. The server must be stopped. An RDB file
cannot be mended.

Exit status: 0 if the data is sound or has been mended, 2 if it is torn, damaged or
cannot be loaded, and 1 if it could not be checked.`,
		Example: `  picket check /var/lib/redis/dump.rdb
  picket check /var/lib/redis/appendonlydir
  picket check --fix /var/lib/redis/appendonlydir`,
		Args: words(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return check.Run(check.Options{FS: disk.OS{}, Path: args[0], Fix: fix, Out: cmd.OutOrStdout()})
		},
	}
	cmd.Flags().BoolVar(&fix, "fix", false, "cut an append-only file off at its first flaw, and keep a backup")
	return cmd
}
