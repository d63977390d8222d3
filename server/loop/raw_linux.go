package loop

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// These calls never block, so the scheduler is not told of them. Telling it wakes
// its monitor thread, which costs an idle server more than the work itself.

func raw(n, _ uintptr, errno unix.Errno) (int, error) {
	if errno != 0 {
		return -1, errno
	}
	return int(n), nil
}

func receive(fd int, p []byte) (int, error) {
	return raw(unix.RawSyscall6(unix.SYS_RECVFROM, uintptr(fd), uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)), 0, 0, 0))
}

func send(fd int, p []byte) (int, error) {
	return raw(unix.RawSyscall6(unix.SYS_SENDTO, uintptr(fd), uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)), unix.MSG_NOSIGNAL, 0, 0))
}

// gathering is the room in which a send of several parts is described.
type gathering struct{ parts []unix.Iovec }

func (g *gathering) send(fd int, parts [][]byte) (int, error) {
	g.parts = g.parts[:0]
	for _, p := range parts {
		part := unix.Iovec{Base: unsafe.SliceData(p)}
		part.SetLen(len(p))
		g.parts = append(g.parts, part)
	}
	defer clear(g.parts)
	message := unix.Msghdr{Iov: unsafe.SliceData(g.parts)}
	message.SetIovlen(len(g.parts))
	return raw(unix.RawSyscall(unix.SYS_SENDMSG, uintptr(fd), uintptr(unsafe.Pointer(&message)), unix.MSG_NOSIGNAL))
}

// readyWithin is the exception: see holding.
func readyWithin(epoll int, events []unix.EpollEvent, millis int) (int, error) {
	return raw(unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(epoll), uintptr(unsafe.Pointer(unsafe.SliceData(events))), uintptr(len(events)), uintptr(millis), 0, 0))
}

func readClock(now *unix.Timespec) error {
	// CLOCK_MONOTONIC would stand still during suspend.
	_, err := raw(unix.RawSyscall(unix.SYS_CLOCK_GETTIME, unix.CLOCK_BOOTTIME, uintptr(unsafe.Pointer(now)), 0))
	return err
}
