package acl

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/picket-ha/picket/internal/conf"
	"github.com/picket-ha/picket/internal/statefile"
)

// maxFileSize bounds an ACL file.
const maxFileSize = 64 << 20

// ErrBadName is a user's name that could not be written to a file.
var ErrBadName error = ruleError("Usernames can't contain spaces or null characters")

// Users is the users of one host.
type Users struct {
	// Log takes the denials that the host reports.
	Log Log

	commands *Commands
	byName   map[string]*User
	// defaultUser always exists, and keeps its address.
	defaultUser *User

	file        string
	requirePass string
	allChannels bool // for a new selector
}

// New returns the users that cfg defines, by "user" lines or an ACL file. A
// fault reads "file:line: cause".
func New(commands *Commands, cfg *conf.Common) (*Users, error) {
	us := &Users{commands: commands, defaultUser: new(User), file: cfg.Path(cfg.ACL.File), requirePass: cfg.RequirePass}
	us.byName = map[string]*User{DefaultUser: us.defaultUser}
	us.Configure(cfg)
	if us.file != "" {
		return us, us.Load()
	}
	return us, us.define(cfg.ACL.Users)
}

// Configure takes the settings that can change at run time.
func (us *Users) Configure(cfg *conf.Common) {
	us.allChannels, us.Log.limit = cfg.ACL.PubSubDefault == conf.AllChannels, cfg.ACL.LogLength
	if cfg.RequirePass != us.requirePass {
		us.RequirePass(cfg.RequirePass)
	}
}

// RequirePass makes password the default user's only one. An empty password
// leaves that user open.
func (us *Users) RequirePass(password string) {
	us.requirePass = password
	us.defaultUser.require(password)
}

func (u *User) require(password string) {
	if u.noPass, u.passwords = password == "", nil; password != "" {
		u.passwords = []digest{sha256.Sum256([]byte(password))}
	}
}

func (us *Users) blankSelector() selector {
	return selector{allowed: make([]bool, len(us.commands.entries)), allChannels: us.allChannels}
}

func (us *Users) blank(name string) User {
	return User{name: name, users: us, selectors: []selector{us.blankSelector()}}
}

// implicitDefault is the default user where nothing defines it.
func (us *Users) implicitDefault() User {
	u, _ := us.blank(DefaultUser).with([]string{"on", "~*", "&*", "+@all"}) // these rules cannot fail
	u.require(us.requirePass)
	return u
}

// Commands returns what rules can name.
func (us *Users) Commands() *Commands { return us.commands }

// Default returns the default user.
func (us *Users) Default() *User { return us.defaultUser }

// Open reports whether a connection may run commands without logging in.
func (us *Users) Open() bool { return us.defaultUser.noPass && us.defaultUser.enabled }

// Get returns a user, or nil.
func (us *Users) Get(name string) *User { return us.byName[name] }

// All returns the users, by name.
func (us *Users) All() []*User {
	return slices.SortedFunc(maps.Values(us.byName), func(a, b *User) int { return strings.Compare(a.name, b.name) })
}

// LogIn returns the user, or else the denial to log.
func (us *Users) LogIn(name, password []byte) (*User, Denial) {
	given := sha256.Sum256(password) // for an unknown user too, who then takes as long
	if u := us.byName[string(name)]; u != nil && u.accepts(given) {
		return u, Denial{}
	}
	return nil, Denial{Reason: NoLogin, User: clip(name)}
}

// Set applies rules to a user, whom it makes if need be. It applies all or
// none, and fails with [ErrBadName] or a [*RuleError].
func (us *Users) Set(name string, rules []string) error {
	from := us.blank(name)
	if u := us.byName[name]; u != nil {
		from = *u
	}
	next, err := build(from, rules)
	if err == nil {
		us.put(next)
	}
	return err
}

func build(from User, rules []string) (User, error) {
	if from.name == "" || strings.ContainsAny(from.name, blanks) {
		return from, ErrBadName
	}
	u, fault := from.with(rules)
	if fault != nil {
		return from, fault
	}
	return u, nil
}

func (us *Users) put(u User) {
	if us.byName[u.name] == nil {
		us.byName[u.name] = new(User)
	}
	*us.byName[u.name] = u
}

// Delete removes a user other than the default one, and reports whether it did.
// What is left of it may do nothing.
func (us *Users) Delete(name string) bool {
	u := us.byName[name]
	if u == nil || u == us.defaultUser {
		return false
	}
	delete(us.byName, name)
	*u = us.blank(name)
	u.deleted = true
	return true
}

// define replaces all the users by those of lines, unless one has a fault.
func (us *Users) define(lines []conf.Line) error {
	defined, places := map[string]User{DefaultUser: us.implicitDefault()}, map[string]conf.Pos{}
	for _, l := range lines {
		if l.Name != "user" || len(l.Args) == 0 {
			return l.Pos.Errorf("a line should start with user keyword followed by the username")
		}
		// Across files the later line wins, since CONFIG REWRITE repeats the
		// users of an included file.
		name := l.Args[0]
		if first, again := places[name]; again && first.File == l.Pos.File {
			return l.Pos.Errorf("Duplicate user: it is first defined at %s", first)
		}
		u, err := build(us.blank(name), l.Args[1:])
		if err != nil {
			return l.Fail(err)
		}
		// Redis leaves "user default on nopass" in every file that it rewrites.
		// That must not cancel a requirepass that was added later.
		if name == DefaultUser && u.noPass {
			u.require(us.requirePass)
		}
		defined[name], places[name] = u, l.Pos
	}
	for name := range us.byName {
		if _, stays := defined[name]; !stays {
			us.Delete(name)
		}
	}
	for _, u := range defined {
		us.put(u)
	}
	return nil
}

// HasFile reports whether the users are kept in an ACL file.
func (us *Users) HasFile() bool { return us.file != "" }

// Load replaces the users by those of the ACL file. After an error they are
// as before.
func (us *Users) Load() error {
	f, err := os.Open(us.file)
	if err != nil {
		return fmt.Errorf("aclfile: %w", err)
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, maxFileSize+1))
	if err == nil && len(text) > maxFileSize {
		err = errors.New("the file is larger than 64 MB")
	}
	if err != nil {
		return fmt.Errorf("aclfile: %w", err)
	}
	var lines []conf.Line
	pos := conf.Pos{File: us.file}
	// Unlike a config file, an ACL file knows no quotes.
	for line := range strings.Lines(strings.TrimPrefix(string(text), "\ufeff")) {
		pos.Line++
		if w := words(line); len(w) > 0 && w[0][0] != '#' {
			lines = append(lines, conf.Line{Pos: pos, Name: strings.ToLower(w[0]), Args: w[1:]})
		}
	}
	return us.define(lines)
}

// Save writes the ACL file in one atomic step, for its owner's eyes only.
func (us *Users) Save() error {
	var text []byte
	for _, u := range us.All() {
		text = append(append(text, u.Line()...), '\n')
	}
	path := us.file
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	return statefile.Replace(path, text, 0o600)
}

// Lines returns the "user" lines for a rewritten config file. It leaves out a
// default user that says no more than requirepass, for that line would override
// a later edit of the password.
func (us *Users) Lines() (lines []conf.Line) {
	implicit := us.implicitDefault()
	for _, u := range us.All() {
		if !us.HasFile() && u.Line() != implicit.Line() {
			lines = append(lines, conf.Line{Name: "user", Args: u.Definition()})
		}
	}
	return lines
}
