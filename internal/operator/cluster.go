package operator

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/shard"
	"github.com/picket-ha/picket/internal/status"
	"github.com/picket-ha/picket/internal/terminal"
)

var errNoCluster = errors.New("these sentinels have no cluster: make one with picket cluster create")

// ClusterOptions are those of every command that changes a cluster.
type ClusterOptions struct {
	// DryRun prints the plan, and changes nothing.
	DryRun bool
	// Wait, if above 0, is how long to wait for the outcome.
	Wait time.Duration
}

// change is one run of such a command. Each is safe to repeat: what an earlier run
// has done, it finds in the sentinels' status and in the nodes.
type change struct {
	*Tool
	ClusterOptions
	// seen is the latest status, and the sentinel that it came from.
	seen answer
	// serial is that of the latest map that this run has had from a request.
	serial uint64
	// left says how things stand if the run ends now.
	left string
}

// What a run may leave behind.
const (
	leftUntouched  = "nothing was changed"
	leftUnfinished = "repeat the command to finish it"
	leftMoving     = "the sentinels carry on. Watch them with picket status --watch, or stop them with picket cluster cancel"
	leftSettling   = "the sentinels carry on. Watch them with picket status --watch"
)

// run does work with sentinels that have a leader.
func (t *Tool) run(ctx context.Context, opt ClusterOptions, work func(context.Context, *change) error) (err error) {
	limited := ctx
	if opt.Wait > 0 {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeout(ctx, opt.Wait)
		defer cancel()
	}
	c := &change{Tool: t, ClusterOptions: opt, left: leftUntouched}
	if err = c.findLeader(limited); err == nil {
		err = work(limited, c)
	}
	switch {
	case err == nil && opt.DryRun:
		t.say(terminal.Plain, "This was a dry run: %s.", leftUntouched)
	case err == nil:
	case ctx.Err() != nil:
		return fmt.Errorf("interrupted; %s", c.left)
	case limited.Err() != nil:
		return fmt.Errorf("not done after %s (%w); %s", opt.Wait, err, c.left)
	}
	return err
}

// findLeader gives sentinels that have only just started the time to elect one.
func (c *change) findLeader(ctx context.Context) (err error) {
	for deadline := time.Now().Add(commitTime); ; {
		if c.seen, err = c.askAny(ctx); err != nil || c.seen.Leader != "" {
			return err
		}
		if time.Now().After(deadline) || !pause(ctx, outcomePeriod) {
			break
		}
	}
	if c.seen.ID == "" {
		return fmt.Errorf("sentinel %s has not found the others: give each a \"sentinel peer HOST PORT\" line for every sentinel, and start them all", c.seen.addr)
	}
	return fmt.Errorf("sentinel %s knows of no leader: see picket status", c.seen.addr)
}

// request returns the map that results from r.
func (c *change) request(ctx context.Context, r shard.Request) (*shard.Map, error) {
	r.DryRun = r.DryRun || c.DryRun
	text, err := json.Marshal(r)
	if err != nil {
		return nil, err
	}
	if !r.DryRun && r.Action != shard.Show {
		c.left = leftUnfinished
	}
	cmd, err := c.sentinels.do(ctx, c.seen.addr, c.opt.Timeout+commitTime, "PICKET", "CLUSTER", string(text))
	if _, declined := errors.AsType[refusal](err); declined {
		return nil, err
	} else if err != nil {
		return nil, fmt.Errorf("sentinel %s: %w; %s", c.seen.addr, err, c.left)
	}
	m := new(shard.Map)
	reply, err := cmd.Text()
	if err == nil {
		err = json.Unmarshal([]byte(reply), m)
	}
	if err != nil {
		return nil, fmt.Errorf("sentinel %s sent no slot map: %w", c.seen.addr, err)
	}
	if !r.DryRun {
		c.serial = m.Serial
	}
	return m, nil
}

// withMajority returns settings with a majority of the sentinels for a quorum of 0.
func (c *change) withMajority(settings group.Settings) (*group.Settings, error) {
	sentinels := len(c.seen.Sentinels)
	if settings.Quorum > sentinels {
		return nil, fmt.Errorf("a quorum of %d could never be reached by %s", settings.Quorum, counted(sentinels, "sentinel"))
	}
	settings.Quorum = cmp.Or(settings.Quorum, sentinels/2+1)
	return &settings, nil
}

