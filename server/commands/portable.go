package commands

import (
	"iter"

	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/server/collection"
	"github.com/picket-ha/picket/server/keyspace"
	"github.com/picket-ha/picket/server/listpack"
	"github.com/picket-ha/picket/server/peer"
	"github.com/picket-ha/picket/server/rdb"
	"github.com/picket-ha/picket/server/zset"
)

// What commands propagate is understood by Redis 6.2 and all later servers,
// unless they add a feature to [Context.Uses].

// dialect says that the request has a form that only some servers know. That
// matters when it is a master's, which reaches this node's replicas as it came.
func (c *Context) dialect() {
	if c.fromMaster() {
		c.Uses.Add(peer.Dialect)
	}
}

// propagateValue replicates that k now holds it, whatever it held before. The
// options are added to the RESTORE.
func (c *Context) propagateValue(k keyspace.Key, it keyspace.Item, options ...[]byte) {
	var h collection.Hash
	switch it.Type {
	case keyspace.Stream:
		c.Uses.Add(peer.StreamPayloads)
	case keyspace.Bloom:
		c.Uses.Add(peer.BloomFilters)
	case keyspace.Hash:
		if h = collection.HashOf(&it, 0); h.Due() != 0 {
			c.propagateTogether()
		}
	}
	c.rewrite.begin(wordRestore, k.Name, c.decimal(it.ExpireAt), rdb.PortablePayload(it), wordReplace, wordAbsTTL)
	c.rewrite.add(options...)
	c.propagateRewrite()
	if h.Due() == 0 {
		return
	}
	c.propagateFieldTimes(k, func(yield func([]byte, int64) bool) {
		for place := range h.Stored() {
			if !yield(h.Field(place).Text, h.ExpireAt(place)) { // a hash with times is a table of strings
				return
			}
		}
	})
}

// propagateFieldTimes replicates the expiry times of the fields that have one,
// in a command for each run of equal times.
func (c *Context) propagateFieldTimes(k keyspace.Key, fields iter.Seq2[[]byte, int64]) {
	var run retiming
	for field, at := range fields {
		if at == 0 {
			continue
		}
		if at != run.at {
			run.propagateTime(c, k)
			run = retiming{at: at}
			c.rewrite.begin(make([][]byte, retimeHead)...)
		}
		c.rewrite.add(field)
		run.fields++
	}
	run.propagateTime(c, k)
}

// propagateTime replicates that the fields in c.rewrite, if any, expire at r.at.
func (r *retiming) propagateTime(c *Context, k keyspace.Key) {
	if r.fields > 0 {
		c.Uses.Add(peer.FieldExpiry)
		c.rewrite.head(retimeHead, wordHPExpireAt, k.Name, c.rewrite.keep(listpack.Int(r.at)), wordFields, c.decimal(int64(r.fields)))
		c.propagateRewrite()
	}
}

// storeAsResult is storeSorted for a request that replicas might not repeat
// alike. They are sent the members.
func (c *Context) storeAsResult(k keyspace.Key, b *zset.Builder, event string) {
	s, existed := b.Set(c.Limits), exists(c.db(), k)
	if c.Out.Int(int64(s.Len())); s.Len() == 0 {
		if existed {
			c.commit(k, nil, 0, SortedSetEvent, "")
			c.propagateAs(wordDel, k.Name)
		}
		return
	}
	var it keyspace.Item
	c.commitSorted(k, &it, &s, event)
	if existed {
		c.propagateTogether()
		c.propagateAs(wordDel, k.Name)
	}
	c.rewrite.begin([]byte("ZADD"), k.Name)
	for member, score := range s.All {
		var room [32]byte
		c.rewrite.addCopy(listpack.Entry{Text: resp.AppendDouble(room[:0], score)})
		c.rewrite.addCopy(member)
	}
	c.propagateRewrite()
}
