package api

import (
	"slices"
	"time"

	"github.com/picket-ha/picket/internal/acl"
	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/internal/pubsub"
	"github.com/picket-ha/picket/internal/session"
)

// The limits on one connection's subscriptions. Every event is matched against
// every pattern, and there are only some dozens of channels.
const (
	maxSubscriptions = 256
	maxChannelLen    = 256
)

const (
	helloChannel = "__sentinel__:hello"
	peerCommand  = "picket|peer"

	strangerError = "DENIED picket is running in protected mode: no password is set, so a client outside the loopback interface " +
		"may only look masters up and subscribe. Set a password with 'requirepass' or, if the network is trusted, 'protected-mode no'."
)

// handler runs a command without the server's lock, and writes to c.reply.
type handler func(c *client, args [][]byte)

type spec = command.Spec[handler]

// A command that changes something, or shows more than a lookup does, has the
// flag [command.Admin]. Protected mode refuses it to strangers.
const (
	public = command.Anytime
	admin  = command.Anytime | command.Admin
)

// privileged is the ACL categories that Redis gives even to lookups.
const privileged = command.CatAdmin | command.CatDangerous

func (s *Server) commands() *command.Table[handler] {
	builtin := func(b command.Builtin) handler { return func(c *client, args [][]byte) { b(&c.reply, args) } }
	return command.NewTable(builtin,
		command.Adapt(session.Commands(host{s}), s.shared),
		command.Adapt(s.hub.Commands(), func(h pubsub.Handler[*client]) handler { return s.locked(s.bounded(h)) }),
		[]spec{
			{Name: "ping", Arity: -1, Flags: public | command.Fast | command.Subscribed, ACL: command.CatConnection, Handler: ping, Summary: "Check the connection."},
			{Name: "info", Arity: -1, ACL: command.CatDangerous, Flags: public, Handler: s.info, Syntax: "[<section> ...]", Summary: "Describe this sentinel."},
			{Name: "role", Arity: 1, ACL: privileged, Flags: public | command.Fast, Handler: s.role, Summary: "Say that this is a sentinel, and list its masters."},
			{Name: "publish", Arity: 3, Flags: admin | command.PubSub, Handler: publish, Summary: "Accept a stock sentinel's hello message."},
			{Name: "shutdown", Arity: -1, Flags: admin, Handler: s.shutdown, Summary: "Stop this sentinel."},
			{Name: "sentinel", Arity: -2, ACL: privileged, Summary: "Look up and manage groups.", Subcommands: slices.Concat(s.lookups(), s.changes(), s.tunings())},
			{Name: "client", Arity: -2, Subcommands: []spec{
				{Name: "tracking", Arity: -3, Flags: public, Handler: onOrOff, Syntax: "(ON|OFF) [<option> ...]", Summary: "Do nothing: a sentinel has no keys."},
				{Name: "no-evict", Arity: 3, Flags: public, Handler: onOrOff, Syntax: "(ON|OFF)", Summary: "Do nothing: a sentinel evicts no client."},
				{Name: "no-touch", Arity: 3, Flags: public, Handler: onOrOff, Syntax: "(ON|OFF)", Summary: "Do nothing: a sentinel has no keys."},
				{Name: "capa", Arity: -3, Flags: public, Handler: replyOK, Syntax: "<capability> ...", Summary: "Do nothing: no reply depends on them."},
			}},
			{Name: "picket", Arity: -2, ACL: privileged, Summary: "Commands for picket's tools, and between sentinels.", Subcommands: append(s.documents(), s.clusterSpec(),
				spec{Name: "peer", Arity: -2, Flags: public, Handler: becomePeer, Syntax: "[<arg> ...]", Summary: "Turn this connection into a link between sentinels."},
			)},
		},
	)
}

// locked is for a handler that works on what connections share. It writes to
// the session's own output.
func (s *Server) locked(h handler) handler {
	return func(c *client, args [][]byte) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.running = c
		h(c, args)
		s.running = nil
	}
}

