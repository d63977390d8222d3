package loop

import (
	"time"

	"golang.org/x/sys/unix"
)

// Uptime reads a monotonic clock that keeps running while the machine is
// suspended. Go's own does not, and a lease timed by it would outlive a
// suspension.
func Uptime() time.Duration {
	var now unix.Timespec
	if err := readClock(&now); err != nil {
		panic("loop: the system has no monotonic clock: " + err.Error())
	}
	return time.Duration(now.Nano())
}
