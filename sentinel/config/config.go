// Package config reads a stock sentinel.conf, as people write it and as Redis
// and Valkey rewrite it. The file is never written.
//
// It also judges what SENTINEL SET and SENTINEL CONFIG SET may change, by the
// tables that serve the file.
package config

import (
	"errors"
	"fmt"
	"io"
	"math"
	"net/url"
	"slices"
	"strings"

	"github.com/picket-ha/picket/internal/conf"
	"github.com/picket-ha/picket/internal/group"
)

// DefaultPort is Sentinel's.
const DefaultPort = 26379

// Config is a sentinel's configuration at start-up.
type Config struct {
	conf.Common
	// File is the absolute path of the config file, or empty without one.
	File    string
	Globals Globals
	// DenyScriptsReconfig keeps SENTINEL SET from naming a script.
	DenyScriptsReconfig bool
	// Peers, if there are any, replace discovery. One may be this sentinel.
	Peers []group.Addr
	// Webhooks may hold secrets anywhere but in their hosts.
	Webhooks []*url.URL
	// Groups are in the order of their "sentinel monitor" lines.
	Groups []*Group

	// MyID and CurrentEpoch are what a stock sentinel left in the file. The
	// epoch is at least that of every group.
	MyID         string
	CurrentEpoch uint64

	// Unused is for the caller to log, once there is a log.
	Unused conf.Unused
}

// Group is a "sentinel monitor" line, with all the lines that refer to it.
type Group struct {
	Name string
	// Seed is only a way in: it need not be the master.
	Seed group.Addr
	Options

	// The rest is what a stock sentinel knew when it last rewrote the file.
	ConfigEpoch    uint64
	LeaderEpoch    uint64
	KnownReplicas  []group.Addr
	KnownSentinels []KnownSentinel
}

// KnownSentinel is a "sentinel known-sentinel" line. Old ones have no ID.
type KnownSentinel struct {
	Addr group.Addr
	ID   string
}

// Load takes the arguments of redis-sentinel, less the program's name, and the
// environment. A fault in a line reads "file:line: cause".
func Load(args []string, stdin io.Reader) (*Config, error) {
	src, err := conf.Read(args, stdin)
	if err != nil {
		return nil, err
	}
	c := &Config{Common: conf.DefaultCommon(DefaultPort), File: src.Path, DenyScriptsReconfig: true}
	groups := groupLines{config: c, byName: map[string]monitored{}}
	if c.Unused, err = slices.Concat(c.table(), groups.table(), c.Table()).Apply(src); err != nil {
		return nil, err
	}
	if err := groups.finish(); err != nil {
		return nil, err
	}
	if err := c.Check(src); err != nil {
		return nil, err
	}
	if c.Port == 0 && (c.TLS.Port == 0 || !c.TLS.Replication) {
		return nil, src.Blame("port", errors.New("0 leaves other sentinels no way in: set tls-port and tls-replication yes"))
	}
	c.Globals.LogLevel = c.LogLevel
	return c, nil
}

func (c *Config) table() conf.Table {
	t := conf.Table{
		{Name: "sentinel deny-scripts-reconfig", Value: conf.Bool(&c.DenyScriptsReconfig)},
		{Name: "sentinel myid", Value: conf.Checked(&c.MyID, parseID)},
		{Name: "sentinel current-epoch", Each: c.currentEpoch},
		{Name: "sentinel peer", Each: c.peer},
		{Name: "sentinel webhook", Each: c.webhook},
	}
	for _, d := range c.Globals.table() {
		d.Name = "sentinel " + d.Name
		t = append(t, d)
	}
	return append(t, conf.Ignore(conf.DataDirectives()...)...)
}

func (c *Config) currentEpoch(l conf.Line) error {
	if len(l.Args) != 1 {
		return conf.ErrArity
	}
	_, err := c.epoch(l.Args[0])
	return err
}

// epoch reads an epoch, and raises the current one to it.
func (c *Config) epoch(s string) (uint64, error) {
	n, err := conf.ParseInt[int64](s, 0, math.MaxInt64)
	c.CurrentEpoch = max(c.CurrentEpoch, uint64(n))
	return uint64(n), err
}

func (c *Config) peer(l conf.Line) error {
	if len(l.Args) != 2 {
		return wantArgs("HOST PORT")
	}
	addr, err := group.NewAddr(l.Args[0], l.Args[1])
	if err == nil {
		c.Peers, err = addOnce(c.Peers, addr)
	}
	return err
}

// webhook never repeats the URL in an error.
func (c *Config) webhook(l conf.Line) error {
	const maxWebhooks = 8
	if len(l.Args) != 1 {
		return wantArgs("URL")
	}
	u, err := url.Parse(l.Args[0])
	switch {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "":
		return errors.New("want a URL that begins with http:// or https://")
	case slices.ContainsFunc(c.Webhooks, func(known *url.URL) bool { return known.String() == u.String() }):
	case len(c.Webhooks) == maxWebhooks:
		return fmt.Errorf("there can be at most %d", maxWebhooks)
	default:
		c.Webhooks = append(c.Webhooks, u)
	}
	return nil
}

func parseID(s string) (string, error) {
	const idLen = 40
	if len(s) != idLen || strings.ContainsFunc(s, func(r rune) bool { return r <= ' ' || r > '~' || r == ',' }) {
		return "", errors.New("a sentinel's id has 40 characters")
	}
	return s, nil
}
