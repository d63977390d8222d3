package engine

import (
	"errors"
	"fmt"
	"time"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/internal/shard"
	"github.com/picket-ha/picket/internal/slot"
	"github.com/picket-ha/picket/server/cluster"
	"github.com/picket-ha/picket/server/insync"
	"github.com/picket-ha/picket/server/keyspace"
)

// sharding is the state of a server in cluster mode. All its keys are in database 0.
type sharding struct {
	view *cluster.View
	// digest names the layout that this incarnation was last sent.
	digest string

	// held are the slots that are about to change hands, and are not served.
	held slot.Set
	// patientUntil is when commands stop waiting for those, or for the shard's
	// master to be known. It is zero while there is nothing to wait for.
	patientUntil time.Time

	export   export
	intakes  map[uint64]*intake // by move
	discards discards
	// listed is the complete listing for the request that is about to run, or nil.
	listed *listing
	// scriptReach is the slot to which the running script is held.
	scriptReach reach
	outbox      outbox
}

// joinCluster starts cluster mode, if that is set, with the layout that the node has stored.
func (e *Engine) joinCluster(stored *shard.Layout) error {
	switch {
	case !e.cfg.Cluster && stored != nil && e.node.Enrolled():
		return fmt.Errorf("this node belongs to shard %q of a cluster, and needs cluster-enabled yes", e.node.Order().Group)
	case !e.cfg.Cluster:
		return nil
	case stored != nil:
		if err := stored.Check(); err != nil {
			return fmt.Errorf("the node file has a malformed layout: %w", err)
		}
	}
	e.cluster = &sharding{view: &cluster.View{}, intakes: map[uint64]*intake{}, outbox: e.newOutbox()}
	e.slotted().CountSlots()
	e.settleSlots(stored)
	return nil
}

// slotted returns the database of cluster mode.
func (e *Engine) slotted() *keyspace.DB { return e.keys.DB(0) }

// layout returns the one to store, or nil.
func (e *Engine) layout() *shard.Layout {
	if e.cluster == nil {
		return nil
	}
	return e.cluster.view.Layout
}

func picketLayout(c *Client, args [][]byte) {
	switch e := c.e; {
	case len(args) > 3:
		c.out.Error("ERR PICKET LAYOUT takes one argument or none")
	case len(args) == 3:
		c.replyWith(e.takeLayout(args[2]))
	case e.layout() == nil:
		c.out.Null()
	default:
		c.out.Bulk(e.layout().Encode())
	}
}

func (e *Engine) takeLayout(encoded []byte) error {
	next, err := shard.ParseLayout(encoded)
	if err != nil {
		return err
	}
	last, digest := e.layout(), shard.Digest(encoded)
	switch {
	case digest == e.cluster.digest:
		return nil
	case last == nil:
	case last.Map.ID == next.Map.ID && next.Map.Serial < last.Map.Serial:
		return fmt.Errorf("this node has slot map %d, which is newer than %d", last.Map.Serial, next.Map.Serial)
	case last.Map.ID != next.Map.ID && (e.keys.Len() > 0 || e.loading != nil):
		return errors.New("this node holds the keys of another cluster")
	case last.Map.ID != next.Map.ID:
		e.settleSlots(nil)
	}
	owned := e.cluster.view.Owned
	e.cluster.digest = digest
	e.settleSlots(next)
	return e.storeLayout(e.cluster.view.Owned != owned)
}

// storeLayout lets a layout trail behind, unless the shard's slots have changed.
// Then a node that syncs each write before it answers stores it before the next.
func (e *Engine) storeLayout(slotsChanged bool) error {
	change := insync.Change{Store: true, StoreNow: slotsChanged && e.strict()}
	err := e.store(change)
	if d, transport := &e.cluster.discards, e.transport; slotsChanged && !change.StoreNow {
		d.unstored++
		e.background.Go(func() {
			e.nodeFile.Flush()
			transport.Post(func() { d.unstored-- })
		})
	}
	return err
}

// roleChanged follows each order, and a release. The layout outlasts that: clients
// may ask a node of a removed shard long after, and only a redirection corrects them.
func (e *Engine) roleChanged() {
	if e.cluster != nil {
		e.settleSlots(e.layout())
	}
}

