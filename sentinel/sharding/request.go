package sharding

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/shard"
)

const (
	// maxNameLen bounds a shard's name, which every node is sent in every layout.
	maxNameLen = 128
	// These bound the durations in a shard's settings.
	minTimeout = time.Millisecond
	maxTimeout = 365 * 24 * time.Hour
)

// The refusals that depend on nothing but the map.
var (
	ErrNoMap      = errors.New("these sentinels have no slot map: make one with picket cluster create")
	ErrHasMap     = errors.New("these sentinels already have a slot map, and can hold only one")
	ErrMoving     = errors.New("slots are still moving: wait for that to end, or cancel it")
	ErrRecovering = errors.New("the slot map is being recovered, and cannot change until every shard's master has been heard")
	ErrLastShard  = errors.New("at least one shard must stay, to take the slots")
)

// World is what a request is judged by.
type World struct {
	// Map is nil if there is none yet.
	Map *shard.Map
	// Groups are all the records, also those that are no shard's.
	Groups []*group.Record
	// Sentinels is how many there are, or are meant to be.
	Sentinels int
	// NewID is random, and names the map if one is created.
	NewID string
}

func (w *World) record(name string) *group.Record {
	if i := slices.IndexFunc(w.Groups, func(r *group.Record) bool { return r.Name == name }); i >= 0 {
		return w.Groups[i]
	}
	return nil
}

// Apply returns the change that a request asks for, which is nil if the map is
// as it should be.
func Apply(w World, req shard.Request) (*shard.Change, error) {
	switch req.Action {
	case shard.Create, shard.Adopt:
		if w.Map != nil {
			return nil, ErrHasMap
		} else if req.Action == shard.Adopt {
			return w.adopt(req)
		}
		return w.create(req)
	case shard.Show, shard.Add, shard.Remove, shard.Rebalance, shard.Cancel:
	default:
		return nil, fmt.Errorf("unknown action %.40q", req.Action)
	}
	switch {
	case w.Map == nil:
		return nil, ErrNoMap
	case req.Action == shard.Show:
		return nil, nil
	case w.Map.Recovered:
		return nil, ErrRecovering
	case req.Action != shard.Cancel && len(w.Map.Moves) > 0:
		return nil, ErrMoving
	}
	c := successor(w.Map)
	c.Map.Problem = ""
	var err error
	switch req.Action {
	case shard.Add:
		err = w.add(c, req)
	case shard.Remove:
		err = remove(c.Map, req.Names)
	case shard.Rebalance:
		c.Map.Moves = movesTo(c.Map.Shards, evenShares(c.Map.Shards))
	default:
		cancel(c.Map)
	}
	if err != nil || w.Map.Problem == "" && slices.Equal(c.Map.Shards, w.Map.Shards) && slices.Equal(c.Map.Moves, w.Map.Moves) {
		return nil, err
	}
	return c, nil
}

// successor returns a change that gives m the next serial, and can be edited.
func successor(m *shard.Map) *shard.Change {
	c := &shard.Change{Replaces: m.Revision(), Map: m.Clone()}
	c.Map.Serial++
	return c
}

func (w *World) create(req shard.Request) (*shard.Change, error) {
	c := &shard.Change{Map: &shard.Map{ID: w.NewID, Serial: 1}}
	if err := w.enter(c, req); err != nil {
		return nil, err
	}
	deal(c.Map.Shards)
	return c, nil
}

func (w *World) add(c *shard.Change, req shard.Request) error {
	if first := w.record(w.Map.Shards[0].Name); req.Settings == nil {
		req.Settings = new(first.Settings)
		req.Settings.Async = false
	}
	if err := w.enter(c, req); err != nil || req.Empty {
		return err
	}
	c.Map.Moves = movesTo(c.Map.Shards, evenShares(c.Map.Shards))
	return nil
}

