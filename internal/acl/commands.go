// Package acl is Redis's access control, for the data server and the sentinel
// alike: users, their passwords, and the commands, keys and channels that each
// may use.
//
// [Users] holds a host's users. A connection keeps a pointer to its [User], and
// so sees every change at once. What a rule can name comes from the host's
// command table. Nothing here locks: the host runs one command at a time.
//
// Only digests of passwords are kept, and no error repeats a password.
package acl

import (
	"strings"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/internal/group"
)

// follows names, for each of picket's own commands, the one of Redis that gives
// the same power. A rule for that one covers both, so that users made for Redis
// need no change, and gain nothing.
var follows = map[string]string{
	"picket|order":   "slaveof",
	"picket|release": "slaveof",
	"picket|link":    "psync",
	"picket|ack":     "psync",
}

// sameChannel is follows for channels.
var sameChannel = map[string][]byte{group.NewsChannel: []byte(group.HelloChannel)}

// channelUse says which arguments of a command are channels.
type channelUse uint8

const (
	noChannels channelUse = iota
	firstChannel
	allChannels
	allPatterns
)

// Leaving a channel needs no permission.
var channelUses = map[string]channelUse{
	"publish": firstChannel, "spublish": firstChannel,
	"subscribe": allChannels, "ssubscribe": allChannels, "psubscribe": allPatterns,
}

// entry is what access control knows of a command or subcommand.
type entry struct {
	name       string
	categories command.Category
	keys       command.Keys
	access     command.Access // of a key that names none
	channels   channelUse
	free       bool // allowed before authentication, and so to every user
	sorts      bool // may read keys that it names by pattern
	container  bool
	// covers holds the ids that a rule for this command applies to.
	covers []int
}

// Commands is the vocabulary of rules: one host's commands, by ID.
type Commands struct {
	entries []entry
	byName  map[string]*entry
	resolve func(args [][]byte) (id int, err error)
}

// Describe returns the commands of a table, under their original names.
func Describe[H any](t *command.Table[H]) *Commands {
	c := &Commands{entries: make([]entry, len(t.All())), byName: map[string]*entry{}}
	for id, s := range t.All() {
		e := &c.entries[id]
		*e = entry{
			name: s.FullName, categories: s.Categories(), keys: s.Keys, access: command.ReadsWrites,
			channels: channelUses[s.FullName], free: s.Flags&command.NoAuth != 0,
			sorts: s.FullName == "sort" || s.FullName == "sort_ro", container: len(s.Subcommands) > 0, covers: []int{id},
		}
		if s.Flags&command.ReadOnly != 0 {
			e.access = command.Reads
		}
		if s.Flags&command.PubSub != 0 {
			e.keys = command.Keys{} // a shard channel is a key only to a cluster
		}
		for i := range s.Subcommands {
			e.covers = append(e.covers, s.Subcommands[i].ID)
		}
		c.byName[e.name] = e
	}
	for name, leaderName := range follows {
		if e, leader := c.byName[name], c.byName[leaderName]; e != nil && leader != nil {
			leader.covers = append(leader.covers, e.covers[0])
		}
	}
	c.resolve = func(args [][]byte) (int, error) {
		s, err := t.Resolve(args)
		if err != nil {
			return 0, err
		}
		return s.ID, nil
	}
	return c
}

// Resolve returns the ID of the command that a request calls, as
// [command.Table.Resolve] does.
func (c *Commands) Resolve(args [][]byte) (id int, err error) { return c.resolve(args) }

// InCategory returns the full names of the commands in a category.
func (c *Commands) InCategory(name string) (names []string, known bool) {
	category, known := command.ParseCategory(name)
	if !known {
		return nil, false
	}
	for i := range c.entries {
		if e := &c.entries[i]; e.categories&category != 0 {
			names = append(names, e.name)
		}
	}
	return names, true
}

// IsForeign reports whether a rule names something that Redis or Valkey has.
// Where the host lacks it, the rule is kept without effect: "-debug" must not
// stop a file from loading, while a misspelt "-flushal" must.
func IsForeign(name string) bool {
	// Module commands are named "prefix.command".
	return strings.Contains(foreignNames, " "+name+" ") || strings.Contains(name, ".") && !strings.ContainsAny(name, blanks+"|")
}

// isForeignContainer reports whether a foreign command has subcommands.
func isForeignContainer(name string) bool { return strings.Contains(foreignNames, " "+name+"|") }
