package engine

import (
	"github.com/picket-ha/picket/internal/command"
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
