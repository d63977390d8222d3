package sentinel

import (
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"

	"github.com/picket-ha/picket/election"
	"github.com/picket-ha/picket/sentinel/config"
)

// Recover is "picket recover". It takes the arguments of the stopped sentinel
// that is to become a cluster of one.
func Recover(args []string, out io.Writer) error {
	cfg, err := config.Load(args, os.Stdin)
	if err != nil {
		return err
	}
	dir := election.StateDir(cfg.Dir, firstBind(cfg), cfg.MainPort())
	if info, err := os.Stat(dir); err == nil {
		if stat, ok := info.Sys().(*syscall.Stat_t); ok && int(stat.Uid) != os.Geteuid() {
			return fmt.Errorf("%s belongs to user %d: run this as that user, or the sentinel could not read what it writes", dir, stat.Uid)
		}
	}
	recovery, err := election.Recover(dir)
	if errors.Is(err, election.ErrLocked) {
		return fmt.Errorf("%w: stop it first", err)
	} else if err != nil {
		return err
	}
	fmt.Fprintf(out, "Sentinel %s is now the only member of cluster %s.\n", recovery.ID, recovery.Cluster)
	for _, r := range recovery.Records {
		fmt.Fprintf(out, "  %s: the last master that it knew is %s\n", r.Name, r.Announced.Addr)
	}
	_, err = fmt.Fprintln(out, "Start it, then start the other sentinels.")
	return err
}
