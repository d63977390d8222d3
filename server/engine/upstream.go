package engine

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"syscall"
	"time"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/internal/group"
	"github.com/picket-ha/picket/server/insync"
	"github.com/picket-ha/picket/server/keyspace"
	"github.com/picket-ha/picket/server/rdb"
	"github.com/picket-ha/picket/server/replication"
)

const (
	// A replica tries again after an eighth of the time that it has been trying,
	// within these bounds. In a failover its master is ready within milliseconds.
	minRetry     = 2 * time.Millisecond
	maxRetry     = 500 * time.Millisecond
	retryDivisor = 8
	// refusedRetry is the least wait for a master whose process is gone.
	refusedRetry = 100 * time.Millisecond
	// wipeGrace is how long after losing its link a replica keeps its data from
	// a master that has come back with another history. It gives sentinels the
	// time to notice a master that restarted empty.
	wipeGrace = time.Second
	// quietFailures is how long failures to connect are expected, and not logged.
	quietFailures = 250 * time.Millisecond
	// beatSilence is how long a picket link may carry nothing, though its master
	// beats many times a second. After a partition a new connection works at
	// once, whereas the old one waits out TCP's back-off.
	beatSilence = 3 * time.Second
	// plainAckPeriod is how often a replica without a picket link acknowledges.
	plainAckPeriod = time.Second
)

// upstream is a replica's tie to its master. It has an attempt under way, or a
// link, or a time to try again; a parked node has none of them.
type upstream struct {
	addr    group.Addr
	attempt *attempt
	link    *Client
	retryAt time.Time

	tryingSince time.Time
	lostAt      time.Time // when a link last closed; zero if there never was one
	keepUntil   time.Time
	problem     string // the last one logged
	setbacks    setbacks

	// linked says that the master has accepted a picket link.
	linked  bool
	ackDue  bool
	lastAck time.Time
	// block holds the bytes of a transaction until its EXEC has been applied.
	block []byte
	// failure is why the command being applied failed.
	failure string
}

// attempt is one run of [replication.Sync].
type attempt struct {
	cancel       context.CancelFunc
	transferring bool
}

func (u *upstream) up() bool { return u.link != nil }

func (u *upstream) transferring() bool { return u.attempt != nil && u.attempt.transferring }

// heard follows every read from the link.
func (u *upstream) heard() { u.ackDue = u.ackDue || u.linked }

// dropUpstream ends the link to the master, or the attempt to make one.
func (e *Engine) dropUpstream() {
	u := e.upstream
	if u == nil {
		return
	}
	if u.attempt != nil {
		u.attempt.cancel()
	}
	if link := u.link; link != nil {
		u.link, u.lostAt = nil, e.now
		link.close()
	}
	u.attempt, u.retryAt = nil, time.Time{}
}

// tendUpstream starts an attempt that is due, and acknowledges what this turn
// has applied.
func (e *Engine) tendUpstream() {
	switch u := e.upstream; {
	case u == nil:
	case u.up():
		if u.ackDue || (!u.linked && e.now.Sub(u.lastAck) >= plainAckPeriod) {
			e.acknowledge()
		}
	case !u.retryAt.IsZero() && !e.now.Before(u.retryAt):
		e.connect()
	}
}

func (e *Engine) acknowledge() {
	u := e.upstream
	u.ackDue, u.lastAck = false, e.now
	e.writeAck()
	u.link.flush()
}

func (e *Engine) connect() {
	u := e.upstream
	ctx, cancel := context.WithCancel(context.Background())
	a := &attempt{cancel: cancel}
	u.attempt, u.retryAt = a, time.Time{}
	req, sharded := e.syncRequest(), e.cluster != nil
	req.OnTransfer = func() { e.transport.Post(func() { a.transferring = true }) }
	e.background.Go(func() {
		defer cancel()
		result, err := replication.Sync(ctx, req)
		if sharded && err == nil && result.Data != nil {
			result.Data.DB(0).CountSlots() // here, where it holds nothing up
		}
		e.transport.Post(func() {
			e.newBatch()
			if u.attempt == a {
				u.attempt, u.linked = nil, req.Link != nil
				e.attempted(result, err)
			} else if err == nil {
				result.Conn.Close()
			}
		})
	})
}

func (e *Engine) access() replication.Access {
	return replication.Access{User: e.cfg.MasterUser, Password: e.cfg.MasterAuth, TLS: e.cfg.TLS.Outgoing()}
}

func (e *Engine) syncRequest() replication.Request {
	cfg, u := &e.cfg, e.upstream
	req := replication.Request{
		Master: u.addr, Access: e.access(), Timeout: cfg.ReplTimeout,
		Self: cfg.Announcement(), Limits: cfg.Packing,
	}
	if e.stream.Retains() && !e.diverged {
		req.ID, req.Offset = e.history.ID, e.stream.End()
	}
	if link, ok := e.node.Link(); ok {
		req.Link = &link
	} else if e.keys.Len() > 0 {
		req.KeepUntil = u.keepUntil
	}
	return req
}

