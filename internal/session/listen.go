package session

import (
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"syscall"
)

// DefaultBind is the bind list of a config file that has none: every IPv4
// address, and every IPv6 address if the system has any.
func DefaultBind() []string { return []string{"*", "-::*"} }

// Listen listens on port at each address of a bind list. "*" is every IPv4
// address and "::*" every IPv6 address. One with a leading "-" is skipped if
// the system does not have it. On an error nothing is left open.
func Listen(bind []string, port int) ([]*net.TCPListener, error) {
	var listeners []*net.TCPListener
	for _, entry := range bind {
		host, optional := strings.CutPrefix(entry, "-")
		l, err := listenOn(host, port)
		switch {
		case err == nil:
			listeners = append(listeners, l)
		case optional && isUnavailable(err):
		default:
			for _, l := range listeners {
				l.Close()
			}
			return nil, fmt.Errorf("bind %s: %w", host, err)
		}
	}
	if len(listeners) == 0 {
		return nil, fmt.Errorf("bind %q: this host has none of these addresses", strings.Join(bind, " "))
	}
	return listeners, nil
}

func listenOn(host string, port int) (*net.TCPListener, error) {
	network := "tcp4"
	if strings.Contains(host, ":") {
		network = "tcp6"
	}
	if host == "*" || host == "::*" {
		host = ""
	}
	addr, err := net.ResolveTCPAddr(network, net.JoinHostPort(host, strconv.Itoa(port)))
	if err != nil {
		return nil, err
	}
	return net.ListenTCP(network, addr)
}

func isUnavailable(err error) bool {
	return errors.Is(err, syscall.EADDRNOTAVAIL) || errors.Is(err, syscall.EAFNOSUPPORT) ||
		errors.Is(err, syscall.EPROTONOSUPPORT) || errors.Is(err, syscall.ENOPROTOOPT)
}
