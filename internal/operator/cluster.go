package operator

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/shard"
	"github.com/picket-ha/picket/internal/status"
	"github.com/picket-ha/picket/internal/terminal"
)

const shardPrefix = "shard-"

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

// CreateCluster makes a cluster of empty nodes, and waits until it serves and every
// replica is in sync. A quorum of 0 in settings is a majority of the sentinels.
func (t *Tool) CreateCluster(ctx context.Context, nodes []group.Addr, replicas int, settings group.Settings, opt ClusterOptions) error {
	return t.run(ctx, opt, func(ctx context.Context, c *change) (err error) {
		r := shard.Request{Action: shard.Create}
		if r.Settings, err = c.withMajority(settings); err != nil {
			return err
		}
		if _, err := c.enlist(ctx, nodes, replicas, r); err != nil || c.DryRun {
			return err
		}
		c.summarize()
		return nil
	})
}

// AddShards makes new shards of empty nodes. Once they are in sync and have the
// cluster's functions, it rebalances, unless they are to stay empty.
func (t *Tool) AddShards(ctx context.Context, nodes []group.Addr, replicas int, empty bool, opt ClusterOptions) error {
	return t.run(ctx, opt, func(ctx context.Context, c *change) error {
		if c.seen.SlotMap == nil {
			return errNoCluster
		}
		names, err := c.enlist(ctx, nodes, replicas, shard.Request{Action: shard.Add, Empty: empty})
		if err != nil || c.DryRun && c.seen.SlotMap.Shard(names[0]) == nil {
			return err
		}
		if !c.DryRun {
			if err := c.copyFunctions(ctx, c.seen.Cluster, names); err != nil {
				return fmt.Errorf("%w; %s", err, leftUnfinished)
			}
		}
		if empty {
			c.say(terminal.Green, "No slots were moved. When it suits you, run: picket cluster rebalance")
			return nil
		}
		return c.rebalance(ctx)
	})
}

// enlist makes shards of nodes by r, unless an earlier run has. It returns their names
// once all the nodes have settled.
func (c *change) enlist(ctx context.Context, nodes []group.Addr, replicas int, r shard.Request) (names []string, err error) {
	switch size := replicas + 1; {
	case replicas < 0:
		return nil, errors.New("--replicas cannot be negative")
	case len(nodes) == 0 || len(nodes)%size != 0:
		return nil, fmt.Errorf("with --replicas %d, each shard takes %d nodes, and %d is no multiple of that", replicas, size, len(nodes))
	case len(nodes)/size > shard.MaxShards:
		return nil, fmt.Errorf("a cluster has at most %d shards", shard.MaxShards)
	}
	all := c.inspectReleased(ctx, nodes)
	switch names = shardsOf(all, c.seen.Cluster); {
	case names != nil:
		c.say(terminal.Plain, "These nodes are in the cluster already, as %s.", strings.Join(names, ", "))
	case r.Action == shard.Create && c.seen.SlotMap != nil:
		return nil, errors.New("these sentinels have a cluster already: bring nodes into it with picket cluster add")
	default:
		if err = vet(all, c.seen.Cluster); err == nil {
			names, err = c.found(ctx, place(nodes, replicas+1, c.masters()), r)
		}
	}
	if err != nil || c.DryRun {
		return names, err
	}
	return names, c.settle(ctx, names, nodes)
}

// found shows the plan for crews, and makes shards of them. It moves no slots.
func (c *change) found(ctx context.Context, crews []crew, r shard.Request) ([]string, error) {
	names := c.newNames(len(crews))
	for i, name := range names {
		r.Shards = append(r.Shards, shard.Seed{Name: name, Master: crews[i][0]})
	}
	// What the sentinels would refuse must not get as far as the nodes.
	r.DryRun = true
	planned, err := c.request(ctx, r)
	if err != nil {
		return nil, err
	}
	c.showCrews(names, crews, planned)
	if c.DryRun {
		c.showMoves(planned.Moves)
		return names, nil
	}
	c.left = leftUnfinished
	if err := c.assemble(ctx, crews); err != nil {
		return nil, err
	}
	r.DryRun, r.Empty = false, r.Action == shard.Add
	_, err = c.request(ctx, r)
	return names, err
}