// enter puts the request's shards in the map, without slots, and gives them records.
func (w *World) enter(c *shard.Change, req shard.Request) error {
	if len(req.Shards) == 0 {
		return errors.New("the request names no shard")
	} else if len(c.Map.Shards)+len(req.Shards) > shard.MaxShards {
		return fmt.Errorf("a cluster has at most %d shards", shard.MaxShards)
	}
	settings, err := w.settings(req.Settings)
	if err != nil {
		return err
	}
	for _, seed := range req.Shards {
		if seed.Master.IsZero() {
			return fmt.Errorf("shard %.40q has no master", seed.Name)
		} else if err := w.found(c, group.NewRecord(seed.Name, seed.Master, settings)); err != nil {
			return err
		}
		c.Map.Shards = append(c.Map.Shards, shard.Shard{Name: seed.Name})
	}
	return nil
}

// found adds a new shard's record to c, unless another group has its name or its master.
func (w *World) found(c *shard.Change, rec *group.Record) error {
	unfit := func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsPrint(r) }
	if rec.Name == "" || len(rec.Name) > maxNameLen || !utf8.ValidString(rec.Name) || strings.ContainsFunc(rec.Name, unfit) {
		return fmt.Errorf("invalid shard name %.40q: want one word of at most %d bytes", rec.Name, maxNameLen)
	}
	for _, other := range slices.Concat(c.Records, w.Groups) {
		switch _, has := other.Node(rec.Master.Addr); {
		case other.Ended || slices.ContainsFunc(c.Records, func(r *group.Record) bool { return r.Ended && r.Name == other.Name }):
		case other.Name == rec.Name:
			return fmt.Errorf("the name %q is taken", rec.Name)
		case has && (!rec.Recovered || !other.Shard): // while it is recovered, a shard may list nodes that it has lost
			return fmt.Errorf("%s is already a node of %q", rec.Master.Addr, other.Name)
		}
	}
	// Nodes of an ended group of this name go by its counters.
	if ended := w.record(rec.Name); ended != nil {
		rec.Version, rec.Set.Version, rec.Epoch = ended.Version, ended.Set.Version+1, max(rec.Epoch, ended.Epoch+1)
	}
	rec.Shard, rec.Term = true, rec.Epoch
	c.Records = append(c.Records, rec)
	return nil
}

// settings completes and checks those of a request.
func (w *World) settings(asked *group.Settings) (group.Settings, error) {
	defaults := group.DefaultSettings(w.Sentinels/2 + 1)
	s := *cmp.Or(asked, &defaults)
	s.Quorum, s.ParallelSyncs = cmp.Or(s.Quorum, defaults.Quorum), cmp.Or(s.ParallelSyncs, defaults.ParallelSyncs)
	s.DownAfter, s.FailoverTimeout = cmp.Or(s.DownAfter, defaults.DownAfter), cmp.Or(s.FailoverTimeout, defaults.FailoverTimeout)
	switch {
	case s.Async:
		return s, errors.New("a shard cannot have durability async")
	case s.Quorum < 0 || s.ParallelSyncs < 0:
		return s, errors.New("quorum and parallel-syncs must be 1 or greater")
	case min(s.DownAfter, s.FailoverTimeout) < minTimeout || max(s.DownAfter, s.FailoverTimeout) > maxTimeout:
		return s, fmt.Errorf("down-after and failover-timeout must be between %v and %v", minTimeout, maxTimeout)
	}
	return s, nil
}

func remove(m *shard.Map, names []string) error {
	if len(names) == 0 {
		return errors.New("the request names no shard")
	}
	for _, name := range names {
		i := m.Index(name)
		if i < 0 {
			return fmt.Errorf("there is no shard named %.40q", name)
		}
		m.Shards[i].Leaving = true
	}
	if len(staying(m.Shards)) == 0 {
		return ErrLastShard
	}
	m.Moves = movesTo(m.Shards, drainedShares(m.Shards))
	return nil
}

// cancel leaves every slot with the shard that owns it now.
func cancel(m *shard.Map) {
	m.Moves = slices.DeleteFunc(m.Moves, func(move shard.Move) bool { return move.Phase == shard.Queued })
	for i := range m.Moves {
		move := &m.Moves[i]
		if move.Phase == shard.Copying {
			move.Phase, move.Problem = shard.Undone, "it was cancelled"
		}
		move.Cancelled = move.Phase == shard.Undone
	}
	for i := range m.Shards {
		m.Shards[i].Leaving = false
	}
}
