package conf

import (
	"cmp"
	"errors"
	"io/fs"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/rs/zerolog"

	"github.com/picket-ha/picket/internal/tlsconf"
)

// The values of acl-pubsub-default.
const (
	AllChannels = "allchannels"
	NoChannels  = "resetchannels"
)

// ACL is the settings of access control. Its lines name commands, so they are
// judged later, against the program's command table.
type ACL struct {
	Users         []Line
	Renames       []Line // of rename-command, with two arguments each
	File          string
	PubSubDefault string
	LogLength     int
}

// TLS is the settings of TLS.
type TLS struct {
	// Options names files as they were given: see [Common.TLSOptions].
	tlsconf.Options
	Port int
	// Replication secures the connections that the process opens.
	Replication bool
	// Store is set by [Common.OpenTLS] if TLS is in use, and shared by copies.
	Store *tlsconf.Store
}

// Socket is the settings of the Unix socket.
type Socket struct {
	Path  string
	Mode  fs.FileMode // zero leaves it to the umask
	Group string
}

func (c *Common) securityTable() Table {
	t := &c.TLS
	return Table{
		{Name: "user", Each: collect(&c.ACL.Users, 1, math.MaxInt), Lines: func() []Line { return c.ACL.Users }},
		{Name: "rename-command", Each: collect(&c.ACL.Renames, 2, 2)},
		{Name: "aclfile", Fixed: true, Value: String(&c.ACL.File)},
		{Name: "acl-pubsub-default", Value: Enum(&c.ACL.PubSubDefault, AllChannels, NoChannels)},
		{Name: "acllog-max-len", Value: Int(&c.ACL.LogLength, 0, math.MaxInt32)},

		{Name: "tls-port", Fixed: true, Value: Int(&t.Port, 0, math.MaxUint16)},
		{Name: "tls-replication", Fixed: true, Value: Bool(&t.Replication)},
		{Name: "tls-cert-file", Value: String(&t.CertFile)},
		{Name: "tls-key-file", Value: String(&t.KeyFile)},
		{Name: "tls-client-cert-file", Value: String(&t.ClientCertFile)},
		{Name: "tls-client-key-file", Value: String(&t.ClientKeyFile)},
		{Name: "tls-ca-cert-file", Value: String(&t.CAFile)},
		{Name: "tls-ca-cert-dir", Value: String(&t.CADir)},
		{Name: "tls-auth-clients", Value: Enum(&t.AuthClients, tlsconf.Unasked, tlsconf.Required, tlsconf.Optional)},
		{Name: "tls-protocols", Value: Checked(&t.Protocols, func(s string) (string, error) {
			_, _, err := tlsconf.ParseProtocols(s)
			return s, err
		})},
		Refuse("tls-auth-clients-user", "logging in by certificate is not supported", "off"),

		{Name: "unixsocket", Fixed: true, Value: String(&c.Socket.Path)},
		{Name: "unixsocketgroup", Fixed: true, Value: String(&c.Socket.Group)},
		{Name: "unixsocketperm", Fixed: true, Value: Scalar(&c.Socket.Mode, parseMode, func(m fs.FileMode) string {
			return strconv.FormatUint(uint64(m), 8)
		})},
	}
}

func collect(lines *[]Line, least, most int) func(Line) error {
	return func(l Line) error {
		if len(l.Args) < least || len(l.Args) > most {
			return ErrArity
		}
		*lines = append(*lines, l)
		return nil
	}
}

func parseMode(s string) (fs.FileMode, error) {
	mode, err := strconv.ParseUint(s, 8, 32)
	if err != nil || mode > uint64(fs.ModePerm) {
		return 0, errors.New("argument must be an octal mode from 0 to 777")
	}
	return fs.FileMode(mode), nil
}

// Check judges what depends on several lines. Call it after [Table.Apply].
func (c *Common) Check(src *Source) error {
	t := &c.TLS
	switch {
	case c.ACL.File != "" && len(c.ACL.Users) > 0:
		return c.ACL.Users[0].Fail(errors.New("users are defined either here or in the aclfile, not in both"))
	case c.Port == 0 && t.Port == 0 && c.Socket.Path == "":
		return src.Blame("port", errors.New("0 leaves nothing to listen on: set tls-port or unixsocket"))
	case t.Port != 0 && t.Port == c.Port:
		return src.Blame("tls-port", errors.New("it is the same as port: to serve TLS alone, set port 0"))
	case t.Port != 0 && (t.CertFile == "" || t.KeyFile == ""):
		return src.Blame("tls-port", errors.New("it needs tls-cert-file and tls-key-file"))
	case t.CAFile+t.CADir != "":
	case t.Replication:
		return src.Blame("tls-replication", errors.New("it needs tls-ca-cert-file or tls-ca-cert-dir"))
	case t.Port != 0 && t.AuthClients != tlsconf.Unasked:
		return src.Blame("tls-port", errors.New("it needs tls-ca-cert-file or tls-ca-cert-dir, unless tls-auth-clients is no"))
	}
	return nil
}

// TLSOptions returns the options with their files resolved against Dir.
func (c *Common) TLSOptions() tlsconf.Options {
	o := c.TLS.Options
	for _, path := range []*string{&o.CertFile, &o.KeyFile, &o.ClientCertFile, &o.ClientKeyFile, &o.CAFile, &o.CADir} {
		*path = c.Path(*path)
	}
	return o
}

// OpenTLS reads the certificates, if TLS is in use.
func (c *Common) OpenTLS(log zerolog.Logger) (err error) {
	if c.TLS.Port != 0 || c.TLS.Replication {
		c.TLS.Store, err = tlsconf.Open(c.TLSOptions(), log)
	}
	return err
}

// ReloadTLS puts changed settings to use. After an error the old ones hold.
func (c *Common) ReloadTLS() error {
	err := c.Check(new(Source))
	if err == nil && c.TLS.Store != nil {
		err = c.TLS.Store.Configure(c.TLSOptions())
	}
	return err
}

// Outgoing returns the store for connections to data nodes, or nil if those are
// plain.
func (t *TLS) Outgoing() *tlsconf.Store {
	if t.Replication {
		return t.Store
	}
	return nil
}

// MainPort is the port by which the process is known: in INFO, and in the names
// of its state files.
func (c *Common) MainPort() int { return cmp.Or(c.Port, c.TLS.Port) }

// ServicePort is the port that the process announces to its peers.
func (c *Common) ServicePort() int {
	if c.TLS.Replication {
		return cmp.Or(c.TLS.Port, c.Port)
	}
	return c.MainPort()
}

// IsSecret reports whether the value of a directive must not be shown.
func IsSecret(name string) bool {
	return slices.Contains([]string{"requirepass", "masterauth", "primaryauth", "tls-key-file-pass", "tls-client-key-file-pass"}, strings.ToLower(name))
}
