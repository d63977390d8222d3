package operator

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/tlsconf"
)

// route is how connections are made.
type route struct {
	dial    func(ctx context.Context, network, addr string) (net.Conn, error)
	tls     *tlsconf.Store // nil for plain TCP
	timeout time.Duration
}

// links are the connections to one kind of process. They are safe for concurrent use.
type links struct {
	route
	kind           string
	user, password string
	passwordHint   string // how to give one

	mu      sync.Mutex
	clients map[group.Addr]*redis.Client
}

func (l *links) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, c := range l.clients {
		c.Close()
	}
}

func (l *links) client(addr group.Addr) *redis.Client {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.clients == nil {
		l.clients = map[group.Addr]*redis.Client{}
	}
	if l.clients[addr] == nil {
		l.clients[addr] = redis.NewClient(&redis.Options{
			Addr: addr.String(), Username: l.user, Password: l.password, Protocol: 2, DisableIdentity: true,
			// A command is sent once, and its context alone limits it.
			MaxRetries: -1, DialerRetries: 1, DialTimeout: l.timeout, ReadTimeout: -1, WriteTimeout: -1, ContextTimeoutEnabled: true,
			Dialer: func(ctx context.Context, network, address string) (net.Conn, error) {
				conn, err := l.dial(ctx, network, address)
				if err != nil || l.tls == nil {
					return conn, err
				}
				return secured{l.tls.Client(conn)}, nil
			},
		})
	}
	return l.clients[addr]
}

// secured is a TLS connection that puts a refusal into words at once. go-redis
// strips a layer off the errors of a connection's first exchange, and with it the
// type by which [tlsconf.Refusal] knows them.
type secured struct{ net.Conn }

func (c secured) Read(p []byte) (int, error)  { return worded(c.Conn.Read(p)) }
func (c secured) Write(p []byte) (int, error) { return worded(c.Conn.Write(p)) }

func worded(n int, err error) (int, error) {
	if why := tlsconf.Refusal(err); why != "" {
		return n, errors.New(strings.TrimSuffix(why, ": check tls-replication"))
	}
	return n, err
}

// do sends one command. An error is a [refusal] if the other side understood the
// command and declined it.
func (l *links) do(ctx context.Context, addr group.Addr, limit time.Duration, words ...string) (*redis.Cmd, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	args := make([]any, len(words))
	for i, word := range words {
		args[i] = word
	}
	cmd := l.client(addr).Do(ctx, args...)
	return cmd, l.explain(cmd.Err())
}

// explain puts an error into words that say what to do.
func (l *links) explain(err error) error {
	_, isReply := errors.AsType[redis.Error](err)
	timeout, isNet := errors.AsType[net.Error](err)
	switch {
	case err == nil:
		return nil
	case isReply && strings.HasPrefix(err.Error(), "NOAUTH"):
		return errors.New("it wants a password: " + l.passwordHint)
	case isReply && strings.HasPrefix(err.Error(), "WRONGPASS"):
		return errors.New("it does not accept the user or the password")
	case isReply && (strings.HasPrefix(err.Error(), "ERR unknown command") || strings.HasPrefix(err.Error(), "ERR unknown subcommand")):
		return errors.New("it is not a picket " + l.kind)
	case isReply:
		return refusal(err.Error())
	case errors.Is(err, syscall.ECONNREFUSED):
		return errors.New("connection refused")
	case isNet && timeout.Timeout():
		return errors.New("no answer in time")
	case l.tls == nil && (errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET)):
		return errors.New("it closed the connection; if it speaks TLS, give --cacert")
	}
	return err
}
