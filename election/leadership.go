package election

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/picket-ha/picket/internal/group"
)

const (
	// electionStagger separates the survivors' bids, so that they do not split
	// the vote. It covers the disk write before a candidate asks for votes.
	electionStagger = 80 * time.Millisecond
	transferTimeout = 2 * raftTimeout
	handOverTimeout = time.Second
	verifyRetry     = time.Millisecond
)

// lead does what falls to the leader: the barrier that makes its records
// current, and then the care of the membership.
func (c *cluster) lead(ctx context.Context) {
	c.node.repeat(ctx, pingInterval, func() {
		term := c.raft.CurrentTerm()
		if !c.leads(term) {
			c.trans.forgetSilentLeader(ctx)
			return
		}
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		if c.readyTerm.Load() == term {
			c.tend(ctx, term)
		} else if _, err := await(ctx, func() raft.Future { return c.raft.Barrier(requestTimeout) }); err == nil {
			c.readyTerm.Store(term)
			c.node.changed.notify()
		}
	})
}

// succeed holds an election as soon as the leader's process is known to be
// gone, instead of after the heartbeat timeout. A mistake costs one election.
func (c *cluster) succeed(ctx context.Context) {
	vacant := func() bool {
		leader := c.leader()
		return leader == "" || c.linkState(leader).gone
	}
	for {
		ballots := c.trans.ballots.Load()
		select {
		case <-c.peerGone:
		case <-ctx.Done():
			return
		}
		// One that has just voted gives that candidate the time to win.
		voted := c.leader() == "" && c.trans.ballots.Load() != ballots
		ballots = c.trans.ballots.Load()
		heirs := c.heirs()
		turn := slices.IndexFunc(heirs, func(m Member) bool { return m.Self })
		if turn < 0 || !vacant() {
			continue
		}
		if voted {
			turn++
		}
		pause(ctx, nil, time.Duration(turn)*electionStagger)
		if vacant() && c.trans.ballots.Load() == ballots && c.majority(func(m Member) bool { return m.Connected }) {
			c.trans.campaign(ctx)
		}
	}
}

// heirs returns the members that could lead, in the same order on every node.
func (c *cluster) heirs() []Member {
	return slices.DeleteFunc(c.members(), func(m Member) bool { return !m.Voter || !m.Connected || m.Leaving })
}

func (c *cluster) majority(holds func(Member) bool) bool {
	balance := 0
	for _, m := range c.members() {
		if m.Voter && holds(m) {
			balance++
		} else if m.Voter {
			balance--
		}
	}
	return balance > 0
}

// Verify returns nil if a majority of the voters took this node for the leader
// at some time after the call, and else [ErrNotLeader] or the context's error.
// It costs a round trip and no disk write.
func (n *Node) Verify(ctx context.Context) error {
	began := time.Now()
	c := n.cluster.Load()
	if c == nil {
		return ErrNotLeader
	}
	ctx, cancel := c.tasks.bound(ctx, requestTimeout)
	defer cancel()
	status := c.status()
	confirmed := func(m Member) bool { return m.Self || !c.trans.acked(m.ID, status.Term).asked.Before(began) }
	// VerifyLeader sends the heartbeats, but its own count includes non-voters
	// and answers to heartbeats that were sent before the call.
	for status.Leading && c.leads(status.Term) {
		if _, err := await(ctx, c.raft.VerifyLeader); err != nil {
			return cmp.Or(ctx.Err(), ErrNotLeader)
		}
		if c.majority(confirmed) {
			return nil
		}
		pause(ctx, nil, verifyRetry)
	}
	return ErrNotLeader
}

// TransferTo hands leadership to another voter, and returns once that leads.
// Commits wait meanwhile, for at most half a second. After an error any member
// may be the leader.
func (n *Node) TransferTo(ctx context.Context, id group.SentinelID) error {
	c := n.cluster.Load()
	if c == nil {
		return ErrNotLeader
	}
	if err := c.transfer(ctx, id); err != nil {
		return fmt.Errorf("transfer leadership to %s: %w", id, err)
	}
	return nil
}

// transfer does not use the library's, which can leave every later write
// refused if it is interrupted or its target does not answer.
func (c *cluster) transfer(ctx context.Context, to group.SentinelID) error {
	n, term := c.node, c.raft.CurrentTerm()
	fit := func() bool { return slices.ContainsFunc(c.heirs(), func(m Member) bool { return m.ID == to }) }
	switch {
	case !c.leads(term):
		return ErrNotLeader
	case to == c.self:
		return nil
	case !c.transferring.CompareAndSwap(false, true):
		return errors.New("another transfer is under way")
	}
	defer n.changed.notify()
	defer c.transferring.Store(false)
	ctx, cancel := c.tasks.bound(ctx, transferTimeout)
	defer cancel()

	// Commits that are under way finish first, so their outcome is known.
	level := func() bool {
		last := c.raft.LastIndex()
		return c.proposals.Load() == 0 && c.trans.acked(to, term).match >= last
	}
	switch {
	case !n.until(ctx, func() bool { return !fit() || !c.leads(term) || level() }):
		return errors.New("it did not catch up in time")
	case !c.leads(term):
		return ErrNotLeader
	case !fit():
		return errors.New("it is not a connected voter, or is stopping")
	}
	refused := make(chan error, 1)
	c.tasks.spawn(func(context.Context) {
		if err := c.trans.urge(to); err != nil {
			refused <- err
			n.changed.notify()
		}
	})
	n.until(ctx, func() bool {
		leader := c.leader()
		return len(refused) > 0 || !c.connected(to) || (leader != "" && !c.leads(term))
	})
	switch {
	case c.leader() == to:
		return nil
	case len(refused) > 0:
		return <-refused
	default:
		return errors.New("it did not win the election")
	}
}

// handOver leaves the cluster with another leader, if that can be done soon.
// The node is marked as leaving, so nobody hands leadership back.
func (c *cluster) handOver() {
	ctx, cancel := context.WithTimeout(c.tasks.ctx, handOverTimeout)
	defer cancel()
	for ctx.Err() == nil {
		changed := c.node.changed.next()
		heirs, state := c.heirs(), c.raft.State()
		if len(heirs) == 0 || (state == raft.Follower && c.leader() != "") ||
			!c.majority(func(m Member) bool { return m.Connected }) {
			return
		}
		// An election that is under way may need this node's vote, or elect it.
		if state == raft.Leader {
			term := c.raft.CurrentTerm()
			// The voters that answered last come first: one may be frozen.
			slices.SortStableFunc(heirs, func(a, b Member) int {
				return c.trans.acked(b.ID, term).asked.Compare(c.trans.acked(a.ID, term).asked)
			})
			if c.transfer(ctx, heirs[0].ID) == nil {
				return
			}
			changed = nil // the attempt itself has signalled it
		}
		pause(ctx, changed, firstRedial)
	}
}
