package engine

import (
	"bytes"
	"fmt"
	"time"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/server/peer"
	"github.com/picket-ha/picket/server/rdb"
	"github.com/picket-ha/picket/server/replication"
)

// A stock replica that gets a command it does not know carries on without it.
// So no replica is sent a feature that it may lack. Its link is closed first, and
// it then gets a snapshot or, if that cannot hold the data either, an error.

const (
	// featureLife is how long a feature counts as in use after the last sign of
	// it, so that one that comes and goes costs no full sync each time.
	featureLife = time.Minute
	// maxGuesses bounds the replicas that are remembered.
	maxGuesses = 1024
)

// audience is what the node knows of its replicas' kinds, and of what they need.
type audience struct {
	guesses map[group.Addr]*peer.Guess
	// lastSeen and ends are when each feature was last used, and where in the stream.
	lastSeen [peer.Features]time.Time
	ends     featureEnds
	// sentBy is the master that last sent each restatable feature.
	sentBy   [peer.Features]group.Addr
	restated *restated

	// refusal is why a replica was last turned away, at refusedAt.
	refusal   string
	refusedAt time.Time
}

type featureEnds [peer.Features]int64

// allow reports whether a replica of this kind can take a stream from offset on.
func (ends *featureEnds) allow(kind peer.Kind, offset int64) bool {
	for f := range peer.Features {
		if ends[f] > offset && !kind.Has(f) {
			return false
		}
	}
	return true
}

// identity is what a replica's handshake and snapshot have shown of its kind.
type identity struct {
	// guess is nil until it has said what it is, or sent PSYNC.
	guess *peer.Guess
	// guessed says that it has not said.
	guessed bool
	// offered is the kind of the snapshot that it has yet to acknowledge, if onTrial.
	offered peer.Kind
	onTrial bool
}

// introduce takes a REPLCONF capa or version. picket sends a version too, after its capa.
func (id *identity) introduce(value []byte) {
	major, _, _ := bytes.Cut(value, []byte("."))
	switch valkey, isVersion := resp.ParseInt(major); {
	case id.guess != nil:
	case command.Is(value, replication.OwnCapability):
		id.guess = new(peer.Exactly(peer.Picket))
	case command.Is(value, "rdb-channel-repl"): // Redis 8
		id.guess = new(peer.Exactly(peer.Redis74))
	case isVersion:
		id.guess = new(peer.Exactly(choose(valkey >= rdb.FirstValkeyRelease, peer.Valkey9, peer.Redis72)))
	}
}

// kind returns what the replica can be sent. What follows a snapshot reaches it
// only if it loads that.
func (id *identity) kind() peer.Kind {
	if id.onTrial {
		return min(id.guess.Oldest, id.offered)
	}
	return id.guess.Oldest
}

// recognise gives a guess to a replica that has not said what it is.
func (a *audience) recognise(r *replica) {
	switch {
	case r.snapshotOnly || r.guess == nil && r.addr.Port == 0: // a tool, which wants all the data
		r.guess = new(peer.Exactly(peer.Picket))
	case r.guess == nil:
		if a.guesses[r.addr] == nil {
			if a.guesses == nil || len(a.guesses) >= maxGuesses {
				a.guesses = map[group.Addr]*peer.Guess{}
			}
			a.guesses[r.addr] = new(peer.Unknown())
		}
		r.guess, r.guessed = a.guesses[r.addr], true
	}
}

// screenReplicas closes the links that must not get the latest writes. It runs
// before any are sent.
func (e *Engine) screenReplicas() {
	if e.loading != nil {
		return // what is replayed counts as used where the restored backlog ends
	}
	a := &e.feeds.audience
	for f := range e.data.Uses.All {
		a.lastSeen[f], a.ends[f] = e.now, e.stream.End()
		if f.Restatable() && e.upstream != nil {
			a.sentBy[f] = e.upstream.addr
		} else if a.restated != nil {
			a.restated.ends[f] = a.restated.stream.End()
		}
		for _, c := range e.feeds.replicas {
			if r := c.replica; r.hasCursor() && !r.kind().Has(f) && (!f.Restatable() || r.source == &e.stream) {
				e.log.Warn().Stringer("replica", r.addr).Msgf("a replica may not understand %s, and must sync anew", f)
				c.dismiss()
			}
		}
	}
	if e.writes.block == noBlock { // or else a running script's write may have yet to reach the stream
		e.data.Uses = 0
	}
}

