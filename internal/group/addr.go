package group

import (
	"cmp"
	"fmt"
	"net"
	"strconv"
)

// Addr is where a node or a sentinel listens. Host is kept as it was given,
// name or IP address, and is resolved at each dial.
type Addr struct {
	Host string
	Port int
}

// ParseAddr reads "host:port", with an IPv6 host in brackets.
func ParseAddr(s string) (Addr, error) {
	host, port, err := net.SplitHostPort(s)
	if err != nil {
		return Addr{}, err
	}
	return NewAddr(host, port)
}

// NewAddr builds an address from the two words that Redis commands use. It
// refuses a host that could not stand as one word in an event or an INFO line.
func NewAddr(host, port string) (Addr, error) {
	n, err := strconv.Atoi(port)
	if err != nil || n < 1 || n > 65535 {
		return Addr{}, fmt.Errorf("invalid port %q: want 1 to 65535", port)
	}
	if !isHost(host) {
		return Addr{}, fmt.Errorf("invalid host %q", host)
	}
	return Addr{Host: host, Port: n}, nil
}

func isHost(s string) bool {
	const maxHostLen = 255
	for _, c := range []byte(s) {
		if c <= ' ' || c >= 0x7f || c == ',' || c == '=' || c == '[' || c == ']' {
			return false
		}
	}
	return s != "" && len(s) <= maxHostLen
}

// IsZero reports whether a is unset.
func (a Addr) IsZero() bool { return a == Addr{} }

// String returns "host:port", or "" for the zero address.
func (a Addr) String() string {
	if a.IsZero() {
		return ""
	}
	return net.JoinHostPort(a.Host, strconv.Itoa(a.Port))
}

// Compare orders addresses by host, then port.
func (a Addr) Compare(b Addr) int {
	return cmp.Or(cmp.Compare(a.Host, b.Host), cmp.Compare(a.Port, b.Port))
}

// MarshalText implements encoding.TextMarshaler.
func (a Addr) MarshalText() ([]byte, error) { return []byte(a.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (a *Addr) UnmarshalText(text []byte) (err error) {
	*a = Addr{}
	if len(text) > 0 {
		*a, err = ParseAddr(string(text))
	}
	return err
}
