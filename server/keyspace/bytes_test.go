package keyspace

import (
	"bytes"
	"testing"
)

func TestEditBytesLeavesASnapshotAlone(t *testing.T) {
	for _, size := range []int{10, 3 * maxCell} {
		for _, grown := range []int{0, size + 5} {
			ks, k, before := New(), NewKey([]byte("k")), bytes.Repeat([]byte("x"), size)
			db := ks.DB(0)
			db.Set(k, Item{Type: String, Value: before, ExpireAt: 99})
			var saved []byte
			snapshot, err := ks.Snapshot(func(_ int, _ []byte, it Item) {
				if saved = it.Value; !it.Shared {
					saved = bytes.Clone(saved)
				}
			})
			if err != nil {
				t.Fatal(err)
			}
			db.EditBytes(k, grown)[0] = 'y'
			snapshot.Step(1 << 30)
			it, _ := db.Get(k)
			if !bytes.Equal(saved, before) || it.Value[0] != 'y' || len(it.Value) != max(size, grown) || it.ExpireAt != 99 {
				t.Errorf("size %d to %d: saved %.9q, and holds %.9q until %d", size, grown, saved, it.Value, it.ExpireAt)
			}
		}
	}
}
