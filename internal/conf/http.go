package conf

import (
	"errors"
	"math"
	"net"
)

// HTTP is the settings of the read-only HTTP port.
type HTTP struct {
	// Listen is "host:port", or empty for no HTTP.
	Listen string
	// TLS makes the port HTTPS whenever there is a tls-port.
	TLS bool
}

func (h *HTTP) table() Table {
	return Table{
		{Name: "http-listen", Fixed: true, Value: Checked(&h.Listen, listenAddress)},
		{Name: "http-tls", Fixed: true, Value: Bool(&h.TLS)},
	}
}

// listenAddress wants the host spelt out, so that nobody opens the port to the
// network by leaving it out.
func listenAddress(s string) (string, error) {
	if s == "" {
		return "", nil
	}
	host, port, err := net.SplitHostPort(s)
	if err != nil || host == "" {
		return "", errors.New("argument must be HOST:PORT, such as 127.0.0.1:8379, or 0.0.0.0:8379 for every address")
	}
	if _, err := ParseInt(port, 1, math.MaxUint16); err != nil {
		return "", errors.New("the port must be from 1 to 65535")
	}
	return s, nil
}

// ServesHTTPS reports whether the HTTP port is under TLS.
func (c *Common) ServesHTTPS() bool { return c.HTTP.TLS && c.TLS.Port != 0 }
