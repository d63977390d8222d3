package engine

import (
	"bufio"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/server/aof"
	"github.com/picket-ha/picket/server/disk"
	"github.com/picket-ha/picket/server/insync"
	"github.com/picket-ha/picket/server/keyspace"
	"github.com/picket-ha/picket/server/peer"
	"github.com/picket-ha/picket/server/rdb"
	"github.com/picket-ha/picket/server/replication"
	"github.com/picket-ha/picket/server/stream"
)

// loadSlice is how long the append-only file is replayed between two turns.
const loadSlice = 20 * time.Millisecond

// replayer runs the commands of the append-only file as a replica does its
// master's. It implements [aof.Sink].
type replayer struct {
	e *Engine
	// client has no connection, and is on no list. link gathers its failures.
	client   Client
	link     upstream
	requests []request
	keys     []keyspace.Key

	// At start it is a coroutine, which next runs until the time until.
	next  func() (struct{}, bool)
	stop  func()
	yield func(struct{}) bool
	until time.Time

	contents *aof.Contents
	err      error
}

// restoreLog begins to load the append-only file, and reports false if there is none.
func (e *Engine) restoreLog() bool {
	if !e.cfg.AppendOnly {
		e.noteIgnoredLog()
		return false
	}
	paths, err := e.appendLog().Open()
	if err != nil {
		e.fail(err)
	}
	if err != nil || len(paths) == 0 {
		return err != nil
	}
	p := &replayer{e: e}
	p.next, p.stop = iter.Pull(func(yield func(struct{}) bool) {
		p.yield = yield
		p.contents, p.err = aof.Replay(meteredDisk{e.cfg.Disk, e.loading}, paths, p, e.cfg.BacklogSize)
	})
	e.aof.replayer = p
	if e.replaySlice(briefLoad); e.aof.replayer != nil {
		e.log.Info().Str("file", e.cfg.AppendLayout().ManifestPath()).Msg("loading; clients are told LOADING meanwhile")
	}
	return true
}

func (e *Engine) replaySlice(length time.Duration) {
	p := e.aof.replayer
	p.until = time.Now().Add(length)
	_, more := p.next()
	if e.again = true; more {
		return
	}
	e.aof.replayer = nil
	e.newBatch()
	resume := func() {
		if err := e.resumeLog(p.contents, p.err); err != nil {
			e.fail(err)
		}
	}
	if p.err == nil && e.dumpOutgrew(p.contents) {
		e.log.Info().Str("file", e.dumpPath()).Msg("the snapshot has writes from after the append-only file was turned off, and takes its place")
		e.keys.Flush()
		e.restoreSnapshot(e.loaded)
		return
	}
	if p.err != nil || e.hasData() || !e.aof.log.Unused(p.contents) {
		resume()
		return
	}
	// A new server was stopped to be given a snapshot. Starting empty would end
	// in a save over that.
	e.restoreSnapshot(func(m insync.Mark) {
		if !e.hasData() {
			resume()
			return
		}
		e.log.Info().Str("file", e.dumpPath()).Msg("the append-only file has never had a write, so the snapshot takes its place")
		e.loaded(m)
	})
}

func (e *Engine) hasData() bool { return e.keys.Len() > 0 || len(e.scripts.Libraries()) > 0 }

func (e *Engine) resumeLog(c *aof.Contents, err error) error {
	a, advice := &e.aof, fmt.Sprintf("picket check --fix %s cuts it off there, and keeps a backup", e.cfg.AppendLayout().Dir)
	switch {
	case errors.Is(err, aof.ErrDamaged):
		return fmt.Errorf("cannot load %w. Restore it from a copy, or else %s", err, advice)
	case err != nil:
		return fmt.Errorf("cannot load the append-only file: %w", err)
	case e.checkDatabases() != nil: // before any file is changed
		return e.checkDatabases()
	case c.Torn != nil && !e.cfg.LoadTruncated:
		return fmt.Errorf("cannot load %w, and aof-load-truncated is no: %s", c.Torn, advice)
	case c.Torn != nil:
		if err := e.prepareCut(c); err != nil {
			return err
		}
	}
	if err := a.log.Resume(c); err != nil {
		return fmt.Errorf("cannot append to the append-only file: %w", err)
	}
	if a.tidy = c.Foreign; a.tidy {
		e.log.Info().Msg("the append-only file was written or edited by another program, and will be rewritten")
	}
	a.progress = a.log.Progress()
	e.resetStats()
	e.tapStream()
	e.loaded(c.Mark)
	e.refillBacklog(&c.Tail)
	return nil
}

