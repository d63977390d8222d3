package sharding

import (
	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/shard"
)

// View is what one sentinel knows of the shards beyond the log.
type View struct {
	Cluster group.ClusterID
	// Groups is by name, and may lack a shard that is not watched yet.
	Groups map[string]Seen
}

// Seen is what a sentinel knows of one group.
type Seen struct {
	Nodes map[group.Addr]group.Observation
	// ODown is the master that a quorum takes to be down, or zero.
	ODown group.Node
}

// party is a shard's record, with what is seen of it.
type party struct {
	*group.Record
	seen    Seen
	cluster group.ClusterID
}

func parties(state shard.State, view View) []party {
	all := make([]party, len(state.Records))
	for i, rec := range state.Records {
		all[i] = party{rec, view.Groups[rec.Name], view.Cluster}
	}
	return all
}

// statusOf returns what a node in cluster mode last said, or nil for any other.
func statusOf(info *group.Info) *group.ShardStatus {
	if info == nil || info.Picket == nil {
		return nil
	}
	return info.Picket.Shard
}

// owns reports whether the node that gave info is enrolled in this very shard.
func (p party) owns(info *group.Info) bool {
	return statusOf(info) != nil && info.Picket.Cluster == p.cluster && info.Picket.Group == p.Name
}

// lost reports whether the recorded master is down, or another process has its address.
func (p party) lost() bool {
	seen := p.seen.Nodes[p.Master.Addr]
	return seen.Health == group.Down || seen.Info != nil && p.Master.Run != "" && seen.Info.Run != p.Master.Run
}

// status returns what the recorded master last said in the record's epoch, or nil.
func (p party) status() *group.ShardStatus {
	info := p.seen.Nodes[p.Master.Addr].Info
	if p.Recovered || !p.Durability.Ordered() || p.lost() || !p.owns(info) || info.Run != p.Master.Run || info.Picket.Epoch != p.Epoch {
		return nil
	}
	return info.Picket.Shard
}

// progress returns the master's side of a move, which is zero if it has told of none.
func (p party) progress(id uint64) group.MoveStatus {
	if status := p.status(); status != nil {
		for _, move := range status.Moves {
			if move.ID == id {
				return move
			}
		}
	}
	return group.MoveStatus{}
}

// obstacle says why the shard can take no part in a move now.
func (p party) obstacle() Reason {
	switch status := p.status(); {
	case p.lost():
		return Reason{Kind: ShardDown, Shard: p.Name, Node: p.Master.Addr}
	case p.Changing():
		return Reason{Kind: ShardChanging, Shard: p.Name}
	case status == nil || !status.Serving || p.seen.Nodes[p.Master.Addr].Health != group.Up:
		return Reason{Kind: NotServing, Shard: p.Name, Node: p.Master.Addr}
	}
	return Reason{}
}
