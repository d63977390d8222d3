package conf

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
)

var errACL = errors.New(`ACL users are not supported: only a "user default" with every permission is accepted; use requirepass`)

// defaultUser is the "user default" line that Redis and Valkey add to every
// file they rewrite. It is accepted where it says no more than requirepass.
type defaultUser struct {
	pos    Pos
	hashes []string // of its passwords: SHA-256, in hex
}

func (u *defaultUser) parse(l Line) error {
	if len(l.Args) == 0 || l.Args[0] != "default" {
		return errACL
	}
	var hashes []string
	var on, open, keys, commands bool
	for _, rule := range l.Args[1:] {
		switch word := strings.ToLower(rule); {
		case word == "on":
			on = true
		case word == "nopass":
			open, hashes = true, nil
		case word == "~*" || word == "allkeys":
			keys = true
		case word == "+@all" || word == "allcommands":
			commands = true
		case word == "&*" || word == "allchannels" || word == "alldbs" || strings.HasSuffix(word, "sanitize-payload"):
		case strings.HasPrefix(rule, "#"):
			hashes = append(hashes, word[1:])
		case strings.HasPrefix(rule, ">"):
			hashes = append(hashes, hash(rule[1:]))
		default:
			return errACL
		}
	}
	if !on || !keys || !commands || !open && len(hashes) == 0 {
		return errACL
	}
	*u = defaultUser{pos: l.Pos, hashes: hashes}
	return nil
}

// check refuses a password other than requirepass. With "nopass", requirepass
// still holds: of two lines that disagree, the stricter is the safe one.
func (u *defaultUser) check(requirePass string) error {
	for _, h := range u.hashes {
		if requirePass == "" || h != hash(requirePass) {
			return u.pos.Errorf("user: the default user has a password other than requirepass, and ACL users are not supported: set requirepass and remove this line")
		}
	}
	return nil
}

func hash(password string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(password))) }
