package engine

import (
	"strconv"

	"github.com/picket-ha/picket/internal/pubsub"
	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/server/commands"
	"github.com/picket-ha/picket/server/insync"
	"github.com/picket-ha/picket/server/keyspace"
)

// maxHeldPushes bounds the bytes of a client's messages that wait behind gates.
// A client cannot be asked to wait for those, so past it the client is closed.
const maxHeldPushes = 64 << 20

// push returns where to write a message that answers no request, or nil if the
// client can take none. The message stays there until [Engine.sendPushes]: only
// when its cause has run to its end is the gate known, and until then it could
// split the client's own reply.
func (c *Client) push() *resp.Writer {
	if len(c.pushes.Buf) > smallBuffer {
		c.queued()
	}
	if c.closing || c.overflowed {
		return nil
	}
	c.e.pushed.add(c)
	c.pushes.RESP3 = c.out.RESP3
	return &c.pushes
}

// Deliver implements [pubsub.Subscriber].
func (c *Client) Deliver(m pubsub.Message) {
	if w := c.push(); w != nil {
		m.Write(w)
	}
}

// sendPushes puts the messages that have been written behind gate.
func (e *Engine) sendPushes(gate insync.Gate) {
	if e.hasUngated() {
		e.gateRelayed(gate)
	}
	if t := &e.tracker; len(t.changed) > 0 {
		t.gate = t.gate.Merge(gate)
	}
	e.pushed.sift(func(c *Client) bool {
		from, size := len(c.out.Buf), len(c.pushes.Buf)
		if from == 0 {
			c.out.Buf, c.pushes.Buf = c.pushes.Buf, c.out.Buf
		} else {
			c.out.Buf = append(c.out.Buf, c.pushes.Buf...)
		}
		if c.pushes.Buf = c.pushes.Buf[:0]; cap(c.pushes.Buf) > smallBuffer {
			c.pushes.Buf = nil
		}
		if !e.passes(gate) {
			c.hold(from, gate)
		}
		if last := len(c.holds) - 1; last >= 0 {
			c.holds[last].pushes += size
			c.heldPushes += size
			c.overflowed = c.overflowed || c.heldPushes > maxHeldPushes
		}
		c.queued()
		return false
	})
}

// announce publishes a keyspace event.
func (e *Engine) announce(db int, event string, key []byte) {
	if channels, patterns := e.hub.Size(); channels+patterns == 0 {
		return
	}
	if e.cfg.Events&commands.ToKeyspace != 0 {
		channel := append(eventChannel(e.eventText[:0], "__keyspace@", db), key...)
		e.hub.Publish(channel, append(channel, event...)[len(channel):])
	}
	if e.cfg.Events&commands.ToKeyevent != 0 {
		e.hub.Publish(append(eventChannel(e.eventText[:0], "__keyevent@", db), event...), key)
	}
}

func eventChannel(b []byte, prefix string, db int) []byte {
	return append(strconv.AppendInt(append(b, prefix...), int64(db), 10), "__:"...)
}

// chooseEvents applies notify-keyspace-events.
func (e *Engine) chooseEvents() {
	d := &e.data
	d.Events, e.keys.OnCreate = 0, nil
	if e.cfg.Events&(commands.ToKeyspace|commands.ToKeyevent) != 0 {
		d.Events = e.cfg.Events
	}
	if d.Events&commands.NewKeyEvent != 0 {
		e.keys.OnCreate = func(db int, name []byte) { e.announce(db, "new", name) }
	}
}

// announceMisses follows a command that has looked for a key in vain.
func (e *Engine) announceMisses(db int, r *request) {
	for _, name := range r.spec.Keys.Of(r.args) {
		if e.typeOf(db, name) == keyspace.None {
			e.announce(db, "keymiss", name)
		}
	}
}

// tendPushes follows the changes that no client has asked for, such as expiry.
func (e *Engine) tendPushes() {
	if len(e.pushed.items) > 0 || len(e.tracker.changed) > 0 {
		e.sendPushes(e.readGate())
	}
	if len(e.blocking.ready) > 0 {
		e.serveReady()
	}
	e.tendTracking()
}
