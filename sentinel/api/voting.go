package api

import (
	"net"
	"slices"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/sentinel/stock"
)

// isMasterDown is how stock sentinels agree that a master is down and, with an
// id in place of "*", elect the one that replaces it.
func (s *Server) isMasterDown(c *client, args [][]byte) {
	port, isPort := resp.ParseInt(args[3])
	epoch, isEpoch := resp.ParseInt(args[4])
	if !isPort || !isEpoch {
		c.reply.Error(command.NotAnInteger)
		return
	}
	addr, asked := group.Addr{Host: string(args[2]), Port: int(port)}, stock.Vote{Leader: string(args[5]), Epoch: uint64(epoch)}
	var down bool
	var vote stock.Vote
	views := s.groups()
	if i := slices.IndexFunc(views, func(v View) bool { return v.Record.Announced.Addr == addr }); i >= 0 {
		down = views[i].sdown()
		if stock.IsID(asked.Leader) && asked.Epoch <= stock.MaxEpoch && c.mayStand(views[i]) {
			vote = s.backend.Vote(views[i].Record.Name, asked)
		}
	}
	if vote.Leader == "" {
		vote.Leader = "*"
	}
	c.reply.Array(3)
	c.reply.Int(bit(down))
	c.reply.BulkString(vote.Leader)
	c.reply.Int(int64(vote.Epoch))
}

// mayStand reports whether c may ask for a vote. In protected mode a remote
// caller must be on the host of a stock sentinel, or anyone could use votes up.
func (c *client) mayStand(v View) bool {
	host, _, _ := net.SplitHostPort(c.conn.RemoteAddr().String())
	return c.trusted() || slices.ContainsFunc(v.Peers, func(p Peer) bool { return p.Stock && p.Addr.Host == host })
}

// canAuthorize reports whether those in charge have the votes for a failover.
// voters counts the Raft voters that can be reached.
func canAuthorize(v View, self Self, voters int) bool {
	if v.Record.Deferred() {
		return slices.ContainsFunc(v.Peers, func(p Peer) bool { return p.Electable })
	}
	return !self.Leader.IsZero() && voters > self.Voters/2
}

// kindName names picket or stock sentinels in a reply.
func kindName(isStock bool) string {
	if isStock {
		return "stock"
	}
	return "picket"
}

func (c *client) trusted() bool {
	c.server.mu.Lock()
	defer c.server.mu.Unlock()
	return !c.isStranger()
}
