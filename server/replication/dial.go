package replication

import (
	"context"
	"net"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/tlsconf"
)

// Access is how a server gets in at another.
type Access struct {
	User, Password string
	TLS            *tlsconf.Store // nil for a plain connection
}

// Dial connects to the server at addr. The caller sends [Access.Login] first.
func (a *Access) Dial(ctx context.Context, addr group.Addr) (net.Conn, error) {
	dialer := net.Dialer{Timeout: handshakeTimeout}
	conn, err := dialer.DialContext(ctx, "tcp", addr.String())
	if err != nil {
		return nil, err
	}
	return a.TLS.Client(conn), nil
}

// Login returns the request that authenticates a connection, if it needs one.
func (a *Access) Login() [][]string {
	switch {
	case a.Password == "":
		return nil
	case a.User == "":
		return [][]string{{"AUTH", a.Password}}
	}
	return [][]string{{"AUTH", a.User, a.Password}}
}
