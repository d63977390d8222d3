package keyspace

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"strconv"
	"testing"
)

type entry struct {
	value    string
	expireAt int64
}

// model applies each operation to a Keyspace and to maps, and compares them.
type model struct {
	t     *testing.T
	rng   *rand.Rand
	ks    *Keyspace
	dbs   [3]map[string]entry
	names int // how many different names are in use

	snapshot *Snapshot
	unsaved  [3]map[string]entry
	kept     []keptValue
	finished int
}

// keptValue is a Shared value from a snapshot, which must never change.
type keptValue struct {
	bytes []byte
	want  string
}

func newModel(t *testing.T, seed uint64) *model {
	m := &model{t: t, rng: rand.New(rand.NewPCG(seed, 0)), ks: New(), names: 12000}
	for i := range m.dbs {
		m.dbs[i] = map[string]entry{}
	}
	m.ks.SetNow(1)
	m.ks.OnExpire = func(db int, name []byte) {
		if e, ok := m.dbs[db][string(name)]; !ok || !m.lapsed(e) {
			t.Fatalf("%.20q expired at %d, but the model has %v, %d", name, m.ks.Now(), ok, e.expireAt)
		}
		delete(m.dbs[db], string(name))
	}
	return m
}

func (m *model) lapsed(e entry) bool { return e.expireAt != 0 && e.expireAt < m.ks.Now() }

func (m *model) live(db int, k Key) (entry, bool) {
	e, ok := m.dbs[db][string(k.Name)]
	if !ok || m.lapsed(e) {
		return entry{}, false
	}
	return e, true
}

func (m *model) pick() (db int, k Key) {
	n := m.rng.IntN(m.names)
	name := strconv.AppendInt(nil, int64(n), 10)
	switch {
	case n == 0:
		name = nil
	case n%500 == 1:
		name = append(name, make([]byte, maxCell)...)
	}
	return max(m.rng.IntN(12)-9, 0), NewKey(name)
}

func (m *model) value() []byte {
	size := m.rng.IntN(40)
	switch m.rng.IntN(40) {
	case 0:
		size = m.rng.IntN(2 * maxCell)
	case 1:
		size = maxCell - m.rng.IntN(40)
	}
	return bytes.Repeat([]byte{byte(m.rng.Uint32()), byte(m.rng.Uint32())}, size)[:size]
}

func (m *model) expiry() int64 {
	if m.rng.IntN(4) > 0 {
		return 0
	}
	return m.ks.Now() + m.rng.Int64N(300)
}

func (m *model) expect(op string, k Key, got, want any) {
	if got != want {
		m.t.Fatalf("%s %.20q: got %.80v, want %.80v", op, k.Name, got, want)
	}
}

// write changes one key. deletes is the percentage that are deletions.
func (m *model) write(deletes int) {
	i, k := m.pick()
	db, name := m.ks.DB(i), string(k.Name)
	old, live := m.live(i, k)
	if m.rng.IntN(100) < deletes {
		m.expect("Delete", k, db.Delete(k), live)
		delete(m.dbs[i], name)
		return
	}
	switch m.rng.IntN(10) {
	case 4, 5: // an edit in place, as of a packed collection
		var it Item
		more := bytes.Repeat([]byte{byte(m.rng.Uint32())}, m.rng.IntN(50))
		db.Open(k, String, len(more), &it)
		if m.expect("Open", k, it.Type == String, live); it.Object == nil {
			keep := max(len(it.Value)-m.rng.IntN(70), 0)
			it.Type, it.Value = String, append(it.Value[:keep], more...)
			db.Commit(k, &it)
			m.dbs[i][name] = entry{old.value[:keep] + string(more), old.expireAt}
		}
	case 0:
		at := m.expiry()
		if m.expect("SetExpiry", k, db.SetExpiry(k, at), live); live {
			m.dbs[i][name] = entry{old.value, at}
		}
	case 1:
		offset, data := m.rng.IntN(len(old.value)+10), m.value()
		want := make([]byte, max(len(old.value), offset+len(data)))
		copy(want, old.value)
		copy(want[offset:], data)
		m.expect("WriteAt", k, db.WriteAt(k, offset, data), len(want))
		m.dbs[i][name] = entry{string(want), old.expireAt}
	case 2:
		j, dst := m.pick()
		if m.expect("Move", k, db.Move(k, m.ks.DB(j), dst), live); live {
			delete(m.dbs[i], name)
			m.dbs[j][string(dst.Name)] = old
		}
	case 3: // a value that points into the one it replaces
		if it, ok := db.Get(k); ok {
			from := m.rng.IntN(len(it.Value)/8 + 1)
			it.Value, it.ExpireAt = it.Value[from:], m.expiry()
			db.Set(k, it)
			m.dbs[i][name] = entry{old.value[from:], it.ExpireAt}
		}
	default:
		it := Item{Type: String, Value: m.value(), ExpireAt: m.expiry()}
		m.expect("Set", k, db.Set(k, it), live)
		m.dbs[i][name] = entry{string(it.Value), it.ExpireAt}
		clear(it.Value)
	}
}

