package engine

import (
	"math"

	"github.com/picket-ha/picket/server/config"
)

// leeway is how far past client-output-buffer-limit a replica may be. Dropping it
// for a lag that it could not avoid would bring it back for a full sync, and
// that would end the same way.
type leeway struct {
	// fullSync is the size of the data, from the start of a full sync until the
	// replica has been sent all of the stream.
	fullSync int64
	// burst is the most that one turn has added to the stream, of what the replica
	// has yet to be sent. A value larger than the limit comes as such a burst.
	burstStart, burstEnd int64
	// seen is where the stream ended when the replica was last fed.
	seen int64
}

func (r *replica) burstLeft() int64 {
	return max(r.leeway.burstEnd-max(r.leeway.burstStart, r.cursor), 0)
}

// fed follows each turn's feeding, when the stream ends at end.
func (r *replica) fed(end int64) {
	l := &r.leeway
	if start := max(l.seen, r.cursor); end-start > r.burstLeft() {
		l.burstStart, l.burstEnd = start, end
	}
	l.seen = end
	if r.state == online && r.cursor == end {
		l.fullSync = 0
	}
}

// widen returns the limit for a replica.
func (e *Engine) widen(limit config.OutputLimit, r *replica) config.OutputLimit {
	extra := r.leeway.fullSync
	if r.hasCursor() {
		extra += r.burstLeft() + r.source.End() - max(r.leeway.seen, r.cursor)
	}
	if limit.Hard > 0 {
		// Less than the backlog would end each partial resync, and save no memory.
		limit.Hard = min(max(limit.Hard, e.cfg.BacklogSize), math.MaxInt64-extra) + extra
	}
	if limit.Soft > 0 {
		limit.Soft = min(limit.Soft, math.MaxInt64-extra) + extra
	}
	if r.leeway.fullSync > 0 && limit.Hard > 0 {
		limit.Soft = 0
	}
	return limit
}
