package commands

import (
	"slices"
	"strings"
	"time"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/server/keyspace"
	"github.com/picket-ha/picket/server/xstream"
)

func streamReadSpecs() []Spec {
	keys := command.Keys{Find: streamKeys}
	return []Spec{
		{Name: "xread", Arity: -4, Flags: read | command.Blocking, Keys: keys, Handler: xread,
			Summary: "Return the entries of streams after given ids, or wait for some."},
		{Name: "xreadgroup", Arity: -7, Flags: write | command.Blocking, Keys: keys, Handler: xreadGroup,
			Summary: "Give a consumer the entries that its group has not seen, or its pending ones."},
	}
}

// streamKeys finds the keys after STREAMS, stepping over options as
// streamRead.parse does. Either command takes only the right to read them.
func streamKeys(args [][]byte) []command.Key {
	for i := 1; i < len(args); i++ {
		switch word := args[i]; {
		case command.Is(word, "block"), command.Is(word, "count"):
			i++
		case command.Is(word, "group"):
			i += 2
		case command.Is(word, "streams"):
			keys := make([]command.Key, (len(args)-i-1)/2)
			for j := range keys {
				keys[j] = command.Key{Index: i + 1 + j, Access: command.Reads}
			}
			return keys
		}
	}
	return nil
}

// streamRead is a request of XREAD or XREADGROUP.
type streamRead struct {
	grouped bool // XREADGROUP

	count           int64 // 0 for no limit
	blocks, noAck   bool
	timeout         time.Duration
	group, consumer []byte
	hasGroup        bool
	keys, ids       [][]byte
}

func (r *streamRead) parse(c *Context) (ok bool) {
	for args := c.Args[1:]; len(args) > 0; args = args[1:] {
		switch word, more := args[0], len(args)-1; {
		case more > 0 && command.Is(word, "streams"):
			return r.parseStreams(c, args[1:])
		case more > 0 && command.Is(word, "block") && c.InScript:
			ok = c.refuse("ERR " + strings.ToLower(string(c.Args[0])) + " command is not allowed with BLOCK option from scripts")
		case more > 0 && command.Is(word, "block"):
			args, r.blocks = args[1:], true
			r.timeout, ok = c.TimeoutMillis(args[0])
		case more > 0 && command.Is(word, "count"):
			args = args[1:]
			r.count, ok = c.integer(args[0])
			r.count = max(r.count, 0)
		case more > 1 && command.Is(word, "group"):
			r.group, r.consumer, r.hasGroup, args = args[1], args[2], true, args[2:]
			ok = r.grouped || c.refuse("ERR The GROUP option is only supported by XREADGROUP. You called XREAD instead.")
		case command.Is(word, "noack"):
			r.noAck = true
			ok = r.grouped || c.refuse("ERR The NOACK option is only supported by XREADGROUP. You called XREAD instead.")
		default:
			return c.refuse(errSyntax)
		}
		if !ok {
			return false
		}
	}
	return c.refuse(errSyntax)
}

func (r *streamRead) parseStreams(c *Context, args [][]byte) bool {
	if len(args)%2 != 0 {
		name, newest := "xread", '$'
		if r.grouped {
			name, newest = "xreadgroup", '>'
		}
		c.Out.Errorf("ERR Unbalanced '%s' list of streams: for each stream key an ID or '%c' must be specified.", name, newest)
		return false
	}
	r.keys, r.ids = args[:len(args)/2], args[len(args)/2:]
	return r.hasGroup == r.grouped || c.refuse("ERR Missing GROUP option for XREADGROUP")
}

// streamSource is one stream of a request.
type streamSource struct {
	key    keyspace.Key
	stream *xstream.Stream // nil for a missing key
	after  xstream.ID      // MaxID stands for >
}

// sources checks every key and id before anything is delivered.
func (r *streamRead) sources(c *Context, dst []streamSource) ([]streamSource, bool) {
	for i, name := range r.keys {
		src, ok := streamSource{key: keyspace.NewKey(name)}, false
		if src.stream, ok = c.readStream(src.key); !ok {
			return nil, false
		}
		if r.grouped && (src.stream == nil || src.stream.Group(r.group) == nil) {
			c.Out.Errorf(errNoKeyOrGroup+" in XREADGROUP with GROUP option", name, r.group)
			return nil, false
		}
		if src.after, ok = r.position(c, src.stream, r.ids[i]); !ok {
			return nil, false
		}
		dst = append(dst, src)
	}
	return dst, true
}

