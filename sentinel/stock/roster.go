package stock

import (
	"cmp"
	"slices"
	"time"

	"github.com/picket-ha/picket/internal/group"
)

const (
	// Round is the least time between two findings that count towards a limit.
	// Limits are counted in findings, not on a clock, so that this process's own
	// stalls are held against nobody.
	Round = time.Second
	// patience is more than two periods of a stock sentinel's hello, in rounds.
	patience = 5
	// maxSentinels bounds a roster.
	maxSentinels = 64
)

// Finding is what a round of probing learnt of one sentinel, for one group.
type Finding uint8

// The findings.
const (
	// NoAnswer is silence, or an error such as NOAUTH.
	NoAnswer Finding = iota
	// Refused says that nothing listens at the address.
	Refused
	// NotWatching is a sentinel that does not know the group, or picket.
	NotWatching
	// Electable and Unelectable are its answers to SENTINEL CKQUORUM.
	Electable
	Unelectable
)

// Standing is what is made of a stock sentinel.
type Standing uint8

// The standings.
const (
	// Awaited has given no sign of life yet, and may still.
	Awaited Standing = iota
	// Able is alive and, for all that is known, could be elected.
	Able
	// Doubtful is alive, and has not been asked yet or has just said that it
	// could not be elected.
	Doubtful
	// Unable has kept saying so.
	Unable
	// Silent was alive, and may still be beyond a partition.
	Silent
	// Gone has stopped, or been replaced.
	Gone
)

// Alive reports whether the sentinel is known to run.
func (s Standing) Alive() bool { return s == Able || s == Doubtful || s == Unable }

// Sentinel is a stock sentinel with its standing.
type Sentinel struct {
	group.StockSentinel
	Standing Standing
	LastSign time.Time // of life; zero if there has been none
}

// Claim is the newest master that a stock sentinel has named.
type Claim struct {
	group.Announcement
	By group.StockSentinel
	// At is when it was first heard. An older INFO cannot refute it.
	At time.Time
}

// Roster is what one sentinel knows of a group's stock sentinels. The zero
// value is empty.
type Roster struct {
	// Epoch is the highest that any sentinel has used or heard of.
	Epoch uint64
	Claim Claim

	entries []*entry // in order of address
}

type entry struct {
	group.StockSentinel
	lastSign time.Time
	// last is the latest finding, if probed.
	last   Finding
	probed bool
	// reached says that it has answered here, so a refusal means that it stopped
	// and not that its address is wrong.
	reached bool
	// replaced says that another sentinel has taken its address or its id.
	replaced bool
	// revived is set by a hello from one that is gone, until it is probed again.
	// The hello may have been on its way when it stopped.
	revived bool
	// quiet and unelectable count rounds in a row.
	quiet, unelectable int
}

func (e *entry) answers() bool { return e.last == Electable || e.last == Unelectable }

func (e *entry) standing(downAfter time.Duration) Standing {
	switch {
	case e.last == NotWatching, e.replaced && !e.answers():
		return Gone
	case e.last == Refused && (e.reached || !e.Met || e.quiet >= patience):
		return Gone
	case !e.Met && e.quiet >= patience:
		return Gone
	case e.quiet >= max(patience, int(downAfter/Round)):
		return Silent
	case e.lastSign.IsZero():
		return Awaited
	case e.unelectable >= patience:
		return Unable
	case e.unelectable > 0 || !e.probed:
		return Doubtful
	}
	return Able
}

// Empty reports whether no stock sentinel has been heard of.
func (r *Roster) Empty() bool { return len(r.entries) == 0 }

func (r *Roster) search(addr group.Addr) (int, bool) {
	return slices.BinarySearchFunc(r.entries, addr, func(e *entry, a group.Addr) int { return e.Addr.Compare(a) })
}

// at returns the entry for addr, which it adds unless the roster is full.
func (r *Roster) at(addr group.Addr) *entry {
	i, found := r.search(addr)
	if !found && len(r.entries) >= maxSentinels {
		r.entries = slices.DeleteFunc(r.entries, func(e *entry) bool { return e.standing(0) == Gone })
		if i, _ = r.search(addr); len(r.entries) >= maxSentinels {
			return nil
		}
	}
	if !found {
		r.entries = slices.Insert(r.entries, i, &entry{Addr: addr})
	}
	return r.entries[i]
}

// Expect adds the sentinels that a config file or a record lists.
func (r *Roster) Expect(listed []group.StockSentinel) {
	for _, s := range listed {
		if e := r.at(s.Addr); e != nil {
			e.ID, e.Met = cmp.Or(e.ID, s.ID), e.Met || s.Met
		}
	}
}

// Hear takes another sentinel's hello.
func (r *Roster) Hear(h Hello, now time.Time) {
	r.Epoch = max(r.Epoch, h.Epoch, h.Master.Epoch)
	for _, e := range r.entries {
		if e.Addr == h.Addr || e.ID == h.ID {
			e.replaced = true
		}
	}
	if h.Picket {
		return
	}
	if e := r.at(h.Addr); e != nil {
		e.probed = e.probed && e.Met
		e.ID, e.Met, e.lastSign, e.replaced, e.quiet = h.ID, true, now, false, 0
		e.revived = e.last == Refused || e.last == NotWatching
	}
	if r.Claim.Addr.IsZero() || h.Master.Epoch > r.Claim.Epoch {
		r.Claim = Claim{h.Master, group.StockSentinel{Addr: h.Addr, ID: h.ID}, now}
	}
}

// Probed takes a round's finding. An answer is a sign of life only from one
// that has been heard on the group's nodes, for many deployments share a name.
func (r *Roster) Probed(addr group.Addr, f Finding, now time.Time) {
	i, found := r.search(addr)
	if !found {
		return
	}
	e := r.entries[i]
	e.last, e.probed, e.revived = f, true, false
	e.reached = e.answers() || e.reached && f == Refused
	if e.quiet++; e.answers() && e.Met {
		e.quiet, e.lastSign = 0, now
	}
	if e.unelectable++; f != Unelectable {
		e.unelectable = 0
	}
}

// Forget takes the sentinels that match to be gone, until they are heard again.
func (r *Roster) Forget(match func(Sentinel) bool, downAfter time.Duration) {
	for _, e := range r.entries {
		if match(e.judged(downAfter)) {
			e.last = NotWatching
		}
	}
}

func (e *entry) judged(downAfter time.Duration) Sentinel {
	return Sentinel{e.StockSentinel, e.standing(downAfter), e.lastSign}
}

// Sentinels returns those that are not gone, in order of address.
func (r *Roster) Sentinels(downAfter time.Duration) (present []Sentinel) {
	for _, e := range r.entries {
		if s := e.judged(downAfter); s.Standing != Gone {
			present = append(present, s)
		}
	}
	return present
}

// ToProbe returns the addresses of which more findings are wanted.
func (r *Roster) ToProbe() (addrs []group.Addr) {
	for _, e := range r.entries {
		if e.revived || e.standing(0) != Gone {
			addrs = append(addrs, e.Addr)
		}
	}
	return addrs
}