func (e *Engine) attempted(result *replication.Result, err error) {
	u := e.upstream
	installLibraries := func() {}
	if err == nil && result.Data != nil {
		if installLibraries, err = e.scripts.Prepare(result.Libraries); err != nil {
			err = fmt.Errorf("%w a function library: %w", rdb.ErrUnsupported, err)
			result.Conn.Close()
		}
	}
	if err == nil {
		err = e.transport.Adopt(result.Conn, func(conn Conn) *Client {
			u.link = e.open(conn)
			return u.link
		})
	}
	if err == nil {
		installLibraries()
		e.linkUp(result)
		return
	}
	trying := e.now.Sub(u.tryingSince)
	least := minRetry
	if errors.Is(err, syscall.ECONNREFUSED) {
		// An enrolled node syncs only from that process, or where an order sends it.
		least = choose(e.node.Enrolled(), maxRetry, refusedRetry)
	}
	delay := cmp.Or(u.setbacks.afterAttempt(err), min(max(trying/retryDivisor, least), maxRetry))
	u.retryAt = e.now.Add(delay)
	problem := err.Error()
	if op := (*net.OpError)(nil); errors.As(err, &op) {
		problem = op.Err.Error() // without the port, which differs each time
	}
	if problem != u.problem && (trying >= quietFailures || delay >= costlyRetry) {
		u.problem, e.news = problem, true
		e.log.Warn().Stringer("master", u.addr).Err(err).Msg("cannot sync with the master; trying again")
	}
}

// linkUp takes the result of a sync whose connection has become the link.
func (e *Engine) linkUp(result *replication.Result) {
	u := e.upstream
	switch {
	case result.Data != nil:
		e.dropReplicas()
		e.replaceKeys(result.Data)
		e.stream.Reset(result.Offset)
		e.feeds.audience.forgetStreams()
		e.history, e.writes.db, e.diverged = replication.History{ID: result.ID}, result.DB, false
		e.resynced()
	case result.ID != e.history.ID:
		e.dropReplicas()
		e.history.Branch(result.ID, e.stream.End())
	}
	e.stream.Retain()
	e.node.Synced()
	e.markChanged()
	c := u.link
	c.isMaster, c.db, c.session.Authenticated = true, max(e.writes.db, 0), true
	u.problem, u.block, u.ackDue, u.tryingSince = "", nil, true, e.now
	u.setbacks.linked(e.now)
	e.news = true
	e.log.Info().Stringer("master", u.addr).Bool("partial", result.Data == nil).Int64("offset", e.stream.End()).Msg("in sync with the master")
	c.Received(result.Rest)
}

// replaceKeys puts data that has been loaded in the place of all keys.
func (e *Engine) replaceKeys(data *keyspace.Keyspace) {
	e.governor.Expect(data.Memory().Held)
	e.eviction.checked = -1
	e.keys.Replace(data)
	for db := range keyspace.Databases {
		e.touchAll(db)
	}
}

func (e *Engine) masterClosed(c *Client) {
	u := e.upstream
	if u == nil || u.link != c {
		return
	}
	now := time.Now()
	u.link, u.lostAt, u.tryingSince, u.keepUntil = nil, now, now, now.Add(wipeGrace)
	u.retryAt = now.Add(minRetry)
	e.log.Warn().Stringer("master", u.addr).Msg("lost the link to the master")
}

// applyFromMaster runs a command of the master's stream, and adds its bytes to
// this node's. A transaction is added whole or not at all.
func (e *Engine) applyFromMaster(c *Client, r *request) {
	u := e.upstream
	if r.spec == nil && u.linked {
		if sent, ok := replication.ParseBeat(r.args); ok {
			e.node.Beat(sent, e.uptime())
			return
		}
	}
	if r.spec == nil && len(r.args) > 0 {
		r.spec, r.err = e.table.ResolveOriginal(r.args)
		r.hashKey()
	}
	if len(r.args) > 0 {
		from := len(c.out.Buf)
		e.running = c
		e.dispatch(c, r, e.flagsOf(c, r))
		e.running, c.out.Buf = nil, c.out.Buf[:from]
		e.commitRestated()
	}
	switch {
	case u.failure != "":
		e.breakLink(u.failure)
	case c.multi.open:
		u.block = append(u.block, r.raw...)
	default:
		if len(u.block) > 0 {
			e.stream.Append(u.block)
			u.block = recycle(u.block)
		}
		e.stream.Append(r.raw)
		e.logFromMaster(r)
		e.writes.db = c.db
		if len(e.pushed.items) > 0 || len(e.blocking.ready) > 0 {
			e.sendPushes(insync.Gate{})
			e.serveReady()
		}
	}
}

// noteFailure keeps the first error that a command from the master met. It
// leaves out the arguments, which are users' data.
func (u *upstream) noteFailure(r *request, reply []byte) {
	if u.failure != "" {
		return
	}
	cause, _, _ := bytes.Cut(reply, []byte("\r"))
	if r.spec == nil {
		cause = []byte("picket does not know this command, or this form of it")
	}
	u.failure = fmt.Sprintf("%q: %s", command.Quoted(r.args[0]), cause)
}

// breakLink gives up on a stream that cannot be applied. Going on would leave
// the replica silently different from its master, and resuming would meet the
// same command, so only a full sync can mend it.
func (e *Engine) breakLink(cause string) {
	u := e.upstream
	e.log.Error().Stringer("master", u.addr).Int64("offset", e.stream.End()).Str("cause", cause).
		Msg("cannot apply the master's stream; breaking the link, and asking for a full sync")
	e.stats.brokenLinks++
	u.link.close()
	e.diverged, u.failure, u.retryAt = true, "", e.now.Add(u.setbacks.afterBreak(e.now))
	u.problem = "cannot apply " + cause
	e.node.Diverged()
	e.markChanged()
}
