package lab

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/operator"
	"github.com/picket-ha/picket/internal/slot"
	"github.com/picket-ha/picket/internal/status"
)

// ClusterSpec returns a picket cluster under three sentinels, with the nodes for
// spare more shards.
func (s System) ClusterSpec(shards, replicas, spare int) Spec {
	spec := s.Spec()
	spec.Shards, spec.Replicas, spec.Servers = shards, replicas, Nodes((shards+spare)*(replicas+1), s.Server)
	return spec
}

// Shard is one group of a cluster.
type Shard struct {
	Name     string
	Slots    slot.Set
	Master   *Process
	Replicas []*Process // running or not
}

// Nodes returns the master, then the replicas.
func (s Shard) Nodes() []*Process { return append([]*Process{s.Master}, s.Replicas...) }

// Addrs returns where procs listen.
func Addrs(procs []*Process) (addrs []string) {
	for _, p := range procs {
		addrs = append(addrs, p.Addr.String())
	}
	return addrs
}

func nodeAddrs(procs []*Process) (addrs []group.Addr) {
	for _, p := range procs {
		addrs = append(addrs, p.Addr)
	}
	return addrs
}

// Operate runs work with the tool behind "picket cluster", which prints to out. It
// asks the sentinels that are running.
func (l *Lab) Operate(out io.Writer, work func(*operator.Tool) error) error {
	tool, err := operator.New(operator.Options{
		Sentinels: Addrs(slices.Concat(Live(l.Sentinels), Except(l.Sentinels, Live(l.Sentinels)...))), NodePassword: l.spec.Password,
		Dial: l.spec.Network.Dial, Timeout: queryTimeout, Out: out, Err: out,
	})
	if err != nil {
		return err
	}
	defer tool.Close()
	return work(tool)
}

