package session

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/picket-ha/picket/internal/acl"
	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/internal/conf"
)

// Secure applies cfg's rename-command lines to a host's table, and returns the
// users that cfg defines. A fault reads "file:line: cause".
func Secure[H any](table *command.Table[H], cfg *conf.Common) (*acl.Users, error) {
	for _, l := range cfg.ACL.Renames {
		err := table.Rename(l.Args[0], l.Args[1])
		if err != nil && (!errors.Is(err, command.ErrNoSuchCommand) || !acl.IsForeign(strings.ToLower(l.Args[0]))) {
			return nil, l.Fail(err)
		}
	}
	return acl.New(acl.Describe(table), cfg)
}

// Forbidden returns the error for a call that the user of c may not make, and
// logs it. It returns "" for one that is allowed.
func Forbidden(users *acl.Users, c Client, id int, args [][]byte, context acl.Context) string {
	denial := c.Session().User.Check(id, args)
	if denial.Reason == acl.Allowed {
		return ""
	}
	logDenial(users, c, denial, context)
	return denial.Reply(context)
}

func logDenial(users *acl.Users, c Client, denial acl.Denial, context acl.Context) {
	now := time.Now()
	users.Log.Add(denial, context, strings.TrimSuffix(string(describe(nil, c, now)), "\n"), now)
}

// Redact returns the arguments of a call as others may see them. fullName is
// the command's. args is not changed.
func Redact(fullName string, args [][]byte) [][]byte {
	var secret func(i int) bool
	follows := func(i, distance int, word string) bool { return i > distance && command.Is(args[i-distance], word) }
	switch fullName {
	case "auth":
		secret = func(i int) bool { return i > 0 }
	case "acl|setuser":
		secret = func(i int) bool { return i > 1 }
	case "hello":
		secret = func(i int) bool { return follows(i, 1, "auth") || follows(i, 2, "auth") }
	case "migrate":
		secret = func(i int) bool { return follows(i, 1, "auth") || follows(i, 1, "auth2") || follows(i, 2, "auth2") }
	case "config|set":
		secret = func(i int) bool { return i > 2 && conf.IsSecret(command.Quoted(args[i-1])) }
	default:
		return args
	}
	shown := slices.Clone(args)
	for i := range shown {
		if secret(i) {
			shown[i] = []byte("(redacted)")
		}
	}
	return shown
}
