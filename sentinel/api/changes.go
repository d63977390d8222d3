package api

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/internal/glob"
	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/sentinel/config"
)

const (
	// changeTimeout bounds the wait for a change, an election included.
	changeTimeout = 5 * time.Second
	// maxPause makes sure that a forgotten pause ends.
	maxPause = 7 * 24 * time.Hour
)

func (s *Server) changes() []spec {
	return []spec{
		{Name: "monitor", Arity: 6, Flags: admin, Handler: change(s.monitor), Syntax: "<name> <host> <port> <quorum>", Summary: "Make this sentinel watch a group."},
		{Name: "remove", Arity: 3, Flags: admin, Handler: s.changeGroup(s.remove), Syntax: "<name>", Summary: "Make this sentinel stop watching a group."},
		{Name: "set", Arity: -5, Flags: admin, Handler: s.changeGroup(s.set), Syntax: "<name> <option> <value> [<option> <value> ...]", Summary: "Change a group's options."},
		{Name: "reset", Arity: 3, Flags: admin, Handler: s.reset, Syntax: "<pattern>", Summary: "Forget what is dead in the groups whose names match."},
		{Name: "failover", Arity: -3, Flags: admin, Handler: s.changeGroup(s.failover), Syntax: "<name> [COORDINATED] [FORCE] [TO <host> <port>]", Summary: "Switch to another master. FORCE accepts the loss of writes."},
		{Name: "pause", Arity: 4, Flags: admin, Handler: s.changeGroup(s.pause), Syntax: "<name> <seconds>", Summary: "Suspend automatic failover for a time."},
		{Name: "resume", Arity: 3, Flags: admin, Handler: s.changeGroup(s.resume), Syntax: "<name>", Summary: "End a pause."},
		{Name: "forget", Arity: 5, Flags: admin, Handler: s.changeGroup(s.forgetDead), Syntax: "<name> <host> <port>", Summary: "Drop a replica or a sentinel that is down."},
		{Name: "flushconfig", Arity: 2, Flags: admin, Handler: replyOK, Summary: "Do nothing: the config file is never written."},
	}
}

// change is for a subcommand that replies OK or an error. h gets the arguments
// after its name.
func change(h func(ctx context.Context, args [][]byte) error) handler {
	return func(c *client, args [][]byte) {
		ctx, cancel := context.WithTimeout(c.ctx, changeTimeout)
		defer cancel()
		c.conclude(h(ctx, args[2:]))
	}
}

// changeGroup is change for one whose first argument names a group.
func (s *Server) changeGroup(h func(ctx context.Context, v View, args [][]byte) error) handler {
	return change(func(ctx context.Context, args [][]byte) error {
		v, ok := s.backend.Group(string(args[0]))
		if !ok {
			return ErrNoSuchGroup
		}
		return h(ctx, v, args[1:])
	})
}

const unknownOutcome = "ERR The sentinels did not confirm the change in time. It may still take effect"

var replies = []struct {
	err  error
	text string
}{
	{ErrNoSuchGroup, "ERR No such master with that name"},
	{ErrDuplicate, "ERR Duplicate master name."},
	{ErrInProgress, "INPROG Failover already in progress"},
	{ErrNoGoodReplica, "NOGOODSLAVE No suitable replica to promote"},
	{ErrNoLeader, "NOQUORUM The sentinels have no leader, for a majority of them is not in contact"},
	{context.DeadlineExceeded, unknownOutcome},
	{context.Canceled, unknownOutcome},
}

// conclude replies OK, or err in the words that Sentinel has for it, followed
// by whatever reason was added.
func (c *client) conclude(err error) {
	if err == nil {
		c.reply.OK()
		return
	}
	for _, r := range replies {
		if errors.Is(err, r.err) {
			_, reason, _ := strings.Cut(err.Error(), r.err.Error())
			c.reply.Error(r.text + reason)
			return
		}
	}
	c.reply.Error("ERR " + err.Error())
}

