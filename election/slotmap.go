package election

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/shard"
)

// MaxMapSize bounds the JSON of a change of the slot map.
const MaxMapSize = 2 << 20

// Map returns the last committed slot map that this node knows, or nil. It needs
// no majority. The map is shared: edit a clone.
func (n *Node) Map() *shard.Map { return n.fsm.slotMap() }

// Shards returns [Node.Map] with the records that its shards had at the same moment.
func (n *Node) Shards() shard.State {
	f := n.fsm
	f.mu.RLock()
	defer f.mu.RUnlock()
	s := shard.State{Map: f.state.Map}
	if s.Map != nil {
		s.Records = make([]*group.Record, len(s.Map.Shards))
		for i := range s.Records {
			s.Records[i] = f.state.Records[s.Map.Shards[i].Name]
		}
	}
	return s
}

// CommitMap carries out a change of the slot map, on the same terms as
// [Node.Commit]. It is also a conflict if a shard would be left without a record.
func (n *Node) CommitMap(ctx context.Context, c *shard.Change) error {
	if err := checkChange(c); err != nil {
		return err
	}
	_, err := n.submit(ctx, request{Slots: c})
	return err
}

func checkChange(c *shard.Change) error {
	if c.Map == nil || !c.Map.Revision().Follows(c.Replaces) {
		return errors.New("a change of the slot map needs a map with a later revision")
	}
	if err := c.Map.Check(); err != nil {
		return err
	}
	for _, r := range c.Records {
		if err := checkRecord(r); err != nil {
			return err
		}
	}
	data, err := json.Marshal(c)
	if err == nil && len(data) > MaxMapSize {
		return fmt.Errorf("the slot map takes %d bytes, and the limit is %d", len(data), MaxMapSize)
	}
	return err
}

func (f *fsm) slotMap() *shard.Map {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.state.Map
}

// writeMap announces the records first, so that whoever hears of a shard knows its group.
func (f *fsm) writeMap(c *shard.Change, index uint64) verdict {
	if !f.admits(c) {
		return conflict
	}
	for _, r := range c.Records {
		f.write(&write{Name: r.Name, Version: r.Version, Record: r}, index)
	}
	old := f.state.Map
	f.state.Map, f.state.Format = c.Map, mapFormat
	f.announce(Change{Kind: f.kindAt(index), OldMap: old, NewMap: c.Map})
	return done
}

func (f *fsm) admits(c *shard.Change) bool {
	for name, version := range c.Guards {
		if versionOf(f.state.Records[name]) != version {
			return false
		}
	}
	for i := range c.Map.Shards {
		name := c.Map.Shards[i].Name
		if f.state.Records[name] == nil && !slices.ContainsFunc(c.Records, func(r *group.Record) bool { return r.Name == name }) {
			return false
		}
	}
	outdated := func(r *group.Record) bool { return versionOf(f.state.Records[r.Name]) != r.Version }
	return f.state.Map.Revision() == c.Replaces && !slices.ContainsFunc(c.Records, outdated)
}
