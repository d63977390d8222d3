package session

import (
	"crypto/sha256"
	"crypto/subtle"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/internal/resp"
)

// DefaultUser is who a connection is until it says otherwise.
const DefaultUser = "default"

// NoAuthError answers a command that lacks [command.NoAuth], on a connection
// that is not [Session.Admitted].
const NoAuthError = "NOAUTH Authentication required."

// Authenticator decides who may use a connection.
type Authenticator interface {
	// Open reports whether the default user needs no password.
	Open() bool
	// Check reports whether password is one of user's.
	Check(user, password []byte) bool
}

// Password is requirepass: the default user is the only one, and an empty
// password leaves it open.
type Password string

// Open implements [Authenticator].
func (p Password) Open() bool { return p == "" }

// Check implements [Authenticator]. It compares digests, so that its time
// reveals neither the content nor the length of the password.
func (p Password) Check(user, password []byte) bool {
	want, got := sha256.Sum256([]byte(p)), sha256.Sum256(password)
	return (p.Open() || subtle.ConstantTimeCompare(want[:], got[:]) == 1) && string(user) == DefaultUser
}

// Admitted reports whether the session may run commands.
func (s *Session) Admitted(auth Authenticator) bool { return s.Authenticated || auth.Open() }

// logIn authenticates the session, or writes why not.
func (s *Session) logIn(auth Authenticator, user, password []byte) bool {
	if !auth.Check(user, password) {
		s.Out.Error("WRONGPASS invalid username-password pair or user is disabled.")
		return false
	}
	s.User, s.Authenticated = string(user), true
	return true
}

func (h commands) auth(c Client, args [][]byte) {
	s, auth := c.Session(), h.host.Authenticator()
	user := []byte(DefaultUser)
	switch {
	case len(args) > 3:
		s.Out.Error(command.SyntaxError)
		return
	case len(args) == 3:
		user = args[1]
	case auth.Open():
		s.Out.Error("ERR AUTH <password> called without any password configured for the default user. Are you sure your configuration is correct?")
		return
	}
	if s.logIn(auth, user, args[len(args)-1]) {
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
	s, auth := c.Session(), h.host.Authenticator()
	req, problem := parseHello(s, args)
	switch {
	case problem != "":
		s.Out.Error(problem)
	case req.credentials != nil && !s.logIn(auth, req.credentials[0], req.credentials[1]):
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