// StartAll starts every process of a lab from [New], and waits until each answers.
func (l *Lab) StartAll(ctx context.Context) error {
	for _, p := range l.Processes() {
		if err := p.Spawn(); err != nil {
			return err
		}
	}
	for _, p := range l.Processes() {
		if err := p.WaitUp(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (l *Lab) bootCluster(ctx context.Context) error {
	if err := l.StartAll(ctx); err != nil {
		return err
	}
	if err := Wait(ctx, "the sentinels to form", l.formed); err != nil {
		return err
	}
	settings := group.DefaultSettings(l.spec.Quorum)
	settings.DownAfter, settings.FailoverTimeout, settings.AuthPass = l.spec.DownAfter, l.spec.FailoverTimeout, l.spec.Password
	nodes := nodeAddrs(l.Servers[:l.spec.Shards*(l.spec.Replicas+1)])
	err := l.Operate(io.Discard, func(t *operator.Tool) error {
		return t.CreateCluster(ctx, nodes, l.spec.Replicas, settings, operator.ClusterOptions{Wait: WaitLimit})
	})
	if err == nil {
		_, err = l.WaitCluster(ctx)
	}
	return err
}

// formed checks that the running sentinels have a leader, and that all of them vote.
func (l *Lab) formed(ctx context.Context) error {
	if err := l.Err(); err != nil {
		return err
	}
	leader, err := l.Leader(ctx)
	if err != nil {
		return err
	}
	return l.allVote(ctx, leader)
}

// AddShard is "picket cluster add": it makes one shard of nodes, and returns once
// that has its share of the slots. Only ctx limits it. It is safe to repeat.
func (l *Lab) AddShard(ctx context.Context, nodes ...*Process) error {
	return l.Operate(io.Discard, func(t *operator.Tool) error {
		return t.AddShards(ctx, nodeAddrs(nodes), len(nodes)-1, false, operator.ClusterOptions{})
	})
}

// RemoveShard is "picket cluster remove": it returns once the shard has left. Only
// ctx limits it. It is safe to repeat while the shard is there.
func (l *Lab) RemoveShard(ctx context.Context, name string) error {
	return l.Operate(io.Discard, func(t *operator.Tool) error {
		return t.RemoveShards(ctx, []string{name}, operator.ClusterOptions{})
	})
}

// clusterStatus returns the status from a sentinel that has a slot map.
func (l *Lab) clusterStatus(ctx context.Context) (doc status.Cluster, err error) {
	err = l.Operate(io.Discard, func(t *operator.Tool) error {
		doc, err = t.Document(ctx)
		return err
	})
	if err == nil && doc.SlotMap == nil {
		err = errors.New("the sentinels have no slot map")
	}
	return doc, err
}

// SlotMap returns the shards and the moves, as the first sentinel with a leader sees them.
func (l *Lab) SlotMap(ctx context.Context) (*status.SlotMap, error) {
	doc, err := l.clusterStatus(ctx)
	return doc.SlotMap, err
}

// Shards returns the cluster's shards, as the first sentinel with a leader sees them.
func (l *Lab) Shards(ctx context.Context) ([]Shard, error) {
	doc, err := l.clusterStatus(ctx)
	if err != nil {
		return nil, err
	}
	return l.shardsIn(doc)
}

func (l *Lab) shardsIn(doc status.Cluster) (shards []Shard, err error) {
	for _, s := range doc.SlotMap.Shards {
		g := doc.Group(s.Name)
		if g == nil {
			return nil, fmt.Errorf("the status has no group for %s", s.Name)
		}
		var nodes []*Process
		for _, n := range g.Nodes {
			if l.At(n.Addr) == nil {
				return nil, fmt.Errorf("%s has %s, which is not in the lab", s.Name, n.Addr)
			}
			nodes = append(nodes, l.At(n.Addr))
		}
		shards = append(shards, Shard{Name: s.Name, Slots: s.Slots, Master: nodes[0], Replicas: nodes[1:]})
	}
	return shards, nil
}

// Spares returns the servers that are in no shard.
func (l *Lab) Spares(ctx context.Context) ([]*Process, error) {
	shards, err := l.Shards(ctx)
	if err != nil {
		return nil, err
	}
	spares := l.Servers
	for _, s := range shards {
		spares = Except(spares, s.Nodes()...)
	}
	return spares, nil
}

// WaitCluster waits for [Lab.ClusterConverged], and returns the shards.
func (l *Lab) WaitCluster(ctx context.Context) (shards []Shard, err error) {
	err = Wait(ctx, "the cluster to converge", func(ctx context.Context) error {
		shards, err = l.ClusterConverged(ctx)
		return err
	})
	return shards, err
}

// ClusterConverged returns the shards if the cluster is at rest and ready for a
// fault, and otherwise says why not. Only [Running] processes count:
//   - the sentinels have a Raft leader, and all are voters;
//   - no slot is moving, and no shard is leaving;
//   - each master serves, with exactly its replicas in its in-sync set;
//   - all those nodes have the same layout, with the latest map.
func (l *Lab) ClusterConverged(ctx context.Context) ([]Shard, error) {
	if err := l.formed(ctx); err != nil {
		return nil, err
	}
	for _, s := range Live(l.Sentinels) {
		if !l.Events.listening(s) {
			return nil, fmt.Errorf("the events of %s are not being recorded", s)
		}
	}
	doc, err := l.clusterStatus(ctx)
	if err != nil {
		return nil, err
	}
	m := doc.SlotMap
	if len(m.Moves) > 0 || m.Recovered {
		return nil, fmt.Errorf("the slot map is not at rest: %+v", *m)
	}
	shards, err := l.shardsIn(doc)
	if err != nil {
		return nil, err
	}
	layouts := map[string]bool{}
	for i, s := range shards {
		if shown := m.Shards[i]; !shown.Serving || shown.Leaving || doc.Group(s.Name).Phase != group.Steady {
			return nil, fmt.Errorf("%s is not at rest: %+v", s.Name, shown)
		}
		infos, err := linked(ctx, s.Master, Live(s.Replicas))
		if err == nil {
			err = inSync(s.Master, infos)
		}
		if err != nil {
			return nil, err
		}
		for p, info := range infos {
			has := info.Picket.Shard
			if layouts[has.Layout] = true; len(layouts) > 1 || has.Serial != m.Serial {
				return nil, fmt.Errorf("%s does not have the latest layout, or not all others do", p)
			}
		}
	}
	return shards, nil
}

// ClusterOptions is [Lab.FailoverOptions] for a go-redis ClusterClient. It follows
// redirections, and so may send a command again after a failure.
func (l *Lab) ClusterOptions(timeout time.Duration) *redis.ClusterOptions {
	o := l.FailoverOptions(timeout)
	return &redis.ClusterOptions{
		Addrs: Addrs(l.Servers[:l.spec.Shards*(l.spec.Replicas+1)]), Password: o.Password, Dialer: o.Dialer,
		MaxRetries: o.MaxRetries, DialerRetries: o.DialerRetries, DialerRetryTimeout: o.DialerRetryTimeout,
		DialTimeout: timeout, ReadTimeout: timeout, WriteTimeout: timeout, ContextTimeoutEnabled: true, PoolSize: o.PoolSize,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	}
}
