package acl

import (
	"bytes"
	"slices"
	"strings"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/internal/glob"
)

// Reason is what a user lacked. Of the refusals of several selectors, the one
// with the highest reason is reported: it came nearest.
type Reason uint8

// The reasons.
const (
	Allowed Reason = iota
	NoCommand
	NoKey
	// NoPattern is a SORT whose BY or GET could reach any key.
	NoPattern
	NoChannel
	NoLogin
	reasons
)

// String returns the name that ACL LOG gives the reason.
func (r Reason) String() string {
	return [reasons]string{"", "command", "key", "key", "channel", "auth"}[r]
}

// Denial is the outcome of a check. The zero value allows.
type Denial struct {
	Reason Reason
	// Object is the command's full name, the key, the option or the channel.
	Object string
	User   string
}

// maxObject bounds how much of a client's text a denial keeps.
const maxObject = 1 << 10

func clip(b []byte) string { return string(b[:min(len(b), maxObject)]) }

// Check judges a call of the command with this ID, whose arity is right.
func (u *User) Check(id int, args [][]byte) Denial {
	if u.unrestricted {
		return Denial{}
	}
	e := &u.users.commands.entries[id]
	reason, at := NoCommand, 0
	for i := range u.selectors {
		r, index := u.selectors[i].check(id, e, args)
		if r == Allowed {
			return Denial{}
		}
		if r > reason || r == reason && index > at {
			reason, at = r, index
		}
	}
	if reason == NoCommand {
		return Denial{reason, e.name, u.name}
	}
	return Denial{reason, clip(args[at]), u.name}
}

// Allows reports whether [User.Check] finds nothing wrong.
func (u *User) Allows(id int, args [][]byte) bool { return u.Check(id, args).Reason == Allowed }

// MayHear reports whether u may stay subscribed to a channel or pattern.
func (u *User) MayHear(name string, isPattern bool) bool {
	return slices.ContainsFunc(u.selectors, func(s selector) bool { return s.hasChannel([]byte(name), isPattern) })
}

// check returns what is missing, and for which argument.
func (s *selector) check(id int, e *entry, args [][]byte) (Reason, int) {
	if !s.allowed[id] && !e.free &&
		(len(args) < 2 || !slices.ContainsFunc(s.firstArgs[id], func(arg string) bool { return command.Is(args[1], arg) })) {
		return NoCommand, 0
	}
	if !s.allKeys {
		for key := range e.keys.In(args) {
			if key.Access == 0 {
				key.Access = e.access
			}
			if !s.hasKey(args[key.Index], key.Access.Permission()) {
				return NoKey, key.Index
			}
		}
		if e.sorts && !s.readsAll() {
			if at := sortPattern(args); at > 0 {
				return NoPattern, at
			}
		}
	}
	if e.channels != noChannels {
		for i := 1; i < len(args) && (i == 1 || e.channels != firstChannel); i++ {
			if !s.hasChannel(args[i], e.channels == allPatterns) {
				return NoChannel, i
			}
		}
	}
	return Allowed, 0
}

func (s *selector) hasKey(key []byte, access command.Access) bool {
	return slices.ContainsFunc(s.keys, func(k keyPattern) bool { return k.access&access == access && glob.Match([]byte(k.glob), key) })
}

func (s *selector) readsAll() bool {
	return slices.ContainsFunc(s.keys, func(k keyPattern) bool { return k.access&command.Reads != 0 && k.glob == "*" })
}

// hasChannel takes a pattern only if it is one of the selector's, letter for
// letter: to tell whether one pattern lies within another is too hard.
func (s *selector) hasChannel(name []byte, isPattern bool) bool {
	if s.allChannels {
		return true
	}
	if isPattern {
		return slices.Contains(s.channels, string(name))
	}
	other, hasOther := sameChannel[string(name)]
	return slices.ContainsFunc(s.channels, func(pattern string) bool {
		return glob.Match([]byte(pattern), name) || hasOther && glob.Match([]byte(pattern), other)
	})
}

// sortPattern returns the index of an option of SORT that reads other keys, or 0.
func sortPattern(args [][]byte) int {
	for i := 2; i+1 < len(args); i++ {
		switch by := command.Is(args[i], "by"); {
		case command.Is(args[i], "get"), by && bytes.IndexByte(args[i+1], '*') >= 0:
			return i
		case by, command.Is(args[i], "store"):
			i++
		case command.Is(args[i], "limit"):
			i += 2
		}
	}
	return 0
}

// Explain says what is missing, and names the key or channel.
func (d Denial) Explain() string {
	switch d.Reason {
	case NoCommand:
		return "User " + d.User + " has no permissions to run the '" + d.Object + "' command"
	case NoPattern:
		return strings.ToUpper(d.Object) + " option of SORT denied due to insufficient ACL permissions."
	}
	return "User " + d.User + " has no permissions to access the '" + d.Object + "' " + d.Reason.String()
}

// Reply returns the error for a command that was refused in the given context.
func (d Denial) Reply(context Context) string {
	text := d.Explain()
	if d.Reason == NoKey || d.Reason == NoChannel {
		text = "No permissions to access a " + d.Reason.String()
	}
	switch {
	case d.Reason == NoPattern:
		return "ERR " + text
	case context == InScript:
		return "ERR ACL failure in script: " + text
	case context != AtExec:
		return "NOPERM " + text
	}
	return "NOPERM ACLs rules changed between the moment the transaction was accumulated and the EXEC call. " +
		"This command is no longer allowed for the following reason: no permission to " + map[Reason]string{
		NoCommand: "execute the command or subcommand",
		NoKey:     "touch the specified keys",
		NoChannel: "access one of the channels used as arguments",
	}[d.Reason]
}
