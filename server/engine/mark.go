package engine

import (
	"github.com/picket-ha/picket/server/insync"
	"github.com/picket-ha/picket/server/replication"
)

// mark returns what to store beside the data as it is now, between two commands.
// For whole, see [insync.Node.Stamp].
func (e *Engine) mark(whole bool) insync.Mark {
	if e.diverged {
		return insync.Mark{}
	}
	return e.node.Stamp(insync.Mark{
		ID: e.history.ID, Offset: e.stream.End(), PrevID: e.history.PrevID, PrevEnd: e.history.PrevEnd,
		DB: max(e.writes.db, 0), Alone: !e.stream.Retains(),
	}, whole)
}

// markChanged follows every change of the mark other than by bytes added to the
// stream, before any more are added.
func (e *Engine) markChanged() {
	e.news = true
	e.markLog()
}

// resume takes the role that the node file or else the config gives, once the
// data that m describes has been loaded.
//
// A replica carries on under the stored replication id, since it adds only what
// a master with that history sends. A master never does: its replicas may hold
// more of that stream than its files did, and one id and offset would then name
// two sets of data. It takes a new id, and those that are not ahead resume.
func (e *Engine) resume(m insync.Mark) {
	if m.ID != "" {
		e.history, e.writes.db = replication.History{ID: m.ID, PrevID: m.PrevID, PrevEnd: m.PrevEnd}, m.DB
		e.stream.Reset(m.Offset)
		if !m.Alone {
			e.stream.Retain()
		}
	}
	e.node.Restore(m, e.uptime())
	switch change := e.node.Start(); {
	case change.Role != insync.Keep:
		e.takeRole(change)
	case !e.cfg.ReplicaOf.IsZero():
		e.follow(e.cfg.ReplicaOf)
	case m.ID != "":
		e.history.Branch(replication.NewID(), m.Offset)
		e.writes.db = noDB
	}
	e.markChanged()
	if e.node.Guarded() {
		e.log.Info().Msg("serving no data until the sentinels give this node its role")
	}
}

// The things that the server needs its disk for.
const (
	forSnapshots insync.DiskUse = 1 << iota
	forAppending
)

// noteDisk says whether a failure of use would make a master refuse writes. The
// sentinels move the role away from such a master.
func (e *Engine) noteDisk(use insync.DiskUse, failing bool) {
	if e.node.SetDiskFailing(use, failing) {
		e.news = true
	}
}
