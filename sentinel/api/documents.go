package api

import (
	"encoding/json"
	"fmt"
	"math"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/internal/shard"
	"github.com/picket-ha/picket/internal/status"
)

// documents are the subcommands of PICKET that answer with JSON.
func (s *Server) documents() []spec {
	return []spec{
		{Name: "status", Arity: -2, Flags: public, Handler: s.status, Syntax: "[<name> ...]", Summary: "Describe the groups, and whether each could fail over, as JSON."},
		{Name: "history", Arity: -2, Flags: public, Handler: s.history, Syntax: "[AFTER <seq>] [GROUP <name>] [FAILOVERS] [LAST <count>]", Summary: "Return past events and failovers, as JSON."},
	}
}

func (s *Server) status(c *client, args [][]byte) {
	names := texts(args[2:])
	s.backend.Freshen(c.ctx, names...)
	s.listings.enter()
	defer s.listings.leave()
	doc := s.backend.Status(names...)
	found := make(map[string]bool, len(doc.Groups))
	for _, g := range doc.Groups {
		found[g.Name] = true
	}
	for _, name := range names {
		if !found[name] {
			c.conclude(fmt.Errorf("%w: %s", ErrNoSuchGroup, resp.Quote(name)))
			return
		}
	}
	replyJSON(c, doc)
}

func (s *Server) history(c *client, args [][]byte) {
	var q status.Query
	for args = args[2:]; len(args) > 0; args = args[1:] {
		if command.Is(args[0], "failovers") {
			q.Failovers = true
			continue
		}
		if len(args) < 2 {
			c.reply.Error(command.SyntaxError)
			return
		}
		switch n, isNumber := resp.ParseInt(args[1]); {
		case command.Is(args[0], "group"):
			q.Group = string(args[1])
		case command.Is(args[0], "after") && isNumber && n >= 0:
			q.After = uint64(n)
		case command.Is(args[0], "last") && isNumber && n >= 0:
			q.Last = int(min(n, math.MaxInt32))
		default:
			c.reply.Error(command.SyntaxError)
			return
		}
		args = args[1:]
	}
	replyJSON(c, s.backend.History(q))
}

func replyJSON[T status.Cluster | status.History | *shard.Map](c *client, doc T) {
	if data, err := json.Marshal(doc); err != nil {
		c.conclude(err)
	} else {
		c.reply.Bulk(data)
	}
}