// dismiss closes a connection for a reason that says nothing of a replica's kind.
func (c *Client) dismiss() {
	if c.replica != nil {
		c.replica.onTrial = false
	}
	c.close()
}

// holds reports whether a snapshot must be able to carry f.
func (e *Engine) holds(f peer.Feature) bool {
	return f.Stored() && e.now.Sub(e.feeds.audience.lastSeen[f]) < featureLife ||
		f == peer.FieldExpiry && rdb.FieldsExpire(e.keys) ||
		f == peer.Functions && len(e.scripts.Libraries()) > 0
}

// cannotServe returns the error for a replica that no snapshot can serve, or "".
// With another code than NOMASTERLINK it would go on to try SYNC.
func (e *Engine) cannotServe(r *replica) string {
	a, kind := &e.feeds.audience, r.guess.Newest(e.now)
	for f := range peer.Features {
		if kind.Has(f) || !e.holds(f) {
			continue
		}
		refusal := fmt.Sprintf("the master holds %s, or has within a minute, and that takes a replica of at least %s", f, f.Oldest())
		if e.now.Sub(a.refusedAt) >= featureLife {
			a.refusal, a.refusedAt = r.addr.String()+": "+refusal, e.now
			e.log.Error().Stringer("replica", r.addr).Msg("cannot serve a replica: " + refusal)
		}
		return "NOMASTERLINK Can't SYNC: " + refusal
	}
	return ""
}

// snapshotKind returns the kind of snapshot for a replica: the one that the most
// replicas can share, if the data and the replica allow.
func (e *Engine) snapshotKind(r *replica) peer.Kind {
	kind := r.guess.Newest(e.now)
	if kind == peer.Picket || e.holds(peer.FieldExpiry) {
		return kind
	}
	return max(kind, peer.Redis72)
}

// nextReceivers returns the waiting replicas that can share a snapshot, and its
// kind. The others wait for the next.
func (e *Engine) nextReceivers() (receivers []*Client, kind peer.Kind) {
	for _, c := range e.feeds.replicas {
		r := c.replica
		if r.state != awaitingSnapshot {
			continue
		}
		switch r.source = e.sourceFor(r); {
		case e.cannotServe(r) != "":
			c.dismiss()
		case len(receivers) == 0:
			receivers, kind = []*Client{c}, e.snapshotKind(r)
		case r.source == receivers[0].replica.source:
			// picket loads any kind, but those before Redis 7.2 have less of a stream.
			if own := e.snapshotKind(r); own == kind || min(own, kind) == peer.Picket && max(own, kind) <= peer.Redis72 {
				receivers, kind = append(receivers, c), max(own, kind)
			}
		}
	}
	return receivers, kind
}

// abandonSnapshot ends a snapshot for stock replicas that has met a Bloom filter.
func (e *Engine) abandonSnapshot() {
	e.feeds.audience.lastSeen[peer.BloomFilters] = e.now
	e.dropReceivers()
}

// dropReceivers ends the snapshot that replicas are being sent. They ask for another.
func (e *Engine) dropReceivers() {
	for _, c := range e.feeds.replicas {
		if c.replica.state == receivingSnapshot {
			c.dismiss()
		}
	}
	e.cancelSnapshot()
	e.again = true
}

// passed follows a replica's acknowledgement.
func (id *identity) passed() {
	if id.onTrial {
		id.guess.Loaded(id.offered)
		id.onTrial = false
	}
}

// judge follows the end of a replica's link.
func (e *Engine) judge(r *replica) {
	if r.onTrial && r.guessed && r.guess.GaveUp(r.offered, r.state >= loading, e.now) {
		e.log.Warn().Stringer("replica", r.addr).Msgf("a replica has not loaded a snapshot for %s; taking it for %s", r.offered, r.guess.Newest(e.now))
	}
}

func (e *Engine) infoAudience(t *infoText) {
	a := &e.feeds.audience
	if e.now.Sub(a.refusedAt) < 2*featureLife {
		t.text("repl_refused_replica", a.refusal)
	}
	if a.restated != nil {
		t.text("restated_replid", a.restated.id)
		t.number("restated_repl_offset", a.restated.stream.End())
	}
}
