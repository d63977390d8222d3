package lab

import "syscall"

// childAttr gives a child its own process group, out of reach of the
// terminal's Ctrl-C, and has the kernel kill it when its parent thread ends.
func childAttr() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
