package engine

import (
	"fmt"
	"slices"
	"time"

	"github.com/picket-ha/picket/server/rdb"
	"github.com/picket-ha/picket/server/replication"
)

// snapshotStep is how much of a snapshot is made in a turn, and how much may
// wait for one replica before the next step is put off.
const snapshotStep = 128 << 10

// A replica waits for others to share its snapshot, a millisecond for each
// gatherRate bytes of data. That is a small part of what a second one would take.
const (
	gatherRate = 4 << 20
	maxGather  = time.Second
)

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
		if !e.gathered() || !e.beginSnapshot() {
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
	// What writes have put aside goes out at once, so that it does not pile up.
	step := min(max(s.dump.Buffered(), snapshotStep), feedQuantum)
	if s.buf, done = s.dump.Step(s.buf[:0], step); done {
		f.snapshot = nil
	} else if s.dump.MetBloomFilter() {
		e.abandonSnapshot()
		return
	}
	for _, c := range f.replicas {
		if c.replica.state == receivingSnapshot {
			s.sendTo(c, done)
		}
	}
	e.again = true
}

// gathered reports whether replicas await a snapshot, and have waited for others.
func (e *Engine) gathered() bool {
	f := &e.feeds
	if !slices.ContainsFunc(f.replicas, inState(awaitingSnapshot)) {
		f.snapshotAt = time.Time{}
		return false
	}
	if f.snapshotAt.IsZero() {
		f.snapshotAt = e.now.Add(min(time.Duration(e.keys.Memory().Used/gatherRate)*time.Millisecond, maxGather))
	}
	if e.now.Before(f.snapshotAt) {
		return false
	}
	f.snapshotAt = time.Time{}
	return true
}

// sendTo passes on the latest step. A replica that takes no mark gets the whole
// file at the end, if that fits its limit on output.
func (s *snapshot) sendTo(c *Client, done bool) {
	r := c.replica
	if r.takesMark {
		c.out.Buf = append(c.out.Buf, s.buf...)
	} else {
		r.file = append(r.file, s.buf...)
	}
	switch {
	case !done:
		return
	case r.takesMark:
		r.state, c.out.Buf = loading, append(c.out.Buf, s.mark...)
	default:
		c.out.Buf = append(fmt.Appendf(c.out.Buf, "$%d\r\n", len(r.file)), r.file...)
		r.state, r.file = online, nil
	}
	c.closing = r.snapshotOnly
}

func (e *Engine) beginSnapshot() bool {
	receivers, kind := e.nextReceivers()
	if len(receivers) == 0 {
		return false
	}
	source := receivers[0].replica.source
	id, offset := e.historyOf(source), source.End()
	dump, err := rdb.NewDump(e.keys, rdb.Aux{
		ReplID: id, ReplOffset: offset, StreamDB: max(e.writes.db, 0), Libraries: e.scripts.Libraries(), For: kind,
	})
	if err != nil {
		e.log.Error().Err(err).Msg("cannot begin a snapshot")
		e.dropReplicas()
		return false
	}
	// A stream that this node writes selects anew, for a receiver that does not read StreamDB.
	if source != &e.stream {
		e.feeds.audience.restated.db = noDB
	} else if e.isMaster() {
		e.writes.db = noDB
	}
	s := &snapshot{dump: dump, mark: replication.NewID()}
	e.feeds.snapshot = s
	for _, c := range receivers {
		r := c.replica
		r.state, r.cursor, r.offered, r.onTrial = receivingSnapshot, offset, kind, true
		r.leeway = leeway{fullSync: max(e.keys.Memory().Used, 1), seen: offset}
		if !r.legacy {
			c.out.Status(fmt.Sprintf("FULLRESYNC %s %d", id, offset))
		}
		if r.takesMark {
			c.out.Buf = append(c.out.Buf, "$EOF:"+s.mark+"\r\n"...)
		}
	}
	return true
}