// prepareCut keeps what must be kept of a torn end, and logs that it is cut off.
func (e *Engine) prepareCut(c *aof.Contents) error {
	torn, size := c.Torn, c.Torn.Size-c.Torn.Keep
	kept, err := e.aof.log.KeepTorn(c)
	if err != nil {
		return fmt.Errorf("%s ends in %d bytes that cannot be loaded (%w). They may hold writes, so they are cut off only "+
			"once they are copied, and that failed: %w. The file is unchanged: make room or mend the disk, and start again", torn.Path, size, torn.Cause, err)
	}
	line := e.log.Warn().Str("file", torn.Path).Int64("offset", torn.Keep).Int64("bytes", size)
	if kept != "" {
		line = line.Str("copy", kept)
	}
	line.Msgf("cutting off the end of the append-only file: %v", torn.Cause)
	return nil
}

// refillBacklog lets replicas that are behind the loaded data resume too.
func (e *Engine) refillBacklog(tail *stream.Stream) {
	end := e.stream.End()
	if !e.stream.Retains() || tail.Start() >= end || tail.End() < end {
		return
	}
	tap := e.stream.Tap
	e.stream.Tap = nil
	for e.stream.Reset(tail.Start()); e.stream.End() < end; {
		e.stream.Append(tail.Bytes(e.stream.End(), end))
	}
	e.stream.Tap = tap
}

// startLog comes before any data is served. It makes an append-only file if there
// was none, and stores a promise before the sentinels can count on it.
func (e *Engine) startLog() {
	switch a := &e.aof; {
	case e.cfg.AppendOnly && !a.on:
		e.tapStream()
		a.stale = true
		if err := e.rewriteNow(); err != nil {
			e.fail(fmt.Errorf("cannot create the append-only file: %w", err))
		}
	case a.promised:
		// Any other failure is met as it is while serving.
		for errors.Is(a.log.Settle(diskPatience), aof.ErrStuck) {
			e.log.Warn().Msg("waiting for the disk to sync the append-only file")
		}
	}
}

// pause lets the loop have a turn if it is time, and reports whether to go on.
func (p *replayer) pause() bool {
	return p.yield == nil || time.Now().Before(p.until) || p.yield(struct{}{})
}

func (p *replayer) BeginFile(string) {
	c := &p.client
	*c = Client{e: p.e, isMaster: true}
	c.out, c.session.User = &c.session.Out, p.e.auth.Default()
}

func (p *replayer) Snapshot(r *bufio.Reader) (aux rdb.Aux, err error) {
	var keys *keyspace.Keyspace
	limits, done := p.e.cfg.Packing, make(chan struct{})
	var loadedAux rdb.Aux
	var loadErr error
	p.e.background.Go(func() {
		defer close(done)
		keys, loadedAux, loadErr = rdb.Load(r, limits)
	})
	for p.pause() {
		select {
		case <-done:
			if loadErr == nil {
				_, loadErr = p.e.install(keys, loadedAux)
			}
			return loadedAux, loadErr
		case <-time.After(loadSlice):
		}
	}
	return aux, errShutdown
}

