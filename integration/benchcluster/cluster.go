package main

import (
	"context"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/lab"
	"github.com/picket-ha/picket/internal/operator"
)

const (
	shards    = 3
	shardSize = 2
	// patience is how long a client waits for a reply, unless a failover is being timed.
	patience = 30 * time.Second
)

// cluster is a running cluster of any system, with the nodes for one more shard.
type cluster struct {
	*lab.Lab
	// cli is the path of redis-cli or valkey-cli, and empty for picket.
	cli string
}

// start returns a cluster that must be closed.
func start(ctx context.Context, system lab.System, timeout time.Duration) (c cluster, err error) {
	spec := system.ClusterSpec(shards, shardSize-1, 1)
	if program, stock := strings.CutSuffix(system.Server[0], "-server"); stock {
		c.cli, spec = program+"-cli", system.StockClusterSpec(shards, shardSize-1, 1)
		// Or else a master without slots turns into a replica of another.
		spec.Servers = lab.Nodes(len(spec.Servers), system.Server, "cluster-allow-replica-migration no")
	}
	spec.DownAfter = timeout
	c.Lab, err = lab.Start(ctx, spec)
	return c, err
}

// master returns the node that serves a key.
func (c cluster) master(ctx context.Context, key string) (*lab.Process, error) {
	client := redis.NewClusterClient(c.ClusterOptions(patience))
	defer client.Close()
	node, err := client.MasterForKey(ctx, key)
	if err != nil {
		return nil, err
	}
	for _, p := range c.Servers {
		if p.Addr.String() == node.Options().Addr {
			return p, nil
		}
	}
	return nil, fmt.Errorf("%s is not in the lab", node.Options().Addr)
}

func (c cluster) spares() []*lab.Process { return c.Servers[shards*shardSize:] }

// enlist makes a shard without slots of the spare nodes.
func (c cluster) enlist(ctx context.Context) error {
	if c.cli != "" {
		return c.JoinStock(ctx, c.spares())
	}
	var nodes []group.Addr
	for _, p := range c.spares() {
		nodes = append(nodes, p.Addr)
	}
	return c.Operate(io.Discard, func(t *operator.Tool) error {
		return t.AddShards(ctx, nodes, shardSize-1, true, operator.ClusterOptions{})
	})
}

// grow gives that shard its share of the slots.
func (c cluster) grow(ctx context.Context) error {
	if c.cli != "" {
		return c.runCLI(ctx, "rebalance", "--cluster-use-empty-masters")
	}
	return c.Operate(io.Discard, func(t *operator.Tool) error { return t.Rebalance(ctx, operator.ClusterOptions{}) })
}

// shrink takes them away again.
func (c cluster) shrink(ctx context.Context) error {
	spare := c.spares()[0]
	if c.cli == "" {
		return c.RemoveShard(ctx, spare.Addr.String())
	}
	id, err := spare.Do(ctx, "CLUSTER", "MYID").Text()
	if err != nil {
		return err
	}
	return c.runCLI(ctx, "rebalance", "--cluster-weight", id+"=0")
}

// settle waits until all nodes agree on the slots.
func (c cluster) settle(ctx context.Context) error {
	if c.cli == "" {
		_, err := c.WaitCluster(ctx)
		return err
	}
	return lab.Wait(ctx, "the nodes to agree", func(ctx context.Context) error { return c.runCLI(ctx, "check") })
}

func (c cluster) runCLI(ctx context.Context, action string, options ...string) error {
	const shown = 500
	args := append([]string{"--cluster", action, c.Servers[0].Addr.String()}, options...)
	if out, err := exec.CommandContext(ctx, c.cli, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s --cluster %s: %w: %s", c.cli, action, err, out[max(0, len(out)-shown):])
	}
	return nil
}

// each sends command(0) to command(count-1) in pipelines, and passes on each reply.
func (c cluster) each(ctx context.Context, count, batch int, command func(int) []string, replied func(int, *redis.Cmd) error) error {
	client := redis.NewClusterClient(c.ClusterOptions(patience))
	defer client.Close()
	for first := 0; first < count; first += batch {
		pipe, replies := client.Pipeline(), make([]*redis.Cmd, min(batch, count-first))
		for i := range replies {
			replies[i] = pipe.Do(ctx, anys(command(first+i))...)
		}
		_, _ = pipe.Exec(ctx) // each reply has its own error
		for i, reply := range replies {
			if err := replied(first+i, reply); err != nil {
				return err
			}
		}
	}
	return nil
}

func anys(words []string) []any {
	args := make([]any, len(words))
	for i, word := range words {
		args[i] = word
	}
	return args
}
