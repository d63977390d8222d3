package loop

import (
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

func (p *poller) wait(timeout time.Duration) ([]event, error) {
	n, err := readyNow(p.fd, p.raw[:])
	if n == 0 && timeout > 0 {
		n, err = unix.EpollWait(p.fd, p.raw[:], int((timeout+time.Millisecond-1)/time.Millisecond))
	}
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
