package engine

import (
	"encoding/json"
	"time"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/session"
	"github.com/picket-ha/picket/server/insync"
	"github.com/picket-ha/picket/server/nodefile"
	"github.com/picket-ha/picket/server/replication"
)

func picketOrder(c *Client, args [][]byte) {
	order, err := group.ParseOrder(args[2])
	if err == nil {
		err = c.e.obey(c, order)
	}
	c.replyWith(err)
}

func picketRelease(c *Client, _ [][]byte) {
	e := c.e
	e.log.Warn().Str("client", c.session.Addr).Msg("released from the sentinels by PICKET RELEASE")
	change := e.node.Release()
	e.carryOut(c, change)
	c.replyWith(e.store(change))
}

func (c *Client) replyWith(err error) {
	if err != nil {
		c.out.Errorf("ERR %.1000s", err)
	} else {
		c.out.OK()
	}
}

func (e *Engine) obey(sender *Client, order group.Order) error {
	before := e.node.Status(e.uptime())
	change, err := e.node.Apply(order, insync.Place{Offset: e.stream.End(), IsMaster: e.isMaster()}, e.uptime())
	e.carryOut(sender, change)
	if after := e.node.Status(e.uptime()); after.Stance != before.Stance || after.Set.Version != before.Set.Version {
		e.log.Info().Str("group", order.Group).Uint64("epoch", after.Epoch).Str("stance", string(after.Stance)).
			Int("in_sync_replicas", len(after.Set.Replicas)).Msg("applied the sentinels' order")
	}
	if change.Store && e.isMaster() && e.lacksReplicas() {
		e.abandonHeldReplies()
	}
	// To refuse the order would leave the group unable to fail over. To obey it
	// leaves only the next start unguarded, and each later order tries again.
	if err := e.store(change); err != nil {
		e.log.Error().Err(err).Msg("cannot save the node file, so a restart would not be guarded: make dir writable")
	}
	return err
}

// abandonHeldReplies leaves unknown the outcome of the writes that wait, when they
// can be neither acknowledged nor refused: a drop has left them on fewer replicas
// than min-replicas-to-write, or a full sync has replaced them.
func (e *Engine) abandonHeldReplies() {
	e.abandonRelayed(isGated)
	for c := range e.clients {
		if len(c.holds) > 0 {
			c.close()
		}
	}
}

func (e *Engine) store(change insync.Change) error {
	state := nodefile.State{ID: e.node.Status(e.uptime()).ID, Order: e.node.Order(), Layout: e.layout()}
	if change.StoreNow {
		return e.nodeFile.SaveNow(state)
	}
	if change.Store {
		e.nodeFile.Save(state)
	}
	return nil
}

// carryOut does all of a change but the storing. Clients are closed before any
// gate is looked at again, so a deposed master's held replies are never sent.
func (e *Engine) carryOut(sender *Client, change insync.Change) {
	if change.CloseClients {
		e.abandonRelayed(isGated)
		for c := range e.clients {
			if kind := c.kind(); (kind == session.Normal || kind == session.PubSub) && (c != sender || len(c.holds) > 0) {
				c.close()
			}
		}
	}
	if change.CloseLinks {
		for run, c := range e.feeds.links {
			delete(e.feeds.links, run)
			c.close()
		}
	}
	e.takeRole(change)
	if change.Role == insync.Lead || change.StoreNow {
		e.markChanged() // the epoch or the owner
	}
	if change.Store {
		e.roleChanged()
	}
}

func (e *Engine) takeRole(change insync.Change) {
	switch change.Role {
	case insync.Lead:
		e.lead()
	case insync.Follow:
		e.follow(change.Master)
	case insync.Park:
		e.park(change.Master)
	}
}

func picketLink(c *Client, args [][]byte) {
	e := c.e
	if r := c.asReplica(); r.run != "" || c.isReplica() {
		c.out.Error("ERR PICKET LINK comes once, before PSYNC")
		return
	}
	var link insync.Link
	err := json.Unmarshal(args[2], &link)
	if err == nil {
		e.news = e.node.Sought(link, c.replica.addr, e.uptime()) || e.news
		err = e.node.Accept(link, e.uptime())
	}
	if err == nil {
		// Accept has replaced the older link, whose end must not be reported.
		run := link.Replica.Run
		older := e.feeds.links[run]
		e.feeds.links[run], c.replica.run = c, run
		if older != nil {
			older.close()
		}
	}
	c.replyWith(err)
}

func picketAck(c *Client, args [][]byte) {
	ack, ok := replication.ParseAck(args)
	switch {
	case !c.isReplica() || c.replica.run == "":
		c.out.Error("ERR PICKET ACK needs PICKET LINK and PSYNC first")
	case !ok || !c.acknowledged(ack.Offset):
		c.evict("it acknowledged what it was not sent")
	default:
		c.e.node.Acked(c.replica.run, ack, c.e.uptime())
	}
}

// tick lets insync see the turn, and returns how soon it wants the next.
func (e *Engine) tick() time.Duration {
	if !e.node.Enrolled() {
		return time.Hour
	}
	work := e.node.Tick(e.stream.End(), e.uptime())
	if work.Beat != 0 {
		e.queueBeat(work.Beat)
	}
	e.news = e.news || work.News
	if work.Wake == 0 {
		return time.Hour
	}
	return work.Wake - e.uptime()
}

func (e *Engine) tellNews() {
	if e.news {
		e.news = false
		e.hub.Publish([]byte(group.NewsChannel), nil)
		e.sendPushes(insync.Gate{})
	}
}
