package sentinel

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"time"

	"github.com/picket-ha/picket/election"
	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/shard"
	"github.com/picket-ha/picket/notify"
	"github.com/picket-ha/picket/sentinel/api"
	"github.com/picket-ha/picket/sentinel/sharding"
)

// Reshard implements api.Backend.
func (s *supervisor) Reshard(ctx context.Context, req shard.Request) (*shard.Map, error) {
	for ctx.Err() == nil {
		world := s.world()
		if world.Map == nil && s.cluster.Load().Cluster == "" && req.Action != shard.Show {
			return nil, fmt.Errorf("%w: this sentinel has not joined the others yet", api.ErrNoLeader)
		}
		change, err := sharding.Apply(world, req)
		switch {
		case err != nil:
			return nil, err
		case change == nil:
			return world.Map, nil
		case req.DryRun:
			return change.Map, nil
		}
		if err := s.raft.CommitMap(ctx, change); err == nil {
			// The groups are to be known by the time of the reply.
			for _, rec := range change.Records {
				s.followShard(rec.Name)
			}
			return change.Map, nil
		} else if !errors.Is(err, election.ErrConflict) {
			return nil, apiError(err)
		}
	}
	return nil, ctx.Err()
}

func (s *supervisor) world() sharding.World {
	var id [20]byte
	rand.Read(id[:])
	// Records are read last, so that each of the map's shards has one.
	w := sharding.World{Map: s.raft.Map(), Sentinels: max(len(s.raft.Members()), len(s.cfg.Peers)), NewID: hex.EncodeToString(id[:])}
	w.Groups = s.raft.Records()
	return w
}

// followShard has the catalog hold a group for as long as it is a shard.
func (s *supervisor) followShard(name string) {
	if err := s.catalog.followShard(name, s.raft.Record); err != nil {
		s.log.Error().Err(err).Str("group", name).Msg("cannot forget a shard that has left")
	}
}

// followShard gives a shard an entry, and drops that of a group that is none any
// more. Such an entry reaches the disk only with options that this sentinel keeps
// to itself.
func (c *catalog) followShard(name string, record func(name string) *group.Record) error {
	c.saving.Lock()
	defer c.saving.Unlock()
	switch e, rec := c.entry(name), record(name); {
	case isShard(rec) && e == nil:
		c.put(name, &entry{Seed: rec.Announced.Addr, Settings: rec.Settings, Shard: true})
	case !isShard(rec) && e != nil && e.Shard:
		return c.save(name, nil)
	}
	return nil
}

func isShard(rec *group.Record) bool { return rec != nil && rec.Shard }

// errShard refuses what would take a group from under the slot map.
func errShard(name, what string) error {
	return fmt.Errorf("%s is a shard, and cannot %s; picket cluster remove moves its slots away and lets it go", name, what)
}

// mapChanged says what has happened to the slot map, and has the leader act on it.
func (s *supervisor) mapChanged(change election.Change) {
	s.steward.rounds.Kick()
	if change.OldMap == nil {
		s.rankDue.Reset(0)
	}
	if change.Kind == election.Replayed {
		return
	}
	events := notify.MapEvents(change.OldMap, change.NewMap)
	for i := range events {
		events[i].Origin = notify.Origin{Agreed: change.NewMap.Serial, Late: change.Kind != election.Live}
	}
	s.notifier.Emit(events...)
}

// survey returns the map with its shards' records, and what this sentinel sees of them.
func (s *supervisor) survey() (shard.State, sharding.View) {
	state := s.raft.Shards()
	view := sharding.View{Cluster: s.cluster.Load().Cluster, Groups: make(map[string]sharding.Seen, len(state.Records))}
	for _, rec := range state.Records {
		if w := s.watch(rec.Name); w != nil {
			shown := w.shown.Load()
			view.Groups[rec.Name] = sharding.Seen{Nodes: observe(shown.nodes), ODown: shown.odown}
		}
	}
	return state, view
}

// slotMap returns the committed map or nil, what it waits for as a whole, and what
// each of its moves waits for. It works on any sentinel.
func (s *supervisor) slotMap() (m *shard.Map, wait sharding.Reason, moves []sharding.Reason) {
	state, view := s.survey()
	if state.Map == nil {
		return nil, wait, nil
	}
	d := sharding.Plan(state, view, time.Now())
	return state.Map, d.Reason, d.Waits
}
