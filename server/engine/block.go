package engine

import (
	"container/heap"
	"container/list"
	"time"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/server/commands"
	"github.com/picket-ha/picket/server/insync"
	"github.com/picket-ha/picket/server/keyspace"
)

const demotedError = "UNBLOCKED force unblock from blocking operation, instance state changed (master -> replica?)"

// blocking is the clients that wait for keys. They cost a turn nothing.
type blocking struct {
	lines [keyspace.Databases]map[string]*line
	// ready is the lines whose key has changed, in the order of the changes.
	ready     []*line
	deadlines deadlines
	// demoted is set from when the node stops being a master until the clients
	// that were blocked then have been told.
	demoted bool
}

// line is the waiters for one key, in the order in which they came.
type line struct {
	db      int
	key     string
	waiters list.List
	// fragile counts the waiters whose wait ends with the key.
	fragile int
	ready   bool
}

// waiter is one blocked command.
type waiter struct {
	client      *Client
	request     request
	wants       keyspace.Type
	endsWithKey bool
	onMaster    bool
	places      []place
	deadline    time.Time // zero for none
	index       int       // in deadlines
	// again says that the command, being run again, has blocked again.
	again bool
}

type place struct {
	line *line
	at   *list.Element
}

// block is the running command finding nothing.
func (e *Engine) block(wait commands.Wait) {
	c, b := e.running, &e.blocking
	c.stall = stall{reason: forKeys}
	if c.waiter != nil {
		c.waiter.again = true
		return
	}
	w := &waiter{client: c, wants: wait.Type, endsWithKey: wait.EndsWithKey, onMaster: e.isMaster()}
	if wait.Args == nil {
		wait.Args = e.request.args
	}
	r := &w.request
	r.spec, r.raw = e.request.spec, resp.AppendCommand(nil, wait.Args...)
	r.args, _, _ = new(resp.Parser).Parse(nil, r.raw) // these bytes are well formed
	r.hashKey()
	for _, key := range wait.Keys {
		b.join(w, c.db, key)
	}
	if wait.Timeout > 0 {
		w.deadline = time.Now().Add(wait.Timeout)
		heap.Push(&b.deadlines, w)
	}
	c.waiter = w
}

func (b *blocking) join(w *waiter, db int, key []byte) {
	l := b.lines[db][string(key)]
	switch {
	case l == nil:
		if b.lines[db] == nil {
			b.lines[db] = map[string]*line{}
		}
		l = &line{db: db, key: string(key)}
		b.lines[db][l.key] = l
	case l.waiters.Back().Value == w:
		return // the command names the key twice
	}
	w.places = append(w.places, place{l, l.waiters.PushBack(w)})
	if w.endsWithKey {
		l.fragile++
	}
}

// leave takes the client out of its lines, if it is in any.
func (b *blocking) leave(c *Client) {
	w := c.waiter
	if w == nil {
		return
	}
	c.waiter = nil
	for _, p := range w.places {
		l := p.line
		if l.waiters.Remove(p.at); l.waiters.Len() == 0 {
			delete(b.lines[l.db], l.key)
		}
		if w.endsWithKey {
			l.fragile--
		}
	}
	if !w.deadline.IsZero() {
		heap.Remove(&b.deadlines, w.index)
	}
}

// keys counts the keys that have waiters, and those that have fragile ones.
func (b *blocking) keys() (all, fragile int) {
	for _, lines := range b.lines {
		all += len(lines)
		for _, l := range lines {
			fragile += min(l.fragile, 1)
		}
	}
	return all, fragile
}

// signal notes that a key has changed.
func (b *blocking) signal(db int, key []byte) {
	if len(b.lines[db]) == 0 {
		return
	}
	if l := b.lines[db][string(key)]; l != nil {
		b.markReady(l)
	}
}

func (b *blocking) signalAll(db int) {
	for _, l := range b.lines[db] {
		b.markReady(l)
	}
}

func (b *blocking) markReady(l *line) {
	if !l.ready {
		l.ready = true
		b.ready = append(b.ready, l)
	}
}

// serveReady runs again the commands whose keys have changed, and those that
// they wake in turn. Under a pause or a fence the keys stay ready, and are
// served before any other command once it ends.
func (e *Engine) serveReady() {
	b := &e.blocking
	if now := e.admission(); now.node != insync.Run || (now.pause != notPaused && e.isMaster()) {
		return
	}
	for i := 0; i < len(b.ready); i++ {
		l := b.ready[i]
		l.ready = false
		e.serveLine(l)
	}
	clear(b.ready)
	b.ready = b.ready[:0]
}

