// Package web is the HTTP port of the data server and of the sentinel. It only
// reads, and has two kinds of endpoint.
//
// A check answers yes or no, for load balancers and orchestrators. It is open
// to anyone who can connect, and so names no address, group or figure.
//
// A page shows what a command would, and to the same people: it takes the
// host's own users by Basic authentication, and its TLS settings.
package web

import (
	"container/list"
	"context"
	"errors"
	"fmt"
	stdlog "log"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/picket-ha/picket/internal/conf"
)

const (
	readTimeout  = 5 * time.Second
	writeTimeout = 30 * time.Second
	// idleTimeout outlasts the usual interval between scrapes.
	idleTimeout = 90 * time.Second
	maxHeader   = 16 << 10
	// maxConns bounds the connections. Past it the one that has gone longest
	// without a request gives way, so that silent ones cannot keep checks out.
	maxConns = 256
	// logPeriod is the least time between two of net/http's complaints.
	logPeriod = 10 * time.Second
)

// policy lets a page load its own script, style and data, and nothing else. No
// string can become markup in it.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// Port is an HTTP port that is open.
type Port struct {
	listener net.Listener
	secure   bool
	log      zerolog.Logger
}

// Listen opens the port that cfg asks for, and returns nil if it asks for none.
// It needs [conf.Common.OpenTLS] to have run. The port must be closed.
func Listen(cfg *conf.Common, log zerolog.Logger) (*Port, error) {
	if cfg.HTTP.Listen == "" {
		return nil, nil
	}
	l, err := net.Listen("tcp", cfg.HTTP.Listen)
	if err != nil {
		return nil, fmt.Errorf("http-listen: %w", err)
	}
	p := &Port{listener: l, secure: cfg.ServesHTTPS(), log: log}
	if p.secure {
		p.listener = cfg.TLS.Store.Listen(l)
	}
	return p, nil
}

// Close stops listening. It does nothing to a nil port.
func (p *Port) Close() {
	if p != nil {
		p.listener.Close()
	}
}

// Serve starts to serve site, until stop is called. A nil port serves nothing.
func (p *Port) Serve(site *Site) (stop func()) {
	if p == nil {
		return func() {}
	}
	ctx, cancel := context.WithCancel(context.WithValue(context.Background(), secureKey{}, p.secure))
	server := &http.Server{
		Handler:     site,
		BaseContext: func(net.Listener) context.Context { return ctx },
		ConnState:   (&crowd{places: map[net.Conn]*list.Element{}}).note,
		ReadTimeout: readTimeout, WriteTimeout: writeTimeout, IdleTimeout: idleTimeout, MaxHeaderBytes: maxHeader,
		ErrorLog: stdlog.New(p.log.Sample(&zerolog.BurstSampler{Burst: 1, Period: logPeriod}), "", 0),
	}
	p.log.Info().Stringer("address", p.listener.Addr()).Bool("tls", p.secure).Msg("serving HTTP")
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := server.Serve(p.listener); !errors.Is(err, http.ErrServerClosed) {
			p.log.Error().Err(err).Msg("no longer serving HTTP")
		}
	})
	return func() {
		server.Close()
		cancel()
		serving.Wait()
	}
}

// secureKey marks, in a request's context, whether it came under TLS.
type secureKey struct{}

// crowd keeps the connections to [maxConns].
type crowd struct {
	mu     sync.Mutex
	order  list.List // of net.Conn, by when each last began a request
	places map[net.Conn]*list.Element
}

func (c *crowd) note(conn net.Conn, state http.ConnState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch place := c.places[conn]; {
	case state == http.StateNew:
		if c.order.Len() >= maxConns {
			oldest := c.order.Remove(c.order.Front()).(net.Conn)
			delete(c.places, oldest)
			oldest.Close()
		}
		c.places[conn] = c.order.PushBack(conn)
	case place == nil: // it has given way
	case state == http.StateActive:
		c.order.MoveToBack(place)
	case state == http.StateClosed:
		c.order.Remove(place)
		delete(c.places, conn)
	}
}
