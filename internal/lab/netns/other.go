//go:build !linux

package netns

import (
	"context"
	"errors"
	"net"
	"os/exec"
)

var errNotLinux = unavailable(errors.New("only Linux has them"))

// Network is never built on this system.
type Network struct{}

// Host is never built on this system.
type Host struct{}

// New fails with [ErrUnavailable].
func New() (*Network, error) { return nil, errNotLinux }

// Reexec fails with [ErrUnavailable].
func Reexec() (int, error) { return 0, errNotLinux }

// AddHost fails with [ErrUnavailable].
func (*Network) AddHost() (*Host, error) { return nil, errNotLinux }

// Cut fails with [ErrUnavailable].
func (*Network) Cut(_, _ *Host) error { return errNotLinux }

// Heal fails with [ErrUnavailable].
func (*Network) Heal() error { return errNotLinux }

// Close does nothing.
func (*Network) Close() {}

// IP returns "".
func (*Host) IP() string { return "" }

// Start fails with [ErrUnavailable].
func (*Host) Start(*exec.Cmd) error { return errNotLinux }

// Dial fails with [ErrUnavailable].
func (*Host) Dial(context.Context, string, string) (net.Conn, error) { return nil, errNotLinux }
