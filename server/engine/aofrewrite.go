package engine

import (
	"cmp"
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/picket-ha/picket/server/aof"
	"github.com/picket-ha/picket/server/insync"
)

const (
	// A failed rewrite is tried again after a wait that doubles from minRewriteRetry.
	// It grows further if the files are sound, since each attempt adds one to them.
	minRewriteRetry = 100 * time.Millisecond
	maxStaleRetry   = 5 * time.Second
	maxRewriteRetry = time.Hour
)

// rewrites is the state of the append-only file's rewriting.
type rewrites struct {
	rewrite *rewrite // nil unless one is under way
	// requested is set by BGREWRITEAOF, and tidy by files that picket did not write.
	requested, tidy bool
	// rewriteErr is that of the last one, and failures counts those in a row.
	rewriteErr error
	failures   int
	retryAt    time.Time
	count      int64
	took       time.Duration
}

type rewrite struct {
	*aof.Rewrite
	stage rewriteStage
	file  *snapshotFile
	began time.Time
	// requested says that it is wanted even with appendonly off. cancelled says
	// that it only waits for its snapshot to end.
	requested, cancelled bool
}

type rewriteStage uint8

const (
	preparing rewriteStage = iota
	awaitingCut
	writingBase
	committing
)

func (r *rewrites) cut() bool {
	return r.rewrite != nil && r.rewrite.stage >= writingBase && !r.rewrite.cancelled
}

func (r *rewrites) committing() bool { return r.rewrite != nil && r.rewrite.stage == committing }

func bgRewriteAOF(c *Client, _ [][]byte) {
	e, a := c.e, &c.e.aof
	switch {
	case a.requested || (a.rewrite != nil && !a.rewrite.cancelled):
		c.out.Error("ERR Background append only file rewriting already in progress")
		return
	case errors.Is(a.progress.Err, syscall.ENOSPC) || errors.Is(a.progress.Err, syscall.EDQUOT):
		c.out.Errorf("ERR A rewrite needs room for a second copy of the data: %v", a.progress.Err)
		return
	case e.snapshotting() || c.multi.open:
		c.out.Status("Background append only file rewriting scheduled")
	default:
		c.out.Status("Background append only file rewriting started")
	}
	a.requested = true
}

// tendRewrite begins a rewrite that is due, or takes one further.
func (e *Engine) tendRewrite() {
	a := &e.aof
	if r := a.rewrite; r != nil {
		select {
		case err := <-r.Outcome:
			e.advanceRewrite(err)
		default:
		}
	}
	if a.rewrite == nil && !e.diverged && (a.requested || (!e.now.Before(a.retryAt) && e.rewriteIsDue())) {
		e.beginRewrite()
	}
}

func (e *Engine) rewriteIsDue() bool {
	a, p, cfg := &e.aof, &e.aof.progress, &e.cfg
	if a.stale {
		return cfg.AppendOnly || a.bound()
	}
	grown := cfg.RewriteGrowth > 0 && p.Size >= cfg.RewriteSize && (p.Size-p.BaseSize)*100/max(p.BaseSize, 1) >= cfg.RewriteGrowth
	return cfg.AppendOnly && a.failure == nil && (grown || a.tidy)
}

func (e *Engine) beginRewrite() {
	a := &e.aof
	if a.progress.Err != nil {
		e.detachLog() // new files may work where this one does not
	}
	a.rewrite, a.requested = &rewrite{Rewrite: a.log.Prepare(), began: time.Now(), requested: a.requested}, false
}

// advanceRewrite takes the outcome of a step that the log has done.
func (e *Engine) advanceRewrite(err error) {
	a, r := &e.aof, e.aof.rewrite
	if err != nil || r.stage == committing {
		e.endRewrite(err)
		return
	}
	r.stage, r.file = awaitingCut, &snapshotFile{
		begin: func() (string, insync.Mark) {
			r.stage = writingBase
			return r.BasePath, e.recordMark(func(m insync.Mark) { a.log.Cut(r.Rewrite, m) })
		},
		done: func(size int64, err error) {
			if e.again = true; err == nil && !r.cancelled {
				r.stage = committing
				a.log.Commit(r.Rewrite, size)
				return
			}
			if a.log.Abort(r.Rewrite); r.cancelled {
				a.rewrite = nil
			} else {
				e.endRewrite(err)
			}
		},
	}
	e.writeSnapshot(r.file)
}

