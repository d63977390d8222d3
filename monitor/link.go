package monitor

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/picket-ha/picket/internal/tlsconf"
)

const (
	dialTimeout = 5 * time.Second
	// bufferSize fits a hello or a step. Larger messages bypass the buffers.
	bufferSize = 512
)

// link is one connection, so that all its replies come from one process. It is
// never redialled, and nothing on it is retried. It has no timeouts either:
// closing it, from any goroutine, is what ends a wait. Otherwise it has one user
// at a time.
type link struct {
	opts    *options
	conn    net.Conn
	drivers drivers
	ended   atomic.Bool

	greeted bool  // the first exchange, which carries AUTH, is over
	authErr error // why AUTH failed
	// selective is set once the node is known to take several sections in one INFO.
	selective bool
}

func (n *Node) dial(ctx context.Context) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	return n.cfg.Dial(ctx, n.cfg.Addr)
}

func (n *Node) openLink(ctx context.Context, opts *options) (*link, error) {
	conn, err := n.dial(ctx)
	if err != nil {
		return nil, err
	}
	return &link{opts: opts, conn: conn, drivers: n.monitor.drivers}, nil
}

func (l *link) close() {
	l.ended.Store(true)
	_ = abort(l.conn) // nothing is left to flush
}

func (l *link) closed() bool { return l.ended.Load() }

// exchangeUntil is exchange, but closes the link if ctx ends first.
func (l *link) exchangeUntil(ctx context.Context, cmds ...command) ([]reply, error) {
	stop := context.AfterFunc(ctx, l.close)
	replies, err := l.exchange(cmds...)
	if !stop() {
		l.close()
		if err != nil {
			err = context.Cause(ctx)
		}
	}
	return replies, err
}

// exchange sends cmds in one write and returns a reply for each. An error means
// that not all were answered, and that the link is closed.
//
// A failed AUTH matters only once the node refuses something else. A node that
// needs no password yet is then still usable, as it is for Redis Sentinel.
func (l *link) exchange(cmds ...command) ([]reply, error) {
	sent := cmds
	if auth := l.opts.auth(); auth != nil && !l.greeted {
		sent = append([]command{auth}, cmds...)
	}
	l.greeted = true
	all := l.send(sent)
	if len(all) > len(cmds) {
		l.authErr = all[0].err
	}
	replies := all[len(all)-len(cmds):]
	for i, r := range replies {
		if r.missing() {
			l.close()
			// A node that turns a client away says why, then hangs up.
			if all[0].err != nil {
				return replies, all[0].err
			}
			return replies, r.err
		}
		if isDenial(r.err) && isDenial(l.authErr) && code(r.err) != codeUnknown {
			replies[i].err = l.authErr
		}
	}
	return replies, nil
}

func (l *link) send(cmds []command) []reply {
	d := l.drivers.borrow(l)
	ctx := context.Background()
	calls := make([]*redis.Cmd, len(cmds))
	for i, c := range cmds {
		args := make([]any, len(c))
		args[0] = l.opts.name(c[0])
		for j := 1; j < len(c); j++ {
			args[j] = c[j]
		}
		calls[i] = redis.NewCmd(ctx, args...)
	}
	// Each call keeps its own error.
	if len(calls) == 1 {
		_ = d.client.Process(ctx, calls[0])
	} else {
		pipe := d.client.Pipeline()
		for _, call := range calls {
			_ = pipe.Process(ctx, call)
		}
		_, _ = pipe.Exec(ctx)
	}
	replies := make([]reply, len(cmds))
	for i, call := range calls {
		// When one command fails, go-redis may copy its error to those that were
		// answered.
		if replies[i].value = call.Val(); isBlank(replies[i].value) {
			replies[i].err = asReplyError(cmds[i], call.Err())
		}
	}
	l.drivers.giveBack(d, !slices.ContainsFunc(replies, reply.missing))
	return replies
}

// isBlank reports whether a value may stand for a reply that did not come, or
// that broke off.
func isBlank(value any) bool {
	array, isArray := value.([]any)
	return value == nil || value == "" || isArray && array == nil
}

// asReplyError converts an error that the node sent, and passes others on.
func asReplyError(c command, err error) error {
	if e, ok := errors.AsType[redis.Error](err); ok {
		return newReplyError(c, e.Error())
	}
	if why := tlsconf.Refusal(err); why != "" {
		return &ReplyError{Command: c.label(), Code: codeTLS, Text: why}
	}
	return err
}
