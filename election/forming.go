package election

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/picket-ha/picket/internal/group"
)

const (
	formingInterval = 50 * time.Millisecond
	// listenTime is how long a node waits for a cluster to show itself, from when
	// it has a way to hear of one. It also lets sentinels that start together
	// all be founders.
	listenTime = 200 * time.Millisecond
	// loneListenTime is the same for one that would found a cluster alone, and
	// deafListenTime for one that has heard nothing, not even its own hello.
	loneListenTime = 500 * time.Millisecond
	deafListenTime = 2 * time.Second
	// foundingTimeout is how long a node stays with a cluster in which it sees
	// nobody who has had a leader.
	foundingTimeout = 3 * time.Second
	// mergeDelay is how long another cluster must outrank this one. Ranks that
	// are in flux could otherwise dissolve both.
	mergeDelay = time.Second
)

// former decides which cluster the node belongs to. It alone writes the
// identity, and starts and stops Raft.
//
// A node consents to one cluster at a time, on disk. It may withdraw only while
// it holds no entry from a leader, and a cluster takes no record until a quorum
// holds one. So two clusters with records never count the same founder, and
// nobody stays bound to a founder that died before it led.
type former struct {
	node    *Node
	greeter *greeter

	quorate    time.Time // since when enough candidates have been there
	anchored   time.Time // when its cluster was last seen to have had a leader
	outranked  time.Time // since when it has been
	campaigned bool
}

func newFormer(n *Node) *former {
	f := &former{node: n, greeter: newGreeter(n)}
	f.restart()
	return f
}

func (f *former) restart() {
	*f = former{node: f.node, greeter: f.greeter, anchored: time.Now()}
}

func (f *former) run(ctx context.Context) {
	n := f.node
	for ctx.Err() == nil {
		changed := n.changed.next()
		if err := f.step(ctx); err != nil {
			if n.complaints.allow(err.Error()) {
				n.log.Error().Err(err).Msg("cannot update this sentinel's membership")
			}
			pause(ctx, nil, pingInterval)
		}
		f.greeter.round()
		interval := formingInterval
		if n.fsm.established() {
			interval = pingInterval
		}
		pause(ctx, changed, interval)
	}
}

func (f *former) step(ctx context.Context) error {
	n := f.node
	c := n.cluster.Load()
	if n.leaving.Load() {
		return nil
	}
	if c == nil && n.self.Load().Cluster.ID != "" {
		return n.startCluster() // an earlier attempt failed
	}
	me := n.card(true)
	ours, rival, candidates := f.survey(me)
	switch {
	case c == nil && rival.Stage >= proposing:
		return f.join(rival.Cluster)
	case c == nil:
		return f.found(candidates)
	case me.Stage < rooted:
		return f.await(ctx, c, ours, rival)
	case f.mustYield(ours, rival):
		return f.dissolve(rival)
	case c.misremembers():
		n.stopCluster()
		return n.startCluster()
	default:
		return f.saveMembers(c)
	}
}

// survey sorts the sentinels that are in touch. It returns the best card of
// this node's cluster and of any other, and those that are in none.
func (f *former) survey(me card) (ours, rival card, candidates []contact) {
	ours = me
	for _, e := range f.node.book.all() {
		switch other := e.card; {
		case !e.fresh() || other.Leaving || other.ID == me.ID:
		case other.Stage == unformed:
			candidates = append(candidates, other.contact)
		case other.Cluster == me.Cluster:
			ours.Stage, ours.Led = max(ours.Stage, other.Stage), ours.Led || other.Led
			ours.Rank = max(ours.Rank, other.Rank)
		case other.Cluster.ID == me.Cluster.ID && other.Cluster.Generation < me.Cluster.Generation:
		case other.Stage >= proposing && compareStanding(other, rival) > 0:
			rival = other
		}
	}
	return ours, rival, candidates
}

// compareStanding orders clusters by how good they are to join.
func compareStanding(a, b card) int {
	if a.Cluster.ID == b.Cluster.ID && a.Cluster.Generation != b.Cluster.Generation {
		return cmp.Compare(a.Cluster.Generation, b.Cluster.Generation)
	}
	if a.Stage == b.Stage && a.Led != b.Led {
		if a.Led {
			return 1
		}
		return -1
	}
	return cmp.Or(cmp.Compare(a.Stage, b.Stage), compareRank(a, b))
}

func compareRank(a, b card) int {
	return cmp.Or(cmp.Compare(a.Rank, b.Rank), cmp.Compare(a.Cluster.ID, b.Cluster.ID))
}

// found proposes a cluster of this node and the candidates, if they are enough
// and this node has the lowest id among them.
func (f *former) found(candidates []contact) error {
	n := f.node
	// Those who can call this node but refuse its calls would follow its proposal,
	// and it could never lead them. It must not keep them from founding their own.
	callers := len(candidates)
	candidates = slices.DeleteFunc(candidates, func(c contact) bool { return n.book.get(c.ID).rejectsUs })
	shutOut := callers > 0 && len(candidates) == 0
	quorum := int(n.quorum.Load())
	if quorum <= 0 && len(n.cfg.Peers) > 0 {
		quorum = f.greeter.peerMajority()
	}
	if quorum <= 0 || len(candidates)+1 < quorum || shutOut {
		f.quorate = time.Time{}
		return nil
	}
	if f.quorate.IsZero() {
		f.quorate = time.Now()
	}
	// One that has no quorum of its own proposes nothing, so the others wait for
	// a lower id only for so long.
	lowest := !slices.ContainsFunc(candidates, func(c contact) bool { return c.ID < n.ID() })
	if !f.listened(len(candidates)) || (!lowest && time.Since(f.quorate) < deafListenTime) {
		return nil
	}
	founders := raft.Configuration{Servers: []raft.Server{voter(n.ID())}}
	for _, c := range candidates[:min(len(candidates), maxMembers-1)] {
		founders.Servers = append(founders.Servers, voter(c.ID))
	}
	n.log.Info().Int("founders", len(founders.Servers)).Msg("founding a cluster of sentinels")
	if err := f.consent(lineage{ID: group.ClusterID(randomID()), Quorum: quorum}); err != nil {
		return err
	}
	if err := n.store.bootstrap(founders); err != nil {
		return err
	}
	return n.startCluster()
}

