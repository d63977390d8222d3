package keyspace

import (
	"testing"
	"time"
)

// evictSome evicts n keys, or as many as there are.
func evictSome(t *testing.T, ks *Keyspace, n int) (evicted int) {
	for evicted < n {
		cost := ks.Evict(func(int, []byte) { evicted++ })
		if cost == 0 {
			break
		}
		if cost > Databases*(searchLimit+splitLoad) {
			t.Fatalf("one call cost %d", cost)
		}
	}
	return evicted
}

func survivors(db *DB, from, to int) (n int) {
	for i := from; i < to; i++ {
		if _, ok := db.Peek(key(i)); ok {
			n++
		}
	}
	return n
}

// Half of the keys, in two databases, are worth more by the policy's measure.
func TestPoliciesKeepTheBetterKeys(t *testing.T) {
	const half = 5000
	for _, order := range []Order{LeastRecent, LeastFrequent, SoonestExpiry, AtRandom} {
		ks := New()
		ks.SetPolicy(Policy{Order: order, Volatile: order == SoonestExpiry, Samples: 5})
		ks.SetNow(1e12)
		for _, db := range []*DB{ks.DB(0), ks.DB(9)} {
			fill(db, 0, 2*half, Item{Type: String, ExpireAt: 2e12})
		}
		ks.SetNow(1e12 + 5000)
		for i := range half {
			ks.DB(0).SetExpiry(key(i), 3e12)
			ks.BeginCommand()
			ks.DB(9).SetExpiry(key(i), 3e12)
		}
		evictSome(t, ks, half)
		lost := 2*half - survivors(ks.DB(0), 0, half) - survivors(ks.DB(9), 0, half)
		if fair := lost > half*4/10 && lost < half*6/10; ks.Len() != 3*half || order == AtRandom && !fair || order != AtRandom && lost > half/20 {
			t.Errorf("order %d: %d keys are left, and %d of the better ones are gone", order, ks.Len(), lost)
		}
	}
}

func TestRareVolatileKeysAreFoundAndNoOthers(t *testing.T) {
	const all, volatile = 100_000, 20
	ks := New()
	db := ks.DB(3)
	fill(db, 0, all, Item{Type: String, ExpireAt: 1e12})
	if evictSome(t, ks, 1) != 0 {
		t.Fatal("a key was evicted without a policy")
	}
	ks.SetPolicy(Policy{Order: LeastRecent, Volatile: true, Samples: 5})
	ks.Evict(func(int, []byte) {}) // fills the pool with keys that are about to lose their expiry
	fill(db, 0, volatile, Item{Type: String, ExpireAt: 1e12})
	fill(db, volatile, all, text("v"))
	if n := evictSome(t, ks, all); n != volatile || survivors(db, volatile, all) != all-volatile {
		t.Fatalf("%d keys were evicted, want %d", n, volatile)
	}
}

func TestSamplingLeavesExpiryIntact(t *testing.T) {
	ks := New()
	ks.SetPolicy(Policy{Order: AtRandom, Volatile: true, Samples: 64})
	fill(ks.DB(0), 0, 3000, Item{Type: String, ExpireAt: 10})
	fill(ks.DB(0), 3000, 6000, text("v"))
	evictSome(t, ks, 1000)
	ks.SetNow(11)
	if ks.ExpireDue(1 << 20); ks.Len() != 3000 {
		t.Fatalf("%d keys are left", ks.Len())
	}
}

func TestUsesAreCountedOncePerCommandAndDecay(t *testing.T) {
	ks := New()
	ks.SetPolicy(Policy{Order: LeastFrequent, DecayMinutes: 2})
	db := ks.DB(0)
	for range 11 {
		ks.BeginCommand()
		db.Get(key(0))
		db.Set(key(0), text("v"))
	}
	fresh, _ := db.Frequency(key(0))
	ks.SetNow((6 * time.Minute).Milliseconds())
	later, _ := db.Frequency(key(0))
	if idle, _ := db.Idle(key(0)); fresh != firstCount+10 || later != fresh-3 || idle != 6*time.Minute {
		t.Fatalf("the count was %d, then %d after %v", fresh, later, idle)
	}
}
