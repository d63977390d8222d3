package sentinel

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/picket-ha/picket/election"
	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/monitor"
	"github.com/picket-ha/picket/notify"
	"github.com/picket-ha/picket/sentinel/api"
	"github.com/picket-ha/picket/sentinel/config"
	"github.com/picket-ha/picket/sentinel/failover"
)

const (
	// lookTimeout bounds the fresh look at the nodes before SENTINEL FAILOVER answers.
	lookTimeout = 250 * time.Millisecond
	// resetBatch is how many groups SENTINEL RESET prunes at once.
	resetBatch = 64
)

// Monitor implements api.Backend. The group's watch enlists this sentinel as
// soon as there is a leader, so it works without one.
func (s *supervisor) Monitor(_ context.Context, name string, seed group.Addr, settings group.Settings) error {
	if err := s.catalog.add(name, &entry{Seed: seed, Settings: settings, Added: true}); err != nil {
		return err
	}
	s.notifier.Emit(notify.Master(name, seed).Monitor(settings.Quorum))
	s.catalogChanged(name)
	return nil
}

func (s *supervisor) catalogChanged(name string) {
	if s.cluster.Load().Cluster == "" {
		s.raft.SetQuorum(s.catalog.leastQuorum())
	}
	s.tell(name, func(*mailbox) {})
}

// Remove implements api.Backend.
func (s *supervisor) Remove(_ context.Context, name string) error {
	if isShard(s.raft.Record(name)) {
		return errShard(name, "be removed by itself")
	}
	v, _ := s.Group(name)
	if err := s.catalog.change(name, func(entry) *entry { return nil }); err != nil {
		return err
	}
	if v.Record != nil {
		s.notifier.Emit(subject(v.Record).Event(notify.Unmonitor))
	}
	s.catalogChanged(name)
	return nil
}

// Set implements api.Backend. Until this sentinel is enlisted, the changes are
// part of what it will enlist with.
func (s *supervisor) Set(ctx context.Context, name string, changes []config.Change) error {
	apply := func(o config.Options) config.Options {
		for _, c := range changes {
			c.Apply(&o)
		}
		return o
	}
	rec := s.raft.Record(name)
	shared := rec != nil && (rec.Shard || rec.WatchedBy(s.raft.ID()))
	if shared {
		err := s.amend(ctx, name, func(r *group.Record) (*group.Record, error) {
			next := r.Clone()
			if next.Settings = apply(config.Options{Settings: r.Settings}).Settings; next.Settings == r.Settings {
				return nil, nil
			} else if next.Shard && next.Settings.Async {
				return nil, errShard(name, "have durability async")
			}
			return next, nil
		})
		if err != nil {
			return err
		}
	}
	err := s.catalog.change(name, func(e entry) *entry {
		o := apply(config.Options{Settings: e.Settings, Local: e.Local})
		// What was added by command has no file to fall back on if the cluster is lost.
		if e.Local = o.Local; !shared || e.Added {
			e.Settings = o.Settings
		}
		return &e
	})
	if err != nil {
		return err
	}
	s.catalogChanged(name)
	for _, c := range changes {
		s.announce(name, func(master notify.Subject) notify.Event { return master.Set(c) })
	}
	return nil
}

// Reset implements api.Backend. Without a leader there is nothing that it could
// prune, and tools that send it at every turn should not fail for that.
func (s *supervisor) Reset(ctx context.Context, names []string) error {
	var pruning errgroup.Group
	pruning.SetLimit(resetBatch)
	for _, name := range names {
		s.announce(name, func(master notify.Subject) notify.Event { return master.Event(notify.ResetMaster) })
		if s.cluster.Load().Leader != "" && s.raft.Record(name) != nil {
			pruning.Go(func() error { return s.prune(ctx, name, func(group.Addr) bool { return true }) })
		}
	}
	return pruning.Wait()
}

// ForgetReplica implements api.Backend.
func (s *supervisor) ForgetReplica(ctx context.Context, name string, addr group.Addr) error {
	if err := s.prune(ctx, name, func(a group.Addr) bool { return a == addr }); err != nil {
		return err
	}
	if rec := s.raft.Record(name); rec != nil {
		if _, kept := rec.Node(addr); kept {
			return fmt.Errorf("%s is kept, as the master is down or it is a member of the in-sync set", addr)
		}
	}
	return nil
}

