package netns

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os/exec"
	"strconv"
	"sync"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// promptTCP makes connections resume soon after a cut heals, where they would
// otherwise have backed off for as long as it lasted. A kernel that lacks one
// of these settings only heals more slowly.
var promptTCP = map[string]string{
	"tcp_thin_linear_timeouts": "1",
	"tcp_syn_linear_timeouts":  "30",
	"tcp_rto_max_ms":           "1000", // the lowest that Linux accepts
	"tcp_retries2":             "255",  // quicker retries must not give up sooner
	"tcp_no_metrics_save":      "1",
}

// Network is a router and its hosts. Its methods may be called concurrently.
type Network struct {
	router *namespace

	mu    sync.Mutex
	hosts []*Host
	cuts  map[[2]*Host]*netlink.Rule
}

// Host is one address on a [Network].
type Host struct {
	ns *namespace
	ip net.IP
}

// New returns a network without hosts.
func New() (*Network, error) {
	if err := raiseLoopback(); err != nil {
		return nil, unavailable(err)
	}
	router, err := newNamespace()
	if err != nil {
		return nil, unavailable(err)
	}
	if err := router.sysctl("ip_forward", "1"); err != nil {
		router.close()
		return nil, unavailable(err)
	}
	// Reverse-path filtering, which a namespace inherits, would turn a cut of
	// one direction into a cut of both.
	for _, name := range []string{"conf/all/rp_filter", "conf/default/rp_filter"} {
		if err := router.sysctl(name, "0"); err != nil {
			router.close()
			return nil, unavailable(err)
		}
	}
	return &Network{router: router, cuts: map[[2]*Host]*netlink.Rule{}}, nil
}

// AddHost adds a host that reaches all the others. The nth has the address
// 10.0.n.2, which means nothing outside this network.
func (n *Network) AddHost() (*Host, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(n.hosts) == MaxHosts {
		return nil, fmt.Errorf("a network holds at most %d hosts", MaxHosts)
	}
	space, err := newNamespace()
	if err != nil {
		return nil, err
	}
	subnet := byte(len(n.hosts) + 1)
	h := &Host{ns: space, ip: net.IPv4(10, 0, subnet, 2)}
	n.hosts = append(n.hosts, h)
	if err := n.connect(h, "port"+strconv.Itoa(int(subnet)), net.IPv4(10, 0, subnet, 1)); err != nil {
		return nil, fmt.Errorf("linking a host to the router: %w", err)
	}
	for name, value := range promptTCP {
		_ = space.sysctl(name, value)
	}
	return h, nil
}

// connect gives h a subnet of its own. ARP then only ever runs between a host
// and the router, where no cut touches it, and has nothing to relearn.
func (n *Network) connect(h *Host, port string, gateway net.IP) error {
	const uplink = "eth0"
	veth := netlink.NewVeth(netlink.NewLinkAttrs())
	veth.Name, veth.PeerName, veth.PeerNamespace = port, uplink, netlink.NsFd(h.ns.fd)
	if err := n.router.links.LinkAdd(veth); err != nil {
		return err
	}
	if err := assign(n.router, port, gateway); err != nil {
		return err
	}
	if err := assign(h.ns, uplink, h.ip); err != nil {
		return err
	}
	return h.ns.links.RouteAdd(&netlink.Route{Gw: gateway})
}

func assign(space *namespace, name string, ip net.IP) error {
	link, err := space.raise(name)
	if err != nil {
		return err
	}
	return space.links.AddrAdd(link, &netlink.Addr{IPNet: &net.IPNet{IP: ip, Mask: net.CIDRMask(24, 32)}})
}

// Cut silently drops every packet from one host to another, until
// [Network.Heal]. The other direction is not touched.
func (n *Network) Cut(from, to *Host) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	pair := [2]*Host{from, to}
	if n.cuts[pair] != nil {
		return nil
	}
	rule := netlink.NewRule()
	rule.Priority = 1
	rule.Type = unix.FR_ACT_BLACKHOLE
	rule.Src, rule.Dst = netlink.NewIPNet(from.ip), netlink.NewIPNet(to.ip)
	if err := n.router.links.RuleAdd(rule); err != nil {
		return fmt.Errorf("cutting %s from %s: %w", from.ip, to.ip, err)
	}
	n.cuts[pair] = rule
	return nil
}

// Heal ends every cut.
func (n *Network) Heal() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	for pair, rule := range n.cuts {
		if err := n.router.links.RuleDel(rule); err != nil {
			return fmt.Errorf("healing the cut of %s from %s: %w", pair[0].ip, pair[1].ip, err)
		}
		delete(n.cuts, pair)
	}
	return nil
}

// Close releases the namespaces. It ends no process.
func (n *Network) Close() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, h := range n.hosts {
		h.ns.close()
	}
	n.router.close()
}

// IP returns the host's address.
func (h *Host) IP() string { return h.ip.String() }

// Start starts cmd on this host.
func (h *Host) Start(cmd *exec.Cmd) error { return h.ns.do(cmd.Start) }

// Dial connects from this host. addr must hold an IP address, not a name.
func (h *Host) Dial(ctx context.Context, network, addr string) (conn net.Conn, err error) {
	// A name would be resolved, and perhaps dialled, on other threads, which
	// are in the machine's own namespace.
	if _, err := netip.ParseAddrPort(addr); err != nil {
		return nil, &net.OpError{Op: "dial", Net: network, Err: err}
	}
	err = h.ns.do(func() (err error) {
		conn, err = new(net.Dialer).DialContext(ctx, network, addr)
		return err
	})
	return conn, err
}
