//go:build !linux

package lab

import "syscall"

// childAttr gives a child its own process group, out of reach of the
// terminal's Ctrl-C. If this program is killed, the janitor ends the child.
func childAttr() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true}
}