// prune drops dead replicas. While the master is not well, it keeps them all:
// one that returns may be all that is left.
func (s *supervisor) prune(ctx context.Context, name string, chosen func(group.Addr) bool) error {
	return s.amend(ctx, name, func(r *group.Record) (*group.Record, error) {
		seen := observe(s.nodesOf(name))
		dead := func(n group.Node) bool {
			return chosen(n.Addr) && seen[n.Addr].Health == group.Down && !r.Set.Has(n.Run)
		}
		if r.Changing() || seen[r.Master.Addr].Health != group.Up || !slices.ContainsFunc(r.Replicas, dead) {
			return nil, nil
		}
		next := r.Clone()
		next.Replicas = slices.DeleteFunc(next.Replicas, dead)
		return next, nil
	})
}

// ForgetSentinel implements api.Backend.
func (s *supervisor) ForgetSentinel(ctx context.Context, id group.SentinelID) error {
	if found, err := s.forgetStock(ctx, id); found {
		return err
	}
	return apiError(s.raft.Forget(ctx, id))
}

// Failover implements api.Backend.
func (s *supervisor) Failover(ctx context.Context, name string, request group.Request) error {
	if err := s.inCharge(name); err != nil {
		return err
	}
	nodes := s.nodesOf(name)
	look(ctx, nodes)
	return s.amend(ctx, name, func(r *group.Record) (*group.Record, error) {
		if err := notInCharge(r); err != nil {
			return nil, err
		}
		view := failover.View{Cluster: s.cluster.Load().Cluster, Nodes: observe(nodes)}
		return failover.Ask(r, view, request, time.Now())
	})
}

// look reads the INFO of each node that answers soon enough.
func look(ctx context.Context, nodes map[group.Addr]*monitor.Node) {
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	var wg sync.WaitGroup
	for addr, n := range nodes {
		if n.Observation().Health != group.Down {
			wg.Go(func() { _ = n.Do(ctx, group.Step{Action: group.Probe, Addr: addr}, nil) }) // the old INFO will do
		}
	}
	wg.Wait()
}

// Pause implements api.Backend.
func (s *supervisor) Pause(ctx context.Context, name string, d time.Duration) error {
	if err := s.inCharge(name); err != nil && d > 0 {
		return err
	}
	return s.amend(ctx, name, func(r *group.Record) (*group.Record, error) {
		next := r.Clone()
		if next.PausedUntil = (time.Time{}); d > 0 {
			next.PausedUntil = time.Now().Add(d).UTC()
		}
		return next, nil
	})
}

// SetGlobals implements api.Backend.
func (s *supervisor) SetGlobals(_ context.Context, globals config.Globals) error {
	if err := s.catalog.setGlobals(globals); err != nil {
		return err
	}
	s.applyGlobals(globals)
	return nil
}

func (s *supervisor) nodesOf(name string) map[group.Addr]*monitor.Node {
	if w := s.watch(name); w != nil {
		return w.shown.Load().nodes
	}
	return nil
}

func (s *supervisor) announce(name string, event func(master notify.Subject) notify.Event) {
	if v, ok := s.Group(name); ok {
		s.notifier.Emit(event(subject(v.Record)))
	}
}

// amend commits what edit makes of the latest record, unless that is nil, and
// starts over if another commit comes between.
func (s *supervisor) amend(ctx context.Context, name string, edit func(*group.Record) (*group.Record, error)) error {
	for ctx.Err() == nil {
		rec := s.raft.Record(name)
		if rec == nil {
			return api.ErrNoLeader
		}
		next, err := edit(rec)
		if next != nil {
			_, err = s.raft.Commit(ctx, next)
		}
		if !errors.Is(err, election.ErrConflict) {
			return apiError(err)
		}
	}
	return ctx.Err()
}

func apiError(err error) error {
	switch {
	case errors.Is(err, election.ErrNoLeader):
		return api.ErrNoLeader
	case errors.Is(err, failover.ErrInProgress):
		return api.ErrInProgress
	case errors.Is(err, failover.ErrNoGoodReplica):
		return api.ErrNoGoodReplica
	case errors.Is(err, failover.ErrNoMember):
		return fmt.Errorf("%w: %w; add FORCE to accept the loss of writes", api.ErrNoGoodReplica, err)
	}
	return err
}
