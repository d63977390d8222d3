// Package command describes commands as data. One [Table] drives dispatch,
// arity checks, key positions, ACL categories, HELP and COMMAND.
//
// It is generic over the handler, so that the data server and the sentinel
// each keep their own calling convention.
package command

import "strings"

// Spec describes a command, or a subcommand of a container such as CLIENT.
type Spec[H any] struct {
	// Name is in lower case.
	Name string
	// Arity counts the arguments, the name and any subcommand included. A
	// negative one is a minimum.
	Arity int
	Flags Flags
	Keys  Keys
	// LastChannel, unless 0, makes COMMAND show the arguments from the first to this
	// one as shard channels, which cluster clients route as keys. -1 is the last.
	LastChannel int
	// ACL holds the categories that do not follow from Flags.
	ACL Category
	// Syntax shows the arguments after the name, for HELP.
	Syntax  string
	Summary string
	// Subcommands make the command a container. Its own Handler then runs only
	// if Arity lets it stand alone.
	Subcommands []Spec[H]
	Handler     H

	// ID and FullName are set by [NewTable]. IDs count from 0, so that they
	// can index statistics. A subcommand's full name is "client|list".
	ID       int
	FullName string

	// called is the name that clients use: see [Table.Rename].
	called  string
	renamed bool
}

// Flags say how a command behaves and when it may run.
type Flags uint32

// The flags. COMMAND reports those up to NoMulti.
const (
	Write    Flags = 1 << iota // may change the keyspace
	ReadOnly                   // reads the keyspace
	DenyOOM                    // may use more memory
	Admin
	PubSub
	NoScript
	Blocking
	Loading // allowed while data is being loaded
	Stale   // allowed on a replica that serves no stale data
	Fast
	NoAuth  // allowed before authentication
	NoMulti // refused inside MULTI

	// Subscribed commands are allowed on a RESP2 connection that has
	// subscriptions.
	Subscribed
	// Immediate commands run at once inside MULTI instead of being queued.
	Immediate
	// MayReplicate commands enter the write stream without being writes.
	MayReplicate
)

// Anytime marks a command that does not depend on the state of the data.
const Anytime = Loading | Stale

var flagNames = strings.Fields("write readonly denyoom admin pubsub noscript blocking loading stale fast no_auth no_multi")

// Category is a set of ACL categories.
type Category uint32

// The categories, in the order in which Redis lists them.
const (
	CatKeyspace Category = 1 << iota
	CatRead
	CatWrite
	CatSet
	CatSortedSet
	CatList
	CatHash
	CatString
	CatBitmap
	CatHyperLogLog
	CatGeo
	CatStream
	CatPubSub
	CatAdmin
	CatFast
	CatSlow
	CatBlocking
	CatDangerous
	CatConnection
	CatTransaction
	CatScripting
)

var categoryNames = strings.Fields(`@keyspace @read @write @set @sortedset @list @hash @string @bitmap @hyperloglog
	@geo @stream @pubsub @admin @fast @slow @blocking @dangerous @connection @transaction @scripting`)

// Categories returns s.ACL and the categories that its flags imply.
func (s *Spec[H]) Categories() Category {
	all := s.ACL
	for flag, implied := range map[Flags]Category{
		Write: CatWrite, ReadOnly: CatRead, Admin: CatAdmin | CatDangerous,
		PubSub: CatPubSub, Fast: CatFast, Blocking: CatBlocking,
	} {
		if s.Flags&flag != 0 {
			all |= implied
		}
	}
	if all&CatScripting != 0 {
		all &^= CatRead // the right to read is not the right to run scripts
	}
	if all&CatFast == 0 {
		all |= CatSlow
	}
	return all
}

// Adapt returns specs with handlers of another type, so that families written
// for different callers can share a table.
func Adapt[A, B any](specs []Spec[A], adapt func(A) B) []Spec[B] {
	var out []Spec[B]
	for _, s := range specs {
		out = append(out, Spec[B]{
			Name: s.Name, Arity: s.Arity, Flags: s.Flags, Keys: s.Keys, LastChannel: s.LastChannel, ACL: s.ACL, Syntax: s.Syntax, Summary: s.Summary,
			Subcommands: Adapt(s.Subcommands, adapt), Handler: adapt(s.Handler),
		})
	}
	return out
}

// Is reports whether arg is word in any letter case. word is in lower case.
func Is(arg []byte, word string) bool {
	if len(arg) != len(word) {
		return false
	}
	for i, c := range arg {
		if c-'A' <= 'Z'-'A' {
			c |= caseBit
		}
		if c != word[i] {
			return false
		}
	}
	return true
}

const caseBit = 'a' - 'A'
