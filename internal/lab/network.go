package lab

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"strconv"
)

// Seat is a process's place in the lab. Host i has server i and sentinel i; a
// network may keep the two together or apart.
type Seat struct {
	Host     int
	Sentinel bool
}

// Network is where a lab's processes run, and how this program reaches them.
// Its methods are called concurrently.
type Network interface {
	// IP returns the address on which the process in seat listens.
	IP(seat Seat) string
	// Start starts cmd in seat. It is called on a locked OS thread that
	// lasts as long as the process and is then discarded, so it may move that
	// thread to another namespace. It must keep what cmd.SysProcAttr has.
	Start(seat Seat, cmd *exec.Cmd) error
	// Dial connects to a process as a client does.
	Dial(ctx context.Context, network, addr string) (net.Conn, error)
}

const loopbackIP = "127.0.0.1"

// Loopback is the network in which every host is 127.0.0.1.
type Loopback struct{}

// IP implements [Network].
func (Loopback) IP(Seat) string { return loopbackIP }

// Start implements [Network].
func (Loopback) Start(_ Seat, cmd *exec.Cmd) error { return cmd.Start() }

// Dial implements [Network].
func (Loopback) Dial(ctx context.Context, network, addr string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, network, addr)
}

// reservePort finds a free TCP port that stays free while its process is down.
// Outside the ephemeral range, no outgoing connection is given it. Other labs
// are kept off by the UDP port of the same number, which serves as a lock that
// needs no file and ends with its holder.
func reservePort() (port int, lock io.Closer, err error) {
	const attempts = 1000
	low, high := quietPorts()
	for range attempts {
		port = low + rand.IntN(high-low)
		addr := net.JoinHostPort(loopbackIP, strconv.Itoa(port))
		if lock, err = net.ListenPacket("udp", addr); err != nil {
			continue
		}
		if err = checkFree(addr); err == nil {
			return port, lock, nil
		}
		_ = lock.Close()
	}
	return 0, nil, fmt.Errorf("no free port from %d to %d: %w", low, high, err)
}

func checkFree(addr string) error {
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return err
	}
	return listener.Close()
}

// quietPorts returns a half-open range of ports outside the ephemeral one, if
// the system leaves room for that.
func quietPorts() (low, high int) {
	const (
		lowest, highest = 10000, 65535
		enough          = 1000
	)
	first, last := 32768, highest // covers the defaults of Linux and macOS
	if text, err := os.ReadFile("/proc/sys/net/ipv4/ip_local_port_range"); err == nil {
		_, _ = fmt.Sscan(string(text), &first, &last)
	}
	switch {
	case first-lowest >= enough:
		return lowest, first
	case highest-last >= enough:
		return last + 1, highest
	}
	return lowest, highest
}