// findShard takes a shard's name, or the address of one of its nodes.
func (c *change) findShard(word string) (*status.Group, error) {
	m := c.seen.SlotMap
	if m == nil {
		return nil, errNoCluster
	}
	var names []string
	for _, s := range m.Shards {
		g := c.seen.Group(s.Name)
		if g != nil && (g.Name == word || slices.ContainsFunc(g.Nodes, func(n status.Node) bool { return n.Addr.String() == word })) {
			return g, nil
		}
		names = append(names, s.Name)
	}
	return nil, fmt.Errorf("%s is neither a shard nor a node of one; the shards are %s", word, strings.Join(names, ", "))
}

// RemoveShards moves all slots off shards, and waits until those have left.
func (t *Tool) RemoveShards(ctx context.Context, shardsOrNodes []string, opt ClusterOptions) error {
	return t.run(ctx, opt, func(ctx context.Context, c *change) error {
		var names []string
		r := shard.Request{Action: shard.Show}
		for _, word := range shardsOrNodes {
			g, err := c.findShard(word)
			if err != nil {
				return err
			}
			if slices.Contains(names, g.Name) {
				continue
			}
			if names = append(names, g.Name); !c.seen.SlotMap.Shard(g.Name).Leaving {
				r.Action = shard.Remove
			}
			var nodes []group.Addr
			for _, n := range g.Nodes {
				nodes = append(nodes, n.Addr)
			}
			c.say(terminal.Plain, "Removing %s, with all its nodes: %s.", g.Name, listed(nodes))
		}
		if r.Action == shard.Remove {
			r.Names = names
		}
		if err := c.move(ctx, r); err != nil || c.DryRun {
			return err
		}
		if i := slices.IndexFunc(names, func(name string) bool { return c.seen.SlotMap.Shard(name) != nil }); i >= 0 {
			return fmt.Errorf("%s stays, as its removal was cancelled", names[i])
		}
		c.summarize()
		c.say(terminal.Plain, "The nodes of %s are empty, and can be stopped.", strings.Join(names, ", "))
		return nil
	})
}

// Rebalance evens out the shards' numbers of slots, and waits until they have moved.
func (t *Tool) Rebalance(ctx context.Context, opt ClusterOptions) error {
	return t.run(ctx, opt, func(ctx context.Context, c *change) error {
		if c.seen.SlotMap == nil {
			return errNoCluster
		}
		return c.rebalance(ctx)
	})
}

func (c *change) rebalance(ctx context.Context) error {
	if len(c.seen.SlotMap.Moves) > 0 {
		c.say(terminal.Plain, "Slots are moving already. Those go first.")
		if err := c.move(ctx, shard.Request{Action: shard.Show}); err != nil || c.DryRun {
			return err
		}
	}
	if err := c.move(ctx, shard.Request{Action: shard.Rebalance}); err != nil || c.DryRun {
		return err
	}
	c.summarize()
	return nil
}

// move makes a request, shows the moves that it plans, and follows them to their end.
func (c *change) move(ctx context.Context, r shard.Request) error {
	planned, err := c.request(ctx, r)
	if err != nil {
		return err
	}
	if c.showMoves(planned.Moves); c.DryRun {
		return nil
	}
	c.left = leftMoving
	return c.follow(ctx, planned.Moves)
}

// CancelMoves drops the moves that have not switched, and waits until none is left.
func (t *Tool) CancelMoves(ctx context.Context, opt ClusterOptions) error {
	return t.run(ctx, opt, func(ctx context.Context, c *change) error {
		m := c.seen.SlotMap
		if m == nil {
			return errNoCluster
		}
		if _, err := c.request(ctx, shard.Request{Action: shard.Cancel}); err != nil {
			return err
		}
		if m.Moving() == 0 {
			c.say(terminal.Plain, "No slots are waiting to move.")
		} else {
			c.say(terminal.Plain, "Cancelling the moves of %s. Those that have moved stay where they are.", counted(m.Moving(), "slot"))
		}
		if c.DryRun {
			return nil
		}
		c.left = leftSettling
		err := c.await(ctx, func(m *status.SlotMap) progress { return moveProgress(m, "Undoing the moves") })
		if err == nil {
			c.summarize()
		}
		return err
	})
}

// ShardNames returns the shards of the first given sentinel that answers.
func (t *Tool) ShardNames(ctx context.Context) (names []string) {
	if a, err := t.askAny(ctx); err == nil && a.SlotMap != nil {
		for _, s := range a.SlotMap.Shards {
			names = append(names, s.Name)
		}
	}
	return names
}
