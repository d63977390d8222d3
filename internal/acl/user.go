package acl

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/internal/resp"
)

// DefaultUser is who a connection is until it says otherwise.
const DefaultUser = "default"

type digest = [sha256.Size]byte

// User is one user. A change of its rules happens in place.
type User struct {
	// unrestricted saves looking at the selectors.
	unrestricted bool
	name         string
	users        *Users
	deleted      bool

	enabled, noPass bool
	// skipSanitize is only shown: every payload is checked.
	skipSanitize bool
	passwords    []digest
	// selectors is never empty. The first holds the rules outside parentheses.
	selectors []selector
}

// String returns the user's name.
func (u *User) String() string { return u.name }

// Deleted reports whether the user is gone. Its connections must then close.
func (u *User) Deleted() bool { return u.deleted }

// Enabled reports whether the user may log in.
func (u *User) Enabled() bool { return u.enabled }

// NeedsPassword reports whether logging in as u proves anything.
func (u *User) NeedsPassword() bool { return !u.noPass }

// Unrestricted reports whether u may do everything. It is all that the check of
// a command costs for such a user.
func (u *User) Unrestricted() bool { return u.unrestricted }

// accepts compares digests, so that its time reveals neither the content nor
// the length of a password.
func (u *User) accepts(given digest) bool {
	matches := 0
	for _, p := range u.passwords {
		matches |= subtle.ConstantTimeCompare(p[:], given[:])
	}
	return u.enabled && (u.noPass || matches == 1)
}

// RuleError is a rule that cannot be applied.
type RuleError struct {
	// Position counts the rules from 1.
	Position int
	rule     string
	Cause    error
}

// errUnmatched is a selector without its closing parenthesis.
const errUnmatched ruleError = "Unmatched parenthesis in selector definition"

// Error shows the rule only if it names a command. Anything else may be a
// password, with or without its ">".
func (e *RuleError) Error() string {
	if e.Cause == errUnknown && e.rule[0] != '(' { //nolint:errorlint // causes are never wrapped
		return fmt.Sprintf("rule %d, %q: %v", e.Position, command.Quoted([]byte(e.rule)), e.Cause)
	}
	return fmt.Sprintf("rule %d: %v", e.Position, e.Cause)
}

// Reply is the error for the client that sent the rule.
func (e *RuleError) Reply() string {
	words := strings.Split(command.Quoted([]byte(e.rule)), " ")
	for i, word := range words {
		if rest := strings.TrimPrefix(word, "("); isPasswordRule(rest) {
			words = append(words[:i], word[:len(word)-len(rest)+1]+"(redacted)")
			break
		}
	}
	if e.Cause == errUnmatched { //nolint:errorlint // causes are never wrapped
		return "ERR Unmatched parenthesis in acl selector starting at '" + strings.Join(words, " ") + "'."
	}
	return "ERR Error in ACL SETUSER modifier '" + strings.Join(words, " ") + "': " + e.Cause.Error()
}

// with returns a copy of u with the rules applied. A selector may be spread
// over several of them.
func (u User) with(rules []string) (User, *RuleError) {
	u.passwords, u.selectors = slices.Clone(u.passwords), slices.Clone(u.selectors)
	u.selectors[0] = u.selectors[0].clone()
	joined, fault := joinSelectors(rules)
	if fault != nil {
		return u, fault
	}
	for i, rule := range joined {
		if err := u.apply(rule); err != nil {
			return u, &RuleError{i + 1, rule, err}
		}
	}
	root := &u.selectors[0]
	u.unrestricted = root.allKeys && root.allChannels && !slices.Contains(root.allowed, false)
	return u, nil
}

func joinSelectors(rules []string) (joined []string, fault *RuleError) {
	for len(rules) > 0 {
		n := 1
		if strings.HasPrefix(rules[0], "(") {
			if n += slices.IndexFunc(rules, func(r string) bool { return strings.HasSuffix(r, ")") }); n == 0 {
				return nil, &RuleError{len(joined) + 1, rules[0], errUnmatched}
			}
		}
		joined, rules = append(joined, strings.Join(rules[:n], " ")), rules[n:]
	}
	return joined, nil
}

