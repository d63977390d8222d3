package sharding

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/shard"
)

const (
	// maxTries is how often a move may fail before the whole plan is given up.
	maxTries = 5
	// firstPause follows a move's first failure, and doubles with each further one.
	firstPause = 500 * time.Millisecond
)

// Decision is what to do now. Plan again when the state or the view changes, and at Wake.
type Decision struct {
	// Commit, unless nil, is the next change of the map.
	Commit *shard.Change
	// Reason is what the map as a whole waits for. If it is a [NewerMap], read that
	// node's layout and give it to [Absorb].
	Reason Reason
	// Waits has what each of the map's moves waits for, in their order.
	Waits []Reason
	Wake  time.Time // zero if time alone changes nothing
}

// plan is one run of Plan.
type plan struct {
	m       *shard.Map
	parties []party
	now     time.Time
	out     Decision
}

// Plan reads no clock and opens no socket: equal inputs give equal decisions.
func Plan(state shard.State, view View, now time.Time) Decision {
	p := &plan{m: state.Map, parties: parties(state, view), now: now}
	p.out.Waits = make([]Reason, len(p.m.Moves))
	if p.recovering() {
		return p.out
	}
	for i := range p.m.Moves {
		if p.m.Moves[i].Phase == shard.Copying {
			p.out.Waits[i] = p.decide(i)
		}
	}
	// Slots may be frozen until a decision is committed, so it rests on no other shard.
	decided := p.out.Commit
	p.out.Commit = nil
	p.advance()
	p.out.Commit = cmp.Or(decided, p.out.Commit)
	return p.out
}

// edit returns the map to be committed, provided that the parties' records stay as they are.
func (p *plan) edit(guards ...party) *shard.Map {
	if p.out.Commit == nil {
		p.out.Commit = successor(p.m)
		p.out.Commit.Guards = map[string]uint64{}
	}
	for _, g := range guards {
		p.out.Commit.Guards[g.Name] = g.Version
	}
	return p.out.Commit.Map
}

func (p *plan) party(name string) party { return p.parties[p.m.Index(name)] }

// decide switches or undoes a move that is copying, once either is due.
func (p *plan) decide(i int) Reason {
	move := &p.m.Moves[i]
	from, to := p.party(move.From), p.party(move.To)
	progress := from.progress(move.ID)
	switch upset := cmp.Or(from.upset(move.FromEpoch), to.upset(move.ToEpoch)); {
	case upset != "":
		p.undo(i, upset)
	case progress.State == group.MoveFailed:
		undone := p.undo(i, cmp.Or(progress.Problem, move.From+" gave up"))
		undone.RetryAt = p.now.Add(firstPause << undone.Tries).UTC()
		undone.Tries++
	case progress.State == group.MoveReady:
		next := p.edit(from, to)
		source, target := &next.Shards[next.Index(move.From)], &next.Shards[next.Index(move.To)]
		source.Slots, target.Slots = source.Slots.Without(move.Slots), target.Slots.Union(move.Slots)
		next.Moves[i].Phase, next.Moves[i].Problem = shard.Switched, ""
	default:
		return Reason{Kind: AwaitingCopy, Shard: move.From}
	}
	return Reason{}
}

// upset says why a move that began in the given epoch cannot go on, or returns "".
func (p party) upset(epoch uint64) string {
	switch {
	case p.Epoch != epoch || p.Failover.Phase != group.Steady || p.Recovered:
		return p.Name + " had a failover"
	case p.lost():
		return "the master of " + p.Name + " went down"
	}
	return ""
}

func (p *plan) undo(i int, why string) *shard.Move {
	move := &p.edit().Moves[i]
	move.Phase, move.Problem = shard.Undone, why
	return move
}

// advance begins the moves that can, ends those that have been cleaned up after,
// and lets the shards go that have nothing left.
func (p *plan) advance() {
	sending := map[string]bool{}
	for i := range p.m.Moves {
		if move := &p.m.Moves[i]; move.Phase == shard.Copying {
			sending[move.From] = true
		}
	}
	var cleaned []int
	for i := range p.m.Moves {
		switch move := &p.m.Moves[i]; move.Phase {
		case shard.Queued:
			if p.out.Waits[i] = p.hindrance(move, sending[move.From]); p.out.Waits[i].Kind == None {
				sending[move.From] = true
				p.begin(i)
			}
		case shard.Switched, shard.Undone:
			discarder := p.party(move.Discarder())
			if discarder.progress(move.ID).State == group.MoveClean {
				cleaned = append(cleaned, i)
			} else {
				p.out.Waits[i] = cmp.Or(discarder.obstacle(), Reason{Kind: AwaitingClean, Shard: discarder.Name})
			}
		}
	}
	for _, i := range slices.Backward(cleaned) {
		p.end(i)
	}
	if !p.giveUp() {
		p.dismiss()
	}
}

