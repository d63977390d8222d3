package session

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/picket-ha/picket/internal/acl"
	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/internal/resp"
)

const (
	defaultLogEntries = 10
	defaultPassBits   = 256
	maxPassBits       = 4096

	noFileError = "ERR This Redis instance is not configured to use an ACL file. You may want to specify users via the ACL SETUSER " +
		"command and then issue a CONFIG REWRITE (assuming you have a Redis configuration file set) in order to store users in the Redis configuration."
)

// aclHandler runs a subcommand of ACL. args are those after its name.
type aclHandler func(c Client, w *resp.Writer, users *acl.Users, args [][]byte)

func (h commands) aclCommand() command.Spec[Handler] {
	const (
		plain = command.NoScript | command.Anytime
		admin = plain | command.Admin
	)
	sub := func(name string, arity int, flags command.Flags, run aclHandler, syntax, summary string) command.Spec[Handler] {
		handler := func(c Client, args [][]byte) {
			w := &c.Session().Out
			if arity == -2 && len(args) > 3 { // these take one argument at most
				w.Errorf("ERR unknown subcommand or wrong number of arguments for '%s'. Try ACL HELP.", args[1])
				return
			}
			run(c, w, h.host.Users(), args[2:])
		}
		return command.Spec[Handler]{Name: name, Arity: arity, Flags: flags, Handler: handler, Syntax: syntax, Summary: summary}
	}
	return command.Spec[Handler]{Name: "acl", Arity: -2, Summary: "Manage users.", Subcommands: []command.Spec[Handler]{
		sub("cat", -2, plain, categories, "[<category>]", "List the categories, or the commands in one."),
		sub("deluser", -3, admin, h.revoking(deleteUsers), "<user> [<user> ...]", "Delete users, and close their connections."),
		sub("dryrun", -4, admin, dryRun, "<user> <command> [<arg> ...]", "Say whether a user may make a call."),
		sub("genpass", -2, plain, generatePassword, "[<bits>]", "Make a random password."),
		sub("getuser", 3, admin, getUser, "<user>", "Describe a user."),
		sub("list", 2, admin, listUsers((*acl.User).Line), "", "Describe the users as lines of a file."),
		sub("load", 2, admin, h.revoking(withFile((*acl.Users).Load)), "", "Replace the users by those of the ACL file."),
		sub("log", -2, admin, showLog, "[<count> | RESET]", "Show or forget the latest denials."),
		sub("save", 2, admin, withFile((*acl.Users).Save), "", "Write the users to the ACL file."),
		sub("setuser", -3, admin, h.revoking(setUser), "<user> [<rule> ...]", "Make or change a user."),
		sub("users", 2, admin, listUsers((*acl.User).String), "", "List the users' names."),
		sub("whoami", 2, plain, whoAmI, "", "Return this connection's user."),
	}}
}

// revoking closes the connections that a change leaves without a user, or with
// a subscription that is no longer allowed.
func (h commands) revoking(change aclHandler) aclHandler {
	return func(c Client, w *resp.Writer, users *acl.Users, args [][]byte) {
		change(c, w, users, args)
		for _, other := range slices.Collect(h.host.Clients()) {
			if user := other.Session().User; user.Deleted() || !user.Unrestricted() && !other.SubscribedWithin(user.MayHear) {
				other.Kill()
			}
		}
	}
}

func setUser(_ Client, w *resp.Writer, users *acl.Users, args [][]byte) {
	rules := make([]string, len(args)-1)
	for i := range rules {
		rules[i] = string(args[i+1])
	}
	err := users.Set(string(args[0]), rules)
	if fault, ok := errors.AsType[*acl.RuleError](err); ok {
		w.Error(fault.Reply())
	} else {
		replyDone(w, err)
	}
}

func replyDone(w *resp.Writer, err error) {
	if err != nil {
		w.Error("ERR " + err.Error())
	} else {
		w.OK()
	}
}

func deleteUsers(_ Client, w *resp.Writer, users *acl.Users, names [][]byte) {
	if slices.ContainsFunc(names, func(name []byte) bool { return string(name) == acl.DefaultUser }) {
		w.Error("ERR The 'default' user cannot be removed")
		return
	}
	var deleted int64
	for _, name := range names {
		if users.Delete(string(name)) {
			deleted++
		}
	}
	w.Int(deleted)
}

func getUser(_ Client, w *resp.Writer, users *acl.Users, args [][]byte) {
	if user := users.Get(string(args[0])); user != nil {
		user.Write(w)
	} else {
		w.Null()
	}
}

func listUsers(show func(*acl.User) string) aclHandler {
	return func(_ Client, w *resp.Writer, users *acl.Users, _ [][]byte) {
		all := users.All()
		w.Array(len(all))
		for _, user := range all {
			w.BulkString(show(user))
		}
	}
}

func withFile(use func(*acl.Users) error) aclHandler {
	return func(_ Client, w *resp.Writer, users *acl.Users, _ [][]byte) {
		if users.HasFile() {
			replyDone(w, use(users))
		} else {
			w.Error(noFileError)
		}
	}
}

func whoAmI(c Client, w *resp.Writer, _ *acl.Users, _ [][]byte) {
	w.BulkString(c.Session().User.String())
}

func categories(_ Client, w *resp.Writer, users *acl.Users, args [][]byte) {
	if len(args) == 0 {
		w.Strings(command.CategoryNames()...)
	} else if names, known := users.Commands().InCategory(string(args[0])); known {
		w.Strings(names...)
	} else {
		w.Errorf("ERR Unknown category '%s'", command.Quoted(args[0]))
	}
}

func generatePassword(_ Client, w *resp.Writer, _ *acl.Users, args [][]byte) {
	switch bits, ok := optionalInt(args, defaultPassBits); {
	case !ok:
		w.Error(command.NotAnInteger)
	case bits < 1 || bits > maxPassBits:
		w.Errorf("ERR ACL GENPASS argument must be the number of bits for the output password, a positive number up to %d", maxPassBits)
	default:
		random := make([]byte, (bits+7)/8)
		rand.Read(random)
		w.BulkString(hex.EncodeToString(random)[:(bits+3)/4])
	}
}

func optionalInt(args [][]byte, otherwise int64) (int64, bool) {
	if len(args) == 0 {
		return otherwise, true
	}
	return resp.ParseInt(args[0])
}

func showLog(_ Client, w *resp.Writer, users *acl.Users, args [][]byte) {
	switch count, ok := optionalInt(args, defaultLogEntries); {
	case ok:
		users.Log.Write(w, count, time.Now())
	case command.Is(args[0], "reset"):
		users.Log.Reset()
		w.OK()
	default:
		w.Error(command.NotAnInteger)
	}
}

func dryRun(_ Client, w *resp.Writer, users *acl.Users, args [][]byte) {
	user, call := users.Get(string(args[0])), args[1:]
	switch id, err := users.Commands().Resolve(call); {
	case user == nil:
		w.Errorf("ERR User '%s' not found", command.Quoted(args[0]))
	case err != nil && strings.HasPrefix(err.Error(), "ERR unknown"):
		w.Errorf("ERR Command '%s' not found", command.Quoted(call[0]))
	case err != nil:
		w.Error(err.Error())
	case user.Allows(id, call):
		w.OK()
	default:
		w.BulkString(user.Check(id, call).Explain())
	}
}
