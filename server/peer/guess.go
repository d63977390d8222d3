package peer

import "time"

// Guess is what a master knows of a replica's kind. Redis before 8 does not say
// its version, so that is learnt from the snapshots that it loads or gives up on.
type Guess struct {
	// It is no older than Oldest, and no newer than newest.
	Oldest, newest Kind
	// doubts weighs the snapshots in a row that it has not loaded.
	doubts int
	// until is when a newest that rests on those is forgotten.
	until time.Time
}

// verdictLife is how long a replica is taken to be too old. It may have been
// upgraded since, or have failed for another reason.
const verdictLife = 5 * time.Minute

// Exactly is the guess for a replica that has said what it is.
func Exactly(k Kind) Guess { return Guess{Oldest: k, newest: k} }

// Unknown is the guess for one that has not.
func Unknown() Guess { return Guess{Oldest: Redis62, newest: Redis74} }

// Newest returns the newest kind that the replica may be.
func (g *Guess) Newest(now time.Time) Kind {
	if !g.until.IsZero() && now.After(g.until) {
		return Unknown().newest
	}
	return g.newest
}

// Loaded notes that the replica has loaded a snapshot for k.
func (g *Guess) Loaded(k Kind) { g.Oldest, g.doubts = min(g.Oldest, k), 0 }

// GaveUp notes that the replica has hung up on a snapshot for k, perhaps having
// been sent all of it, and reports whether it is now taken to be older than k.
func (g *Guess) GaveUp(k Kind, whole bool, now time.Time) bool {
	// A replica judges the version when it has the whole file, unless it loads
	// from the socket. An earlier end is more likely the network's doing.
	const unproven, proven = 2, 6
	if g.doubts++; whole {
		g.doubts++
	}
	if k == Redis62 || g.doubts < unproven || g.Oldest <= k && g.doubts < proven {
		return false
	}
	*g = Guess{Oldest: Redis62, newest: k + 1, until: now.Add(verdictLife)}
	return true
}
