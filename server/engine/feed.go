package engine

import (
	"slices"
	"time"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/server/insync"
	"github.com/picket-ha/picket/server/replication"
	"github.com/picket-ha/picket/server/stream"
)

const (
	// feedQuantum bounds what one replica is sent in a turn.
	feedQuantum = 4 << 20
	// maxBeats bounds the beats that wait for one replica.
	maxBeats = 64
	// keepAlivePeriod is how often a replica that awaits a snapshot gets a newline.
	keepAlivePeriod = time.Second
)

// feeds is the replicas of this node, which may itself be a replica.
type feeds struct {
	// replicas have sent PSYNC. The slice is replaced rather than edited, so it
	// may be ranged over while replicas close.
	replicas []*Client
	// links are the connections that insync has accepted, by incarnation.
	links    map[group.RunID]*Client
	snapshot *snapshot
	// snapshotAt, unless zero, is when the replicas that await a snapshot get it.
	snapshotAt time.Time
	// wantAcks asks the replicas that do not acknowledge unprompted to do so.
	wantAcks                bool
	lastPing, lastKeepAlive time.Time
	audience                audience
}

// replica is what a client that replicates from this node has beyond others.
type replica struct {
	state replicaState
	// addr is where it says that it listens.
	addr group.Addr
	// What it has asked for with REPLCONF, and whether it sent SYNC for PSYNC.
	takesMark, takesNewID, snapshotOnly, legacy bool
	identity
	// run is set if it has presented a link.
	run group.RunID

	// file gathers the snapshot for a replica that must first be told its length.
	file []byte
	// source is the stream that it follows, and cursor the offset there of the next byte to send.
	source  *stream.Stream
	cursor  int64
	leeway  leeway
	beats   []beat
	acked   int64
	ackedAt time.Time
	// syncedNext is one more than the offset that it has on its disk, or 0.
	syncedNext int64
}

type replicaState uint8

const (
	handshaking replicaState = iota
	awaitingSnapshot
	receivingSnapshot
	// loading replicas get nothing until they acknowledge, since Redis finds
	// the mark that ends a snapshot only at the end of a read.
	loading
	online
)

// beat is sent when the replica's cursor reaches offset.
type beat struct {
	offset int64
	at     insync.Time
}

func (c *Client) isReplica() bool { return c.replica != nil && c.replica.state != handshaking }

func (r *replica) hasCursor() bool { return r.state >= receivingSnapshot && !r.snapshotOnly }

func (e *Engine) replicaClosed(c *Client) {
	r, f := c.replica, &e.feeds
	if f.links[r.run] == c {
		delete(f.links, r.run)
		e.node.Lost(r.run, e.transport.Uptime())
		e.again = true
	}
	if c.isReplica() {
		f.replicas = slices.DeleteFunc(slices.Clone(f.replicas), func(other *Client) bool { return other == c })
		e.log.Info().Stringer("replica", r.addr).Msg("replica disconnected")
		e.judge(r)
	}
}

// dropReplicas makes every replica connect again, and so learn of a new history.
func (e *Engine) dropReplicas() {
	for _, c := range e.feeds.replicas {
		c.dismiss()
	}
	e.cancelSnapshot()
}

// feedReplicas sends each replica what it lacks.
func (e *Engine) feedReplicas() {
	e.screenReplicas()
	if !e.files.dumping() && !e.exportsSnapshot() {
		e.advanceSnapshot()
	}
	for _, c := range e.feeds.replicas {
		c.feed()
		if c.replica.fed(c.replica.source.End()); !c.closed {
			c.withinLimits()
		}
	}
	e.trim(&e.stream)
	e.tendRestated()
}

// trim cuts a stream down to what the backlog and its slowest replica need.
func (e *Engine) trim(s *stream.Stream) {
	needed := s.End() - e.cfg.BacklogSize
	for _, c := range e.feeds.replicas {
		if r := c.replica; r.source == s && r.hasCursor() {
			needed = min(needed, r.cursor)
		}
	}
	s.Trim(needed)
}

// feed writes straight from the stream. Only the bytes before a beat are
// copied, so that they and the beat take one write.
func (c *Client) feed() {
	e, r := c.e, c.replica
	limit := r.cursor + feedQuantum
	for c.flush(); r.state == online && !c.closing && !c.congested; c.flush() {
		if r.cursor >= limit {
			e.again = true
			return
		}
		end := r.source.End()
		if len(r.beats) > 0 {
			end = r.beats[0].offset
		}
		switch run := r.source.Bytes(r.cursor, end); {
		case len(r.beats) > 0 && r.cursor+int64(len(run)) == end:
			c.out.Buf = append(c.out.Buf, run...)
			replication.WriteBeat(c.out, r.beats[0].at)
			r.cursor, r.beats = end, slices.Delete(r.beats, 0, 1)
		case len(run) > 0:
			r.cursor += int64(c.write(run))
		default:
			return
		}
	}
}

// queueBeat puts a beat behind the stream so far, on every link that is in
// sync. A link that is far behind skips beats for the latest.
func (e *Engine) queueBeat(at insync.Time) {
	for _, c := range e.feeds.replicas {
		if r := c.replica; r.run != "" && r.state == online {
			r.beats = append(r.beats[:min(len(r.beats), maxBeats-1)], beat{offset: e.stream.End(), at: at})
		}
	}
}

// pingReplicas keeps quiet links from timing out.
func (e *Engine) pingReplicas() {
	f := &e.feeds
	if len(f.replicas) == 0 {
		f.lastPing = e.now
	}
	if e.now.Sub(f.lastPing) >= e.cfg.ReplPing {
		if e.streams() {
			f.lastPing = e.now
			e.stream.Append([]byte(pingCommand))
		} else if s := f.audience.restated; s != nil && e.upstream.up() {
			f.lastPing = e.now
			s.stream.Append([]byte(pingCommand))
		}
	}
	if e.now.Sub(f.lastKeepAlive) >= keepAlivePeriod {
		f.lastKeepAlive = e.now
		for _, c := range f.replicas {
			if c.replica.state == awaitingSnapshot {
				c.out.Buf = append(c.out.Buf, '\n')
			}
		}
	}
}

// lacksReplicas reports whether min-replicas-to-write forbids writes.
func (e *Engine) lacksReplicas() bool {
	return e.cfg.MinReplicas > 0 && e.cfg.MaxLag > 0 && e.goodReplicas() < e.cfg.MinReplicas
}

// goodReplicas counts the members of the in-sync set, and the replicas that
// cannot be members and have acknowledged lately.
func (e *Engine) goodReplicas() int {
	n := 0
	if e.node.Enrolled() {
		n = len(e.node.Order().Set.Replicas)
	}
	for _, c := range e.feeds.replicas {
		if r := c.replica; r.run == "" && r.state == online && e.now.Sub(r.ackedAt).Truncate(time.Second) <= e.cfg.MaxLag {
			n++
		}
	}
	return n
}
