package sentinel

import (
	"context"
	"net"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/monitor"
)

// dialNode connects to a data node, under TLS if tls-replication is set.
func (s *supervisor) dialNode(ctx context.Context, addr group.Addr) (net.Conn, error) {
	conn, err := monitor.DialTCP(ctx, addr)
	if err != nil {
		return nil, err
	}
	return s.cfg.TLS.Outgoing().Client(conn), nil
}

// dialPeer connects to another sentinel, which is taken to listen as this one
// does: under TLS if that is the port which this one announces.
func (s *supervisor) dialPeer(ctx context.Context, addr group.Addr) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr.String())
	if err != nil || s.cfg.TLS.Port == 0 {
		return conn, err
	}
	return s.cfg.TLS.Outgoing().Client(conn), nil
}
