package monitor

import (
	"context"
	"time"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/resp"
)

// helloPeriod is stretched when there are many nodes. Hellos serve only to meet
// sentinels, and any one node does for that. A new subscription is greeted at
// once, so a newcomer or the end of a partition waits for no period.
const helloPeriod = 2 * time.Second

// greet is the greeter's task. It has one write in flight at most, so nothing
// piles up behind a PUBLISH that is paused. With no hello to send it sends PING,
// for the reply is also what shows that the subscription is not half open.
func (n *Node) greet() time.Duration {
	var sub *subscription
	var muted bool
	period := helloPeriod
	n.update(func() {
		if !n.punctual && n.deniedPublish == "" && (n.sub == nil || n.sub.owed == 0) {
			period = n.monitor.load.stretch(helloPeriod, maxHelloRate)
		}
		switch {
		case n.sub == nil || !n.sub.ready:
		case n.sub.owed == 0:
			sub, muted = n.sub, n.muted
		case n.monitor.clock.now()-n.sub.owedSince >= subscriptionTimeout:
			n.dropSubscription()
		default:
			n.sub.again = true
		}
	})
	if sub != nil {
		var hellos []command
		if !muted && n.cfg.Hellos != nil {
			for _, payload := range n.cfg.Hellos(sub.localIP) {
				if payload != "" {
					hellos = append(hellos, command{"PUBLISH", group.HelloChannel, payload})
				}
			}
		}
		n.publish(sub, hellos)
	}
	return time.Until(n.monitor.clock.slotAfter(time.Now(), period, n.phase))
}

func (n *Node) publish(sub *subscription, hellos []command) {
	if sub.resp2 && len(hellos) > 0 {
		n.publishApart(sub.opts, hellos)
		hellos = nil
	}
	cmds := hellos
	if len(cmds) == 0 {
		cmds = []command{cmdPing}
	}
	n.update(func() { sub.owed, sub.owedSince = len(cmds), n.monitor.clock.now() })
	if err := sub.write(cmds); err != nil {
		_ = abort(sub.conn) // its reader takes it from here
	}
}

// publishApart publishes on a connection of its own. If that fails, the next
// hello is soon due.
func (n *Node) publishApart(opts *options, hellos []command) {
	ctx, cancel := context.WithTimeout(n.ctx, helloPeriod)
	defer cancel()
	l, err := n.openLink(ctx, opts)
	if err != nil {
		return
	}
	defer l.close()
	if replies, err := l.exchangeUntil(ctx, hellos...); err == nil {
		n.update(func() { n.recordPublish(replies[0].err) })
	}
}

// onGreeted takes the reply to one of the greeter's commands.
func (n *Node) onGreeted(sub *subscription, v resp.Value) {
	n.update(func() {
		if sub != n.sub {
			return
		}
		switch v.Kind {
		case resp.KindInt:
			n.recordPublish(nil)
		case resp.KindError:
			n.recordPublish(newReplyError(command{"PUBLISH"}, v.Text))
		}
		if sub.owed = max(sub.owed-1, 0); sub.owed == 0 && sub.again {
			sub.again = false
			n.greeter.Kick()
		}
	})
}

// recordPublish needs the lock.
func (n *Node) recordPublish(err error) {
	n.deniedPublish = ""
	if isDenial(err) {
		n.deniedPublish = err.Error()
	}
}
