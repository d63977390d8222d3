package api

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"

	"github.com/picket-ha/picket/internal/shard"
)

// clusterSpec is PICKET CLUSTER. Anyone may be shown the map, so it checks for
// strangers itself.
func (s *Server) clusterSpec() spec {
	return spec{Name: "cluster", Arity: 3, Flags: public, Handler: s.cluster, Syntax: "<json>", Summary: "Show or change the slot map, for picket cluster."}
}

func (s *Server) cluster(c *client, args [][]byte) {
	s.mu.Lock()
	stranger := c.isStranger()
	s.mu.Unlock()
	req, err := parseRequest(args[2])
	if stranger && req.Action != shard.Show {
		c.reply.Error(strangerError)
		return
	}
	if err == nil {
		err = s.checkSeeds(req.Shards)
	}
	var m *shard.Map
	if err == nil {
		ctx, cancel := context.WithTimeout(c.ctx, changeTimeout)
		defer cancel()
		m, err = s.backend.Reshard(ctx, req)
	}
	if err != nil {
		c.conclude(err)
		return
	}
	replyJSON(c, m)
}

// parseRequest refuses a field that it does not know: a misspelt dryRun would be obeyed.
func parseRequest(data []byte) (req shard.Request, err error) {
	in := json.NewDecoder(bytes.NewReader(data))
	in.DisallowUnknownFields()
	if err = shard.CheckLists(data); err == nil {
		err = in.Decode(&req)
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		// Its text may quote a piece of a password.
		return req, fmt.Errorf("malformed request: invalid JSON at byte %d", syntax.Offset)
	} else if err != nil {
		return req, fmt.Errorf("malformed request: %.200w", err)
	} else if len(bytes.TrimSpace(data[in.InputOffset():])) > 0 {
		return req, errors.New("malformed request: more follows its JSON")
	}
	return req, nil
}

func (s *Server) checkSeeds(seeds []shard.Seed) error {
	for _, seed := range seeds {
		if _, notIP := netip.ParseAddr(seed.Master.Host); notIP != nil && !seed.Master.IsZero() && !s.backend.Self().Globals.ResolveHostnames {
			return fmt.Errorf("%s is no IP address: host names need 'sentinel resolve-hostnames yes'", seed.Master.Host)
		}
	}
	return nil
}
