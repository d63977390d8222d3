package operator

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/shard"
	"github.com/picket-ha/picket/internal/terminal"
)

const shardPrefix = "shard-"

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