func (s *Server) monitor(ctx context.Context, args [][]byte) error {
	name, host := string(args[0]), string(args[1])
	port, isPort := resp.ParseInt(args[2])
	quorum, isQuorum := resp.ParseInt(args[3])
	_, notIP := netip.ParseAddr(host)
	seed, notAddr := group.NewAddr(host, string(args[2]))
	switch {
	case !isQuorum || quorum > math.MaxInt32:
		return config.Refusal("Invalid quorum")
	case !isPort:
		return config.Refusal("Invalid port")
	case quorum < 1:
		return config.Refusal("Quorum must be 1 or greater.")
	case port < 1 || port > math.MaxUint16:
		return config.Refusal("Invalid port number.")
	case notAddr != nil || notIP != nil && !s.backend.Self().Globals.ResolveHostnames:
		return config.Refusal("Invalid IP address or hostname specified")
	}
	if err := config.CheckName(name); err != nil {
		return err
	}
	return s.backend.Monitor(ctx, name, seed, s.defaultSettings(int(quorum)))
}

func (s *Server) remove(ctx context.Context, v View, _ [][]byte) error {
	return s.backend.Remove(ctx, v.Record.Name)
}

func (s *Server) set(ctx context.Context, v View, args [][]byte) error {
	changes, err := s.config.ParseSet(texts(args))
	if err != nil {
		return err
	}
	return s.backend.Set(ctx, v.Record.Name, changes)
}

func (s *Server) reset(c *client, args [][]byte) {
	var names []string
	for _, v := range s.groups() {
		if glob.Match(args[2], []byte(v.Record.Name)) {
			names = append(names, v.Record.Name)
		}
	}
	if len(names) > 0 {
		ctx, cancel := context.WithTimeout(c.ctx, changeTimeout)
		defer cancel()
		if err := s.backend.Reset(ctx, names); err != nil {
			c.conclude(err)
			return
		}
	}
	c.reply.Int(int64(len(names)))
}

func (s *Server) failover(ctx context.Context, v View, args [][]byte) (err error) {
	var request group.Request
	for ; len(args) > 0; args = args[1:] {
		switch {
		case command.Is(args[0], "coordinated"): // as every switchover is
		case command.Is(args[0], "force"):
			request.Force = true
		case command.Is(args[0], "to") && len(args) >= 3 && request.Target.IsZero():
			if request.Target, err = parseAddr(args[1:]); err != nil {
				return err
			}
			args = args[2:]
		default:
			return config.Refusal("Unknown failover option specified")
		}
	}
	if !request.Target.IsZero() && !v.hasReplica(request.Target) {
		return fmt.Errorf("%w: %s is not a replica of this master", ErrNoGoodReplica, request.Target)
	}
	return s.backend.Failover(ctx, v.Record.Name, request)
}

func parseAddr(args [][]byte) (group.Addr, error) {
	return group.NewAddr(string(args[0]), string(args[1]))
}

func (v View) hasReplica(addr group.Addr) bool {
	return slices.ContainsFunc(v.replicas(), func(n group.Node) bool { return n.Addr == addr })
}

func (s *Server) pause(ctx context.Context, v View, args [][]byte) error {
	const most = int64(maxPause / time.Second)
	seconds, ok := resp.ParseInt(args[0])
	if !ok || seconds < 1 || seconds > most {
		return fmt.Errorf("a pause lasts from 1 to %d seconds", most)
	}
	return s.backend.Pause(ctx, v.Record.Name, time.Duration(seconds)*time.Second)
}

func (s *Server) resume(ctx context.Context, v View, _ [][]byte) error {
	return s.backend.Pause(ctx, v.Record.Name, 0)
}

func (s *Server) forgetDead(ctx context.Context, v View, args [][]byte) error {
	addr, err := parseAddr(args)
	if err != nil {
		return err
	}
	// A dead sentinel and its replacement can have one address.
	atAddr := func(p Peer) bool { return p.Addr == addr }
	dead := slices.IndexFunc(v.Peers, func(p Peer) bool { return atAddr(p) && p.Seen.Health == group.Down })
	switch isReplica := v.hasReplica(addr) && addr != v.Record.Master.Addr; {
	case dead >= 0:
		return s.backend.ForgetSentinel(ctx, v.Peers[dead].ID)
	case isReplica && v.Seen[addr].Health == group.Down:
		return s.backend.ForgetReplica(ctx, v.Record.Name, addr)
	case isReplica || slices.ContainsFunc(v.Peers, atAddr):
		return fmt.Errorf("%s is not down: stop it first", addr)
	}
	return fmt.Errorf("%s is neither a replica of this master nor another sentinel", addr)
}
