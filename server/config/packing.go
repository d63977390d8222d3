package config

import (
	"math"
	"strings"

	"github.com/picket-ha/picket/internal/conf"
)

// packingTable holds the directives that say how long a collection stays packed.
func (c *Config) packingTable() conf.Table {
	l := &c.Packing
	count := func(p *int) conf.Value { return conf.Int(p, 0, math.MaxInt) }
	size := func(p *int) conf.Value { return conf.Memory(p, 0, math.MaxInt) }
	table := conf.Table{
		{Name: "hash-max-listpack-entries", Value: count(&l.HashEntries)},
		{Name: "hash-max-listpack-value", Value: size(&l.HashValue)},
		{Name: "zset-max-listpack-entries", Value: count(&l.ZSetEntries)},
		{Name: "zset-max-listpack-value", Value: size(&l.ZSetValue)},
		{Name: "list-max-listpack-size", Value: conf.Int(&l.ListSize, math.MinInt32, math.MaxInt32)},
	}
	for i, d := range table {
		table[i].Alias = strings.Replace(d.Name, "listpack", "ziplist", 1)
	}
	return append(table, conf.Table{
		{Name: "set-max-listpack-entries", Value: count(&l.SetEntries)},
		{Name: "set-max-listpack-value", Value: count(&l.SetValue)},
		{Name: "set-max-intset-entries", Value: count(&l.IntsetEntries)},
		{Name: "stream-node-max-entries", Value: count(&l.StreamNodeEntries)},
		{Name: "stream-node-max-bytes", Value: size(&l.StreamNodeBytes)},
		{Name: "hll-sparse-max-bytes", Value: size(&l.SparseBytes)},
	}...)
}
