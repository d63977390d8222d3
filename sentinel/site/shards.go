package site

import (
	"github.com/picket-ha/picket/internal/status"
	"github.com/picket-ha/picket/internal/web"
)

// clusterMetrics have no samples unless there is a cluster. A shard's label is its
// group's, so that the two kinds of series join.
func clusterMetrics() []metric {
	whole := func(name, help string, value func(*status.SlotMap) float64) metric {
		return metric{Name: "picket_cluster_" + name, Help: help, Read: func(s *scrape, add web.Sample) {
			if s.SlotMap != nil {
				add(value(s.SlotMap))
			}
		}}
	}
	byShard := func(name, help string, value func(*status.Shard) (v float64, known bool)) metric {
		return metric{Name: "picket_shard_" + name, Help: help, Labels: []string{"group"}, Read: func(s *scrape, add web.Sample) {
			if s.SlotMap == nil {
				return
			}
			for i := range s.SlotMap.Shards {
				if v, known := value(&s.SlotMap.Shards[i]); known {
					add(v, s.SlotMap.Shards[i].Name)
				}
			}
		}}
	}
	return []metric{
		whole("shards", "Shards in the slot map.", func(m *status.SlotMap) float64 { return float64(len(m.Shards)) }),
		whole("unserved_slots", "Slots whose shard has no serving master.", func(m *status.SlotMap) float64 { return float64(m.Unserved()) }),
		whole("moving_slots", "Slots that have yet to reach the shard that they are planned for.", func(m *status.SlotMap) float64 { return float64(m.Moving()) }),
		whole("waiting_moves", "Moves that a fault holds up.", func(m *status.SlotMap) float64 {
			return count(m.Moves, func(move status.Move) bool { return move.Wait != "" })
		}),
		whole("moves_given_up", "Whether the last planned moves were given up.", func(m *status.SlotMap) float64 { return web.Flag(m.Problem != "") }),
		byShard("serving", "Whether the shard's master serves its slots.", func(s *status.Shard) (float64, bool) { return web.Flag(s.Serving), true }),
		byShard("slots", "Slots that the shard owns.", func(s *status.Shard) (float64, bool) { return float64(s.SlotCount), true }),
		byShard("keys", "Keys in those slots, while the shard is serving.", func(s *status.Shard) (float64, bool) {
			if s.Keys == nil {
				return 0, false
			}
			return float64(*s.Keys), true
		}),
	}
}
