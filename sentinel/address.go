package sentinel

import (
	"cmp"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/sentinel/config"
)

// address works out where other sentinels can reach this one: as announced, or
// else at its end of the connections to the data nodes.
type address struct {
	cfg *config.Config
	set func(group.Addr)

	mu           sync.Mutex
	announceIP   string
	announcePort int
	local        netip.Addr
}

func (a *address) announce(ip string, port int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.announceIP, a.announcePort = ip, port
	a.publish()
}

// saw takes the local end of a connection. On a host with several addresses the
// first stays, unless it is loopback or the host no longer has it.
func (a *address) saw(localIP string) {
	ip, err := netip.ParseAddr(localIP)
	if err != nil {
		return
	}
	ip = a.listening(ip)
	a.mu.Lock()
	defer a.mu.Unlock()
	if ip != a.local && (!a.local.IsValid() || !ip.IsLoopback() && (a.local.IsLoopback() || !assigned(a.local))) {
		a.local = ip
		a.publish()
	}
}

// listening returns ip if the sentinel listens there, and else where it does.
func (a *address) listening(ip netip.Addr) netip.Addr {
	var bound netip.Addr
	for _, bind := range a.cfg.Bind {
		b, err := netip.ParseAddr(strings.TrimPrefix(bind, "-"))
		if err != nil || b.IsUnspecified() || b == ip {
			return ip
		}
		if !bound.IsValid() || bound.IsLoopback() && !b.IsLoopback() {
			bound = b
		}
	}
	return cmp.Or(bound, ip)
}

func assigned(ip netip.Addr) bool {
	addrs, err := net.InterfaceAddrs()
	return err != nil || slices.ContainsFunc(addrs, func(a net.Addr) bool {
		prefix, err := netip.ParsePrefix(a.String())
		return err == nil && prefix.Addr() == ip.WithZone("")
	})
}

func (a *address) publish() {
	host := a.announceIP
	if host == "" && a.local.IsValid() {
		host = a.local.String()
	}
	if host != "" {
		a.set(group.Addr{Host: host, Port: cmp.Or(a.announcePort, a.cfg.ServicePort())})
	}
}
