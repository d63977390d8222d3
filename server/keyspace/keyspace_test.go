package keyspace

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"
)

func key(n int) Key { return NewKey(strconv.AppendInt([]byte("key:"), int64(n), 10)) }

func text(s string) Item { return Item{Type: String, Value: []byte(s)} }

func fill(db *DB, from, to int, it Item) {
	for n := from; n < to; n++ {
		db.Set(key(n), it)
	}
}

func erase(db *DB, from, to int) {
	for n := from; n < to; n++ {
		db.Delete(key(n))
	}
}

func TestScanAcrossGrowthAndShrinking(t *testing.T) {
	const stable, crowd = 300, 12000
	db := New().DB(0)
	fill(db, 0, stable, text("v"))
	seen := map[string]int{}
	depths := map[uint8]bool{}
	for cursor, calls := uint64(0), 0; ; calls++ {
		before := len(seen)
		cursor = db.Scan(cursor, 20, func(name []byte, _ Type) { seen[string(name)]++ })
		if len(seen)-before > 60 {
			t.Fatalf("a call with a count of 20 visited %d keys", len(seen)-before)
		}
		if cursor == 0 {
			break
		}
		if depths[db.t.depth] = true; calls%6 == 0 {
			fill(db, stable, crowd, text("v"))
		} else if calls%6 == 3 {
			erase(db, stable, crowd)
		}
	}
	for n := range stable {
		if times := seen[string(key(n).Name)]; times != 1 {
			t.Fatalf("key %d was visited %d times", n, times)
		}
	}
	if !depths[0] || !depths[3] && !depths[4] {
		t.Fatalf("the table only had the depths %v", depths)
	}
}

func TestSmallDatabaseScansInOneCall(t *testing.T) {
	db := New().DB(0)
	fill(db, 0, 10, text("v"))
	n := 0
	if cursor := db.Scan(0, 10, func([]byte, Type) { n++ }); cursor != 0 || n != 10 {
		t.Fatalf("visited %d keys, and returned the cursor %d", n, cursor)
	}
}

func TestMemoryIsGivenBack(t *testing.T) {
	const keys = 50000
	ks := New()
	db := ks.DB(0)
	fill(db, 0, keys, text("a value that has thirty-two bytes"))
	full := ks.Memory()
	if perKey := full.Held / keys; perKey > 80 {
		t.Errorf("%d bytes for each key", perKey)
	}
	for n := range keys {
		if n%20 != 0 { // leaves some keys in every page
			db.Delete(key(n))
		}
	}
	for ks.Compact(100) {
		continue
	}
	if m := ks.Memory(); m.Held > full.Held/10 || m.Used > m.Held {
		t.Errorf("with a twentieth of the keys left, memory went from %+v to %+v", full, m)
	}
	db.Set(key(0), Item{Type: String, Value: make([]byte, 1<<20)})
	erase(db, 0, keys)
	ks.Compact(keys)
	if m := ks.Memory(); m.Held != m.Used || m.Held > 3*segmentBytes {
		t.Errorf("with no keys left, memory is %+v", m)
	}
}

func TestExpiryModes(t *testing.T) {
	for _, c := range []struct {
		mode    ExpiryMode
		visible bool
		left    int
	}{{DeleteExpired, false, 0}, {HideExpired, false, 1}, {KeepExpired, true, 1}} {
		ks := New()
		ks.Expiry = c.mode
		db := ks.DB(0)
		db.Set(key(0), Item{Type: String, ExpireAt: 10})
		ks.SetNow(10)
		if _, ok := db.Get(key(0)); !ok {
			t.Errorf("mode %d: the key is gone in its last millisecond", c.mode)
		}
		ks.SetNow(11)
		_, random := db.RandomKey()
		_, ok := db.Get(key(0))
		if ks.ExpireDue(100); ok != c.visible || random != c.visible || db.Len() != c.left {
			t.Errorf("mode %d: Get %v, RandomKey %v, Len %d", c.mode, ok, random, db.Len())
		}
	}
}

func TestActiveExpiryIsBoundedAndDirect(t *testing.T) {
	const keys, due, budget = 40000, 100, 100
	ks := New()
	db := ks.DB(0)
	fill(db, due, keys, Item{Type: String, ExpireAt: 1000})
	fill(db, 0, due, Item{Type: String, ExpireAt: 10})
	ks.SetNow(11)
	calls := 1
	for ks.ExpireDue(budget) {
		calls++
	}
	if db.Len() != keys-due || calls*budget > keys/10 {
		t.Fatalf("%d calls left %d keys", calls, db.Len())
	}
	ks.SetNow(1001)
	for more := true; more; {
		before := db.Len()
		if more = ks.ExpireDue(budget); before-db.Len() > budget+bucketSlots {
			t.Fatalf("one call deleted %d keys", before-db.Len())
		}
	}
	if db.Len() != 0 || db.t.segments != 1 {
		t.Fatalf("%d keys are left, in %d segments", db.Len(), db.t.segments)
	}
}

