package stock

import (
	"slices"

	"github.com/picket-ha/picket/internal/group"
)

// maxReplicas bounds the replicas that a group discovers while picket defers.
const maxReplicas = 256

// View is what one picket sentinel knows of a group beyond its record.
type View struct {
	Sentinels []Sentinel
	// Epoch and Claim are the [Roster]'s.
	Epoch uint64
	Claim Claim
	Nodes map[group.Addr]group.Observation
	// Forming says that the record is a draft, on which picket cannot act.
	Forming bool
	// InTouch counts the group's picket sentinels that this one reaches, itself
	// included, and OutOfTouch the rest.
	InTouch, OutOfTouch int
	// Busy says that a step on a node is under way.
	Busy bool
}

func (v View) count(standings ...Standing) (n int) {
	for _, s := range v.Sentinels {
		if slices.Contains(standings, s.Standing) {
			n++
		}
	}
	return n
}

// Met reports whether a stock sentinel that has been alive may still be.
func (v View) Met() bool {
	return slices.ContainsFunc(v.Sentinels, func(s Sentinel) bool { return s.Met })
}

// Decide returns the record that should replace rec, or nil. It says who is in
// charge and, while that is the stock sentinels, keeps up with what they do.
func Decide(rec *group.Record, v View) *group.Record {
	if !rec.Deferred() {
		if !v.yields(rec) {
			return nil
		}
		// picket goes back to knowing nothing of the master, since it will not be
		// there for every restart and promotion.
		next := rec.Clone()
		next.Master, next.History, next.Stock = group.Node{Addr: rec.Master.Addr, Seed: rec.Master.Seed}, nil, v.listed()
		return Follow(next, v.Claim.Announcement)
	}
	next := Follow(rec, v.Claim.Announcement).Clone()
	v.discover(next)
	if v.takesOver(next) {
		v.takeOver(next)
		return next
	}
	if len(v.Sentinels) > 0 {
		next.Stock = v.listed()
	}
	if next.Announced == rec.Announced && slices.Equal(next.Replicas, rec.Replicas) && slices.Equal(next.Stock, rec.Stock) {
		return nil
	}
	return next
}

func (v View) listed() (list []group.StockSentinel) {
	for _, s := range v.Sentinels {
		list = append(list, s.StockSentinel)
	}
	return list
}

// yields reports whether picket should leave the group to the stock sentinels.
// They must find it at rest, and with nodes that obey SLAVEOF: a parked or an
// enrolled node would defeat them, and then nobody would be in charge.
func (v View) yields(rec *group.Record) bool {
	if v.Forming {
		return v.count(Able, Doubtful, Unable) > 0
	}
	if v.count(Able) == 0 || v.Busy || rec.Changing() || rec.Durability.Ordered() {
		return false
	}
	for addr, seen := range v.Nodes {
		if seen.Health != group.Up {
			continue
		}
		if info := seen.Info; info.Master == addr || info.Picket != nil && info.Picket.Stance != group.StanceFree {
			return false
		}
	}
	return !v.contradicts(rec) || v.judge(rec) == upheld
}

// takesOver reports whether no stock sentinel can be elected any more.
func (v View) takesOver(rec *group.Record) bool {
	master := v.Nodes[rec.Master.Addr]
	switch {
	case v.count(Awaited, Able, Doubtful) > 0, v.Forming && len(v.Sentinels) > 0:
		return false
	case master.Health == group.Up && master.InfoAt.Before(v.Claim.At):
		return false // picket would start from the roles before their last failover
	}
	// Silent ones may be at work beyond a partition, with the votes of any picket
	// sentinel that is there too.
	silent := v.count(Silent)
	beyond := silent + v.OutOfTouch
	return silent == 0 || beyond <= v.InTouch || beyond < rec.Settings.Quorum
}

// takeOver starts from an epoch above any of theirs, so that one which returns
// accepts what picket has done since.
func (v View) takeOver(next *group.Record) {
	next.Stock = nil
	if next.Epoch = max(next.Epoch, v.Epoch); !v.Claim.Addr.IsZero() {
		next.Epoch++
	}
	// An empty master may have just restarted, and is judged as in a new group.
	if info := v.Nodes[next.Master.Addr].Info; info != nil && !info.IsReplica && info.Keys > 0 && !v.Claim.Addr.IsZero() {
		next.Master = info.Node(next.Master.Addr)
		next.Continue(info)
	}
}

