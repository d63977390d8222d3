package engine

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/server/config"
	"github.com/picket-ha/picket/server/disk"
	"github.com/picket-ha/picket/server/insync"
)

const (
	// A failed save is tried again after a wait that doubles within these bounds.
	minSaveRetry = 100 * time.Millisecond
	maxSaveRetry = 5 * time.Second

	savingError = "ERR Background save already in progress"
)

var errNoDumpFile = errors.New("dbfilename is empty")

// saves is the state of the RDB file.
type saves struct {
	lock dumpLock
	// exists says that the file has been loaded or saved.
	exists bool
	// source is the file while it is being loaded.
	source     io.Closer
	loadedKeys int

	// background is the latest save that was asked for, until it is done.
	background *snapshotFile
	// ofFlush is the save that the latest FLUSHALL asked for.
	ofFlush *snapshotFile
	// flushes counts those, and flushesSaved the ones before the last save that ended.
	flushes, flushesSaved int64
	// began is when the save that is running did, or zero.
	began time.Time
	// last is when a save last succeeded, and changes how many of them it holds.
	last    time.Time
	changes int64
	count   int64
	took    time.Duration

	// failure is that of the last save, and failures counts those in a row.
	failure  error
	failures int
	retryAt  time.Time
	// thenExit is a shutdown by a signal, put off until a save succeeds.
	thenExit *shutdown
}

// dumpLock keeps other servers from the file. Only one goroutine at a time uses
// it: the loop, or the spool of a save.
type dumpLock struct{ held io.Closer }

func (l *dumpLock) take(fsys disk.FS, path string) (err error) {
	if l.held != nil {
		return nil
	}
	switch l.held, err = fsys.Lock(path + ".lock"); {
	case errors.Is(err, disk.ErrLocked):
		return fmt.Errorf("%s is %w: servers cannot share their files, so start each with a directory of its own "+
			"(mkdir NAME, then --dir NAME), or with a file of its own (--dbfilename NAME.rdb)", path, disk.ErrLocked)
	case err == nil:
		_ = fsys.Remove(disk.TempPath(path)) // there is one only after a crash
	}
	return err
}

// busy reports whether SAVE and BGSAVE must be refused. The save of a FLUSHALL is
// no reason: Redis finishes that before it runs another command, so clients do not wait for it.
func (s *saves) busy() bool { return s.background != nil && s.background != s.ofFlush }

func (s *saves) closeSource() {
	if s.source != nil {
		s.source.Close()
		s.source = nil
	}
}

func (e *Engine) closeFiles() {
	e.closeSnapshotFiles()
	e.closeLog()
	e.saves.closeSource()
	if held := e.saves.lock.held; held != nil {
		held.Close()
		e.saves.lock.held = nil
	}
}

func (e *Engine) dumpPath() string { return e.cfg.Path(e.cfg.DumpFile) }

// newSave returns a save of the RDB file. last says that the process ends with it.
func (e *Engine) newSave(last bool) *snapshotFile {
	s, fsys, path, named := &e.saves, e.cfg.Disk, e.dumpPath(), e.cfg.DumpFile != ""
	var changes, flushes int64
	f := &snapshotFile{
		begin: func() (string, insync.Mark) {
			s.began, changes, flushes = time.Now(), e.data.Changes, s.flushes
			return path, e.mark(last)
		},
		before: func() error {
			if !named {
				return errNoDumpFile
			}
			return s.lock.take(fsys, path)
		},
	}
	f.done = func(size int64, err error) {
		if s.background == f {
			s.background = nil
		}
		if !errors.Is(err, disk.ErrAborted) {
			e.saved(changes, size, err)
			s.flushesSaved, e.again = flushes, true
		}
		s.began = time.Time{}
	}
	return f
}