func (e *Engine) serveLine(l *line) {
	key := []byte(l.key)
	for at := l.waiters.Front(); at != nil; {
		w, has := at.Value.(*waiter), e.typeOf(l.db, key)
		if has == keyspace.None && l.fragile == 0 {
			return
		}
		at = at.Next()
		if c := w.client; c.waiter == w && (has == w.wants || w.endsWithKey) && !c.overflowed {
			w.again, c.stall = false, stall{}
			if e.execute(c, &w.request, w.request.spec.Flags); !w.again {
				c.wake()
			}
		}
	}
}

// wake lets a client whose blocked command has its reply go on.
func (c *Client) wake() {
	c.e.blocking.leave(c)
	c.stall, c.session.LastActive = stall{}, c.e.now
	if len(c.pending()) > 0 && !c.closing {
		c.stallFor(stall{reason: forTurn})
	}
}

// abandon ends a wait with an error or, if there is none, as a timeout. That a
// key stayed empty is a read like any other.
func (e *Engine) abandon(c *Client, problem string) {
	r, from := &c.waiter.request, len(c.out.Buf)
	e.count(r.spec, 0)
	if problem != "" {
		c.out.Error(problem)
		e.commandStats(r.spec).failed++
		e.failed(c, r, from)
	} else {
		c.out.NullArray()
		c.hold(from, e.readGate())
	}
	c.tracking.caching = false
	if c.replies != replyOn {
		c.mute(from)
	}
	c.queued()
	c.wake()
}

// tendBlocked serves and times out the blocked clients. A fenced master does
// neither: it is about to lead again, or to close their connections.
func (e *Engine) tendBlocked() {
	b := &e.blocking
	if e.admission().node == insync.Wait {
		return
	}
	if b.demoted && !e.isMaster() {
		for c := range e.clients {
			if c.waiter != nil && c.waiter.onMaster {
				e.abandon(c, demotedError)
				c.finish()
			}
		}
	}
	b.demoted = false
	e.serveReady()
	for len(b.deadlines) > 0 && !e.now.Before(b.deadlines[0].deadline) {
		e.abandon(b.deadlines[0].client, "")
	}
}

// nextTimeout returns when tendBlocked has to end a wait, or zero.
func (e *Engine) nextTimeout() time.Time {
	if len(e.blocking.deadlines) == 0 || e.admission().node == insync.Wait {
		return time.Time{}
	}
	return e.blocking.deadlines[0].deadline
}

func clientUnblock(c *Client, args [][]byte) {
	var problem string
	switch {
	case len(args) > 4:
		c.out.Error(command.WrongArity("client|unblock"))
		return
	case len(args) == 3 || command.Is(args[3], "timeout"):
	case command.Is(args[3], "error"):
		problem = "UNBLOCKED client unblocked via CLIENT UNBLOCK"
	default:
		c.out.Error("ERR CLIENT UNBLOCK reason should be TIMEOUT or ERROR")
		return
	}
	id, ok := resp.ParseInt(args[2])
	if !ok {
		c.out.Error(command.NotAnInteger)
		return
	}
	switch target := c.e.clientByID(id); {
	case target != nil && target.waiter != nil:
		c.e.abandon(target, problem)
		c.out.Int(1)
	case target != nil && target.stall.reason == forReplicas:
		target.stall = stall{reason: forReplicas, wants: target.stall.wants.none(), problem: problem}
		c.out.Int(1)
	default:
		c.out.Int(0)
	}
}

func (e *Engine) clientByID(id int64) *Client {
	for c := range e.clients {
		if c.session.ID == id {
			return c
		}
	}
	return nil
}

// deadlines is a [heap.Interface] of the waiters that have one.
type deadlines []*waiter

func (d deadlines) Len() int           { return len(d) }
func (d deadlines) Less(i, j int) bool { return d[i].deadline.Before(d[j].deadline) }

func (d deadlines) Swap(i, j int) {
	d[i], d[j] = d[j], d[i]
	d[i].index, d[j].index = i, j
}

func (d *deadlines) Push(x any) {
	w := x.(*waiter)
	w.index, *d = len(*d), append(*d, w)
}

func (d *deadlines) Pop() any {
	last := len(*d) - 1
	w := (*d)[last]
	(*d)[last], *d = nil, (*d)[:last]
	return w
}