// discover adds the master's replicas, and drops other names for the master.
func (v View) discover(next *group.Record) {
	master := v.Nodes[next.Master.Addr]
	if master.Health != group.Up || master.Info.IsReplica {
		return
	}
	for i, n := range next.Replicas {
		if seen := v.Nodes[n.Addr]; seen.Health == group.Up && slices.Contains(master.Info.Replicas, n.Addr) {
			next.Replicas[i] = seen.Info.Node(n.Addr)
		}
	}
	next.Replicas = slices.DeleteFunc(next.Replicas, func(n group.Node) bool {
		info := v.Nodes[n.Addr].Info
		return info != nil && info.Run == master.Info.Run && !slices.Contains(master.Info.Replicas, n.Addr)
	})
	for _, addr := range master.Info.Replicas {
		if _, known := next.Node(addr); !known && len(next.Replicas) < maxReplicas {
			next.Replicas = append(next.Replicas, group.Node{Addr: addr})
		}
	}
}

// Follow returns rec with the master that stock sentinels have named, or rec
// itself if that is no news. In one epoch, their name for the master counts,
// for it is the one by which they ask for votes.
func Follow(rec *group.Record, named group.Announcement) *group.Record {
	if rec == nil || named.Addr.IsZero() || named == rec.Announced {
		return rec
	}
	if named.Epoch < rec.Announced.Epoch || named.Epoch == rec.Announced.Epoch && !rec.Deferred() {
		return rec
	}
	next := rec.Clone()
	next.Epoch, next.Term, next.Announced = max(rec.Epoch, named.Epoch), named.Epoch, named
	next.Failover = group.Failover{Phase: group.Steady}
	if named.Addr != rec.Master.Addr {
		next.Master = group.Node{Addr: named.Addr}
		next.Replicas = slices.DeleteFunc(next.Replicas, func(n group.Node) bool { return n.Addr == named.Addr })
		if len(next.Replicas) < maxReplicas {
			next.Replicas = append(next.Replicas, group.Node{Addr: rec.Master.Addr, Run: rec.Master.Run, ID: rec.Master.ID})
		}
	}
	return next
}

// Followed returns what a sentinel should [Follow] without waiting for a commit,
// which may never come: on the way back, Raft loses its majority.
func Followed(rec *group.Record, v View, hasLeader bool) group.Announcement {
	if rec.Deferred() || !hasLeader && !rec.Durability.Ordered() && v.contradicts(rec) && v.judge(rec) == upheld {
		return v.Claim.Announcement
	}
	return group.Announcement{}
}

// Advertised returns the master for picket's own hello. The leader of a group
// that picket is in charge of outbids a claim that is wrong, such as that of a
// stock sentinel which was started from an old file.
func Advertised(rec *group.Record, v View, leads bool) group.Announcement {
	if leads && !rec.Deferred() && !rec.Changing() && v.contradicts(rec) && v.judge(rec) == refuted {
		return group.Announcement{Addr: rec.Announced.Addr, Epoch: v.Claim.Epoch + 1}
	}
	return rec.Announced
}

// contradicts reports whether stock sentinels name another master than rec, and
// would not give it up for rec's epoch.
func (v View) contradicts(rec *group.Record) bool {
	return !v.Claim.Addr.IsZero() && v.Claim.Addr != rec.Announced.Addr && v.Claim.Epoch >= rec.Announced.Epoch
}

type verdict uint8

const (
	open verdict = iota
	upheld
	refuted
)

// judge holds a claim that contradicts rec against the nodes.
func (v View) judge(rec *group.Record) verdict {
	theirs, watched := v.Nodes[v.Claim.Addr]
	ours := v.Nodes[rec.Master.Addr]
	switch {
	case rec.Durability.Ordered():
		return refuted
	case !watched:
		return upheld
	case theirs.Health == group.Up && theirs.InfoAt.Before(v.Claim.At):
		return open
	case theirs.Health == group.Up && !theirs.Info.IsReplica:
		return upheld
	case theirs.Health != group.Unknown && ours.Health == group.Up && !ours.Info.IsReplica:
		return refuted
	}
	return open
}