// hindrance says why a queued move cannot begin.
func (p *plan) hindrance(move *shard.Move, sourceBusy bool) Reason {
	if obstacle := cmp.Or(p.party(move.From).obstacle(), p.party(move.To).obstacle()); obstacle.Kind != None {
		return obstacle
	}
	// A time that is further off than any pause is from a leader with another clock.
	if left := move.RetryAt.Sub(p.now); left > 0 && left <= firstPause<<maxTries {
		if p.out.Wake.IsZero() || move.RetryAt.Before(p.out.Wake) {
			p.out.Wake = move.RetryAt
		}
		return Reason{Kind: BackingOff, Detail: move.Problem}
	}
	if sourceBusy {
		return Reason{Kind: SourceBusy, Shard: move.From}
	}
	return Reason{}
}

func (p *plan) begin(i int) {
	from, to := p.party(p.m.Moves[i].From), p.party(p.m.Moves[i].To)
	next := p.edit(from, to)
	move := &next.Moves[i]
	// No serial is used twice, and a source begins one move in a commit.
	move.ID = next.Serial*shard.MaxShards + uint64(p.m.Index(move.From))
	move.Phase, move.FromEpoch, move.ToEpoch, move.RetryAt = shard.Copying, from.Epoch, to.Epoch, time.Time{}
}

// end drops a move whose keys have been discarded, or queues it again.
func (p *plan) end(i int) {
	next := p.edit(p.party(p.m.Moves[i].Discarder()))
	move := &next.Moves[i]
	if move.Phase == shard.Switched || move.Cancelled {
		next.Moves = slices.Delete(next.Moves, i, i+1)
		return
	}
	// A source may notice a failover before the leader does, and call that a failure.
	if !move.RetryAt.IsZero() && (p.party(move.From).Epoch != move.FromEpoch || p.party(move.To).Epoch != move.ToEpoch) {
		move.Tries, move.RetryAt = move.Tries-1, time.Time{}
	}
	move.ID, move.Phase, move.FromEpoch, move.ToEpoch = 0, shard.Queued, 0, 0
}

// giveUp cancels all moves if one has just been queued after its last try. It does
// so in place of beginning others.
func (p *plan) giveUp() bool {
	if p.out.Commit == nil {
		return false
	}
	next := p.out.Commit.Map
	i := slices.IndexFunc(next.Moves, func(move shard.Move) bool { return move.Phase == shard.Queued && move.Tries >= maxTries })
	if i < 0 {
		return false
	}
	failed := next.Moves[i]
	next.Problem = fmt.Sprintf("moving slots from %s to %s failed %d times: %s", failed.From, failed.To, failed.Tries, failed.Problem)
	next.Moves = slices.DeleteFunc(next.Moves, func(move shard.Move) bool { return move.ID/shard.MaxShards == next.Serial })
	cancel(next)
	return true
}

// dismiss takes the leaving shards that have no slots and no moves out of the map.
func (p *plan) dismiss() {
	for i := range p.m.Shards {
		s, moves := &p.m.Shards[i], p.m.Moves
		if p.out.Commit != nil {
			moves = p.out.Commit.Map.Moves
		}
		if !s.Leaving || !s.Slots.IsZero() || slices.ContainsFunc(moves, func(move shard.Move) bool { return move.From == s.Name || move.To == s.Name }) {
			continue
		}
		next := p.edit()
		at := next.Index(s.Name)
		next.Shards = slices.Delete(next.Shards, at, at+1)
		p.out.Commit.Records = append(p.out.Commit.Records, ended(p.parties[i].Record))
	}
}

// ended returns the record of a shard that has left. Its nodes are released at
// once, unless a change of master must be seen through first.
func ended(rec *group.Record) *group.Record {
	next := rec.Clone()
	next.Ended, next.Shard, next.Recovered = true, false, false
	next.Watchers, next.Request = nil, nil
	if next.Failover.Phase == group.Steady {
		next.Durability, next.Set = group.Async, group.Set{Version: next.Set.Version + 1}
	}
	return next
}