func (e *Engine) saved(changes, size int64, err error) {
	s, now := &e.saves, time.Now()
	s.took = now.Sub(s.began)
	if err == nil {
		s.last, s.changes, s.exists, s.failures = now, changes, true, 0
		s.count++
		e.log.Info().Str("file", e.dumpPath()).Int64("bytes", size).Dur("took", s.took).Msg("saved")
	} else {
		// The second bound keeps large saves that fail late from running all the time.
		s.retryAt = now.Add(max(min(minSaveRetry<<min(s.failures, 10), maxSaveRetry), s.took))
		s.failures++
		if s.failure == nil || s.failure.Error() != err.Error() {
			e.log.Error().Err(err).Msg("cannot save")
		}
	}
	s.failure = err
	e.noteDisk(forSnapshots, e.savesFail())
}

// savesFail reports whether stop-writes-on-bgsave-error is in force.
func (e *Engine) savesFail() bool {
	return e.saves.failure != nil && e.cfg.StopWrites && e.cfg.Saves()
}

// diskRefusal returns the error for a write that could not be stored, or "".
func (e *Engine) diskRefusal() string {
	if e.savesFail() {
		return "MISCONF Writes are refused until a snapshot can be saved again (stop-writes-on-bgsave-error): " + e.saves.failure.Error()
	}
	return e.logRefusal()
}

// saveInBackground gives up a save that is under way for one of the present data.
func (e *Engine) saveInBackground() {
	s := &e.saves
	e.cancelSnapshotFile(s.background)
	s.background = e.newSave(false)
	e.writeSnapshot(s.background)
}

// saveNow blocks the server. A replica must not have the snapshot.
func (e *Engine) saveNow(last bool) error {
	s := &e.saves
	e.cancelSnapshotFile(s.background)
	s.background = nil
	e.writeSnapshotNow(e.newSave(last))
	return s.failure
}

// tendSaves starts the save that a rule or a failure calls for.
func (e *Engine) tendSaves() {
	s := &e.saves
	e.noteDisk(forSnapshots, e.savesFail()) // the settings may have changed
	if exit := s.thenExit; exit != nil && e.mayRetryExit(exit.options) {
		e.beginShutdown(exit.options)
		e.shutdown.signalled, s.thenExit = true, nil
	}
	if e.loading != nil || s.background != nil || (!e.cfg.Saves() && s.thenExit == nil) {
		return
	}
	due := slices.ContainsFunc(e.cfg.SaveRules, func(rule config.SaveRule) bool {
		return e.data.Changes-s.changes >= rule.Changes && e.now.Sub(s.last) >= rule.After
	})
	if s.failure != nil {
		due = !e.now.Before(s.retryAt)
	}
	if due {
		e.saveInBackground()
	}
}

// mayRetryExit reports whether what has kept the server from exiting is mended.
func (e *Engine) mayRetryExit(o config.ShutdownOptions) bool {
	return (e.saves.failure == nil || !e.savesAtExit(o)) && e.aof.failure == nil && !e.logLacksData()
}

// flushedAll follows FLUSHALL, which must not be undone by the next start. So its
// reply waits for the save, unless it waits for the append-only file.
func (e *Engine) flushedAll() {
	s := &e.saves
	if e.loading != nil || !e.cfg.Saves() {
		return
	}
	e.saveAfterFlush()
	s.ofFlush = s.background
	if s.flushes++; e.isMaster() && !e.gatesWrites() {
		e.writes.flush = s.flushes
		e.dropReceivers() // or the reply would wait while they are sent the old data
	}
}

// saveAfterFlush is saveInBackground, but lets a save go on that a FLUSHALL waits for.
func (e *Engine) saveAfterFlush() {
	if s := &e.saves; e.files.running == s.background && s.background == s.ofFlush {
		s.background = nil
	}
	e.saveInBackground()
}

// resynced follows a full sync, after which the file holds another history.
func (e *Engine) resynced() {
	e.abandonHeldReplies()
	e.detachLog()
	if e.data.Changes++; e.cfg.Saves() || e.saves.exists {
		e.saveInBackground()
	}
}

