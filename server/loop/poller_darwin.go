package loop

import (
	"time"

	"golang.org/x/sys/unix"
)

const keepAliveIdle = unix.TCP_KEEPALIVE

func receive(fd int, p []byte) (int, error) { return unix.Read(fd, p) }

func send(fd int, p []byte) (int, error) { return unix.Write(fd, p) }

type gathering struct{}

func (gathering) send(fd int, parts [][]byte) (int, error) { return unix.Writev(fd, parts) }

// readClock reads a clock that runs through sleep, and is not adjusted.
func readClock(now *unix.Timespec) error { return unix.ClockGettime(unix.CLOCK_MONOTONIC_RAW, now) }

type poller struct {
	fd     int
	raw    [maxEvents]unix.Kevent_t
	events [maxEvents]event
}

func newPoller() (*poller, error) {
	fd, err := unix.Kqueue()
	return &poller{fd: fd}, err
}

func (p *poller) close() { unix.Close(p.fd) }

func (p *poller) add(fd int) error { return p.modify(fd, true, false) }

func (p *poller) modify(fd int, reading, writing bool) error {
	changes := []unix.Kevent_t{change(fd, unix.EVFILT_READ, reading), change(fd, unix.EVFILT_WRITE, writing)}
	_, err := unix.Kevent(p.fd, changes, nil, nil)
	return err
}

func change(fd, filter int, on bool) (ev unix.Kevent_t) {
	flags := unix.EV_ADD | unix.EV_DISABLE
	if on {
		flags = unix.EV_ADD | unix.EV_ENABLE
	}
	unix.SetKevent(&ev, fd, filter, flags)
	return ev
}

// remove has nothing to do: closing a descriptor takes it from the queue.
func (p *poller) remove(int) {}

// wait never reports a broken connection as such. It shows as readable or
// writable, and the read or write then fails.
func (p *poller) wait(timeout time.Duration) ([]event, error) {
	limit := unix.NsecToTimespec(int64(timeout))
	n, err := unix.Kevent(p.fd, nil, p.raw[:], &limit)
	if err != nil {
		return nil, err
	}
	for i, ev := range p.raw[:n] {
		p.events[i] = event{fd: int(ev.Ident), readable: ev.Filter == unix.EVFILT_READ, writable: ev.Filter == unix.EVFILT_WRITE}
	}
	return p.events[:n], nil
}

func accept(listener int) (int, error) {
	fd, _, err := unix.Accept(listener)
	if err != nil {
		return 0, err
	}
	if err := prepare(fd); err != nil {
		unix.Close(fd)
		return 0, err
	}
	return fd, nil
}
