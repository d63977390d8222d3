package engine

import (
	"github.com/picket-ha/picket/internal/command"
	"github.com/picket-ha/picket/internal/resp"
	"github.com/picket-ha/picket/server/keyspace"
)

const collectionCommands = command.CatList | command.CatSet | command.CatHash | command.CatSortedSet | command.CatStream

// prefetchMembers draws in what requests will use of large collections.
func (b *batch) prefetchMembers(db *keyspace.DB, requests []request) {
	n := 0
	for i := range requests {
		r := &requests[i]
		if r.key.Name == nil || r.spec.ACL&collectionCommands == 0 {
			continue
		}
		v := &b.visits[n]
		switch member := r.spec.Keys.Member; {
		case member > 0:
			v.Member = r.args[member]
		case member < 0:
			v.Member = r.args[len(r.args)+member]
		case n > 0 && string(r.key.Name) == string(b.visits[n-1].Key.Name):
			continue
		}
		v.Key = r.key
		n++
	}
	db.PrefetchMembers(b.visits[:n])
	clear(b.visits[:n])
}

// expected is the keys of the requests that several clients are about to receive,
// one each. Their misses can overlap as those of a pipeline do.
type expected struct {
	db   int
	keys []keyspace.Key
	args [][]byte
}

// Expect notes the key in data, if that is a single request.
func (c *Client) Expect(data []byte) {
	x := &c.e.batch.expected
	if data[0] != '*' || len(c.pending()) > 0 || (len(x.keys) > 0 && x.db != c.db) {
		return
	}
	var parser resp.Parser
	var r request
	var n int
	if r.args, n, _ = parser.Parse(x.args[:0], data); n == len(data) && len(r.args) > 0 {
		if r.spec = c.e.table.Lookup(r.args[0]); r.hashKey() {
			x.db, x.keys = c.db, append(x.keys, r.key)
		}
	}
	x.args = r.args
}

func (e *Engine) prefetchExpected() {
	x := &e.batch.expected
	if len(x.keys) > 1 {
		e.keys.DB(x.db).Prefetch(x.keys)
	}
	x.keys = x.keys[:0]
}
