package monitor

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/resp"
)

const (
	// maxMessageBytes bounds one message on the subscription.
	maxMessageBytes = 64 << 10
	// subscriptionTimeout is how long it may owe a reply before it is replaced.
	subscriptionTimeout = 3 * helloPeriod

	// A subscription that ends is restored at once, unless it keeps ending
	// young, or many end together.
	youngSubscription   = 100 * time.Millisecond
	resubscribeStep     = 20 * time.Millisecond
	maxResubscribeDelay = time.Second
)

var cmdResp3 = command{"HELLO", "3"}

// subscription is the connection for pub/sub. A goroutine reads it and the
// greeter writes it. Node.mu guards the fields from ready on; those before are
// set by then, and never change.
type subscription struct {
	opts    *options
	began   time.Time
	end     context.CancelFunc
	conn    net.Conn
	localIP string
	// resp2 is a node that refused HELLO, where a subscriber cannot publish.
	resp2 bool

	ready     bool
	owed      int // replies to the greeter's last write
	owedSince awake
	again     bool // hellos were due while replies were owed
}

// dropSubscription brings a new one, once the node answers. It needs the lock.
func (n *Node) dropSubscription() {
	if n.sub != nil {
		n.sub.end()
		n.sub = nil
		n.subscriber.Kick()
	}
}

// subscribe is the subscriber's task. It leaves the reading to a new goroutine,
// whose stack has not been grown by a dial.
func (n *Node) subscribe() time.Duration {
	var ctx context.Context
	var sub *subscription
	var wantsNews bool
	delay := untilKicked
	n.update(func() {
		if n.sub != nil || !n.answering || n.stale {
			return
		}
		if n.resubscribePaced && !n.resubscribeAt.After(time.Now()) {
			n.resubscribePaced, n.resubscribeAt = false, n.monitor.load.resubscription()
		}
		if wait := time.Until(n.resubscribeAt); wait > 0 {
			delay = wait
			return
		}
		sub = &subscription{opts: n.opts, began: time.Now()}
		ctx, sub.end = context.WithCancel(n.ctx)
		n.sub, wantsNews = sub, n.obs.Info.Picket != nil
	})
	if sub == nil {
		return delay
	}
	conn, err := n.dial(ctx)
	if err != nil {
		n.loseSubscription(sub, err)
		return untilKicked
	}
	context.AfterFunc(ctx, func() { _ = abort(conn) })
	sub.conn, sub.localIP = conn, localIP(conn)
	reader := resp.NewReader(conn, bufferSize)
	reader.MaxSize = maxMessageBytes
	if err := sub.handshake(reader, wantsNews); err != nil {
		n.loseSubscription(sub, err)
		return untilKicked
	}
	n.update(func() {
		if sub == n.sub {
			sub.ready, n.deniedListen = true, ""
			if wantsNews {
				n.wantInfo() // some may have been missed
			}
			n.greeter.Kick()
			n.workers.Go(func() { n.listen(sub, reader) })
		}
	})
	return untilKicked
}

func (n *Node) loseSubscription(sub *subscription, cause error) {
	n.update(func() {
		if sub != n.sub {
			return
		}
		if n.youngEnds++; time.Since(sub.began) > youngSubscription {
			n.youngEnds = 0
		}
		if n.youngEnds > quickRetries {
			n.resubscribeAt = time.Now().Add(min(time.Duration(n.youngEnds)*resubscribeStep, maxResubscribeDelay))
		}
		// A change of role ends the subscriptions to a stock node, which has no news.
		if sub.ready && n.obs.Info.Picket == nil && !n.punctual {
			n.resubscribePaced = true
		}
		n.dropSubscription()
		if isDenial(cause) {
			n.deniedListen = cause.Error()
		} else {
			n.sampled = false
			n.prober.Kick() // the link tells a crash from a CLIENT KILL
		}
	})
}

// listen handles what comes next, and leaves the wait after that to a new
// goroutine. The stack on which each node waits is then one that has not grown.
func (n *Node) listen(sub *subscription, reader *resp.Reader) {
	err := reader.Wait()
	for err == nil && reader.Buffered() > 0 {
		err = n.receive(sub, reader)
	}
	if err != nil {
		n.loseSubscription(sub, err)
		return
	}
	n.workers.Go(func() { n.listen(sub, reader) })
}

func (n *Node) receive(sub *subscription, reader *resp.Reader) error {
	v, err := reader.ReadValue()
	switch kind := pushKind(v); {
	case err != nil:
	case kind == "message":
		n.onMessage(v.Elems[1].Text, v.Elems[2].Text)
	case kind == "" && v.Kind != resp.KindPush:
		n.onGreeted(sub, v)
	}
	return err
}

// pushKind returns "message" or "subscribe" for those pushes, in RESP2 or RESP3.
func pushKind(v resp.Value) string {
	if len(v.Elems) != 3 {
		return ""
	}
	return v.Elems[0].Text
}

// handshake logs in, switches to RESP3 and subscribes, in one round trip. One
// SUBSCRIBE takes effect for all its channels at once, so its first
// confirmation is enough.
func (s *subscription) handshake(reader *resp.Reader, wantsNews bool) error {
	subscribe := command{"SUBSCRIBE", group.HelloChannel}
	if wantsNews {
		subscribe = append(subscribe, group.NewsChannel)
	}
	cmds := []command{cmdResp3, subscribe}
	if auth := s.opts.auth(); auth != nil {
		cmds = append([]command{auth}, cmds...)
	}
	if err := s.conn.SetReadDeadline(time.Now().Add(max(subscriptionTimeout, s.opts.downAfter))); err != nil {
		return err
	}
	if err := s.write(cmds); err != nil {
		return err
	}
	for _, c := range cmds {
		v, err := reader.ReadValue()
		switch {
		case err != nil:
			return err
		case c[0] == "HELLO":
			s.resp2 = v.Kind == resp.KindError
		case c[0] == "AUTH": // if it mattered, SUBSCRIBE is refused
		case v.Kind == resp.KindError:
			return newReplyError(c, v.Text)
		case pushKind(v) != "subscribe":
			return errors.New("SUBSCRIBE: the reply is no confirmation")
		}
	}
	return s.conn.SetReadDeadline(time.Time{})
}

func (s *subscription) write(cmds []command) error {
	var b []byte
	for _, c := range cmds {
		b = resp.AppendCommand(b, append(command{s.opts.name(c[0])}, c[1:]...)...)
	}
	_, err := s.conn.Write(b)
	return err
}

func (n *Node) onMessage(channel, payload string) {
	if channel == group.NewsChannel {
		n.update(func() {
			if n.acting {
				n.wantInfo()
			} else {
				n.oweInfo()
			}
		})
		return
	}
	n.mu.Lock()
	muted := n.muted
	n.mu.Unlock()
	if channel == group.HelloChannel && !muted && n.cfg.OnHello != nil {
		n.cfg.OnHello(payload)
	}
}
