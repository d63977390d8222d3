package site

import (
	"slices"
	"strconv"

	"github.com/picket-ha/picket/internal/web"
	"github.com/picket-ha/picket/server/engine"
)

type (
	report = *engine.Report
	metric = web.Metric[report]
)

func metrics() []metric {
	return slices.Concat(roleMetrics(), clientMetrics(), dataMetrics(), diskMetrics(), commandMetrics())
}

func count[N int | int64 | uint64](name, help string, value func(report) N) metric {
	return web.Single("picket_server_"+name, help, func(r report) float64 { return float64(value(r)) })
}

func flag(name, help string, value func(report) bool) metric {
	return web.Single("picket_server_"+name, help, func(r report) float64 { return web.Flag(value(r)) })
}

func roleMetrics() []metric {
	return []metric{
		{
			Name: "picket_server_info", Help: "Always 1. The labels give the node's group, role and stance.", Labels: []string{"group", "role", "stance"},
			Read: func(r report, add web.Sample) { add(1, r.Group, r.Role, string(r.Stance)) },
		},
		flag("master", "Whether the node takes itself for a master.", func(r report) bool { return r.Role == "master" }),
		flag("ready", "Whether /readyz passes.", func(r report) bool { return r.Ready }),
		count("epoch", "The epoch of the sentinels' latest order.", func(r report) uint64 { return r.Epoch }),
		count("replication_offset_bytes", "The end of the write stream.", func(r report) int64 { return r.Replication.Offset }),
		flag("master_link_up", "Whether the node is a replica that is linked to its master.", func(r report) bool { return r.Replication.LinkUp }),
		count("replicas", "Replicas that the node feeds.", func(r report) int { return len(r.Replication.Replicas) }),
		count("in_sync_replicas", "Replicas in the in-sync set.", func(r report) int { return r.Replication.InSync }),
		count("replica_lag_bytes", "The most that a replica has yet to acknowledge.", func(r report) (most int64) {
			for _, replica := range r.Replication.Replicas {
				most = max(most, replica.Lag)
			}
			return most
		}),
		count("full_syncs_total", "Full syncs served.", func(r report) int64 { return r.Replication.FullSyncs }),
		count("partial_syncs_total", "Partial resyncs served.", func(r report) int64 { return r.Replication.PartialSyncs }),
		count("broken_links_total", "Commands of a master that could not be applied.", func(r report) int64 { return r.Replication.BrokenLinks }),
	}
}

func clientMetrics() []metric {
	return []metric{
		count("clients", "Open connections, less replicas.", func(r report) int { return r.Clients.Connected }),
		count("max_clients", "The maxclients setting.", func(r report) int { return r.Clients.Max }),
		count("blocked_clients", "Clients in a command that waits.", func(r report) int { return r.Clients.Blocked }),
		count("held_clients", "Clients whose replies wait for the in-sync set.", func(r report) int { return r.Clients.Held }),
		count("connections_total", "Connections accepted.", func(r report) int64 { return r.Clients.Accepted }),
		count("rejected_connections_total", "Connections turned away.", func(r report) int64 { return r.Clients.Rejected }),
		count("received_bytes_total", "Bytes read from connections.", func(r report) int64 { return r.Clients.BytesIn }),
		count("sent_bytes_total", "Bytes written to connections.", func(r report) int64 { return r.Clients.BytesOut }),
		count("error_replies_total", "Replies that were errors.", func(r report) int64 { return r.Clients.Errors }),
	}
}

func dataMetrics() []metric {
	byDatabase := func(name, help string, value func(engine.DatabaseReport) int) metric {
		return metric{Name: "picket_server_" + name, Help: help, Labels: []string{"db"}, Read: func(r report, add web.Sample) {
			for _, db := range r.Data.Databases {
				add(float64(value(db)), strconv.Itoa(db.Index))
			}
		}}
	}
	return []metric{
		byDatabase("keys", "Keys in a database.", func(db engine.DatabaseReport) int { return db.Keys }),
		byDatabase("expiring_keys", "Keys in a database that have an expiry.", func(db engine.DatabaseReport) int { return db.Expiring }),
		{Name: "picket_server_slots", Help: "In cluster mode, the slots that the node's shard owns.", Read: func(r report, add web.Sample) {
			if r.Data.Slots != nil {
				add(float64(*r.Data.Slots))
			}
		}},
		count("memory_bytes", "The keyspace and the write stream.", func(r report) int64 { return r.Data.Memory }),
		count("max_memory_bytes", "The maxmemory setting; 0 is no limit.", func(r report) int64 { return r.Data.MaxMemory }),
		flag("memory_full", "Whether writes are refused for lack of memory.", func(r report) bool { return r.Data.Full }),
		count("keyspace_hits_total", "Lookups that found a key.", func(r report) int64 { return r.Data.Hits }),
		count("keyspace_misses_total", "Lookups that found none.", func(r report) int64 { return r.Data.Misses }),
		count("expired_keys_total", "Keys deleted because their time had passed.", func(r report) int64 { return r.Data.Expired }),
		count("evicted_keys_total", "Keys deleted to make room.", func(r report) int64 { return r.Data.Evicted }),
	}
}

func diskMetrics() []metric {
	return []metric{
		flag("loading", "Whether the data is being read from disk.", func(r report) bool { return r.Disk.Loading }),
		flag("disk_failing", "Whether the last snapshot failed, or the disk stops writes.", func(r report) bool { return r.Disk.Failing }),
		count("last_save_timestamp_seconds", "When the last snapshot was saved, or else the server started.", func(r report) int64 { return r.Disk.LastSave.Unix() }),
		count("changes_since_save", "Changes that the last snapshot lacks.", func(r report) int64 { return r.Disk.Unsaved }),
	}
}

func commandMetrics() []metric {
	byCommand := func(name, help string, value func(engine.CommandReport) float64) metric {
		return metric{Name: "picket_server_" + name, Help: help, Labels: []string{"command"}, Read: func(r report, add web.Sample) {
			for _, c := range r.Commands {
				add(value(c), c.Name)
			}
		}}
	}
	return []metric{
		byCommand("commands_total", "Calls that ran.", func(c engine.CommandReport) float64 { return float64(c.Calls) }),
		byCommand("command_errors_total", "Calls that were refused or failed.", func(c engine.CommandReport) float64 { return float64(c.Rejected + c.Failed) }),
		byCommand("command_seconds_total", "Time spent running calls, less the time that replies were held.", func(c engine.CommandReport) float64 { return c.Seconds }),
	}
}