func (m *model) read() {
	i, k := m.pick()
	want, live := m.live(i, k)
	m.ks.DB(i).Prefetch([]Key{k})
	it, ok := m.ks.DB(i).Get(k)
	m.expect("Get", k, ok, live)
	m.expect("Get", k, entry{string(it.Value), it.ExpireAt}, want)
}

func (m *model) housekeep() {
	m.ks.SetNow(m.ks.Now() + 1)
	m.ks.Compact(1 + m.rng.IntN(200))
	m.ks.ExpireDue(1 + m.rng.IntN(100))
	switch i, j := m.rng.IntN(len(m.dbs)), m.rng.IntN(len(m.dbs)); m.rng.IntN(600) {
	case 0:
		m.ks.DB(i).Flush()
		m.dbs[i] = map[string]entry{}
	case 1:
		m.ks.Swap(i, j)
		m.dbs[i], m.dbs[j] = m.dbs[j], m.dbs[i]
	}
	switch {
	case m.snapshot == nil:
		m.beginSnapshot()
	case m.rng.IntN(150) == 0:
		m.snapshot.Cancel()
		m.snapshot = nil
	case m.snapshot.Step(1 + m.rng.IntN(40000)):
		m.endSnapshot()
	}
}

func (m *model) beginSnapshot() {
	for i := range m.dbs {
		m.unsaved[i] = maps.Clone(m.dbs[i])
	}
	var err error
	m.snapshot, err = m.ks.Snapshot(func(db int, name []byte, it Item) {
		want, ok := m.unsaved[db][string(name)]
		m.expect("snapshot has", Key{Name: name}, true, ok)
		m.expect("snapshot", Key{Name: name}, entry{string(it.Value), it.ExpireAt}, want)
		delete(m.unsaved[db], string(name))
		if it.Shared {
			m.kept = append(m.kept, keptValue{it.Value, want.value})
		}
	})
	if err != nil {
		m.t.Fatal(err)
	}
}

func (m *model) endSnapshot() {
	for i, left := range m.unsaved {
		if len(left) > 0 {
			m.t.Fatalf("the snapshot missed %d keys of database %d", len(left), i)
		}
	}
	for _, v := range m.kept {
		if string(v.bytes) != v.want {
			m.t.Fatal("a shared value changed")
		}
	}
	m.snapshot, m.kept = nil, nil
	m.finished++
}

// compare finishes active expiry, and then checks every key and counter.
func (m *model) compare() {
	for m.ks.ExpireDue(50) {
		m.ks.Compact(50)
	}
	for i, want := range m.dbs {
		db, got, expiring := m.ks.DB(i), map[string]entry{}, 0
		for name, it := range db.All {
			got[string(name)] = entry{string(it.Value), it.ExpireAt}
			if it.ExpireAt != 0 {
				expiring++
			}
		}
		if !maps.Equal(got, want) || db.Len() != len(want) || db.Expiring() != expiring {
			m.t.Fatalf("database %d: Len %d, %d live, Expiring %d; the model has %d, %d expiring",
				i, db.Len(), len(got), db.Expiring(), len(want), expiring)
		}
	}
}

// The hash seed differs from run to run, so a seed here replays the
// operations, though not the layout that they meet.
func TestAgainstModel(t *testing.T) {
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			m := newModel(t, seed)
			for _, deletes := range []int{0, 99, 5, 50, 100} {
				for op := range 30000 {
					m.write(deletes)
					if m.read(); op%50 == 0 {
						m.housekeep()
					}
				}
				m.compare()
			}
			if m.finished == 0 || m.ks.Expired() == 0 {
				t.Fatalf("only %d snapshots and %d expiries were checked", m.finished, m.ks.Expired())
			}
		})
	}
}
