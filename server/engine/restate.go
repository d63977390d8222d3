package engine

import (
	"slices"
	"strconv"
	"time"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/server/peer"
	"github.com/picket-ha/picket/server/replication"
	"github.com/picket-ha/picket/server/stream"
)

// restatedLife is how long a restated stream outlives its last replica.
const restatedLife = 10 * time.Minute

// restated is a master's stream in picket's own words. A replica passes on its
// master's bytes, so that offsets agree all along a chain. But once those have
// held a restatable feature, the replicas that lack it get this in their place,
// as a history of its own. That is how Valkey can follow Redis, and Redis Valkey.
type restated struct {
	id     string
	stream stream.Stream
	ends   featureEnds
	db     int
	// pending is the effects of the master's running command, and count their number.
	pending []byte
	count   int
	usedAt  time.Time
}

// restate takes an effect of the running command, if that is the master's.
func (e *Engine) restate(db int, args [][]byte) {
	s := e.feeds.audience.restated
	if s == nil || e.running == nil || !e.running.isMaster {
		return
	}
	if db != s.db {
		s.db, s.pending = db, resp.AppendCommand(s.pending, "SELECT", strconv.Itoa(db))
	}
	s.pending = resp.AppendCommand(s.pending, args...)
	s.count++
}

// commitRestated follows each command of the master's.
func (e *Engine) commitRestated() {
	s := e.feeds.audience.restated
	if s == nil || s.count == 0 {
		return
	}
	if s.count > 1 {
		s.stream.Append([]byte(multiCommand))
		s.pending = append(s.pending, execCommand...)
	}
	s.stream.Append(s.pending)
	s.pending, s.count = recycle(s.pending), 0
}

// sourceFor returns the stream that is to follow a replica's snapshot.
func (e *Engine) sourceFor(r *replica) *stream.Stream {
	a := &e.feeds.audience
	if e.isMaster() || a.understands(r.kind(), e.upstream.addr) {
		return &e.stream
	}
	if a.restated == nil {
		a.restated = &restated{id: replication.NewID(), db: noDB, usedAt: e.now}
		a.restated.stream.Retain()
	}
	return &a.restated.stream
}

// understands reports whether a replica of this kind needs none of what master
// has sent restated.
func (a *audience) understands(kind peer.Kind, master group.Addr) bool {
	for f := range peer.Features {
		if a.sentBy[f] == master && !kind.Has(f) {
			return false
		}
	}
	return true
}

// resumeSource returns the stream in which a replica can go on from an offset
// of the history id, or nil.
func (e *Engine) resumeSource(r *replica, id string, offset int64) *stream.Stream {
	a := &e.feeds.audience
	source, ends := &e.stream, &a.ends
	if s := a.restated; s != nil && s.id == id {
		source, ends = &s.stream, &s.ends
	} else if !e.history.Includes(id, offset) {
		return nil
	}
	if offset < source.Start() || offset > source.End() || !ends.allow(r.kind(), offset) {
		return nil
	}
	return source
}

// historyOf returns the id of a stream.
func (e *Engine) historyOf(source *stream.Stream) string {
	if source == &e.stream {
		return e.history.ID
	}
	return e.feeds.audience.restated.id
}

// forgetStreams follows a change of all the data, which has dropped the replicas.
func (a *audience) forgetStreams() { a.restated, a.ends = nil, featureEnds{} }

// tendRestated trims the restated stream, or ends it once nobody can use it.
func (e *Engine) tendRestated() {
	a := &e.feeds.audience
	s := a.restated
	if s == nil {
		return
	}
	if slices.ContainsFunc(e.feeds.replicas, func(c *Client) bool { return c.replica.source == &s.stream }) {
		s.usedAt = e.now
	} else if e.now.Sub(s.usedAt) > restatedLife {
		a.restated = nil
	}
	e.trim(&s.stream)
}
