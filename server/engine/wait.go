package engine

import (
	"slices"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/internal/resp"
)

// wait never answers before the client's writes are on the whole in-sync set,
// so its count is at least the number of replicas in that set.
func wait(c *Client, args [][]byte) {
	e := c.e
	if !e.isMaster() {
		c.out.Error("ERR WAIT cannot be used with replica instances.")
		return
	}
	replicas, ok := resp.ParseInt(args[1])
	if !ok {
		c.out.Error(command.NotAnInteger)
		return
	}
	timeout, ok := c.parseTimeout(args[2])
	if !ok {
		return
	}
	have := e.replicasAt(c.wrote)
	if (have >= replicas && len(c.holds) == 0) || c.multi.open || c.replies != replyOn || c.isReplica() {
		c.out.Int(have)
		return
	}
	s := stall{reason: forReplicas, replicas: replicas}
	if timeout > 0 {
		s.deadline = e.now.Add(timeout)
	}
	c.stallFor(s)
	e.feeds.wantAcks = true
}

// replicasAt counts the replicas that have acknowledged offset.
func (e *Engine) replicasAt(offset int64) (n int64) {
	for _, c := range e.feeds.replicas {
		if c.replica.state == online && c.replica.acked >= offset {
			n++
		}
	}
	return n
}

func (e *Engine) askForAcks() {
	f := &e.feeds
	unprompted := func(c *Client) bool { return c.replica.run == "" }
	if f.wantAcks && e.isMaster() && e.node.Streams() && slices.ContainsFunc(f.replicas, unprompted) {
		e.stream.Append([]byte(getAckCommand))
	}
	f.wantAcks = false
}

// endWaits answers each WAIT that is over.
func (e *Engine) endWaits() {
	for _, c := range e.stalled.items {
		s := &c.stall
		if s.reason != forReplicas {
			continue
		}
		if !s.deadline.IsZero() && !e.now.Before(s.deadline) {
			*s = stall{reason: forReplicas} // it now wants no replicas
		}
		switch have := e.replicasAt(c.wrote); {
		case len(c.holds) > 0:
			continue
		case !e.isMaster():
			c.out.Error(demotedError)
		case s.problem != "":
			c.out.Error(s.problem)
		case have >= s.replicas:
			c.out.Int(have)
		default:
			continue
		}
		c.queued()
		*s = stall{}
		if len(c.pending()) > 0 {
			s.reason = forTurn
		}
	}
}
