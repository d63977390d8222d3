package lab

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/slot"
)

// StockClusterSpec is [System.ClusterSpec] for a Redis Cluster, which has no sentinels.
// Its cluster-node-timeout is the spec's DownAfter. Each shard's master comes before its
// replicas in Servers.
func (s System) StockClusterSpec(shards, replicas, spare int) Spec {
	spec := s.ClusterSpec(shards, replicas, spare)
	spec.Sentinels = nil
	return spec
}

func (l *Lab) bootStockCluster(ctx context.Context) error {
	for _, p := range l.Servers {
		bus, err := l.SparePort()
		if err == nil {
			err = p.AppendConfig("cluster-port "+strconv.Itoa(bus), fmt.Sprint("cluster-node-timeout ", l.spec.DownAfter.Milliseconds()))
		}
		if err != nil {
			return err
		}
	}
	if err := l.StartAll(ctx); err != nil {
		return err
	}
	size, shards := l.spec.Replicas+1, l.spec.Shards
	for i := range shards {
		master := l.Servers[i*size]
		if err := errors.Join(
			master.Do(ctx, "CLUSTER", "ADDSLOTSRANGE", i*slot.Count/shards, (i+1)*slot.Count/shards-1).Err(),
			master.Do(ctx, "CLUSTER", "SET-CONFIG-EPOCH", i+1).Err(),
		); err != nil {
			return fmt.Errorf("giving %s its slots: %w", master, err)
		}
	}
	return l.JoinStock(ctx, l.Servers[:shards*size])
}

// JoinStock brings the next servers into a Redis Cluster, shard by shard. It returns once
// all servers up to them know each other's roles, and every replica is in sync.
func (l *Lab) JoinStock(ctx context.Context, nodes []*Process) error {
	members := l.Servers[:nodes[len(nodes)-1].Host+1]
	for _, p := range nodes {
		bus, err := p.Do(ctx, "CONFIG", "GET", "cluster-port").StringSlice()
		for _, older := range members[:p.Host] {
			if err == nil {
				err = older.Do(ctx, "CLUSTER", "MEET", p.Addr.Host, p.Addr.Port, bus[len(bus)-1]).Err()
			}
		}
		if err != nil {
			return fmt.Errorf("introducing %s: %w", p, err)
		}
	}
	return Wait(ctx, "the cluster to form", func(ctx context.Context) error {
		var errs []error
		for shard := range slices.Chunk(members, l.spec.Replicas+1) {
			errs = append(errs, replicateStock(ctx, shard[0], shard[1:]))
		}
		for _, p := range members {
			errs = append(errs, knowsStock(ctx, p, len(members), len(members)/(l.spec.Replicas+1)))
		}
		return errors.Join(errs...)
	})
}

func replicateStock(ctx context.Context, master *Process, replicas []*Process) error {
	id, err := master.Do(ctx, "CLUSTER", "MYID").Text()
	if err != nil {
		return err
	}
	for _, p := range replicas {
		if info, err := p.Info(ctx); err != nil {
			return err
		} else if !info.IsReplica {
			return errors.Join(fmt.Errorf("%s is no replica yet", p), p.Do(ctx, "CLUSTER", "REPLICATE", id).Err())
		}
	}
	_, err = linked(ctx, master, replicas)
	return err
}

func knowsStock(ctx context.Context, p *Process, nodes, masters int) error {
	state, errInfo := p.Do(ctx, "CLUSTER", "INFO").Text()
	known, errNodes := p.Do(ctx, "CLUSTER", "NODES").Text()
	switch {
	case errInfo != nil || errNodes != nil:
		return errors.Join(errInfo, errNodes)
	case maps.Collect(group.InfoFields(state))["cluster_state"] != "ok":
		return fmt.Errorf("the cluster is down for %s", p)
	case strings.Count(known, "master") != masters || strings.Count(known, "slave") != nodes-masters || strings.Contains(known, "handshake"):
		return fmt.Errorf("%s does not know every node's role", p)
	}
	return nil
}
