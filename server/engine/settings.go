package engine

import (
	"errors"
	"slices"
	"strings"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/internal/conf"
	"github.com/picket-ha/picket/internal/glob"
)

func configGet(c *Client, args [][]byte) {
	pairs := c.e.cfg.Table().Get(func(name string) bool {
		return slices.ContainsFunc(args[2:], func(pattern []byte) bool { return glob.MatchFold(pattern, []byte(name)) })
	})
	c.out.Map(len(pairs))
	for _, pair := range pairs {
		c.out.BulkString(pair.Name)
		c.out.BulkString(pair.Value)
	}
}

func configSet(c *Client, args [][]byte) {
	if len(args)%2 != 0 {
		c.out.Error(command.SyntaxError)
		return
	}
	next := c.e.cfg
	seen := map[string]bool{}
	for pair := range slices.Chunk(args[2:], 2) {
		name := strings.ToLower(command.Quoted(pair[0]))
		err := next.Set(name, string(pair[1]))
		if seen[name] {
			err = errors.New("duplicate parameter")
		}
		seen[name] = true
		switch {
		case errors.Is(err, conf.ErrUnknown):
			c.out.Errorf("ERR Unknown option or number of arguments for CONFIG SET - '%s'", name)
			return
		case err != nil:
			c.out.Errorf("ERR CONFIG SET failed (possibly related to argument '%s') - %v", name, err)
			return
		}
	}
	if err := c.e.checkAppending(&next); err != nil {
		c.out.Errorf("ERR CONFIG SET failed - %v", err)
		return
	}
	if err := c.e.secure(&next, seen); err != nil {
		c.out.Errorf("ERR CONFIG SET failed - Unable to update TLS configuration: %v", err)
		return
	}
	c.e.configure(next)
	c.out.OK()
}

func configResetStat(c *Client, _ [][]byte) {
	c.e.resetStats()
	c.e.auth.Log.ResetCounts()
	c.out.OK()
}

func configRewrite(c *Client, _ [][]byte) {
	e := c.e
	if e.cfg.File == "" {
		c.out.Error("ERR The server is running without a config file")
		return
	}
	e.cfg.ACL.Users = e.auth.Lines()
	if err := e.cfg.Rewrite(); err != nil {
		e.log.Warn().Err(err).Msg("CONFIG REWRITE failed")
		c.out.Errorf("ERR Rewriting config file: %v", err)
		return
	}
	c.out.OK()
}
