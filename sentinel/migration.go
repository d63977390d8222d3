package sentinel

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/picket-ha/picket/election"
	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/notify"
	"github.com/picket-ha/picket/sentinel/failover"
	"github.com/picket-ha/picket/sentinel/stock"
)

// maxWaitingHellos bounds the stock hellos in a mailbox. They are repeated.
const maxWaitingHellos = 256

// migration is what the watches share for dealing with stock sentinels.
type migration struct {
	ledger *stock.Ledger
	prober *stock.Prober
	// myIDTaken says that another sentinel runs on a copy of the same file.
	myIDTaken atomic.Bool
}

// company is a watch's state towards the stock sentinels of its group.
type company struct {
	roster stock.Roster
	// followed overrides an older master in the record.
	followed group.Announcement
	saving   bool
	probed   []group.Addr
	said     map[group.Addr]stock.Sentinel
	shown    companyShown
}

// companyShown is what lookups and the nodes' greeters need of it.
type companyShown struct {
	followed  group.Announcement
	sentinels []stock.Sentinel
	// hello lacks this sentinel's address and id. It is zero if none is due.
	hello stock.Hello
}

func (s *supervisor) openMigration(dir string) (err error) {
	s.migration.ledger, err = stock.OpenLedger(dir)
	s.migration.prober = stock.NewProber(stock.ProbeConfig{
		Dial: s.dialPeer, Credentials: s.peerCredentials,
		Found: func(name string, addr group.Addr, f stock.Finding) {
			if w := s.watch(name); w != nil {
				take := func(w *watch) { w.company.roster.Probed(addr, f, time.Now()) }
				w.post(func(m *mailbox) { m.results = append(m.results, take) })
			}
		},
	})
	return err
}

// stockID is this sentinel's id among stock ones. With that of the sentinel
// whose file it has, they see a restart or a move and not one more voter.
func (s *supervisor) stockID() string {
	if s.cfg.MyID != "" && !s.migration.myIDTaken.Load() {
		return s.cfg.MyID
	}
	return string(s.raft.ID())
}

// resumeCompany carries on with the master that was followed before a restart.
func (w *watch) resumeCompany() {
	claim := w.s.migration.ledger.Page(w.name).Claim
	w.company.roster.Claim.Announcement, w.company.followed, w.company.shown.followed = claim, claim, claim
}

// heard takes a message from a node's hello channel, on that node's goroutine.
func (w *watch) heard(payload string) {
	h, ok := stock.ParseHello(payload)
	if !ok {
		w.s.raft.HeardHello(w.name, payload)
		return
	}
	if h.Group != w.name {
		return
	}
	if self := w.s.raft.Addr(); h.ID == w.s.cfg.MyID && !self.IsZero() && h.Addr != self && !w.s.migration.myIDTaken.Swap(true) {
		w.log.Warn().Stringer("sentinel", h.Addr).Msg("another sentinel has the myid of this one's file; using picket's own id instead")
	}
	w.post(func(m *mailbox) {
		if len(m.results) < maxWaitingHellos {
			m.results = append(m.results, func(w *watch) { w.company.roster.Hear(h, time.Now()) })
		}
	})
}

// stockHello returns the hello for stock sentinels, or "" if there are none.
func (w *watch) stockHello() string {
	h := w.shown.Load().company.hello
	if h.Addr = w.s.raft.Addr(); !h.Picket || h.Addr.IsZero() {
		return ""
	}
	h.ID, h.Epoch = w.s.stockID(), max(h.Epoch, w.s.migration.ledger.Page(w.name).Vote.Epoch)
	return h.String()
}

// defers is a round's dealings with stock sentinels. It reports whether picket
// must leave the group alone.
func (w *watch) defers(view failover.View, cluster *clusterView, now time.Time) bool {
	c, rec := &w.company, w.agreed()
	if rec != w.record {
		if committed := w.s.raft.Record(w.name); committed != nil && !committed.Ended {
			return rec.Deferred() // the draft is about to be superseded
		}
	}
	if rec.Ended || len(w.nodes) == 0 {
		w.partCompany()
		return false
	}
	if c.roster.Empty() && !rec.Deferred() && c.roster.Claim.Addr.IsZero() {
		return false
	}
	v := w.stockView(rec, view, cluster)
	before := w.current()
	next := stock.Decide(rec, v)
	if next != nil && v.Forming {
		w.draft, rec = next, next
		w.wake()
	} else if w.leadTerm != 0 && !v.Forming {
		w.actor.propose(w, cmp.Or(next, withoutFormerMembers(rec, cluster.members)), now)
	}
	w.follow(before, stock.Followed(rec, v, cluster.Leader != ""), v, cluster, now)
	w.greetStock(v)
	w.tellOfStock(v.Sentinels)
	if probed := c.roster.ToProbe(); !slices.Equal(probed, c.probed) {
		c.probed = probed
		w.s.migration.prober.Probe(w.name, probed)
	}
	if !rec.Deferred() && next == nil && c.followed.Addr.IsZero() {
		return false
	}
	w.explain(failover.Reason{}, now)
	return true
}

