package engine

import (
	"bytes"
	"math"
	"slices"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/server/insync"
)

// doubts is what the writes that could not be synced may have changed. They
// cannot be taken back, and under appendfsync always must not be seen.
type doubts struct {
	all  bool
	keys map[string]bool // of any database; nil until they are sought
}

func (d *doubts) any() bool { return d.all || len(d.keys) > 0 }

// setLogFailure says why writes cannot be stored, or with nil that they can.
func (e *Engine) setLogFailure(err error) {
	a := &e.aof
	before := a.failure
	a.failure = err
	switch {
	case err != nil && before == nil:
		e.log.Error().Err(err).Msg("cannot write the append-only file; a master refuses writes until it can")
		e.abandonUnstored(choose(e.strict(), a.progress.Synced, a.progress.Written))
		e.noteDisk(forAppending, true)
	case err == nil && before != nil:
		e.log.Info().Msg("writes no longer wait for the append-only file to be mended")
		a.doubted = doubts{}
		e.noteDisk(forAppending, false)
	}
	e.noteDoubts()
}

// noteDoubts comes between transactions, once a master's log fails or a node
// whose log fails is a master.
func (e *Engine) noteDoubts() {
	switch a := &e.aof; {
	case !e.isMaster():
		a.doubted = doubts{}
	case a.failure != nil && a.doubted.keys == nil && e.strict():
		e.flushLog()
		a.doubted = e.findDoubts()
	}
}

// abandonUnstored ends the connections whose replies wait for more than stored.
// Their writes have run, and will be stored if the disk recovers in time. So the
// error is not MISCONF, on which a client may send a write again.
func (e *Engine) abandonUnstored(stored int64) {
	e.abandonRelayed(func(g insync.Gate) bool { return g.Stored > stored })
	for _, c := range e.holding.items {
		i := slices.IndexFunc(c.holds, func(h hold) bool { return h.gate.Stored > stored })
		if i < 0 || c.closed {
			continue
		}
		c.out.Buf, c.holds = c.out.Buf[:c.holds[i].from], c.holds[:i]
		c.out.Error("IOERR Errors writing to the AOF file, so the outcome of this and any later command is unknown: " + e.aof.failure.Error())
		c.finish()
	}
}

func (e *Engine) findDoubts() doubts {
	d := doubts{all: e.aof.stale, keys: map[string]bool{}}
	parser := resp.Parser{MaxBulk: math.MaxInt64 / 2}
	for text := e.aof.log.Unsynced(); len(text) > 0 && !d.all; {
		if text[0] == '#' {
			_, text, _ = bytes.Cut(text, []byte("\n"))
			continue
		}
		args, n, _ := parser.Parse(nil, text)
		s, _ := e.resolveStreamed(args)
		if text, d.all = text[n:], s == nil; d.all || s.Flags&command.Write == 0 {
			continue
		}
		keys := s.Keys.Of(args)
		for _, name := range keys {
			d.keys[string(name)] = true
		}
		d.all = len(keys) == 0
	}
	return d
}

// logRefusal returns the error for a write while the log fails, or "".
func (e *Engine) logRefusal() string {
	if err := e.aof.failure; err != nil {
		return "MISCONF Errors writing to the AOF file: " + err.Error()
	}
	return ""
}

// revealsDoubt reports whether a read could show a write that is not synced. What
// a script or transaction reads is asked about command by command.
func (e *Engine) revealsDoubt(r *request) bool {
	d, s := &e.aof.doubted, r.spec
	if s.Flags&command.ReadOnly == 0 || runsScript(s) || !e.isMaster() || !e.strict() {
		return false
	}
	keys := s.Keys.Of(r.args)
	return d.all || len(keys) == 0 || s.Name == "sort_ro" ||
		slices.ContainsFunc(keys, func(name []byte) bool { return d.keys[string(name)] })
}
