package commands

import (
	"bytes"
	"cmp"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/server/keyspace"
	"github.com/picket-ha/picket/server/peer"
	"github.com/picket-ha/picket/server/xstream"
)

var (
	wordExactly = []byte("=")
	wordMaxLen  = []byte("MAXLEN")
	wordMinID   = []byte("MINID")
)

// trimOptions are the options that XADD and XTRIM share.
type trimOptions struct {
	xstream.Trim
	given, limited bool
	mustExist      bool
	policy         refPolicy
	// produced says that a master has named the producer.
	produced bool
}

// parse reads options, and returns the position of the first argument that is none.
func (o *trimOptions) parse(c *Context, adding bool) (i int, ok bool) {
	for i = 2; i < len(c.Args); i++ {
		switch word, more := c.Args[i], i+1 < len(c.Args); {
		case adding && string(word) == "*":
			return i, true
		case more && (command.Is(word, "maxlen") || command.Is(word, "minid")):
			i, ok = o.parseThreshold(c, i)
		case more && command.Is(word, "limit"):
			i, o.limited = i+1, true
			o.Limit, ok = c.notNegative(c.Args[i], "ERR The LIMIT argument must be >= 0.")
		case adding && command.Is(word, "nomkstream"):
			o.mustExist, ok = true, true
		case o.policy.take(word):
			c.dialect()
			ok = true
		case adding && producerWords(word) > 0 && i+producerWords(word) < len(c.Args):
			i, o.produced, ok = i+producerWords(word), true, c.allowProducers()
		default:
			return i, adding || c.refuse(errSyntax)
		}
		if !ok {
			return i, false
		}
	}
	return i, true
}

func (c *Context) notNegative(arg []byte, problem string) (int64, bool) {
	n, ok := c.integer(arg)
	return n, ok && (n >= 0 || c.refuse(problem))
}

// parseThreshold reads MAXLEN or MINID at i, and returns where that ends.
func (o *trimOptions) parseThreshold(c *Context, i int) (last int, ok bool) {
	if o.given {
		return i, c.refuse("ERR syntax error, MAXLEN and MINID options at the same time are not compatible")
	}
	o.given, o.ByID = true, command.Is(c.Args[i], "minid")
	if i++; i+1 < len(c.Args) && (string(c.Args[i]) == "~" || string(c.Args[i]) == "=") {
		o.Approximate = c.Args[i][0] == '~'
		i++
	}
	if o.ByID {
		o.MinID, ok = c.exactID(c.Args[i])
	} else {
		o.MaxLen, ok = c.notNegative(c.Args[i], "ERR The MAXLEN argument must be >= 0.")
	}
	return i, ok
}

// settle checks the options against each other, and gives Limit its default.
func (o *trimOptions) settle(c *Context, adding bool) bool {
	const nodesPerTrim, limitForUnsized, maxDefault = 100, 10_000, 1_000_000
	switch {
	case o.Limit != 0 && !o.given:
		return c.refuse("ERR syntax error, LIMIT cannot be used without specifying a trimming strategy")
	case !adding && !o.given:
		return c.refuse("ERR syntax error, XTRIM must be called with a trimming strategy")
	case c.Keys.Expiry == keyspace.KeepExpired:
		o.Limit = 0 // a master has made the trim exact, though Redis leaves LIMIT in
	case o.limited:
		return o.Approximate || c.refuse("ERR syntax error, LIMIT cannot be used without the special ~ option")
	case o.Approximate && c.Limits.StreamNodeEntries == 0:
		o.Limit = limitForUnsized
	case o.Approximate:
		o.Limit = nodesPerTrim * int64(min(c.Limits.StreamNodeEntries, maxDefault/nodesPerTrim))
	}
	return true
}

// restated reports whether replicas cannot be sent the options as they came.
func (o *trimOptions) restated() bool { return o.Approximate || o.policy != 0 || o.produced }

