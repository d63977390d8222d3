package sentinel

import (
	"slices"

	"github.com/picket-ha/picket/election"
	"github.com/picket-ha/picket/internal/group"
)

// enlisted returns rec as it should be for a sentinel that was told e, or nil if
// it is so already. rec is nil for a group that the cluster has never had, and
// e for one that the sentinel does not watch.
func enlisted(rec, draft *group.Record, self group.SentinelID, e *entry) *group.Record {
	if e == nil {
		return withoutWatchers(rec, func(w group.Watcher) bool { return w.ID == self })
	}
	if e.Shard {
		return withShardWatcher(rec, self)
	}
	me := group.Watcher{ID: self, Seed: e.Seed, Configured: e.Settings, Added: e.Added}
	if rec != nil && slices.Contains(rec.Watchers, me) {
		return nil
	}
	var next *group.Record
	switch {
	case rec == nil:
		next = draft.Clone()
	case rec.Ended:
		next = revived(rec, draft, e.Seed)
	default:
		next = rec.Clone()
		before := predecessor(rec, me)
		next.Settings = next.Settings.Edited(before.Configured, me.Configured)
		next.Settings.Async = next.Settings.Async && !next.Shard
		if _, known := next.Node(e.Seed); !known && e.Seed != before.Seed {
			next.Replicas = append(next.Replicas, group.Node{Addr: e.Seed, Seed: true})
		}
	}
	next.Watchers = append(slices.DeleteFunc(next.Watchers, func(w group.Watcher) bool { return w.ID == self }), me)
	return next
}

// withShardWatcher adds a watcher that was told nothing. It never starts a group.
func withShardWatcher(rec *group.Record, self group.SentinelID) *group.Record {
	if !isShard(rec) || rec.WatchedBy(self) {
		return nil
	}
	next := rec.Clone()
	next.Watchers = append(next.Watchers, group.Watcher{ID: self, Configured: group.DefaultSettings(0), Added: true})
	return next
}

// predecessor returns what to compare a watcher's configuration with, to find
// the edits in it. A sentinel that has lost its disk is compared with the others,
// so that an unchanged file undoes no SENTINEL SET, and a changed one counts.
func predecessor(rec *group.Record, me group.Watcher) group.Watcher {
	before := group.Watcher{Configured: group.DefaultSettings(0)}
	for _, w := range rec.Watchers {
		switch {
		case w.Added != me.Added:
		case w.ID == me.ID:
			return w
		case !me.Added:
			before = w
		}
	}
	return before
}

// revived starts an ended group again. If the seed is one of its nodes, it is
// the same group, and all that is known of it still holds. Otherwise only the
// counters that nodes go by carry over.
func revived(rec, draft *group.Record, seed group.Addr) *group.Record {
	if _, known := rec.Node(seed); known && rec.Master.Run != "" {
		next := rec.Clone()
		next.Ended = false
		next.Settings = next.Settings.Edited(group.DefaultSettings(0), draft.Settings)
		return next
	}
	next := draft.Clone()
	next.Version, next.Set.Version = rec.Version, rec.Set.Version+1
	if rec.Master.Run != "" {
		next.Epoch = max(next.Epoch, rec.Epoch+1)
		next.Term = next.Epoch
	}
	return next
}

// withoutFormerMembers drops the watchers that have left the cluster.
func withoutFormerMembers(rec *group.Record, members []election.Member) *group.Record {
	gone := func(w group.Watcher) bool {
		return !slices.ContainsFunc(members, func(m election.Member) bool { return m.ID == w.ID })
	}
	return withoutWatchers(rec, gone)
}

func withoutWatchers(rec *group.Record, gone func(group.Watcher) bool) *group.Record {
	if rec == nil || !slices.ContainsFunc(rec.Watchers, gone) {
		return nil
	}
	next := rec.Clone()
	next.Watchers = slices.DeleteFunc(next.Watchers, gone)
	next.Ended = len(next.Watchers) == 0 && !next.Shard
	return next
}

// redraft keeps what a dissolved cluster knew of a group's shape, as a way in.
func redraft(rec *group.Record) *group.Record {
	draft := group.NewRecord(rec.Name, rec.Announced.Addr, rec.Settings)
	draft.History, draft.Stock = rec.History, slices.Clone(rec.Stock)
	for _, n := range rec.Nodes() {
		if n.Addr != draft.Master.Addr {
			draft.Replicas = append(draft.Replicas, n)
		}
	}
	return draft
}