// bounded holds a pub/sub command to the limits on subscriptions.
func (s *Server) bounded(h pubsub.Handler[*client]) handler {
	return func(c *client, args [][]byte) {
		channels, patterns := s.hub.Subscriptions(c)
		adds := command.Is(args[0], "subscribe") || command.Is(args[0], "psubscribe")
		switch {
		case slices.ContainsFunc(args, func(name []byte) bool { return len(name) > maxChannelLen }):
			c.Output().Errorf("ERR a channel or pattern on a sentinel has at most %d bytes", maxChannelLen)
		case adds && channels+patterns+len(args[1:]) > maxSubscriptions:
			c.Output().Errorf("ERR a connection to a sentinel has at most %d subscriptions", maxSubscriptions)
		default:
			h(c, args)
		}
	}
}

func (s *Server) execute(c *client, args [][]byte) {
	if session.LooksLikeHTTP(args[0]) {
		c.hangUp()
		return
	}
	s.quick.enter()
	spec, err := s.table.Resolve(args)
	var refusal string
	if err != nil {
		refusal = err.Error()
	} else {
		refusal = s.begin(c, spec, args)
	}
	if refusal != "" {
		s.quick.leave()
		c.reply.Error(refusal)
		return
	}
	own := s.laneOf(spec)
	if own != s.quick {
		s.quick.leave()
		if own != nil {
			own.enter()
		}
	}
	if own != nil {
		defer own.leave()
	}
	spec.Handler(c, args)
}

// begin records a command, and returns the reply if c may not run it.
func (s *Server) begin(c *client, spec *spec, args [][]byte) (refusal string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stats.commands++
	c.session.LastActive, c.session.LastCommand = time.Now(), spec.FullName
	logsIn := spec.Flags&command.NoAuth != 0
	switch {
	case c.closing:
		return "ERR the connection was killed"
	case c.spare && !logsIn && spec.FullName != peerCommand:
		s.stats.rejected++
		c.closing = true
		return session.MaxClientsError
	case !logsIn && !c.session.Admitted(s.auth):
		return session.NoAuthError
	case c.isStranger() && spec.Flags&command.Admin != 0:
		return strangerError
	case c.subscribed && !c.reply.RESP3 && spec.Flags&command.Subscribed == 0:
		return pubsub.NotAllowed(spec.FullName)
	}
	return session.Forbidden(s.auth, c, spec.ID, args, acl.TopLevel)
}

// hangUp makes the running command the connection's last.
func (c *client) hangUp() {
	c.server.mu.Lock()
	defer c.server.mu.Unlock()
	c.closing = true
}

func ping(c *client, args [][]byte) { pubsub.Ping(&c.reply, args, c.subscribed) }

func replyOK(c *client, _ [][]byte) { c.reply.OK() }

func onOrOff(c *client, args [][]byte) {
	if command.Is(args[2], "on") || command.Is(args[2], "off") {
		c.reply.OK()
	} else {
		c.reply.Error(command.SyntaxError)
	}
}

// publish takes nothing from the message: picket's sentinels learn the master
// from their Raft log, not from whoever says so.
func publish(c *client, args [][]byte) {
	if string(args[1]) == helloChannel {
		c.reply.Int(1)
	} else {
		c.reply.Error("ERR Only HELLO messages are accepted by Sentinel instances.")
	}
}

func becomePeer(c *client, args [][]byte) {
	c.peerArgs = texts(args[2:])
	c.hangUp()
}

func (s *Server) shutdown(c *client, args [][]byte) {
	for _, arg := range args[1:] {
		switch {
		case command.Is(arg, "abort"):
			c.reply.Error("ERR No shutdown in progress.")
			return
		case !slices.ContainsFunc([]string{"nosave", "save", "now", "force"}, func(o string) bool { return command.Is(arg, o) }):
			c.reply.Error(command.SyntaxError)
			return
		}
	}
	s.log.Warn().Str("client", c.session.Addr).Msg("shutdown requested")
	c.hangUp()
	s.backend.Shutdown()
}

// texts copies arguments, which are valid only until the next request. It never
// returns nil.
func texts(args [][]byte) []string {
	out := make([]string, len(args))
	for i, arg := range args {
		out[i] = string(arg)
	}
	return out
}
