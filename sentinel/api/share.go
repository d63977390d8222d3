package api

import (
	"net"
	"runtime"
	"syscall"

	"github.com/picket-ha/picket/internal/command"
)

// maxReserve bounds the descriptors that clients must leave free.
const maxReserve = 512

// lane lets a few commands run at a time, in order of arrival. Go's scheduler
// has no priorities, so a probe would wait for a time slice of every busy client.
// A client that waits for a lane is not in its way.
type lane chan struct{}

func newLane() lane { return make(lane, max(runtime.GOMAXPROCS(0)/2, 1)) }

func (l lane) enter() { l <- struct{}{} }
func (l lane) leave() { <-l }

// laneOf returns where a command's handler runs, or nil if that may wait for a
// disk or a peer. Those that go through every group hold up no lookup.
func (s *Server) laneOf(spec *spec) lane {
	switch spec.Name {
	case "masters", "primaries", "info", "role", "history":
		return s.listings
	case "is-master-down-by-addr", "is-primary-down-by-addr", "status", "cluster":
		return nil
	}
	if spec.Flags&command.Admin != 0 {
		return nil
	}
	return s.quick
}

// descriptorCeiling returns the lowest descriptor that a client may not have.
// The system hands out the lowest that is free, so those above are left for
// dialling nodes and peers, and for the disk.
func descriptorCeiling() uint64 {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return ^uint64(0)
	}
	return limit.Cur - min(limit.Cur/4, maxReserve)
}

// descriptor returns 0 for a connection that has none.
func descriptor(conn net.Conn) (fd uint64) {
	if socket, ok := conn.(syscall.Conn); ok {
		if raw, err := socket.SyscallConn(); err == nil {
			_ = raw.Control(func(n uintptr) { fd = uint64(n) }) // fails only if it is closed
		}
	}
	return fd
}
