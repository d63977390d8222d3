package config

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/picket-ha/picket/internal/conf"
	"github.com/picket-ha/picket/internal/group"
)

const (
	maxNameLen = 256
	// maxListed bounds the peers, and a group's known replicas and sentinels.
	maxListed = 1024
)

// CheckName refuses a master name that could not stand as one word in an event,
// or as one value in an INFO line or a hello message.
func CheckName(name string) error {
	breaks := func(r rune) bool { return r == ',' || r == '=' || unicode.IsSpace(r) || !unicode.IsGraphic(r) }
	if name == "" || len(name) > maxNameLen || !utf8.ValidString(name) || strings.ContainsFunc(name, breaks) {
		return fmt.Errorf("a master name is 1 to %d bytes of printable UTF-8, without spaces, commas or '='", maxNameLen)
	}
	return nil
}

// groupLines reads the lines that are about groups. As in Sentinel, a line may
// come before the "sentinel monitor" that it refers to.
type groupLines struct {
	config   *Config
	byName   map[string]monitored
	deferred []deferredLine
}

type monitored struct {
	group *Group
	pos   conf.Pos
}

type deferredLine struct {
	conf.Line
	apply func(g *Group, args []string) error
}

func (r *groupLines) table() conf.Table {
	t := conf.Table{
		{Name: "sentinel monitor", Each: r.monitor},
		r.about("known-replica", "known-slave", "HOST PORT", knownReplica),
		r.about("known-sentinel", "", "HOST PORT [ID]", knownSentinel),
		r.about("config-epoch", "", "EPOCH", func(g *Group, args []string) (err error) {
			g.ConfigEpoch, err = r.config.epoch(args[0])
			return err
		}),
		r.about("leader-epoch", "", "EPOCH", func(g *Group, args []string) (err error) {
			g.LeaderEpoch, err = r.config.epoch(args[0])
			return err
		}),
	}
	for _, opt := range options {
		d := r.about(opt.name, opt.alias, opt.syntax, func(g *Group, args []string) error {
			change, err := opt.parse(args, r.config.Path)
			if err == nil {
				change.Apply(&g.Options)
			}
			return err
		})
		d.Unused = opt.unused
		t = append(t, d)
	}
	return t
}

// about returns the directive "sentinel name NAME syntax". apply gets as many
// arguments as syntax has words, less any that are in brackets.
func (r *groupLines) about(name, alias, syntax string, apply func(*Group, []string) error) conf.Directive {
	most := 1 + len(strings.Fields(syntax))
	least := most - strings.Count(syntax, "[")
	d := conf.Directive{Name: "sentinel " + name, Each: func(l conf.Line) error {
		if len(l.Args) < least || len(l.Args) > most {
			return wantArgs("NAME " + syntax)
		}
		r.deferred = append(r.deferred, deferredLine{l, apply})
		return nil
	}}
	if alias != "" {
		d.Alias = "sentinel " + alias
	}
	return d
}

func wantArgs(syntax string) error { return fmt.Errorf("%w: want %s", conf.ErrArity, syntax) }

func (r *groupLines) monitor(l conf.Line) error {
	if len(l.Args) != 4 {
		return wantArgs("NAME HOST PORT QUORUM")
	}
	name := l.Args[0]
	if err := CheckName(name); err != nil {
		return err
	}
	seed, err := group.NewAddr(l.Args[1], l.Args[2])
	if err != nil {
		return err
	}
	quorum, err := conf.ParseInt(l.Args[3], 1, math.MaxInt32)
	if err != nil {
		return errors.New("the quorum must be a number, 1 or greater")
	}
	if first, repeated := r.byName[name]; repeated {
		if first.group.Seed != seed || first.group.Settings.Quorum != quorum {
			return fmt.Errorf("%q is already monitored, with another address or quorum, at %s", name, first.pos)
		}
		return nil
	}
	g := &Group{Name: name, Seed: seed, Settings: group.DefaultSettings(quorum)}
	r.byName[name] = monitored{g, l.Pos}
	r.config.Groups = append(r.config.Groups, g)
	return nil
}

func (r *groupLines) finish() error {
	for _, l := range r.deferred {
		m, found := r.byName[l.Args[0]]
		if !found {
			// The name is not repeated: with its arguments swapped, an auth-pass
			// line has the password there.
			return l.Fail(errors.New(`no "sentinel monitor" line has this master name (letter case counts)`))
		}
		if err := l.apply(m.group, l.Args[1:]); err != nil {
			return l.Fail(err)
		}
	}
	return nil
}

func knownReplica(g *Group, args []string) error {
	addr, err := group.NewAddr(args[0], args[1])
	if err == nil && addr != g.Seed {
		g.KnownReplicas, err = addOnce(g.KnownReplicas, addr)
	}
	return err
}

func knownSentinel(g *Group, args []string) (err error) {
	var known KnownSentinel
	if len(args) > 2 {
		if known.ID, err = parseID(args[2]); err != nil {
			return err
		}
	}
	// Sentinel writes port 0 for one whose address another has taken.
	if args[1] == "0" {
		return nil
	}
	if known.Addr, err = group.NewAddr(args[0], args[1]); err == nil {
		g.KnownSentinels, err = addOnce(g.KnownSentinels, known)
	}
	return err
}

func addOnce[T comparable](list []T, item T) ([]T, error) {
	switch {
	case slices.Contains(list, item):
		return list, nil
	case len(list) >= maxListed:
		return list, fmt.Errorf("more than %d are listed", maxListed)
	}
	return append(list, item), nil
}
