package engine

import (
	"slices"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/server/insync"
	"github.com/picket-ha/picket/server/relay"
)

// relayBatch is the size at which a batch takes no further command's messages,
// so that delivering it does not hold a peer up.
const relayBatch = 64 << 10

// outbox holds published messages until the other nodes may see them, which is
// when this node's subscribers may: see [Client.push].
type outbox struct {
	*relay.Relay
	// fresh has those whose gate is not known yet.
	fresh relay.Batch
	// held is in the order of publishing, and size counts its bytes.
	held []heldBatch
	size int
}

type heldBatch struct {
	relay.Batch
	gate insync.Gate
	turn uint64
}

func (e *Engine) newOutbox() outbox {
	log := e.log
	return outbox{Relay: relay.New(relay.Host{Go: e.background.Go, Failing: func(peer group.Addr, cause error) {
		log.Warn().Stringer("node", peer).Err(cause).Msg("a node of the cluster is missing published messages")
	}})}
}

// acrossCluster makes PUBLISH reach every node by the relay, in place of the stream.
func acrossCluster(inShard handler) handler {
	return func(c *Client, args [][]byte) {
		e, o := c.e, &c.e.cluster.outbox
		if channel := string(args[1]); c.isMaster || e.layout() == nil || channel == group.HelloChannel || channel == group.NewsChannel {
			inShard(c, args)
			return
		}
		if waiting := o.size + o.fresh.Size(); waiting > 0 && waiting+len(args[1])+len(args[2]) > relay.MaxQueued {
			o.Drop(1)
		} else {
			o.fresh.Add(args[1], args[2])
		}
		c.out.Int(int64(e.hub.Publish(args[1], args[2])))
	}
}

// picketRelay delivers another node's messages, to this node's subscribers alone.
func picketRelay(c *Client, args [][]byte) {
	switch l := c.e.layout(); {
	case len(args)%2 == 0:
		c.out.Error("ERR PICKET RELAY takes a message for each channel")
	case l != nil && l.Map.ID != string(args[2]):
		c.out.Error("ERR this node belongs to another cluster")
	default:
		c.relays = true
		for pair := range slices.Chunk(args[3:], 2) {
			c.e.hub.Publish(pair[0], pair[1])
		}
		c.out.OK()
	}
}

// hasUngated reports whether messages for other nodes wait for [Engine.gateRelayed].
func (e *Engine) hasUngated() bool { return e.cluster != nil && e.cluster.outbox.fresh.Len() > 0 }

// gateRelayed puts the fresh messages behind gate.
func (e *Engine) gateRelayed(gate insync.Gate) {
	o := &e.cluster.outbox
	if e.passes(gate) {
		gate = insync.Gate{}
	}
	o.size += o.fresh.Size()
	if len(o.held) > 0 {
		last := &o.held[len(o.held)-1]
		if last.turn == e.turn && last.Size() < relayBatch && isGated(last.gate) == isGated(gate) {
			last.gate = last.gate.Merge(gate)
			last.Take(&o.fresh)
			return
		}
	}
	o.held, o.fresh = append(o.held, heldBatch{o.fresh, gate, e.turn}), relay.Batch{}
}

func isGated(g insync.Gate) bool { return g != insync.Gate{} }

// tendRelay sends the messages whose gates have opened.
func (e *Engine) tendRelay() {
	if e.cluster == nil {
		return
	}
	o := &e.cluster.outbox
	for len(o.held) > 0 && e.passes(o.held[0].gate) {
		o.Send(&o.held[0].Batch, e.access())
		o.size -= o.held[0].Size()
		o.held[0] = heldBatch{}
		o.held = o.held[1:]
	}
}

// abandonRelayed drops the held messages that tell of writes which will never be acknowledged.
func (e *Engine) abandonRelayed(doomed func(insync.Gate) bool) {
	if e.cluster == nil {
		return
	}
	o := &e.cluster.outbox
	o.held = slices.DeleteFunc(o.held, func(b heldBatch) bool {
		drops := doomed(b.gate)
		if drops {
			o.size -= b.Size()
			o.Drop(b.Len())
		}
		return drops
	})
}

func (e *Engine) infoCluster(t *infoText) {
	if t.flag("cluster_enabled", e.cluster != nil); e.cluster != nil {
		delivered, dropped := e.cluster.outbox.Counts()
		t.number("cluster_messages_relayed", delivered)
		t.number("cluster_messages_dropped", dropped)
	}
}
