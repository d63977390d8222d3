package command

import (
	"bytes"
	"math/bits"
	"slices"
	"strings"

	"github.com/picket-ha/picket/internal/glob"
	"github.com/picket-ha/picket/internal/resp"
)

func (t *Table[H]) introspection() []Spec[Builtin] {
	sub := func(name string, arity int, handler Builtin, syntax, summary string) Spec[Builtin] {
		return Spec[Builtin]{Name: name, Arity: arity, Flags: Anytime, ACL: CatConnection, Handler: handler, Syntax: syntax, Summary: summary}
	}
	command := sub("command", -1, t.replyInfo, "", "Describe all commands.")
	command.Subcommands = []Spec[Builtin]{
		sub("count", 2, func(w *resp.Writer, _ [][]byte) { w.Int(int64(len(t.specs))) }, "", "Count the commands."),
		sub("docs", -2, t.replyDocs, "[<command> ...]", "Say what commands do."),
		sub("getkeys", -3, t.replyKeys(false), "<command> [<arg> ...]", "Pick out the keys of a full command."),
		sub("getkeysandflags", -3, t.replyKeys(true), "<command> [<arg> ...]", "Pick out the keys of a full command, and how each is used."),
		sub("info", -2, t.replyInfo, "[<command> ...]", "Describe commands."),
		sub("list", -2, t.replyList, "[FILTERBY (MODULE <name>|ACLCAT <category>|PATTERN <pattern>)]", "List command names."),
	}
	return []Spec[Builtin]{command}
}

// named returns the commands that a COMMAND subcommand asks about, with nil
// for an unknown one. No name means all.
func (t *Table[H]) named(args [][]byte) []*Spec[H] {
	if len(args) <= 2 {
		return pointers(t.specs)
	}
	var specs []*Spec[H]
	for _, fullName := range args[2:] {
		name, sub, isSub := bytes.Cut(fullName, []byte("|"))
		s := t.Lookup(name)
		if s != nil && isSub {
			s = s.subcommand(sub)
		}
		specs = append(specs, s)
	}
	return specs
}

func pointers[H any](specs []Spec[H]) []*Spec[H] {
	out := make([]*Spec[H], len(specs))
	for i := range specs {
		out[i] = &specs[i]
	}
	return out
}

func (t *Table[H]) replyInfo(w *resp.Writer, args [][]byte) { writeInfo(w, t.named(args)) }

func writeInfo[H any](w *resp.Writer, specs []*Spec[H]) {
	w.Array(len(specs))
	for _, s := range specs {
		if s == nil {
			w.Null()
			continue
		}
		w.Array(10)
		w.BulkString(s.FullName)
		w.Int(int64(s.Arity))
		if s.Keys.movable() {
			writeNames(w, uint32(s.Flags), flagNames, "movablekeys")
		} else {
			writeNames(w, uint32(s.Flags), flagNames)
		}
		keys := s.routed()
		w.Int(int64(keys.First))
		w.Int(int64(keys.Last))
		w.Int(int64(keys.Step))
		writeNames(w, uint32(s.Categories()), categoryNames)
		w.Set(0) // tips
		s.writeKeySpecs(w)
		writeInfo(w, pointers(s.Subcommands))
	}
}

// writeNames writes the names of the bits in set that have one, and then more.
func writeNames(w *resp.Writer, set uint32, names []string, more ...string) {
	w.Set(bits.OnesCount32(set&(1<<len(names)-1)) + len(more))
	for i, name := range names {
		if set&(1<<i) != 0 {
			w.Status(name)
		}
	}
	for _, name := range more {
		w.Status(name)
	}
}

func (t *Table[H]) replyDocs(w *resp.Writer, args [][]byte) {
	writeDocs(w, slices.DeleteFunc(t.named(args), func(s *Spec[H]) bool { return s == nil }))
}

func writeDocs[H any](w *resp.Writer, specs []*Spec[H]) {
	w.Map(len(specs))
	for _, s := range specs {
		w.BulkString(s.FullName)
		w.Map(2 + min(len(s.Subcommands), 1))
		w.BulkString("summary")
		w.BulkString(s.Summary)
		w.BulkString("group")
		w.BulkString(s.Group())
		if len(s.Subcommands) > 0 {
			w.BulkString("subcommands")
			writeDocs(w, pointers(s.Subcommands))
		}
	}
}

// Group returns the heading under which redis-cli's help files the command.
func (s *Spec[H]) Group() string {
	const kinds = CatKeyspace | CatSet | CatSortedSet | CatList | CatHash | CatString | CatBitmap | CatHyperLogLog |
		CatGeo | CatStream | CatPubSub | CatConnection | CatTransaction | CatScripting
	kind := s.Categories() & kinds
	switch kind &= -kind; kind {
	case 0:
		return "server"
	case CatKeyspace:
		return "generic"
	case CatSortedSet:
		return "sorted-set"
	case CatTransaction:
		return "transactions"
	}
	return categoryNames[bits.TrailingZeros32(uint32(kind))][1:]
}

func (t *Table[H]) replyKeys(withFlags bool) Builtin {
	return func(w *resp.Writer, args [][]byte) {
		call := args[2:]
		s, err := t.Resolve(call)
		switch {
		case t.Lookup(call[0]) == nil:
			w.Error("ERR Invalid command specified")
		case err != nil:
			w.Error("ERR Invalid number of arguments specified for command")
		case s.Keys.First == 0 && s.Keys.Find == nil:
			w.Error("ERR The command has no key arguments")
		case !withFlags:
			w.Buf = resp.AppendCommand(w.Buf, s.Keys.Of(call)...)
		default:
			keys := slices.Collect(s.Keys.In(call))
			w.Array(len(keys))
			for _, key := range keys {
				w.Array(2)
				w.Bulk(call[key.Index])
				s.writeAccess(w, key.Access)
			}
		}
	}
}

func (t *Table[H]) replyList(w *resp.Writer, args [][]byte) {
	keep := func(*Spec[H]) bool { return true }
	switch filtered := len(args) == 5 && Is(args[2], "filterby"); {
	case len(args) == 2:
	case filtered && Is(args[3], "module"):
		keep = func(*Spec[H]) bool { return false }
	case filtered && Is(args[3], "aclcat"):
		i := slices.Index(categoryNames, "@"+strings.ToLower(string(args[4])))
		keep = func(s *Spec[H]) bool { return i >= 0 && s.Categories()&(1<<i) != 0 }
	case filtered && Is(args[3], "pattern"):
		keep = func(s *Spec[H]) bool { return glob.MatchFold(args[4], []byte(s.FullName)) }
	default:
		w.Error(SyntaxError)
		return
	}
	var names []string
	for _, s := range t.all {
		if keep(s) {
			names = append(names, s.FullName)
		}
	}
	w.Strings(names...)
}
