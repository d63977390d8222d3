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

const (
	// reexecEnv marks the second run.
	reexecEnv = "PICKET_IN_USER_NAMESPACE"
	// statusNoUse is how the second run says that it has gained nothing.
	statusNoUse = 125
)

// Reexec runs this program again, with the same arguments, in a new user and
// network namespace. There it may build a [Network], and has no more rights
// over the machine than before. Call it when [Check] fails, before any
// output, and exit with the status that it returns. SIGINT and SIGTERM are both
// passed on as SIGTERM, so that one Ctrl-C does not arrive as two.
//
// It fails with [ErrUnavailable] where the system forbids this, or Check fails
// in the second run too. The caller then goes on without namespaces.
func Reexec() (int, error) {
	if os.Getenv(reexecEnv) != "" {
		return statusNoUse, nil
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
	status := wait(cmd, signals)
	if status == statusNoUse {
		return 0, unavailable(errors.New("this system does not let a user namespace build a network; try as root"))
	}
	return status, nil
}

func wait(cmd *exec.Cmd, signals <-chan os.Signal) int {
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // the exit status says it all
		close(exited)
	}()
	for {
		select {
		case <-signals:
			_ = cmd.Process.Signal(syscall.SIGTERM)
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
