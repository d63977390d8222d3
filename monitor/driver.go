package monitor

import (
	"context"
	"net"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
)

// maxIdleDrivers covers the exchanges that thousands of nodes have under way.
const maxIdleDrivers = 256

// driver is a go-redis client with one connection, its wire, which is attached
// to a link for the length of an exchange. A client for each link would take
// more memory than all else that is kept of a node. It has no state to carry
// from one link to the next: the link logs in by itself.
type driver struct {
	client *redis.Client
	wire   wire
}

func newDriver() *driver {
	d := new(driver)
	d.client = redis.NewClient(&redis.Options{
		// A redial gets the same connection, closed. An error would make the
		// pool log it, and keep dialling in the background.
		Dialer:                   func(context.Context, string, string) (net.Conn, error) { return &d.wire, nil },
		DialerRetries:            1,
		MaxRetries:               -1,
		ReadTimeout:              -2,
		WriteTimeout:             -2,
		ConnMaxIdleTime:          -1,
		PoolSize:                 1,
		PipelinePoolSize:         -1,
		ReadBufferSize:           bufferSize / 4,
		WriteBufferSize:          bufferSize,
		Protocol:                 2,
		DisableIdentity:          true,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	})
	d.client.AddHook(skipHello{})
	return d
}

// drivers holds the idle ones.
type drivers chan *driver

func (idle drivers) borrow(l *link) (d *driver) {
	select {
	case d = <-idle:
	default:
		d = newDriver()
	}
	d.wire = wire{Conn: l.conn, link: l}
	return d
}

// giveBack keeps d only if none of one node's bytes can be left in it, to be
// taken for the reply of another. go-redis closes a connection on which it finds
// more than the replies, unless that looks like a push.
func (idle drivers) giveBack(d *driver, answered bool) {
	clean := answered && !d.wire.link.closed() && !d.wire.mayHavePush
	d.wire.link = nil
	if clean {
		select {
		case idle <- d:
			return
		default:
		}
	}
	_ = d.client.Close() // fails only when repeated
}

// close must follow the last exchange.
func (idle drivers) close() {
	for len(idle) > 0 {
		_ = (<-idle).client.Close() // fails only when repeated
	}
}

// skipHello keeps go-redis from sending HELLO on a new connection. It would
// cost a round trip, and swallow the one error that a node in protected mode
// sends before it hangs up.
type skipHello struct{}

func (skipHello) DialHook(next redis.DialHook) redis.DialHook { return next }

func (skipHello) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

func (skipHello) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		if _, ours := cmd.(*redis.Cmd); ours {
			return next(ctx, cmd)
		}
		cmd.SetErr(redis.Nil) // taken for a server that is older than HELLO
		return redis.Nil
	}
}
