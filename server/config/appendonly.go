package config

import (
	"math"

	"github.com/picket-ha/picket/internal/conf"
	"github.com/picket-ha/picket/server/aof"
)

// Appending is the settings of the append-only file.
type Appending struct {
	AppendOnly            bool
	AppendDir, AppendName string
	AppendSync            aof.Policy
	// LoadTruncated lets start-up cut off a torn end.
	LoadTruncated bool
	Timestamps    bool
	// A rewrite begins once the files have RewriteSize bytes, and have grown by
	// RewriteGrowth percent, unless that is 0.
	RewriteSize, RewriteGrowth int64
}

func defaultAppending() Appending {
	return Appending{
		AppendDir: "appendonlydir", AppendName: "appendonly.aof", AppendSync: aof.EverySecond,
		LoadTruncated: true, RewriteSize: 64 * mib, RewriteGrowth: 100,
	}
}

func (a *Appending) appendingTable() conf.Table {
	plainName := func(name string) (string, error) { return name, aof.CheckName(name) }
	return conf.Table{
		{Name: "appendonly", Value: conf.Bool(&a.AppendOnly)},
		{Name: "appenddirname", Fixed: true, Value: conf.Checked(&a.AppendDir, plainName)},
		{Name: "appendfilename", Fixed: true, Value: conf.Checked(&a.AppendName, plainName)},
		{Name: "appendfsync", Value: conf.Enum(&a.AppendSync, aof.Always, aof.EverySecond, aof.Never)},
		{Name: "aof-load-truncated", Value: conf.Bool(&a.LoadTruncated)},
		{Name: "aof-timestamp-enabled", Value: conf.Bool(&a.Timestamps)},
		{Name: "auto-aof-rewrite-min-size", Value: conf.Memory(&a.RewriteSize, 0, math.MaxInt64)},
		{Name: "auto-aof-rewrite-percentage", Value: conf.Int(&a.RewriteGrowth, 0, math.MaxInt32)},
	}
}

// AppendLayout returns where the append-only files are.
func (c *Config) AppendLayout() aof.Layout {
	return aof.Layout{FS: c.Disk, Dir: c.Path(c.AppendDir), Name: c.AppendName}
}
