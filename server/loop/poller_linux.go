package loop

import (
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const keepAliveIdle = unix.TCP_KEEPIDLE

type poller struct {
	fd     int
	raw    [maxEvents]unix.EpollEvent
	events [maxEvents]event
}

func newPoller() (*poller, error) {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	return &poller{fd: fd}, err
}

func (p *poller) close() { unix.Close(p.fd) }

func (p *poller) add(fd int) error {
	return unix.EpollCtl(p.fd, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN, Fd: int32(fd)})
}

func (p *poller) modify(fd int, reading, writing bool) error {
	ev := unix.EpollEvent{Fd: int32(fd)}
	if reading {
		ev.Events |= unix.EPOLLIN
	}
	if writing {
		ev.Events |= unix.EPOLLOUT
	}
	return unix.EpollCtl(p.fd, unix.EPOLL_CTL_MOD, fd, &ev)
}

// remove comes before closing fd, which alone would leave it watched while any
// copy of the descriptor is open.
func (p *poller) remove(fd int) { _ = unix.EpollCtl(p.fd, unix.EPOLL_CTL_DEL, fd, nil) }

// holding is set while a loop waits without telling the scheduler. A busy one does
// so for the first millisecond, since to give up its processor and get it back
// takes longer than most requests. One loop at a time leaves a processor for all
// else, and the signal by which the runtime preempts ends the wait.
var holding atomic.Bool

func (p *poller) ready(millis int) (n int, err error) {
	if millis > 0 && holding.CompareAndSwap(false, true) {
		n, err = readyWithin(p.fd, p.raw[:], 1)
		holding.Store(false)
		millis--
	} else {
		n, err = readyWithin(p.fd, p.raw[:], 0)
	}
	if n == 0 && millis > 0 {
		return unix.EpollWait(p.fd, p.raw[:], millis)
	}
	return n, err
}

func (p *poller) wait(timeout time.Duration) ([]event, error) {
	n, err := p.ready(int((timeout + time.Millisecond - 1) / time.Millisecond))
	if err != nil {
		return nil, err
	}
	for i, ev := range p.raw[:n] {
		p.events[i] = event{
			fd:       int(ev.Fd),
			readable: ev.Events&unix.EPOLLIN != 0,
			writable: ev.Events&unix.EPOLLOUT != 0,
			broken:   ev.Events&(unix.EPOLLERR|unix.EPOLLHUP) != 0,
		}
	}
	return p.events[:n], nil
}

func accept(listener int) (int, error) {
	fd, _, err := unix.Accept4(listener, unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC)
	return fd, err
}
