package config

import (
	"math"
	"strings"

	"github.com/picket-ha/picket/internal/conf"
	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/logging"
)

// Globals are the settings that SENTINEL CONFIG reads and changes.
type Globals struct {
	// ResolveHostnames lets SENTINEL MONITOR take a host name.
	ResolveHostnames  bool `json:"resolveHostnames"`
	AnnounceHostnames bool `json:"announceHostnames"`
	// AnnounceIP and AnnouncePort, where set, are how peers reach this sentinel.
	AnnounceIP   string `json:"announceIP"`
	AnnouncePort int    `json:"announcePort"`
	// User and Pass are for logging in to peers. Without Pass, requirepass is.
	User     string        `json:"user"`
	Pass     string        `json:"pass"`
	LogLevel logging.Level `json:"logLevel"`
}

// table lists those that a file gives as "sentinel NAME VALUE", in the order of
// SENTINEL CONFIG GET.
func (g *Globals) table() conf.Table {
	return conf.Table{
		{Name: "resolve-hostnames", Value: conf.Bool(&g.ResolveHostnames)},
		{Name: "announce-hostnames", Value: conf.Bool(&g.AnnounceHostnames)},
		{Name: "announce-ip", Value: conf.Checked(&g.AnnounceIP, optionalHost)},
		{Name: "announce-port", Value: conf.Int(&g.AnnouncePort, 0, math.MaxUint16)},
		{Name: "sentinel-user", Value: text(&g.User)},
		{Name: "sentinel-pass", Value: text(&g.Pass)},
	}
}

func (g *Globals) runtimeTable() conf.Table {
	return append(g.table(), conf.Directive{Name: "loglevel", Value: conf.LogLevel(&g.LogLevel)})
}

func optionalHost(s string) (string, error) {
	if s == "" {
		return "", nil
	}
	_, err := group.NewAddr(s, "1")
	return s, err
}

// Get returns the settings whose names match accepts.
func (g Globals) Get(match func(name string) bool) []conf.Pair { return g.runtimeTable().Get(match) }

// With returns g as the arguments of SENTINEL CONFIG SET leave it. An error is
// a [Refusal].
func (g Globals) With(args []string) (Globals, error) {
	t, seen := g.runtimeTable(), map[string]bool{}
	for ; len(args) > 0; args = args[2:] {
		name := strings.ToLower(args[0])
		switch _, known := t.Find(name); {
		case !known:
			return Globals{}, refuse("Invalid argument '%s' to SENTINEL CONFIG SET", args[0])
		case seen[name]:
			return Globals{}, refuse("Duplicate argument '%s' to SENTINEL CONFIG SET", args[0])
		case len(args) < 2:
			return Globals{}, refuse("Missing argument '%s' value", args[0])
		case t.Set(name, args[1]) != nil:
			value := args[1]
			if name == "sentinel-pass" {
				value = "(redacted)"
			}
			return Globals{}, refuse("Invalid value '%s' to SENTINEL CONFIG SET '%s'", value, args[0])
		}
		seen[name] = true
	}
	return g, nil
}
