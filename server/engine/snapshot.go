package engine

import (
	"fmt"
	"slices"

	"github.com/picket-ha/picket/server/rdb"
	"github.com/picket-ha/picket/server/replication"
)

// snapshotStep is how much of a snapshot is made in a turn, and how much may
// wait for one replica before the next step is put off.
const snapshotStep = 128 << 10

// snapshot is a full sync under way, shared by the replicas that were waiting
// when it began.
type snapshot struct {
	dump *rdb.Dump
	// mark follows the last byte, whose position is not known in advance.
	mark string
	buf  []byte
}

func inState(state replicaState) func(*Client) bool {
	return func(c *Client) bool { return c.replica.state == state }
}

func (e *Engine) cancelSnapshot() {
	if s := e.feeds.snapshot; s != nil {
		s.dump.Abort()
		e.feeds.snapshot = nil
	}
}

// advanceSnapshot takes one step, at the pace of the slowest receiver.
func (e *Engine) advanceSnapshot() {
	f := &e.feeds
	if !slices.ContainsFunc(f.replicas, inState(receivingSnapshot)) {
		e.cancelSnapshot()
		if !slices.ContainsFunc(f.replicas, inState(awaitingSnapshot)) || !e.beginSnapshot() {
			return
		}
	}
	for _, c := range f.replicas {
		if c.replica.state == receivingSnapshot && c.congested && len(c.ready()) >= snapshotStep {
			return
		}
	}
	s := f.snapshot
	var done bool
	if s.buf, done = s.dump.Step(s.buf[:0], snapshotStep); done {
		s.buf, f.snapshot = append(s.buf, s.mark...), nil
	}
	for _, c := range f.replicas {
		if r := c.replica; r.state == receivingSnapshot {
			c.out.Buf = append(c.out.Buf, s.buf...)
			if done {
				r.state, c.closing = loading, r.snapshotOnly
			}
		}
	}
	e.again = true
}

func (e *Engine) beginSnapshot() bool {
	offset := e.stream.End()
	dump, err := rdb.NewDump(e.keys, rdb.Aux{ReplID: e.history.ID, ReplOffset: offset, StreamDB: max(e.writes.db, 0)})
	if err != nil {
		e.log.Error().Err(err).Msg("cannot begin a snapshot")
		e.dropReplicas()
		return false
	}
	if e.isMaster() {
		e.writes.db = noDB // for a receiver that does not read StreamDB
	}
	s := &snapshot{dump: dump, mark: replication.NewID()}
	e.feeds.snapshot = s
	for _, c := range e.feeds.replicas {
		if r := c.replica; r.state == awaitingSnapshot {
			r.state, r.cursor = receivingSnapshot, offset
			if !r.legacy {
				c.out.Status(fmt.Sprintf("FULLRESYNC %s %d", e.history.ID, offset))
			}
			c.out.Buf = append(c.out.Buf, "$EOF:"+s.mark+"\r\n"...)
		}
	}
	return true
}