func voter(id group.SentinelID) raft.Server {
	return raft.Server{Suffrage: raft.Voter, ID: raft.ServerID(id), Address: raft.ServerAddress(id)}
}

func (f *former) listened(candidates int) bool {
	waited := time.Since(f.quorate)
	if candidates > 0 {
		return waited >= listenTime
	}
	if len(f.node.cfg.Peers) > 0 {
		return waited >= loneListenTime
	}
	first := f.node.firstHello.Load()
	return waited >= deafListenTime || (first != nil && min(waited, time.Since(*first)) >= loneListenTime)
}

// join starts Raft with an empty log. The leader does the rest.
func (f *former) join(cluster lineage) error {
	f.node.log.Info().Str("cluster", string(cluster.ID)).Msg("joining a cluster of sentinels")
	if err := f.consent(cluster); err != nil {
		return err
	}
	return f.node.startCluster()
}

// consent binds a node that is not rooted to cluster, or to none. Its term and
// vote stay, so it can come back to a cluster that it has voted in.
func (f *former) consent(cluster lineage) error {
	n := f.node
	if last, err := n.store.logs.LastIndex(); err != nil || last > 1 {
		return cmp.Or(err, fmt.Errorf("the log in %s belongs to no cluster", n.store.dir))
	} else if last == 1 {
		if err := n.store.logs.DeleteRange(1, 1); err != nil {
			return err
		}
	}
	self := *n.self.Load()
	self.Cluster, self.Members = cluster, nil
	if err := n.home.save(&self); err != nil {
		return err
	}
	n.self.Store(&self)
	n.helloChanged.raise()
	f.restart()
	return nil
}

// await is the step of a node that has consented, and has heard from no leader.
func (f *former) await(ctx context.Context, c *cluster, ours, rival card) error {
	n := f.node
	if ours.Stage >= rooted {
		f.anchored = time.Now()
	}
	// The card that made this node join may be all it has seen of the cluster.
	ours.Stage = max(ours.Stage, proposing)
	if time.Since(f.anchored) < foundingTimeout && (rival.Stage == unformed || compareStanding(rival, ours) <= 0) {
		if !f.campaigned && c.stage() == proposing && c.majority(func(m Member) bool { return m.Connected }) {
			f.campaigned = true
			c.trans.campaign(ctx)
		}
		return nil
	}
	n.stopCluster()
	if c.stage() >= rooted {
		return n.startCluster() // a leader came at the last moment
	}
	n.log.Info().Str("cluster", string(c.lineage.ID)).Msg("withdrawing from a cluster that has not formed")
	return f.consent(lineage{})
}

// mustYield reports whether a rooted node is to leave its cluster for rival's.
// No cluster is given up for one without a leader, which could admit nobody.
func (f *former) mustYield(ours, rival card) bool {
	if rival.Stage != unformed && rival.Cluster.ID == ours.Cluster.ID {
		return true // it has been recovered from ours
	}
	lower := cmp.Or(cmp.Compare(ours.Stage, rival.Stage), compareRank(ours, rival)) < 0
	stillborn := ours.Stage < established && !ours.Led
	// A slot map in use is never given up, not even for another.
	pinned := ours.Led && f.node.Map() != nil
	if !rival.Led || (!lower && !stillborn) || pinned {
		f.outranked = time.Time{}
		return false
	}
	if f.outranked.IsZero() {
		f.outranked = time.Now()
	}
	return time.Since(f.outranked) >= mergeDelay
}

// dissolve drops the log and joins rival's cluster as a new member. The id goes
// with the log, since promises made under it are forgotten.
func (f *former) dissolve(rival card) error {
	n := f.node
	n.log.Warn().Str("from", string(n.self.Load().Cluster.ID)).Str("to", string(rival.Cluster.ID)).
		Msg("leaving this cluster of sentinels for one that outranks it or was recovered from it")
	n.stopCluster()
	self := newIdentity(rival.Cluster)
	fresh, err := n.home.create(self, n.log, nil)
	if err != nil {
		return err
	}
	old := n.store
	n.store = fresh
	n.self.Store(self)
	n.rank.Store(0)
	n.fsm.reset(fresh)
	f.restart()
	return errors.Join(old.close(), n.startCluster())
}

// saveMembers keeps on disk where the members are, for the next start.
func (f *former) saveMembers(c *cluster) error {
	self := *f.node.self.Load()
	var members []contact
	for _, s := range c.servers() {
		if m := c.contact(group.SentinelID(s.ID)); m.ID != "" && m.ID != self.ID {
			members = append(members, m)
		}
	}
	if slices.Equal(members, self.Members) {
		return nil
	}
	self.Members = members
	if err := f.node.home.save(&self); err != nil {
		return err
	}
	f.node.self.Store(&self)
	return nil
}
