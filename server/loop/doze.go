package loop

import (
	"errors"
	"os"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// A loop is busy once busyWaits waits in a row were shorter than briefWait,
	// and until one is longer than longWait.
	briefWait = time.Millisecond
	busyWaits = 8
	longWait  = 5 * time.Millisecond
)

// doze is how a loop with little to do waits: in the runtime's poller, as any
// goroutine does. To block in the kernel instead takes fewer system calls, which
// suits a busy loop, but each long wait there sets the runtime's threads going to
// find out what became of this one.
type doze struct {
	// file is a copy of the poller's descriptor. It is closed while the loop is
	// busy, or every event would wake the runtime's poller as well.
	file     *os.File
	conn     syscall.RawConn
	deadline time.Time
	brief    int
	banned   bool
}

// StayAwake keeps the loop out of the runtime's poller, or lets it back. While
// other goroutines keep every processor busy, the runtime looks there only every
// 10 ms.
func (l *Loop) StayAwake(on bool) {
	if l.doze.banned = on; on {
		l.doze.end()
	}
}

// HandedOver says that this turn has woken a goroutine whose work is waited for. If
// the loop then has nothing to do, it lets that run at once. The runtime keeps it
// for the loop's processor, and another takes it only after a sleep.
func (l *Loop) HandedOver() { l.handedOver = true }

// wait returns the events that are ready within timeout.
func (l *Loop) wait(timeout time.Duration) ([]event, error) {
	d := &l.doze
	if d.file != nil {
		return d.wait(l.poller, timeout)
	}
	if l.handedOver {
		l.handedOver = false
		if events, err := l.poller.wait(0); len(events) > 0 || err != nil {
			return events, err
		}
		runtime.Gosched()
	}
	events, err := l.poller.wait(min(timeout, longWait))
	// A signal says nothing of how busy the loop is, and comes with each collection.
	if len(events) == 0 && err == nil && timeout >= longWait && !d.banned {
		d.begin(l.poller)
	}
	return events, err
}

// begin leaves the loop as it is if there is no descriptor to spare.
func (d *doze) begin(p *poller) {
	fd, err := unix.FcntlInt(uintptr(p.fd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return
	}
	_ = unix.SetNonblock(fd, true) // if it failed, so does SetReadDeadline
	*d = doze{file: os.NewFile(uintptr(fd), "poller")}
	if d.conn, err = d.file.SyscallConn(); err != nil || d.file.SetReadDeadline(time.Time{}) != nil {
		d.end()
	}
}

func (d *doze) end() {
	if d.file != nil {
		_ = d.file.Close()
		d.file = nil
	}
}

func (d *doze) wait(p *poller, timeout time.Duration) ([]event, error) {
	began := time.Now()
	events, err := d.until(p, began, timeout)
	if d.brief++; time.Since(began) > briefWait {
		d.brief = 0
	} else if d.brief >= busyWaits {
		d.end()
	}
	return events, err
}

func (d *doze) until(p *poller, now time.Time, timeout time.Duration) (events []event, err error) {
	if timeout == 0 {
		return p.wait(0)
	}
	// Moving a timer wakes a thread. A deadline that is a little late is let be,
	// and an early one costs only an empty turn.
	if deadline := now.Add(timeout); !d.deadline.After(now) || d.deadline.Sub(deadline) > briefWait/2 {
		d.deadline = deadline
		if err := d.file.SetReadDeadline(deadline); err != nil {
			return nil, err
		}
	}
	waitErr := d.conn.Read(func(uintptr) bool {
		events, err = p.wait(0)
		return len(events) > 0 || err != nil
	})
	if errors.Is(waitErr, os.ErrDeadlineExceeded) {
		return p.wait(0)
	}
	return events, errors.Join(err, waitErr)
}
