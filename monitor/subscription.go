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

	// A subscription that ends is restored at once. Only one that keeps ending
	// young is delayed.
	youngSubscription   = 100 * time.Millisecond
	resubscribeStep     = 20 * time.Millisecond
	maxResubscribeDelay = time.Second
)

var cmdResp3 = command{"HELLO", "3"}

// subscription is a connection that has subscribed. The listener reads it and
// the greeter writes it. Node.mu guards owed, owedSince and again.
type subscription struct {
	conn net.Conn
	opts *options
	// resp2 is a node that refused HELLO, where a subscriber cannot publish.
	resp2 bool

	owed      int // replies to the greeter's last write
	owedSince awake
	again     bool // hellos were due while replies were owed
}

// dropSubscription makes the listener subscribe again once the node answers. It
// needs the lock.
func (n *Node) dropSubscription() {
	if n.endSub != nil {
		n.endSub()
	}
	n.sub, n.endSub = nil, nil
}

// listen is the listener: it keeps a subscription for as long as the node
// answers.
func (n *Node) listen() {
	for failures := 0; n.ctx.Err() == nil; {
		ctx, cancel := context.WithCancel(n.ctx)
		var opts *options
		var wantsNews bool
		n.update(func() {
			if n.answering && !n.stale {
				opts, wantsNews, n.endSub = n.opts, n.obs.Info.Picket != nil, cancel
			}
		})
		if opts == nil {
			cancel()
			select {
			case <-n.usable:
			case <-n.ctx.Done():
			}
			failures = 0
			continue
		}

		began := time.Now()
		err := n.subscribeAndRead(ctx, opts, wantsNews)
		cancel()
		n.update(func() {
			n.dropSubscription()
			if isDenial(err) && opts.sameDialect(n.opts) {
				n.deniedListen = err.Error()
				return
			}
			n.prober.kick() // the link tells a crash from a CLIENT KILL
		})
		if failures++; time.Since(began) > youngSubscription {
			failures = 0
		}
		if failures > quickRetries {
			select {
			case <-time.After(min(time.Duration(failures)*resubscribeStep, maxResubscribeDelay)):
			case <-n.ctx.Done():
			}
		}
	}
}

// subscribeAndRead returns why the subscription ended.
func (n *Node) subscribeAndRead(ctx context.Context, opts *options, wantsNews bool) error {
	conn, err := n.dial(ctx)
	if err != nil {
		return err
	}
	defer abort(conn) //nolint:errcheck // nothing is left to flush
	defer context.AfterFunc(ctx, func() { _ = abort(conn) })()

	sub := &subscription{conn: conn, opts: opts}
	reader := resp.NewReader(conn, bufferSize)
	reader.MaxSize = maxMessageBytes
	if err := sub.handshake(reader, wantsNews); err != nil {
		return err
	}
	n.update(func() {
		if ctx.Err() == nil {
			n.sub, n.deniedListen = sub, ""
			n.wantInfo() // news may have been missed
			n.greeter.kick()
		}
	})
	for {
		v, err := reader.ReadValue()
		if err != nil {
			return err
		}
		switch {
		case pushKind(v) == "message":
			n.onMessage(v.Elems[1].Text, v.Elems[2].Text)
		case pushKind(v) == "" && v.Kind != resp.KindPush:
			n.onGreeted(sub, v)
		}
	}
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
		n.Refresh()
		return
	}
	n.mu.Lock()
	muted := n.muted
	n.mu.Unlock()
	if channel == group.HelloChannel && !muted && n.cfg.OnHello != nil {
		n.cfg.OnHello(payload)
	}
}
