package sentinel

import (
	"time"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/sentinel/failover"
)

// demotedGrace, beyond down-after, is how long the master may say that it is a
// replica before clients are warned off. A switchover by hand is adopted sooner.
const demotedGrace = 3 * time.Second

// flagsDown reports whether lookups and events call the master SDOWN. That
// differs from what is reported to the leader only where no failover comes to
// settle the matter.
func (w *watch) flagsDown(rec *group.Record, view failover.View, cluster *clusterView, now time.Time) bool {
	seen := view.Nodes[rec.Master.Addr]
	switch {
	case seen.Health != group.Up || rec.Changing():
	case seen.Info.IsReplica && seen.InfoAt.Before(w.since): // it may predate the promotion
	case seen.Info.IsReplica:
		if w.lasted(latest(seen.RoleSince, w.since), rec.Settings.DownAfter+demotedGrace, now) {
			return true
		}
	case cluster.Leader == "" && !rec.Durability.Ordered() && len(seen.Info.Replicas) > 0:
		// It may have restarted, but nobody can replace it, and its replicas follow.
		return false
	}
	return failover.SDown(rec, view)
}
