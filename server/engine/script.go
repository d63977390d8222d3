package engine

import (
	"bytes"
	"slices"
	"strings"

	"github.com/rs/zerolog"

	"github.com/picket-ha/picket/internal/acl"
	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/server/peer"
	"github.com/picket-ha/picket/server/script"
)

// scripting is the engine's side of scripts.
type scripting struct {
	*script.Scripts
	// caller is the client whose command of that family is running.
	caller *Client
	// standIn makes a script's calls, so that they have their own replies,
	// protocol and database. It has no connection, and is on no list.
	standIn Client
	request request
	// mayDebug is set by DEBUG SET-DISABLE-DENY-SCRIPTS.
	mayDebug bool
	busy     busy
}

func (e *Engine) bindScripts() {
	s := &e.scripts
	s.Scripts = script.New(scriptHost{e})
	s.standIn.e, s.standIn.out = e, &s.standIn.session.Out
	s.standIn.multi.open = true // as in a transaction, nothing waits
	e.transport = patientTransport{e.transport, e}
}

func (e *Engine) scriptCommands() []spec {
	return command.Adapt(e.scripts.Commands(), func(run script.Handler) handler {
		return func(c *Client, args [][]byte) {
			if e.scripts.caller != nil {
				run(c.out, args) // a KILL or FUNCTION STATS, while a script is busy
				return
			}
			// The libraries are data, and so is the lack of one.
			e.writes.revealed = e.writes.revealed || !command.Is(args[0], "script")
			r := e.request
			alone := e.beginScript(c)
			run(c.out, args)
			e.request = r
			e.endScript(alone)
		}
	})
}

// beginScript reports whether the script is outside any transaction.
func (e *Engine) beginScript(c *Client) (alone bool) {
	s, in := &e.scripts, &e.scripts.standIn
	s.caller = c
	in.session.User, in.remote, in.db, in.wrote = c.session.User, c.remote, c.db, c.wrote
	in.isMaster, in.noTouch, in.parser.MaxBulk = c.isMaster, c.noTouch, c.parser.MaxBulk
	if alone = e.writes.block == noBlock; alone {
		e.writes.block = blockIfSeveral
	}
	return alone
}

func (e *Engine) endScript(alone bool) {
	s := &e.scripts
	s.caller, s.request, s.standIn.out.Buf = nil, request{}, recycle(s.standIn.out.Buf)
	if s.busy.halted {
		e.writes.block = noBlock // half a script must never get its EXEC
		return
	}
	if alone {
		e.endBlock()
	}
	if s.busy.run != nil {
		e.endBusy()
	}
}

// scriptHost is the engine as scripts see it.
type scriptHost struct{ e *Engine }

func (h scriptHost) Call(run *script.Run, args [][]byte) []byte {
	e := h.e
	in, r := &e.scripts.standIn, &e.scripts.request
	in.out.Buf, in.out.RESP3 = in.out.Buf[:0], run.RESP3
	r.args = args
	r.spec, r.err = e.table.Resolve(args)
	if problem := e.scriptRefusal(run, r); problem != "" {
		e.reject(in, r, problem)
		return in.out.Buf
	}
	run.Wrote = run.Wrote || r.spec.Flags&command.Write != 0
	r.hashKey()
	e.call(in, r)
	return in.out.Buf
}

// scriptRefusal returns the error for a command that a script may not call, or "".
func (e *Engine) scriptRefusal(run *script.Run, r *request) string {
	switch {
	case r.spec == nil && strings.HasPrefix(r.err.Error(), "ERR wrong number"):
		return "ERR Wrong number of args calling Redis command from script"
	case r.spec == nil:
		return "ERR Unknown Redis command called from script"
	case r.spec.Flags&command.NoScript != 0 && (!e.scripts.mayDebug || r.spec.Name != "debug"):
		return "ERR This Redis command is not allowed from script"
	case run.ReadOnly && r.spec.Flags&(command.Write|command.MayReplicate) != 0:
		return "ERR Write commands are not allowed from read-only scripts."
	}
	problem := e.refusal(e.scripts.caller, r, r.spec.Flags, acl.InScript)
	if e.cluster != nil {
		problem = e.slotRefusalInScript(run, r, problem)
	}
	switch {
	case strings.HasPrefix(problem, "MASTERDOWN"):
		return "ERR Can not execute the command on a stale replica"
	case problem == "" && e.full && r.spec.Flags&command.DenyOOM != 0 && !run.AllowsOOM && !run.Wrote:
		return oomError // one that has begun to write may finish
	default:
		return problem
	}
}

func (h scriptHost) Allows(args [][]byte) (allowed, known bool) {
	s, err := h.e.table.Resolve(args)
	if err != nil {
		return false, false
	}
	return h.e.scripts.caller.session.User.Allows(s.ID, args), true
}

func (h scriptHost) Replicate(args [][]byte) {
	e := h.e
	if e.scripts.Stats().Libraries > 0 {
		e.data.Uses.Add(peer.Functions)
	} else if e.scripts.caller.multi.open {
		e.data.Uses.Add(peer.NewerInTransaction)
	}
	if h.Obeys() && !slices.EqualFunc(args, e.request.args, bytes.Equal) {
		e.data.Uses.Add(peer.Dialect) // a payload in the master's own version
	}
	e.data.Changes++
	e.propagate(e.scripts.caller.db, args)
}

func (h scriptHost) Obeys() bool { return h.e.scripts.caller.isMaster }

func (h scriptHost) Log(level int, message string) {
	levels := [...]zerolog.Level{zerolog.TraceLevel, zerolog.DebugLevel, zerolog.InfoLevel, zerolog.WarnLevel}
	h.e.log.WithLevel(levels[level]).Str("text", message).Msg("from a script")
}

func debugScripts(c *Client, args [][]byte) {
	c.e.scripts.mayDebug = string(args[2]) != "0"
	c.out.OK()
}

func (e *Engine) infoScripts(t *infoText) {
	stats := e.scripts.Stats()
	t.number("used_memory_scripts_eval", stats.ScriptBytes)
	t.number("number_of_cached_scripts", stats.Scripts)
	t.number("number_of_functions", stats.Functions)
	t.number("number_of_libraries", stats.Libraries)
	t.number("used_memory_functions", stats.LibraryBytes)
	t.size("used_memory_scripts", stats.ScriptBytes+stats.LibraryBytes)
}