func (r *streamRead) position(c *Context, s *xstream.Stream, arg []byte) (id xstream.ID, ok bool) {
	switch string(arg) {
	case ">":
		return xstream.MaxID, r.grouped ||
			c.refuse("ERR The > ID can be specified only when calling XREADGROUP using the GROUP <group> <consumer> option.")
	case "$":
		if s != nil {
			id = s.LastID
		}
		return id, !r.grouped || c.refuse("ERR The $ ID is meaningless in the context of XREADGROUP: "+
			"you want to read the history of this consumer by specifying a proper ID, or use the > ID to get new messages. "+
			"The $ ID would just return an empty result set.")
	}
	return c.exactID(arg)
}

// streamHeading starts one stream's part of a reply, which is a map in RESP3
// and an array of pairs in RESP2.
func (c *Context) streamHeading(k keyspace.Key) {
	if !c.Out.RESP3 {
		c.Out.Array(2)
	}
	c.Out.Bulk(k.Name)
}

func xread(c *Context)      { c.readStreams(false) }
func xreadGroup(c *Context) { c.readStreams(true) }

func (c *Context) readStreams(grouped bool) {
	r := streamRead{grouped: grouped}
	if !r.parse(c) {
		return
	}
	sources, ok := r.sources(c, make([]streamSource, 0, 4))
	if !ok {
		return
	}
	served := c.Out.BeginArray(1)
	for i := range sources {
		if src := &sources[i]; grouped && r.serveConsumer(c, src) || !grouped && r.serve(c, src) {
			served.Len++
		}
	}
	if served.Len > 0 {
		c.Out.EndPairs(served)
		return
	}
	if c.Out.Abandon(served); r.blocks {
		c.Block(Wait{Keys: r.keys, Type: keyspace.Stream, Timeout: r.timeout, EndsWithKey: grouped, Args: r.pinned(c, sources)})
	} else {
		c.Out.NullArray()
	}
}

// pinned returns the request with each $ turned into the id that it means now.
func (r *streamRead) pinned(c *Context, sources []streamSource) (args [][]byte) {
	for i, id := range r.ids {
		if string(id) == "$" {
			if args == nil {
				args = slices.Clone(c.Args)
			}
			args[len(args)-len(r.ids)+i] = sources[i].after.Text(new(xstream.IDText))
		}
	}
	return args
}

// serve replies with a stream's entries for XREAD, if it has any.
func (r *streamRead) serve(c *Context, src *streamSource) bool {
	if src.stream == nil {
		return false
	}
	first, found := src.stream.After(src.after)
	if found {
		c.streamHeading(src.key)
		c.replyRange(src.stream, first.ID, xstream.MaxID, false, r.count)
	}
	return found
}

// serveConsumer is serve for XREADGROUP.
func (r *streamRead) serveConsumer(c *Context, src *streamSource) bool {
	v := groupVisit{c: c, key: src.key, groupName: r.group, consumerName: r.consumer}
	v.stream, _ = c.openStream(src.key, &v.item)
	v.group = v.stream.Group(r.group)
	v.enter()
	defer v.leave()
	if src.after != xstream.MaxID {
		c.streamHeading(src.key)
		v.redeliver(src.after, r.count)
		return true
	}
	first, found := v.stream.After(v.group.LastID)
	if found {
		c.streamHeading(src.key)
		v.deliver(first.ID, r.count, r.noAck)
	}
	return found
}

// deliver replies with entries that are new to the group.
func (v *groupVisit) deliver(from xstream.ID, count int64, noAck bool) {
	c := v.c
	list := c.Out.BeginArray(int(min(count, int64(v.stream.Len()))))
	for e := range v.stream.Range(from, xstream.MaxID, false) {
		c.replyEntry(&e)
		if v.group.Advance(e.ID); !noAck {
			v.assign(e.ID, c.Keys.Now(), 1)
		}
		if list.Len++; int64(list.Len) == count {
			break
		}
	}
	c.Out.EndArray(list)
	v.propagatePosition(!noAck)
}

// redeliver replies with the consumer's pending entries. Unlike Redis, it
// replicates their new counts, so that they survive a failover.
func (v *groupVisit) redeliver(after xstream.ID, count int64) {
	c := v.c
	from, _ := after.Next()
	list := c.Out.BeginArray(0)
	for id, d := range v.group.Pending(v.consumer, from) {
		if e, ok := v.stream.Get(id); ok {
			c.replyEntry(&e)
			d.At, d.Count = c.Keys.Now(), d.Count+1
			v.group.Assign(id, d)
			v.propagateDelivery(id, d)
		} else {
			c.Out.Array(2)
			c.replyID(id)
			c.Out.NullArray()
		}
		if list.Len++; int64(list.Len) == count {
			break
		}
	}
	c.Out.EndArray(list)
}
