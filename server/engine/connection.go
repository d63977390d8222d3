package engine

import (
	"math"
	"time"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/internal/pubsub"
	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/server/keyspace"
	"github.com/picket-ha/picket/server/peer"
)

func ping(c *Client, args [][]byte) { pubsub.Ping(c.out, args, c.subscribed) }

func selectDB(c *Client, args [][]byte) {
	switch db, ok := resp.ParseInt(args[1]); {
	case !ok:
		c.out.Error(command.NotAnInteger)
	case db < math.MinInt32 || db > math.MaxInt32:
		c.out.Errorf("ERR value is out of range, value must between %d and %d", math.MinInt32, math.MaxInt32)
	case db < 0 || db >= keyspace.Databases:
		c.out.Error("ERR DB index is out of range")
	default:
		c.db = int(db)
		c.out.OK()
	}
}

func reset(c *Client, _ [][]byte) {
	if c.isMaster || c.replica != nil {
		c.out.Error("ERR can only reset normal client connections")
		return
	}
	c.e.endTransaction(c)
	c.e.hub.Drop(c)
	c.e.tracker.stop(c)
	c.e.stopMonitor(c)
	c.session.Reset(c.e.auth)
	c.db, c.subscribed, c.noEvict, c.noTouch, c.readsReplica, c.replies = 0, false, false, false, false, replyOn
	c.out.Status("RESET")
}

// publish also reaches the subscribers on replicas, unless the stream must
// stand still.
func publish(deliver func(channel, payload []byte) int) handler {
	return func(c *Client, args [][]byte) {
		if c.e.writes.block != noBlock && c.e.request.spec.Name == "spublish" {
			c.e.data.Uses.Add(peer.NewerInTransaction)
		}
		if c.e.streams() {
			c.e.appendMessage(c.db, args)
		} else {
			c.e.restate(c.db, args)
		}
		c.out.Int(int64(deliver(args[1], args[2])))
	}
}

func serverTime(c *Client, _ [][]byte) {
	c.out.Array(2)
	c.out.BulkInt(c.e.now.Unix())
	c.out.BulkInt(int64(c.e.now.Nanosecond()) / int64(time.Microsecond))
}

func clientReply(c *Client, args [][]byte) {
	switch {
	case command.Is(args[2], "on"):
		c.replies = replyOn
	case command.Is(args[2], "off"):
		c.replies = replyOff
	case !command.Is(args[2], "skip"):
		c.out.Error(command.SyntaxError)
		return
	case c.replies != replyOff:
		c.replies = skipNext
	}
	c.out.OK()
}

func clientNoEvict(c *Client, args [][]byte) { c.setSwitch(&c.noEvict, args[2]) }
func clientNoTouch(c *Client, args [][]byte) { c.setSwitch(&c.noTouch, args[2]) }

func (c *Client) setSwitch(p *bool, arg []byte) {
	on := command.Is(arg, "on")
	if !on && !command.Is(arg, "off") {
		c.out.Error(command.SyntaxError)
		return
	}
	*p = on
	c.out.OK()
}
