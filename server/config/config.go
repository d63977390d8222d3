// Package config is the data server's settings. One table of directives serves
// the config file, the command line and the CONFIG command.
package config

import (
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/picket-ha/picket/internal/conf"
	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/server/collection"
	"github.com/picket-ha/picket/server/insync"
	"github.com/picket-ha/picket/server/keyspace"
)

const (
	defaultPort = 6379
	mib         = 1 << 20
)

// Config is the settings of one server. A copy shares nothing that is edited.
type Config struct {
	conf.Common
	Observing
	Scripting
	Memory
	Snapshots
	Appending
	// File is the config file's absolute path, or empty.
	File string

	ReplicaOf              group.Addr // zero for a master
	MasterUser, MasterAuth string
	Priority               int
	AnnounceIP             string
	AnnouncePort           int
	Announced              bool
	ReadOnly               bool
	ServeStale             bool
	BacklogSize            int64
	ReplTimeout            time.Duration
	ReplPing               time.Duration
	MinReplicas            int
	MaxLag                 time.Duration

	Cluster         bool
	clustering      clustering
	Managed         bool
	SyncTimeout     time.Duration
	ShutdownTimeout time.Duration

	Packing      collection.Limits
	MaxBulk      int64
	QueryLimit   int64
	OutputLimits OutputLimits
}

// Default returns the settings of a server that is given none.
func Default() Config {
	return Config{
		Common:          conf.DefaultCommon(defaultPort),
		Observing:       defaultObserving(),
		Scripting:       defaultScripting(),
		Priority:        group.DefaultPriority,
		clustering:      clustering{endpoint: "ip"},
		Announced:       true,
		ReadOnly:        true,
		ServeStale:      true,
		BacklogSize:     10 * mib,
		ReplTimeout:     time.Minute,
		ReplPing:        10 * time.Second,
		MaxLag:          10 * time.Second,
		SyncTimeout:     insync.DefaultTimeout,
		ShutdownTimeout: 10 * time.Second,
		Packing:         collection.DefaultLimits(),
		MaxBulk:         resp.DefaultMaxBulk,
		QueryLimit:      1024 * mib,
		OutputLimits: OutputLimits{
			Replica: OutputLimit{Hard: 256 * mib, Soft: 64 * mib, SoftFor: time.Minute},
			PubSub:  OutputLimit{Hard: 32 * mib, Soft: 8 * mib, SoftFor: time.Minute},
		},
		Memory:    defaultMemory(),
		Snapshots: defaultSnapshots(),
		Appending: defaultAppending(),
	}
}

// Table returns the directives, bound to c.
func (c *Config) Table() conf.Table { return c.table(c.Cluster) }

func (c *Config) table(inCluster bool) conf.Table {
	var first conf.Table
	if inCluster {
		first = c.clusterTable()
	}
	return slices.Concat(first, c.replicationTable(), c.dataTable(), c.snapshotTable(), c.appendingTable(), c.memoryTable(), c.observingTable(), c.scriptingTable(), c.packingTable(), conf.Table{
		{Name: "sentinel-managed", Fixed: true, Value: conf.Bool(&c.Managed)},
		{Name: "sync-timeout", Value: conf.Duration(&c.SyncTimeout, time.Millisecond, 10, math.MaxInt32)},
		{Name: "shutdown-timeout", Value: seconds(&c.ShutdownTimeout, 0)},
		{Name: "proto-max-bulk-len", Value: conf.Memory(&c.MaxBulk, mib, resp.DefaultMaxBulk)},
		{Name: "client-query-buffer-limit", Value: conf.Memory(&c.QueryLimit, mib, math.MaxInt64)},
		{Name: "client-output-buffer-limit", Value: c.OutputLimits.value()},
	}, c.Common.Table())
}

func (c *Config) replicationTable() conf.Table {
	table := conf.Table{
		{Name: "replicaof", Fixed: true, Value: master(&c.ReplicaOf)},
		{Name: "masteruser", Alias: "primaryuser", Value: conf.String(&c.MasterUser)},
		{Name: "masterauth", Alias: "primaryauth", Value: conf.String(&c.MasterAuth)},
		{Name: "replica-priority", Value: conf.Int(&c.Priority, 0, math.MaxInt32)},
		{Name: "replica-announce-ip", Value: conf.Checked(&c.AnnounceIP, announcedHost)},
		{Name: "replica-announce-port", Value: conf.Int(&c.AnnouncePort, 0, math.MaxUint16)},
		{Name: "replica-announced", Value: conf.Bool(&c.Announced)},
		{Name: "replica-read-only", Value: conf.Bool(&c.ReadOnly)},
		{Name: "replica-serve-stale-data", Value: conf.Bool(&c.ServeStale)},
		{Name: "repl-backlog-size", Value: conf.Memory(&c.BacklogSize, 1, math.MaxInt64)},
		{Name: "repl-timeout", Value: seconds(&c.ReplTimeout, 1)},
		{Name: "repl-ping-replica-period", Value: seconds(&c.ReplPing, 1)},
		{Name: "min-replicas-to-write", Value: conf.Int(&c.MinReplicas, 0, math.MaxInt32)},
		{Name: "min-replicas-max-lag", Value: seconds(&c.MaxLag, 0)},
	}
	for i, d := range table {
		if strings.Contains(d.Name, "replica") && d.Name != "replica-announced" {
			table[i].Alias = strings.Replace(d.Name, "replica", "slave", 1)
		}
	}
	return table
}

// dataTable holds the directives that decide what becomes of the data. Clients
// read several of them, so those that cannot be turned on are settings too.
func (c *Config) dataTable() conf.Table {
	return conf.Table{
		{Name: "cluster-enabled", Fixed: true, Value: conf.Bool(&c.Cluster)},
		databases(strconv.Itoa(keyspace.Databases)),
		conf.Refuse("loadmodule", "modules are not supported"),
	}
}

func databases(shown string) conf.Directive {
	return conf.Directive{Name: "databases", Fixed: true, Value: pinned(shown, "there are always 16 databases", func(s string) bool {
		_, err := conf.ParseInt(s, 1, keyspace.Databases)
		return err == nil
	})}
}

// Load reads the arguments of redis-server, and the files that they name.
func Load(args []string, stdin io.Reader) (Config, conf.Unused, error) {
	src, err := conf.Read(args, stdin)
	if err != nil {
		return Config{}, nil, err
	}
	c, unused, err := apply(src, false)
	if err == nil && c.Cluster { // any line may turn it on, and it gives others their meaning
		c, unused, err = apply(src, true)
	}
	if err == nil {
		err = c.secureCluster(src)
	}
	if err != nil {
		return Config{}, nil, err
	}
	return c, unused, c.Check(src)
}

func apply(src *conf.Source, inCluster bool) (Config, conf.Unused, error) {
	c := Default()
	c.File = src.Path
	unused, err := c.table(inCluster).Apply(src)
	return c, unused, err
}

// Set changes one setting at run time. After an error c is to be discarded.
func (c *Config) Set(name, value string) error { return c.Table().Set(name, value) }

// Rewrite brings the config file up to date with c.
func (c *Config) Rewrite() error {
	defaults := Default()
	return c.Table().Rewrite(c.File, defaults.table(c.Cluster))
}
