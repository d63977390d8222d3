package engine

import (
	"strconv"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/server/config"
	"github.com/picket-ha/picket/server/replication"
)

// park makes the node a replica of addr that does not connect. It keeps its
// history, and goes on feeding its replicas what they lack.
func (e *Engine) park(addr group.Addr) {
	e.endBlock()
	e.dropUpstream()
	e.blocking.demoted = e.blocking.demoted || e.isMaster()
	next := &upstream{addr: addr, tryingSince: e.now}
	if e.upstream != nil {
		next.lostAt = e.upstream.lostAt
	}
	e.upstream = next
}

// follow makes the node a replica of addr. A node that is told to follow itself
// refuses its own PSYNC, having no link, and so stays parked.
func (e *Engine) follow(addr group.Addr) {
	e.park(addr)
	e.cfg.ReplicaOf = addr
	e.log.Info().Stringer("master", addr).Msg("following a master")
	if addr.Port != 0 {
		e.connect()
	}
}

// lead makes the node a master. Its stream gets a new id, and remembers the old
// one so that other replicas of the old master can resume.
func (e *Engine) lead() {
	if e.isMaster() {
		return
	}
	e.endBlock()
	e.dropUpstream()
	e.upstream, e.cfg.ReplicaOf, e.writes.db = nil, group.Addr{}, noDB
	e.writes.end = e.stream.End()
	e.history.Branch(replication.NewID(), e.stream.End())
	if e.diverged {
		e.history, e.diverged = replication.History{ID: e.history.ID}, false
	}
	e.dropReplicas()
	e.feeds.audience.restated = nil
	e.markChanged()
	e.log.Info().Int64("offset", e.stream.End()).Msg("now a master")
}

func replicaOf(c *Client, args [][]byte) {
	e := c.e
	master, err := config.ParseMaster(string(args[1]), string(args[2]))
	switch {
	case err != nil:
		c.out.Errorf("ERR Invalid master: %.200s", err)
		return
	case c.isReplica():
		c.out.Error("ERR Command is not valid when client is a replica.")
		return
	case e.node.Enrolled():
		if err := e.node.CheckReplicaOf(master); err != nil {
			c.out.Errorf("ERR %v", err)
			return
		}
	case master.IsZero():
		e.lead()
	case !e.isMaster() && e.upstream.addr == master && !e.upstream.parked() && !e.upstream.waitsLong(e.now):
		c.out.Status("OK Already connected to specified master")
		return
	default:
		e.follow(master)
	}
	c.out.OK()
}

func (u *upstream) parked() bool { return u.attempt == nil && u.link == nil && u.retryAt.IsZero() }

// state is ROLE's word for it.
func (u *upstream) state() string {
	switch {
	case u.up():
		return "connected"
	case u.transferring():
		return "sync"
	case u.attempt != nil:
		return "connecting"
	}
	return "connect"
}

func role(c *Client, _ [][]byte) {
	e, w := c.e, c.out
	if u := e.upstream; u != nil {
		offset := int64(-1)
		if u.up() {
			offset = e.stream.End()
		}
		w.Array(5)
		w.BulkString("slave")
		w.BulkString(u.addr.Host)
		w.Int(int64(u.addr.Port))
		w.BulkString(u.state())
		w.Int(offset)
		return
	}
	w.Array(3)
	w.BulkString("master")
	w.Int(e.stream.End())
	w.Array(int(e.replicasAt(0)))
	for _, other := range e.feeds.replicas {
		if r := other.replica; r.state == online {
			w.Strings(r.addr.Host, strconv.Itoa(r.addr.Port), strconv.FormatInt(r.acked, 10))
		}
	}
}
