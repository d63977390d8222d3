package engine

import (
	"time"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/version"
	"github.com/picket-ha/picket/internal/web"
	"github.com/picket-ha/picket/server/keyspace"
)

// Report is the state of a server at one moment. It shares nothing with it.
type Report struct {
	Version string       `json:"version"`
	RunID   group.RunID  `json:"runId"`
	Uptime  float64      `json:"uptimeSeconds"`
	Role    string       `json:"role"`
	Stance  group.Stance `json:"stance"`
	Group   string       `json:"group,omitempty"`
	Epoch   uint64       `json:"epoch"`
	Ready   bool         `json:"ready"`

	Replication ReplicationReport `json:"replication"`
	Clients     ClientsReport     `json:"clients"`
	Data        DataReport        `json:"data"`
	Disk        DiskReport        `json:"disk"`
	Commands    []CommandReport   `json:"commands"`
}

// ReplicationReport is a server's place in the write stream.
type ReplicationReport struct {
	Offset int64 `json:"offset"`
	// Master and LinkUp are a replica's.
	Master group.Addr `json:"master,omitzero"`
	LinkUp bool       `json:"linkUp"`
	// InSync counts the replicas of the in-sync set.
	InSync       int             `json:"inSyncReplicas"`
	Replicas     []ReplicaReport `json:"replicas"`
	FullSyncs    int64           `json:"fullSyncs"`
	PartialSyncs int64           `json:"partialSyncs"`
	BrokenLinks  int64           `json:"brokenLinks"`
}

// ReplicaReport is a replica that this server feeds.
type ReplicaReport struct {
	Addr   group.Addr `json:"addr"`
	State  string     `json:"state"`
	Lag    int64      `json:"lagBytes"`
	InSync bool       `json:"inSync"`
}

// ClientsReport is a server's connections and their traffic.
type ClientsReport struct {
	Connected int   `json:"connected"`
	Max       int   `json:"max"`
	Blocked   int   `json:"blocked"`
	Held      int   `json:"withHeldReplies"`
	Accepted  int64 `json:"accepted"`
	Rejected  int64 `json:"rejected"`
	BytesIn   int64 `json:"bytesIn"`
	BytesOut  int64 `json:"bytesOut"`
	Errors    int64 `json:"errorReplies"`
}

// DataReport is what a server holds.
type DataReport struct {
	Memory    int64            `json:"memoryBytes"`
	MaxMemory int64            `json:"maxMemoryBytes"`
	Full      bool             `json:"full"`
	Hits      int64            `json:"hits"`
	Misses    int64            `json:"misses"`
	Expired   int64            `json:"expired"`
	Evicted   int64            `json:"evicted"`
	Databases []DatabaseReport `json:"databases"`
	// Slots counts those of the node's shard. It is nil outside cluster mode.
	Slots *int `json:"slots,omitempty"`
}

// DiskReport is how a server's data is stored.
type DiskReport struct {
	Loading bool `json:"loading"`
	// Failing says that the last snapshot failed, or that the disk stops writes.
	Failing bool `json:"failing"`
	// LastSave is the server's start if there has been none.
	LastSave time.Time `json:"lastSave"`
	Unsaved  int64     `json:"changesSinceSave"`
}

// DatabaseReport is database 0, or another that has keys.
type DatabaseReport struct {
	Index    int `json:"index"`
	Keys     int `json:"keys"`
	Expiring int `json:"expiring"`
}

// CommandReport is a command that has been called.
type CommandReport struct {
	Name     string  `json:"name"`
	Calls    int64   `json:"calls"`
	Rejected int64   `json:"rejected"`
	Failed   int64   `json:"failed"`
	Seconds  float64 `json:"seconds"`
}

// Admit decides whether v may see a [Report]: if it could run INFO.
func (e *Engine) Admit(v web.Visitor) error {
	call := [][]byte{[]byte("info")}
	spec, _ := e.table.ResolveOriginal(call) // the table has it
	return v.Admit(e.auth, web.Rule{Command: spec.ID, Call: call, Protected: e.cfg.ProtectedMode})
}

// Report takes time in proportion to the clients, and not to the data.
func (e *Engine) Report() *Report {
	e.newBatch()
	status := e.node.Status(e.uptime())
	r := &Report{
		Version: version.String(), RunID: e.runID, Uptime: e.now.Sub(e.started).Seconds(),
		Role: e.Identity().Role, Stance: status.Stance, Group: status.Group, Epoch: status.Epoch, Ready: e.CheckReady() == nil,
		Replication: e.reportReplication(status.Set), Clients: e.reportClients(), Data: e.reportData(), Disk: e.reportDisk(),
		Commands: []CommandReport{},
	}
	if e.cluster != nil {
		r.Data.Slots = new(e.cluster.view.Owned.Len())
	}
	for _, s := range e.table.All() {
		if n := e.commandStats(s); n.calls+n.rejected+n.failed > 0 {
			r.Commands = append(r.Commands, CommandReport{s.FullName, n.calls, n.rejected, n.failed, n.total.Seconds()})
		}
	}
	return r
}

func (e *Engine) reportReplication(set group.Set) ReplicationReport {
	r := ReplicationReport{
		Offset: e.stream.End(), InSync: len(set.Replicas), Replicas: []ReplicaReport{},
		FullSyncs: e.stats.fullSyncs, PartialSyncs: e.stats.partialSyncs, BrokenLinks: e.stats.brokenLinks,
	}
	if u := e.upstream; u != nil {
		r.Master, r.LinkUp = u.addr, u.up()
	}
	for _, c := range e.feeds.replicas {
		p := c.replica
		r.Replicas = append(r.Replicas, ReplicaReport{p.addr, replicaStateNames[p.state], max(p.source.End()-p.acked, 0), set.Has(p.run)})
	}
	return r
}

func (e *Engine) reportClients() ClientsReport {
	s := &e.stats
	r := ClientsReport{
		Connected: len(e.clients) - len(e.feeds.replicas), Max: e.cfg.MaxClients, Held: len(e.holding.items),
		Accepted: s.connections, Rejected: s.rejected, BytesIn: s.bytesIn, BytesOut: s.bytesOut, Errors: s.errors,
	}
	for c := range e.clients {
		if c.blocked() {
			r.Blocked++
		}
	}
	return r
}

func (e *Engine) reportData() DataReport {
	r := DataReport{
		Memory: e.usedMemory(), MaxMemory: e.cfg.MaxMemory, Full: e.full,
		Hits: e.data.Hits, Misses: e.data.Misses, Expired: e.stats.expired, Evicted: e.stats.evicted,
	}
	for i := range keyspace.Databases {
		if db := e.keys.DB(i); i == 0 || db.Len() > 0 {
			r.Databases = append(r.Databases, DatabaseReport{i, db.Len(), db.Expiring()})
		}
	}
	return r
}

func (e *Engine) reportDisk() DiskReport {
	s := &e.saves
	return DiskReport{
		Loading: e.loading != nil, Failing: s.failure != nil || e.diskRefusal() != "",
		LastSave: s.last.UTC(), Unsaved: e.data.Changes - s.changes,
	}
}

// Post has the owning goroutine call f, outside any script. Any goroutine may post.
func (e *Engine) Post(f func()) { e.transport.Post(f) }