// saveAtExit stores what the next start needs, and reports whether the server
// may exit. After true it must run no more commands.
func (e *Engine) saveAtExit(o config.ShutdownOptions) bool {
	exits := true
	if err := e.completeLog(); err != nil && (o.NoSave || o.Force) {
		e.fail(err)
	} else if err != nil {
		e.log.Error().Err(err).Msg("cannot finish the append-only file")
		exits = false // the snapshot is saved all the same, for the server may be killed next
	}
	if !e.savesAtExit(o) {
		return exits
	}
	if e.feeds.snapshot != nil {
		e.dropReplicas()
	}
	err := e.saveNow(exits)
	if exits && errors.Is(err, disk.ErrUnsynced) {
		// The file says that no write came after it, which must stay true.
		e.fail(err)
		return true
	}
	return exits && (err == nil || o.Force)
}

func (e *Engine) savesAtExit(o config.ShutdownOptions) bool {
	return e.loading == nil && !o.NoSave && (o.Save || e.cfg.Saves())
}

func saveCommands() []spec {
	return []spec{
		{Name: "save", Arity: 1, Flags: adminLoaded | command.NoMulti, Handler: save, Summary: "Write the RDB file, making all clients wait."},
		{Name: "bgsave", Arity: -1, Flags: adminLoaded, Handler: bgSave, Summary: "Write the RDB file in the background."},
		{Name: "bgrewriteaof", Arity: 1, Flags: adminLoaded, Handler: bgRewriteAOF, Summary: "Rewrite the append-only file in the background."},
		{
			Name: "waitaof", Arity: 4, ACL: command.CatConnection | command.CatBlocking, Handler: waitAOF,
			Summary: "Wait until this connection's writes are synced to append-only files.",
		},
		{
			Name: "lastsave", Arity: 1, Flags: quick, ACL: command.CatAdmin | command.CatDangerous,
			Handler: func(c *Client, _ [][]byte) { c.out.Int(c.e.saves.last.Unix()) }, Summary: "Return when the RDB file was last written.",
		},
	}
}

func save(c *Client, _ [][]byte) {
	if e := c.e; e.saves.busy() || e.feeds.snapshot != nil {
		c.out.Error(savingError)
	} else {
		c.replyWith(e.saveNow(false))
	}
}

// bgSave needs no SCHEDULE to wait for another snapshot.
func bgSave(c *Client, args [][]byte) {
	e := c.e
	switch {
	case len(args) > 2 || len(args) == 2 && !command.Is(args[1], "schedule"):
		c.out.Error(command.SyntaxError)
		return
	case e.saves.busy():
		c.out.Error(savingError)
		return
	case e.feeds.snapshot != nil || (e.files.running != nil && e.files.running != e.saves.ofFlush) || c.multi.open:
		c.out.Status("Background saving scheduled")
	default:
		c.out.Status("Background saving started")
	}
	e.saveAfterFlush()
}

// infoSaves counts a scheduled save as in progress, so that whoever waits for the
// end of a BGSAVE finds the file written.
func (e *Engine) infoSaves(t *infoText) {
	s := &e.saves
	t.number("rdb_changes_since_last_save", e.data.Changes-s.changes)
	t.flag("rdb_bgsave_in_progress", s.background != nil || e.feeds.snapshot != nil)
	t.number("rdb_last_save_time", s.last.Unix())
	t.text("rdb_last_bgsave_status", choose(s.failure == nil, "ok", "err"))
	t.seconds("rdb_last_bgsave_time_sec", choose(s.took == 0, -time.Second, s.took))
	t.seconds("rdb_current_bgsave_time_sec", choose(s.began.IsZero(), -time.Second, e.now.Sub(s.began)))
	t.number("rdb_saves", s.count)
	t.count("rdb_saves_consecutive_failures", s.failures)
	t.count("rdb_last_load_keys_loaded", s.loadedKeys)
}