func (c *change) masters() (addrs []group.Addr) {
	for _, g := range c.seen.Groups {
		if c.seen.SlotMap.Shard(g.Name) != nil {
			addrs = append(addrs, g.Master)
		}
	}
	return addrs
}

// newNames numbers shards on from the highest number that a group has.
func (c *change) newNames(count int) (names []string) {
	var last uint64
	for _, g := range c.seen.Groups {
		if number, ok := strings.CutPrefix(g.Name, shardPrefix); ok {
			if n, err := strconv.ParseUint(number, 10, 32); err == nil {
				last = max(last, n)
			}
		}
	}
	for range count {
		last++
		names = append(names, shardPrefix+strconv.FormatUint(last, 10))
	}
	return names
}

// AddReplicas makes empty nodes replicas of a shard, and waits until they are in sync.
func (t *Tool) AddReplicas(ctx context.Context, shardOrNode string, nodes []group.Addr, opt ClusterOptions) error {
	return t.run(ctx, opt, func(ctx context.Context, c *change) error {
		g, err := c.findShard(shardOrNode)
		if err != nil {
			return err
		}
		fresh := slices.DeleteFunc(c.inspectReleased(ctx, nodes), func(r recruit) bool { return r.groupOf(c.seen.Cluster) == g.Name })
		if err := vet(fresh, c.seen.Cluster); err != nil {
			return err
		}
		for _, r := range fresh {
			c.say(terminal.Plain, "%s becomes a replica of %s, whose master is %s.", r.addr, g.Name, g.Master)
			c.warnOfHosts(g.Name, crew{g.Master, r.addr})
		}
		if c.DryRun {
			return nil
		}
		c.left = leftUnfinished
		for _, r := range fresh {
			if err := c.replicate(ctx, r.addr, g.Master); err != nil {
				return err
			}
		}
		c.left = leftSettling
		if err := c.settle(ctx, []string{g.Name}, nodes); err != nil {
			return err
		}
		c.say(terminal.Green, "%s has %s in sync.", g.Name, listed(nodes))
		return nil
	})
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

// AdoptCluster gives sentinels that have no cluster the one that a node remembers,
// and waits until they have heard from every shard.
func (t *Tool) AdoptCluster(ctx context.Context, node group.Addr, settings group.Settings, opt ClusterOptions) error {
	return t.run(ctx, opt, func(ctx context.Context, c *change) (err error) {
		r := shard.Request{Action: shard.Adopt}
		if r.Settings, err = c.withMajority(settings); err != nil {
			return err
		}
		if r.Layout, err = c.layoutOf(ctx, node); err != nil {
			return fmt.Errorf("%s: %w", node, err)
		}
		if m := c.seen.SlotMap; m != nil && m.ID == r.Layout.Map.ID {
			c.say(terminal.Plain, "These sentinels have that cluster already.")
		} else if _, err := c.request(ctx, r); err != nil {
			return err
		} else {
			c.showLayout(r.Layout)
		}
		if c.DryRun {
			return nil
		}
		c.left = leftSettling
		if err := c.await(ctx, c.adoptionProgress); err != nil {
			return err
		}
		c.summarize()
		return nil
	})
}

func (c *change) layoutOf(ctx context.Context, node group.Addr) (*shard.Layout, error) {
	switch r := c.inspect(ctx, []group.Addr{node})[0]; {
	case r.err != nil:
		return nil, r.err
	case r.Picket.Shard.Map == "":
		return nil, errors.New("it remembers no cluster")
	}
	text, err := c.tellNode(ctx, node, "PICKET", "LAYOUT")
	if err != nil {
		return nil, err
	}
	return shard.ParseLayout([]byte(text))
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
