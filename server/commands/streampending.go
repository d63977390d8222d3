package commands

import (
	"math"
	"slices"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/server/xstream"
)

func pendingSpecs() []Spec {
	return []Spec{
		{Name: "xack", Arity: -4, Flags: writeFast, Keys: oneKey.With(command.Writes), Handler: xack, Summary: "Acknowledge pending entries."},
		{Name: "xpending", Arity: -3, Flags: read, Keys: oneKey, Handler: xpending, Summary: "Describe a group's pending entries."},
		{Name: "xclaim", Arity: -6, Flags: writeFast, Keys: oneKey, Handler: xclaim, Summary: "Give pending entries to another consumer."},
		{Name: "xautoclaim", Arity: -6, Flags: writeFast, Keys: oneKey, Handler: xautoClaim, Summary: "Find idle pending entries, and give them to a consumer."},
	}
}

func xack(c *Context) {
	v, ok := c.visitGroup(c.Args[2])
	ids := make([]xstream.ID, 0, 8)
	if v.group != nil {
		ids, ok = c.exactIDs(ids, c.Args[3:])
	}
	if !ok {
		return
	}
	var acked int64
	for _, id := range ids {
		if v.group.Ack(id) {
			acked++
		}
	}
	if c.Out.Int(acked); acked > 0 {
		v.finish("")
	}
}

// pendingQuery is the long form of XPENDING.
type pendingQuery struct {
	minIdle, count int64
	from, to       xstream.ID
	consumer       [][]byte // the name, if one is given
}

func (q *pendingQuery) parse(c *Context, args [][]byte) (ok bool) {
	const fewest, most = 3, 6
	if len(args) < fewest || len(args) > most {
		return c.refuse(errSyntax)
	}
	if command.Is(args[0], "idle") {
		if q.minIdle, ok = c.integer(args[1]); !ok {
			return false
		}
		if args = args[2:]; len(args) < fewest {
			return c.refuse(errSyntax)
		}
	}
	if q.count, ok = c.integer(args[2]); ok {
		q.from, q.to, ok = c.idRange(args[0], args[1])
	}
	q.consumer = args[fewest:]
	return ok
}

func xpending(c *Context) {
	var q pendingQuery
	summary := len(c.Args) == 3
	if !summary && !q.parse(c, c.Args[3:]) {
		return
	}
	switch s, ok := c.readStream(c.Key); {
	case !ok:
	case s == nil || s.Group(c.Args[2]) == nil:
		c.Out.Errorf(errNoKeyOrGroup, c.Key.Name, c.Args[2])
	case summary:
		c.pendingSummary(s.Group(c.Args[2]))
	default:
		q.reply(c, s.Group(c.Args[2]))
	}
}

func (c *Context) pendingSummary(g *xstream.Group) {
	c.Out.Array(4)
	if c.Out.Int(int64(g.PendingCount())); g.PendingCount() == 0 {
		c.Out.Null()
		c.Out.Null()
		c.Out.NullArray()
		return
	}
	first, last := g.PendingSpan()
	c.replyID(first)
	c.replyID(last)
	busy := slices.DeleteFunc(g.Consumers(), func(consumer *xstream.Consumer) bool { return consumer.PendingCount() == 0 })
	c.Out.Array(len(busy))
	for _, consumer := range busy {
		c.Out.Array(2)
		c.Out.BulkString(consumer.Name)
		c.Out.BulkInt(int64(consumer.PendingCount()))
	}
}

func (q *pendingQuery) reply(c *Context, g *xstream.Group) {
	var of *xstream.Consumer
	if len(q.consumer) > 0 {
		if of = g.Consumer(q.consumer[0]); of == nil {
			q.count = 0
		}
	}
	list := c.Out.BeginArray(0)
	for id, d := range g.Pending(of, q.from) {
		if int64(list.Len) >= q.count || q.to.Less(id) {
			break
		}
		if idle := c.idleSince(d.At); idle >= q.minIdle {
			list.Len++
			c.Out.Array(4)
			c.replyID(id)
			c.Out.BulkString(d.Owner.Name)
			c.Out.Int(idle)
			c.Out.Int(d.Count)
		}
	}
	c.Out.EndArray(list)
}

// idleSince returns the milliseconds since a time, which another clock may have given.
func (c *Context) idleSince(at int64) int64 { return max(c.Keys.Now()-at, 0) }

// claim is how XCLAIM or XAUTOCLAIM takes entries over.
type claim struct {
	minIdle       int64
	at            int64 // the time of delivery to record
	count         int64 // the deliveries to record, unless negative
	force, justID bool
	lastID        xstream.ID
}

func (c *Context) claimNumber(arg []byte, what string) (int64, bool) {
	n, ok := resp.ParseInt(arg)
	return n, ok || c.refuse("ERR Invalid "+what)
}

// claimant opens the group for a consumer that claims, or else replies with the error.
func (c *Context) claimant() (groupVisit, bool) {
	v, ok := c.visitGroup(c.Args[2])
	if v.consumerName = c.Args[3]; ok && v.group == nil {
		c.Out.Errorf(errNoKeyOrGroup, c.Key.Name, c.Args[2])
	}
	return v, v.group != nil
}

type claimOutcome uint8

