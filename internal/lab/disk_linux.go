package lab

import (
	"errors"
	"fmt"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"
)

// CanFillDisks says whether [Process.SetDiskFull] works on this system.
const CanFillDisks = true

// SurviveFullDisks makes the processes that start from now on ignore the signal
// that comes with [Process.SetDiskFull], as picket does by itself.
func SurviveFullDisks() { signal.Ignore(syscall.SIGXFSZ) }

// SetDiskFull makes the kernel refuse every write of the process to a file, its
// log included, or accept them again. That lasts until the process ends.
func (p *Process) SetDiskFull(full bool) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.run.ended() {
		return nil
	}
	var limit unix.Rlimit
	err := unix.Getrlimit(unix.RLIMIT_FSIZE, &limit)
	if full {
		limit.Cur = 0
	}
	if err == nil {
		err = unix.Prlimit(p.run.pid, unix.RLIMIT_FSIZE, &limit, nil)
	}
	if err != nil && !errors.Is(err, unix.ESRCH) {
		return fmt.Errorf("limiting the file size of %s: %w", p, err)
	}
	return nil
}
