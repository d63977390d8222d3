package engine

import (
	"strings"

	"github.com/picket-ha/picket/internal/acl"
	"github.com/picket-ha/picket/internal/session"
	"github.com/picket-ha/picket/server/config"
)

// forbidden returns the error for a call that the user of c may not make, and
// logs it, or else "". A master's stream is never refused.
func (e *Engine) forbidden(c *Client, s *spec, args [][]byte, context acl.Context) string {
	if c.session.User.Unrestricted() || c.isMaster {
		return ""
	}
	if context == acl.TopLevel && c.multi.open {
		context = acl.InMulti
	}
	return session.Forbidden(e.auth, c, s.ID, args, context)
}

// Users implements [session.Host].
func (e *Engine) Users() *acl.Users { return e.auth }

// SubscribedWithin implements [session.Client].
func (c *Client) SubscribedWithin(allowed func(name string, isPattern bool) bool) bool {
	return c.e.hub.Within(c, allowed)
}

// secure puts to use what a CONFIG SET of the named directives has changed
// about security. After an error nothing has changed.
func (e *Engine) secure(next *config.Config, named map[string]bool) error {
	for name := range named {
		if strings.HasPrefix(name, "tls-") {
			if err := next.ReloadTLS(); err != nil {
				return err
			}
			break
		}
	}
	if e.auth.Configure(&next.Common); named["requirepass"] {
		e.auth.RequirePass(next.RequirePass)
	}
	return nil
}

func (e *Engine) infoDenials(t *infoText) {
	t.number("acl_access_denied_auth", e.auth.Log.Count(acl.NoLogin))
	t.number("acl_access_denied_cmd", e.auth.Log.Count(acl.NoCommand))
	t.number("acl_access_denied_key", e.auth.Log.Count(acl.NoKey))
	t.number("acl_access_denied_channel", e.auth.Log.Count(acl.NoChannel))
}
