package session

import (
	"net/netip"

	"github.com/picket-ha/picket/internal/acl"
	"github.com/picket-ha/picket/internal/command"
)

// Errors for a connection that is turned away as it is accepted.
const (
	// ProtectedError goes to a [Stranger].
	ProtectedError = "DENIED picket is running in protected mode: no password is set, so it accepts connections only from the " +
		"loopback interface. To accept others, set a password with 'requirepass'. If the network is trusted, you may instead set " +
		"'protected-mode no' in the config file, or start with '--protected-mode no'."
	// MaxClientsError goes to a connection past maxclients.
	MaxClientsError = "ERR max number of clients reached"
)

// Stranger reports whether protected mode applies to a connection from remote:
// the mode is on, no password is set, and remote is not a loopback address.
func Stranger(protectedMode bool, auth *acl.Users, remote netip.Addr) bool {
	return protectedMode && auth.Open() && !remote.Unmap().IsLoopback()
}

// LooksLikeHTTP reports whether an unknown command is a line of an HTTP request.
// Its connection must be closed at once: a web page can make a browser post to a
// loopback port, and the body's lines would run as inline commands.
func LooksLikeHTTP(name []byte) bool { return command.Is(name, "post") || command.Is(name, "host:") }
