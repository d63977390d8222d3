//go:build !linux

package lab

import "errors"

// CanFillDisks says whether [Process.SetDiskFull] works on this system.
const CanFillDisks = false

// SurviveFullDisks has nothing to do here.
func SurviveFullDisks() {}

// SetDiskFull needs Linux.
func (*Process) SetDiskFull(bool) error { return errors.ErrUnsupported }