func (p *replayer) Run(commands []aof.Command) (int, error) {
	if len(commands) > 0 && !p.pause() {
		return 0, errShutdown
	}
	e, c := p.e, &p.client
	p.requests, p.keys = p.requests[:0], p.keys[:0]
	for _, command := range commands {
		r := request{args: command.Args, raw: command.Raw}
		if r.spec, r.err = e.resolveStreamed(r.args); r.hashKey() {
			p.keys = append(p.keys, r.key)
		}
		p.requests = append(p.requests, r)
	}
	e.keys.DB(c.db).Prefetch(p.keys)

	upstream, running, request, busyAfter := e.upstream, e.running, e.request, e.cfg.BusyAfter
	defer func() { e.upstream, e.running, e.request, e.cfg.BusyAfter = upstream, running, request, busyAfter }()
	e.upstream, e.running, e.cfg.BusyAfter = &p.link, c, 0
	for i := range p.requests {
		switch r := &p.requests[i]; {
		case r.spec == nil || isData(r.spec):
			e.dispatch(c, r, e.flagsOf(c, r))
			c.out.Buf = c.out.Buf[:0]
		case r.spec.Name == "spublish" && c.multi.open:
			e.data.Uses.Add(peer.NewerInTransaction) // it does not run, but is in the restored backlog
		case !changesNothing(r.spec):
			p.link.failure = fmt.Sprintf("%q has no place in an append-only file", r.spec.FullName)
		}
		if p.link.failure != "" {
			return i, errors.New(p.link.failure)
		}
	}
	return len(commands), nil
}

// isData reports whether a command of a stream is one that builds the data.
func isData(s *spec) bool {
	if s.Flags&(touchesData|command.MayReplicate) != 0 {
		return !isMessage(s)
	}
	switch s.FullName {
	case "select", "multi", "exec", "discard", "script|load", "script|flush":
		return true
	}
	return runsScript(s)
}

// resolveStreamed finds a command by the name that it has here, or its usual one.
func (e *Engine) resolveStreamed(args [][]byte) (*spec, error) {
	if len(args) == 0 {
		return nil, errors.New("ERR empty command")
	}
	if s, err := e.table.Resolve(args); err == nil {
		return s, nil
	}
	return e.table.ResolveOriginal(args)
}

// meteredDisk counts what is read for INFO.
type meteredDisk struct {
	disk.FS
	loading *restoring
}

type meteredFile struct {
	disk.Reader
	loading *restoring
}

func (d meteredDisk) Open(path string) (disk.Reader, error) {
	f, err := d.FS.Open(path)
	if err != nil {
		return nil, err
	}
	size, _ := f.Size() // the reader asks too
	d.loading.total.Add(size)
	return meteredFile{f, d.loading}, nil
}

func (f meteredFile) ReadAt(p []byte, offset int64) (int, error) {
	n, err := f.Reader.ReadAt(p, offset)
	f.loading.read.Add(int64(n))
	return n, err
}

// debugLoadAOF replaces the data by what the files hold.
func debugLoadAOF(c *Client, _ [][]byte) {
	e, layout := c.e, c.e.cfg.AppendLayout()
	if !e.isMaster() || e.node.Enrolled() || e.loading != nil || c.multi.open || (e.aof.on && e.aof.stale) {
		c.out.Error("ERR DEBUG LOADAOF needs a master without sentinels whose files are written, and no transaction")
		return
	}
	var manifest aof.Manifest
	err := e.appendLog().Settle(diskPatience)
	if err == nil {
		manifest, err = layout.ReadManifest()
	}
	if err != nil {
		c.replyWith(err)
		return
	}
	p := &replayer{e: e}
	_, _ = e.install(keyspace.New(), rdb.Aux{}) // no library, so none that can fail
	contents, err := aof.Replay(layout.FS, layout.Paths(manifest), p, 0)
	switch e.late = true; {
	case err != nil:
		e.fail(err) // half of the data must be neither served nor saved
		c.finish()
	case !e.aof.on || contents.Foreign || contents.Torn != nil:
		e.history = replication.History{ID: replication.NewID()}
		e.dropReplicas()
		e.detachLog()
	}
	c.replyWith(err)
}
