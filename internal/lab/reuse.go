package lab

import (
	"context"
	"sync"

	"github.com/redis/go-redis/v9"
)

// idleClients are the connections that one wait keeps between its queries. To make
// one costs far more than a query does, above all under TLS.
type idleClients struct {
	mu      sync.Mutex
	clients map[*Process]*redis.Client
}

type idleClientsKey struct{}

// Reusing returns a context under which the queries to a process share a connection,
// until one fails or done is called. It suits polling, where a query that fails for
// what has since become of the connection is soon repeated.
func Reusing(ctx context.Context) (_ context.Context, done func()) {
	idle := &idleClients{clients: map[*Process]*redis.Client{}}
	return context.WithValue(ctx, idleClientsKey{}, idle), func() {
		idle.mu.Lock()
		defer idle.mu.Unlock()
		for _, c := range idle.clients {
			c.Close()
		}
		idle.clients = nil
	}
}

// borrow returns a client for one query, whose error goes to giveBack.
func (p *Process) borrow(ctx context.Context) (c *redis.Client, giveBack func(error)) {
	idle, ok := ctx.Value(idleClientsKey{}).(*idleClients)
	if !ok {
		idle = new(idleClients) // it keeps nothing
	}
	idle.mu.Lock()
	defer idle.mu.Unlock()
	if c = idle.clients[p]; c == nil {
		c = p.Client()
	}
	delete(idle.clients, p)
	return c, func(err error) {
		idle.mu.Lock()
		defer idle.mu.Unlock()
		if idle.clients == nil || idle.clients[p] != nil || err != nil && !IsReply(err) {
			c.Close()
		} else {
			idle.clients[p] = c
		}
	}
}
