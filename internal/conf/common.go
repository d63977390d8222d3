package conf

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/picket-ha/picket/internal/logging"
	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/internal/tlsconf"
)

// maxBinds is Redis's limit on the addresses of one "bind" line.
const maxBinds = 16

// Common is what the server and the sentinel configure in the same way.
type Common struct {
	Port int
	// Bind lists addresses as Redis writes them: "*" and "::*" are wildcards,
	// and a leading "-" marks one that may be missing from the host.
	Bind []string
	// Dir is absolute. The process does not change to it: use [Common.Path].
	Dir       string
	PIDFile   string
	Daemonize bool

	LogFile   string
	LogLevel  logging.Level
	LogFormat logging.Format

	ProtectedMode bool
	RequirePass   string
	MaxClients    int
	Timeout       time.Duration // for an idle client; zero is none
	TCPKeepAlive  time.Duration // zero is none

	ACL    ACL
	TLS    TLS
	Socket Socket
	HTTP   HTTP
}

// DefaultCommon returns the defaults of a program that listens on port.
func DefaultCommon(port int) Common {
	dir, err := os.Getwd()
	if err != nil {
		dir = "."
	}
	return Common{
		Port:          port,
		Bind:          []string{"*", "-::*"},
		Dir:           dir,
		LogLevel:      logging.Notice,
		LogFormat:     logging.Text,
		ProtectedMode: true,
		MaxClients:    10_000,
		TCPKeepAlive:  300 * time.Second,
		ACL:           ACL{PubSubDefault: NoChannels, LogLength: 128},
		TLS:           TLS{Options: tlsconf.Options{AuthClients: tlsconf.Required}},
		HTTP:          HTTP{TLS: true},
	}
}

// Table returns the common directives, bound to c. They include the directives
// of Redis and Valkey that neither program honours, so put it after the
// program's own.
func (c *Common) Table() Table {
	return slices.Concat(Table{
		{Name: "port", Fixed: true, Value: Int(&c.Port, 0, math.MaxUint16)},
		{Name: "bind", Fixed: true, Value: binds(&c.Bind)},
		{Name: "dir", Fixed: true, Value: Checked(&c.Dir, directory)},
		{Name: "pidfile", Fixed: true, Value: String(&c.PIDFile)},
		{Name: "daemonize", Fixed: true, Value: Bool(&c.Daemonize)},
		{Name: "logfile", Fixed: true, Value: String(&c.LogFile)},
		{Name: "loglevel", Value: LogLevel(&c.LogLevel)},
		{Name: "log-format", Fixed: true, Value: Checked((*string)(&c.LogFormat), logFormat)},
		{Name: "protected-mode", Value: Bool(&c.ProtectedMode)},
		{Name: "requirepass", Value: String(&c.RequirePass)},
		{Name: "maxclients", Value: Int(&c.MaxClients, 1, math.MaxInt32)},
		{Name: "timeout", Value: Duration(&c.Timeout, time.Second, 0, math.MaxInt32)},
		{Name: "tcp-keepalive", Value: Duration(&c.TCPKeepAlive, time.Second, 0, math.MaxInt32)},
	}, c.securityTable(), c.HTTP.table(), Ignore(tuning...))
}

// Path resolves a file name against Dir. An empty name stays empty.
func (c *Common) Path(name string) string { return under(c.Dir, name) }

// OpenLog returns the log that c describes.
func (c *Common) OpenLog(stdout io.Writer) (*logging.Log, error) {
	return logging.Open(logging.Options{Level: c.LogLevel, Format: c.LogFormat, File: c.Path(c.LogFile)}, stdout)
}

// LogLevel takes one of Redis's log levels.
func LogLevel(p *logging.Level) Value {
	return Enum(p, logging.Debug, logging.Verbose, logging.Notice, logging.Warning, logging.Nothing)
}

// logFormat also takes the names that Valkey has for its formats of text.
func logFormat(s string) (string, error) {
	format, err := ParseEnum(s, logging.Text, logging.JSON, "legacy", "logfmt")
	if format != logging.JSON {
		format = logging.Text
	}
	return string(format), err
}

func binds(p *[]string) Value {
	return Value{
		Words: true,
		Get:   func() []string { return *p },
		Set: func(args []string) error {
			switch {
			case len(args) > maxBinds:
				return fmt.Errorf("more than %d addresses", maxBinds)
			case slices.ContainsFunc(args, func(a string) bool { return resp.Quote(a) != a }):
				return errors.New("an address is empty, or holds a space or a special character")
			case slices.ContainsFunc(args, func(a string) bool { return a[0] == '#' }):
				return ErrArity
			}
			*p = args
			return nil
		},
	}
}

func directory(path string) (string, error) {
	info, err := os.Stat(path)
	if err != nil {
		return "", err
	}
	if !info.IsDir() {
		return "", fmt.Errorf("%q is not a directory", path)
	}
	return filepath.Abs(path)
}