func (e *Engine) endRewrite(err error) {
	a := &e.aof
	a.took, a.rewrite = time.Since(a.rewrite.began), nil
	if err != nil {
		e.noteRewriteFailure(err)
		return
	}
	a.stale, a.starting, a.tidy, a.progress = false, false, false, a.log.Progress()
	a.rewriteErr, a.failures, a.retryAt, a.count = nil, 0, time.Time{}, a.count+1
	e.log.Info().Int64("bytes", a.progress.Size).Dur("took", a.took).Msg("rewrote the append-only file")
}

func (e *Engine) noteRewriteFailure(err error) {
	a := &e.aof
	if a.failures <= 1 || a.failures%16 == 0 {
		e.log.Error().Err(err).Msg("cannot rewrite the append-only file")
	}
	wait := min(minRewriteRetry<<min(a.failures, 16), choose(a.stale, maxStaleRetry, maxRewriteRetry))
	a.rewriteErr, a.failures, a.retryAt = err, a.failures+1, time.Now().Add(max(wait, a.took))
}

func (e *Engine) failRewrite(err error) {
	e.cancelRewrite()
	e.noteRewriteFailure(err)
}

// cancelRewrite gives up the rewrite, though one that is committing may still
// replace the files.
func (e *Engine) cancelRewrite() {
	a, r := &e.aof, e.aof.rewrite
	if r == nil {
		return
	}
	if e.cancelSnapshotFile(r.file); r.stage == writingBase {
		r.cancelled = true
	} else {
		a.rewrite = nil
	}
}

// rewriteNow blocks until the files lead up to the data. No replica may have the snapshot.
func (e *Engine) rewriteNow() error {
	a := &e.aof
	for a.rewriteErr = nil; a.stale && a.rewriteErr == nil; {
		switch r := a.rewrite; {
		case r == nil:
			e.beginRewrite()
		case r.stage == awaitingCut:
			e.cancelSnapshotFile(r.file)
			e.writeSnapshotNow(r.file)
		case r.stage == writingBase:
			e.finishSnapshotFile()
		default:
			select {
			case err := <-r.Outcome:
				e.advanceRewrite(err)
			case <-time.After(diskPatience):
				return aof.ErrStuck
			}
		}
	}
	return a.rewriteErr
}

// logLacksData reports whether the next start would load files from before the data.
func (e *Engine) logLacksData() bool {
	return e.aof.on && e.aof.stale && e.cfg.AppendOnly && !e.diverged
}

// completeLog comes before the process ends, and fails if the files may then lack
// what has been acknowledged.
func (e *Engine) completeLog() error {
	switch a := &e.aof; {
	case e.logLacksData():
		e.dropReplicas()
		if err := e.rewriteNow(); err != nil {
			return fmt.Errorf("the append-only file lacks the latest data: %w", err)
		}
	case a.on && !a.stale && e.isMaster() && !e.strict():
		err := a.log.Settle(choose(a.idle >= diskPatience, 0, diskPatience))
		if p := a.log.Progress(); err != nil && p.Synced < p.Written {
			return fmt.Errorf("the append-only file has writes that are not synced: %w", err)
		}
	}
	return nil
}

// infoRewrites counts a scheduled rewrite as in progress, so that whoever waits for
// its end finds the files written.
func (e *Engine) infoRewrites(t *infoText) {
	a := &e.aof
	running := cmp.Or(a.rewrite, &rewrite{began: e.now.Add(time.Second)})
	scheduled := a.requested || (e.cfg.AppendOnly && e.loading == nil && (!a.on || a.stale) && a.rewrite == nil)
	t.flag("aof_rewrite_in_progress", a.rewrite != nil || (scheduled && (a.requested || a.rewriteErr == nil)))
	t.flag("aof_rewrite_scheduled", scheduled)
	t.seconds("aof_last_rewrite_time_sec", choose(a.took == 0, -time.Second, a.took))
	t.seconds("aof_current_rewrite_time_sec", e.now.Sub(running.began))
	t.text("aof_last_bgrewrite_status", choose(a.rewriteErr == nil, "ok", "err"))
	t.number("aof_rewrites", a.count)
	t.count("aof_rewrites_consecutive_failures", a.failures)
}
