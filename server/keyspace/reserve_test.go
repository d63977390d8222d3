package keyspace

import (
	"strconv"
	"testing"
)

func TestReserveKeepsKeysAndSparesSplits(t *testing.T) {
	const early, all = 3000, 32 * splitLoad * 3 / 4
	db, key := New().DB(0), func(i int) Key { return NewKey([]byte(strconv.Itoa(i))) }
	for i := range all {
		if i == early {
			db.Reserve(all)
		}
		if db.Set(key(i), Item{Type: String}); i >= early && db.t.segments != 32 {
			t.Fatalf("%d segments at key %d", db.t.segments, i)
		}
	}
	for i := range all {
		if !db.Delete(key(i)) {
			t.Fatalf("key %d is gone", i)
		}
	}
}