// appendExactTrim appends options that leave what s now holds, whatever the
// layout of a replica's nodes.
func (c *Context) appendExactTrim(args [][]byte, o *trimOptions, s *xstream.Stream) [][]byte {
	if o.ByID && s.Len() > 0 {
		oldest, _ := s.Oldest()
		return append(args, wordMinID, wordExactly, oldest.ID.Text(&c.streamRoom.ids[1]))
	}
	return append(args, wordMaxLen, wordExactly, c.decimal(int64(s.Len())))
}

// streamRoom keeps the replicated forms of stream commands from allocating.
type streamRoom struct {
	args [16][]byte
	ids  [2]xstream.IDText
	time [20]byte
	// replied is apart from ids, which may be in use meanwhile.
	replied xstream.IDText
}

// propagateBuilt replicates a command that was appended to streamRoom.args.
func (c *Context) propagateBuilt(args [][]byte) {
	c.Host.Propagate(c.DB, args)
	clear(c.streamRoom.args[:min(len(args), len(c.streamRoom.args))])
}

// wantedID is the id argument of XADD.
type wantedID struct {
	xstream.ID
	anyMillis, anySeq bool
}

func (w *wantedID) parse(c *Context, arg []byte) (ok bool) {
	if w.anyMillis = string(arg) == "*"; w.anyMillis {
		w.Millis, w.anySeq = uint64(c.Keys.Now()), true
		return true
	}
	if millis, cut := bytes.CutSuffix(arg, []byte("-*")); cut && bytes.IndexByte(millis, '-') < 0 {
		arg, w.anySeq = millis, true
	}
	w.ID, ok = c.exactID(arg)
	return ok
}

// after returns the id for an entry that follows last, or else replies with the error.
func (w *wantedID) after(c *Context, last xstream.ID) (xstream.ID, bool) {
	next, ok := last.Next()
	switch {
	case !ok:
		return next, c.refuse("ERR The stream has exhausted the last possible ID, unable to add more items")
	case last.Less(w.ID):
		return w.ID, true
	case w.anyMillis, w.anySeq && w.Millis == last.Millis && w.Millis == next.Millis:
		return next, true
	}
	return next, c.refuse("ERR The ID specified in XADD is equal or smaller than the target stream top item")
}

func (c *Context) checkEntry(w *wantedID, fields [][]byte) bool {
	size := 0
	for _, text := range fields {
		size += len(text)
	}
	switch {
	case len(fields) == 0 || len(fields)%2 != 0:
		return c.refuse(command.WrongArity("xadd"))
	case !w.anySeq && w.ID == xstream.ID{}:
		return c.refuse("ERR The ID specified in XADD must be greater than 0-0")
	}
	return size <= xstream.MaxEntryBytes || c.refuse("ERR Elements are too large to be stored")
}

func xadd(c *Context) {
	var opt trimOptions
	var want wantedID
	at, ok := opt.parse(c, true)
	fields := c.Args[min(at+1, len(c.Args)):]
	if !ok || at < len(c.Args) && !want.parse(c, c.Args[at]) || !opt.settle(c, true) || !c.checkEntry(&want, fields) {
		return
	}
	var it keyspace.Item
	s, ok := c.openStream(c.Key, &it)
	switch {
	case !ok:
		return
	case s == nil && opt.mustExist, opt.produced && want.anyMillis: // Redis passes a repeat on with its *
		c.Out.Null()
		return
	case s == nil:
		s = newStream(&it)
	}
	id, ok := want.after(c, s.LastID)
	if !ok {
		return
	}
	s.Add(id, fields, c.Limits)
	text := id.Text(&c.streamRoom.ids[0])
	c.Out.Bulk(text)
	trimmed := c.finishAdd(s, &opt, at, text)
	if c.commitEntries(&it, "xadd"); trimmed {
		c.Notify(StreamEvent, "xtrim", c.Key.Name)
	}
}

