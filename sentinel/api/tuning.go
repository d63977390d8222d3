package api

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/internal/glob"
	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/notify"
	"github.com/picket-ha/picket/sentinel/config"
)

func (s *Server) tunings() []spec {
	return []spec{
		{Name: "config", Arity: -4, Flags: admin, Handler: s.configure, Syntax: "GET <pattern> ... | SET <name> <value> ...", Summary: "Read or change this sentinel's own settings."},
		{Name: "debug", Arity: -2, Flags: admin, Handler: s.debug, Syntax: "[<timer> <milliseconds> ...]", Summary: "Read or change timers, until the next start."},
		{Name: "simulate-failure", Arity: -3, Flags: admin, Handler: simulateFailure, Syntax: "<failure> ...", Summary: "Refused: use picket chaos."},
	}
}

func (s *Server) configure(c *client, args [][]byte) {
	switch {
	case command.Is(args[2], "get"):
		pairs := s.backend.Self().Globals.Get(func(name string) bool {
			return slices.ContainsFunc(args[3:], func(pattern []byte) bool { return glob.MatchFold(pattern, []byte(name)) })
		})
		c.reply.Map(len(pairs))
		for _, p := range pairs {
			c.reply.BulkString(p.Name)
			c.reply.BulkString(p.Value)
		}
	case command.Is(args[2], "set") && len(args) >= 5:
		change(s.setGlobals)(c, args)
	default:
		c.reply.Error("ERR Only SENTINEL CONFIG GET <param> [<param> <param> ...] / SET <param> <value> [<param> <value> ...] are supported.")
	}
}

func (s *Server) setGlobals(ctx context.Context, args [][]byte) error {
	s.tuneMu.Lock()
	defer s.tuneMu.Unlock()
	globals, err := s.backend.Self().Globals.With(texts(args[1:]))
	if err != nil {
		return err
	}
	return s.backend.SetGlobals(ctx, globals)
}

// timers are what SENTINEL DEBUG sets.
type timers struct {
	// defaults are for the groups that SENTINEL MONITOR adds.
	defaults group.Settings
	scripts  notify.Timing
}

type namedTimer struct {
	name  string
	value *time.Duration
}

func (t *timers) named() []namedTimer {
	return []namedTimer{
		{"default-down-after", &t.defaults.DownAfter},
		{"default-failover-timeout", &t.defaults.FailoverTimeout},
		{"script-max-runtime", &t.scripts.MaxRuntime},
		{"script-retry-delay", &t.scripts.RetryDelay},
	}
}

// absentTimers pace Sentinel's polling and elections, which picket does not
// have. Test suites shorten them, so they are accepted.
var absentTimers = strings.Fields(`info-period ping-period ask-period publish-period tilt-trigger tilt-period
	slave-reconf-timeout min-link-reconnect-period election-timeout`)

func (s *Server) defaultSettings(quorum int) group.Settings {
	s.tuneMu.Lock()
	defer s.tuneMu.Unlock()
	settings := s.defaults
	settings.Quorum = quorum
	return settings
}

func (s *Server) debug(c *client, args [][]byte) {
	s.tuneMu.Lock()
	defer s.tuneMu.Unlock()
	t := timers{s.defaults, s.notifier.Timing()}
	if len(args) == 2 {
		e := newEntries(&c.reply)
		for _, timer := range t.named() {
			e.number(strings.ToUpper(timer.name), timer.value.Milliseconds())
		}
		e.end()
		return
	}
	err := t.set(args[2:])
	if err == nil {
		s.defaults = t.defaults
		s.notifier.SetTiming(t.scripts)
	}
	c.conclude(err)
}

func (t *timers) set(args [][]byte) error {
	named := t.named()
	for ; len(args) > 0; args = args[2:] {
		name := strings.ToLower(string(args[0]))
		i := slices.IndexFunc(named, func(n namedTimer) bool { return n.name == name })
		if len(args) < 2 || i < 0 && !slices.Contains(absentTimers, name) {
			return config.Refusal(fmt.Sprintf("Unknown option or number of arguments for SENTINEL DEBUG '%s'", args[0]))
		}
		millis, ok := resp.ParseInt(args[1])
		if !ok || millis < 1 || millis > math.MaxInt32 {
			return config.Refusal(fmt.Sprintf("Invalid argument '%s' for SENTINEL DEBUG '%s'", args[1], args[0]))
		}
		if i >= 0 {
			*named[i].value = time.Duration(millis) * time.Millisecond
		}
	}
	return nil
}

func simulateFailure(c *client, args [][]byte) {
	if command.Is(args[2], "help") {
		c.reply.Array(0)
		return
	}
	c.reply.Error("ERR picket does not crash itself on request: 'picket chaos' kills the leader of a local group")
}
