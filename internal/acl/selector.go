package acl

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/picket-ha/picket/internal/command"
)

// blanks are the bytes that would split a word when a user is written out.
const blanks = " \t\n\v\f\r\x00"

// maxRules bounds each list of a user: its passwords, its selectors, and the
// keys, channels and command rules of one selector.
const maxRules = 10_000

// ruleError is the fault of one rule, worded as in Redis.
type ruleError string

func (e ruleError) Error() string { return string(e) }

const (
	errSyntax      ruleError = "Syntax error"
	errUnknown     ruleError = "Unknown command or category name in ACL"
	errFirstArg    ruleError = "Allowing first-arg of a subcommand is not supported"
	errNoPassword  ruleError = "The password you are trying to remove from the user does not exist"
	errHash        ruleError = "The password hash must be exactly 64 characters and contain only lowercase hexadecimal characters"
	errAfterAllKey ruleError = "Adding a pattern after the * pattern (or the 'allkeys' flag) is not valid and does not have any effect. " +
		"Try 'resetkeys' to start with an empty list of patterns"
	errAfterAllChannels ruleError = "Adding a pattern after the * pattern (or the 'allchannels' flag) is not valid and does not have any effect. " +
		"Try 'resetchannels' to start with an empty list of channels"
)

var (
	errTooMany   = errors.New("a user has at most 10000 rules of one kind")
	errDatabases = errors.New("permissions by database are not supported")
)

// selector is one set of permissions. A command must fit a single selector with
// all its keys and channels.
type selector struct {
	allowed []bool // by command ID
	// firstArgs allows a command that is otherwise refused, by its first argument.
	firstArgs map[int][]string
	// fromAll and rules say how allowed came about, for showing it.
	fromAll bool
	rules   []string

	allKeys     bool
	keys        []keyPattern
	allChannels bool
	channels    []string
}

type keyPattern struct {
	glob   string
	access command.Access
}

func (s selector) clone() selector {
	s.allowed, s.firstArgs, s.rules = slices.Clone(s.allowed), maps.Clone(s.firstArgs), slices.Clone(s.rules)
	s.keys, s.channels = slices.Clone(s.keys), slices.Clone(s.channels)
	return s
}

func (s *selector) apply(c *Commands, rule string) error {
	if max(len(s.keys), len(s.channels), len(s.rules)) >= maxRules {
		return errTooMany
	}
	switch word := strings.ToLower(rule); {
	case strings.ContainsAny(rule, blanks):
		return errSyntax
	case word == "allkeys" || word == "~*" || word == "resetkeys":
		s.allKeys, s.keys = word != "resetkeys", nil
	case word == "allchannels" || word == "&*" || word == "resetchannels":
		s.allChannels, s.channels = word != "resetchannels", nil
	case word == "allcommands" || word == "+@all":
		s.setAll(true)
	case word == "nocommands" || word == "-@all":
		s.setAll(false)
	case word == "alldbs":
	case word == "resetdbs" || strings.HasPrefix(word, "db="):
		return errDatabases
	case rule[0] == '~' || rule[0] == '%':
		return s.addKeys(rule)
	case rule[0] == '&':
		return s.addChannel(rule[1:])
	case rule[0] == '+' || rule[0] == '-':
		return s.changeCommands(c, word)
	default:
		return errSyntax
	}
	return nil
}

func (s *selector) setAll(allow bool) {
	for id := range s.allowed {
		s.allowed[id] = allow
	}
	s.fromAll, s.rules, s.firstArgs = allow, nil, nil
}

func (s *selector) addKeys(rule string) error {
	if s.allKeys {
		return errAfterAllKey
	}
	letters, pattern, _ := strings.Cut(rule, "~")
	access, ok := map[string]command.Access{
		"": command.ReadsWrites, "%RW": command.ReadsWrites, "%WR": command.ReadsWrites, "%R": command.Reads, "%W": command.Writes,
	}[strings.ToUpper(letters)]
	if !ok {
		return errSyntax
	}
	if i := slices.IndexFunc(s.keys, func(k keyPattern) bool { return k.glob == pattern }); i >= 0 {
		s.keys[i].access |= access
	} else {
		s.keys = append(s.keys, keyPattern{pattern, access})
	}
	return nil
}

func (s *selector) addChannel(pattern string) error {
	if s.allChannels {
		return errAfterAllChannels
	}
	if !slices.Contains(s.channels, pattern) {
		s.channels = append(s.channels, pattern)
	}
	return nil
}

// changeCommands applies a "+name" or "-name" that is in lower case.
func (s *selector) changeCommands(c *Commands, rule string) error {
	allow, name := rule[0] == '+', rule[1:]
	category, isCategory := command.ParseCategory(strings.TrimPrefix(name, "@"))
	switch e := c.byName[name]; {
	case e != nil:
		s.set(e, allow)
	case isCategory && name[0] == '@':
		for i := range c.entries {
			if c.entries[i].categories&category != 0 {
				s.set(&c.entries[i], allow)
			}
		}
	case IsForeign(name):
	case !allow || !strings.Contains(name, "|"):
		return errUnknown
	default:
		if err := s.addFirstArg(c, name); err != nil {
			return err
		}
	}
	// The rule overrides earlier ones for the same name and its subcommands.
	s.rules = append(slices.DeleteFunc(s.rules, func(old string) bool {
		rest, same := strings.CutPrefix(old[1:], name)
		return same && (rest == "" || rest[0] == '|')
	}), rule)
	return nil
}

func (s *selector) set(e *entry, allow bool) {
	for _, id := range e.covers {
		s.allowed[id] = allow
		delete(s.firstArgs, id)
	}
}

func (s *selector) addFirstArg(c *Commands, name string) error {
	cut := strings.LastIndexByte(name, '|')
	name, arg := name[:cut], name[cut+1:]
	switch e := c.byName[name]; {
	case e == nil && !IsForeign(name):
		return errUnknown
	case strings.Contains(name, "|"):
		return errFirstArg
	case arg == "":
		return errSyntax
	case e != nil && e.container || isForeignContainer(name):
		return errUnknown
	case e != nil && !slices.Contains(s.firstArgs[e.covers[0]], arg):
		if s.firstArgs == nil {
			s.firstArgs = map[int][]string{}
		}
		id := e.covers[0]
		s.firstArgs[id] = append(slices.Clip(s.firstArgs[id]), arg) // a clone may share the list
	}
	return nil
}

func (s *selector) commandRules() []string {
	if s.fromAll {
		return append([]string{"+@all"}, s.rules...)
	}
	return append([]string{"-@all"}, s.rules...)
}

func (s *selector) keyRules() (rules []string) {
	if s.allKeys {
		return []string{"~*"}
	}
	prefixes := [...]string{command.Reads: "%R~", command.Writes: "%W~", command.ReadsWrites: "~"}
	for _, k := range s.keys {
		rules = append(rules, prefixes[k.access]+k.glob)
	}
	return rules
}

func (s *selector) channelRules() (rules []string) {
	if s.allChannels {
		return []string{"&*"}
	}
	for _, pattern := range s.channels {
		rules = append(rules, "&"+pattern)
	}
	return rules
}

// describe returns rules that make the selector anew, whatever the default for
// channels is.
func (s *selector) describe() []string {
	rules := s.keyRules()
	// A lone "~*" reads back as allkeys, after which no pattern is taken.
	if i := slices.Index(rules, "~*"); i >= 0 {
		rules = rules[i : i+1]
	}
	if !s.allChannels {
		rules = append(rules, "resetchannels")
	}
	return slices.Concat(rules, s.channelRules(), s.commandRules())
}
