package engine

import (
	"errors"
	"slices"
	"time"

	"github.com/picket-ha/picket/internal/acl"
	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/server/config"
	"github.com/picket-ha/picket/server/script"
)

// busy is the state of a script that has run for busy-reply-threshold. The turn
// does not end until the script does, so nothing expires, no replica is fed and
// no message goes out. The script only polls the transport now and then, for
// clients to be told BUSY and to be able to end it. All else waits.
type busy struct {
	run *script.Run // nil unless a script is busy
	// later holds what has been posted meanwhile.
	later []func()
	// ended holds the connections whose end is among that.
	ended []*Client
	// stopAt, unless zero, is when a shutdown stops waiting for the script.
	stopAt time.Time
	// mustSave says that the shutdown waits all the same, since only it can store the data.
	mustSave bool
	// halted says that the script was cut off, and that the data must never be
	// seen again. run then stays set.
	halted bool
}

var errShutdown = errors.New("the server is shutting down")

// patientTransport keeps the engine's own posts out of the middle of a script.
type patientTransport struct {
	Transport
	e *Engine
}

func (t patientTransport) Post(f func()) {
	t.Transport.Post(func() {
		if b := &t.e.scripts.busy; b.run != nil {
			b.later = append(b.later, f)
		} else {
			f()
		}
	})
}

func (h scriptHost) Running(run *script.Run, elapsed time.Duration) error {
	e, b := h.e, &h.e.scripts.busy
	if b.run == nil {
		if e.cfg.BusyAfter == 0 || elapsed < e.cfg.BusyAfter {
			return nil
		}
		b.run = run
		run.Wrote = run.Wrote || h.Obeys() // a master's script must not be killed either
		e.log.Warn().Str("script", run.Name).Dur("after", elapsed).Msg("a script is still running; other clients are told BUSY")
		e.scripts.caller.conn.SetReading(false) // the script's arguments lie in its input
	}
	e.transport.Poll()
	e.unsent.sift(func(c *Client) bool {
		if c.awaitsScript() {
			return true
		}
		c.flush()
		return false
	})
	stopping := !b.stopAt.IsZero()
	if stopping && run.Wrote && !b.mustSave && !time.Now().Before(b.stopAt) {
		e.halt()
	}
	if b.halted || (stopping && !run.Wrote) {
		return errShutdown
	}
	return nil
}

func (e *Engine) endBusy() {
	later := e.scripts.busy.later
	e.scripts.busy, e.late = busy{}, true
	for _, f := range later {
		e.transport.Post(f)
	}
	e.log.Warn().Msg("the busy script has ended")
}

// halt exits without another command. No replica has any of the script's writes.
func (e *Engine) halt() {
	e.log.Warn().Msg("shutting down in the middle of a script")
	e.scripts.busy.halted = true
	for c := range e.clients {
		c.close()
	}
}

// shutDownAfterScript ends a script that has not written, and gives one that has
// shutdown-timeout, or all the time it needs if a save depends on that.
func (e *Engine) shutDownAfterScript(o config.ShutdownOptions, shutDown func()) {
	if b := &e.scripts.busy; b.stopAt.IsZero() {
		b.mustSave = !o.NoSave && !o.Force && (e.logLacksData() || (!e.aof.on && e.savesAtExit(o)))
		if b.mustSave && b.run.Wrote {
			e.log.Warn().Msg("the data cannot be saved until the script ends: wait, or send SHUTDOWN NOSAVE")
		}
		b.stopAt, b.later = time.Now().Add(e.cfg.ShutdownTimeout), append(b.later, shutDown)
	}
}

// awaitsScript reports whether a client is left alone while a script is busy.
func (c *Client) awaitsScript() bool {
	return c == c.e.scripts.caller || c.isMaster || c.replica != nil
}

// putOffEnd reports whether the end of a connection has to wait for a script.
func (c *Client) putOffEnd(err error) bool {
	b := &c.e.scripts.busy
	if b.run == nil || !c.awaitsScript() {
		return false
	}
	if !slices.Contains(b.ended, c) {
		b.ended, b.later = append(b.ended, c), append(b.later, func() { c.Ended(err) })
	}
	return true
}

// receivedWhileBusy cannot use the engine's batch, which the script's caller has.
func (c *Client) receivedWhileBusy(data []byte) {
	e := c.e
	c.store(data)
	c.session.LastActive = time.Now()
	for c.stall.reason == notStalled && !c.closing && len(c.pending()) > 0 {
		if c.awaitsScript() || c.backlog() > outputQuantum {
			c.stallFor(stall{reason: forTurn})
			break
		}
		c.parser.MaxBulk, c.parser.Guest = e.cfg.MaxBulk, !c.session.Admitted(e.auth)
		args, n, err := c.parser.Parse(nil, c.pending())
		if err != nil {
			e.protocolError(c, err)
		}
		if n == 0 {
			break
		}
		if len(args) == 0 || e.serveWhileBusy(c, &request{args: args, raw: c.pending()[:n]}) {
			c.consume(n)
		}
	}
	c.regulate()
}

// whileBusy names the commands that neither use the data nor change the node's role.
var whileBusy = []string{"auth", "hello", "quit", "reset", "multi", "discard", "unwatch", "script|kill", "function|kill", "function|stats"}

// serveWhileBusy is [Engine.serve] for the middle of a script.
func (e *Engine) serveWhileBusy(c *Client, r *request) bool {
	running, request, from := e.running, e.request, len(c.out.Buf)
	defer func() { e.running, e.request = running, request }()
	e.running = c
	switch r.spec, r.err = e.table.Resolve(r.args); {
	case r.spec == nil || slices.Contains(whileBusy, r.spec.FullName) || !c.session.Admitted(e.auth):
		e.dispatch(c, r, e.flagsOf(c, r))
	case r.spec.FullName == "watch":
		// Were it refused, a transaction sent with it might run unwatched.
		c.stallFor(stall{reason: forTurn})
		return false
	case r.spec.FullName == "shutdown" && slices.ContainsFunc(r.args, func(arg []byte) bool { return command.Is(arg, "nosave") }):
		if problem := e.refusal(c, r, r.spec.Flags, acl.TopLevel); problem != "" {
			e.reject(c, r, problem)
		} else {
			e.halt()
		}
	default:
		e.reject(c, r, e.scripts.busy.run.BusyError())
	}
	if !c.closed {
		if c.replies != replyOn {
			c.mute(from)
		}
		c.queued()
	}
	return true
}