func (u *User) apply(rule string) error {
	switch word := strings.ToLower(rule); {
	case rule == "":
	case word == "on" || word == "off":
		u.enabled = word == "on"
	case word == "nopass" || word == "resetpass":
		u.noPass, u.passwords = word == "nopass", nil
	case word == "sanitize-payload" || word == "skip-sanitize-payload":
		u.skipSanitize = word != "sanitize-payload"
	case word == "clearselectors":
		u.selectors = u.selectors[:1]
	case word == "reset":
		*u = u.users.blank(u.name)
	case isPasswordRule(rule):
		return u.changePassword(rule[0], rule[1:])
	case rule[0] == '(':
		return u.addSelector(rule[1 : len(rule)-1])
	default:
		return u.selectors[0].apply(u.users.commands, rule)
	}
	return nil
}

func isPasswordRule(rule string) bool { return strings.IndexAny(rule, "><#!") == 0 }

func (u *User) changePassword(op byte, text string) error {
	sum := sha256.Sum256([]byte(text))
	if op == '#' || op == '!' {
		raw, err := hex.DecodeString(text)
		if err != nil || len(raw) != len(sum) || text != strings.ToLower(text) {
			return errHash
		}
		sum = digest(raw)
	}
	adds, at := op == '>' || op == '#', slices.Index(u.passwords, sum)
	switch {
	case !adds && at < 0:
		return errNoPassword
	case !adds:
		u.passwords = slices.Delete(u.passwords, at, at+1)
	case len(u.passwords) >= maxRules:
		return errTooMany
	case at < 0:
		u.noPass, u.passwords = false, append(u.passwords, sum)
	}
	return nil
}

func (u *User) addSelector(text string) error {
	if len(u.selectors) > maxRules {
		return errTooMany
	}
	s := u.users.blankSelector()
	for _, rule := range words(text) {
		// Written to a file, such a rule would end the selector early.
		if strings.HasSuffix(rule, ")") {
			return errSyntax
		}
		if err := s.apply(u.users.commands, rule); err != nil {
			return err
		}
	}
	u.selectors = append(u.selectors, s)
	return nil
}

// words splits at ASCII blanks only: a pattern may hold any other byte.
func words(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(blanks, r) })
}

func (u *User) flags() []string {
	flags := []string{"off"}
	if u.enabled {
		flags[0] = "on"
	}
	if u.noPass {
		flags = append(flags, "nopass")
	}
	if u.skipSanitize {
		return append(flags, "skip-sanitize-payload")
	}
	return append(flags, "sanitize-payload")
}

func (u *User) hashes(prefix string) []string {
	hashes := make([]string, len(u.passwords))
	for i, p := range u.passwords {
		hashes[i] = prefix + hex.EncodeToString(p[:])
	}
	return hashes
}

// Definition returns the name and the rules that make u anew: what follows
// "user" in a file.
func (u *User) Definition() []string {
	rules := slices.Concat([]string{u.name}, u.flags(), u.hashes("#"), u.selectors[0].describe())
	for _, s := range u.selectors[1:] {
		inner := s.describe()
		inner[0] = "(" + inner[0]
		inner[len(inner)-1] += ")"
		rules = append(rules, inner...)
	}
	return rules
}

// Line returns u as ACL LIST and an ACL file have it.
func (u *User) Line() string { return "user " + strings.Join(u.Definition(), " ") }

// Write writes the reply of ACL GETUSER.
func (u *User) Write(w *resp.Writer) {
	w.Map(6)
	w.BulkString("flags")
	flags := u.flags()
	w.Set(len(flags))
	for _, flag := range flags {
		w.BulkString(flag)
	}
	w.BulkString("passwords")
	w.Strings(u.hashes("")...)
	u.selectors[0].write(w)
	w.BulkString("selectors")
	w.Array(len(u.selectors) - 1)
	for _, s := range u.selectors[1:] {
		w.Map(3)
		s.write(w)
	}
}

func (s *selector) write(w *resp.Writer) {
	field := func(name string, rules []string) {
		w.BulkString(name)
		w.BulkString(strings.Join(rules, " "))
	}
	field("commands", s.commandRules())
	field("keys", s.keyRules())
	field("channels", s.channelRules())
}
