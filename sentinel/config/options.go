package config

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"os/exec"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/picket-ha/picket/internal/conf"
	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/notify"
)

// maxMillis keeps small multiples of a timeout within a Duration. It is years.
const maxMillis = 1 << 38

// Options is all that can be set for one group.
type Options struct {
	// Settings are the same on every sentinel.
	Settings group.Settings
	Local    Local
}

// Local is what a sentinel keeps to itself about a group.
type Local struct {
	// Scripts have absolute paths.
	Scripts notify.Scripts `json:"scripts,omitzero"`
	// Renamed maps a command, in upper case, to the name that the group's nodes
	// know it by. It is replaced, never edited, so copies may share it.
	Renamed map[string]string `json:"renamed,omitempty"`
}

// option is a row of the table that serves the file and SENTINEL SET.
type option struct {
	name, alias string
	// syntax has a word for each argument.
	syntax string
	value  func(*Options) conf.Value
	// script takes a program's path. secret hides the last argument, and
	// unused is accepted without effect.
	script, secret, unused bool
}

var options = []option{
	{name: "quorum", syntax: "COUNT", value: func(o *Options) conf.Value { return count(&o.Settings.Quorum) }},
	{name: "down-after-milliseconds", syntax: "MS", value: func(o *Options) conf.Value { return millis(&o.Settings.DownAfter, 1) }},
	{name: "failover-timeout", syntax: "MS", value: func(o *Options) conf.Value { return millis(&o.Settings.FailoverTimeout, 1) }},
	{name: "parallel-syncs", syntax: "COUNT", value: func(o *Options) conf.Value { return count(&o.Settings.ParallelSyncs) }},
	{name: "failover-on-crash", syntax: "yes|no", value: func(o *Options) conf.Value { return conf.Bool(&o.Settings.FailoverOnCrash) }},
	{name: "durability", syntax: "sync|async", value: durability},
	{name: "auth-user", syntax: "USER", value: func(o *Options) conf.Value { return text(&o.Settings.AuthUser) }},
	{name: "auth-pass", syntax: "PASSWORD", secret: true, value: func(o *Options) conf.Value { return text(&o.Settings.AuthPass) }},
	{name: "notification-script", syntax: "PATH", script: true, value: func(o *Options) conf.Value { return text(&o.Local.Scripts.Notification) }},
	{name: "client-reconfig-script", syntax: "PATH", script: true, value: func(o *Options) conf.Value { return text(&o.Local.Scripts.ClientReconfig) }},
	// A command is renamed to keep it from those who do not know the new name.
	{name: "rename-command", syntax: "COMMAND NEW-NAME", secret: true, value: renaming},
	// picket judges every restart of a master by its data, not by a period.
	{name: "master-reboot-down-after-period", alias: "primary-reboot-down-after-period", syntax: "MS", unused: true,
		value: func(*Options) conf.Value { return millis(new(time.Duration), 0) }},
}

// OptionHelp describes an option of SENTINEL SET.
type OptionHelp struct {
	Name, Syntax string
	// Local says that each sentinel has a value of its own.
	Local bool
}

// Settable lists the options that have an effect.
func Settable() (list []OptionHelp) {
	for _, o := range options {
		if !o.unused {
			list = append(list, OptionHelp{o.name, o.syntax, o.script || o.name == "rename-command"})
		}
	}
	return list
}

func count(p *int) conf.Value { return conf.Int(p, 1, math.MaxInt32) }

func millis(p *time.Duration, least int64) conf.Value {
	return conf.Duration(p, time.Millisecond, least, maxMillis)
}

// text takes only what survives being stored as JSON.
func text(p *string) conf.Value {
	return conf.Checked(p, func(s string) (string, error) {
		const maxLen = 4096
		if len(s) > maxLen || !utf8.ValidString(s) {
			return "", fmt.Errorf("want UTF-8 text of at most %d bytes", maxLen)
		}
		return s, nil
	})
}

func durability(o *Options) conf.Value {
	return conf.Value{Set: func(args []string) error {
		d, err := conf.ParseEnum(args[0], group.Sync, group.Async)
		if err == nil {
			o.Settings.Async = d == group.Async
		}
		return err
	}}
}

func renaming(o *Options) conf.Value {
	return conf.Value{Set: func(args []string) error {
		if slices.Contains(args, "") {
			return errors.New("a command's name cannot be empty")
		}
		from, to := strings.ToUpper(args[0]), args[1]
		renamed := map[string]string{}
		maps.Copy(renamed, o.Local.Renamed)
		if renamed[from] = to; strings.EqualFold(from, to) {
			delete(renamed, from)
		}
		o.Local.Renamed = renamed
		return nil
	}}
}

// Change is a checked new value for one option.
type Change struct {
	option option
	args   []string
}

var errNotExecutable = errors.New("the script does not exist, or is not executable")

// parse checks args, of which there are as many as the option takes. path
// resolves a script's name.
func (opt option) parse(args []string, path func(string) string) (Change, error) {
	if opt.script && args[0] != "" {
		args = []string{path(args[0])}
		if _, err := exec.LookPath(args[0]); err != nil {
			return Change{}, errNotExecutable
		}
	}
	return Change{opt, args}, opt.value(new(Options)).Set(args)
}

// Apply makes the change. It does no I/O, and is safe to repeat.
func (c Change) Apply(o *Options) {
	_ = c.option.value(o).Set(c.args) // parse has seen it succeed
}

// String returns the option and its value as the +set event shows them, with
// a secret hidden.
func (c Change) String() string {
	words := []string{c.option.name}
	for _, arg := range c.args {
		words = append(words, resp.Quote(arg))
	}
	if c.option.secret {
		words[len(words)-1] = "******"
	}
	return strings.Join(words, " ")
}

// Refusal is why a command's arguments were not accepted, in Sentinel's words.
// It may repeat them, so it is for the client that sent them and for no log.
type Refusal string

func (r Refusal) Error() string { return string(r) }

func refuse(format string, args ...any) error { return Refusal(fmt.Sprintf(format, args...)) }

// ParseSet checks the arguments of SENTINEL SET that follow the master's name.
// An error is a [Refusal].
func (c *Config) ParseSet(args []string) ([]Change, error) {
	var changes []Change
	for len(args) > 0 {
		name := strings.ToLower(args[0])
		i := slices.IndexFunc(options, func(o option) bool { return name != "" && (o.name == name || o.alias == name) })
		if i < 0 || len(args) <= len(strings.Fields(options[i].syntax)) {
			return nil, refuse("Unknown option or number of arguments for SENTINEL SET '%s'", args[0])
		}
		opt := options[i]
		end := 1 + len(strings.Fields(opt.syntax))
		if opt.script && c.DenyScriptsReconfig {
			return nil, refuse("Reconfiguration of scripts path is denied for security reasons. " +
				"Check the deny-scripts-reconfig configuration directive in your Sentinel configuration")
		}
		change, err := opt.parse(args[1:end], c.Path)
		if err != nil {
			return nil, opt.refusal(args[:end])
		}
		changes, args = append(changes, change), args[end:]
	}
	return changes, nil
}

func (opt option) refusal(args []string) error {
	value := args[1]
	switch {
	case opt.name == "notification-script":
		return refuse("Notification script seems non existing or non executable")
	case opt.script:
		return refuse("Client reconfiguration script seems non existing or non executable")
	case opt.secret:
		value = ""
	}
	return refuse("Invalid argument '%s' for SENTINEL SET '%s'", value, args[0])
}