func (w *watch) stockView(rec *group.Record, view failover.View, cluster *clusterView) stock.View {
	r, downAfter := &w.company.roster, rec.Settings.DownAfter
	r.Expect(rec.Stock)
	r.Forget(func(s stock.Sentinel) bool {
		return s.Standing == stock.Silent && !slices.ContainsFunc(rec.Stock, func(l group.StockSentinel) bool { return l.Addr == s.Addr })
	}, downAfter)
	v := stock.View{Sentinels: r.Sentinels(downAfter), Nodes: view.Nodes, Forming: rec != w.record, Busy: len(view.Busy) > 0}
	if len(v.Sentinels) == 0 && !rec.Deferred() {
		r.Claim = stock.Claim{}
	}
	v.Epoch, v.Claim = max(r.Epoch, w.s.migration.ledger.Page(w.name).Vote.Epoch), r.Claim
	for _, m := range cluster.members {
		switch {
		case !rec.WatchedBy(m.ID):
		case m.Self || m.Connected:
			v.InTouch++
		case !displaced(m, v.Sentinels):
			v.OutOfTouch++
		}
	}
	// A claim is judged only by what the node has said since.
	if seen := view.Nodes[v.Claim.Addr]; seen.Health == group.Up && seen.InfoAt.Before(v.Claim.At) {
		w.nodes[v.Claim.Addr].Refresh()
	}
	return v
}

// displaced reports whether a stock sentinel has taken a member's address.
func displaced(m election.Member, sentinels []stock.Sentinel) bool {
	return !m.Connected && slices.ContainsFunc(sentinels, func(s stock.Sentinel) bool { return s.Addr == m.Addr && s.Met })
}

// follow adopts the master that stock sentinels name, and announces a change.
func (w *watch) follow(before *group.Record, named group.Announcement, v stock.View, cluster *clusterView, now time.Time) {
	c := &w.company
	c.followed, c.shown.followed = named, named
	after := w.current()
	if before.Announced.Addr != after.Announced.Addr {
		if by := v.Claim.By; !by.Addr.IsZero() {
			w.herald.say(stockSubject(before, by).Event(notify.ConfigUpdateFrom))
		}
		for _, n := range w.nodes {
			n.Refresh()
		}
		w.wake()
	}
	w.herald.recorded(before, after, false, cluster, now)
	if before.Announced != after.Announced {
		w.chronicle(before, after, false, now)
	}
	if ledger := w.s.migration.ledger; !c.saving && ledger.Page(w.name).Claim != named {
		c.saving = true
		w.spawn(false, commitTimeout, func(context.Context) error { return ledger.SetClaim(w.name, named) }, func(w *watch, err error) {
			// After a failure it stays set: the claim is only a head start on a hello.
			if w.company.saving = err != nil; err != nil {
				w.log.Error().Err(err).Msg("cannot store the master that stock sentinels name")
			}
		})
	}
}

// greetStock keeps this sentinel's stock hello up to date, and publishes it at
// once when there is news or a newcomer.
func (w *watch) greetStock(v stock.View) {
	c, rec := &w.company, w.current()
	var hello stock.Hello
	if w.entry != nil && v.Met() {
		master := stock.Advertised(rec, v, w.leadTerm != 0)
		hello = stock.Hello{Picket: true, Group: w.name, Master: master, Epoch: max(v.Epoch, rec.Epoch, master.Epoch)}
	}
	newcomer := slices.ContainsFunc(v.Sentinels, func(s stock.Sentinel) bool { return s.Met && c.said[s.Addr].ID != s.ID })
	news := hello != c.shown.hello
	c.shown.hello, c.shown.sentinels = hello, v.Sentinels
	if hello.Picket && (news || newcomer) {
		w.post(func(m *mailbox) { m.hello = true })
	}
}

func stockSubject(rec *group.Record, s group.StockSentinel) notify.Subject {
	return subject(rec).Sentinel(group.SentinelID(s.ID), s.Addr)
}

// tellOfStock says which stock sentinels have come, fallen silent or gone.
func (w *watch) tellOfStock(sentinels []stock.Sentinel) {
	rec, gone, said := w.current(), w.company.said, map[group.Addr]stock.Sentinel{}
	for _, s := range sentinels {
		if !s.Met {
			continue
		}
		was, known := gone[s.Addr]
		peer, down := stockSubject(rec, s.StockSentinel), was.Standing == stock.Silent
		if !known {
			w.herald.say(peer.Event(notify.SentinelAdded).Because("a stock sentinel"))
		}
		w.herald.turn(&down, s.Standing == stock.Silent, peer.Event(notify.SDown), peer.Event(notify.SDownCleared))
		said[s.Addr] = s
		delete(gone, s.Addr)
	}
	for _, s := range gone {
		w.herald.say(stockSubject(rec, s.StockSentinel).Event(notify.SentinelRemoved))
	}
	w.company.said = said
}

// tellCharge says when the charge of a group changes hands.
func (h *herald) tellCharge(old, rec *group.Record) {
	met := func(s group.StockSentinel) bool { return s.Met }
	was, is := slices.ContainsFunc(old.Stock, met), slices.ContainsFunc(rec.Stock, met)
	h.turn(&was, is, subject(rec).Event(notify.StockInCharge), subject(rec).Event(notify.PicketInCharge))
}

// partCompany forgets the stock sentinels of a group that is not watched.
func (w *watch) partCompany() {
	if len(w.company.probed) > 0 {
		w.s.migration.prober.Probe(w.name, nil)
	}
	w.company = company{saving: w.company.saving}
}

// inCharge refuses a command that only those in charge can carry out.
func (s *supervisor) inCharge(name string) error {
	v, _ := s.Group(name)
	return notInCharge(v.Record)
}

func notInCharge(rec *group.Record) error {
	if rec == nil || !rec.Deferred() {
		return nil
	}
	return fmt.Errorf("stock sentinels are in charge of this master, such as the one at %s", rec.Stock[0].Addr)
}
