package engine

import (
	"slices"
	"time"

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
	c.await(copies{replicas: replicas}, timeout)
}

// copies is where a client's writes are, or are wanted.
type copies struct {
	replicas int64
	// synced counts only what is synced to an append-only file, and local is this node's.
	synced, local bool
}

// none is what a wait wants once its time is up.
func (w copies) none() copies { return copies{synced: w.synced} }

func (w copies) metBy(have copies) bool {
	return have.replicas >= w.replicas && (have.local || !w.local)
}

func (c *Client) copies(synced bool) copies {
	if e := c.e; synced {
		return copies{replicas: e.replicasSynced(c.wrote), synced: true, local: e.cfg.AppendOnly && e.syncedOffset() >= c.wrote}
	}
	return copies{replicas: c.e.replicasAt(c.wrote)}
}

func (c *Client) replyCopies(have copies) {
	if have.synced {
		c.out.Array(2)
		c.out.Int(choose[int64](have.local, 1, 0))
	}
	c.out.Int(have.replicas)
}

func (c *Client) await(wants copies, timeout time.Duration) {
	e, have := c.e, c.copies(wants.synced)
	if (wants.metBy(have) && len(c.holds) == 0) || c.multi.open || c.replies != replyOn || c.isReplica() {
		c.replyCopies(have)
		return
	}
	s := stall{reason: forReplicas, wants: wants}
	if timeout > 0 {
		s.deadline = e.now.Add(timeout)
	}
	c.stallFor(s)
	e.feeds.wantAcks = e.feeds.wantAcks || wants.replicas > 0 || !wants.synced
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
			*s = stall{reason: forReplicas, wants: s.wants.none()}
		}
		switch have := c.copies(s.wants.synced); {
		case len(c.holds) > 0:
			continue
		case !e.isMaster():
			c.out.Error(demotedError)
		case s.problem != "":
			c.out.Error(s.problem)
		case s.wants.local && !e.cfg.AppendOnly:
			c.out.Error(noLocalFileError)
		case s.wants.metBy(have):
			c.replyCopies(have)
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
