package commands

import (
	"errors"
	"strings"
)

// Class is a set of the kinds of keyspace event, which notify-keyspace-events
// names by letters.
type Class uint16

// The classes, with their letters.
const (
	GenericEvent   Class = 1 << iota // g: del, expire, rename_from and the like
	StringEvent                      // $: also bitmaps and HyperLogLog
	ListEvent                        // l
	SetEvent                         // s
	HashEvent                        // h
	SortedSetEvent                   // z: also geo
	ExpiredEvent                     // x
	EvictedEvent                     // e
	StreamEvent                      // t
	ModuleEvent                      // d: Bloom filters
	NewKeyEvent                      // n: raised by the Context's owner
	KeyMissEvent                     // m: raised by the Context's owner

	// ToKeyspace and ToKeyevent are no classes, but the channels that events go to.
	ToKeyspace // K
	ToKeyevent // E
)

// classLetters has a letter for each bit of a Class.
const classLetters = "g$lshzxetdnmKE"

// usualEvents is what the letter A stands for.
const usualEvents = NewKeyEvent - 1

// ParseClasses reads the value of notify-keyspace-events.
func ParseClasses(letters string) (all Class, err error) {
	for _, letter := range letters {
		switch bit := strings.IndexRune(classLetters, letter); {
		case letter == 'A':
			all |= usualEvents
		case bit < 0:
			return 0, errors.New("Invalid event class character. Use 'Ag$lshzxeKEtmdn'.") //nolint:revive,staticcheck // Redis's reply
		default:
			all |= 1 << bit
		}
	}
	return all, nil
}

// String returns the letters of c, in Redis's order.
func (c Class) String() string {
	var letters []byte
	if c&usualEvents == usualEvents {
		letters, c = append(letters, 'A'), c&^usualEvents
	}
	for _, letter := range []byte("g$lshzxetdnKEm") {
		if c&(1<<strings.IndexByte(classLetters, letter)) != 0 {
			letters = append(letters, letter)
		}
	}
	return string(letters)
}

// Notify raises a keyspace event for a key of the current database. It costs a
// comparison when the class is off. The order of calls is the order of events.
func (c *Context) Notify(class Class, event string, key []byte) {
	c.NotifyIn(c.DB, class, event, key)
}

// NotifyIn is Notify for a key of any database.
func (c *Context) NotifyIn(db int, class Class, event string, key []byte) {
	if c.Events&class != 0 {
		c.OnEvent(db, event, key)
	}
}
