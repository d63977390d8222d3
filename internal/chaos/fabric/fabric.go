// Package fabric lays a lab out on a private network that can be partitioned.
//
// Every process has a host of its own. Beside each server is one more, for the
// clients that share its side of a cut. The lab's own probes come from a host
// that is never cut off.
package fabric

import (
	"context"
	"net"
	"os/exec"

	"github.com/picket-ha/picket/internal/lab"
	"github.com/picket-ha/picket/internal/lab/netns"
)

// Fabric is a [lab.Network].
type Fabric struct {
	*netns.Network
	servers, sentinels, clients []*netns.Host
	observer                    *netns.Host
}

// New returns a network for n servers and n sentinels. The caller closes it.
func New(n int) (*Fabric, error) {
	network, err := netns.New()
	if err != nil {
		return nil, err
	}
	hosts := make([]*netns.Host, 3*n+1)
	for i := range hosts {
		if hosts[i], err = network.AddHost(); err != nil {
			network.Close()
			return nil, err
		}
	}
	return &Fabric{Network: network, servers: hosts[:n], sentinels: hosts[n : 2*n], clients: hosts[2*n : 3*n], observer: hosts[3*n]}, nil
}

// Host returns where the process in seat runs.
func (f *Fabric) Host(seat lab.Seat) *netns.Host {
	if seat.Sentinel {
		return f.sentinels[seat.Host]
	}
	return f.servers[seat.Host]
}

// Clients returns the host of the clients beside the server in seat.
func (f *Fabric) Clients(seat lab.Seat) *netns.Host { return f.clients[seat.Host] }

// IP implements [lab.Network].
func (f *Fabric) IP(seat lab.Seat) string { return f.Host(seat).IP() }

// Start implements [lab.Network].
func (f *Fabric) Start(seat lab.Seat, cmd *exec.Cmd) error { return f.Host(seat).Start(cmd) }

// Dial implements [lab.Network].
func (f *Fabric) Dial(ctx context.Context, network, addr string) (net.Conn, error) {
	return f.observer.Dial(ctx, network, addr)
}

// Drop silently drops all packets from any host of one side to any of the other.
func (f *Fabric) Drop(from, to []*netns.Host) error {
	for _, a := range from {
		for _, b := range to {
			if err := f.Cut(a, b); err != nil {
				return err
			}
		}
	}
	return nil
}
