package engine

import (
	"errors"
	"strings"
	"time"

	"github.com/picket-ha/picket/server/rdb"
	"github.com/picket-ha/picket/server/replication"
)

// A failure that has cost the master a snapshot is followed by a wait that doubles.
const (
	// costlyRetry follows a failed transfer, and the first command that cannot be applied.
	costlyRetry    = time.Second
	maxCostlyRetry = 30 * time.Second
	// hopelessRetry follows a snapshot that holds what picket cannot, and a second
	// such command. Only a change on the master will mend those.
	hopelessRetry    = 30 * time.Second
	maxHopelessRetry = time.Hour
	// forgiveAfter is how long a link must last for the breaks before it not to count.
	forgiveAfter = 10 * time.Minute
)

// setbacks is the costly failures of a replica with one master.
type setbacks struct {
	// The last wait of each kind, or zero.
	costly, hopeless time.Duration
	// broken says that a link has been broken, and no later one has lasted.
	broken  bool
	upSince time.Time
}

func doubled(wait *time.Duration, least, most time.Duration) time.Duration {
	*wait = min(max(2**wait, least), most)
	return *wait
}

// afterAttempt returns the wait after a failed attempt, or zero if that was cheap.
func (s *setbacks) afterAttempt(err error) time.Duration {
	switch {
	case errors.Is(err, rdb.ErrUnsupported):
		return doubled(&s.hopeless, hopelessRetry, maxHopelessRetry)
	case errors.Is(err, replication.ErrTransfer):
		return doubled(&s.costly, costlyRetry, maxCostlyRetry)
	}
	return 0
}

func (s *setbacks) linked(now time.Time) { s.costly, s.upSince = 0, now }

// afterBreak returns the wait after a command that could not be applied.
func (s *setbacks) afterBreak(now time.Time) time.Duration {
	if !s.broken || now.Sub(s.upSince) >= forgiveAfter {
		s.broken, s.hopeless = true, 0
		return costlyRetry
	}
	return doubled(&s.hopeless, hopelessRetry, maxHopelessRetry)
}

// waitsLong reports whether the next attempt is further off than an operator
// who has just mended the master would wait.
func (u *upstream) waitsLong(now time.Time) bool { return u.retryAt.Sub(now) > costlyRetry }

// infoSetback says why the link is down.
func (e *Engine) infoSetback(t *infoText) {
	if u := e.upstream; u.problem != "" {
		t.text("master_link_error", strings.Join(strings.Fields(u.problem), " "))
		t.seconds("master_link_retry_in_seconds", max(u.retryAt.Sub(e.now), 0))
	}
}
