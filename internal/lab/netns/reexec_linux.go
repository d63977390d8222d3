package netns

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/vishvananda/netlink"
)

// reexecEnv marks the second run, which must not start a third.
const reexecEnv = "PICKET_IN_USER_NAMESPACE"

// Reexec runs this program again, with the same arguments, in a new user and
// network namespace. There it may build a [Network], and has no more rights
// over the machine than before. Reexec passes on SIGINT and SIGTERM, and
// returns the exit status, with which the caller should exit.
//
// It fails with [ErrUnavailable], having run nothing, where the system forbids
// this or the caller is already that second run.
func Reexec() (int, error) {
	if os.Getenv(reexecEnv) != "" {
		return 0, unavailable(errors.New("a user namespace does not allow them either"))
	}
	self, err := os.Executable()
	if err != nil {
		return 0, unavailable(err)
	}
	cmd := exec.Command(self, os.Args[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.Env = append(os.Environ(), reexecEnv+"=1")
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
		Pdeathsig:   syscall.SIGKILL,
	}
	// The parent-death signal follows the thread that forks.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	defer signal.Stop(signals)
	if err := cmd.Start(); err != nil {
		return 0, unavailable(fmt.Errorf("they need root, or a system that allows user namespaces: %w", err))
	}
	return wait(cmd, signals), nil
}

func wait(cmd *exec.Cmd, signals <-chan os.Signal) int {
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // the exit status says it all
		close(exited)
	}()
	for {
		select {
		case sig := <-signals:
			_ = cmd.Process.Signal(sig)
		case <-exited:
			if status := cmd.ProcessState.ExitCode(); status >= 0 {
				return status
			}
			return 1
		}
	}
}

// raiseLoopback makes 127.0.0.1 usable in the second run, whose own namespace
// starts with that link down. In any other run it does nothing.
func raiseLoopback() error {
	if os.Getenv(reexecEnv) == "" {
		return nil
	}
	lo, err := netlink.LinkByName("lo")
	if err != nil {
		return err
	}
	return netlink.LinkSetUp(lo)
}
