package conf

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"syscall"

	"github.com/rs/zerolog"
)

// detachedEnv marks the process that [Common.Detach] has started.
const detachedEnv = "PICKET_DETACHED"

// Detach carries out "daemonize yes". Go cannot fork, so it starts the program
// again, in a session of its own and with no terminal. If it reports true, that
// process carries on and the caller should return. Call it before listening.
func (c *Common) Detach() (detached bool, err error) {
	if os.Getenv(detachedEnv) != "" {
		return false, os.Unsetenv(detachedEnv)
	}
	if !c.Daemonize {
		return false, nil
	}
	if slices.Contains(os.Args, "-") {
		return false, errors.New("daemonize: the configuration must come from a file, not from standard input")
	}
	program, err := os.Executable()
	if err != nil {
		return false, fmt.Errorf("daemonize: %w", err)
	}
	// Args keeps the name of the link that chose the subcommand.
	cmd := exec.Cmd{Path: program, Args: os.Args, Env: append(os.Environ(), detachedEnv+"=1"), SysProcAttr: &syscall.SysProcAttr{Setsid: true}}
	if err := cmd.Start(); err != nil {
		return false, fmt.Errorf("daemonize: %w", err)
	}
	return true, cmd.Process.Release()
}

// WritePIDFile writes the pidfile, if there is one, and returns what removes it.
// Call it after listening, so that a second start leaves the first one's file
// alone. As in Redis a failure is only logged, for stock files name a path that
// only root can write.
func (c *Common) WritePIDFile(log zerolog.Logger) (remove func()) {
	path := c.Path(c.PIDFile)
	if path == "" {
		return func() {}
	}
	if err := os.WriteFile(path, fmt.Appendf(nil, "%d\n", os.Getpid()), 0o644); err != nil {
		log.Warn().Err(err).Msg("cannot write the pidfile")
		return func() {}
	}
	return func() { os.Remove(path) }
}
