package keyspace

import "testing"

func TestKeysAreCountedAndEvictedInWhicheverDatabaseTheyEndUp(t *testing.T) {
	loaded, ks := New(), New()
	fill(loaded.DB(2), 0, 100, text("v"))
	want := loaded.Memory()
	ks.SetPolicy(Policy{Order: AtRandom})
	if ks.Replace(loaded); ks.Memory() != want || want.Used == 0 {
		t.Fatalf("after Replace: got %+v, want %+v", ks.Memory(), want)
	}
	if ks.Swap(2, Databases-1); ks.Memory() != want {
		t.Fatalf("after Swap: got %+v, want %+v", ks.Memory(), want)
	}
	if n := evictSome(t, ks, 200); n != 100 {
		t.Fatalf("%d keys were evicted", n)
	}
}