const (
	claimPassed  claimOutcome = iota
	claimTaken                // and replied with
	claimDropped              // it was pending, but the entry has been deleted
)

func (v *groupVisit) claim(id xstream.ID, how *claim) claimOutcome {
	c := v.c
	d, pending := v.group.Delivery(id)
	e, exists := v.stream.Get(id)
	switch {
	case pending && !exists:
		v.drop(id)
		return claimDropped
	case pending && c.idleSince(d.At) < how.minIdle, !pending && (!exists || !how.force):
		return claimPassed
	case !pending:
		d.Count = 1
	}
	if how.count >= 0 {
		d.Count = how.count
	} else if !how.justID && d.Count < math.MaxInt64 {
		d.Count++
	}
	if v.assign(id, how.at, d.Count); how.justID {
		c.replyID(id)
	} else {
		c.replyEntry(&e)
	}
	return claimTaken
}

// parse reads the options of XCLAIM.
func (how *claim) parse(c *Context, args [][]byte) bool {
	now, ok := c.Keys.Now(), true
	for ; ok && len(args) > 0; args = args[1:] {
		switch word, more := args[0], len(args) > 1; {
		case command.Is(word, "force"):
			how.force = true
		case command.Is(word, "justid"):
			how.justID = true
		case more && command.Is(word, "idle"):
			args = args[1:]
			how.at, ok = c.claimNumber(args[0], "IDLE option argument for XCLAIM")
			how.at = now - how.at
		case more && command.Is(word, "time"):
			args = args[1:]
			how.at, ok = c.claimNumber(args[0], "TIME option argument for XCLAIM")
		case more && command.Is(word, "retrycount"):
			args = args[1:]
			how.count, ok = c.claimNumber(args[0], "RETRYCOUNT option argument for XCLAIM")
		case more && command.Is(word, "lastid"):
			args = args[1:]
			how.lastID, ok = c.exactID(args[0])
		default:
			c.Out.Errorf("ERR Unrecognized XCLAIM option '%s'", word)
			return false
		}
	}
	if how.at < 0 || how.at > now {
		how.at = now
	}
	return ok
}

func xclaim(c *Context) {
	v, ok := c.claimant()
	if !ok {
		return
	}
	how := claim{at: c.Keys.Now(), count: -1}
	if how.minIdle, ok = c.claimNumber(c.Args[4], "min-idle-time argument for XCLAIM"); !ok {
		return
	}
	ids := make([]xstream.ID, 0, 8)
	for _, arg := range c.Args[5:] {
		id, isID := xstream.ParseID(arg, 0)
		if !isID {
			break
		}
		ids = append(ids, id)
	}
	if !how.parse(c, c.Args[5+len(ids):]) {
		return
	}
	v.enter()
	defer v.leave()
	if v.group.LastID.Less(how.lastID) {
		v.group.LastID = how.lastID
		v.propagatePosition(false)
	}
	list := c.Out.BeginArray(len(ids))
	for _, id := range ids {
		if v.claim(id, &how) == claimTaken {
			list.Len++
		}
	}
	c.Out.EndArray(list)
}

// autoClaim is a request of XAUTOCLAIM.
type autoClaim struct {
	claim
	from  xstream.ID
	limit int64
}

func (a *autoClaim) parse(c *Context) (ok bool) {
	const defaultLimit, maxLimit = 100, math.MaxInt64 / 16
	a.at, a.count, a.limit = c.Keys.Now(), -1, defaultLimit
	if a.minIdle, ok = c.claimNumber(c.Args[4], "min-idle-time argument for XAUTOCLAIM"); ok {
		a.from, ok = c.startID(c.Args[5])
	}
	for args := c.Args[6:]; ok && len(args) > 0; args = args[1:] {
		switch {
		case command.Is(args[0], "justid"):
			a.justID = true
		case len(args) > 1 && command.Is(args[0], "count"):
			args = args[1:]
			a.limit, ok = resp.ParseInt(args[0])
			ok = ok && 0 < a.limit && a.limit <= maxLimit || c.refuse("ERR COUNT must be > 0")
		default:
			return c.refuse(errSyntax)
		}
	}
	return ok
}

func xautoClaim(c *Context) {
	const looksPerClaim = 10
	var a autoClaim
	if !a.parse(c) {
		return
	}
	v, ok := c.claimant()
	if !ok {
		return
	}
	v.enter()
	defer v.leave()
	c.Out.Array(3)
	var resume xstream.ID
	var dropped []xstream.ID
	start, looks := len(c.Out.Buf), a.limit*looksPerClaim
	list := c.Out.BeginArray(0)
	for id := range v.group.Pending(nil, a.from) {
		if looks--; looks < 0 || int64(list.Len+len(dropped)) == a.limit {
			resume = id
			break
		}
		switch v.claim(id, &a.claim) {
		case claimTaken:
			list.Len++
		case claimDropped:
			dropped = append(dropped, id)
		}
	}
	c.Out.EndArray(list)
	// The cursor goes before the entries, but is known only after them.
	var cursor resp.Writer
	cursor.Bulk(resume.Text(&c.streamRoom.ids[0]))
	c.Out.Buf = slices.Insert(c.Out.Buf, start, cursor.Buf...)
	c.Out.Array(len(dropped))
	for _, id := range dropped {
		c.replyID(id)
	}
}
