package election

import (
	"context"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/picket-ha/picket/internal/group"
)

const (
	// minVoters is how few voters replacement at a new address may leave.
	minVoters = 3
	// overlapTime is how long before a member's death its replacement may have
	// joined, as in a rolling update that starts the new before it stops the old.
	overlapTime = 10 * time.Minute
)

// Forget removes a dead member, on any node. It fails with [ErrAlive] if the
// leader is in touch with it, [ErrNoMember], [ErrNoLeader] or [ErrUnknown]. A
// member that comes back after all joins again.
func (n *Node) Forget(ctx context.Context, id group.SentinelID) error {
	_, err := n.submit(ctx, request{Forget: id})
	return err
}

func (c *cluster) forget(ctx context.Context, id group.SentinelID) result {
	switch {
	case !c.has(id):
		return result{Verdict: noMember}
	case id == c.self || c.connected(id):
		return result{Verdict: alive}
	case !c.dead(id):
		return result{Verdict: again} // it is too early to tell
	default:
		return c.remove(ctx, id, "an operator said so")
	}
}

// dead reports whether a member's process is gone, or has long been silent.
func (c *cluster) dead(id group.SentinelID) bool {
	state, known, seen := c.linkState(id), c.node.book.get(id), c.lastSeen(id)
	// One that has called since then is only waiting for our link to find it.
	called := known.fresh() && known.metAt.Sub(seen) > pingInterval
	return !state.connected && !called && (state.gone || time.Since(seen) > linkSilence)
}

// lastSeen is when a member's link last worked, or else when it was first tried.
func (c *cluster) lastSeen(id group.SentinelID) time.Time {
	l := c.link(id)
	if l == nil {
		return time.Now()
	}
	state := c.linkState(id)
	return latest(l.since, state.lastContact, state.brokeAt)
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

// tend makes the leader's next change to the membership, if one is due. Each
// is committed before the next is considered, and any leader can go on from it.
func (c *cluster) tend(ctx context.Context, term uint64) {
	if c.transferring.Load() {
		return
	}
	members := c.members()
	_ = c.establish(ctx, members, term) ||
		c.dropReplaced(ctx, members) ||
		c.promote(ctx, members, term) ||
		c.admit(ctx, members) ||
		c.updateRoster(ctx, members)
}

// establish opens a new cluster for records once a quorum is rooted in it.
func (c *cluster) establish(ctx context.Context, members []Member, term uint64) bool {
	if c.node.fsm.established() {
		return false
	}
	count := 0
	for _, m := range members {
		if m.Self || c.trans.acked(m.ID, term).match > 1 {
			count++
		}
	}
	return count >= c.lineage.Quorum && c.propose(ctx, command{Establish: true}).Verdict == done
}

// admit adds, without a vote, a sentinel that has consented to this cluster.
func (c *cluster) admit(ctx context.Context, members []Member) bool {
	for id, e := range c.node.book.all() {
		if !e.fresh() || e.card.Cluster != c.lineage || e.card.Leaving || c.has(id) {
			continue
		}
		if len(members) >= maxMembers {
			if c.node.complaints.allow("full") {
				c.node.log.Warn().Stringer("addr", e.card.Addr).Int("limit", maxMembers).Msg("no room for another sentinel")
			}
			return false
		}
		if c.propose(ctx, command{Seat: &seat{contact: e.card.contact, Joined: time.Now()}}).Verdict != done {
			return false
		}
		_, err := await(ctx, func() raft.IndexFuture {
			return c.raft.AddNonvoter(raft.ServerID(id), raft.ServerAddress(id), 0, requestTimeout)
		})
		return err == nil
	}
	return false
}

// promote gives a vote to a member that has caught up.
func (c *cluster) promote(ctx context.Context, members []Member, term uint64) bool {
	for _, m := range members {
		match := c.trans.acked(m.ID, term).match
		if m.Voter || !m.Connected || m.Leaving || match == 0 || match+maxBatch < c.raft.LastIndex() {
			continue
		}
		_, err := await(ctx, func() raft.IndexFuture {
			return c.raft.AddVoter(raft.ServerID(m.ID), raft.ServerAddress(m.ID), 0, requestTimeout)
		})
		if err == nil {
			c.node.log.Info().Str("id", string(m.ID)).Stringer("addr", m.Addr).Msg("a sentinel has joined")
		}
		return err == nil
	}
	return false
}

// dropReplaced removes a dead member whose place another has taken, or that
// never got a vote.
func (c *cluster) dropReplaced(ctx context.Context, members []Member) bool {
	dead := slices.DeleteFunc(slices.Clone(members), func(m Member) bool { return !c.dead(m.ID) })
	slices.SortFunc(dead, func(a, b Member) int { return c.lastSeen(a.ID).Compare(c.lastSeen(b.ID)) })
	for _, old := range dead {
		if !old.Voter && time.Since(c.lastSeen(old.ID)) > linkSilence {
			return c.remove(ctx, old.ID, "it died while joining").Verdict == done
		}
		for _, m := range members {
			if old.Voter && c.replaces(m, old, members) {
				if c.remove(ctx, old.ID, "it has been replaced").Verdict != done {
					return false
				}
				// Each newcomer replaces one member only.
				return c.propose(ctx, command{Seat: &seat{contact: c.contact(m.ID)}}).Verdict == done
			}
		}
	}
	return false
}

// replaces reports whether m takes the place of the dead voter old.
func (c *cluster) replaces(m, old Member, members []Member) bool {
	if !m.Voter || !m.Connected {
		return false
	}
	if m.Addr == old.Addr {
		return true
	}
	voters := 0
	for _, other := range members {
		if other.Voter {
			voters++
		}
		// One that has a dead member's address replaces that one and no other.
		if !other.Connected && other.Addr == m.Addr {
			return false
		}
	}
	joined := c.node.fsm.seat(m.ID).Joined
	if joined.IsZero() || voters <= minVoters {
		return false
	}
	// A newcomer that came before the death may have been meant as an addition.
	// It counts only if it made the voters even, for an even number survives no
	// more failures than the odd number below it.
	overlap := c.lastSeen(old.ID).Sub(joined)
	return overlap < 0 || (overlap < overlapTime && voters%2 == 0)
}

func (c *cluster) remove(ctx context.Context, id group.SentinelID, why string) result {
	addr := c.contact(id).Addr
	// Its last card must not count as a wish to join.
	c.node.book.update(id, func(e *entry) bool {
		e.metAt = time.Time{}
		return false
	})
	future, err := await(ctx, func() raft.IndexFuture { return c.raft.RemoveServer(raft.ServerID(id), 0, requestTimeout) })
	if err != nil {
		return failure(err)
	}
	c.node.log.Info().Str("id", string(id)).Stringer("addr", addr).Str("reason", why).Msg("removed a dead sentinel")
	return result{Verdict: done, Index: future.Index()}
}

// updateRoster records where the members are, for those that have not met them.
func (c *cluster) updateRoster(ctx context.Context, members []Member) bool {
	for _, m := range members {
		s := c.node.fsm.seat(m.ID)
		if now := c.contact(m.ID); m.Connected && now.ID != "" && now != s.contact {
			s.contact = now
			return c.propose(ctx, command{Seat: &s}).Verdict == done
		}
	}
	for _, id := range c.node.fsm.seated() {
		if !c.has(id) {
			return c.propose(ctx, command{Unseat: id}).Verdict == done
		}
	}
	return false
}
