// Package session is what a client's connection is to both the data server and
// the sentinel: its identity, protocol and authentication, the commands that
// manage those, and the rules on where to listen and whom to let in.
//
// Nothing here locks. A command may read any session of its host, so the host
// runs one command at a time.
package session

import (
	"iter"
	"time"

	"github.com/picket-ha/picket/internal/acl"
	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/internal/resp"
)

// Session is the state of one connection.
type Session struct {
	ID int64
	// Addr and LocalAddr are the two ends, as "host:port".
	Addr, LocalAddr string
	Created         time.Time
	// Out takes the replies, and knows the protocol's version.
	Out resp.Writer

	Name, LibName, LibVersion string
	User                      *acl.User
	// Proved says that the user was authenticated by a password.
	Authenticated, Proved bool

	// LastActive and LastCommand, a full name, are kept by the host.
	LastActive  time.Time
	LastCommand string
}

// New returns the session of a connection that has just been accepted.
func New(id int64, addr, localAddr string, auth *acl.Users, now time.Time) Session {
	s := Session{ID: id, Addr: addr, LocalAddr: localAddr, Created: now, LastActive: now}
	s.Reset(auth)
	return s
}

// Reset does the session's part of RESET.
func (s *Session) Reset(auth *acl.Users) {
	s.Name, s.Out.RESP3 = "", false
	s.User, s.Authenticated, s.Proved = auth.Default(), auth.Open(), false
}

// Host is the server or sentinel that sessions belong to.
type Host interface {
	Users() *acl.Users
	// Identity is asked at each HELLO.
	Identity() Identity
	Clients() iter.Seq[Client]
}

// Identity is what HELLO says about the host.
type Identity struct {
	Version string // of Redis, that the host is compatible with
	Mode    string // "standalone" or "sentinel"
	Role    string // "master" or "replica"; empty for a sentinel
}

// Client is a connection, as its host knows it.
type Client interface {
	Session() *Session
	Details() Details
	// SubscribedWithin reports whether allowed accepts all its subscriptions.
	SubscribedWithin(allowed func(name string, isPattern bool) bool) bool
	// Kill closes the connection. One that is running the command gets its
	// reply first.
	Kill()
}

// Type is the class of a client, by the name that CLIENT KILL TYPE gives it.
type Type string

// The types.
const (
	Normal  Type = "normal"
	PubSub  Type = "pubsub"
	Replica Type = "replica"
	Master  Type = "master"
)

// Details is what CLIENT LIST shows beyond the [Session].
type Details struct {
	Type Type
	// Flags are CLIENT LIST's letters, other than the one for Type.
	Flags                      string
	FD, DB                     int
	Channels, Patterns, Shards int
	InMulti                    bool
	Queued, Watched            int
	// Input and Output are the bytes that wait in each direction.
	Input, Output int
	// QueuedBytes is the size of the transaction, and Buffer the room for replies.
	QueuedBytes, Buffer int
	// Redirect is who gets the invalidations, if Tracking is set.
	Tracking bool
	Redirect int64
}

// Handler runs a command for the connection c.
type Handler func(c Client, args [][]byte)

type commands struct{ host Host }

// Commands returns AUTH, HELLO, ACL, ECHO, QUIT and the CLIENT subcommands that
// every host has. A host adds its own in a container of the same name.
func Commands(host Host) []command.Spec[Handler] {
	const (
		plain = command.NoScript | command.Anytime
		entry = plain | command.Fast | command.NoAuth
		admin = plain | command.Admin
	)
	h := commands{host}
	spec := func(name string, arity int, flags command.Flags, handler Handler, syntax, summary string) command.Spec[Handler] {
		return command.Spec[Handler]{Name: name, Arity: arity, Flags: flags, ACL: command.CatConnection, Handler: handler, Syntax: syntax, Summary: summary}
	}
	return []command.Spec[Handler]{
		spec("auth", -2, entry, h.auth, "[<user>] <password>", "Authenticate."),
		spec("hello", -1, entry, h.hello, "[<protocol> [AUTH <user> <password>] [SETNAME <name>]]", "Choose the protocol."),
		spec("echo", 2, command.Anytime|command.Fast, echo, "<message>", "Return the message."),
		spec("quit", -1, entry|command.Subscribed|command.Immediate, quit, "", "Close the connection."),
		h.aclCommand(),
		{Name: "client", Arity: -2, Summary: "Manage connections.", Subcommands: []command.Spec[Handler]{
			spec("id", 2, plain, clientID, "", "Return this connection's id."),
			spec("getname", 2, plain, getName, "", "Return this connection's name."),
			spec("setname", 3, plain, setName, "<name>", "Name this connection."),
			spec("setinfo", 4, plain, setInfo, "(LIB-NAME|LIB-VER) <value>", "Say which library this connection uses."),
			spec("info", 2, plain, clientInfo, "", "Describe this connection."),
			spec("list", -2, admin, h.list, "[<filter> <value> ...]", "Describe connections. The filters are those of KILL."),
			spec("kill", -3, admin, h.kill, "<ip:port> | (ID|TYPE|USER|ADDR|LADDR|MAXAGE|SKIPME) <value> ...", "Close connections."),
		}},
	}
}

func echo(c Client, args [][]byte) { c.Session().Out.Bulk(args[1]) }

func quit(c Client, _ [][]byte) {
	c.Session().Out.OK()
	c.Kill()
}