// settleSlots brings all that depends on the layout or the node's role in line with them.
func (e *Engine) settleSlots(l *shard.Layout) {
	stance := e.node.Stance()
	self := cluster.Self{ID: e.node.Status(e.uptime()).ID, Run: e.runID, IsMaster: stance == group.StanceMaster || stance == group.StanceDraining}
	if e.node.Enrolled() {
		self.Order = e.node.Order()
	}
	was, v := e.cluster.view, cluster.NewView(l, self)
	e.cluster.view, e.news = v, true
	var foreign slot.Set
	if l != nil {
		foreign = slot.Span(0, slot.Count-1).Without(v.Owned)
		e.cluster.outbox.SetPeers(l.Map.ID, v.Peers())
	} else {
		e.cluster.outbox.Close()
	}
	e.slotted().Hide(foreign)
	e.settleExport()
	e.settleIntakes()
	e.settleDiscards()
	e.settleHolds()
	if v.Owned != was.Owned {
		e.log.Info().Str("shard", v.Name()).Int("slots", v.Owned.Len()).Msg("the shard's slots have changed")
	}
	if lost := was.Owned.Without(v.Owned); !lost.IsZero() {
		e.loseSlots(&lost)
	}
	// The master has saved the keys during the move. A replica does not wait for a save rule either.
	if gained := v.Owned.Without(was.Owned); was.Layout != nil && !was.Serving && e.cfg.Saves() && !e.aof.on && e.loading == nil && e.slotted().InSlots(&gained) > 0 {
		e.saveInBackground()
	}
}

// loseSlots tells the clients that depend on slots which are now another shard's.
func (e *Engine) loseSlots(lost *slot.Set) {
	e.tracker.flushed = e.tracker.active()
	e.spoilSlots(lost)
	e.hub.EndShardChannels(func(channel string) bool { return lost.Has(slot.Of([]byte(channel))) }, func(c *Client) *resp.Writer {
		c.subscribed = e.hub.Subscribed(c)
		return c.push()
	})
	for c := range e.clients {
		if c.waiter == nil {
			continue
		}
		if n, spread := slotOf(&c.waiter.request); spread == oneSlot && lost.Has(n) {
			e.abandon(c, e.cluster.view.Redirect("MOVED", n))
		}
	}
}

// spoilSlots fails the transactions that watch a key which another shard may change.
func (e *Engine) spoilSlots(slots *slot.Set) {
	for name := range e.watchers[0] {
		if key := []byte(name); slots.Has(slot.Of(key)) {
			e.spoil(0, key)
		}
	}
}

// tendSlots does a turn's share of moving slots.
func (e *Engine) tendSlots() {
	if e.cluster != nil {
		e.tendExport()
		e.tendDiscards()
	}
}

// flushedSlots follows a client's emptying of the database, which no copy survives.
func (e *Engine) flushedSlots() {
	cause := errors.New("the data was flushed")
	e.failExport(cause)
	for _, in := range e.cluster.intakes {
		in.refuse("ERR " + cause.Error())
	}
}

func (e *Engine) shardStatus() *group.ShardStatus {
	if e.cluster == nil {
		return nil
	}
	v, db := e.cluster.view, e.slotted()
	status := &group.ShardStatus{Layout: e.cluster.digest, Serving: v.Serving, Keys: int64(db.Len() - db.Hidden())}
	if v.Layout != nil {
		status.Map, status.Serial = v.Layout.Map.ID, v.Layout.Map.Serial
	}
	for _, move := range v.Moves() {
		if move.Phase == shard.Queued || move.From != v.Name() && move.To != v.Name() {
			continue
		}
		m := group.MoveStatus{ID: move.ID, State: group.MoveBusy, Keys: int64(db.InSlots(&move.Slots))}
		if x := &e.cluster.export; x.Export != nil && x.move == move.ID {
			var problem error
			if m.State, problem = x.State(); problem != nil {
				m.Problem = problem.Error()
			}
		} else if move.Discarder() == v.Name() && !e.cluster.discards.pending {
			m.State = group.MoveClean
		}
		status.Moves = append(status.Moves, m)
	}
	return status
}
