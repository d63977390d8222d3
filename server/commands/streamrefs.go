package commands

import (
	"math"
	"slices"

	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/server/keyspace"
	"github.com/picket-ha/picket/server/listpack"
	"github.com/picket-ha/picket/server/xstream"
)

// The commands and options with which Redis 8 lets a delete take account of
// consumer groups. Replicas are sent their outcome, as XACK, XDEL and XTRIM.

func streamRefSpecs() []Spec {
	deletes := oneKey.With(command.Deletes)
	return []Spec{
		{Name: "xdelex", Arity: -5, Flags: writeFast, Keys: deletes, Handler: xdelEx, Summary: "Delete entries, with regard to the groups that need them."},
		{Name: "xackdel", Arity: -6, Flags: writeFast, Keys: oneKey.With(command.Writes), Handler: xackDel, Summary: "Acknowledge pending entries, and delete them."},
	}
}

var (
	wordXAck  = []byte("XACK")
	wordXDel  = []byte("XDEL")
	wordXTrim = []byte("XTRIM")
)

// refPolicy says what a delete does about the groups that still need an entry.
type refPolicy uint8

const (
	keepRefs   refPolicy = iota + 1 // it stays pending
	deleteRefs                      // it is acknowledged for them
	onlyAcked                       // it is not deleted
)

// take reads word if it is the first to name a policy.
func (p *refPolicy) take(word []byte) bool {
	if *p != 0 {
		return false
	}
	*p = refPolicy(1 + slices.IndexFunc([]string{"keepref", "delref", "acked"}, func(name string) bool { return command.Is(word, name) }))
	return *p != 0
}

// pruning is one command's deletes from the stream at its key.
type pruning struct {
	c      *Context
	stream *xstream.Stream
	groups []*xstream.Group
	policy refPolicy
	acked  bool
}

func (c *Context) beginPruning(s *xstream.Stream, policy refPolicy) *pruning {
	c.propagateTogether()
	return &pruning{c: c, stream: s, groups: s.Groups(), policy: policy}
}

func (p *pruning) ack(g *xstream.Group, id xstream.ID) bool {
	if !g.Ack(id) {
		return false
	}
	p.acked = true
	p.c.propagateAs(wordXAck, p.c.Key.Name, []byte(g.Name), id.Text(&p.c.streamRoom.ids[0]))
	return true
}

// release applies the policy to an entry, and reports whether it may be deleted.
func (p *pruning) release(id xstream.ID) bool {
	for _, g := range p.groups {
		switch p.policy {
		case deleteRefs:
			p.ack(g, id)
		case onlyAcked:
			if _, pending := g.Delivery(id); pending || g.LastID.Less(id) {
				return false
			}
		}
	}
	return true
}

// propagateDeleted replicates the deletes of entries, if there are any.
func (c *Context) propagateDeleted(ids []xstream.ID) {
	if len(ids) == 0 {
		return
	}
	c.rewrite.begin(wordXDel, c.Key.Name)
	for _, id := range ids {
		c.rewrite.addCopy(listpack.Entry{Text: id.Text(&c.streamRoom.ids[0])})
	}
	c.propagateRewrite()
}

// surplus returns the oldest entries that a trim may remove, and how many of
// them lie before the first that must stay.
func (p *pruning) surplus(t *xstream.Trim) (ids []xstream.ID, leading int) {
	last := xstream.MaxID
	for _, g := range p.groups {
		if p.policy == onlyAcked && g.LastID.Less(last) {
			last = g.LastID
		}
	}
	leading = math.MaxInt
	for e := range p.stream.Range(xstream.ID{}, last, false) {
		enough := t.ByID && !e.ID.Less(t.MinID) || !t.ByID && int64(p.stream.Len()-len(ids)) <= t.MaxLen
		if enough || t.Limit > 0 && int64(len(ids)) == t.Limit {
			break
		}
		if p.release(e.ID) {
			ids = append(ids, e.ID)
		} else {
			leading = min(leading, len(ids))
		}
	}
	return ids, min(leading, len(ids))
}

// trimByPolicy trims under DELREF or ACKED, replicates that, and returns how
// many entries went. Such a trim looks at each entry, so ~ only allows a LIMIT.
func (c *Context) trimByPolicy(s *xstream.Stream, opt *trimOptions) int {
	ids, leading := c.beginPruning(s, opt.policy).surplus(&opt.Trim)
	if leading > 0 {
		s.Trim(&xstream.Trim{MaxLen: int64(s.Len() - leading)})
		c.propagateAs(wordXTrim, c.Key.Name, wordMaxLen, c.decimal(int64(s.Len())))
	}
	for _, id := range ids[leading:] {
		s.Delete(id)
	}
	c.propagateDeleted(ids[leading:])
	return len(ids)
}

// parseDeletion reads a policy and "IDS n id ...", in either order.
func (c *Context) parseDeletion(args [][]byte) (policy refPolicy, ids [][]byte, ok bool) {
	for len(args) > 0 {
		switch {
		case policy.take(args[0]):
			args = args[1:]
		case len(args) > 1 && command.Is(args[0], "ids"):
			n, ok := c.atLeast(args[1], 1, "ERR Number of IDs must be a positive integer")
			if !ok || n > int64(len(args)-2) && !c.refuse("ERR The `numids` parameter must match the number of arguments") {
				return 0, nil, false
			}
			ids, args = args[2:2+n], args[2+n:]
		default:
			return 0, nil, c.refuse(errSyntax)
		}
	}
	return policy, ids, ids != nil || c.refuse("ERR IDS option is required")
}

// What XDELEX and XACKDEL reply for each id.
const (
	entryMissing = -1
	entryDeleted = 1
	entryNeeded  = 2
)

func xdelEx(c *Context) {
	var it keyspace.Item
	if s, ok := c.openStream(c.Key, &it); ok {
		c.deleteEntries(&it, s, nil, c.Args[2:])
	}
}

func xackDel(c *Context) {
	switch v, ok := c.visitGroup(c.Args[2]); {
	case !ok:
	case v.group == nil:
		c.deleteEntries(&v.item, nil, nil, c.Args[3:])
	default:
		c.deleteEntries(&v.item, v.stream, v.group, c.Args[3:])
	}
}

// deleteEntries is XDELEX, or with a group XACKDEL. Without a stream it finds no entry.
func (c *Context) deleteEntries(it *keyspace.Item, s *xstream.Stream, acking *xstream.Group, args [][]byte) {
	c.dialect()
	policy, texts, ok := c.parseDeletion(args)
	ids := make([]xstream.ID, 0, 8)
	if ok && s != nil {
		ids, ok = c.exactIDs(ids, texts)
	}
	if !ok {
		return
	}
	if c.Out.Array(len(texts)); s == nil {
		for range texts {
			c.Out.Int(entryMissing)
		}
		return
	}
	p, deleted := c.beginPruning(s, policy), ids[:0]
	for _, id := range ids {
		switch {
		case acking != nil && !p.ack(acking, id):
			c.Out.Int(entryMissing)
		case !p.release(id):
			c.Out.Int(entryNeeded)
		case s.Delete(id):
			deleted = append(deleted, id)
			c.Out.Int(entryDeleted)
		case acking != nil:
			c.Out.Int(entryDeleted)
		default:
			c.Out.Int(entryMissing)
		}
	}
	if c.propagateDeleted(deleted); len(deleted) > 0 {
		c.commitEntries(it, "xdel")
	} else if p.acked {
		c.commitState(c.Key, it, "")
	}
}
