package engine

import (
	"math"
	"slices"
	"strings"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/server/stream"
)

// asReplica returns the client's replica state, which it makes if need be.
func (c *Client) asReplica() *replica {
	if c.replica == nil {
		c.replica = &replica{addr: group.Addr{Host: c.remote.String()}}
	}
	return c.replica
}

func replconf(c *Client, args [][]byte) {
	if len(args)%2 == 0 {
		c.out.Error(command.SyntaxError)
		return
	}
	c.noteSynced(args[1:])
	for pair := range slices.Chunk(args[1:], 2) {
		switch option, value := pair[0], pair[1]; {
		case command.Is(option, "ack"):
			if offset, ok := resp.ParseInt(value); ok {
				c.acknowledged(offset)
			}
			return
		case command.Is(option, "getack"):
			if c.isMaster {
				c.e.upstream.ackDue = true
			}
			return
		case c.isMaster || c.isReplica():
			return
		default:
			if problem := c.asReplica().setOption(command.Quoted(option), value); problem != "" {
				c.out.Error(problem)
				return
			}
		}
	}
	c.out.OK()
}

func (r *replica) setOption(option string, value []byte) (problem string) {
	switch strings.ToLower(option) {
	case "listening-port":
		port, ok := resp.ParseInt(value)
		if !ok || port < 0 || port > math.MaxUint16 {
			return command.NotAnInteger
		}
		r.addr.Port = int(port)
	case "ip-address":
		if _, err := group.NewAddr(string(value), "1"); err != nil {
			return "ERR REPLCONF ip-address is not a host name or address"
		}
		r.addr.Host = string(value)
	case "capa":
		r.takesMark = r.takesMark || command.Is(value, "eof")
		r.takesNewID = r.takesNewID || command.Is(value, "psync2")
		r.introduce(value)
	case "rdb-only":
		r.snapshotOnly = string(value) == "1"
	case "version": // Valkey's
		r.introduce(value)
	default:
		return "ERR Unrecognized REPLCONF option: " + option
	}
	return ""
}

// acknowledged notes that a replica has applied offset, and reports whether it
// can have.
func (c *Client) acknowledged(offset int64) bool {
	r := c.replica
	if r == nil || r.state < loading {
		return false
	}
	r.passed()
	if r.state == loading {
		r.state = online
		c.e.news = true
		c.e.log.Info().Stringer("replica", r.addr).Msg("replica has loaded the snapshot")
	}
	if offset > r.cursor {
		return false
	}
	r.acked, r.ackedAt = max(r.acked, offset), c.e.now
	return true
}

// psync serves PSYNC, and SYNC, which has no arguments.
func psync(c *Client, args [][]byte) {
	e := c.e
	if problem := e.syncRefusal(c, args); problem != "" {
		c.out.Error(problem)
		return
	}
	r := c.asReplica()
	r.legacy = len(args) == 1
	e.feeds.audience.recognise(r)
	source, offset := e.resumePoint(r, args)
	switch {
	case source != nil:
		e.stats.partialSyncs++
		r.state, r.source, r.cursor = online, source, offset
		if r.takesNewID {
			c.out.Status("CONTINUE " + e.historyOf(source))
		} else {
			c.out.Status("CONTINUE")
		}
	default:
		if problem := e.cannotServe(r); problem != "" {
			c.out.Error(problem)
			return
		}
		if !r.legacy && string(args[1]) != "?" {
			e.stats.refusedPartialSyncs++
		}
		e.stats.fullSyncs++
		r.state, r.source = awaitingSnapshot, &e.stream
	}
	e.stream.Retain()
	r.ackedAt = e.now
	e.feeds.replicas = append(slices.Clone(e.feeds.replicas), c)
	e.news = true
	e.log.Info().Stringer("replica", r.addr).Bool("partial", r.state == online).Msg("replica attached")
}

func (e *Engine) syncRefusal(c *Client, args [][]byte) string {
	switch {
	case c.isReplica():
		return "ERR this connection is a replica already"
	case len(args) > 3:
		return "ERR PSYNC FAILOVER is not supported: use SENTINEL FAILOVER"
	case len(c.holds) > 0 || c.subscribed || c.replies != replyOn:
		return "ERR SYNC and PSYNC need a connection with no held replies, subscriptions or CLIENT REPLY"
	case e.node.Guarded():
		return "NOMASTERLINK Can't SYNC before the sentinels have given this node its role"
	case !e.isMaster() && !e.upstream.up():
		return "NOMASTERLINK Can't SYNC while not connected with my master"
	}
	return ""
}

// resumePoint returns the offset that PSYNC's arguments name, and the stream
// that can serve it, if any.
func (e *Engine) resumePoint(r *replica, args [][]byte) (*stream.Stream, int64) {
	if len(args) < 3 || r.snapshotOnly {
		return nil, 0
	}
	next, ok := resp.ParseInt(args[2])
	if !ok {
		return nil, 0
	}
	return e.resumeSource(r, string(args[1]), next-1), next - 1
}