func TestRandomKeyReachesEveryKey(t *testing.T) {
	db := New().DB(0)
	fill(db, 0, 20, text("v"))
	seen := map[string]bool{}
	for range 2000 {
		name, _ := db.RandomKey()
		seen[string(name)] = true
	}
	if len(seen) != 20 {
		t.Fatalf("saw %v", seen)
	}
}

func TestIdle(t *testing.T) {
	ks := New()
	db := ks.DB(0)
	db.Set(key(0), text("v"))
	ks.SetNow(5000)
	db.Peek(key(0))
	before, _ := db.Idle(key(0))
	db.Get(key(0))
	if after, _ := db.Idle(key(0)); before != 5*time.Second || after != 0 {
		t.Fatalf("idle for %v after Peek, and %v after Get", before, after)
	}
}

func TestAppendIsAmortised(t *testing.T) {
	db, k, piece := New().DB(0), key(0), make([]byte, 100)
	allocs := testing.AllocsPerRun(1, func() {
		db.Delete(k)
		for size := 0; size < 4<<20; {
			size = db.WriteAt(k, size, piece)
		}
	})
	if allocs > 100 {
		t.Fatalf("%v allocations", allocs)
	}
}

type counter struct{ n int }

func (c *counter) Size() int      { return c.n }
func (c *counter) Clone() Object  { return &counter{c.n} }
func (*counter) Encoding() string { return "counter" }

func TestObjectIsSavedBeforeItsEdit(t *testing.T) {
	ks := New()
	db := ks.DB(0)
	db.Set(key(0), Item{Type: List, Object: &counter{1}})
	var saved []int
	s, _ := ks.Snapshot(func(_ int, _ []byte, it Item) { saved = append(saved, it.Object.Size()) })
	before := ks.Memory().Used
	db.Edit(key(0), func(o Object) { o.(*counter).n += 1000 })
	if !s.Step(1<<20) || fmt.Sprint(saved) != "[1]" || ks.Memory().Used != before+1000 {
		t.Fatalf("saved %v, and memory grew by %d", saved, ks.Memory().Used-before)
	}
}

func TestSnapshotOutlivesFlushAndReplace(t *testing.T) {
	ks, other := New(), New()
	fill(ks.DB(0), 0, 5000, text("old"))
	fill(ks.DB(1), 0, 5000, text("old"))
	fill(other.DB(1), 0, 7, text("new"))
	saved := map[string]int{}
	s, _ := ks.Snapshot(func(db int, _ []byte, it Item) { saved[fmt.Sprint(db, string(it.Value))]++ })
	if _, err := ks.Snapshot(nil); !errors.Is(err, ErrSnapshotRunning) {
		t.Fatalf("a second snapshot: %v", err)
	}
	s.Step(1000)
	ks.DB(0).Flush()
	ks.Replace(other)
	for !s.Step(1000) {
		ks.DB(1).Set(key(0), text("newer"))
	}
	if fmt.Sprint(saved) != "map[0old:5000 1old:5000]" || ks.Len() != 7 || other.Len() != 0 {
		t.Fatalf("saved %v; %d and %d keys are left", saved, ks.Len(), other.Len())
	}
}

func TestSnapshotAcrossSplitsAndMerges(t *testing.T) {
	const stable, crowd = 3000, 15000
	ks := New()
	db := ks.DB(0)
	fill(db, 0, crowd, text("old"))
	saved := map[string]int{}
	s, _ := ks.Snapshot(func(_ int, name []byte, it Item) { saved[string(name)+string(it.Value)]++ })
	for round := 0; !s.Step(10000); round++ {
		if round%2 == 0 {
			erase(db, stable, crowd)
		} else {
			fill(db, stable, crowd, text("new"))
		}
	}
	for n := range crowd {
		if times := saved[string(key(n).Name)+"old"]; times != 1 || len(saved) != crowd {
			t.Fatalf("key %d was saved %d times, among %d", n, times, len(saved))
		}
	}
}

func BenchmarkMillionKeys(b *testing.B) {
	const keys, batch = 1_000_000, 64
	db, it := New().DB(0), text("a value that has thirty-two bytes")
	fill(db, 0, keys, it)
	for _, op := range []struct {
		name string
		run  func(Key)
	}{{"Get", func(k Key) { db.Get(k) }}, {"Set", func(k Key) { db.Set(k, it) }}} {
		for _, prefetch := range []bool{false, true} {
			b.Run(fmt.Sprintf("%s/prefetch=%v", op.name, prefetch), func(b *testing.B) {
				var ks [batch]Key
				for done := 0; done < b.N; done += batch {
					for i := range ks {
						ks[i] = NewKey(strconv.AppendInt(append(ks[i].Name[:0], "key:"...), rand.Int64N(keys), 10))
					}
					if prefetch {
						db.Prefetch(ks[:])
					}
					for _, k := range ks {
						op.run(k)
					}
				}
			})
		}
	}
}

func BenchmarkGrowth(b *testing.B) {
	ks := New()
	fill(ks.DB(0), 0, b.N, text("a value that has thirty-two bytes"))
	b.ReportMetric(float64(ks.Memory().Held)/float64(b.N), "held-B/key")
}
