package command

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/picket-ha/picket/internal/resp"
)

// Error texts that many commands share.
const (
	SyntaxError  = "ERR syntax error"
	NotAnInteger = "ERR value is not an integer or out of range"
)

// maxQuoted bounds how much of a client's text an error repeats.
const maxQuoted = 128

// Builtin is the handler of a command that the table provides itself.
type Builtin func(w *resp.Writer, args [][]byte)

// Table is a set of commands. It never changes once in use, so it is safe for
// concurrent use.
type Table[H any] struct {
	specs []Spec[H]  // by name
	all   []*Spec[H] // by ID
	index []entry[H] // open addressing over specs; its length is a power of two
}

// NewTable makes a table of the given families, and adds COMMAND and a HELP
// for each container, whose handlers it passes through adapt. Containers of
// the same name are merged. Any other repeated name is a bug, and panics.
func NewTable[H any](adapt func(Builtin) H, families ...[]Spec[H]) *Table[H] {
	t := new(Table[H])
	t.specs = merge(append(slices.Concat(families...), Adapt(t.introspection(), adapt)...))
	for i := range t.specs {
		s := &t.specs[i]
		s.called = s.Name
		t.register(s, s.Name)
		if len(s.Subcommands) > 0 {
			s.Subcommands = merge(append(slices.Clone(s.Subcommands), Spec[H]{
				Name: "help", Arity: 2, Flags: Anytime, ACL: s.ACL, Summary: "Print this help.", Handler: adapt(s.help),
			}))
		}
		for j := range s.Subcommands {
			t.register(&s.Subcommands[j], s.Name+"|"+s.Subcommands[j].Name)
		}
	}
	t.reindex()
	return t
}

func merge[H any](specs []Spec[H]) []Spec[H] {
	slices.SortStableFunc(specs, func(a, b Spec[H]) int { return strings.Compare(a.Name, b.Name) })
	var merged []Spec[H]
	for i, s := range specs {
		if i == 0 || s.Name != specs[i-1].Name {
			merged = append(merged, s)
			continue
		}
		first := &merged[len(merged)-1]
		if len(first.Subcommands) == 0 || len(s.Subcommands) == 0 {
			panic("command: " + s.Name + " is defined twice")
		}
		first.Subcommands = slices.Concat(first.Subcommands, s.Subcommands)
	}
	return merged
}

func (t *Table[H]) register(s *Spec[H], fullName string) {
	s.ID, s.FullName = len(t.all), fullName
	t.all = append(t.all, s)
}

// entry is a place in the index. It tells a name of up to 8 bytes at a glance.
type entry[H any] struct {
	spec *Spec[H]
	size int
	// ends are those of the name, and letters has caseBit in each that is a letter.
	ends, letters uint64
}

// ends returns the first and last four bytes of a name, or all of a shorter one.
func ends(name []byte) uint64 {
	n := len(name)
	if n < 4 {
		return uint64(name[0]) | uint64(name[n/2])<<8 | uint64(name[n-1])<<16
	}
	return uint64(binary.LittleEndian.Uint32(name)) | uint64(binary.LittleEndian.Uint32(name[n-4:]))<<32
}

// slot hashes a name's ends, in any case. They tell command names apart well
// enough, at a cost that does not depend on the input.
func slot(ends uint64) int {
	return int((ends | caseBit*0x0101010101010101) * 0x9e3779b97f4a7c15 >> 44)
}

// All returns every command and subcommand, by ID. It must not be changed.
func (t *Table[H]) All() []*Spec[H] { return t.all }

// Lookup returns the command of that name in any letter case, or nil.
func (t *Table[H]) Lookup(name []byte) *Spec[H] {
	if len(name) == 0 {
		return nil
	}
	given := ends(name)
	for at := slot(given); ; at++ {
		e := &t.index[at&(len(t.index)-1)]
		if e.spec == nil || (given|e.letters == e.ends && len(name) == e.size && (e.size <= 8 || Is(name, e.spec.called))) {
			return e.spec
		}
	}
}

func (s *Spec[H]) subcommand(name []byte) *Spec[H] {
	for i := range s.Subcommands {
		if Is(name, s.Subcommands[i].Name) {
			return &s.Subcommands[i]
		}
	}
	return nil
}

// Resolve returns the command or subcommand that a request calls, having
// checked its arity. The text of an error is the reply, its code included. A
// renamed command gets its original name back in args.
func (t *Table[H]) Resolve(args [][]byte) (*Spec[H], error) {
	s := t.Lookup(args[0])
	if s == nil {
		return nil, unknownCommand(args)
	}
	if s.renamed {
		args[0] = []byte(s.Name)
	}
	if len(s.Subcommands) == 0 && s.takes(len(args)) {
		return s, nil
	}
	return s.resolve(args)
}

func (s *Spec[H]) resolve(args [][]byte) (*Spec[H], error) {
	if len(s.Subcommands) > 0 && len(args) > 1 {
		container := s
		if s = s.subcommand(args[1]); s == nil {
			return nil, errors.New("ERR unknown subcommand '" + clip(args[1], maxQuoted) + "'. Try " + strings.ToUpper(container.Name) + " HELP.")
		}
	}
	if !s.takes(len(args)) {
		return nil, &ArityError{s.ID, s.FullName}
	}
	return s, nil
}

func (s *Spec[H]) takes(args int) bool { return args == s.Arity || (s.Arity <= 0 && args >= -s.Arity) }

// ArityError is a call of a known command with too few or too many arguments.
type ArityError struct {
	ID       int
	FullName string
}

func (e *ArityError) Error() string { return WrongArity(e.FullName) }

// WrongArity returns the reply to a call with too few or too many arguments.
func WrongArity(fullName string) string {
	return "ERR wrong number of arguments for '" + fullName + "' command"
}

func unknownCommand(args [][]byte) error {
	var quoted string
	for _, arg := range args[1:] {
		if len(quoted) >= maxQuoted {
			break
		}
		quoted += "'" + clip(arg, maxQuoted-len(quoted)) + "' "
	}
	return fmt.Errorf("ERR unknown command '%s', with args beginning with: %s", clip(args[0], maxQuoted), quoted)
}

func clip(b []byte, limit int) string { return string(b[:min(len(b), limit)]) }

// Quoted returns as much of a client's argument as an error may repeat.
func Quoted(arg []byte) string { return clip(arg, maxQuoted) }

func (s *Spec[H]) help(w *resp.Writer, _ [][]byte) {
	w.Array(1 + 2*len(s.Subcommands))
	w.Status(strings.ToUpper(s.Name) + " <subcommand> [<arg> [value] [opt] ...]. Subcommands are:")
	for _, sub := range s.Subcommands {
		w.Status(strings.TrimSpace(strings.ToUpper(sub.Name) + " " + sub.Syntax))
		w.Status("    " + sub.Summary)
	}
}
