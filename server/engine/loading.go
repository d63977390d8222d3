package engine

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync/atomic"
	"time"

	"github.com/picket-ha/picket/server/disk"
	"github.com/picket-ha/picket/server/insync"
	"github.com/picket-ha/picket/server/keyspace"
	"github.com/picket-ha/picket/server/rdb"
)

const (
	loadingError = "LOADING Redis is loading the dataset in memory"
	// briefLoad is how long clients are left waiting rather than told LOADING.
	briefLoad = 100 * time.Millisecond
)

// restoring is the state of a server that has yet to load its data.
type restoring struct {
	since       time.Time
	read, total atomic.Int64
	cancelled   atomic.Bool
	then        func()
}

// meter counts the size bytes of r for INFO, and fails once the server closes.
func (l *restoring) meter(r io.Reader, size int64) io.Reader {
	l.total.Add(size)
	return meteredReader{r, l}
}

type meteredReader struct {
	source  io.Reader
	loading *restoring
}

func (r meteredReader) Read(p []byte) (int, error) {
	if r.loading.cancelled.Load() {
		return 0, errShutdown
	}
	n, err := r.source.Read(p)
	r.loading.read.Add(int64(n))
	return n, err
}

// restore begins to load what the files hold. That ends in [Engine.loaded] or
// [Engine.fail], perhaps before it returns.
func (e *Engine) restore() {
	e.loading = &restoring{since: time.Now(), then: func() {}}
	// A node that is going to be a replica must not look like a master meanwhile.
	if change := e.node.Start(); change.Role != insync.Keep {
		e.park(change.Master)
	} else if !e.cfg.ReplicaOf.IsZero() {
		e.park(e.cfg.ReplicaOf)
	}
	if e.cfg.Saves() && !e.claimDumpFile() {
		return
	}
	if !e.restoreLog() {
		e.restoreSnapshot(e.loaded)
	}
}

// claimDumpFile reports false, having failed the start, if another server has the
// file. Any other obstacle is left for a save to meet: the data can be served.
func (e *Engine) claimDumpFile() bool {
	err := e.saves.lock.take(e.cfg.Disk, e.dumpPath())
	if errors.Is(err, disk.ErrLocked) {
		e.fail(err)
		return false
	}
	if err != nil {
		e.log.Warn().Err(err).Msg("saves will fail until dir can be written")
	}
	return true
}

// restoreSnapshot loads the RDB file, or nothing if there is none, and calls then.
func (e *Engine) restoreSnapshot(then func(insync.Mark)) {
	var size int64
	file, err := e.openDumpFile()
	if errors.Is(err, fs.ErrNotExist) {
		then(insync.Mark{})
		return
	}
	if err == nil {
		e.saves.source = file
		size, err = file.Size()
	}
	if err != nil {
		e.fail(err)
	} else if e.claimDumpFile() {
		e.saves.exists = true
		e.loadSnapshot(e.dumpPath(), e.loading.meter(file, size), then)
	}
}

func (e *Engine) openDumpFile() (disk.Reader, error) {
	if e.cfg.DumpFile == "" {
		return nil, fs.ErrNotExist
	}
	return e.cfg.Disk.Open(e.dumpPath())
}

// loadSnapshot reads an RDB off the loop, as [rdb.Load] does. It makes that the
// server's data and calls then, or else fails the start.
func (e *Engine) loadSnapshot(name string, r io.Reader, then func(insync.Mark)) {
	limits, transport := e.cfg.Packing, e.transport
	handOver, tooLate := make(chan func()), make(chan struct{})
	e.background.Go(func() {
		keys, aux, err := rdb.Load(r, limits)
		finish := func() {
			var mark insync.Mark
			if e.newBatch(); err == nil {
				mark, err = e.install(keys, aux)
			}
			if err != nil {
				e.fail(fmt.Errorf("load %s: %w", name, err))
			} else if !e.loading.cancelled.Load() {
				then(mark)
			}
		}
		select {
		case handOver <- finish:
		case <-tooLate:
			transport.Post(finish)
		}
	})
	select {
	case finish := <-handOver:
		finish()
	case <-time.After(briefLoad):
		close(tooLate)
		e.log.Info().Str("file", name).Msg("loading; clients are told LOADING meanwhile")
	}
}

// install puts a snapshot in the place of all data, or on an error changes nothing.
func (e *Engine) install(keys *keyspace.Keyspace, aux rdb.Aux) (mark insync.Mark, err error) {
	if aux.Mark == "" {
		mark = insync.ForeignMark(aux.ReplID, aux.ReplOffset, aux.StreamDB)
	} else if mark, err = insync.ParseMark([]byte(aux.Mark)); err != nil {
		return mark, err
	}
	if mark.DB >= keyspace.Databases {
		return mark, fmt.Errorf("its stream is in database %d, which does not exist", mark.DB)
	}
	installLibraries, err := e.scripts.Prepare(aux.Libraries)
	if err != nil {
		return mark, fmt.Errorf("%w a function library: %w", rdb.ErrUnsupported, err)
	}
	installLibraries()
	e.replaceKeys(keys)
	e.saves.loadedKeys = e.keys.Len()
	return mark, nil
}

// loaded ends the loading of data that m describes, and takes the node's role.
func (e *Engine) loaded(m insync.Mark) {
	if err := e.checkDatabases(); err != nil {
		e.fail(err)
		return
	}
	l := e.loading
	e.loading = nil
	e.saves.closeSource()
	e.saves.last, e.saves.changes = e.now, e.data.Changes
	if size := l.total.Load(); size > 0 {
		e.log.Info().Int("keys", e.keys.Len()).Int64("bytes", size).Dur("took", time.Since(l.since)).Msg("loaded the data")
	}
	e.resume(m)
	if e.startLog(); e.failure == nil {
		l.then()
	}
}

// WhenLoaded calls f once the server has its data, which may be now.
func (e *Engine) WhenLoaded(f func()) {
	if e.loading == nil {
		f()
	} else {
		e.loading.then = f
	}
}

// fail ends the server at the end of the turn, without a save.
func (e *Engine) fail(err error) {
	if e.failure == nil {
		e.failure = err
	}
}

// Err returns why the server has ended, if it was not shut down.
func (e *Engine) Err() error { return e.failure }

func (e *Engine) infoLoading(t *infoText) {
	l := e.loading
	if t.flag("loading", l != nil); l == nil {
		return
	}
	read, total := l.read.Load(), l.total.Load()
	t.number("loading_start_time", l.since.Unix())
	t.number("loading_total_bytes", total)
	t.number("loading_loaded_bytes", read)
	t.text("loading_loaded_perc", fmt.Sprintf("%.2f", 100*ratio(read, total)))
	t.number("loading_eta_seconds", int64(e.now.Sub(l.since).Seconds()*ratio(total-read, read)))
}
