package config

import (
	"math"
	"strings"

	"github.com/picket-ha/picket/internal/conf"
	"github.com/picket-ha/picket/server/keyspace"
)

// Memory is the limit on the data's size, and what happens there.
type Memory struct {
	// MaxMemory is 0 for no limit.
	MaxMemory      int64
	EvictionPolicy string

	samples  int
	counting keyspace.Counting
}

func defaultMemory() Memory {
	return Memory{EvictionPolicy: "noeviction", samples: 5, counting: keyspace.Counting{LogFactor: 10, DecayMinutes: 1}}
}

func (m *Memory) memoryTable() conf.Table {
	const mostSamples = 64
	policies := strings.Fields("volatile-lru volatile-lfu volatile-random volatile-ttl allkeys-lru allkeys-lfu allkeys-random noeviction")
	return conf.Table{
		{Name: "maxmemory", Value: conf.Memory(&m.MaxMemory, 0, math.MaxInt64)},
		{Name: "maxmemory-policy", Value: conf.Enum(&m.EvictionPolicy, policies...)},
		{Name: "maxmemory-samples", Value: conf.Int(&m.samples, 1, mostSamples)},
		{Name: "lfu-log-factor", Value: conf.Int(&m.counting.LogFactor, 0, math.MaxInt32)},
		{Name: "lfu-decay-time", Value: conf.Int(&m.counting.DecayMinutes, 0, math.MaxInt32)},
	}
}

var evictionOrders = map[string]keyspace.Order{
	"lru": keyspace.LeastRecent, "lfu": keyspace.LeastFrequent, "random": keyspace.AtRandom, "ttl": keyspace.SoonestExpiry,
}

// Policy returns the settings as the keyspace takes them.
func (m *Memory) Policy() keyspace.Policy {
	among, order, _ := strings.Cut(m.EvictionPolicy, "-")
	return keyspace.Policy{Order: evictionOrders[order], Volatile: among == "volatile", Samples: m.samples, Counting: m.counting}
}