// finishAdd trims after an XADD, and replicates both. The id was asked for at c.Args[at].
func (c *Context) finishAdd(s *xstream.Stream, opt *trimOptions, at int, id []byte) (trimmed bool) {
	byPolicy := opt.given && opt.policy > keepRefs
	trimmed = opt.given && !byPolicy && s.Trim(&opt.Trim) > 0
	args := append(c.streamRoom.args[:0], c.Args[:2]...)
	switch asked := c.Args[at]; {
	case byPolicy:
		c.propagateTogether()
	case opt.restated():
		if opt.given {
			args = c.appendExactTrim(args, opt, s)
		}
	case asked[len(asked)-1] == '*':
		args = append(args, c.Args[2:at]...)
	default:
		clear(args)
		c.propagate()
		return trimmed
	}
	c.propagateBuilt(append(append(args, id), c.Args[at+1:]...))
	return trimmed || byPolicy && c.trimByPolicy(s, opt) > 0
}

func xtrim(c *Context) {
	var opt trimOptions
	if _, ok := opt.parse(c, false); !ok || !opt.settle(c, false) {
		return
	}
	var it keyspace.Item
	s, ok := c.openStream(c.Key, &it)
	if !ok {
		return
	}
	removed := 0
	switch {
	case s == nil:
	case opt.policy > keepRefs:
		removed = c.trimByPolicy(s, &opt)
	default:
		removed = s.Trim(&opt.Trim)
	}
	if c.Out.Int(int64(removed)); removed == 0 {
		return
	}
	switch c.commitEntries(&it, "xtrim"); {
	case opt.policy > keepRefs:
	case opt.restated():
		c.propagateBuilt(c.appendExactTrim(append(c.streamRoom.args[:0], c.Args[:2]...), &opt, s))
	default:
		c.propagate()
	}
}

// streamCounters is a request of XSETID.
type streamCounters struct {
	lastID, maxDeleted xstream.ID
	added              int64
}

func (n *streamCounters) parse(c *Context) (ok bool) {
	n.added = xstream.Unknown
	n.lastID, ok = c.exactID(c.Args[2])
	for args := c.Args[3:]; ok && len(args) > 0; args = args[2:] {
		switch {
		case len(args) > 1 && command.Is(args[0], "entriesadded"):
			n.added, ok = c.notNegative(args[1], "ERR entries_added must be positive")
		case len(args) > 1 && command.Is(args[0], "maxdeletedid"):
			n.maxDeleted, ok = c.exactID(args[1])
			ok = ok && (!n.lastID.Less(n.maxDeleted) || c.refuse(errSetIDBelow+"the provided max_deleted_entry_id"))
		default:
			return c.refuse(errSyntax)
		}
	}
	return ok
}

const errSetIDBelow = "ERR The ID specified in XSETID is smaller than "

func xsetID(c *Context) {
	var n streamCounters
	if !n.parse(c) {
		return
	}
	var it keyspace.Item
	s, ok := c.openStream(c.Key, &it)
	if !ok || s == nil && !c.refuse(errNoStreamKey) {
		return
	}
	switch newest, _ := s.Newest(); {
	case n.lastID.Less(s.MaxDeleted):
		c.Out.Error(errSetIDBelow + "current max_deleted_entry_id")
	case n.lastID.Less(newest.ID):
		c.Out.Error(errSetIDBelow + "the target stream top item")
	case n.added != xstream.Unknown && n.added < int64(s.Len()):
		c.Out.Error("ERR The entries_added specified in XSETID is smaller than the target stream length")
	default:
		if s.LastID = n.lastID; n.added != xstream.Unknown {
			s.Added = n.added
		}
		s.MaxDeleted = cmp.Or(n.maxDeleted, s.MaxDeleted)
		if c.commitState(c.Key, &it, "xsetid"); len(c.Args) > 3 {
			c.Uses.Add(peer.StreamCounters)
		}
		c.propagate()
		c.Out.OK()
	}
}
