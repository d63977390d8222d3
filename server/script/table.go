package script

import (
	"bytes"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/internal/resp"
)

// Handler runs a command whose arity has been checked.
type Handler func(w *resp.Writer, args [][]byte)

type spec = command.Spec[Handler]

// Commands returns the table's entries.
func (s *Scripts) Commands() []command.Spec[Handler] {
	const (
		acl     = command.CatScripting
		inspect = command.NoScript
		reads   = command.NoScript | command.Stale | command.ReadOnly
		runs    = command.NoScript | command.Stale | command.MayReplicate
		changes = command.NoScript | command.Write
		grows   = changes | command.DenyOOM
	)
	keys := func(access command.Access) command.Keys {
		return command.Keys{Access: access, Find: func(args [][]byte) []command.Key { return command.Counted(args, 2, access) }}
	}
	all, read := keys(command.ReadsWrites), keys(command.Reads)
	return []spec{
		{Name: "eval", Arity: -3, Flags: runs, Keys: all, ACL: acl, Handler: s.eval(s.bySource, false), Summary: "Run a Lua script."},
		{Name: "eval_ro", Arity: -3, Flags: reads, Keys: read, ACL: acl, Handler: s.eval(s.bySource, true), Summary: "Run a Lua script that may not write."},
		{Name: "evalsha", Arity: -3, Flags: runs, Keys: all, ACL: acl, Handler: s.eval(s.bySHA, false), Summary: "Run a cached script."},
		{Name: "evalsha_ro", Arity: -3, Flags: reads, Keys: read, ACL: acl, Handler: s.eval(s.bySHA, true), Summary: "Run a cached script that may not write."},
		{Name: "fcall", Arity: -3, Flags: runs, Keys: all, ACL: acl, Handler: s.fcall(false), Summary: "Run a function."},
		{Name: "fcall_ro", Arity: -3, Flags: reads, Keys: read, ACL: acl, Handler: s.fcall(true), Summary: "Run a function that may not write."},
		{Name: "script", Arity: -2, Summary: "Manage the script cache.", Subcommands: []spec{
			{Name: "exists", Arity: -3, Flags: inspect, ACL: acl, Handler: s.scriptExists, Syntax: "<sha1> [<sha1> ...]", Summary: "Say which scripts are cached."},
			{Name: "flush", Arity: -2, Flags: inspect, ACL: acl, Handler: s.scriptFlush, Syntax: "[ASYNC|SYNC]", Summary: "Empty the cache."},
			{Name: "kill", Arity: 2, Flags: inspect, ACL: acl, Handler: s.kill(false), Summary: "End a busy script that has not written."},
			{Name: "load", Arity: 3, Flags: inspect | command.Stale, ACL: acl, Handler: s.scriptLoad, Syntax: "<script>", Summary: "Cache a script without running it."},
		}},
		{Name: "function", Arity: -2, Summary: "Manage function libraries.", Subcommands: []spec{
			{Name: "delete", Arity: 3, Flags: changes, ACL: acl, Handler: s.functionDelete, Syntax: "<library>", Summary: "Delete a library."},
			{Name: "dump", Arity: 2, Flags: inspect, ACL: acl, Handler: s.functionDump, Summary: "Return all libraries as a payload for RESTORE."},
			{Name: "flush", Arity: -2, Flags: changes, ACL: acl, Handler: s.functionFlush, Syntax: "[ASYNC|SYNC]", Summary: "Delete all libraries."},
			{Name: "kill", Arity: 2, Flags: inspect, ACL: acl, Handler: s.kill(true), Summary: "End a busy function that has not written."},
			{Name: "list", Arity: -2, Flags: inspect, ACL: acl, Handler: s.functionList, Syntax: "[LIBRARYNAME <pattern>] [WITHCODE]", Summary: "Describe the libraries."},
			{Name: "load", Arity: -3, Flags: grows, ACL: acl, Handler: s.functionLoad, Syntax: "[REPLACE] <code>", Summary: "Add a library."},
			{Name: "restore", Arity: -3, Flags: grows, ACL: acl, Handler: s.functionRestore, Syntax: "<payload> [FLUSH|APPEND|REPLACE]", Summary: "Add the libraries of a DUMP."},
			{Name: "stats", Arity: 2, Flags: inspect, ACL: acl, Handler: s.functionStats, Summary: "Describe the running function, and count the libraries."},
		}},
	}
}

// Flags returns the flags by which a call of EVAL, FCALL or a variant is to be
// admitted, given the command's name and own flags. They follow from what the
// script declares, and always say that it reads.
func (s *Scripts) Flags(name string, own command.Flags, args [][]byte) command.Flags {
	declared := undeclared
	switch name {
	case "eval", "eval_ro":
		if bytes.HasPrefix(args[1], []byte(shebang)) {
			declared, _, _ = parseScriptHeader(string(args[1]))
		}
	case "evalsha", "evalsha_ro":
		if script := s.cache.find(args[1]); script != nil {
			declared = script.flags
		}
	default:
		if f := s.libraries.find(args[1]); f != nil {
			declared = f.flags
		}
	}
	return declared.apply(own) | command.ReadOnly
}
