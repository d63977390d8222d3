package session

import (
	"github.com/picket-ha/picket/internal/acl"
	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/internal/resp"
)

// NoAuthError answers a command that lacks [command.NoAuth], on a connection
// that is not [Session.Admitted].
const NoAuthError = "NOAUTH Authentication required."

// Admitted reports whether the session may run commands.
func (s *Session) Admitted(users *acl.Users) bool { return s.Authenticated || users.Open() }

// logIn authenticates the session of c, or writes why not. via names the command.
func logIn(c Client, users *acl.Users, name, password, via []byte) bool {
	s := c.Session()
	user, denial := users.LogIn(name, password)
	if user == nil {
		denial.Object = string(via)
		logDenial(users, c, denial, acl.TopLevel)
		s.Out.Error("WRONGPASS invalid username-password pair or user is disabled.")
		return false
	}
	s.User, s.Authenticated, s.Proved = user, true, user.NeedsPassword()
	return true
}

func (h commands) auth(c Client, args [][]byte) {
	s, auth := c.Session(), h.host.Users()
	user := []byte(acl.DefaultUser)
	switch {
	case len(args) > 3:
		s.Out.Error(command.SyntaxError)
		return
	case len(args) == 3:
		user = args[1]
	case !auth.Default().NeedsPassword():
		s.Out.Error("ERR AUTH <password> called without any password configured for the default user. Are you sure your configuration is correct?")
		return
	}
	if logIn(c, auth, user, args[len(args)-1], args[0]) {
		s.Out.OK()
	}
}

type helloRequest struct {
	resp3       bool
	credentials [][]byte
	name        string
}

// parseHello returns the request, or the error to reply with.
func parseHello(s *Session, args [][]byte) (req helloRequest, problem string) {
	req = helloRequest{resp3: s.Out.RESP3, name: s.Name}
	if len(args) == 1 {
		return req, ""
	}
	version, ok := resp.ParseInt(args[1])
	if !ok {
		return req, "ERR Protocol version is not an integer or out of range"
	}
	if version != 2 && version != 3 {
		return req, "NOPROTO unsupported protocol version"
	}
	req.resp3 = version == 3
	for rest := args[2:]; len(rest) > 0; {
		switch {
		case command.Is(rest[0], "auth") && len(rest) >= 3:
			req.credentials, rest = rest[1:3], rest[3:]
		case command.Is(rest[0], "setname") && len(rest) >= 2:
			if !isWord(rest[1]) {
				return req, badName
			}
			req.name, rest = string(rest[1]), rest[2:]
		default:
			return req, "ERR Syntax error in HELLO option '" + command.Quoted(rest[0]) + "'"
		}
	}
	return req, ""
}

func (h commands) hello(c Client, args [][]byte) {
	s, auth := c.Session(), h.host.Users()
	req, problem := parseHello(s, args)
	switch {
	case problem != "":
		s.Out.Error(problem)
	case req.credentials != nil && !logIn(c, auth, req.credentials[0], req.credentials[1], args[0]):
	case !s.Admitted(auth):
		s.Out.Error("NOAUTH HELLO must be called with the client already authenticated, otherwise the " +
			"HELLO <proto> AUTH <user> <pass> option can be used to authenticate the client and select the RESP protocol version at the same time")
	default:
		s.Name, s.Out.RESP3 = req.name, req.resp3
		s.greet(h.host.Identity())
	}
}

func (s *Session) greet(id Identity) {
	w := &s.Out
	text := func(field, value string) {
		w.BulkString(field)
		w.BulkString(value)
	}
	w.Map(6 + min(len(id.Role), 1))
	text("server", "redis")
	text("version", id.Version)
	w.BulkString("proto")
	w.Int(int64(w.Protocol()))
	w.BulkString("id")
	w.Int(s.ID)
	text("mode", id.Mode)
	if id.Role != "" {
		text("role", id.Role)
	}
	w.BulkString("modules")
	w.Array(0)
}
